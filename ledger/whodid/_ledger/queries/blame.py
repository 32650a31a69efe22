from whodid._core import limits
from whodid._core.content.values.generous import Value
from whodid._core.rules.fact import Fact
from whodid._ledger.queries.handoffs import rows
from whodid._ledger.queries.support import content, unknowns, values
from whodid._ledger.queries.support.contributors import contributors, pieces_of
from whodid._ledger.queries.support.describe import describe, describe_subject
from whodid._ledger.queries.support.leads import Leads, Ranked, elsewhere, leads
from whodid._ledger.queries.support.line_authors import first_write_of
from whodid._ledger.queries.support.listing import visible
from whodid._ledger.queries.support.paging import Page
from whodid._ledger.queries.support.parents import authority
from whodid._ledger.queries.support.sightings import Tracer
from whodid._ledger.queries.support.targets import resolve
from whodid._ledger.queries.support.trail import trail
from whodid._ledger.view import View
from whodid._store.lineage import walk
from whodid._store.lineage.walk import Pair
from whodid.answers.blame import Blame, Holder, Lead, PossibleSource, Source, TracedValue


def blame(
    view: View,
    *,
    target: str,
    hops: int | None = None,
    value: str | None = None,
    part: str | None = None,
    limit: int = limits.PAGE_ROWS,
    cursor: str | None = None,
) -> Blame:
    """Who contributed to an event: the signers of it and of all its ancestors, nearest first.

    `value` narrows the contributors and sources to the ancestors whose stored content holds that text. For a file,
    the target is then the write that first put it there. `part` is the text of a written file to seek leads for.
    """
    page, event, tracer = Page(view, limit, cursor), resolve(view, target), Tracer(view, part)
    if value and event.kind == "write" and target.strip() == event.resource:
        event = first_write_of(view, event, value) or event
    spans, chain = walk.ancestors(view.db, event, hops), authority(view, event)
    pieces, withheld = pieces_of(view, spans)
    described = describe_subject(view, event)
    content.reveal(view, [described])

    traced, found, holders, origins = None, Leads([], [], 0, 0), None, list[Pair]()
    if value is None:
        sources = tracer.sources(spans)
        found = leads(tracer, event, spans, sources)
        examined = [fact for _, fact in visible(view, walk.nearest(view.db, spans, limits.BLAME_EXAMINED))]
        searched = [fact for _, fact in sources if found.followed]
        possible = [
            _possible(view, fact, clues[0].value.text, [*dict.fromkeys(clue.argument for clue in clues)])
            for fact, clues in elsewhere(tracer, event, spans, [] if event.kind == "write" else found.unexplained)
        ]
    else:
        held = values.holders(view, spans, value, page.rows.stop + 1)
        holders, origins, examined, searched = held.pairs, held.origins, held.examined, []
        if held.capped:  # Far off, only a gap before an origin could change the answer.
            searched = [fact for fact in examined if origins and fact.index < origins[-1][1].index]
            examined = examined[: limits.BLAME_EXAMINED]
        sources, traced = [pair for pair in holders if pair[1].source], _traced(view, value, held, page)
        # A source or an instruction brings a value in. Any other first holder got it in some way that is not logged.
        is_explained = (holders and not origins) or any(one.source or one.grant is None for _, one in origins)
        outside = [] if is_explained else values.in_other_tasks(view, event, spans, Value(value))
        possible = [_possible(view, fact, value, []) for fact in outside]
    signers, nearest = contributors(view, spans, chain, pieces, holders, origins)

    untrusted = {fact.index for _, fact in sources if tracer.is_untrusted(fact)}
    sources.sort(key=lambda pair: pair[1].index not in untrusted)
    shown, best = sources[page.rows], found.ranked[page.rows]
    ends = ([] if page.start else nearest) + origins[page.rows] + [one.source for one in best] + shown
    paged = ["sources", "trail", *(["leads"] if len(found.ranked) > limit else [])]
    return {
        "target": described,
        "authority": rows(view, chain[::-1]),
        "contributors": signers,
        "sources": _sources(view, shown, untrusted),
        "leads": _leads(view, best, untrusted),
        "possible": possible,
        "trail": trail(view, [(span, fact.index) for span, fact in ends]),
        "value": traced,
        "unknown": unknowns.among(view, examined, searched),
        "examined": len(examined),
        "ancestors": sum([piece.count for piece in pieces]) - 1,
        "total_sources": len(sources),
        "untrusted_sources": len(untrusted),
        "total_leads": len(found.ranked),
        "values_skipped": found.skipped,
        "hops": hops,
        "complete": not spans.cut,
        **page.footer(paged, page.after(len(holders or sources)), withheld),
    }


def _sources(view: View, pairs: list[Pair], untrusted: set[int]) -> list[Source]:
    return [
        {**summary, "hops": span.hops, "untrusted": fact.index in untrusted}
        for (span, fact), summary in zip(pairs, describe(view, [fact for _, fact in pairs]), strict=True)
    ]


def _leads(view: View, ranked: list[Ranked], untrusted: set[int]) -> list[Lead]:
    found: list[Lead] = []
    for source, one in zip(_sources(view, [one.source for one in ranked], untrusted), ranked, strict=True):
        found.append({**source, "holds": one.holds, "guess": one.guess})
        content.reveal(view, found[-1:], one.value)
    return found


def _possible(view: View, fact: Fact, value: str, holds: list[str]) -> PossibleSource:
    [summary] = describe(view, [fact])
    content.reveal(view, [summary], value)
    return {**summary, "holds": holds}


def _traced(view: View, text: str, held: values.Holders, page: Page) -> TracedValue:
    first = {fact.index for _, fact in held.origins}
    oldest_first = sorted(held.pairs, key=lambda pair: pair[1].index)

    def described(pairs: list[Pair]) -> list[Holder]:
        summaries = describe(view, [fact for _, fact in pairs])
        content.reveal(view, summaries, text)
        return [{**summary, "hops": span.hops} for (span, _), summary in zip(pairs, summaries, strict=True)]

    return {
        "text": text,
        "origin": next(iter(described(held.origins[:1])), None),
        "other_origins": described(held.origins[max(page.start, 1) : page.rows.stop]),
        "carriers": described([pair for pair in oldest_first[page.rows] if pair[1].index not in first]),
        "holders": len(held.pairs),
        "holders_capped": held.capped,
    }
