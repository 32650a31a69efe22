"""The labels and marks of a graph's boxes and arrows."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import takewhile
from typing import get_args

from whodid._core.description.events import call_title, for_whom
from whodid._core.description.values import HIDDEN, argument_text
from whodid._core.rules.decision import quarantines_on
from whodid._core.rules.fact import OBSERVED_PREFIX, Fact, Mode
from whodid._core.rules.keys import theft_test
from whodid._core.rules.state import Grant, Taint
from whodid._core.wording import counted, some
from whodid._ledger.queries.handoffs import states_of
from whodid._ledger.queries.support import content, people
from whodid._ledger.queries.support.describe import describe, task_names
from whodid._ledger.queries.support.graph.boxes import Arrow, Box
from whodid._ledger.queries.support.graph.folding import Fold, in_order, unnumbered
from whodid._ledger.queries.support.graph.selection import is_tainted
from whodid._ledger.view import View
from whodid.answers.events import Summary
from whodid.answers.graph import EdgeKind, GraphEdge, GraphMark, GraphNode

_NOUNS = {"source": "source", "state": "version", "act": "act", "event": "event"}
_VERBS = {"act": "", "input": "cites", "memory": "remembers"}
_ARGUMENTS, _SHORT_VALUE, _PEOPLE = 4, 48, 2


def nodes(view: View, folds: list[Fold], carried: Collection[str]) -> list[GraphNode]:
    """`carried` names the arguments that the paths are about, which a box lists first."""
    if view.config.quarantines:
        view.state.prefetch(Taint, {box.facts[-1].chain for fold in folds for box in fold.boxes})
    tasks = [{box.key[1] for box in fold.boxes} for fold in folds if fold.boxes[0].kind == "actor"]
    alone = {task for group in tasks if len(group) == 1 for task in group}
    names, by_task = task_names(view, alone), len(alone) > 1 and all(len(group) == 1 for group in tasks)
    mixed = any(len(group) > 1 for group in tasks)
    newest = [max((_subject(box) for box in fold.boxes), key=lambda fact: fact.index) for fold in folds]
    drawn = {fact.index for fold in folds for box in fold.boxes if box.kind == "actor" for fact in box.facts}
    made: list[GraphNode] = []
    summaries, is_compromised = describe(view, newest), theft_test(view.state, view.config)
    # Pictures get passed around, so stored arguments are only used for the boxes that the graph is about.
    single = ((fold.boxes[0], one) for fold, one in zip(folds, summaries, strict=True) if len(fold.boxes) == 1)
    content.reveal(view, [one for box, one in single if box.target or box.on_path])
    for fold, summary in zip(folds, summaries, strict=True):
        name, boxes = fold
        first, orgs, task = boxes[0], {box.org for box in boxes}, None
        if first.kind == "actor":
            label, details = _of_actors(boxes)
            if len(boxes) == 1 and (first.principal or first.name.startswith(OBSERVED_PREFIX)):
                served = people.named_among(view, first.facts) if not first.unsigned else []
                details += [for_whom(some(served, _PEOPLE)).lstrip()] if served else []
            task = names[first.key[1]][0] if by_task else None
            if mixed and all(box.key[1] == first.key[1] for box in boxes):
                details.append(f"task {names[first.key[1]][0]}")
        elif len(boxes) > 1:
            label, details = _of_fold(boxes)
        else:
            label, details = _of_box(view, first, summary, drawn, carried)
        if fold.is_inner:
            details += _extent(boxes)
        marks = {mark for box in boxes for mark in _marks(view, box)}
        signed = (fact for box in boxes if box.kind != "source" and not box.unsigned for fact in box.facts)
        if view.config.compromised and any(map(is_compromised, signed)):
            marks.add("compromised")
        made.append(
            {
                "id": name,
                "kind": first.kind,
                "label": label,
                "details": details,
                "org": orgs.pop() if len(orgs) == 1 else None,
                "task": task,
                "marks": _ordered(marks),
                "target": any(box.target for box in boxes),
                "on_path": any(box.on_path for box in boxes),
                "folded": len(boxes) if len(boxes) > 1 else 0,
                "events": _events(boxes),
                "event": summary["id"],
            }
        )
    return made


def edges(view: View, folds: list[Fold], arrows: list[Arrow], carried: Mapping[int, list[str]]) -> list[GraphEdge]:
    """Arrows between the same two folds become one, except that a refused or revoked handoff keeps its own.

    `carried` gives, by the index of a source, the target's arguments that it holds.
    """
    fold_of = {box: fold.id for fold in folds for box in fold.boxes}
    states = states_of(view, [arrow.fact for arrow in arrows if arrow.kind == "handoff"])
    bundles: dict[tuple[str, str, EdgeKind, str | None], list[Arrow]] = {}
    for arrow in arrows:
        tail, head = fold_of[arrow.tail], fold_of[arrow.head]
        state = states[arrow.fact.index] if arrow.kind == "handoff" else None
        if tail != head or state:
            apart = state if state in ("refused", "revoked") else None
            bundles.setdefault((tail, head, arrow.kind, apart), []).append(arrow)
    made: list[GraphEdge] = []
    for (tail, head, kind, ended), bundle in bundles.items():
        found = list({arrow.fact.index: arrow.fact for arrow in bundle}.values())
        marks = {mark for fact in found for mark in _marks_of(fact)}
        if ended == "revoked":
            marks.add("revoked")
        tally = Counter(states[fact.index] for fact in found) if kind == "handoff" else Counter()
        lit = [arrow.fact.index for arrow in bundle if arrow.on_path and kind != "act"]
        carries = list(dict.fromkeys(name for index in lit for name in carried.get(index, ())))
        if kind == "approval":
            answers = Counter(one["description"]["status"] for one in describe(view, found))
            label = _of_states(found, answers.most_common())
        else:
            label = _of_states(found, tally.most_common()) if tally else _of_flow(kind, found)
        made.append(
            {
                "id": f"e{len(made)}",
                "tail": tail,
                "head": head,
                "kind": kind,
                "label": label,
                "scope": _scope(view, found) if tally else [],
                "states": dict(tally.most_common()),
                "marks": _ordered(marks),
                "on_path": any(arrow.on_path for arrow in bundle),
                "carries": carries,
                "count": len(found),
                "event": found[-1].id.hex(),
            }
        )
    return made


def _subject(box: Box) -> Fact:
    return box.facts[0 if box.owner else -1]


def _events(boxes: list[Box]) -> int:
    return sum(len(box.facts) for box in boxes if not box.unsigned)


def _extent(boxes: list[Box]) -> list[str]:
    """What tells a part of an opened fold from the others: its first and last names, or else its place in the log."""
    names = sorted({box.name for box in boxes}, key=in_order)
    if len(names) > 1:
        return [f"from {names[0]}", f"to {names[-1]}"]
    indexes = [_subject(box).index for box in boxes]
    return [f"entries {min(indexes):,} to {max(indexes):,}"]


def _of_actors(boxes: list[Box]) -> tuple[str, list[str]]:
    names = sorted({box.name.removeprefix(OBSERVED_PREFIX) if box.org else box.name for box in boxes})
    tasks, role = {box.key[1] for box in boxes}, "principal" if all(box.principal for box in boxes) else "agent"
    details = ["principal"] if role == "principal" and len(names) == 1 else []
    label = names[0]
    if len(names) > 1:
        patterns = set(map(unnumbered, names))
        label = counted(len(names), role)
        details.append(patterns.pop() if len(patterns) == 1 else f"{names[0]} and others")
    if calls := sum(box.model_calls for box in boxes):
        details.append(counted(calls, "model call"))
    if len(tasks) > 1:
        details.append(f"{counted(len(tasks), 'task')}, {counted(_events(boxes), 'event')}")
    return label, details


def _of_fold(boxes: list[Box]) -> tuple[str, list[str]]:
    resources, first = {box.name for box in boxes}, boxes[0]
    extremes = zip(min(resources), max(resources), strict=False)  # What these two start with, all do.
    shared = "".join(a for a, _ in takewhile(lambda pair: pair[0] == pair[1], extremes))
    where = shared if len(resources) == 1 else shared[: shared.rfind("/") + 1] + "*"
    details = [counted(len(boxes), _NOUNS[first.kind])]
    if 1 < len(resources) < len(boxes) and first.kind != "source":
        details[0] += f" {'on' if first.owner else 'of'} {counted(len(resources), 'resource')}"
    if not first.owner:
        return (details[0], []) if where == "*" else (where, details)
    verbs = [verb for verb, _ in Counter(box.facts[0].action or box.facts[0].kind for box in boxes).most_common()]
    if first.facts[0].refused:
        details.append(", ".join(sorted({box.facts[0].reason or "" for box in boxes})))
    label = ", ".join(verbs[:2]) + (f" and {len(verbs) - 2:,} more" if len(verbs) > 2 else "")
    return call_title(label, "" if where == "*" else where), details


def _of_box(view: View, box: Box, summary: Summary, drawn: set[int], carried: Collection[str]) -> tuple[str, list[str]]:
    if box.kind == "source":
        return box.name, []
    if box.kind == "state":
        if summary["kind"] != "write":
            return box.name, ["its writer is withheld"]
        return box.name, [] if summary["index"] in drawn else [f"written by {summary['actor']}"]
    description = summary["description"]
    known = [one for one in description["arguments"] if one["value"] != HIDDEN]
    known.sort(key=lambda one: (one["name"] not in carried, len(one["value"]) > _SHORT_VALUE))
    details = [argument_text(one) for one in known[:_ARGUMENTS] if not one["unchecked"]]
    if more := len(description["arguments"]) - len(details):
        details.append(f"{counted(more, 'argument')} not shown")
    details += [outcome["ref"] for outcome in describe(view, box.facts[1:2]) if "ref" in outcome]
    if summary["verdict"] == "refused":
        details.append(summary["reason"] or "")
    elif description["status"] not in ("accepted", "done"):
        details.append(description["status_text"])
    return description["title"], details


def _marks_of(fact: Fact) -> list[GraphMark]:
    marks: list[GraphMark] = ["refused"] if fact.refused else []
    if fact.labels and is_tainted(fact):
        marks.append("tainted")
    if fact.mode != Mode.ENFORCED:
        marks.append("observed" if fact.mode == Mode.IMPORTED else "unenforced")
    return marks


def _marks(view: View, box: Box) -> set[GraphMark]:
    if box.unsigned:
        return {"observed"} if box.facts[0].mode == Mode.IMPORTED else set()
    marks = {mark for fact in (box.facts[:1] if box.owner else box.facts) for mark in _marks_of(fact)}
    if box.kind == "actor":
        marks.discard("refused")
    elif any(fact.source and is_tainted(fact) for fact in box.facts):  # A page, or what a tool returned.
        marks = marks - {"tainted"} | {"untrusted"} if box.facts[0].source else marks | {"untrusted"}
    if view.config.quarantines and quarantines_on(view.state, view.config, _subject(box)):
        marks.add("quarantined")
    return marks


def _ordered(marks: set[GraphMark]) -> list[GraphMark]:
    return [mark for mark in get_args(GraphMark) if mark in marks]


def _of_flow(kind: str, found: list[Fact]) -> str:
    verb = found[0].kind if kind == "link" else _VERBS.get(kind, kind)
    if all(fact.kind == "handoff" for fact in found) and kind == "message":
        verb = "instruction"
    return f"{verb} \N{MULTIPLICATION SIGN}{len(found):,}" if verb and len(found) > 1 else verb


def _of_states(found: list[Fact], states: Sequence[tuple[str, int]]) -> str:
    if len(found) == 1:
        state, reason = states[0][0], found[0].reason
        return f"{state if found[0].refused else f'{state}, would be refused'}: {reason}" if reason else state
    return ", ".join(f"{count:,} {state}" for state, count in states)


def _scope(view: View, found: list[Fact]) -> list[str]:
    grants = [view.state.get(Grant, fact.index) for fact in found]
    if len(found) > 1 and not all(grant and grants[0] and grant.scope == grants[0].scope for grant in grants):
        return []
    return describe(view, found[:1])[0]["description"]["scope"]
