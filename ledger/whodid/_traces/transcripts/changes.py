"""What a call did to files, as far as a transcript shows. The disk has moved on, so it is never consulted."""

import os.path
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import quote

from whodid._core import limits
from whodid._core.coding.edits import Edit

_DRIVE = re.compile(r"(?:.*/)?([A-Za-z]:[\\/].*)", re.DOTALL)
_CONTEXT = 3


class Change(NamedTuple):
    resource: str
    before: str | None
    after: str
    partial: bool


class Files:
    """The text of each file as one session last saw it."""

    def __init__(self) -> None:
        self._seen: dict[str, tuple[str, int]] = {}
        """With the edits applied since the transcript stated it whole. Each takes a pass over the file."""

    def saw(self, resource: str, text: str, edits: int = 0) -> None:
        if edits < limits.FILE_EDITS:
            self._seen[resource] = text, edits

    def changes(self, edit: Edit, before: str | None) -> Iterator[Change]:
        """Whole versions where the transcript states them. Otherwise fragments, since others may edit the file too."""
        resource = resource_of(edit.path)
        seen, edits = self._seen.pop(resource, (None, 0))
        if (before is not None or edit.content is not None) and (after := edit.apply(before or "")) is not None:
            self.saw(resource, after)
            yield Change(resource, before, after, partial=False)
        elif seen is not None and not edit.is_patch and (after := edit.apply(seen)) is not None:
            self.saw(resource, after, edits + len(edit.replacements))
            yield Change(resource, *_changed_lines(seen, after), partial=True)
        else:
            yield from (Change(resource, one.old, one.new, partial=True) for one in edit.replacements)
            if not edit.replacements:
                yield Change(resource, "", "", partial=True)


def resource_of(path: str) -> str:
    """The transcript may come from Windows."""
    if windows := _DRIVE.fullmatch(path):
        path = "/" + windows[1].replace("\\", "/")
    path = os.path.normpath(path.replace("\0", ""))
    return "file://" + (quote(path, errors="replace") if "?" in path or "#" in path else path)


def _changed_lines(before: str, after: str) -> tuple[str, str]:
    """Both texts without the lines at either end that they share, but for a few."""
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    start = _shared(old, new)
    end = _shared(old[start:][::-1], new[start:][::-1])
    start, end = max(start - _CONTEXT, 0), max(end - _CONTEXT, 0)
    return "".join(old[start : len(old) - end]), "".join(new[start : len(new) - end])


def _shared(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((at for at, (was, now) in pairs if was != now), min(len(old), len(new)))
