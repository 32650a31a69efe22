"""Following a piece of text through the ancestors of an event: who brought it in, and who carried it."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, product
from typing import NamedTuple

from msgspec.structs import replace

from whodid._core import limits
from whodid._core.content import values
from whodid._core.content.values.generous import Text, Value
from whodid._core.errors import Malformed, Unavailable
from whodid._core.rules.fact import Fact
from whodid._ledger.queries.support import content
from whodid._ledger.queries.support.details import details
from whodid._ledger.queries.support.listing import searched, visible
from whodid._ledger.view import View
from whodid._store import facts, terms
from whodid._store.lineage import walk
from whodid._store.lineage.walk import Pair, Walk

_COMPLETIONS, _WORDS_SOUGHT = 8, 16
_ELSEWHERE_EXAMINED, _ELSEWHERE_SHOWN = 64, 3


class Holders(NamedTuple):
    pairs: list[Pair]
    """Nearest first."""
    origins: list[Pair]
    """Those that descend from no other, oldest first. Never a read that a write handed it to, even one not shown."""
    capped: bool
    """There may be more holders, between the oldest and the nearest."""
    examined: list[Fact]
    """Nearest first: every ancestor that the reader may see or, if `capped`, the nearest and all above an origin."""


class _Held(NamedTuple):
    fact: Fact
    words: str | None
    """The whole words that the value is part of."""
    is_proven: bool
    """The event's digest is of content that holds it."""


def holders(view: View, spans: Walk, text: str, oldest: int = 0) -> Holders:
    """The ancestors that hold `text`: all of the nearest, and of the rest at least the `oldest`.

    One whose own content was not kept holds it too, if its digest is that of content which does.
    """
    if not text.strip() or len(text) > limits.SEARCH_CHARACTERS:
        raise Malformed(f"`value` must have from 1 to {limits.SEARCH_CHARACTERS:,} characters")
    if not content.is_unlocked(view):
        raise Unavailable("a value is traced through stored content, and this folder lacks the key to it")
    search = _Search(view, spans, Value(text))
    search.read_oldest(max(oldest, limits.BLAME_EXAMINED))
    first = search.foremost()
    pairs = search.pairs()
    origins = [pair for pair in pairs if pair[1].index in first and not search.is_relay(pair[1])]
    examined = [fact for _, fact in sorted(search.seen.values(), key=walk.nearest_first)]
    return Holders(pairs, sorted(origins, key=lambda pair: pair[1].index), bool(search.unread), examined)


