"""The logged versions of a file, and of the files that its lines may have come from, as far as the reader may see."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from whodid._core import limits
from whodid._core.content.lines.matching import decoded, split, weight
from whodid._core.content.lines.paths import path_of
from whodid._core.content.masked import Kept
from whodid._core.rules.fact import Fact, Mode
from whodid._ledger.queries.support import content
from whodid._ledger.queries.support.details import details
from whodid._ledger.queries.support.listing import searched
from whodid._ledger.view import View
from whodid._store import facts, terms
from whodid._store.postings import Clause, logged

_WRITE, _READ = (logged(terms.exact(terms.KIND, kind)) for kind in ("write", "read"))
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:")
_LINES_SOUGHT, _WORDS_SOUGHT, _MATCHES, _RELATED = 24, 8, 32, 8
_SAME_WRITE_MS = 60_000


class Written(NamedTuple):
    fact: Fact
    after: str
    before: str | None
    partial: bool
    inferred: bool
    read: str
    """The file as last read since the write before, where this one does not say what it replaced."""

    def added(self) -> list[str]:
        """The lines that it may have added, without their indentation."""
        known = {"", *map(str.strip, split(self.before or self.read))}
        return [line for line in map(str.strip, split(self.after)) if line not in known]


def is_file(fact: Fact) -> bool:
    return (fact.resource or "").startswith("file:")


class Versions:
    """Reads within one allowance, however many files are asked for."""

    def __init__(self, view: View) -> None:
        self.view, self._room = view, limits.LINES_HISTORY_BYTES
        self._known: dict[str, tuple[list[Written], int]] = {}
        self.masked_lengths: dict[str, int] = {}
        """Of the credential behind each token in what has been read."""

    def of(self, path: str) -> tuple[list[Written], int]:
        """A file's writes, oldest first, and how many more could not be read."""
        if path not in self._known:
            self._known[path] = self._read(path)
        return self._known[path]

    def refused(self, path: str) -> list[Written]:
        """The writes of a file that say that they were `done` although the ledger refused them, oldest first."""
        found = []
        for fact in islice(self._events(path, _WRITE, 0, self.view.size - 1, refused=True), limits.LINES_WRITES):
            kept = content.of_event(self.view, fact) if self._room > 0 else None
            if kept and (after := self._text(kept)) is not None and (kept.attachment.args or {}).get("done") is True:
                found.append(_written(fact, kept, after))
        return found[::-1]

    def _read(self, path: str) -> tuple[list[Written], int]:
        view, found, unread = self.view, list[Written](), 0
        writes = _unsuperseded(view, self._events(path, _WRITE, 0, view.size - 1))
        for fact, earlier in zip(writes, [*writes[1:], None], strict=False):
            within = self._room > 0 and len(found) < limits.LINES_WRITES
            kept = content.of_event(view, fact) if within else None
            if kept is None or (after := self._text(kept)) is None:
                unread += 1
                if found and found[-1].before is None and not found[-1].read:
                    # What the next write changed is not known, so it is credited with nothing.
                    found[-1] = found[-1]._replace(read=found[-1].after)
                continue
            if (one := _written(fact, kept, after)).before is None:
                one = one._replace(read=self._last_read(path, earlier.index if earlier else 0, fact.index))
            found.append(one)
        return in_order([_without_copies(found[::-1])]), unread

    def related(self, path: str, lines: Iterable[str]) -> list[str]:
        """Other files with the same name, or with versions that hold the most telling of `lines`."""
        view, name = self.view, path.rpartition("/")[2]
        searches = [[logged(term) for term in terms.sought(name)]]
        for line in heapq.nlargest(_LINES_SOUGHT, dict.fromkeys(lines), key=weight):
            words = sorted(line[: limits.SEARCH_CHARACTERS].split(), key=len, reverse=True)
            searches.append(content.anywhere(view, " ".join(words))[:_WORDS_SOUGHT])
        votes: Counter[str] = Counter()
        for clauses in filter(None, searches):
            # The oldest matches lead to where a line began, and the newest to where it last was.
            ends = (searched(view, [*clauses, _WRITE], 0, view.size - 1, newest_first=new) for new in (False, True))
            files = dict.fromkeys(path_of(fact.resource or "") for end in ends for fact in islice(end, _MATCHES))
            votes.update({file: 1 / len(files) for file in files})
        own = _spellings(path)
        return [file for file, _ in votes.most_common() if file not in own and file][:_RELATED]

    def _events(self, path: str, kind: Clause, low: int, high: int, *, refused: bool = False) -> Iterator[Fact]:
        names = _spellings(path)
        clauses = [logged(*(terms.exact(terms.RESOURCE, name) for name in names)), kind]
        matches = searched(self.view, clauses, low, high, newest_first=True)
        return (fact for fact in matches if fact.resource in names and bool(fact.refused) == refused)

    def _last_read(self, path: str, low: int, high: int) -> str:
        fact = next(self._events(path, _READ, low, high), None)
        kept = fact and content.of_event(self.view, fact)
        return (kept and self._text(kept)) or ""

    def _text(self, kept: Kept) -> str | None:
        """Never text that the event's digest does not cover, which an agent could use to disown or plant lines."""
        data, before = kept.attachment.data, (kept.attachment.args or {}).get("before")
        self._room -= len(kept.text or data or "") + (len(before) if isinstance(before, str) else 0)
        self.masked_lengths |= {one.token: one.length for one in kept.secrets}
        return None if not kept.text_is_signed else decoded(data) if data else kept.text


