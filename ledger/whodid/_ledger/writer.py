"""Appending to the log.

The promise of a receipt: before `append` returns, each entry, its indexes and a signed checkpoint that covers it
are committed and synced, in one transaction. If it raises, the events may or may not be in the log, and posting
them again is safe.
"""

import threading
from collections.abc import Callable

from whodid._core.codec import b64
from whodid._core.digests import UNFETCHED
from whodid._core.errors import (
    WILL_NOT_SIGN,
    Inconsistent,
    Malformed,
    RateLimited,
    Tampered,
    Unauthenticated,
    WhodidError,
)
from whodid._core.events import jws
from whodid._core.events.custody import Rekey
from whodid._core.events.event import Event, compose, parse
from whodid._core.log import merkle
from whodid._core.log.checkpoint import Checkpoint, require_within, sign_checkpoint
from whodid._core.log.entry import RULES, decode_entry
from whodid._core.log.frontier import Frontier
from whodid._core.log.note import VerifierKey
from whodid._core.log.proof import Proof
from whodid._core.receipt import Receipt, Submission
from whodid._core.rules.approval import REASONS
from whodid._core.rules.fact import Fact, raw_digest
from whodid._core.rules.state import Config, need
from whodid._core.rules.transition import Ruling, earlier
from whodid._ledger import destruction, opening
from whodid._ledger.throttle import Throttle
from whodid._ledger.witness.fork_check import ForkCheck
from whodid._store import tree
from whodid._store.database import Row
from whodid._store.folder import Folder
from whodid._store.index import Index
from whodid._store.known_secrets import KnownSecrets
from whodid._store.prefetch import prefetch
from whodid._store.source_content import SourceContent
from whodid._store.sources import Finder
from whodid._store.state_machine import StateMachine
from whodid._store.timeline import Timeline
from whodid._system.checkpoints import Remembered
from whodid._system.keys import Key
from whodid._system.times import wall_clock

_KNOWN_HASHES = 50_000


