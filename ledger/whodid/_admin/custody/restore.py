"""Restoring a backup, and deciding whether the result may sign.

A ledger that signs while behind a checkpoint that it once signed has forked its log for good. So a restored ledger
starts halted, and goes on only once something outside the backup agrees that nothing is missing.
"""

import os
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from whodid._admin.custody.backup import copy_files, files_of, private_keys
from whodid._admin.custody.rekey import publish, stage_key
from whodid._admin.custody.staging import BACKUP, staged
from whodid._client.receipt_verifier import signer_among
from whodid._core.errors import WILL_NOT_SIGN, Inconsistent, Malformed, Unavailable
from whodid._core.log.checkpoint import Checkpoint, open_checkpoint, peek_checkpoint, require_within
from whodid._core.log.note import VerifierKey
from whodid._ledger import destruction, opening
from whodid._ledger.init import name_store, service_role
from whodid._ledger.opening import connect_for_repair
from whodid._ledger.rebuild import Progress, extend, load, log_keys, require_content_key
from whodid._ledger.scrub import scrub
from whodid._ledger.witness import fork_check
from whodid._store import folder as names
from whodid._store import tree, unlogged
from whodid._store.database import Database, Halt
from whodid._store.folder import OBJECTION, Folder
from whodid._store.index import Index
from whodid._store.sqlite import Sqlite
from whodid._system.checkpoints import Remembered, recall
from whodid._system.documents import read_text
from whodid._system.files import is_present
from whodid._system.keys import Key, Signer
from whodid.verify._tiles.stored_log import open_log

type State = Literal["current", "behind", "unconfirmed", "keyless", "succeeded"]

SUCCEEDED = "succeeded"
"""The code of the halt on a ledger that has a successor."""

_WITNESS_SECONDS = 10
_UNCONFIRMED = "nothing on this machine, and no witness, can say whether the ledger signed more than it now holds"


@dataclass
class Standing:
    """Whether a ledger may sign."""

    state: State
    reason: str
    checkpoint: Checkpoint
    newest: Checkpoint
    """The newest checkpoint that the log is known to have signed."""
    erased_again: int


def restore(
    backup: str | os.PathLike[str],
    destination: str | os.PathLike[str],
    *,
    store: str | None = None,
    owner: str | None = None,
    keys: Path | None = None,
    progress: Progress | None = None,
) -> int:
    """Makes a verified, halted ledger, which `settle` then judges. Returns how many attachments it erased again.

    `store` and `owner` are as for `init`.
    """
    origin = Path(backup)
    if not (origin / BACKUP).is_file():
        raise Malformed(f"{origin} is not a backup: it has no {BACKUP}. `whodid backup` makes one")
    role = service_role(store, owner)
    with staged(Path(destination)) as stage, closing(Sqlite(origin / BACKUP)) as source:
        source.as_found = True
        copy_files([*files_of(origin), *(private_keys(keys) if keys else ())], stage)
        if not (stage / names.CONTENT_KEY).exists():
            raise Malformed("the backup was made without its keys; name a folder that holds them with --keys")
        folder, carried = name_store(stage, store, owner), unlogged.intact_rows(source)
        with closing(opening.connect(folder, writer=True)) as db, source.reading(), db.writing():
            if load(folder, source, db, progress).unreadable:
                require_content_key(folder, db)
            unlogged.carry_over(db, carried)
            if role:
                db.admit(role)
            erased = destruction.redo(folder, db)
            db.halt(Halt("restored", f"this is a restored backup. {WILL_NOT_SIGN}"))
        scrub(folder, force=bool(erased))
    return erased


def catch_up(
    folder: Folder, tiles: str | os.PathLike[str], key: Signer | None = None, progress: Progress | None = None
) -> int:
    """Takes the missing entries, but not their content, from a tile export or a ledger. Returns how many."""
    with open_log(tiles, key) as source, closing(connect_for_repair(folder)) as db, db.writing():
        ours, theirs = tree.head(db), source.head
        if theirs.origin != ours.origin:
            raise Malformed(f"{tiles} holds the log {theirs.origin}, and this ledger is {ours.origin}")
        if theirs.size <= ours.size:
            require_within(theirs, ours, tree.Tree(db).nodes)
            return 0
        require_within(ours, theirs, source.nodes)
        extend(folder, db, source.leaves(ours.size, theirs.size), uncosigned(theirs), ours.size, progress)
        destruction.redo(folder, db)
        return theirs.size - ours.size


