"""An edit that a tool was asked to make, and the text that results."""

import os.path
import re
from dataclasses import dataclass

from whodid._core import limits

_FILE = re.compile(r"\s*\*\*\* (Add|Update|Delete) File: (.+)")
_MOVE = re.compile(r"\s*\*\*\* Move to: (.+)")


@dataclass(frozen=True)
class Replacement:
    old: str
    new: str
    everywhere: bool = False
    anchor: str = ""
    """In a patch: text that comes before `old`."""


@dataclass(frozen=True)
class Edit:
    """A change to one file. With neither `content` nor `replacements`, only the disk can tell the result."""

    path: str
    content: str | None = None
    """The whole new text. A deletion gives ""."""
    replacements: tuple[Replacement, ...] = ()
    is_patch: bool = False
    """The replacements are whole lines, in the file's order."""
    moved_from: str | None = None

    def apply(self, before: str) -> str | None:
        """The text afterwards, or None if the edit does not fit `before`, or has too many steps to follow."""
        if self.content is not None:
            return self.content
        if self.is_patch:
            return _patched(before, self.replacements)
        if len(self.replacements) > limits.FILE_EDITS:  # Each takes a pass over the file.
            return None
        for one in self.replacements:
            if one.old not in before or (before and not one.old):
                return None
            if one.everywhere and len(before) + before.count(one.old) * len(one.new) > limits.ATTACHMENT_BYTES:
                return None  # A few such steps could ask for any amount of memory.
            before = before.replace(one.old, one.new, -1 if one.everywhere else 1)
        return before if self.replacements else None

    def undo(self, after: str) -> str | None:
        """The text before, or None if `after` does not show it."""
        steps = tuple(Replacement(one.new, one.old, one.everywhere, one.anchor) for one in self.replacements)
        if not all(one.old for one in steps):
            return None
        return Edit(self.path, None, steps if self.is_patch else steps[::-1], self.is_patch).apply(after)


def of_patch(patch: str, cwd: str) -> tuple[Edit, ...]:
    """The edits in a patch for Codex's `apply_patch`."""
    sections: list[tuple[str, str, list[str]]] = []
    for line in patch.replace("\r\n", "\n").rstrip().split("\n"):
        # Codex trims a header before it reads it, so an indented one must not slip past a scope.
        if header := _FILE.fullmatch(line):
            sections.append((header[1], os.path.join(cwd, header[2].strip()), []))
        elif sections and not line.startswith("*** End "):
            sections[-1][2].append(line)
    edits = []
    for verb, path, lines in sections:
        if verb != "Update":
            edits.append(Edit(path, "".join(line[1:] + "\n" for line in lines if line.startswith("+"))))
        elif move := _MOVE.fullmatch(lines[0] if lines else ""):
            edits += [Edit(os.path.join(cwd, move[1].strip()), None, _hunks(lines[1:]), True, path), Edit(path, "")]
        else:
            edits.append(Edit(path, None, _hunks(lines), True))
    return tuple(edits)


def of_diff(path: str, diff: str) -> Edit:
    """The edit in a unified diff of one file."""
    _, found, rest = f"\n{diff}".removesuffix("\n").partition("\n@@")
    lines = ["@@" if line.startswith("@@") else line for line in (found + rest).split("\n")[1:]]
    return Edit(path, None, _hunks([line for line in lines if not line.startswith("\\")]), True)


def _hunks(lines: list[str]) -> tuple[Replacement, ...]:
    hunks: list[tuple[str, list[str]]] = [("", [])]
    for line in lines:
        if line.startswith("@@"):
            hunks.append((line[2:].strip(), []))
        else:
            hunks[-1][1].append(line)
    return tuple(Replacement(_side(body, "+"), _side(body, "-"), anchor=anchor) for anchor, body in hunks if body)


def _side(hunk: list[str], left_out: str) -> str:
    return "".join(line[1:] + "\n" for line in hunk if not line.startswith(left_out))


def _patched(before: str, hunks: tuple[Replacement, ...]) -> str | None:
    text = "\n" + before + "\n" * (before[-1:] not in ("", "\n"))
    pieces, done = [], 1
    for hunk in hunks:
        if (start := text.find(hunk.anchor, done - 1)) < 0:
            return None
        if not (at := text.find("\n" + hunk.old, start) + 1 if hunk.old else len(text)):
            return None
        pieces += [text[done:at], hunk.new]
        done = at + len(hunk.old)
    return "".join([*pieces, text[done:]])
