"""Backing up a ledger while it serves.

A backup is a folder: the log, its content and its cosignatures in `backup.db`, with the keys and settings. It has
no indexes, so it is smaller than the ledger, cannot be served by mistake, and is the same for either store.
"""

import os
from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path

from whodid._admin.custody.staging import BACKUP, staged
from whodid._core import limits
from whodid._core.errors import Tampered
from whodid._core.log.checkpoint import Checkpoint
from whodid._core.log.frontier import Frontier
from whodid._ledger.opening import connect_for_repair
from whodid._store import folder as names
from whodid._store import tree, unlogged
from whodid._store.copying import copy_tables
from whodid._store.folder import Folder
from whodid._store.sqlite import Sqlite
from whodid._system.documents import read_bytes
from whodid._system.files import create_private, is_present
from whodid.verify._witness import roster

_KEYLESS = (names.LOG_PUB, names.SETTINGS, roster.FILE)


def backup(folder: Folder, destination: str | os.PathLike[str], *, keys: bool = True) -> Checkpoint:
    """Copies one snapshot, and returns its checkpoint. Refuses entries that do not hash to it."""
    with ExitStack() as stack:
        stage = stack.enter_context(staged(Path(destination)))
        db = stack.enter_context(closing(connect_for_repair(folder, as_found=True)))
        carried = unlogged.intact_rows(db)
        source = stack.enter_context(db.long_reading())
        head = tree.head(source)
        copy_files(files_of(folder.path) if keys else [folder.path / name for name in _KEYLESS], stage)
        create_private(stage / BACKUP, b"")
        with closing(Sqlite(stage / BACKUP)) as target:
            target.use_one_file()
            with target.writing():
                target.create()
                copy_tables(source, target, ["entries", "attachments", "cosignatures", "head"])
                unlogged.carry_over(target, carried)
                frontier = Frontier()
                for leaf in tree.all_leaves(target, head.size):
                    frontier.append(leaf)
                if frontier.root() != head.root:
                    raise Tampered("the entries do not hash to the ledger's checkpoint; run `whodid verify`")
    return head


def private_keys(directory: Path) -> list[Path]:
    return [*directory.glob("log*.key"), directory / names.CONTENT_KEY, directory / names.ADMIN_KEY]


def files_of(directory: Path) -> list[Path]:
    """The folder's files to back up. Not the database, nor `store.url`: a copy must not use the original's store."""
    return [*(directory / name for name in _KEYLESS), *private_keys(directory)]


def copy_files(paths: Iterable[Path], directory: Path) -> None:
    """Copies the files that exist and that `directory` lacks."""
    for path in paths:
        if is_present(path) and not (directory / path.name).exists():
            create_private(directory / path.name, read_bytes(path, limits.NOTE_BYTES))
