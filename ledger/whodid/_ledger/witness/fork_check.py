"""Keeping a ledger from signing once a witness shows that it has been restored or forked."""

import os
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from whodid._core.errors import WILL_NOT_SIGN, Inconsistent, Malformed, Unavailable
from whodid._core.log.checkpoint import Checkpoint, peek_checkpoint, require_within
from whodid._core.log.note import VerifierKey
from whodid._core.rules.state import Config, need
from whodid._store import cosigned, tree
from whodid._store.database import Database
from whodid._store.folder import OBJECTION, Folder
from whodid._store.index import Index
from whodid._store.tree import Tree
from whodid._system.documents import read_text
from whodid._system.files import is_present
from whodid._system.outputs import replace_file
from whodid.verify._witness import roster

if TYPE_CHECKING:
    from whodid.verify._witness.client import Answer


_SECONDS = 1.0  # The longest that an absent witness delays a process's first append.


class ForkCheck:
    """Raises if a witness holds a checkpoint that the log does not extend."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self._asked = folder, False
        self._objection = os.fspath(folder.path / OBJECTION)

    def check(self, db: Database, head: Checkpoint) -> None:
        """Call before every signature, inside `db.writing()`.

        It asks the witnesses on the first call, and while a failover has left the head unconfirmed.
        """
        if is_present(self._objection):
            self._check_objection(db, head)
        if not self._asked or db.unconfirmed:
            try:
                answers = offer(self._folder, db, _SECONDS)
            except Malformed as error:
                raise Unavailable(f"the ledger will not sign until it can ask its witnesses: {error}") from None
            for witness, answer in answers.items():
                if answer.holds:
                    object_to(self._folder, answer.holds)
                    self._check_objection(db, head)
                elif answer.objects:
                    raise Unavailable(
                        f"the ledger will not sign: the witness {witness.key.name} says, without proof, that "
                        f"{answer.problem}. If it is wrong, `whodid witnesses remove` it"
                    )
            if agreed := confirming(db, answers.values()):
                cosigned.keep(db, agreed)
                db.confirm()
            self._asked = True

    def _check_objection(self, db: Database, head: Checkpoint) -> None:
        path = self._folder.path / OBJECTION
        try:
            require_within(peek_checkpoint(read_text(path)), head, Tree(db).nodes)
        except Malformed as error:
            raise Unavailable(f"the ledger will not sign while {path} is unreadable: {error}") from None
        except Inconsistent as error:
            way_on = f"A witness proved it with {path}. {WILL_NOT_SIGN}"
            raise type(error)(f"{error}. {way_on}", error.checkpoints) from None
        path.unlink(missing_ok=True)


def confirming(db: Database, answers: Iterable[Answer]) -> list[cosigned.Cosigned]:
    """The cosignatures that vouch for the head.

    A witness cosigns whatever extends its view, however far behind that was. So after a doubtful promotion, one counts
    only if the old primary had its cosignature on this very head.
    """
    agreed = [answer.cosigned for answer in answers if answer.cosigned]
    if not db.unconfirmed:
        return agreed
    before = {(one.witness, one.size) for one in cosigned.newest(db).values()}
    return [one for one in agreed if (one.witness, one.size) in before]


def object_to(folder: Folder, held: Checkpoint) -> None:
    """Saves a witness's conflicting checkpoint, which stops every writer until the log extends it."""
    replace_file(folder.path / OBJECTION, held.note.encode())


def offer(
    folder: Folder, db: Database, seconds: float, reading: Callable[[], AbstractContextManager[None]] = nullcontext
) -> dict[roster.Listed, Answer]:
    """Offers the head to the ledger's witnesses, and stores nothing. Outside a transaction, pass `db.reading`."""
    if not (witnesses := roster.of(folder)):
        return {}
    from whodid.verify._witness.client import submit  # A ledger with no witnesses never loads an HTTP client.

    with reading():
        head, newest = tree.head(db), cosigned.newest(db)
        log_key = VerifierKey.parse(need(Index(db, head.size), Config, "").log_key)

    def prove(old: int) -> list[bytes]:
        with reading():
            return Tree(db).consistency(old, head.size)

    known = {one: newest[str(one.key)].size if str(one.key) in newest else 0 for one in witnesses}
    return submit(known, head, log_key, prove, seconds)
