"""The embedded store, on the SQLite that apsw bundles.

The standard library has another copy of SQLite, which cannot see this one's locks from within the same process. So it
must never open a file that this module opens.
"""

import gc
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import apsw

from whodid._core import limits
from whodid._core.errors import Tampered, Unavailable, WhodidError
from whodid._store import fork_safety, schema
from whodid._store.database import Database, Halt, Row

_WAL_PAGES, _BULK_WAL_PAGES, _BULK_EVENTS = 8192, 65_536, 500
_LONG_WAL_PAGES = _BULK_WAL_PAGES + _WAL_PAGES
_TERMS_PER_PAGE = 1  # So many can be taken out of the search index in the time that rewriting one page takes.
_PRAGMAS = f"""
    pragma synchronous = full;  -- Sync the write-ahead log at each commit: the promise of a receipt.
    pragma fullfsync = on;  -- On macOS, plain fsync stops at the drive's cache.
    pragma secure_delete = on;
    pragma trusted_schema = off;
    pragma cache_size = -65536;
    pragma wal_autocheckpoint = {_WAL_PAGES};
    pragma journal_size_limit = {320 * limits.MIB};
"""
_TERM_PARTS = [f"{table}_{part}" for table in schema.TERM_TABLES for part in ("data", "idx", "config")]
# In the place of a table, a view would run whatever the file's supplier wrote, and perhaps for ever.
_IMPOSTORS = f"""select name from sqlite_master
    where lower(name) in {(*schema.TABLES, *_TERM_PARTS, "halt")} and sql not like 'create table %'
    or lower(name) in {schema.TERM_TABLES} and type = 'view'"""


def _is_at_rest(path: Path) -> bool:
    return not os.access(path.parent, os.W_OK) and not path.with_name(f"{path.name}-wal").exists()


def _uri(path: Path) -> str:
    """The URI with which to open a database file.

    Even a reader makes files beside the database, so a copy at rest in a read-only folder is opened as immutable.
    """
    return f"{path.as_uri()}?{'immutable=1' if _is_at_rest(path) else 'mode=rw'}"


