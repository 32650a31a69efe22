"""Masks a credential that nothing gives away, except that its signer already had it in the same task.

Only the signer's own events count, and the instruction of its grant. Were it any event of the task, whoever reads a
masked credential could post a guess, and see whether that is masked too.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple
from urllib.parse import quote, quote_plus

from msgspec.structs import replace

from whodid._core import limits
from whodid._core.content import masked
from whodid._core.content.attachment import unpack
from whodid._core.content.masking import fingerprint, spellings
from whodid._core.content.values import Reading
from whodid._core.content.values.clues import Kind, clues_in
from whodid._core.content.values.escapes import unescaped
from whodid._core.errors import Malformed, Tampered
from whodid._core.events.fields import Payload
from whodid._core.receipt import Submission
from whodid._core.rules import labels
from whodid._core.rules.custody import custody_of
from whodid._core.rules.fact import Fact
from whodid._core.rules.origins import is_untrusted
from whodid._core.rules.state import Grant, State
from whodid._store import facts, terms
from whodid._store.compression import compress, decompress
from whodid._store.database import Database
from whodid._store.postings import CONTENT, logged, satisfying
from whodid._store.vault import Vault


class _Known(NamedTuple):
    length: int
    is_trusted: bool
    """It came from the principal, or before any untrusted content, so nobody planted it."""


type _Held = dict[str | int | None, dict[str, _Known]]
"""In one task: an actor, or the index of a grant → its credentials, by fingerprint."""

_TASKS, _SECRETS, _EVENTS_REREAD = 10_000, 256, 32
_LENGTHS, _SHORT_TEXT = 32, 256
_SHORTEST_HEX_KEY = 32


class KnownSecrets:
    """For one writer, which shows it every attachment that it stores. A task with no credential costs two look-ups."""

    def __init__(self, db: Database, state: State, vault: Callable[[], Vault]) -> None:
        self._db, self._state, self._vault = db, state, vault
        self._tasks: dict[int, _Held] = {}
        self._since = state.size  # Entries from here on have passed through `mask`.

    def tidy(self) -> None:
        """Call it between commits, so that nothing is remembered past its erasure."""
        if len(self._tasks) > _TASKS or custody_of(self._state).last_erasure >= self._since:
            self._tasks, self._since = {}, self._state.size

    def mask(self, fact: Fact, submission: Submission, prepared: tuple[bytes, str]) -> tuple[bytes, str]:
        """What to store and index for a new event: `prepared`, unless that still shows a known credential."""
        if fact.task is None:
            return prepared
        if fact.task < self._since and fact.task not in self._tasks:
            self._reread(fact.task)
        if known := self._held_by_signer(fact, self._tasks.get(fact.task)):
            prepared = self._without(known, submission.event.payload, submission.posted() or b"") or prepared
        if self._token_term in prepared[1]:
            self._note(fact, decompress(prepared[0]))
        return prepared

    @cached_property
    def _token_term(self) -> str:
        """Every token starts with this word."""
        return self._vault().blind(terms.sought("masked")[0])

    def _reread(self, task: int) -> None:
        self._tasks[task] = {}
        clauses = [logged(terms.of_task(task)), [(CONTENT, self._token_term)]]
        newest = [*islice(satisfying(self._db, clauses, task, self._since - 1, newest_first=True), _EVENTS_REREAD)]
        for index, fact in sorted(facts.at(self._db, newest).items()) if newest else ():
            with suppress(Tampered, Malformed):  # Damaged content must not stop the task. `verify` names it.
                self._note(fact, self._vault().packed(self._db, [index]).get(index, b""))

    def _note(self, fact: Fact, stored: bytes) -> None:
        if fact.task is None or not masked.is_masked(stored):
            return
        held = self._tasks.setdefault(fact.task, {})
        is_trusted = (fact.kind == "handoff" and fact.grant is None) or not is_untrusted(labels.parse(fact.labels))
        new = {one.fingerprint: _Known(one.length, is_trusted) for one in masked.secrets_of(stored)}
        for holder in (fact.actor, fact.index) if fact.kind == "handoff" else (fact.actor,):
            held[holder] = dict([*_merged(held.get(holder, {}), new).items()][-_SECRETS:])

    def _held_by_signer(self, fact: Fact, held: _Held | None) -> dict[str, _Known]:
        if not held:
            return {}
        grant = self._state.get(Grant, fact.grant) if fact.grant is not None and fact.grant in held else None
        told = held[fact.grant] if grant and grant.accepted and grant.receiver == fact.actor else {}
        return _merged(held.get(fact.actor, {}), told)

    def _without(self, known: Mapping[str, _Known], payload: Payload, posted: bytes) -> tuple[bytes, str] | None:
        vault, attachment = self._vault(), unpack(posted, payload.attachment)
        key, reading = vault.digest_secret, attachment.reading()
        if not (found := dict(_sought(key, known, reading))):
            return None
        if {*found} <= {*(evident := masked.secrets_in(attachment, reading))}:
            return None
        kept = masked.checked(key, attachment, masked.Signed.of(payload))
        kept = masked.masked(key, kept, posted, [*found, *evident])
        # Part of a longer encoded text may not decode to what it wraps, which the alert `secret_sent` must know.
        wraps = {fingerprint(key, spelt): (fingerprint(key, one),) for spelt, one in found.items() if spelt != one}
        kept.secrets = [replace(one, parts=one.parts + wraps.get(one.fingerprint, ())) for one in kept.secrets]
        return (compress(masked.to_bytes(kept)), vault.terms_of(kept.attachment)) if kept.secrets else None


def _merged(old: dict[str, _Known], new: dict[str, _Known]) -> dict[str, _Known]:
    return old | {mark: max(one, old.get(mark, one)) for mark, one in new.items()}


def _sought(key: bytes, known: Mapping[str, _Known], reading: Reading) -> Iterator[tuple[str, str]]:
    """Each spelling of a `known` credential in some content, with the credential. Short values are searched first."""
    text = "\n".join(sorted((value for _, value in reading.fields), key=len))[: limits.KNOWN_SECRET_CHARACTERS]
    decoded = "\n".join(spellings.decoded(text))
    lengths = [*dict.fromkeys(one.length for one in reversed([*known.values()]))][:_LENGTHS]
    stretches = islice(chain(_stretches(text, lengths), _stretches(decoded, lengths)), limits.KNOWN_SECRET_GUESSES)
    found = {one: known[mark] for one in {*stretches} if (mark := fingerprint(key, one)) in known}
    destinations = "" if all(one.is_trusted for one in found.values()) else _destinations(f"{text}\n{decoded}")
    for one in sorted(found):
        in_view = "" if found[one].is_trusted else destinations
        if terms.fold(one) not in in_view:
            raw, encoded = one.encode(errors="replace"), spellings.encodings(one, text) if one in decoded else ()
            spelt = (one, quote(raw), quote(raw, safe=""), quote_plus(raw), *encoded)
            yield from ((form, one) for form in spelt if form in text and terms.fold(form) not in in_view)


def _stretches(text: str, lengths: list[int]) -> Iterator[str]:
    """Those that stand between spaces or punctuation and, if the text is short, any other. The write lock is held."""
    shortest = min(lengths)
    runs = [run for run in dict.fromkeys(text.split()) if len(run) >= shortest and spellings.is_telling(run)]
    joined = " ".join([*runs, *(unescaped(run) for run in runs if "%" in run)])
    for length in lengths:
        if length <= len(joined):
            yield from re.findall(rf"(?<![^\W_])(?=(\S{{{length}}})(?![^\W_]))", joined)
    if len(text) <= _SHORT_TEXT:
        yield from spellings.stretches([text], {*lengths})


def _destinations(text: str) -> str:
    """Addresses, accounts and hosts stay in view, or planted text could hide a thief's by calling it a password."""
    values = (clue.value.plain for clue in clues_in({"": text}) if clue.kind is not Kind.OTHER)
    return "\n".join(one for one in values if "/" not in one and ("." in one or len(one) < _SHORTEST_HEX_KEY))