def settle(
    folder: Folder, *, checkpoints: Sequence[str] = (), keys: Path | None = None, assume_latest: bool = False
) -> Standing:
    """Erases again what had been erased, and lifts the ledger's halt if it may sign, or else halts it.

    `assume_latest` stands in for evidence that is lacking. It never overrules any.
    """
    with closing(connect_for_repair(folder)) as db:
        answers = list(fork_check.offer(folder, db, _WITNESS_SECONDS, db.reading).values())
        with db.writing():
            erased, head, halt = destruction.redo(folder, db), tree.head(db), db.halted()
            index = Index(db, head.size)
            known, genesis = log_keys(index), index.fact_at(0).id.hex()
            publish(folder, known[-1])
            high_water = recall("signed", genesis)
            outside = [high_water, _objection(folder), *(recall("seen", str(key)) for key in known)]
            outside += [*(_of_this_log(note, known, head) for note in checkpoints), *(one.holds for one in answers)]
            signed = [one for one in outside if one]
            # After a failover, the lost entries may be those of another machine.
            remembered = high_water and not db.unconfirmed
            state: State
            if halt and halt.code == SUCCEEDED:
                state, reason = "succeeded", halt.reason
            elif conflict := _conflict(db, head, signed):
                state, reason = "behind", conflict[1]
                if signer_among(known, conflict[0].note):  # Kept, so that it outlasts wherever it came from.
                    fork_check.object_to(folder, conflict[0])
            elif objection := next((one.problem for one in answers if one.objects), None):
                state, reason = "behind", f"a witness says that {objection}"
            elif not _has_key(folder, known[-1], keys):
                state, reason = "keyless", f"the folder lacks the private half of the log's key, {known[-1]}"
            elif not (remembered or fork_check.confirming(db, answers) or assume_latest):
                state, reason = "unconfirmed", _UNCONFIRMED
            else:
                state, reason = "current", ""
                with closing(Remembered("signed", genesis)) as memory:
                    memory.advance(head)
                db.confirm()
            # An unconfirmed store is left as it is, so that a witness or a node that knows more can still be heard.
            if state != "succeeded" and not (state == "unconfirmed" and db.unconfirmed):
                code = "rollback" if state == "behind" else "restored"
                db.halt(Halt(code, f"{reason}. {WILL_NOT_SIGN}") if reason else None)
    scrub(folder, force=True)  # An earlier run may have erased, and been interrupted before it scrubbed.
    return Standing(state, reason, head, max([head, *signed], key=lambda one: one.size), erased)


def _conflict(db: Database, head: Checkpoint, signed: list[Checkpoint]) -> tuple[Checkpoint, str] | None:
    for other in sorted(signed, key=lambda one: -one.size):
        try:
            require_within(other, head, tree.Tree(db).nodes)
        except Inconsistent as error:
            return other, str(error)
    return None


def _of_this_log(note: str, keys: list[VerifierKey], head: Checkpoint) -> Checkpoint:
    """Checks that a checkpoint belongs to this log.

    One from beyond the log's end may be signed by a key that the missing entries brought in.
    """
    claimed = peek_checkpoint(note)
    key = signer_among(keys, note)
    if key is None and claimed.origin == head.origin and claimed.size > head.size:
        return claimed
    return open_checkpoint(note, key or keys[-1])


def uncosigned(checkpoint: Checkpoint) -> Checkpoint:
    text, _, lines = checkpoint.note.rpartition("\n\n")
    own = [line for line in lines.splitlines(True) if line.split(" ")[1] == checkpoint.origin]
    return checkpoint._replace(note=f"{text}\n\n{''.join(own)}")


def _has_key(folder: Folder, key: VerifierKey, elsewhere: Path | None) -> bool:
    """Whether the folder has this log key. One found `elsewhere` replaces, and so destroys, an older key."""
    for path in sorted(elsewhere.glob("log*.key")) if elsewhere else ():
        if Key.load(path).public == key.public:
            stage_key(folder, Key.load(path)).replace(folder.path / names.LOG_KEY)
    with suppress(Unavailable):
        return bool(folder.signer(key))
    return False


def _objection(folder: Folder) -> Checkpoint | None:
    path = folder.path / OBJECTION
    return peek_checkpoint(read_text(path)) if is_present(path) else None