def _written(fact: Fact, kept: Kept, after: str) -> Written:
    said: dict[str, Any] = kept.attachment.args or {}
    before = said["before"] if isinstance(said.get("before"), str) else None
    return Written(fact, after, before, said.get("partial") is True, said.get("inferred") is True, "")


def in_order(files: Sequence[list[Written]]) -> list[Written]:
    """Signed writes in the log's order, and imported ones among them by their own times."""
    every = [one for file in files for one in file]
    signed = sorted((one for one in every if one.fact.mode != Mode.IMPORTED), key=lambda one: one.fact.index)
    imported = sorted((one for one in every if one.fact.mode == Mode.IMPORTED), key=lambda one: one.fact.index)
    imported.sort(key=lambda one: one.fact.time)
    return [*heapq.merge(imported, signed, key=lambda one: one.fact.time)]


def command_of(view: View, write: Fact) -> Fact | None:
    """The shell command that a write was made by: an act of the same agent that it cites, with a `command`."""
    if write.mode == Mode.IMPORTED:
        parents = view.opened([write.index])[write.index][0].parents
        acts = (view.state.fact_at(index) for edge, index in parents if edge == "result")
        return next((act for act in acts if act.kind == "act" and view.may_read(act)), None)
    cited = details(view, [write.index])[write.index].payload.get("inputs", ())
    for act in facts.by_id(view.db, [bytes.fromhex(one) for one in cited]) if cited else ():
        is_own = (act.kind, act.actor) == ("act", write.actor) and view.may_read(act)
        if is_own and "command" in (details(view, [act.index])[act.index].args or ()):
            return act
    return None


def _without_copies(writes: list[Written]) -> list[Written]:
    """A hook may have logged a write that a transcript has too. The signed one stands, whichever is timed first."""
    signed = [one for one in writes if one.fact.mode != Mode.IMPORTED]
    if len(signed) == len(writes):
        return writes
    added: dict[int, set[str]] = defaultdict(set)
    for one in signed:
        added[one.fact.time // _SAME_WRITE_MS].update(one.added())

    def is_copy(one: Written) -> bool:
        near = [added[at] for step in (-1, 0, 1) if (at := one.fact.time // _SAME_WRITE_MS + step) in added]
        lines = one.added() if near else []
        return bool(lines) and all(any(line in known for known in near) for line in lines)

    return [one for one in writes if one.fact.mode != Mode.IMPORTED or not is_copy(one)]


def _unsuperseded(view: View, newest_first: Iterable[Fact]) -> list[Fact]:
    """An imported write whose agent was a guess gives way to the same write, imported with more to go on."""
    found: dict[str | int, Fact] = {}
    for fact in newest_first:
        is_imported = fact.mode == Mode.IMPORTED
        found.setdefault(details(view, [fact.index])[fact.index].payload["key"] if is_imported else fact.index, fact)
    return [*found.values()]


def _spellings(path: str) -> set[str]:
    if _SCHEME.match(path):
        return {path}
    return {path, *(f"file://{one}" for one in (path, quote(path), unquote(path)))}
