"""Answers about handoffs, their tasks, and what a grant allows."""

from typing import Any, Literal, TypedDict

from whodid._core.description.events import Description
from whodid._core.log.entry import Verdict
from whodid._core.rules import grants
from whodid.answers.events import Paged

HandoffState = grants.GrantState | Literal["refused", "observed"]


class HandoffRow(TypedDict):
    id: str
    index: int
    time: str
    delegator: str
    receiver: str
    on_behalf_of: str | None
    """For a root: the person whom it names, as in a `Summary`."""
    scope: list[dict[str, Any]]
    task: str | None
    task_id: str | None
    state: HandoffState
    reason: str | None
    parent: str | None
    """The handoff that this one narrows."""
    exp: str | None
    budget: dict[str, Any] | None
    """What is left of it."""
    evidence: str
    """`signed`, or how a trace showed it."""
    observe_mode: bool
    quarantined: bool
    compromised: bool
    description: Description


class Handoffs(Paged):
    handoffs: list[HandoffRow]


class TaskRow(TypedDict):
    id: str
    """The id of its first event, which every other answer gives as `task_id`."""
    index: int
    task: str
    """The correlation ID."""
    principal: str
    on_behalf_of: str | None
    """The first person that it names, as in a `Summary`."""
    people: list[str]
    """That person, then those of its later turns whose names the reader may see."""
    time: str
    last: str
    """The time of its latest event."""
    state: HandoffState
    """That of its newest root handoff."""
    agents: list[str]
    """Everyone who has signed an event in it, the principal first."""
    events: int
    handoffs: int
    refused: int
    untrusted: bool
    """Some event in it carries the label `untrusted`."""
    observed: bool
    observe_mode: bool


class Tasks(Paged):
    tasks: list[TaskRow]


class Issued(TypedDict):
    id: str
    credential: str
    state: grants.GrantState


class DryRun(TypedDict):
    verdict: Verdict
    reason: str | None
    detail: str | None
    labels: list[str]
    labelled_by: list[str]
    """The parents that carry labels, where a label blocks it."""
    version: str | None
    size: int
