"""Ancestors and descendants, as ranges.

Each event in a context descends from the one before it, so reaching one event reaches a whole range of its
chain. The walk visits only the links between chains, nearest first by version edges.
"""

from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple

import msgspec

from whodid._core.errors import Malformed
from whodid._core.rules.fact import Fact
from whodid._store import facts
from whodid._store.database import Database, Row

_FIRST_STRETCH = 4096


class _Links(NamedTuple):
    """Each row: which span it leaves, the event there, the edge, and the event and chain that it leads to."""

    one: str
    many: str


def _links(columns: str, chain: str, index: str, condition: str = "") -> _Links:
    return _Links(
        f"select cast(? as bigint), {columns} from links where {chain} = ? and {index} between ? and ? {condition}",
        f"""select column1, {columns} from wanted cross join links
            where {chain} = column2 and {index} between column3 and column4 {condition}""",
    )


_UP = _links("child, edge, parent, parent_chain", "chain", "child")
_UP_UNCLAIMED = _links("child, edge, parent, parent_chain", "chain", "child", "and edge != 'input'")
_DOWN = _links("parent, edge, child, chain", "parent_chain", "parent")


class Span(msgspec.Struct, gc=False):
    """The events of `chain` with an index from `low` to `high`, all the same number of hops away."""

    chain: int
    low: int
    high: int
    hops: int
    entered_at: int
    """Its event nearest to the start: `high` among ancestors, `low` among descendants."""
    edge: str | None
    """The edge that led here from the event `left_at` in the span `via`. None at the start."""
    left_at: int
    via: Span | None


Pair = tuple[Span, Fact]


class Walk(list[Span]):
    """Spans in order of distance."""

    cut = False
    """There is more beyond the limit on hops."""
    upward = True
    limit: int | None = None
    frontier: dict[int, int]
    """Chain → the furthest index reached in it: the last among ancestors, the first among descendants."""

    def reaches(self, fact: Fact) -> bool:
        furthest = self.frontier.get(fact.chain)
        return furthest is not None and (fact.index <= furthest if self.upward else fact.index >= furthest)

    def locate(self, found: Sequence[Fact]) -> list[Pair]:
        """Those of `found` that the walk reached, each with its span."""
        spans: dict[int, list[Span]] = {fact.chain: [] for fact in found}
        for span in self:
            if span.chain in spans:
                spans[span.chain].append(span)
        return [(span, fact) for fact in found for span in spans[fact.chain] if span.low <= fact.index <= span.high]


def ancestors(db: Database, target: Fact, hops: int | None = None, *, inputs: bool = True) -> Walk:
    """`target` and all that it descends from. Without `inputs`, edges that an agent merely claimed are ignored."""
    return _walk(db, _UP if inputs else _UP_UNCLAIMED, [target], hops, None)


def ancestors_of_all(db: Database, targets: Iterable[Fact], hops: int | None) -> Walk:
    return _walk(db, _UP, targets, hops, None)


def descendants(db: Database, starts: Iterable[Fact], size: int, hops: int | None = None) -> Walk:
    """`starts` and all that descends from them among the log's first `size` entries."""
    return _walk(db, _DOWN, starts, hops, size)


def events_in(db: Database, spans: Sequence[Span], where: str = "", low: int = 0, high: int = 2**62) -> list[Pair]:
    """The events of `spans` from `low` to `high`, joins left out. `where` is a fixed SQL condition: `source = 1`."""
    sql = f"""select column1, events.* from wanted cross join events
              where chain = column2 and idx between column3 and column4 and {where or "kind != 'join'"}"""
    wanted = [
        (number, span.chain, max(span.low, low), min(span.high, high))
        for number, span in enumerate(spans)
        if span.chain <= high and span.low <= high and span.high >= low
    ]
    wanted.sort(key=itemgetter(1))  # In the order of the table's pages.
    return [(spans[row[0]], Fact(*row[1:])) for row in db.each(sql, wanted)]