class Sqlite(Database):
    _expected_pages = _waited_at = _depth = 0

    def __init__(self, path: Path | None) -> None:
        """Opens a file that exists. With no path, a scratch database that spills to disk and then vanishes."""
        self.path, self.name = path, str(path.resolve() if path else "a scratch database")
        self.may_rot_unnoticed = path is not None
        with self.unpinned():
            flags = apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_URI
            self.connection = apsw.Connection(_uri(path.resolve()) if path else "", flags, statementcachesize=512)
            fork_safety.register(self)
            self.connection.set_busy_timeout(limits.LOCK_SECONDS * 1000)
            self.connection.config(apsw.SQLITE_DBCONFIG_ENABLE_QPSG, 1)  # Or each `limit ?` is planned again.
            self.rows(_PRAGMAS)
            if not self.rows("pragma page_count")[0][0]:
                self.rows(f"pragma journal_mode = {'wal' if path else 'off'}")
            self.connection.config(apsw.SQLITE_DBCONFIG_DEFENSIVE, 1)  # No statement can corrupt the file.
            impostors = self.rows(_IMPOSTORS)
        if impostors:
            self.close()
            raise Tampered(f"the database's `{impostors[0][0]}` is not a plain table, as whodid defines it")

    def create(self) -> None:
        self._create(schema.TABLES)

    def expect(self, events: int) -> None:
        """Sizes the write-ahead log for a commit of this many events.

        Ids are random, so in a large log each event dirties a page of their index. A longer write-ahead log lets more
        events share each page that is copied back, and stalls for longer when they are: fair in a bulk load.
        From then on the cache has room for the index of five million.
        """
        if (pages := _BULK_WAL_PAGES if events >= _BULK_EVENTS else _WAL_PAGES) != self._expected_pages:
            self._expected_pages = pages
            # Without `temp_store`, a statement that may fail halfway first copies its pages to a temporary file.
            self.rows(f"pragma wal_autocheckpoint = {pages}; pragma temp_store = memory")
            if events >= _BULK_EVENTS:
                self.set_cache(128)
        self._shorten_wal()

    def clear_indexes(self) -> None:
        """Drops the indexes and creates them empty, which also repairs one that was dropped or redefined."""
        for table in (*schema.INDEX_TABLES, *schema.TERM_TABLES):
            self.rows(f"drop table if exists {table}")
        self._create(schema.INDEX_TABLES)

    def drop(self) -> None:
        for table in (*schema.TABLES, *schema.TERM_TABLES):
            self.rows(f"drop table {table}")

    def founded(self) -> bool:
        return bool(self.rows("select 1 from sqlite_master where name = 'head'"))

    def is_read_only(self) -> bool:
        return self.path is not None and not all(os.access(one, os.W_OK) for one in (self.path, self.path.parent))

    def halted(self) -> Halt | None:
        if not self.rows("select 1 from sqlite_master where name = 'halt'"):
            return None
        return next((Halt(*row) for row in self.rows("select code, reason from halt")), None)

    def halt(self, halt: Halt | None) -> None:
        self.rows("drop table if exists halt")
        if halt:
            self.rows("create table halt as select ? as code, ? as reason", halt)

    def reading(self) -> AbstractContextManager[None]:
        return self._transaction("begin")

    def writing(self) -> AbstractContextManager[None]:
        return self._transaction("begin immediate")

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        if self._depth:
            return self.connection.execute(sql, parameters).fetchall()
        with self.unpinned():
            return self.rows(sql, parameters)

    def stream(self, sql: str, page_rows: int = 4096) -> Iterator[list[Row]]:
        cursor = self.connection.execute(sql)
        while page := [*islice(cursor, page_rows)]:
            yield page

    def insert(self, table: str, rows: Sequence[Row], on_conflict: str = "") -> None:
        if rows:
            self.connection.executemany(
                f"insert into {table} values ({','.join('?' * len(rows[0]))}) {on_conflict}", rows
            )

    def add_terms(self, table: str, rows: Sequence[tuple[int, str]]) -> None:
        self.insert(f"{table} (rowid, words)", rows)

    def remove_terms(self, table: str, rows: Sequence[tuple[int, str]]) -> None:
        """Takes each term out of its page or, if that would take longer, writes the whole index anew.

        With neither, FTS5 would keep each term, marked as deleted.
        """
        count = sum(terms.count(" ") + 1 for _, terms in rows)
        [(pages,)] = self.rows(f"select count(*) from (select 1 from {table}_data limit ?)", [count])
        in_place = count <= pages * _TERMS_PER_PAGE
        self.rows(f"insert into {table} ({table}, rank) values ('secure-delete', ?)", [int(in_place)])
        self.insert(f"{table} ({table}, rowid, words)", [("delete", *row) for row in rows])
        if not in_place:
            self.rows(f"insert into {table} ({table}) values ('optimize')")

    def all_terms(self, table: str) -> Iterator[list[Row]]:
        return self.stream(f"select doc, group_concat(term, ' ') from {self._listed(table)} group by doc order by doc")

    def postings(self, table: str, low: int, high: int) -> apsw.Cursor:
        """Each term in order, with the entries from `low` to `high` that have it, separated by commas."""
        sql = f"select term, group_concat(doc) from {self._listed(table)} where doc between ? and ? group by term"
        return self.connection.execute(sql, (low, high))

    def next_term(self, table: str, least: str) -> str | None:
        found = self.rows(f"select term from {self._listed(table)} where term >= ? order by term limit 1", [least])
        return found[0][0] if found else None

    def clear(self, table: str) -> None:
        terms = table in schema.TERM_TABLES
        self.rows(f"insert into {table} ({table}) values ('delete-all')" if terms else f"delete from {table}")

    def matching(self, table: str, terms: Sequence[str]) -> tuple[str, list[Any]]:
        query = " ".join('"' + term.replace('"', '""') + '"' for term in terms)
        return f"select rowid as idx from {table} where {table} match ?", [query]

    def checkpoint(self, mode: Literal["passive", "restart", "truncate"], milliseconds: int = 50) -> bool:
        """Whether the whole WAL was copied back. It waits only briefly for readers, as that keeps writers out."""
        self.rows(f"pragma busy_timeout = {milliseconds}")
        try:
            [(busy, frames, copied)] = self.rows(f"pragma wal_checkpoint({mode})")
        finally:
            self.rows(f"pragma busy_timeout = {limits.LOCK_SECONDS * 1000}")
        return bool(not busy and frames == copied)

    def set_cache(self, mebibytes: int) -> None:
        self.rows(f"pragma cache_size = -{mebibytes * 1024}")

    def skip_secure_delete(self) -> None:
        """For a database that holds no content: freed pages are not overwritten."""
        self.rows("pragma secure_delete = off")

    def use_one_file(self) -> None:
        """Turns the write-ahead log off, so that the file opens on read-only media."""
        self.rows("pragma journal_mode = delete")

    def set_exclusive(self, exclusive: bool) -> None:
        """While on, the lock of the next write is kept, and waits only a second for other connections."""
        if exclusive:
            self.rows("pragma busy_timeout = 1000")
        self.rows(f"pragma locking_mode = {'exclusive' if exclusive else 'normal'}")

    def definitions(self) -> dict[str, tuple[str, str]]:
        """The kind and the defining statement of each table, index, view and trigger, by name."""
        rows = self.rows("select name, type, sql from sqlite_master where name not like 'sqlite_%'")
        return {name: (kind, sql) for name, kind, sql in rows}

    def require_intact(self) -> None:
        """Checks every page and B-tree, and FTS5's own structure. Raises `Tampered` at the first fault."""
        self.set_cache(32)
        [(verdict,)] = self.rows("pragma integrity_check(1)")
        if verdict != "ok":
            raise Tampered(f"the ledger's database is damaged: {' '.join(verdict.split())}")

    def pages_are_readable(self) -> bool:
        """A quicker check, which does not compare indexes with their tables."""
        try:
            for table in schema.TERM_TABLES:
                self.rows(*self.matching(table, ["x"]))
            return self.rows("pragma quick_check(1)") == [("ok",)]
        except Tampered, Unavailable:
            return False

    def copy_to(self, target: Sqlite) -> None:
        """Replaces `target` with this snapshot, page for page and in one transaction."""
        with self.unpinned(), target.connection.backup("main", self.connection, "main") as copying:
            copying.step()

    @contextmanager
    def long_reading(self) -> Iterator[Database]:
        """A snapshot for a long read.

        While a snapshot is open the WAL can only grow, and keeps erased content. So this reads a scratch copy.
        """
        if self.path is None or _is_at_rest(self.path):
            with self.reading():
                yield self
            return
        with closing(Sqlite(None)) as copy:
            copy.name, copy.as_found, copy.heeds_halt = self.name, self.as_found, self.heeds_halt
            copy.set_cache(8)
            with self.reading():
                self.copy_to(copy)
            with copy.reading():
                yield copy

    @contextmanager
    def unpinned(self) -> Iterator[None]:
        with fork_safety.held_off():
            self._depth += 1
            try:
                yield
            except (apsw.Error, UnicodeDecodeError) as error:
                raise _explain(error) from error
            finally:
                self._depth -= 1

    def close(self) -> None:
        if not fork_safety.interrupted():
            with fork_safety.held_off():
                self.connection.close(force=True)

    def after_fork(self) -> None:
        """Closes the connection in a forked child.

        SQLite shares its record of locks among a process's connections, so a new one needs the old ones closed.
        """
        if fork_safety.interrupted():  # Not even the garbage collector may close it: that writes to shared memory.
            self._immortal = self
            gc.freeze()
        else:
            with suppress(apsw.ConnectionClosedError):
                self.connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
            self.close()

    def _shorten_wal(self) -> None:
        """Restarts a write-ahead log that has grown too long.

        The WAL starts again only when nobody reads from it, and readers that overlap may never leave such a moment.

        So past its usual length the writer waits for them, and if they outlast it, again once the WAL has grown more.
        """
        [(_, frames, _)] = self.rows("pragma wal_checkpoint(noop)")
        if frames <= _LONG_WAL_PAGES:
            self._waited_at = 0
        elif frames > self._waited_at + _WAL_PAGES:
            self._waited_at = frames
            self.checkpoint("restart", milliseconds=1000)

    def _listed(self, table: str) -> str:
        """A table with a row for each use of a term."""
        self.rows(f"create virtual table if not exists temp.all_{table} using fts5vocab(main, {table}, instance)")
        return f"temp.all_{table}"

    def _create(self, tables: Iterable[str]) -> None:
        for statement in (*(schema.TABLES[table] for table in tables), *schema.INDEXES):
            self.rows(statement.format(int="integer", bytes="blob", clustered="without rowid"))
        for table in schema.TERM_TABLES:
            options = "content='', columnsize=0, detail=none, tokenize=ascii"
            self.rows(f"create virtual table {table} using fts5(words, {options})")
            self.rows(f"insert into {table} ({table}, rank) values ('automerge', 8)")  # Each commit makes a segment.

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        with self.unpinned():
            try:
                self.connection.execute(begin)
                self._heed(self.halted(), writing=begin != "begin")
                yield
                self.connection.execute("commit")
            finally:
                if self.connection.in_transaction:
                    self.connection.execute("rollback")


@contextmanager
def errors_as_damage() -> Iterator[None]:
    """Raises `Tampered` for SQL errors that mean a damaged database.

    SQLite reports a lost table or garbled text as it would a mistake in SQL. To a verifier, it is a finding.
    """
    try:
        yield
    except Unavailable as error:
        if isinstance(error.__cause__, apsw.SQLError | apsw.ConstraintError | apsw.MismatchError | apsw.TooBigError):
            raise Tampered(f"the ledger's database is damaged: {error.__cause__}") from None
        raise


def _explain(error: apsw.Error | UnicodeDecodeError) -> WhodidError:
    if isinstance(error, UnicodeDecodeError):
        return Tampered(f"the ledger's database is damaged: {error.object[:200].decode(errors='replace')}")
    if isinstance(error, apsw.CorruptError | apsw.NotADBError):
        return Tampered(f"the ledger's database is damaged: {error}")
    return Unavailable(f"the ledger's database failed: {error}")
