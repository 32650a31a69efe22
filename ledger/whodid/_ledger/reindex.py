"""`whodid reindex`: replacing a ledger's indexes with those that its log gives."""

from contextlib import closing

from whodid._core.errors import Unavailable
from whodid._ledger import destruction
from whodid._ledger.opening import connect_for_repair
from whodid._ledger.rebuild import Progress, Rebuilt, index_content, load, replay
from whodid._ledger.scrub import scrub
from whodid._store import tree, unlogged
from whodid._store.folder import Folder
from whodid._store.sqlite import Sqlite
from whodid._system.files import create_private

_SCRATCH = "reindex.db"


def reindex(folder: Folder, progress: Progress | None = None) -> Rebuilt:
    """Rebuilds the indexes in one transaction. Readers carry on with the old ones, and writers wait."""
    with closing(connect_for_repair(folder, as_found=True)) as db:
        # Dropping a table whose pages are damaged may free pages of the log itself, so that is never tried.
        if isinstance(db, Sqlite) and not db.pages_are_readable():
            rebuilt = _rebuild_file(folder, db, progress)
        else:
            carried = unlogged.intact_rows(db)
            with db.writing():
                head = tree.head(db)
                db.clear_indexes()
                replay(
                    folder,
                    db,
                    tree.all_leaves(db, head.size),
                    head,
                    0,
                    lambda rows: tree.repair_hashes(db, rows),
                    progress,
                )
                unlogged.carry_over(db, carried)
                rebuilt = Rebuilt(head, index_content(folder, db))
                tree.set_current_format(db)
        with db.writing():
            destruction.redo(folder, db)
    scrub(folder, force=True)
    return rebuilt


def _rebuild_file(folder: Folder, damaged: Sqlite, progress: Progress | None) -> Rebuilt:
    """Builds a new database from the log's own tables, then copies it over the old one in a single transaction."""
    damaged.set_exclusive(True)
    try:
        with damaged.writing():
            halt = damaged.halted()
    except Unavailable:
        raise Unavailable("the database's pages are damaged, so it must be rewritten; stop the server first") from None
    scratch, carried = folder.path / _SCRATCH, unlogged.intact_rows(damaged)
    try:
        _remove_scratch(folder)
        create_private(scratch, b"")
        with closing(Sqlite(scratch)) as fresh:
            with damaged.reading(), fresh.writing():
                rebuilt = load(folder, damaged, fresh, progress)
                unlogged.carry_over(fresh, carried)
                fresh.halt(halt)
            fresh.copy_to(damaged)
    finally:
        _remove_scratch(folder)
    damaged.set_exclusive(False)
    return rebuilt


def _remove_scratch(folder: Folder) -> None:
    for path in folder.path.glob(f"{_SCRATCH}*"):
        path.unlink()
