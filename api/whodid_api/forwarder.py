"""Passing events to the node that writes. Whenever that fails, this node writes them itself."""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, closing, suppress

from whodid._core import limits
from whodid._core.errors import WhodidError
from whodid._ledger.ledger import Checked
from whodid._store.folder import Folder
from whodid_api.channel import Request
from whodid_api.election import ROUND_SECONDS, Election, Node
from whodid_api.logs import log
from whodid_api.peer import Peer
from whodid_api.sequencer import Committed, Sequencer

type _Answer = asyncio.Future[Committed | None]
"""None means that this node must write the events itself."""


class Forwarder:
    """Stands before the sequencer of a node on a shared store. Call it from the event loop."""

    def __init__(self, folder: Folder, store: str, sequencer: Sequencer, unready: Callable[[], str | None]) -> None:
        self.election = Election(folder, store)
        self.writer: Node | None = None
        self._sequencer, self._unready = sequencer, unready
        self._peer: Peer | None = None
        self._unsent: list[Request] = []
        self._waiting: deque[_Answer] = deque()
        self._closing = asyncio.Event()
        self._said: tuple[str, Node] | None = None

    @property
    def is_writer(self) -> bool:
        return self.writer is not None and self.writer.id == self.election.id

    @property
    def connected(self) -> bool:
        return self._peer is not None

    async def append(self, lines: list[bytes], checked: list[Checked], since: int | None = None) -> Committed:
        """As `Sequencer.append`. If the writer logged an event and its reply was lost, that comes back a duplicate."""
        if self._peer:
            if not self._unsent:  # All that arrive in this turn of the loop share a message.
                asyncio.get_running_loop().call_soon(self._send)
            self._unsent.append((lines, checked, since))
            future: _Answer = asyncio.Future()
            self._waiting.append(future)
            if committed := await future:
                return committed
        return await self._sequencer.append(lines, checked, since)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        with closing(self.election):
            electing = asyncio.create_task(self._elect())
            try:
                yield
            finally:
                self._closing.set()
                await electing

    async def _elect(self) -> None:
        """Holds rounds of the election, and keeps a connection to the winner."""
        link: asyncio.Task[None] | None = None
        while not self._closing.is_set():
            was = self.writer
            try:
                self.writer = await asyncio.to_thread(self.election.round, fit=self._unready() is None)
            except WhodidError:  # The sequencer meets the same fault, and reports it.
                self.writer = None
            if link and self.writer != was:
                link.cancel()
                await asyncio.wait([link])
            if self.writer and self.is_writer:
                self._say("writing for all nodes", self.writer)
            elif self.writer and (link is None or link.done()):
                link = asyncio.create_task(self._forward_to(self.writer))
            self._send()  # Even if empty, so that each end can tell that the other is there.
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), ROUND_SECONDS)
        if link:
            link.cancel()

    async def _forward_to(self, node: Node) -> None:
        try:
            with ExitStack() as stack:
                async with asyncio.timeout(limits.FORWARD_SECONDS):
                    peer = stack.enter_context(closing(await Peer.connect(node)))
                    peer.send(self.election.cipher, [])  # No event waits for a node that has never answered.
                    await peer.receive()
                self._peer = peer
                self._say("forwarding", node)
                while True:
                    async with asyncio.timeout(limits.FORWARD_SECONDS):
                        answers = await peer.receive()
                    for committed in answers:
                        self._release(committed)
        except (OSError, EOFError, asyncio.LimitOverrunError, ValueError, WhodidError) as error:
            self._say("cannot forward", node, logging.WARNING, detail=str(error) or type(error).__name__)
        finally:
            self._peer, self._unsent = None, []
            while self._waiting:
                self._release(None)

    def _send(self) -> None:
        if self._peer:
            requests, self._unsent = self._unsent, []
            self._peer.send(self.election.cipher, requests)

    def _release(self, committed: Committed | None) -> None:
        future = self._waiting.popleft()
        if not future.done():
            future.set_result(committed)

    def _say(self, change: str, node: Node, level: int = logging.INFO, **fields: str) -> None:
        if (change, node) != self._said:
            self._said = change, node
            log(change, level, host=node.host, port=node.port, **fields)
