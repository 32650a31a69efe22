from typing import Any

from whodid._core.content.masked import Kept
from whodid._core.description.values import describe_arguments
from whodid._core.rules.custody import erased_by
from whodid._core.rules.fact import Fact
from whodid._core.rules.state import Mark
from whodid._ledger.queries.handoffs import rows
from whodid._ledger.queries.support import content
from whodid._ledger.queries.support.describe import describe, describe_subject, plain
from whodid._ledger.queries.support.parents import through_joins
from whodid._ledger.queries.support.targets import resolve
from whodid._ledger.queries.support.trail import BOUNDARIES, evidence_of
from whodid._ledger.view import View
from whodid._store import facts
from whodid.answers.show import ContentState, Shown

_NOTES_ON_A_WRITE = ("before", "done", "inferred", "partial")
"""What a writer attaches for `lines`. A write signs no arguments, so there are none for these to contradict."""


def show(view: View, *, target: str) -> Shown:
    """One event in full: its payload, its parents, its content, and its proof of inclusion."""
    fact = resolve(view, target)
    entry, event = view.opened([fact.index])[fact.index]
    assert event is not None  # A join is never a target.
    payload = event.payload
    edges = through_joins(view, entry)
    evidence = evidence_of(entry, event)
    known = facts.at(view.db, [index for _, index in edges])
    visible = [number for number, (_, index) in enumerate(edges) if view.may_read(known[index])]
    erasure = erased_by(view.state, fact.index)
    kept = None if erasure else content.of_event(view, fact)
    state: ContentState = "erased" if erasure else "kept" if kept else _why_not_shown(view, fact)
    summary = describe_subject(view, fact)
    notes = _NOTES_ON_A_WRITE if fact.kind == "write" else ()
    if kept and (unchecked := [name for name in kept.unchecked if name not in notes]):
        summary["unchecked_args"] = {name: (kept.attachment.args or {})[name] for name in unchecked}
    if kept:
        arguments = describe_arguments(summary.get("args", {}), kept.args, summary.get("unchecked_args"))
        summary["description"]["arguments"] = arguments or summary["description"]["arguments"]
    if kept and not kept.text_is_signed:
        summary["unchecked_text"] = True
    outcome = (view.state.get(Mark, fact.index) or Mark()).outcome
    return {
        **summary,
        "did": event.did,
        "payload": plain(payload),
        "parents": [
            {
                **summary,
                "edge": edges[number][0],
                "boundary": BOUNDARIES.get(edges[number][0], "delegation"),
                "evidence": evidence.get(edges[number][1], "signed"),
            }
            for number, summary in zip(visible, describe(view, [known[edges[n][1]] for n in visible]), strict=True)
        ],
        "handoff": rows(view, [fact])[0] if fact.kind == "handoff" else None,
        "outcome": None if outcome is None else describe(view, [view.state.fact_at(outcome)])[0],
        "content_state": state if payload.attachment else "none",
        "erased_by": erasure.id.hex() if erasure else None,
        "content": _shown(kept) if kept else None,
        "masked": len(kept.secrets) if kept else 0,
        "entry": view.tree.leaf(fact.index).decode(),
        "proof": str(view.tree.proof(fact.index, view.checkpoint)),
        "size": view.size,
        "withheld": len(edges) - len(visible),
    }


def _why_not_shown(view: View, fact: Fact) -> ContentState:
    if not view.may_read_content(fact):
        return "withheld"
    return "absent" if content.is_unlocked(view) else "locked"


def _shown(kept: Kept) -> dict[str, Any]:
    """The attachment without its salt and key, with which a reader could test guesses at masked or erased values."""
    hidden = ("salt", "key", "fingerprint") if kept.secrets or kept.attachment.fingerprint else ("key",)
    return {name: value for name, value in plain(kept.attachment).items() if name not in hidden}
