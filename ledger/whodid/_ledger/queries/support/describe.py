"""Builds the `Summary` of an event, which every answer uses."""

from collections.abc import Sequence
from typing import Any

from whodid._core.codec import from_json, to_json
from whodid._core.description.events import describe_event
from whodid._core.digests import PREFIX
from whodid._core.events.fields import Payload
from whodid._core.rules.decision import quarantines_on
from whodid._core.rules.fact import OBSERVED_PREFIX, Fact, Mode
from whodid._core.rules.keys import theft_test
from whodid._core.rules.state import Taint
from whodid._ledger.queries.support import people
from whodid._ledger.queries.support.details import Details, details
from whodid._ledger.queries.support.event_data import event_data, needs_payload
from whodid._ledger.view import View
from whodid._store import facts
from whodid._system.times import timestamp
from whodid.answers.events import Summary

_COMMON = frozenset({*Payload.__struct_fields__, "kind"})


def plain(value: Any) -> Any:
    """A payload, or part of one, as JSON values. Numbers stay exact."""
    return from_json(to_json(value))


def own_fields(payload: Payload) -> dict[str, Any]:
    """A payload as JSON, without the fields that every event has."""
    return {name: value for name, value in plain(payload).items() if name not in _COMMON}


def task_names(view: View, tasks: set[int | None]) -> dict[int | None, tuple[str | None, str | None]]:
    """Task → its correlation ID and the id of its first event."""
    names = view.task_names
    ids = facts.ids(view.db, [task for task in tasks if task is not None and task not in names])
    for index, found in details(view, [*ids]).items():
        names[index] = found.run or found.task, ids[index]
    return {task: names[task] for task in (None, *tasks)}


def describe(view: View, found: Sequence[Fact]) -> list[Summary]:
    """Summarises events. It checks no permission: filter with `view.may_read` first."""
    names, config = task_names(view, {fact.task for fact in found}), view.config
    opened = details(view, [fact.index for fact in found if needs_payload(fact)])
    is_compromised = theft_test(view.state, view.config)
    if config.quarantines:
        view.state.prefetch(Taint, {fact.chain for fact in found})
    summaries, imported, observing = [], int(Mode.IMPORTED), int(Mode.OBSERVE)
    for fact, data in zip(found, event_data(view, found, opened), strict=True):
        task, task_id = names[fact.task]
        summary: Summary = {
            "id": fact.id.hex(),
            "index": fact.index,
            "time": timestamp(fact.time),
            "kind": fact.kind,
            "actor": fact.actor or "",
            "task": task,
            "task_id": task_id,
            "verdict": "refused" if fact.refused else "accepted",
            "reason": fact.reason,
            "action": fact.action,
            "resource": fact.resource,
            "digest": PREFIX + fact.digest.hex() if fact.digest else None,
            "labels": fact.labels.split(),
            "source": bool(fact.source),
            "observed": fact.mode == imported,
            "observe_mode": fact.mode == observing,
            "quarantined": bool(config.quarantines and quarantines_on(view.state, config, fact)),
            "compromised": is_compromised(fact),
            "description": describe_event(data),
        }
        if data.person:
            summary["on_behalf_of"] = data.person
        if fact.index in opened:
            _add_details(summary, opened[fact.index])
        summaries.append(summary)
    return summaries


def describe_subject(view: View, fact: Fact) -> Summary:
    """Summarises the event that an answer is about, with the person whom it was made for."""
    [summary] = describe(view, [fact])
    if person := people.served_by(view, fact):
        summary["on_behalf_of"] = person
    return summary


def _add_details(summary: Summary, found: Details) -> None:
    if summary["observed"]:
        if found.ok is False or summary["kind"] == "outcome":
            summary["ok"] = found.ok is not False
        if found.to:
            summary["to"] = OBSERVED_PREFIX + found.to
        return
    if found.ok is not None:
        summary["ok"] = found.ok
    if found.ref:
        summary["ref"] = found.ref
    if summary["kind"] in ("act", "read"):
        if found.args:
            summary["args"] = found.args
    elif summary["kind"] == "handoff":
        summary["to"], summary["task"] = found.to, summary["task"] or found.task
    elif subject := found.target if summary["kind"] == "outcome" else found.subject():
        summary["about"] = subject