class _Search:
    """Reads the nearest ancestors, then the oldest. If those hold the value often enough, it skips those between."""

    def __init__(self, view: View, spans: Walk, value: Value) -> None:
        self._view, self._spans, self._value = view, spans, value
        self.seen: dict[int, Pair] = {}
        self.unread: list[Fact] = []
        """Of those seen, the ones that may hold it and were not opened."""
        self._held: set[int] = set()
        self._proven: set[bytes | None] = set()
        self._seen_to = -1
        found = self._open(self._see(walk.nearest(view.db, spans, limits.BLAME_EXAMINED)), limits.BLAME_EXAMINED)
        # The index knows whole words, so part of one is sought as the words that it was found in.
        completions = islice(dict.fromkeys(one.words for one in found if one.words), _COMPLETIONS)
        self._sought = [value, *map(Value, completions)]

    def read_oldest(self, wanted: int) -> None:
        """Stops once it has found so many holders, and an event after them that may be another."""
        for stretch in filter(None, walk.oldest_first(self._view.db, self._spans)):
            likely, self._seen_to = self._likely(stretch), stretch[-1][1].index
            found = self._open(likely, wanted)
            if not (wanted := wanted - len(found)):
                self.unread = [fact for fact in likely if not found or fact.index > found[-1].fact.index]
            if self.unread:
                return

    def foremost(self) -> set[int]:
        """The events that hold it or may, and descend from no other such."""
        db, spans = self._view.db, self._spans
        first = walk.foremost(db, spans, self._marked())
        if late := [fact for fact in first if self.unread and fact.index > self._seen_to]:
            above = walk.ancestors_of_all(db, late, spans.limit)  # Some of these were skipped.
            shared = [span for span in spans if span.low <= above.frontier.get(span.chain, -1)]
            self.unread += self._likely([pair for pair in walk.events_in(db, shared) if above.reaches(pair[1])])
            first = [fact for fact in first if not above.reaches(fact)]
            first += walk.foremost(db, above, [*filter(above.reaches, self._marked())])
        return {fact.index for fact in first}

    def pairs(self) -> list[Pair]:
        """The holders, nearest first."""
        held = [pair for index, pair in self.seen.items() if index in self._held or pair[1].digest in self._proven]
        return sorted(held, key=walk.nearest_first)

    def is_relay(self, fact: Fact) -> bool:
        return fact.kind == "read" and fact.digest in self._proven and not (fact.source or fact.refused)

    def _see(self, pairs: list[Pair]) -> list[Fact]:
        new = visible(self._view, [pair for pair in pairs if pair[1].index not in self.seen])
        self.seen |= {pair[1].index: pair for pair in new}
        return [fact for _, fact in new]

    def _likely(self, pairs: list[Pair]) -> list[Fact]:
        return content.may_hold(self._view, self._see(pairs), self._sought, log=True)

    def _open(self, events: list[Fact], most: int) -> list[_Held]:
        found = [*islice(holding(self._view, events, self._value), most)]
        self._held.update(one.fact.index for one in found)
        self._proven.update(one.fact.digest for one in found if one.is_proven)
        return found

    def _marked(self) -> list[Fact]:
        return [*{fact.index: fact for fact in (*self.unread, *(fact for _, fact in self.pairs()))}.values()]


def in_other_tasks(view: View, event: Fact, spans: Walk, value: Value) -> list[Fact]:
    """The latest few events before `event` that hold `value`, in other tasks and not among its ancestors."""
    if spans.cut:  # What lies beyond the limit on hops may be an ancestor.
        return []
    in_fours = " ".join(value.joined[at : at + 4] for at in range(0, len(value.joined), 4))
    spellings = [value.plain] if "." in value.plain else dict.fromkeys([value.plain, value.joined, in_fours])
    start = event.index if event.task is None else event.task
    found: dict[int, Fact] = {}
    # One search for each index, which the database then does by itself.
    searches = [
        [[pair] for pair in in_one]
        for spelling in spellings
        for in_one in zip(*content.anywhere(view, spelling)[:_WORDS_SOUGHT], strict=True)
    ]
    # Two stretches, so that the task's own uses of the value cannot crowd out all that came before it.
    for clauses, (low, high) in product(searches, ((start, event.index - 1), (0, start - 1))):
        matches = islice(searched(view, clauses, low, high, newest_first=True), _ELSEWHERE_EXAMINED)
        found |= {fact.index: fact for fact in matches if fact.task != event.task and not spans.reaches(fact)}
    latest = (found[index] for index in sorted(found, reverse=True))
    return [one.fact for one in islice(holding(view, latest, value), _ELSEWHERE_SHOWN)]


def holding(view: View, events: Iterable[Fact], value: Value) -> Iterator[_Held]:
    """Those that hold `value` in the log, or in content that is for this reader."""
    for batch in facts.batched(iter(events)):
        opened = details(view, [fact.index for fact in batch])
        for fact in batch:
            logged_as, kept = opened[fact.index], content.of_event(view, fact)
            parts = [
                terms.spell(one) for one in (logged_as.args, logged_as.fields, logged_as.ref, fact.resource) if one
            ]
            parts += [replace(kept.attachment, text=None).reading().text()] if kept else []
            body = Text(values.read(kept.text).text() if kept and kept.text else "")
            if text := next(filter(value.is_within, chain([body], map(Text, parts))), None):
                # An agent may attach any text to any digest, and would so put its words in the mouth of another.
                is_proven = bool(text is body and fact.digest and kept and kept.text_is_signed)
                yield _Held(fact, None if value.is_in(text) else value.words_around(text), is_proven)
