"""The signers of an event's ancestors, and the part that each played."""

from collections import Counter

import msgspec

from whodid._core.rules.fact import Fact, Mode
from whodid._core.rules.keys import theft_test
from whodid._core.rules.state import Actor
from whodid._ledger.queries.support.listing import readable, visible
from whodid._ledger.view import View
from whodid._store import facts, totals
from whodid._store.lineage import walk
from whodid._store.lineage.walk import Pair, Span, Walk
from whodid.answers.blame import BlameRole, Contributor


class Piece(msgspec.Struct, gc=False):
    """Ancestors with one signer that the reader may see."""

    actor: str | None
    key: int | None
    time: int
    """Of the latest."""
    observe_mode: int
    count: int
    span: int
    """The place in the walk of the nearest."""
    index: int | None = None
    """Of the nearest, if that is not where the walk entered its span."""


def pieces_of(view: View, spans: Walk) -> tuple[list[Piece], int]:
    """The visible ancestors, and how many others there are. A context is counted without reading its events."""
    entered = {spans[place].chain: place for place in reversed(range(len(spans)))}
    if view.sees_everything:
        ends = sorted([(last, entered[chain]) for chain, last in spans.frontier.items()])
        return [Piece(*row) for row in totals.by_signer(view.db, ends)], 0
    tops = [top for top in facts.at(view.db, spans.frontier.values()).values() if top.kind != "join"]
    # Only a stateful actor's context crosses tasks, and so may be visible in part.
    stateful = {
        name for name in {top.actor or "" for top in tops} if (one := view.state.get(Actor, name)) and one.stateful
    }
    crossing = {top.chain for top in tops if top.actor in stateful}
    places = {span.high: place for place, span in enumerate(spans) if span.chain in crossing}
    singly = visible(view, walk.events_in(view.db, [spans[place] for place in places.values()]))
    whole = readable(view, [top for top in tops if top.chain not in crossing])
    pieces = [_piece(top, top.position + 1, entered[top.chain]) for top in whole]
    pieces += [_piece(fact, 1, places[span.high], fact.index) for span, fact in singly]
    return pieces, sum(top.position + 1 for top in tops) - sum(piece.count for piece in pieces)


def contributors(
    view: View, spans: Walk, chain: list[Fact], pieces: list[Piece], holders: list[Pair] | None, origins: list[Pair]
) -> tuple[list[Contributor], list[Pair]]:
    """Nearest first, each with its nearest event. Given `holders`, only those who signed one of them."""
    event = view.state.fact_at(spans[0].high)
    certain = signed = _count(pieces)
    if "input" in {span.edge for span in spans}:
        certain = _count(pieces_of(view, walk.ancestors(view.db, event, spans.limit, inputs=False))[0])
    if holders is not None:
        pieces = [_piece(fact, 1, place) for place, (_, fact) in enumerate(holders)]
        signed = _count(pieces)
    nearest: dict[str | None, Pair] = {}
    for pair in _nearest(view, spans, pieces) if holders is None else holders:
        nearest.setdefault(pair[1].actor, pair)
    delegated, first = Counter(handoff.actor for handoff in chain), {fact.actor for _, fact in origins}
    observing = {piece.actor for piece in pieces if piece.observe_mode}
    stolen = {piece.actor for piece in filter(theft_test(view.state, view.config), pieces)}
    found: list[Contributor] = []
    for name, (span, fact) in nearest.items():
        author = name == event.actor
        holds: dict[BlameRole, bool] = {
            "author": author,
            "authority": name in delegated,
            "upstream": certain[name] > delegated[name] + author,
            "claimed": name not in certain,
        }
        found.append(
            {
                "name": name or "",
                "roles": [role for role, held in holds.items() if held],
                "hops": span.hops,
                "events": signed[name],
                "observed": fact.mode == Mode.IMPORTED,
                "observe_mode": name in observing or fact.mode == Mode.OBSERVE,
                "compromised": name in stolen,
                "nearest": fact.id.hex(),
            }
        )
        if holders is not None:
            found[-1]["value"] = "origin" if name in first else "carrier"
    return found, [*nearest.values()]


def _piece(last: Fact, count: int, span: int, index: int | None = None) -> Piece:
    return Piece(last.actor, last.key, last.time, last.mode == Mode.OBSERVE, count, span, index)


def _count(pieces: list[Piece]) -> Counter[str | None]:
    signed: Counter[str | None] = Counter()
    for piece in pieces:
        signed[piece.actor] += piece.count
    return signed


def _nearest(view: View, spans: Walk, pieces: list[Piece]) -> list[Pair]:
    """Each signer's nearest visible event."""
    found: dict[str | None, tuple[Span, int]] = {}
    for piece in sorted(pieces, key=lambda piece: (piece.span, -(piece.index or 0))):
        span = spans[piece.span]
        found.setdefault(piece.actor, (span, piece.index or span.entered_at))
    known = facts.at(view.db, [index for _, index in found.values()])
    return [(span, known[index]) for span, index in found.values()]
