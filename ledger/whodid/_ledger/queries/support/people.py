"""For whom an event was made. A name is content, so a reader who may not have it gets the pseudonym."""

from collections.abc import Iterator, Sequence
from itertools import islice

from whodid._core import limits
from whodid._core.description.events import unnamed
from whodid._core.errors import Malformed
from whodid._core.rules.fact import Fact, Mode
from whodid._ledger.queries.support import content
from whodid._ledger.queries.support.details import details
from whodid._ledger.view import View
from whodid._store import facts, terms
from whodid._store.postings import CONTENT, Clause, logged, satisfying
from whodid._store.vault import person_term

_TURNS_READ = 100
_TASKS_SOUGHT = 2000
"""Up to this many, the index is asked for each of a person's tasks. Beyond it, reading the matches is quicker."""


def said_by(view: View, fact: Fact) -> str | None:
    """The person whom this event itself names: a root handoff, or an imported event."""
    if fact.index not in view.people:
        pseudonym = details(view, [fact.index])[fact.index].on_behalf_of
        kept = content.of_event(view, fact) if pseudonym else None
        view.people[fact.index] = (kept and kept.attachment.on_behalf_of) or unnamed(pseudonym)
    return view.people[fact.index]


def served_by(view: View, fact: Fact) -> str | None:
    """The person named by the root handoff above an event or, if it is imported, by its trace."""
    root = _root(view, fact)
    return said_by(view, root) if root else None


def of_task(view: View, task: int) -> list[str]:
    """The people whom a task names, in order. Only the first may be a pseudonym, since each turn has another."""
    found: dict[str, str] = {}
    repeats, opened = set[int](), 0
    for fact in _naming(view, terms.of_task(task)):
        if fact.index in repeats or (found and not view.may_read_content(fact)):
            continue
        if (opened := opened + 1) > _TURNS_READ:
            break
        name = said_by(view, fact) or ""
        is_known = name != unnamed(details(view, [fact.index])[fact.index].on_behalf_of)
        if is_known or not found:
            found.setdefault(term := person_term(name), name)
        if is_known:  # The index has that person's other turns, so they need not be opened.
            clauses = [[(CONTENT, view.vault.blind(term))], logged(terms.of_task(task))]
            repeats.update(satisfying(view.db, clauses, fact.index, view.size - 1, newest_first=False))
    return [*found.values()]


def named_among(view: View, events: Sequence[Fact]) -> list[str]:
    """The people whom the first few of these events name. All are in one task."""
    if not events or (task := events[0].task) is None:
        return []
    indexes = {fact.index for fact in events}
    naming = (fact for fact in _naming(view, terms.of_task(task)) if fact.index in indexes)
    return [*dict.fromkeys(filter(None, (said_by(view, fact) for fact in islice(naming, _TURNS_READ))))]


class Person:
    """A search for all that was done for one person. It rests only on names that the reader may see."""

    def __init__(self, view: View, name: str) -> None:
        if not name.strip() or len(name) > limits.PERSON_CHARACTERS:
            raise Malformed(f"a person's name has from 1 to {limits.PERSON_CHARACTERS} characters")
        self._view, self._term = view, person_term(name)
        naming = facts.having(view.db, [view.vault.blind(self._term)], table=CONTENT)
        self._tasks = {fact.task for fact in naming if fact.task is not None and view.may_read_content(fact)}

    def clauses(self) -> list[Clause]:
        return [logged(*map(terms.of_task, self._tasks))] if len(self._tasks) <= _TASKS_SOUGHT else []

    def was_served_by(self, fact: Fact) -> bool:
        """Turns of one task may be for different people."""
        name = served_by(self._view, fact) if fact.task in self._tasks else None
        return name is not None and person_term(name) == self._term


def _root(view: View, fact: Fact) -> Fact | None:
    if fact.mode == Mode.IMPORTED:
        own = details(view, [fact.index])[fact.index]
        trace = terms.exact(terms.SPAN, own.payload["trace"])
        return fact if own.on_behalf_of else next(_naming(view, terms.IMPORTED, trace), None)
    if fact.task is None and fact.kind != "handoff":  # Whoever quarantines or erases does not do it for that person.
        return None
    while (above := fact.target if fact.grant is None else fact.grant) is not None:
        fact = view.state.fact_at(above)
    return fact if fact.kind == "handoff" and view.may_read(fact) else None


def _naming(view: View, *wanted: str) -> Iterator[Fact]:
    found = facts.having(view.db, [*wanted, terms.FOR_A_PERSON])
    return (fact for fact in found if not fact.refused and view.may_read(fact))