class Writer:
    """Decides events and appends them to the log.

    Any number may share a ledger: each checks, under the database's lock, that its cache is of the newest head.
    """

    _rows: list[Row]
    """The entries of the commit in progress."""
    _attachments: list[tuple[int, bytes, str]]
    """Those of its attachments that are not yet stored."""

    def __init__(self, folder: Folder, clock: Callable[[], int] = wall_clock) -> None:
        self.folder, self.clock = folder, clock
        self.db = opening.connect(folder, writer=True)
        self.head: Checkpoint | None = None
        """The checkpoint that the caches reflect. None while they cannot be trusted."""
        self._lock = threading.Lock()
        self._throttle, self._witnesses = Throttle(), ForkCheck(folder)
        self._signers: dict[str, tuple[Key, VerifierKey]] = {}
        self._high_water: Remembered | None = None
        self._start(Index(self.db, 0), 0, tree.Tree(self.db))

    def found(self, genesis: Event) -> None:
        with self.db.writing():
            self.db.create()
            tree.create_head(self.db)
            self._seal(self._machine.apply(self._machine.decide(genesis, self.clock())))

    def append(
        self, submissions: list[Submission], *, set_back: bool = False
    ) -> tuple[list[Receipt | WhodidError], Checkpoint]:
        """Decides the events in order. One that cannot be logged gets an error, and the rest go on.

        `set_back` is the operator's word that this machine's clock is right, where the log is ahead of it.
        """
        with self._lock:
            cached, self.head = self.head, None
            self.db.expect(len(submissions))
            with self.db.writing():
                high_water = self._catch_up(cached)
                self._secrets.tidy()
                prefetch(self._machine.index, [one.event for one in submissions])
                now = self.clock()
                rows = self._rows = self._own_events(now, set_back) if submissions or set_back else []
                self._settled = self._machine.index.size - len(rows)
                results = [self._take(one, now) for one in submissions]
                self._store_attachments()
                destruction.follow(self.folder, self._machine.index, submissions, results)
                self._sources.forget_erased()
                checkpoint = self._seal(rows)
                self._prove(submissions, results, checkpoint)
            high_water.advance(checkpoint)
            self.head = checkpoint
            return results, checkpoint

    def close(self) -> None:
        self.db.close()
        if self._high_water:
            self._high_water.close()

    def _start(self, index: Index, last_time: int, stored: tree.Tree) -> None:
        self._tree = stored
        self._machine = StateMachine(index, Frontier.at(index.size, stored.nodes), last_time)
        self._sources = SourceContent(self.db, index, lambda: self.folder.vault, self._leaf)
        self._secrets = KnownSecrets(self.db, index, lambda: self.folder.vault)
        self._rows, self._attachments = [], []
        self._settled = index.size

    def _leaf(self, index: int) -> bytes:
        rows = self._rows
        leaf: bytes = rows[index - rows[0][0]][1] if rows and index >= rows[0][0] else self._tree.leaf(index)
        return leaf

    def _settle(self) -> None:
        """Indexes the commit's events so far, which otherwise waits until its end, so that a verdict sees them."""
        if self._settled < self._machine.index.size:
            self._machine.index.flush()
            self._store_attachments()
            self._settled = self._machine.index.size

    def _store_attachments(self) -> None:
        if self._attachments:
            self.folder.vault.put(self.db, self._attachments)
            self._attachments = []

    def _catch_up(self, cached: Checkpoint | None) -> Remembered:
        """Loads the head if another writer has moved it, and refuses to sign over damage or a restore."""
        note = tree.head_note(self.db)
        head = cached if cached and cached.note == note else self._load(note)
        if self._high_water is None:
            self._high_water = Remembered("signed", self._machine.index.fact_at(0).id.hex(), required=False)
        if (signed := self._high_water.get()) and signed.note != head.note:
            try:
                require_within(signed, head, self._tree.nodes)
            except Inconsistent as error:
                raise type(error)(f"{error}. {WILL_NOT_SIGN}", error.checkpoints) from None
        self._witnesses.check(self.db, head)
        return self._high_water

    def _load(self, note: str) -> Checkpoint:
        stored, head = tree.Tree(self.db), tree.read_head(note)
        index, last = Index(self.db, head.size), stored.leaf(head.size - 1)
        stored.proof(head.size - 1, head).check(last, VerifierKey.parse(need(index, Config, "").log_key))
        if stored.root(head.size) != head.root or tree.stored_size(self.db) > head.size:
            raise Tampered("the stored entries do not match the signed checkpoint; run `whodid verify`")
        self._start(index, decode_entry(last).time, stored)
        return head

    def _own_events(self, now: int, set_back: bool) -> list[Row]:
        """Logs what must come before any new event: a move to the newest rules, and a return from a wrong clock."""
        machine, rows = self._machine, list[Row]()
        config, was = need(machine.index, Config, ""), machine.time
        jumped = was > now and (set_back or Timeline(self._tree, machine.index.size, config, was).has_jumped(now))
        if config.rules < RULES:
            rows += self._log_own(config, "upgrade", max(now, was), rules=RULES)
        if jumped:
            rows += self._log_own(config, "clock", now, was=was, now=now)
        return rows

    def _log_own(self, config: Config, kind: str, time: int, /, **fields: int) -> list[Row]:
        token = jws.sign(self._signer(config.log_key)[0], compose(kind, config.origin, time // 1000, fields))
        return self._machine.apply(self._machine.decide(parse(token), time))

    def _take(self, submission: Submission, now: int) -> Receipt | WhodidError:
        event, machine = submission.event, self._machine
        if first := earlier(machine.index, event, max(now, machine.time)):
            return self._repeat(first, submission)
        try:
            ruling = machine.decide(event, now, Finder(self._sources, event, submission.posted, self._settle))
            self._admit(ruling)
        except (Malformed, Unauthenticated, RateLimited) as error:
            return error
        added = machine.apply(ruling)
        self._rows += added
        fact, decision = ruling.fact, ruling.decision
        if submission.attachment and _keeps_content(ruling):
            kept = self._secrets.mask(fact, submission, submission.attachment)
            self._attachments.append((fact.index, *kept))
        version = decision.current if fact.reason == "conflict" else None
        if fact.kind == "read" and not fact.refused:
            version = next((parent for edge, parent in decision.parents if edge == "version"), None)
        return Receipt(
            fact.id.hex(),
            fact.index,
            ruling.entry.verdict,
            fact.reason,
            False,
            decision.detail,
            version.id.hex() if version else None,
            added[0][1].decode() if submission.since is not None else None,
        )

    def _admit(self, ruling: Ruling) -> None:
        """Raises if a decided event may not be logged after all."""
        fact, decision = ruling.fact, ruling.decision
        unbudgeted = fact.task is None and not decision.has_role("admin", "responder", "importer")
        if unbudgeted or (fact.refused and not decision.exempt):
            # Anyone can make a self-asserted key, so those share one allowance.
            who = "open/" if decision.actor.tier == "open" else decision.actor.identity
            why = f"it would have been refused with {fact.reason}" if fact.refused else "it is outside any task"
            self._throttle.spend(who, why)
        elif ruling.event and type(ruling.event.payload) is Rekey:
            try:
                self._signer(decision.need(Config, "").log_key)
            except WhodidError as error:
                raise Malformed(str(error)) from None

    def _repeat(self, fact: Fact, submission: Submission) -> Receipt:
        receipt = Receipt(fact.id.hex(), fact.index, "refused" if fact.refused else "accepted", fact.reason, True)
        if submission.since is not None:
            leaf = self._leaf(fact.index)
            receipt.entry = leaf.decode(errors="replace")
            for edge, parent in decode_entry(leaf).parents:
                if edge == "version" and not fact.refused:
                    receipt.version = self._machine.index.fact_at(parent).id.hex()
        return receipt

    def _seal(self, rows: list[Row]) -> Checkpoint:
        index, frontier, known = self._machine.index, self._machine.frontier, self._tree.known
        tree.append(self.db, rows)
        signer = self._signer(need(index, Config, "").log_key)
        index.flush()
        if len(known) > _KNOWN_HASHES:
            known.clear()
        known.update([(row[0], row[2]) for row in rows])
        checkpoint = sign_checkpoint(*signer, frontier.size, frontier.root())
        # Written even when nothing is new: a duplicate may repeat a commit whose sync never finished.
        tree.set_head(self.db, checkpoint.note)
        return checkpoint

    def _prove(self, submissions: list[Submission], results: list[Receipt | WhodidError], head: Checkpoint) -> None:
        pairs = zip(submissions, results, strict=True)
        wanted = [(result, one.since) for one, result in pairs if one.since is not None and isinstance(result, Receipt)]
        proofs = merkle.prove_inclusions([receipt.index for receipt, _ in wanted], head.size, self._tree.nodes)
        growth = {
            since: [b64(one) for one in self._tree.consistency(since, head.size)]
            for since in {since for _, since in wanted if 0 < since <= head.size}
        }
        for (receipt, since), hashes in zip(wanted, proofs, strict=True):
            receipt.proof, receipt.consistency = str(Proof(receipt.index, hashes, head.note)), growth.get(since)

    def _signer(self, log_key: str) -> tuple[Key, VerifierKey]:
        if log_key not in self._signers:
            verifier = VerifierKey.parse(log_key)
            self._signers[log_key] = self.folder.signer(verifier), verifier
        return self._signers[log_key]


def _keeps_content(ruling: Ruling) -> bool:
    """Whether an event's attachment is stored.

    Not for a stranger's event, nor for a refused read, whose content the task was denied.
    """
    fact = ruling.fact
    if fact.reason in REASONS and fact.digest == raw_digest(UNFETCHED):
        return True  # It holds only the URL, which a person is asked about.
    return not fact.refused or (fact.grant is not None and (fact.kind != "read" or fact.chain != fact.index))
