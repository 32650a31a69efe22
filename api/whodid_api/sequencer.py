"""The queue of events that wait for a commit. They are written in another process, so HTTP never holds them up."""

import asyncio
import socket
import time
from collections import deque
from pathlib import Path
from typing import NamedTuple

from whodid._core import limits
from whodid._core.errors import Malformed, Unavailable, WhodidError
from whodid._core.log.checkpoint import Checkpoint
from whodid._core.receipt import Receipt
from whodid._ledger.ledger import Checked
from whodid._system import processes
from whodid_api import committer
from whodid_api.channel import Frames, Request, encode, frame
from whodid_api.monitor import Monitor

type Committed = tuple[list[Receipt | WhodidError], Checkpoint]

_PROBE_SECONDS = 0.5


class _Waiting(NamedTuple):
    lines: list[bytes]
    since: float
    future: asyncio.Future[Committed]


class Sequencer(asyncio.Protocol):
    """Owns the process that writes, and starts another if it dies. Call it from the event loop."""

    def __init__(self, folder: Path, monitor: Monitor) -> None:
        self._folder, self._monitor, self._loop = folder, monitor, asyncio.get_running_loop()
        self._waiting: deque[_Waiting] = deque()
        self._unsent: list[Request] = []
        self._unsent_events = 0
        self._answered = time.monotonic()
        self._transport: asyncio.Transport | None = None

    async def start(self) -> None:
        """Raises if the ledger cannot sign."""
        await self._spawn()
        try:
            await self.append([], [])
        except BaseException:
            await self._stop()
            raise
        self._watching = asyncio.create_task(self._watch())

    async def close(self) -> None:
        """Finishes what is queued."""
        self._watching.cancel()
        await self._stop()

    @property
    def alive(self) -> bool:
        return not self._watching.done()

    @property
    def stalled(self) -> bool:
        began = max(self._waiting[0].since, self._answered) if self._waiting else None
        return began is not None and time.monotonic() - began > limits.STALLED_SECONDS

    def append(self, lines: list[bytes], checked: list[Checked], since: int | None = None) -> asyncio.Future[Committed]:
        """Queues lines for the next commit. With `since`, each receipt gets its proofs."""
        if self._transport is None or self.stalled:
            raise Unavailable("the ledger's store is not answering; nothing was logged")
        if not self._unsent:  # All that arrive in this turn of the loop share a message, and so a commit.
            self._loop.call_soon(self._send)
        self._unsent.append((lines, checked, since))
        self._unsent_events += len(lines)
        if self._unsent_events >= limits.BATCH_EVENTS:
            self._send()
        self._waiting.append(waiting := _Waiting(lines, time.monotonic(), self._loop.create_future()))
        return waiting.future

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        for message in self._frames.feed(data):
            self._deliver(committer.decode_reply(message))

    def connection_lost(self, _: Exception | None) -> None:
        self._transport = None
        self._send()
        if self._waiting or not self._stopping:
            error = Unavailable("the process that writes has died; post the same events again to learn their end")
            self._deliver((len(self._waiting), error))

    async def _spawn(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = processes.start(committer.run, str(self._folder), stdin=theirs.fileno())
        self._frames, self._stopping = Frames(), False
        await self._loop.create_unix_connection(lambda: self, sock=ours)

    async def _stop(self) -> None:
        self._stopping = True
        if self._transport:
            self._send()
            self._transport.write(frame(b""))
        await asyncio.to_thread(self._process.wait)

    def _send(self) -> None:
        requests, self._unsent, self._unsent_events = self._unsent, [], 0
        if requests and self._transport and not self._transport.is_closing():  # Or `connection_lost` answers them.
            self._transport.write(frame(encode(requests)))

    def _deliver(self, reply: committer.Reply) -> None:
        count, outcome = reply
        self._answered = time.monotonic()
        group = [self._waiting.popleft() for _ in range(count)]
        if isinstance(outcome, WhodidError):
            self._monitor.failed(outcome)
        else:
            self._monitor.committed(outcome)
        end = 0
        for lines, _, future in group:
            start, end = end, end + len(lines)
            if future.done():
                continue
            if isinstance(outcome, WhodidError):
                # What is malformed here is the folder, so the events may be posted again. Their own faults are results.
                future.set_exception(Unavailable(str(outcome)) if lines and isinstance(outcome, Malformed) else outcome)
            else:
                future.set_result((outcome.results[start:end], outcome.checkpoint))

    async def _watch(self) -> None:
        """Probes the store while idle, restarts a dead writer, and times out requests."""
        while True:
            await asyncio.sleep(_PROBE_SECONDS)
            if self._transport is None:
                await asyncio.to_thread(self._process.wait)
                await self._spawn()
            now = time.monotonic()
            if self._transport and not self._waiting and now - self._answered > _PROBE_SECONDS / 2:
                self.append([], []).cancel()
            for _, since, future in self._waiting:
                if now - since > limits.COMMIT_SECONDS and not future.done():
                    error = Unavailable("the commit is taking too long; post the same events again to learn its end")
                    future.set_exception(error)
