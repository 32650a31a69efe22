"""What a blame cannot vouch for."""

from collections.abc import Sequence

from whodid._core import digests
from whodid._core.content.commitments import is_concealed
from whodid._core.rules.custody import Erased, custody_of
from whodid._core.rules.fact import Fact, Mode, raw_digest
from whodid._core.rules.keys import theft_test
from whodid._core.rules.state import Grant, Mark
from whodid._ledger.queries.support.describe import describe
from whodid._ledger.queries.support.details import details
from whodid._ledger.view import View
from whodid._store import vault
from whodid.answers.lineage import Gap, Unknown

_EXAMPLES = 3
_UNFETCHED = raw_digest(digests.UNFETCHED)


def among(view: View, ancestors: list[Fact], sources: Sequence[Fact] = ()) -> list[Unknown]:
    """Both are nearest first. Content that is missing from `sources` is reported too, however far away they are."""
    searched = [*{fact.index: fact for fact in (*ancestors, *sources)}.values()]
    signed = [fact for fact in ancestors if not fact.refused and fact.mode != Mode.IMPORTED]
    stored = vault.kept(view.db, [fact.index for fact in searched])
    empty = [fact for fact in searched if fact.index not in stored]
    erased = _erased(view, empty)
    gaps: dict[Gap, list[Fact]] = {
        "compromised_key": [*filter(theft_test(view.state, view.config), ancestors)] if view.config.compromised else [],
        "missing_outcome": _unreported(view, signed),
        "unreturned_worker": _unheard(view, signed),
        "erased_content": erased,
        "absent_content": _absent(view, empty, {fact.index for fact in erased}),
        "observe_mode": [fact for fact in ancestors if fact.mode == Mode.OBSERVE],
        "imported_evidence": [fact for fact in ancestors if fact.mode == Mode.IMPORTED],
    }
    return [
        {"what": what, "count": len(found), "events": describe(view, found[:_EXAMPLES])}
        for what, found in gaps.items()
        if found
    ]


def _unreported(view: View, signed: list[Fact]) -> list[Fact]:
    """Whatever such an act returned to its agent is no part of the lineage."""
    reported = {fact.target for fact in signed if fact.kind == "outcome"}
    acts = [fact for fact in signed if fact.kind == "act" and fact.index not in reported]
    view.state.prefetch(Mark, [act.index for act in acts])
    return [act for act in acts if (view.state.get(Mark, act.index) or Mark()).outcome is None]


def _unheard(view: View, signed: list[Fact]) -> list[Fact]:
    """Handoffs to workers that never returned, and of whom the lineage holds nothing."""
    heard = {fact.grant for fact in signed}
    given = [fact for fact in signed[1:] if fact.kind == "handoff" and fact.index not in heard]
    view.state.prefetch(Grant, [handoff.index for handoff in given])
    return [one for one in given if (grant := view.state.get(Grant, one.index)) and grant.result is None]


def _erased(view: View, ancestors: list[Fact]) -> list[Fact]:
    last = custody_of(view.state).last_erasure
    earlier = [fact for fact in ancestors if fact.index < last]
    view.state.prefetch(Erased, [fact.index for fact in earlier])
    return [fact for fact in earlier if view.state.get(Erased, fact.index)]


def _absent(view: View, ancestors: list[Fact], erased: set[int]) -> list[Fact]:
    """Of events with no stored content, those that logged a digest: of content, or of an argument."""
    digested = {fact.index for fact in ancestors if fact.digest not in (None, _UNFETCHED)}
    acts = {fact.index for fact in ancestors if fact.kind == "act"}
    bare = (digested | acts) - erased
    for index, act in details(view, [*bare - digested]).items():
        if not any(map(is_concealed, (act.args or {}).values())):
            bare.remove(index)
    return [fact for fact in ancestors if fact.index in bare]
