"""What stored content says about a value: whether an instruction, a result or an approved request holds it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import islice
from typing import Any

from whodid._core.content import masked, values
from whodid._core.content.commitments import content_digest, is_concealed
from whodid._core.content.masking.tokens import Restored, Secret
from whodid._core.content.request import Value, values_of
from whodid._core.content.values import planting, strict
from whodid._core.content.values.supply import Supply
from whodid._core.errors import Tampered, TooLarge
from whodid._core.events.event import parse
from whodid._core.events.work import Act, Outcome, Read, Write
from whodid._core.log.entry import ALL, decode_entry
from whodid._core.rules import labels
from whodid._core.rules.custody import Erased, custody_of
from whodid._core.rules.exposure import context_key
from whodid._core.rules.fact import Fact
from whodid._core.rules.origins import ANY_FIELD, is_untrusted
from whodid._core.rules.state import Actor, Context, Grant, Mark, State, need
from whodid._store import attachments, facts, terms
from whodid._store.database import Database
from whodid._store.postings import CONTENT, Clause, logged, satisfying
from whodid._store.vault import Vault

_CACHE_BYTES = 16 * 2**20  # Of stored input. The objects made from it take a few times more.
_MENTIONS_OPENED = 8
_WORDS_SOUGHT = 8
_DECRYPTED_AT_ONCE = 16  # Each may be megabytes.
SENT_OUT = logged(terms.exact(terms.KIND, "act"), terms.exact(terms.KIND, "write"))
_BRINGS_CONTENT = logged(
    *(terms.exact(terms.KIND, kind) for kind in ("outcome", "read", "receive", "return", "handoff"))
)


class Opened:
    """An entry with its event and, unless that is gone, its content."""

    def __init__(self, leaf: bytes, stored: bytes | None, secret: bytes) -> None:
        self.entry = decode_entry(leaf)
        self.payload = parse((self.entry.event or "").encode()).payload
        self.kept = None if stored is None else masked.as_stored(secret, stored, masked.Signed.of(self.payload))
        self.size = len(leaf) + len(stored or b"")
        self.instruction: Restored[strict.Prose] | None = None
        self.supply: Restored[Supply] | None = None
        self.planted: Restored[set[str]] | None = None
        self.asked: Restored[set[tuple[str, str]]] | None = None

    @property
    def secrets(self) -> list[Secret]:
        return self.kept.secrets if self.kept else []

    @cached_property
    def text(self) -> str | None:
        """Its content, if that is what the event signed for."""
        kept, digest = self.kept, getattr(self.payload, "digest", None)
        if kept is None or digest is None:
            return None
        # A read of some `fields` attaches only those, with the key to the digest of the whole.
        is_part = isinstance(self.payload, Read) and "fields" in self.payload.args
        opens_whole = is_part and content_digest(kept.attachment.key, kept.attachment.fingerprint or "") == digest
        return kept.text if kept.text_is_signed or opens_whole else None

    @cached_property
    def prose(self) -> strict.Prose:
        return strict.Prose("\n".join(text for _, text in strict.fields(self.text or "")))

    def sent(self) -> list[Any] | None:
        """The resource and arguments of a call. None if some are not known."""
        assert isinstance(self.payload, Act | Read)
        args = self.payload.args | (self.kept.args if self.kept else {})
        url = self.kept and self.kept.attachment.url
        if any(map(is_concealed, args.values())) or (url is None and "?blake3:" in self.payload.resource):
            return None
        return [self.payload.resource, url or "", *args.values()]


class SourceContent:
    """Reads content as it is stored, and checks no permission. Valid as long as `state` is.

    Unless it `unmasks`, no value matches a masked credential, so nobody can test a guess at one.
    """

    def __init__(
        self,
        db: Database,
        state: State,
        vault: Callable[[], Vault],
        leaf: Callable[[int], bytes],
        *,
        unmasks: bool = True,
    ) -> None:
        self.db, self._state, self._vault, self._leaf, self._unmasks = db, state, vault, leaf, unmasks
        self._last_erasure = 0
        self._guesses: int | None = None
        self._forget()

    def _forget(self) -> None:
        self._opened: dict[int, Opened] = {}
        self._roots: dict[int, tuple[int, list[Fact]]] = {}
        self._lost: dict[int, tuple[int, list[Fact]]] = {}
        self._weight = 0

    def forget_erased(self) -> None:
        """Call it before each use, so that nothing is remembered past its erasure."""
        if (last := custody_of(self._state).last_erasure) != self._last_erasure:
            self._last_erasure = last
            self._forget()

    @property
    def vault(self) -> Vault:
        return self._vault()

    @property
    def secret(self) -> bytes:
        return self.vault.digest_secret

    @contextmanager
    def within(self, guesses: int) -> Iterator[None]:
        """Raises `TooLarge` if seeking masked credentials in values takes more than this."""
        self._guesses = guesses
        try:
            yield
        finally:
            self._guesses = None

    def _spend(self, guesses: int) -> None:
        if self._guesses is not None:
            self._guesses -= guesses
            if self._guesses < 0:
                raise TooLarge("there are too many credentials to seek")

    def _given[T](self, restored: Restored[T], value: str) -> T:
        return restored.given(value if self._unmasks else "", self._spend)

    def open(self, index: int) -> Opened:
        if index not in self._opened:
            if self._weight > _CACHE_BYTES:
                self._forget()
            stored = None if self._is_erased(index) else self.vault.packed(self.db, [index]).get(index)
            leaf = self._leaf(index)
            self._opened[index] = Opened(leaf, stored, self.secret)
            self._weight += self._opened[index].size
        return self._opened[index]

    def _is_erased(self, index: int) -> bool:
        """An erasure in the same batch is logged, and not yet carried out."""
        return index < self._last_erasure and self._state.get(Erased, index) is not None

    def lost_sendings(self, task: int, before: int) -> list[Fact]:
        """The task's acts and writes that signed for content which is erased, damaged, or absent after a restore."""
        searched, lost = self._lost.get(task, (task, []))
        if before > searched:
            wanted = [logged(terms.of_task(task)), SENT_OUT]
            for batch in facts.batched(satisfying(self.db, wanted, searched, before - 1, newest_first=False)):
                stored = attachments.lengths(self.db, batch)
                bare = facts.at(self.db, [index for index in batch if not stored.get(index) or self._is_erased(index)])
                damaged = facts.at(self.db, self._damaged([index for index in batch if index not in bare]))
                signed = [one for one in bare.values() if self.open(one.index).payload.attachment]
                lost = [*lost, *signed, *damaged.values()]
            self._lost[task] = before, lost
        return [fact for fact in lost if fact.index < before]

    def _damaged(self, indexes: list[int]) -> list[int]:
        """A rebuilt index has no terms for these, so no search would find them."""
        if len(indexes) <= _DECRYPTED_AT_ONCE:
            try:
                self.vault.packed(self.db, indexes)
                return []
            except Tampered:
                if len(indexes) == 1:
                    return indexes
        half = len(indexes) // 2
        return self._damaged(indexes[:half]) + self._damaged(indexes[half:])

    def instructions(self, task: int) -> list[Fact]:
        """The task's root handoffs, newest first."""
        principal = need(self._state, Actor, need(self._state, Grant, task).delegator)
        newest = (self._state.get(Context, context_key(principal, task)) or Context()).last or self._state.size - 1
        searched, roots = self._roots.get(task, (task, [self._state.fact_at(task)]))
        if newest > searched:  # Each root joins the principal's context, so otherwise there is no new one.
            wanted = [
                terms.of_task(task),
                terms.exact(terms.KIND, "handoff"),
                terms.exact(terms.ACTOR, principal.identity),
            ]
            found = facts.having(self.db, wanted, low=searched + 1, high=newest, newest_first=True)
            roots = [fact for fact in found if fact.grant is None and not fact.refused] + roots
            self._roots[task] = newest, roots
        return roots

    def instructs(self, root: Fact, value: str) -> bool:
        """Whether `value` occurs whole in the instruction of this handoff."""
        opened = self.open(root.index)
        if not opened.secrets:
            return opened.prose.holds(value)
        if opened.instruction is None:
            text = opened.prose.text
            opened.instruction = Restored(self.secret, opened.secrets, len(text), lambda one: strict.Prose(one(text)))
        return self._given(opened.instruction, value).holds(value)

    def supplies(self, source: Fact, fields: set[str], value: str) -> bool:
        """Whether this read or outcome has `value` as one of these `fields`, and did not get it from the agent."""
        result = self.open(source.index)
        if result.text is None or (isinstance(result.payload, Outcome) and not result.payload.ok):
            return False
        for edge, parent in result.entry.parents:
            if edge == "version" and is_written_untrusted(self._state, self._state.fact_at(parent)):
                return False
        if result.supply is None:
            call = result if source.target is None else self.open(source.target)
            if (sent := call.sent()) is None:
                return False
            secrets, size = result.secrets + call.secrets, result.size + call.size
            result.supply = Restored(self.secret, secrets, size, partial(Supply, result.text, sent))
        names = self._given(result.supply, value).fields_holding(value)
        return bool(names) and (ANY_FIELD in fields or not names.isdisjoint(fields))

    def sends(self, event: Fact, value: str) -> bool:
        """Whether this act or write sent `value` out."""
        opened = self.open(event.index)
        if opened.planted is None:
            stated = getattr(opened.payload, "args", {}) | (opened.kept.args if opened.kept else {})
            planted = partial(planting.planted_by, [opened.text or "", *stated.values()], event.resource or "")
            opened.planted = Restored(self.secret, opened.secrets, opened.size, planted)
        return planting.key(value) in self._given(opened.planted, value)

    def unknown_values(self, request: Fact) -> list[Value]:
        """The values for which this event was refused. Approving it vouches for exactly these."""
        opened, found = self.open(request.index), []
        assert isinstance(opened.payload, Act | Read | Write)
        for trace in (one for one in opened.entry.origins if one.missing):
            asked = values_of(self.secret, opened.payload, opened.kept, trace.argument)
            # Masking can merge or hide values, so that their positions no longer tell them apart.
            every = trace.missing == ALL or opened.secrets or opened.kept is None or max(trace.missing) >= len(asked)
            found += asked if every else [asked[at] for at in trace.missing]
        return [*dict.fromkeys(found)]

    def asked_about(self, request: Fact, value: Value) -> bool:
        """Whether `value`, in the same argument, is among this request's `unknown_values`."""
        opened = self.open(request.index)
        if opened.asked is None:
            keys = partial(_keys, self.unknown_values(request))
            opened.asked = Restored(self.secret, opened.secrets, opened.size, keys)
        if value.text is None:
            return False
        return (value.argument, strict.key(value.text)) in self._given(opened.asked, value.text)

    def first_mention(self, value: str, task: int, before: int, may_read: Callable[[Fact], bool]) -> Fact | None:
        """The oldest event that brought `value` into the task, in any form. For explaining, never for allowing."""
        sought = terms.sought(value.partition("://")[2] or value)
        clauses: list[Clause] = [[(CONTENT, self.vault.blind(word))] for word in sought[:_WORDS_SOUGHT]]
        if not clauses:
            return None
        clauses += [logged(terms.of_task(task)), _BRINGS_CONTENT]
        found = facts.in_batches(self.db, satisfying(self.db, clauses, task, before - 1, newest_first=False))
        wanted = terms.fold(value.partition("://")[2].rstrip("/") or value)
        for fact in islice((one for batch in found for one in batch if may_read(one)), _MENTIONS_OPENED):
            opened = self.open(fact.index)
            if wanted in terms.fold(values.read(opened.text or "").searchable()) or opened.prose.holds(value):
                return fact
        return None


def _keys(asked: list[Value], restore: Callable[[str], str]) -> set[tuple[str, str]]:
    return {(argument, strict.key(restore(text))) for argument, text in asked if text}


def is_written_untrusted(state: State, write: Fact) -> bool:
    """Whether its author had seen untrusted content, and nobody has endorsed it since."""
    return is_untrusted(labels.parse(write.labels).difference((state.get(Mark, write.index) or Mark()).lifted))
