"""Gathers from the store what the description of an event needs: its outcome, its target and what it replaced."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import Literal

from whodid._core.description.events import EventData, Fields
from whodid._core.errors import Tampered
from whodid._core.rules.fact import Fact, Mode
from whodid._core.rules.state import Mark
from whodid._ledger.queries.support import people
from whodid._ledger.queries.support.details import Details, details
from whodid._ledger.view import View
from whodid._store import explanations, facts, terms
from whodid._store.records import intact

_SAID_BY_THE_INDEX = frozenset({"accept", "receive", "return", "write"})
_WITH_TARGET = frozenset({"approve", "review", "revoke"})
_REPLACES = {"policy": ("genesis", "policy"), "amend": ("enroll", "federate", "amend")}


def needs_payload(fact: Fact) -> bool:
    return fact.kind not in _SAID_BY_THE_INDEX or fact.mode == Mode.IMPORTED


def event_data(view: View, found: Sequence[Fact], opened: Mapping[int, Details]) -> list[EventData]:
    """`opened` holds the payloads that are needed. Other events are used only if the reader may see them."""
    for fact in map(intact, found):
        if fact.index in opened and opened[fact.index].event_id not in (b"", fact.id):
            raise Tampered(f"entry {fact.index} is damaged: it is not the event that was indexed")
    outcomes, targets = _outcomes(view, found), _targets(view, found)
    previous, sentences = _previous(view, found, opened), _explanations(view, found)
    return [
        EventData(
            fact.kind,
            opened[fact.index].payload if fact.index in opened else {},
            fact.actor,
            fact.action,
            fact.resource,
            bool(fact.refused),
            fact.reason,
            sentences.get(fact.index),
            outcomes.get(fact.index, "no outcome"),
            targets.get(fact.target),
            previous.get(fact.index),
            people.said_by(view, fact) if fact.index in opened and opened[fact.index].on_behalf_of else None,
        )
        for fact in found
    ]


def _outcomes(view: View, found: Sequence[Fact]) -> dict[int, Literal["done", "failed"]]:
    acts = [fact.index for fact in found if fact.kind == "act" and not fact.refused and fact.mode != Mode.IMPORTED]
    view.state.prefetch(Mark, acts)
    reported = {act: mark.outcome for act in acts if (mark := view.state.get(Mark, act)) and mark.outcome}
    opened = details(view, [*reported.values()])
    return {act: "done" if opened[outcome].ok else "failed" for act, outcome in reported.items()}


def _targets(view: View, found: Sequence[Fact]) -> dict[int | None, EventData]:
    wanted = [fact.target for fact in found if fact.kind in _WITH_TARGET and fact.target is not None]
    readable = [fact for fact in facts.at(view.db, wanted).values() if view.may_read(fact)] if wanted else []
    opened = details(view, [fact.index for fact in readable])
    return {f.index: EventData(f.kind, opened[f.index].payload, f.actor, f.action, f.resource) for f in readable}


def _explanations(view: View, found: Sequence[Fact]) -> dict[int, str]:
    """A sentence can quote a ceiling or a scope, so it is only for the signer and for those who read everything."""
    own = view.reader and view.reader.identity
    wanted = [fact.index for fact in found if fact.reason and (view.sees_everything or fact.actor == own)]
    return explanations.at(view.db, wanted) if wanted else {}


def _previous(view: View, found: Sequence[Fact], opened: Mapping[int, Details]) -> dict[int, Fields]:
    """For each change of settings or of an actor's rights: the payload that it replaced."""
    replaced = {}
    for kind, setters in _REPLACES.items():
        if changes := [fact for fact in found if fact.kind == kind]:
            history = _history(view, setters, max(fact.index for fact in changes))
            for change in changes:
                earlier = history.get(_owner(opened[change.index]), [])
                at = bisect_left(earlier, change.index, key=lambda one: one[0].index)
                if at and view.may_read(earlier[at - 1][0]):
                    replaced[change.index] = earlier[at - 1][1]
    return replaced


def _history(view: View, kinds: Sequence[str], end: int) -> dict[str, list[tuple[Fact, Fields]]]:
    """The accepted events of these kinds up to the index `end`, in log order, by the actor that they are about."""
    every = [fact for kind in kinds for fact in facts.having(view.db, [terms.exact(terms.KIND, kind)], high=end)]
    accepted = sorted((fact for fact in every if fact.kind in kinds and not fact.refused), key=lambda one: one.index)
    opened, history = details(view, [fact.index for fact in accepted]), dict[str, list[tuple[Fact, Fields]]]()
    for fact in accepted:
        history.setdefault(_owner(opened[fact.index]), []).append((fact, opened[fact.index].payload))
    return history


def _owner(found: Details) -> str:
    """The actor whose rights an event sets, or "" for settings. Rights stay with a name when its key is recovered."""
    return str(found.name or found.org or "").partition("#")[0]
