"""Finds where the values in a request came from, for the demands `origins` and `links`.

The index of content names the few entries that hold a value as a whole field, and only those are opened. So the cost
does not grow with the task.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice

from whodid._core import limits
from whodid._core.content import masked
from whodid._core.content.attachment import unpack
from whodid._core.content.request import RESOURCE, Value, values_of
from whodid._core.errors import Malformed, TooLarge
from whodid._core.events.event import Event
from whodid._core.events.scope import INSTRUCTION
from whodid._core.events.work import Act, Read, Write
from whodid._core.log.entry import ALL, Trace
from whodid._core.rules import approval, readers
from whodid._core.rules.constraints import quote
from whodid._core.rules.decision import Decision
from whodid._core.rules.fact import Fact
from whodid._core.rules.keys import theft_test
from whodid._core.rules.origins import Demand, fields_counted
from whodid._store import facts, terms
from whodid._store.database import Database
from whodid._store.index import Index
from whodid._store.lineage import walk
from whodid._store.plantings import Plantings
from whodid._store.postings import CONTENT, Clause, logged, satisfying
from whodid._store.source_content import SourceContent
from whodid._store.vault import MASKED_FIELD, field_term

_FIRST_HOLDERS = 15  # One page of `facts.having`, which is all that most values have.
_EXPLAINED = 3
_TAKEN_IN = logged(terms.exact(terms.KIND, "outcome"), terms.exact(terms.KIND, "read"))


class Ancestry:
    """What the event being decided descends from, leaving out `inputs`, which an agent merely claims."""

    def __init__(self, db: Database, decision: Decision, settle: Callable[[], None]) -> None:
        self._db, self._settle = db, settle
        # A read is judged before its fetch, so the version that it is about to see does not count either.
        self._parents = [parent for edge, parent in decision.parents if edge not in ("input", "version")]

    def includes(self, fact: Fact) -> bool:
        if any(parent.chain == fact.chain and parent.index >= fact.index for parent in self._parents):
            return True
        return fact.index <= self.frontier.get(fact.chain, -1)

    @cached_property
    def frontier(self) -> dict[int, int]:
        """Chain → its last event that is an ancestor."""
        self._settle()
        found: dict[int, int] = {}
        for parent in self._parents:
            if parent.index > found.get(parent.chain, -1):
                for chain, last in walk.ancestors(self._db, parent, inputs=False).frontier.items():
                    found[chain] = max(last, found.get(chain, -1))
        return found


class Finder:
    """The `Tracer` for one new event, with its attachment as it was `posted`.

    `settle` must bring the database up to date with all earlier events. A dry run uses only what the signer may read.
    """

    def __init__(
        self,
        content: SourceContent,
        event: Event,
        posted: Callable[[], bytes | None],
        settle: Callable[[], None] = lambda: None,
        *,
        dry_run: bool = False,
    ) -> None:
        self._content, self._event, self._posted, self._settle, self._dry_run = content, event, posted, settle, dry_run
        self._ancestry: Ancestry | None = None
        self._values: dict[str | None, list[Value]] = {}

    def trace(self, decision: Decision, demand: Demand) -> Trace:
        values = self._values_of(demand.argument)
        if len(values) > limits.ORIGIN_VALUES:
            return Trace(demand.argument, (), ALL)
        if values:
            self._settle()
            self._content.forget_erased()
        try:
            with self._content.within(limits.ORIGIN_GUESSES):  # The write lock is held.
                found = [self._origin(decision, demand, value) for value in values]
        except TooLarge:
            return Trace(demand.argument, (), ALL)
        missing = tuple(at for at, index in enumerate(found) if index is None)
        return Trace(demand.argument, tuple(sorted({index for index in found if index is not None})), missing)

    def explain(self, decision: Decision, trace: Trace) -> str:
        def may_read(fact: Fact) -> bool:
            return readers.may_read_content(decision.state, decision.config, decision.actor, fact, decision.time)

        if trace.missing == ALL:
            return "there are too many values to follow"
        values, clauses = self._values_of(trace.argument), []
        for at in trace.missing[:_EXPLAINED]:
            argument, text = values[at]
            if trace.argument is None:
                subject = "the resource's address" if argument == RESOURCE else f"a link in {quote(argument)}"
            else:
                subject = "its value" if len(values) == 1 else f"value {at + 1} of {len(values)}"
            if text is None:
                clauses.append(f"{subject} is empty, is no string or number, or is not attached as it was signed")
            elif seen := self._content.first_mention(text, decision.task or 0, decision.index, may_read):
                place = quote(seen.resource) if seen.resource else f"a `{seen.kind}` by {seen.actor}"
                clauses.append(f"{subject} came from {place} (event {seen.id.hex()[:12]})")
            else:
                clauses.append(f"{subject} is in nothing that {decision.actor.identity} may read in this task")
        more = len(trace.missing) - len(clauses)
        return ", and ".join(clauses) + (f", and {more} more have no origin" if more else "")

    @cached_property
    def _request(self) -> Act | Read | Write:
        payload = self._event.payload
        assert isinstance(payload, Act | Read | Write)
        return payload

    @cached_property
    def _kept(self) -> masked.Kept | None:
        if (posted := self._posted()) is None:
            return None
        attachment = unpack(posted, self._request.attachment)
        return masked.checked(self._content.secret, attachment, masked.Signed.of(self._request))

    def _values_of(self, argument: str | None) -> list[Value]:
        if argument not in self._values:
            self._values[argument] = values_of(self._content.secret, self._request, self._kept, argument)
        return self._values[argument]

    def _origin(self, decision: Decision, demand: Demand, value: Value) -> int | None:
        content, task, text = self._content, decision.task or 0, value.text
        if text is None:
            return None
        granted = demand._replace(privileged=()) if self._dry_run else demand
        for root in content.instructions(task) if INSTRUCTION in demand.origins else ():
            if content.instructs(root, text) and fields_counted(decision, granted, root):
                return root.index
        if any(origin != INSTRUCTION for origin in demand.origins):
            self._ancestry = self._ancestry or Ancestry(content.db, decision, self._settle)
            plantings = Plantings(content, decision, demand, dry_run=self._dry_run)
            search = _FieldSearch(content, decision, granted, self._ancestry, plantings)
            if source := search.find(text, field_term(text)) or search.find(text, MASKED_FIELD):
                return source.index
        for answer in approval.vouchers(decision, self._request.resource):
            asked = decision.state.fact_at(answer.target or 0)
            if (not self._dry_run or asked.actor == decision.actor.identity) and content.asked_about(asked, value):
                return answer.index
        return None


class _FieldSearch:
    """Looks among an event's ancestors for the oldest result that has a value as a whole field."""

    def __init__(
        self, content: SourceContent, decision: Decision, demand: Demand, ancestry: Ancestry, plantings: Plantings
    ) -> None:
        self._content, self._decision, self._demand, self._ancestry = content, decision, demand, ancestry
        self._db, self._task, self._plantings = content.db, decision.task or 0, plantings

    def find(self, value: str, term: str) -> Fact | None:
        blinded = self._content.vault.blind(term)
        first = [*islice(facts.having(self._db, [blinded], low=self._task, table=CONTENT), _FIRST_HOLDERS)]
        planted: dict[tuple[int | None, str | None, str | None], int] = {}
        for source in self._candidates(blinded, first):
            place = source.task, source.action, source.resource
            if source.index > planted.get(place, source.index):
                continue  # Every later result from there comes after the planting too.
            fields = fields_counted(self._decision, self._demand, source) if source.kind != "handoff" else None
            if not (fields and self._ancestry.includes(source) and self._content.supplies(source, fields, value)):
                continue
            if self._reads_a_thief(source):
                continue
            if not self._plantings.precede(source, value):
                return source
            planted[place] = source.index
        return None

    def _reads_a_thief(self, source: Fact) -> bool:
        state, parents = self._decision.state, self._content.open(source.index).entry.parents
        versions = (state.fact_at(parent) for edge, parent in parents if edge == "version")
        return any(map(theft_test(state, self._decision.config), versions))

    def _candidates(self, term: str, first: list[Fact]) -> Iterator[Fact]:
        yield from first
        patterns = {origin.partition("#")[0] for origin in self._demand.origins} - {INSTRUCTION}
        named = logged(*(terms.exact(terms.RESOURCE, one) for one in patterns))
        allowed = _TAKEN_IN if any(one.endswith("*") for one in patterns) else named
        if len(first) == _FIRST_HOLDERS:
            yield from self._holding(term, [allowed, logged(terms.of_task(self._task))], first[-1].index + 1)
        # A shared document or a stateful agent gives an event ancestors in other tasks.
        frontier = self._ancestry.frontier
        if any(fact.task != self._task for fact in facts.at(self._db, [*frontier, *frontier.values()]).values()):
            yield from (fact for fact in self._holding(term, [allowed], min(frontier)) if fact.task != self._task)

    def _holding(self, term: str, clauses: list[Clause], low: int) -> Iterator[Fact]:
        found = satisfying(self._db, [[(CONTENT, term)], *clauses], low, self._decision.index - 1, newest_first=False)
        return (fact for batch in facts.in_batches(self._db, found) for fact in batch)


class Recorded:
    """The `Tracer` for a replay. It gives what the entry recorded, once each source named there could be one."""

    def __init__(self, index: Index, traces: Sequence[Trace], event: Event) -> None:
        self._index, self._traces, self._event = index, deque(traces), event

    def trace(self, decision: Decision, demand: Demand) -> Trace:
        if not self._traces or self._traces[0].argument != demand.argument:
            return Trace(demand.argument, (), ())  # It had no values.
        trace = self._traces.popleft()
        resource = getattr(self._event.payload, "resource", "")
        answers = {answer.index for answer in approval.vouchers(decision, resource)}
        ancestry = Ancestry(self._index.db, decision, self._index.flush)
        for index in set(trace.sources) - answers:
            source = self._index.fact_at(index) if 0 <= index < decision.index else None
            counts = source and fields_counted(decision, demand, source)
            if not (source and counts and (source.kind == "handoff" or ancestry.includes(source))):
                raise Malformed(f"`origins` names entry {index}, which the rule does not accept as an origin")
        return trace

    def explain(self, decision: Decision, trace: Trace) -> str:
        return ""
