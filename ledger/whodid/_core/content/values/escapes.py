"""Undoes the escapes that hide a value in text: those of JSON, Python's `repr`, URLs and HTML.

Search terms follow from this, so a change to what it returns needs a new format.
"""

import html
import re
from urllib.parse import unquote

_LAYERS = 3  # As in a URL inside a URL, or JSON logged inside JSON.
_ESCAPED = re.compile(r"\\[nrtbfvxuU]|%[0-9a-fA-F]{2}|&#?[0-9A-Za-z]{1,32};")
_ENTITY = re.compile(r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][0-9A-Za-z]{1,31});")
_BACKSLASHED = re.compile(
    r"""\\(?:[nrtbfv"'/\\]|x[0-9a-fA-F]{2}(?:\\x[0-9a-fA-F]{2})*+|u[0-9a-fA-F]{4}|U000[0-9a-fA-F]{5})"""
)


def with_unescaped(text: str) -> str:
    r"""`text`, followed by each line that has escapes again, with them undone.

    Both are kept, since nothing tells whether `C:\new` holds a line break.
    """
    spellings = [text]
    for _ in range(_LAYERS):
        if not (("\\" in text or "%" in text or "&" in text) and _ESCAPED.search(text)):
            break
        escaped = "\n".join(filter(_ESCAPED.search, text.split("\n")))
        if (text := _unescaped(escaped)) == escaped:
            break
        spellings.append(text)
    return "\n".join(spellings)


def escaped_words(text: str) -> set[str]:
    """What stands between two spaces and may have an escape. The rest of a long line need not be read twice."""
    found = set()
    for mark in "\\%&":
        end = 0
        while (at := text.find(mark, end)) >= 0:
            start, end = text.rfind(" ", 0, at) + 1, text.find(" ", at) + 1 or len(text)
            found.add(text[start:end])
    return found


def unescaped(text: str) -> str:
    """`text` with every layer of escapes undone."""
    for _ in range(_LAYERS):
        if not _ESCAPED.search(text):
            break
        text = _unescaped(text)
    return text


def _unescaped(text: str) -> str:
    text = _ENTITY.sub(lambda match: html.unescape(match[0]), unquote(_BACKSLASHED.sub(_unbackslashed, text)))
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")  # Joins surrogate pairs.


def _unbackslashed(match: re.Match[str]) -> str:
    escape = match[0]
    if escape[1] in "uU":
        return chr(int(escape[2:], 16))
    if escape[1] == "x":  # The `repr` of bytes spells out UTF-8, and `ascii` of text Latin-1.
        data = bytes.fromhex(escape.replace("\\x", ""))
        return text if "\ufffd" not in (text := data.decode(errors="replace")) else data.decode("latin-1")
    return " " if escape[1].isalpha() else escape[1]
