"""The name under which a file is judged and logged: where it really is, after links, `..` and the working folder."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import quote, unquote

from whodid._core import limits
from whodid._core.errors import Malformed
from whodid._core.events.scope import Rule

# What follows `file://` is a relative path unless it starts with a slash, as in `file://{path}`.
_FILE = re.compile(r"file:(?://(?:localhost(?=/))?)?", re.I)
_UP_TO_MARK = re.compile(r".*[?#][^/]*", re.DOTALL)
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:")


def is_file_url(resource: str) -> bool:
    return _FILE.match(resource) is not None


def is_resolvable(path: str) -> bool:
    """Following links takes time that is quadratic in a path's length, so it stops where no event could hold one."""
    return len(path) <= limits.EVENT_BYTES


def real_name(resource: str) -> str:
    """`resource` with its path resolved on this machine. Anything that is not a file comes back as it is.

    A name without a scheme counts as a file only if it leads through a link.
    """
    scheme = _FILE.match(resource)
    if "\0" in resource or (not scheme and _SCHEME.match(resource)):
        return resource
    if not is_resolvable(resource):
        raise Malformed(f"a path may have {limits.EVENT_BYTES:,} characters at most")
    written = resource[scheme.end() :] if scheme else resource
    path = os.path.expanduser(_meant(written) if scheme else written)
    real = os.path.realpath(path)
    if ".." in path and real != os.path.realpath(os.path.normpath(path)):
        return resource  # Programs disagree on where `link/..` leads. With its `..`, it lies in no folder's scope.
    if not scheme:
        return resource if real == os.path.abspath(path) else real
    real += "/" * (path.endswith("/") and real != "/")
    marked = _UP_TO_MARK.match(real)  # In the name of a folder such as `C#`, the mark begins no query or fragment.
    is_quoted = ("%" in written and "%" not in path) or (marked and os.path.lexists(marked[0]))
    return "file://" + (quote(real, errors="surrogateescape") if is_quoted else real)


def judged_name(resource: str, scopes: Iterable[Sequence[Rule]]) -> str:
    """The real name, spelt as the scope spells the folder that holds it, so a scope on macOS's `/tmp` works.

    `scopes` run from the root down. Only the first that names a file counts: a later holder could name a link that
    lies inside its own scope and leads out of it.
    """
    if _SCHEME.match(resource) and not is_file_url(resource):
        return resource
    real = real_name(resource)
    places = next(filter(None, ([one.resource for one in rules if _is_place(one.resource)] for rules in scopes)), [])
    spellings = [(0, True, real)]
    for pattern in places:
        written = pattern.removesuffix("*") if pattern.endswith("/*") else pattern
        found = real_name(written)
        if written != pattern:
            found = found.removesuffix("/") + "/"
        if real == found or (written != pattern and real.startswith(found)):
            spellings.append((len(found), found == written, written + real[len(found) :]))
    return max(spellings)[2]


def link_of(resource: str) -> tuple[str, str] | None:
    """If `resource` is itself a link: its folder, as a resource, and its own name there."""
    scheme = _FILE.match(resource)
    if scheme and "\0" not in resource and os.path.islink(path := _meant(resource[scheme.end() :])):
        folder, name = os.path.split(path)
        return f"file://{os.path.realpath(folder).removesuffix('/')}/", name
    return None


def source_of(resource: str, content: object) -> str:
    """The file that a read gave. A tool may resolve its argument against a folder of its own, and return the path."""
    if isinstance(content, Path) and is_file_url(resource) and os.path.realpath(content) != os.path.abspath(content):
        return f"file://{content.absolute()}"
    return resource


def _is_place(pattern: str) -> bool:
    if scheme := _FILE.match(pattern):
        return pattern[scheme.end() :] not in ("*", "/*")
    return pattern != "*" and not _SCHEME.match(pattern)


def _meant(written: str) -> str:
    """A tool may open the text as it stands or read it as a URL. Takes the reading of which more exists."""
    decoded = unquote(re.split("[?#]", written)[0], errors="surrogateescape")
    if decoded == written or "\0" in decoded:
        return written
    if os.path.lexists(written) and os.path.lexists(decoded):
        raise Malformed(f"{written[:200]!r} names one file as a path and another as a URL")
    return min(written, decoded, key=_missing_parts)


def _missing_parts(path: str) -> int:
    parts = Path(path).parts
    return next((len(parts) - at for at in range(len(parts)) if not os.path.lexists(Path(*parts[: at + 1]))), 0)
