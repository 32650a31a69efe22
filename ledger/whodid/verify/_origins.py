"""Checks the origins that entries record against the content that is still stored."""

from whodid._core import limits
from whodid._core.content.request import Value, values_of
from whodid._core.events.work import Act, Read, Write
from whodid._core.evidence.report import BadEntry, Report
from whodid._core.log.entry import ALL, Trace
from whodid._core.rules.fact import Fact
from whodid._core.rules.origins import Demand, fields_allowed
from whodid._core.rules.state import State
from whodid._core.rules.transition import Ruling
from whodid._core.wording import counted
from whodid._store.plantings import Plantings
from whodid._store.source_content import SourceContent

_LISTED = 5


class OriginCheck:
    """A replay has shown that each source could be an origin. This shows that it holds the value, unplanted."""

    def __init__(self) -> None:
        self._checked = 0
        self._unchecked: list[int] = []

    def check(self, content: SourceContent, ruling: Ruling) -> None:
        results = [_check(content, ruling, demand, trace) for demand, trace in ruling.decision.traces.items()]
        if all(results):
            self._checked += 1
        else:
            self._unchecked.append(ruling.fact.index)

    def report(self, report: Report) -> None:
        if self._checked:
            report.established.append(f"Values have the origins that were recorded: {counted(self._checked, 'event')}.")
        if count := len(self._unchecked):
            listed = ", ".join(map(str, self._unchecked[:_LISTED])) + (", …" if count > _LISTED else "")
            report.unchecked.append(
                f"The origins of values in {counted(count, 'event')} (entry {listed}): content that they rest on is "
                "erased, masked or was never kept, so they are taken as recorded."
            )


class _Plantings(Plantings):
    def _is_open(self, event: Fact) -> bool:
        """The replay has run ahead, and the signer may since have been shown more than its own content."""
        return event.actor == self._decision.actor.identity


def _check(content: SourceContent, ruling: Ruling, demand: Demand, trace: Trace) -> bool:
    """Whether every value that is said to have an origin could be checked. Raises `BadEntry` if one has none."""
    state, index, request = ruling.decision.state, ruling.fact.index, content.open(ruling.fact.index)
    assert isinstance(request.payload, Act | Read | Write)
    if trace.missing == ALL:
        return True
    if request.payload.attachment and request.kept is None:
        return False
    values = values_of(content.secret, request.payload, request.kept, demand.argument)
    sources = [_as_cited(state, state.fact_at(one)) for one in trace.sources]
    missing, is_whole = set(trace.missing), True
    planted = _Plantings(content, ruling.decision, demand, dry_run=False)
    for at, value in enumerate(values):
        if at in missing:
            continue
        giving = [one for one in sources if at < limits.ORIGIN_VALUES and _gives(content, one, demand, value)]
        results = [one for one in giving if one.kind != "handoff" and not one.refused]
        if clean := [one for one in giving if one not in results or not any(planted.proven(one, value.text or ""))]:
            is_whole &= not all(one in results and any(planted.lost(one)) for one in clean)
            continue
        # Masking can move a value's position, and can cut a link in two.
        is_masked = request.secrets and (missing or demand.argument is None or "[masked:" in (value.text or ""))
        if not (is_masked or any(_is_gone(content, one) for one in sources)):
            name = "a link" if demand.argument is None else f"a value of {demand.argument!r}"
            fault = "had been planted in" if giving else "is in none of"
            raise BadEntry(index, f"{name} {fault} the entries that its `origins` names")
        is_whole = False
    return is_whole


def _as_cited(state: State, source: Fact) -> Fact:
    """An approval stands for the request that it answers."""
    return source if source.kind != "approve" or source.target is None else state.fact_at(source.target)


def _gives(content: SourceContent, source: Fact, demand: Demand, value: Value) -> bool:
    if value.text is None:
        return False
    if source.refused:
        return content.asked_about(source, value)
    if source.kind == "handoff":
        return content.instructs(source, value.text)
    return content.supplies(source, fields_allowed(demand.origins, source.resource or ""), value.text)


def _is_gone(content: SourceContent, source: Fact) -> bool:
    """Whether its content is no longer stored or, for an outcome, the arguments that tell an echo."""
    opened = [content.open(index) for index in (source.index, source.target) if index is not None]
    return any(one.payload.attachment and one.kept is None for one in opened)