def oldest_first(db: Database, spans: Walk) -> Iterator[list[Pair]]:
    """All the ancestors, in ever longer stretches of the log, for a reader that may soon have enough."""
    low, length = min(spans.frontier), _FIRST_STRETCH
    while low <= spans[0].high:
        yield sorted(events_in(db, spans, low=low, high=low + length - 1), key=lambda pair: pair[1].index)
        low, length = low + length, 4 * length


def nearest(db: Database, spans: Walk, most: int) -> list[Pair]:
    """The first `most` ancestors, nearest first, without reading the rest."""
    whole: list[Span] = []
    part: list[Pair] = []
    for span, count in _sizes(db, spans):
        if count > most:
            sql = "select * from events where chain = ? and idx <= ? order by idx desc limit ?"
            part = [(span, Fact(*row)) for row in db.rows(sql, (span.chain, span.high, most))]
            break
        whole.append(span)
        most -= count
    return sorted(events_in(db, whole) + part, key=nearest_first)


def _sizes(db: Database, spans: Walk) -> Iterator[tuple[Span, int]]:
    counted: dict[int, int] = {}
    for batch in facts.batched(iter(spans)):
        upto: dict[int, int] = dict(facts.columns(db, "idx, position + 1", [span.high for span in batch]))
        for span in batch:
            yield span, upto[span.high] - counted.get(span.chain, 0)
            counted[span.chain] = upto[span.high]


def nearest_first(ancestor: Pair) -> tuple[int, int]:
    return ancestor[0].hops, -ancestor[1].index


def foremost(db: Database, spans: Walk, marked: Sequence[Fact]) -> list[Fact]:
    """Those of `marked`, all ancestors in `spans`, that descend from none of the others. Oldest first."""
    low = min((fact.index for fact in marked), default=0)
    wanted = [(chain, chain, low, high) for chain, high in spans.frontier.items() if high >= low]
    links = db.each(_UP.many, sorted(wanted))
    links += [(fact.chain, fact.index, None, place, None) for place, fact in enumerate(marked)]
    exposed: dict[int, int] = {}  # Chain → its first event that is marked, or descends from one that is.
    found = []
    for chain, index, edge, parent, above in sorted(links, key=itemgetter(1)):  # An event's links precede its mark.
        if chain not in exposed and (edge is None or exposed.get(above, index) <= parent):
            exposed[chain] = index
            found += [marked[parent]] if edge is None else []
    return found


def _walk(db: Database, links: _Links, starts: Iterable[Fact], limit: int | None, size: int | None) -> Walk:
    if limit is not None and limit < 0:
        raise Malformed("`hops` cannot be negative")
    spans, hops, upward = Walk(), 0, size is None
    frontier: dict[int, int] = {}
    spans.frontier, spans.upward, spans.limit = frontier, upward, limit
    unreached = -1 if size is None else size
    wave: list[Row] = [(None, fact.index, None, fact.index, fact.chain) for fact in starts]
    while wave:
        further: list[Row] = []
        while wave:
            best: dict[int, Row] = {}
            for link in wave:
                index, chain = link[3], link[4]
                rival = best[chain][3] if chain in best else frontier.get(chain, unreached)
                if index > rival if upward else index < rival:
                    best[chain] = link
            if best and limit is not None and hops > limit:
                spans.cut = True
                return spans
            wanted = []
            for via, left_at, edge, index, chain in best.values():
                known, frontier[chain] = frontier.get(chain, unreached), index
                low, high = (known + 1, index) if upward else (index, known - 1)
                wanted.append((len(spans), chain, low, high))
                spans.append(Span(chain, low, high, hops, index, edge, left_at, None if via is None else spans[via]))
            wave = []
            # A deep walk is mostly waves of one, for which a plain statement is several times quicker.
            for link in db.rows(links.one, wanted[0]) if len(wanted) == 1 else db.each(links.many, wanted):
                (further if link[2] == "version" else wave).append(link)
        wave, hops = further, hops + 1
    return spans


def data_links(db: Database, ranges: Sequence[Row]) -> list[Row]:
    """Each (child, parent, edge), authority aside, whose child is in one of the (chain, first, last) `ranges`."""
    sql = """select child, parent, edge from wanted cross join links
             where chain = column1 and child between column2 and column3 and edge != 'authority'"""
    return db.each(sql, ranges)
