"""The stretches of a text that could be a credential in disguise: escaped, encoded, spaced out or run into other text.

The ledger keeps only a credential's length and fingerprint, so it finds one by fingerprinting each such stretch.
"""

import base64
import re
from collections.abc import Iterator, Set

from whodid._core.content.masking.names import is_words
from whodid._core.content.values.escapes import unescaped

_SHORTEST = 8  # A shorter one recurs by chance.
_RUN = re.compile(rf"\S{{{_SHORTEST},}}")
_WORD = re.compile(rf"""[^\s"'`,;:=&?<>()\[\]{{}}]{{{_SHORTEST},}}""")
_EDGE = re.compile(r"(?<!\w)|(?!\w)")
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{11,}+(?:\r?\n[A-Za-z0-9+/_-]++)*+")
_HEX = re.compile(r"(?:[0-9a-fA-F]{2}){8,}+")
_READABLE = re.compile(rb"[\t\n\r -~]{%d,}" % _SHORTEST)
_SPACED_OUT = re.compile(r"(?<!\S)(?:\S{1,4}[ \n]){3,}+\S{0,4}")
_URL_SAFE = str.maketrans("-_", "+/", "\r\n")


def spellings(text: str) -> list[str]:
    """`text`, and what it says once each disguise is undone."""
    plain = unescaped(text)
    found = [text, plain, *decoded(plain), *("".join(match[0].split()) for match in _SPACED_OUT.finditer(plain))]
    return [*dict.fromkeys(found)]


def words(texts: list[str]) -> list[str]:
    """What stands alone in `texts`, between spaces or punctuation."""
    runs = (run for text in texts for run in _RUN.findall(text))
    found = dict.fromkeys(word for run in runs for word in (run, run.rstrip(".!"), *_WORD.findall(run)))
    return [word for word in found if is_telling(word)]


def stretches(texts: list[str], lengths: Set[int]) -> Iterator[str]:
    """Those of these lengths, likeliest first: words, then parts of words, then several words together."""
    sizes = sorted(size for size in lengths if size >= _SHORTEST)
    yield from (word for word in words(texts) if len(word) in lengths)
    for run in sorted({run for text in texts for run in _RUN.findall(text)}, key=lambda run: (len(run), run)):
        if not is_words(run):
            yield from (run[at : at + size] for size in sizes for at in range(len(run) - size + 1))
    for text in texts:
        edges = dict.fromkeys(match.start() for match in _EDGE.finditer(text))
        yield from (text[at : at + size] for at in edges for size in sizes if at + size in edges)


def is_telling(stretch: str) -> bool:
    return len(stretch) >= _SHORTEST and not is_words(stretch)


def encodings(credential: str, text: str) -> Iterator[str]:
    """The stretches of `text` that spell `credential` in hex or base64, and nothing else of what is encoded there."""
    raw, digit = credential.encode(errors="replace"), "[A-Za-z0-9+/_-]"
    shapes = [f"(?i:{raw.hex()})"]
    for offset in range(3):
        end = offset + len(raw)
        core = base64.b64encode(bytes(offset) + raw).decode()[offset + bool(offset) : end * 4 // 3]
        # A digit at either end may be shared with a neighbour.
        digits = [digit] * bool(offset) + [{"+": "[+-]", "/": "[/_]"}.get(one, one) for one in core]
        shapes.append(r"(?:\r?\n)?".join(digits + [digit] * bool(end % 3)))
    return (found[0] for found in re.finditer("|".join(shapes), text))


def decoded(text: str) -> Iterator[str]:
    """The readable text in its runs of hex and base64."""
    encoded = [bytes.fromhex(run) for run in _HEX.findall(text)]
    for run in dict.fromkeys(_BASE64.findall(text)):
        # It may begin inside a path or a word, so each alignment is tried.
        for part in (run[start:].translate(_URL_SAFE) for start in range(4)):
            encoded.append(base64.b64decode(part[: len(part) - (len(part) % 4 == 1)] + "=="))
    return (piece.decode() for data in encoded for piece in _READABLE.findall(data))
