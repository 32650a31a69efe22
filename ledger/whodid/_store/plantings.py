"""Finds the events in which a misled agent sent a value to a tool, from which a result may only be handing it back."""

from collections.abc import Iterator

from whodid._core.content.values.generous import Value
from whodid._core.rules import readers
from whodid._core.rules.decision import Decision
from whodid._core.rules.fact import Fact, Mode
from whodid._core.rules.keys import theft_test
from whodid._core.rules.origins import Demand, fields_allowed, names_exactly
from whodid._store import facts, terms
from whodid._store.postings import CONTENT, LOG, Clause, logged, satisfying
from whodid._store.source_content import SENT_OUT, SourceContent, is_written_untrusted

_WORDS_SOUGHT = 4


class Plantings:
    """As with an origin, content that the signer may not read counts only for a privileged demand."""

    def __init__(self, content: SourceContent, decision: Decision, demand: Demand, *, dry_run: bool) -> None:
        self._content, self._decision, self._demand, self._dry_run = content, decision, demand, dry_run
        self._is_stolen = theft_test(decision.state, decision.config)

    def precede(self, source: Fact, value: str) -> bool:
        """Whether the task of `source` had sent `value` out before it. Content that is lost may have held any value."""
        # A dry run may neither look into closed content nor allow a fetch that the verdict would refuse.
        if self._dry_run and self._is_privileged(source) and not all(map(self._is_open, self._before(source, []))):
            return True
        return any(self.lost(source)) or any(self.proven(source, value))

    def lost(self, source: Fact) -> Iterator[Fact]:
        """The events that would count as plantings before `source`, and whose content is lost."""
        lost = self._content.lost_sendings(source.task or 0, source.index)
        return (one for one in lost if self._may_plant(one, source) and self._counts(one, source))

    def proven(self, source: Fact, value: str) -> Iterator[Fact]:
        earlier = self._before(source, self._clauses(value))
        return (one for one in earlier if self._counts(one, source) and self._content.sends(one, value))

    def _counts(self, event: Fact, source: Fact) -> bool:
        return self._is_privileged(source) or self._is_open(event)

    def _is_privileged(self, source: Fact) -> bool:
        return bool(fields_allowed(self._demand.privileged, source.resource or ""))

    def _before(self, source: Fact, clauses: list[Clause]) -> Iterator[Fact]:
        db, task = self._content.db, source.task or 0
        wanted = [*clauses, logged(terms.of_task(task)), SENT_OUT]
        for batch in facts.in_batches(db, satisfying(db, wanted, task, source.index - 1, newest_first=False)):
            yield from (fact for fact in batch if self._may_plant(fact, source))

    def _may_plant(self, event: Fact, source: Fact) -> bool:
        if event.refused or event.mode == Mode.IMPORTED:
            return False
        if not (is_written_untrusted(self._decision.state, event) or self._is_stolen(event)):
            return False
        # Asking a source for a value plants nothing, and that call's own result is an echo.
        is_source = event.resource == source.resource or names_exactly(self._demand.origins, event.resource or "")
        return not (is_source and event.action == source.action)

    def _is_open(self, event: Fact) -> bool:
        decision = self._decision
        return readers.may_read_content(decision.state, decision.config, decision.actor, event, decision.time)

    def _clauses(self, text: str) -> list[Clause]:
        """Arguments that a rule compares are in the log, and an account may have been spaced in any way."""
        value, blind = Value(text), self._content.vault.blind
        if value.may_be_regrouped and "." not in value.plain and any(map(str.isdigit, value.joined)):
            words = terms.ends(value.joined)[:1]
        else:
            words = [[word] for word in sorted(terms.sought(value.plain), key=len, reverse=True)[:_WORDS_SOUGHT]]
        token = (CONTENT, blind(terms.sought("masked")[0]))  # The value may be masked there, if not in the source.
        return [[token, *(pair for word in some for pair in ((LOG, word), (CONTENT, blind(word))))] for some in words]
