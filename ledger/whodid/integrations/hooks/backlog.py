"""The steps that wait to be logged: on disk and in order, so that neither an outage nor a kill loses one."""

import threading
import time
from collections import deque
from concurrent.futures import Future
from pathlib import Path

from whodid._core import limits
from whodid._core.errors import Malformed, Tampered, TooLarge, Unavailable
from whodid._system.warning import log, warn_once
from whodid.integrations.hooks.installation import SealedFiles, Terms
from whodid.integrations.hooks.steps import Step, Verdict, denial

_RETRY_SECONDS = 1
_STALLED_SECONDS = 1


class Backlog:
    def __init__(self, home: Path, terms: Terms) -> None:
        self._home, self._terms, self._files = home, terms, SealedFiles(home, "backlog")
        self._sizes = {name: (self._files.folder / name).stat().st_size for name in self._files.names()}
        self._bytes = sum(self._sizes.values())
        self._waiting = deque(self._sizes)
        self._verdicts: dict[str, Future[Verdict]] = {}
        self._added = threading.Condition()
        self._progress, self._away = time.monotonic(), False

    def __len__(self) -> int:
        return len(self._waiting)

    def is_stalled(self) -> bool:
        return self._away or time.monotonic() - self._progress > _STALLED_SECONDS

    def add(self, step: Step) -> Future[Verdict]:
        """Returns once the step is on disk. While the ledger is away, its verdict raises `Unavailable`."""
        with self._added:
            if self._bytes > limits.SPOOL_BYTES:
                raise TooLarge(f"over {limits.SPOOL_BYTES:,} bytes wait for the ledger in {self._files.folder}")
            name = f"{int(self._waiting[-1]) + 1 if self._waiting else time.time_ns():020}"
            self._sizes[name] = self._files.save(name, step)
            self._bytes += self._sizes[name]
            if not self._waiting:
                self._progress = time.monotonic()
            self._waiting.append(name)
            self._verdicts[name] = verdict = Future[Verdict]()
            self._added.notify()
        return verdict

    def deliver(self) -> None:
        """Logs each step as it comes, for ever."""
        from whodid.integrations.hooks.recorder import Recorder  # Slow to load, and the agent need not wait for it.

        recorder = Recorder(self._home, self._terms)
        while True:
            with self._added:
                self._added.wait_for(lambda: self._waiting)
                name = self._waiting[0]
            try:
                verdict = recorder.record(self._files.load(name, Step), name)
            except (Unavailable, Tampered, OSError) as error:
                self._wait_out(error)
                continue
            except Exception as error:  # One bad step must not hold up the rest.
                log.error("a step was not logged: %s", error, exc_info=not isinstance(error, Malformed))
                verdict = denial(error)
            self._files.remove(name)
            with self._added:
                self._waiting.popleft()
                self._bytes -= self._sizes.pop(name)
                self._progress, self._away = time.monotonic(), False
                if waiter := self._verdicts.pop(name, None):
                    waiter.set_result(verdict)

    def _wait_out(self, error: Exception) -> None:
        warn_once(f"steps wait in {self._files.folder}: {error}")
        with self._added:
            self._away = True
            while self._verdicts:
                self._verdicts.popitem()[1].set_exception(Unavailable(f"the ledger is away: {error}"))
            self._added.wait(_RETRY_SECONDS)
