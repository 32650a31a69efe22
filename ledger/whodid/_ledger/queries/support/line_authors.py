"""From a file's text to the logged write behind each of its lines."""

import re
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from whodid._core import limits
from whodid._core.content import masking, values
from whodid._core.content.lines.authorship import Authorship, Change
from whodid._core.content.lines.matching import split
from whodid._core.content.lines.paths import path_of
from whodid._core.content.values.generous import Text, Value
from whodid._core.rules.fact import Fact, Mode
from whodid._ledger.queries.support.file_versions import Versions, Written, command_of, in_order, is_file
from whodid._ledger.queries.support.line_keys import MASKED, TOKEN, Keys
from whodid._ledger.view import View
from whodid.answers.lines import Line

_SPANNING = re.compile(r"\[masked over ([0-9]{1,9}) breaks\]")


class Blamed(NamedTuple):
    line: int
    text: str
    write: Written | None


class Attribution(NamedTuple):
    lines: list[Blamed]
    total: int
    unread: int


def attribute(
    versions: Versions, path: str, text: str | None, wanted: range | None = None, value: str | None = None
) -> Attribution | None:
    """The `wanted` lines of `text` that hold `value`. With no text it takes the last logged version, if any."""
    own, unread = versions.of(path)
    if text is None:
        wholes = (one.after for one in _completed(own or versions.refused(path)) if not one.partial)
        text = next(iter(deque(wholes, maxlen=1)), None)
    if text is None:
        return None
    shown, places = _masked_lines(text)
    sought = None if value is None else Value(value)
    holds = None if sought is None else lambda line: sought.is_within(Text(line))
    numbered = [(number, at) for number, at in enumerate(places, 1) if wanted is None or number in wanted]
    numbered = [(number, at) for number, at in numbered if holds is None or holds(shown[at])]
    if not numbered:
        return Attribution([], len(places), unread)

    nearby = [line.strip() for line in shown[max(numbered[0][1] - 3, 0) : numbered[-1][1] + 4]]
    history = in_order([own, *(versions.of(other)[0] for other in versions.related(path, nearby))])
    elsewhere = {one.fact.index for one in history} - {one.fact.index for one in own}

    def authors_among(writes: list[Written]) -> list[Written | None]:
        keys = Keys(
            (text for one in writes for text in (one.after, one.before or "", one.read)), versions.masked_lengths
        )
        authorship = Authorship(path, keys.of_lines(shown), holds)
        for one in _completed(writes):
            fact, after = one.fact, keys.of(one.after)
            file = path_of(fact.resource or "") if fact.index in elsewhere else path
            if fact.mode == Mode.IMPORTED and authorship.is_current(file, after):
                continue  # A transcript of work that was also logged as it happened.
            before = None if one.before is None else keys.of(one.before)
            context, by_command = (fact.actor, fact.task), command_of(versions.view, fact) is not None
            authorship.replay(
                Change(fact.index, file, after, before, keys.of(one.read), one.partial, context, by_command)
            )
        by_index = {one.fact.index: one for one in writes}
        return [by_index.get(index or -1) for index in authorship.authors()]

    authors = authors_among(history)
    # Anyone can log a refused write of any file, so one gets only lines that nobody else accounts for.
    if not all(authors[at] for _, at in numbered) and (refused := versions.refused(path)):
        others = authors_among(in_order([history, refused]))
        authors = [one or other for one, other in zip(authors, others, strict=True)]
    return Attribution([Blamed(number, shown[at], authors[at]) for number, at in numbered], len(places), unread)


def first_write_of(view: View, write: Fact, value: str) -> Fact | None:
    """For the newest write of a file: the oldest write that put `value` on a line that is still there."""
    found = attribute(Versions(view), path_of(write.resource or ""), None, value=value) if is_file(write) else None
    writes = in_order([[one.write for one in found.lines if one.write]]) if found else []
    return writes[0].fact if writes else None


def _completed(history: list[Written]) -> Iterator[Written]:
    """A fragment becomes a whole version if what it replaced stands once in the version before."""
    last: dict[str | None, str] = {}
    room = limits.LINES_HISTORY_BYTES  # Each small fragment of a large file makes another copy of it.
    for one in history:
        whole = last.get(one.fact.resource, "")
        room -= len(whole) if one.partial else 0
        if one.partial and one.before and room > 0 and whole.count(before := _unix(one.before)) == 1:
            one = one._replace(after=whole.replace(before, _unix(one.after)), before=None, partial=False)
        if not one.partial:
            last[one.fact.resource] = _unix(one.after)
        yield one


def _unix(text: str) -> str:
    return TOKEN.sub(MASKED, text).replace("\r\n", "\n")


def _masked_lines(text: str) -> tuple[list[str], list[int]]:
    """The lines as they would be stored, and which of them each real line is in. A masked key takes up just one."""
    count, found = len(split(text)), masking.secrets_in(values.read(text))
    if found:
        text = masking.mask(text, lambda _, secret: f"[masked over {secret.count('\n')} breaks]", found)
    lines = split(TOKEN.sub(MASKED, text))
    spans = [1 + sum(map(int, _SPANNING.findall(line))) for line in lines] if len(lines) < count else []
    if sum(spans) != count:
        spans = [1] * len(lines)
    places = [at for at, span in enumerate(spans) for _ in range(span)]
    return [_SPANNING.sub(MASKED, line) for line in lines] if found else lines, places


def as_row(path: str, blamed: Blamed) -> Line:
    fact = blamed.write.fact if blamed.write else None
    author, event = (fact.actor, fact.id.hex()) if fact else (None, None)
    return {"path": path, "line": blamed.line, "text": blamed.text, "author": author, "event": event}
