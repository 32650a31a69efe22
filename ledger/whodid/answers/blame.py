"""Who authorised an event, and whose input led to it."""

from typing import Literal, NotRequired, TypedDict

from whodid.answers.events import Paged, Summary
from whodid.answers.handoffs import HandoffRow
from whodid.answers.lineage import Step, Unknown

BlameRole = Literal["author", "authority", "upstream", "claimed"]


class Contributor(TypedDict):
    name: str
    roles: list[BlameRole]
    hops: int
    events: int
    observed: bool
    observe_mode: bool
    compromised: bool
    """Its key was in other hands by the time of one of these events."""
    nearest: str
    """Its event nearest to the target. Following `toward` from there in `trail` gives a shortest path."""
    value: NotRequired[Literal["origin", "carrier"]]


class Source(Summary):
    hops: int
    untrusted: bool


class Lead(Source):
    holds: list[str]
    """The target's arguments whose values are in its content. `resource` stands for an address in the resource."""
    guess: bool
    """True if those values are short enough to match by chance, were in the instruction, or echo its own call."""


class PossibleSource(Summary):
    """An earlier event of another task. No logged path leads from it, so it proves nothing."""

    holds: list[str]
    """As for a lead. Empty when a `value` is traced."""


class Holder(Summary):
    hops: int


class TracedValue(TypedDict):
    text: str
    origin: Holder | None
    """The first ancestor to hold it. None when none does, or when it came from a write that is not shown."""
    other_origins: list[Holder]
    """Ancestors that hold it, yet descend from no other that does."""
    carriers: list[Holder]
    """The rest, oldest first. Both lists continue on the next page."""
    holders: int
    holders_capped: bool
    """There may be more than `holders`. Later pages count further."""


class Blame(Paged):
    target: Summary
    authority: list[HandoffRow]
    """The chain of handoffs, from the principal down."""
    contributors: list[Contributor]
    sources: list[Source]
    """Content from outside the ledger: untrusted first, then nearest first."""
    leads: list[Lead]
    """The sources, however distant, that hold values which the target acted with. The best evidence comes first."""
    possible: list[PossibleSource]
    """Where a value that no source or instruction holds was last seen. It may have come through something unlogged."""
    trail: list[Step]
    value: TracedValue | None
    unknown: list[Unknown]
    """Among the nearest `examined` events, every source that leads were sought in, and all above a value's origin."""
    examined: int
    ancestors: int
    total_sources: int
    untrusted_sources: int
    total_leads: int
    values_skipped: int
    """How many of the target's values were not followed, because it has so many."""
    hops: int | None
    complete: bool
    """False when there are more ancestors beyond `hops`."""
