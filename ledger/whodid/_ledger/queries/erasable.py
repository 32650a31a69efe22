from collections.abc import Container, Iterable, Iterator
from itertools import chain, islice
from typing import Literal

from whodid._core import limits
from whodid._core.content.values.generous import Text, as_name
from whodid._core.errors import Ambiguous, Malformed
from whodid._core.rules.clock import corrected_before
from whodid._core.rules.custody import custody_of, due_until, hold_on
from whodid._core.rules.fact import Fact
from whodid._ledger.queries.support.details import details
from whodid._ledger.queries.support.file_versions import is_file
from whodid._ledger.queries.support.listing import tasks_named
from whodid._ledger.queries.support.paging import Page
from whodid._ledger.queries.support.targets import resolve
from whodid._ledger.view import View
from whodid._store import attachments, facts, terms
from whodid._store.postings import CONTENT, satisfying
from whodid._store.sqlite import Sqlite
from whodid._store.vault import kept, subject_term, subjects_of
from whodid._system.times import timestamp
from whodid.answers.custody import Erasable, Holding, Why


def erasable(
    view: View,
    *,
    events: list[str] | None = None,
    task: str | None = None,
    subject: str | None = None,
    expired: bool = False,
    limit: int = limits.PAGE_ROWS,
    cursor: str | None = None,
) -> Erasable:
    """The content of some events, of a task, about a data subject, or past its retention; and where else it is."""
    view.require_all_content()
    page, custody = Page(view, limit, cursor), custody_of(view.state)
    if sum(map(bool, (events, task, subject and subject.strip(), expired))) != 1:
        raise Malformed("choose content in one way: by event, by task, by data subject, or as expired")
    if subject and len(subject) > limits.SEARCH_CHARACTERS:
        raise Malformed(f"a data subject may have {limits.SEARCH_CHARACTERS:,} characters at most")
    first = _one_task(view, task) if task else None
    if expired:  # It may be millions, so only one page is read.
        found: list[tuple[Fact, Why]] = [(fact, "chosen") for fact in _expired(view, page)]
        resume_at = found.pop()[0].index if len(found) > limit else None
    else:
        found = [one for one in _related(view, events, first, subject) if one[0].index < page.size]
        found, resume_at = found[page.rows], page.after(len(found))
    sizes, rows = kept(view.db, [fact.index for fact, _ in found]), list[Holding]()
    for fact, why in found:
        held = hold_on(custody, fact) if why != "logged" else None
        rows.append(
            {
                "id": fact.id.hex(),
                "index": fact.index,
                "time": timestamp(fact.time),
                "kind": fact.kind,
                "actor": fact.actor or "",
                "resource": fact.resource,
                "bytes": 0 if why == "logged" else sizes[fact.index],
                "why": why,
                "hold": view.state.fact_at(held.index).id.hex() if held else None,
            }
        )
    store: Literal["sqlite", "postgresql"] = "sqlite" if isinstance(view.db, Sqlite) else "postgresql"
    return {
        "events": rows,
        "task_id": first.id.hex() if first else None,
        "store": store,
        **page.footer(["events"], resume_at),
    }


def _one_task(view: View, name: str) -> Fact:
    """A task's first event. Principals may share a correlation ID, and one's erasure must not take another's."""
    firsts = [view.state.fact_at(index) for index in tasks_named(view, name)]
    if len(firsts) > 1:
        lines = [f"{fact.id.hex()[:16]}  begun by {fact.actor}" for fact in firsts]
        raise Ambiguous("\n  ".join([f"several tasks are named {name!r}; give the id of one:", *lines]))
    return firsts[0]


def _expired(view: View, page: Page) -> list[Fact]:
    if view.config.policy.retention_days is None:
        raise Malformed("the ledger's policy sets no `retention_days`, so no content expires")
    due = due_until(view.config, view.now)
    before = corrected_before(view.config, due)
    return attachments.expired(view.db, page.start, page.size - 1, until=due, or_before=before, most=page.limit + 1)


