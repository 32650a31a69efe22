"""The terms under which an event can be found.

A term is a one-letter field and a value. Letters and digits only, so every database tokenises it alike.
"""

import re
from decimal import Decimal
from functools import lru_cache
from itertools import filterfalse
from typing import Any, NamedTuple

from blake3 import blake3

from whodid._core.content.values.escapes import escaped_words, with_unescaped
from whodid._core.content.values.words import AMOUNT, digits_of, split
from whodid._core.content.values.words import fold as fold
from whodid._core.events.event import Event
from whodid._core.events.observed import Observed
from whodid._core.events.work import Act, Handoff, Outcome, Read
from whodid._core.rules import addresses
from whodid._core.rules.fact import OBSERVED_PREFIX, Fact

_SEPARATED = re.compile(r"[.,'](?<=[0-9].)[0-9]")
_SEPARATED_BYTES = re.compile(_SEPARATED.pattern.encode())
_SITE = re.compile(r"https://[^/?]+")
WORD, LONGEST_WORD = "w", 64
_STRETCH_BYTES = 8192
# No term spans any other ASCII character. Three of these join amounts, and three compose with U+0338.
_INTO_PIECES = re.sub(rb"[^a-z0-9.,'<=>\x80-\xff]", b" ", bytes(range(256)).lower())
_INTO_WORDS = re.sub(rb"[^a-z0-9]", b" ", bytes(range(256)))

ACTOR, RECEIVER, ACTION, RESOURCE, KIND, REASON, REF, SPAN, ARGUMENT = "a", "b", "c", "r", "k", "y", "f", "s", "g"
REFUSED, FIRST_OF_TASK, FINAL, IMPORTED, SOURCE = "xrefused", "xtask", "xfinal", "ximported", "xsource"
TASK_NAME, SITE, TASKLESS, FOR_A_PERSON = "j", "h", "xtaskless", "xperson"

NAMING_FIELDS = {
    "enroll": "name", "amend": "name", "retire": "name", "recover": "name", "reset": "name",
    "federate": "org", "trust": "trustee", "quarantine": "actor",
}  # fmt: skip
"""For each kind of event that is about an actor, the field with its name. Its words are terms since format 2."""


def exact(field: str, value: str) -> str:
    """Matches `value` and, but for a 64-bit collision, nothing else. Callers compare the row too."""
    return field + blake3(value.encode(errors="replace")).hexdigest(8)


@lru_cache(maxsize=1024)
def of_argument(name: str) -> str:
    return exact(ARGUMENT, name)


@lru_cache(maxsize=8192)
def of_spellings(resource: str) -> str:
    """The terms under which any other spelling of a URL finds it. New in format 2."""
    found = [exact(RESOURCE, name) for name in addresses.names(resource) if name != resource]
    return "".join(" " + term for term in (*found, of_site(resource)) if term)


def of_site(resource: str) -> str | None:
    """The term for every page on the same web site, if it is one."""
    site = _SITE.match(addresses.normal(resource))
    return exact(SITE, site[0]) if site else None


def of_task(index: int) -> str:
    return f"t{index}"


def of_digest(digest: bytes) -> str:
    return "d" + digest[:8].hex()


def words(text: str) -> list[str]:
    """The terms to index `text` under: its words, and each amount in it, however that is written."""
    text = fold(text)
    found = _split(text)
    if _SEPARATED.search(text):
        touching = ""
        for match in AMOUNT.finditer(text):
            found += _amount(match)
            touching += text[match.start() - 1 : match.start()] + text[match.end() : match.end() + 1]
        if _split(touching):  # As in 4.50EUR, where a search will see the word `eur`.
            found += _split(AMOUNT.sub(" ", text))
    return found


class Vocabulary(NamedTuple):
    """The terms of some content. Most are short words that recur, so those are left as they were found."""

    plain: set[bytes]
    """Words in ASCII. The term for one is `WORD` and its first `LONGEST_WORD` letters."""
    others: set[str]

    def terms(self) -> set[str]:
        return {WORD + word[:LONGEST_WORD].decode() for word in self.plain} | self.others


def of_content(text: str) -> Vocabulary:
    """The words of `text`, and of what its escapes stand for."""
    return vocabulary(text + "\n" + with_unescaped("\n".join(escaped)) if (escaped := escaped_words(text)) else text)


