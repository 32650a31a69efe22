"""Worker processes: new interpreters that import one function and run it.

`multiprocessing` does not suit a library or a verifier. Its children run the caller's own script again, and import
from the current folder, which may be the one under audit.
"""

import gc
import importlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from whodid._core.errors import Unavailable

type Process = subprocess.Popen[bytes]

_PARENT_CHECK_SECONDS = 0.25
_NICENESS = 10
_ALLOCATIONS_PER_COLLECTION = 50_000
_REUSED_BYTES = 8 * 2**20


def start(main: Callable[..., None], *args: str, stdin: int, stdout: int | None = None) -> Process:
    """Runs `main(*args)` in a new process, which ignores Ctrl-C and exits if this one dies."""
    program = f"from {__name__} import _main; _main({main.__module__!r}, {main.__name__!r})"
    return subprocess.Popen(
        [sys.executable, "-P", "-c", program, *args],  # -P: the current folder is not on the import path.
        stdin=stdin,
        stdout=stdout,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        process_group=0,
    )


class Pool:
    """Runs module-level functions in up to `size` processes, started as they are needed.

    Each process calls `setup` first. If one dies, its call raises `Unavailable(if_died)` and the others go on.
    """

    def __init__(self, size: int, if_died: str, setup: Callable[[], None] | None = None) -> None:
        self._if_died, self._setup = if_died, setup
        self._threads = ThreadPoolExecutor(size)
        self._idle: queue.LifoQueue[Process] = queue.LifoQueue()

    def submit[T](self, function: Callable[..., T], *args: Any) -> Future[T]:
        return self._threads.submit(self._run, function, args)

    def close(self) -> None:
        """Cancels the calls that have not begun, and waits for the rest."""
        self._threads.shutdown(cancel_futures=True)
        while not self._idle.empty():
            _reap(self._idle.get())

    def _run(self, function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        request = pickle.dumps((self._setup, function, args))
        worker = self._take()
        assert worker.stdin and worker.stdout
        try:
            worker.stdin.write(request)
            worker.stdin.flush()
            result, error = pickle.load(worker.stdout)
        except Exception as cause:
            worker.kill()
            _reap(worker)
            raise Unavailable(self._if_died) from cause
        self._idle.put(worker)
        if error:
            raise error
        return result

    def _take(self) -> Process:
        with suppress(queue.Empty):
            while (worker := self._idle.get_nowait()).poll() is not None:
                _reap(worker)
            return worker
        return start(_serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def tune_memory() -> None:
    """For a process that runs long and is whodid's own. Imported objects are permanent, and work makes few cycles."""
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    # Once it has freed so large a block, glibc reuses memory up to that size, where it would map new pages for each
    # large message. See M_MMAP_THRESHOLD in mallopt(3).
    bytes(_REUSED_BYTES)


def become_helper() -> None:
    """For workers whose parent does the part that cannot be shared out: where cores are few, that goes first."""
    tune_memory()
    if sys.platform != "win32":
        os.nice(_NICENESS)


def _reap(worker: Process) -> None:
    """Closes a worker's input, which ends it, and waits."""
    with suppress(BrokenPipeError):
        worker.communicate()


def _main(module: str, function: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with, args=(os.getppid(),), daemon=True).start()
    getattr(importlib.import_module(module), function)(*sys.argv[1:])


def _exit_with(parent: int) -> None:
    """An idle worker sees its input close. This ends one that is busy, or waiting for a lock."""
    while os.getppid() == parent:
        time.sleep(_PARENT_CHECK_SECONDS)
    os._exit(0)


def _serve() -> None:
    """Answers a `Pool`'s calls until its input closes."""
    requests, replies, sys.stdout = sys.stdin.buffer, open(os.dup(1), "wb"), sys.stderr  # noqa: SIM115
    is_first = True
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError), replies:
        while True:
            setup, function, args = pickle.load(requests)
            if setup and is_first:
                setup()
            is_first = False
            replies.write(_outcome(function, args))
            replies.flush()
            del args  # They may be large, and the next call may be far off.


def _outcome(function: Callable[..., Any], args: tuple[Any, ...]) -> bytes:
    try:
        return pickle.dumps((function(*args), None))
    except Exception as error:
        return pickle.dumps((None, error))
