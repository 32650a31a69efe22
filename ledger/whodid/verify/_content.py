"""Checks stored attachments against their events, and rebuilds their search index. Other processes do most of it."""

import os
from collections import deque
from concurrent.futures import Future
from functools import cache
from pathlib import Path

from whodid._core import limits
from whodid._core.content import people
from whodid._core.content.masked import is_masked
from whodid._core.errors import Malformed
from whodid._core.events.fields import Payload
from whodid._core.evidence.report import BadEntry
from whodid._store.folder import Folder
from whodid._store.sqlite import Sqlite
from whodid._store.vault import Vault
from whodid._system.processes import Pool, become_helper

type Job = list[tuple[int, bytes, Payload | None]]
"""Entries' indexes, each with its attachment and its event's payload."""
type Terms = list[tuple[int, str]]

_READERS = min(os.cpu_count() or 1, 4)  # More would only wait for the index.
_READ_IN_PLACE = 2 * limits.MIB  # Starting a process costs as much as reading this.
_JOB_BYTES = limits.MIB // 2
_BACKLOG = 16


class ContentCheck:
    """Takes attachments in order. With an `index`, it adds their terms to that database, inside its transaction."""

    def __init__(self, folder: Folder, index: Sqlite | None) -> None:
        self._folder, self._index = folder, index
        self._pool = Pool(_READERS, "a process that was checking content died", become_helper)
        self._job: Job = []
        self._running: deque[Future[Terms]] = deque()
        self._bytes = self._job_from = 0
        self.opened = self.masked = 0

    def add(self, index: int, packed: bytes, payload: Payload | None) -> None:
        """May raise `BadEntry` for an earlier one."""
        self.opened += 1
        self.masked += is_masked(packed)
        self._job.append((index, packed, payload))
        self._bytes += len(packed)
        if self._bytes - self._job_from >= _JOB_BYTES:
            self._submit()

    def settle(self) -> None:
        """Waits for all that were added. Raises `BadEntry` at the first that is not its event's."""
        self._submit()
        self._collect(0)

    def close(self) -> None:
        self._pool.close()

    def _submit(self) -> None:
        job, self._job, self._job_from = self._job, [], self._bytes
        if self._index is None or self._bytes <= _READ_IN_PLACE:  # Finding the terms is most of the work.
            self._keep(_check(self._folder.vault, job, self._index is not None))
        elif job:
            self._running.append(self._pool.submit(_check_elsewhere, self._folder.path.absolute(), job))
            self._collect(_BACKLOG)

    def _collect(self, leaving: int) -> None:
        while self._running and (len(self._running) > leaving or self._running[0].done()):
            self._keep(self._running[0].result())  # One that raises stays first, and so is raised again.
            self._running.popleft()

    def _keep(self, found: Terms) -> None:
        if self._index:
            self._index.add_terms("content_terms", found)


def _check(vault: Vault, job: Job, with_terms: bool) -> Terms:
    found = []
    for index, packed, payload in job:
        try:
            attachment = vault.verified(packed, payload)
            if not is_masked(packed):
                people.require_signed(attachment, getattr(payload, "on_behalf_of", None))
        except Malformed as error:
            raise BadEntry(index, str(error)) from None
        if with_terms:
            found.append((index, vault.terms_of(attachment)))
    return found


def _check_elsewhere(path: Path, job: Job) -> Terms:
    return _check(_folder(path).vault, job, True)


_folder = cache(Folder)