def _related(view: View, events: list[str] | None, task: Fact | None, subject: str | None) -> list[tuple[Fact, Why]]:
    if subject:
        chosen = list(_about(view, subject))
    elif task:
        chosen = list(facts.having(view.db, [terms.of_task(task.index)]))
    else:
        chosen = [resolve(view, target) for target in events or ()]
    found: dict[int, tuple[Fact, Why]] = {fact.index: (fact, "chosen") for fact in _with_content(view, chosen)}
    for fact in _mentioning(view, subject) if subject else ():
        found.setdefault(fact.index, (fact, "mention"))
    for digest in sorted({fact.digest for fact in [*chosen, *(one for one, _ in found.values())] if fact.digest}):
        same = (fact for fact in facts.having(view.db, [terms.of_digest(digest)]) if fact.digest == digest)
        # Two people may give the same instruction, and one's erasure must not take the other's name with it.
        for fact in (one for one in _with_content(view, same) if not (subject and _names_a_person(view, one))):
            found.setdefault(fact.index, (fact, "copy"))
    for fact in [write for one, _ in found.values() for write in _replacing(view, one, found)]:
        found[fact.index] = fact, "copy"
    words = terms.words(subject or "")
    logged: list[tuple[Fact, Why]] = [(fact, "logged") for fact in facts.having(view.db, words)] if words else []
    return [found[index] for index in sorted(found)] + logged


def _replacing(view: View, version: Fact, known: Container[int]) -> Iterator[Fact]:
    """The writes that keep this version of a file as their `before`: the next one, and refused attempts at it."""
    if version.kind not in ("read", "write") or not is_file(version):
        return
    wanted = [terms.exact(terms.RESOURCE, version.resource or ""), terms.exact(terms.KIND, "write")]
    for write in facts.having(view.db, wanted, low=version.index + 1):
        if write.index not in known and (later := view.vault.opened(view.db, write.index)):
            before, earlier = (later.args or {}).get("before"), view.vault.opened(view.db, version.index)
            if before and earlier and _is_alike(str(before), earlier.text or ""):
                yield write
        if not write.refused:
            return


def _is_alike(one: str, other: str) -> bool:
    """Leaves aside the lines with a token, since one task may have known a credential that another did not."""
    ours, theirs = one.split("\n"), other.split("\n")
    return len(ours) == len(theirs) and all(a == b or "[masked:" in a + b for a, b in zip(ours, theirs, strict=True))


def _with_content(view: View, found: Iterable[Fact]) -> Iterator[Fact]:
    remaining = iter(found)
    while some := list(islice(remaining, limits.PAGE_ROWS)):
        sizes = kept(view.db, [fact.index for fact in some])
        yield from (fact for fact in some if fact.index in sizes)


def _names_a_person(view: View, fact: Fact) -> bool:
    return details(view, [fact.index])[fact.index].on_behalf_of is not None


def _about(view: View, subject: str) -> Iterator[Fact]:
    """A blinded term is short, so each match is opened and checked: a collision must not destroy anything."""
    term = subject_term(subject)
    for fact in facts.having(view.db, [view.vault.blind(term)], table="content_terms"):
        if (content := view.vault.opened(view.db, fact.index)) and term in map(subject_term, subjects_of(content)):
            yield fact


def _mentioning(view: View, subject: str) -> Iterator[Fact]:
    """However it is spaced: the index narrows the search to content with a word that starts it and one that ends it."""
    for name in as_name(subject):
        blinded = [[(CONTENT, view.vault.blind(term)) for term in clause] for clause in terms.ends(name.joined)]
        matches = satisfying(view.db, blinded, 0, view.size - 1, newest_first=False)
        for fact in chain.from_iterable(facts.in_batches(view.db, matches)):
            if (content := view.vault.opened(view.db, fact.index)) and name.is_words_of(Text(content.reading().text())):
                yield fact