def vocabulary(text: str) -> Vocabulary:
    """The same terms as `words`. Only pieces of `text` with an amount, or past ASCII, take the slow way."""
    data, pieces, start = text.encode(errors="surrogatepass").translate(_INTO_PIECES), set[bytes](), 0
    while start < len(data):  # In stretches, whose pieces stay in the processor's cache.
        end = data.find(b" ", start + _STRETCH_BYTES) + 1 or len(data)
        pieces.update(data[start:end].split())
        start = end
    mixed = [*filterfalse(bytes.isalnum, pieces)]
    pieces.difference_update(mixed)
    in_ascii = [*filter(bytes.isascii, mixed)]
    pieces.update(b" ".join(in_ascii).translate(_INTO_WORDS).split())
    others = set[str]()
    for group in (filterfalse(bytes.isascii, mixed), filter(_SEPARATED_BYTES.search, in_ascii)):
        if joined := b" ".join(group):
            others.update(words(joined.decode(errors="surrogatepass")))
    return Vocabulary(pieces, others)


def sought(text: str) -> list[str]:
    """The terms that whatever holds `text` is indexed under. `$4,200.00` and `4200` give the same."""
    text = fold(text)
    return [*dict.fromkeys([_amount(match)[-1] for match in AMOUNT.finditer(text)] + _split(AMOUNT.sub(" ", text)))]


def plain_words(text: str) -> list[str]:
    """As `words`, but an amount is just the digits between its separators."""
    return _split(fold(text))


def ends(joined: str) -> list[list[str]]:
    """The terms that could start `joined`, however it is split into words, and those that could end it."""
    lengths = range(1, min(len(joined), LONGEST_WORD) + 1)
    last = ["w" + joined[start:][:LONGEST_WORD] for start in range(max(len(joined) - 2 * LONGEST_WORD, 0), len(joined))]
    return [["w" + joined[:length] for length in lengths], last]


def _split(folded: str) -> list[str]:
    return ["w" + word[:LONGEST_WORD] for word in split(folded)]


def _amount(match: re.Match[str]) -> list[str]:
    """Its whole part and, if it has a fraction, all of it."""
    whole, fraction = (digits[:LONGEST_WORD] for digits in digits_of(match))
    return ["w" + whole, f"n{whole}p{fraction}"] if fraction else ["w" + whole]


def spell(value: Any) -> str:
    """An argument as a person would search for it: 4200.00 is 4200."""
    if isinstance(value, dict):
        return "" if value.keys() == {"blake3"} else " ".join(map(spell, value.values()))
    if isinstance(value, list):
        return " ".join(map(spell, value))
    return format(value.normalize(), "f") if isinstance(value, Decimal) else str(value)


def of_event(fact: Fact, event: Event) -> str:
    found = _common(fact.kind, fact.actor, fact.action, fact.reason)
    if fact.resource:
        found += _named(RESOURCE, fact.resource) + of_spellings(fact.resource)
    if fact.task is None:
        found += " " + TASKLESS
    else:
        found += f" t{fact.task}" if fact.task != fact.index else f" t{fact.task} {FIRST_OF_TASK}"
    if fact.digest:
        found += " " + of_digest(fact.digest)
    if fact.refused:
        found += " " + REFUSED
    if fact.source:
        found += " " + SOURCE
    payload = event.payload
    if type(payload) is Act or type(payload) is Read:
        if payload.args:
            found += " ".join(["", *map(of_argument, payload.args), *words(spell(payload.args))])
    elif type(payload) is Outcome:
        found += _named(REF, payload.ref) if payload.ref else ""
    elif type(payload) is Handoff:
        found += _named(RECEIVER, payload.to) + (_named(TASK_NAME, payload.task) if payload.task else "")
        found += " " + exact(SPAN, payload.trace) if payload.trace else ""
        found += " " + FOR_A_PERSON if payload.on_behalf_of else ""
    elif type(payload) is Observed:
        found += f" {IMPORTED} {exact(SPAN, payload.span)} {exact(SPAN, payload.trace)} {exact(SPAN, payload.run)}"
        found += _named(RECEIVER, OBSERVED_PREFIX + payload.to) if payload.to else ""
        found += " " + FINAL if payload.final else ""
        found += " " + FOR_A_PERSON if payload.on_behalf_of else ""
    elif field := NAMING_FIELDS.get(fact.kind):
        found += " ".join(["", *words(getattr(payload, field, None) or "")])
    return found


@lru_cache(maxsize=8192)
def _named(field: str, value: str) -> str:
    return " ".join(["", exact(field, value), *words(value)])


@lru_cache(maxsize=8192)
def _common(kind: str, actor: str | None, action: str | None, reason: str | None) -> str:
    fields = ((ACTOR, actor), (ACTION, action), (REASON, reason))
    return exact(KIND, kind) + "".join(_named(field, value) for field, value in fields if value)
