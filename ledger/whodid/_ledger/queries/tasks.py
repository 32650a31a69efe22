from whodid._core import limits
from whodid._core.rules.fact import Fact
from whodid._ledger.queries.handoffs import states_of
from whodid._ledger.queries.support import people
from whodid._ledger.queries.support.describe import describe
from whodid._ledger.queries.support.listing import listed, withheld
from whodid._ledger.queries.support.paging import Page
from whodid._ledger.view import View
from whodid._store import terms, totals
from whodid._store.postings import logged, starting
from whodid._system import times
from whodid.answers.events import Summary
from whodid.answers.handoffs import TaskRow, Tasks


def tasks(
    view: View,
    *,
    text: str | None = None,
    since: str | None = None,
    until: str | None = None,
    limit: int = limits.PAGE_ROWS,
    cursor: str | None = None,
) -> Tasks:
    """Tasks, newest first. `since` and `until` bound when one began.

    Each word of `text` must start a word of the task's name, its principal or its first agent.
    """
    page, during = Page(view, limit, cursor), times.window(since, until, view.now)
    stems = terms.sought((text or "")[: limits.SEARCH_CHARACTERS])
    narrowing = (clause for stem in stems if stem.isascii() for clause in starting(view.db, stem))

    def sift(batch: list[Fact]) -> list[Fact]:
        return [fact for fact, first in zip(batch, describe(view, batch), strict=True) if _starts(stems, first)]

    clauses = [logged(terms.FIRST_OF_TASK), *narrowing]
    found = listed(view, page, clauses, sift if stems else iter, newest_first=True, during=during)
    return {
        "tasks": [_row(view, first) for first in describe(view, found.facts)],
        **page.footer(["tasks"], found.resume_at, withheld(view, page, [terms.FIRST_OF_TASK])),
    }


def _starts(stems: list[str], first: Summary) -> bool:
    words = terms.words(f"{first['task'] or ''} {first['actor']} {first.get('to', '')}")
    return all(any(word.startswith(stem) for word in words) for stem in stems)


def _row(view: View, first: Summary) -> TaskRow:
    rows = totals.of_task(view.db, first["index"])
    agents, events, refused, last, handoffs, roots, untrusted, modes = zip(*rows, strict=True)
    served = people.of_task(view, first["index"])
    return {
        "id": first["id"],
        "index": first["index"],
        "task": first["task"] or "",
        "principal": first["actor"],
        "on_behalf_of": first.get("on_behalf_of") or next(iter(served), None),
        "people": served,
        "time": first["time"],
        "last": times.timestamp(max(last)),
        "state": "observed" if first["observed"] else states_of(view, [view.state.fact_at(max(roots))])[max(roots)],
        "agents": list(agents),
        "events": sum(events),
        "handoffs": int(sum(handoffs)),
        "refused": int(sum(refused)),
        "untrusted": any(untrusted),
        "observed": first["observed"],
        "observe_mode": 1 in modes,
    }
