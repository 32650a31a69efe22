"""What one node sends to the node that writes: events that it has checked, over that node's own port.

It is one long HTTP request, whose body and reply are both streams of messages. So an event never waits for an earlier
one's answer, and joins the writer's next commit as if it had been posted there.

Each message is sealed with the election's cipher, so nothing rests on TLS or on the network. A request is bound to the
node that it is for, and an answer to its request. One that is replayed only posts the same events again.
"""

import asyncio
import ssl
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import Self

from blake3 import blake3
from msgspec import msgpack

from whodid._core import limits
from whodid._core.errors import Unavailable, WhodidError
from whodid._core.log.checkpoint import Checkpoint
from whodid._core.receipt import Receipt
from whodid._ledger.ledger import Checked
from whodid._store.vault import Cipher
from whodid_api.channel import LENGTH_BYTES, Request, decode_requests, encode, frame, with_errors
from whodid_api.election import Election, Node
from whodid_api.sequencer import Committed

PATH = "/v1/nodes/{node}"

_MESSAGE_BYTES = 2 * limits.BATCH_BYTES
_decode_reply = msgpack.Decoder(list[tuple[list[Receipt | str], Checkpoint]]).decode


class Peer:
    """A connection to the node that writes. Answers come in the order of their messages."""

    def __init__(self, node: Node, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._node, self._reader, self._writer = node, reader, writer
        self._sent: deque[tuple[Cipher, bytes]] = deque()
        self._accepted = False
        path = PATH.format(node=node.id)
        writer.write(f"POST {path} HTTP/1.1\r\nhost: whodid\r\ntransfer-encoding: chunked\r\n\r\n".encode())

    @classmethod
    async def connect(cls, node: Node) -> Self:
        tls = None
        if node.tls:  # Its certificate names the service and not this address. The seal says who it is.
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        return cls(node, *await asyncio.open_connection(node.host, node.port, ssl=tls))

    def send(self, cipher: Cipher, requests: list[Request]) -> None:
        sealed = cipher.seal(encode(requests), self._node.id.encode())
        self._sent.append((cipher, blake3(sealed).digest()))
        if not self._writer.is_closing():  # Otherwise `receive` raises.
            self._writer.write(b"%x\r\n%b\r\n" % (LENGTH_BYTES + len(sealed), frame(sealed)))

    async def receive(self) -> list[Committed]:
        """The answers to one message, which come as one chunk (RFC 9112, section 7.1)."""
        if not self._accepted:
            status = (await self._reader.readuntil(b"\r\n\r\n")).splitlines()[0]
            if not status.startswith(b"HTTP/1.1 200 "):
                raise Unavailable(f"it answered {status[:80]!r}")
            self._accepted = True
        if not (0 < (size := int(await self._reader.readline() or b"0", 16)) <= _MESSAGE_BYTES and self._sent):
            raise Unavailable("it ended the connection")
        cipher, digest = self._sent.popleft()
        answers = _decode_reply(cipher.unseal((await self._reader.readexactly(size + 2))[:-2], digest))
        return [(with_errors(results), checkpoint) for results, checkpoint in answers]

    def close(self) -> None:
        self._writer.transport.abort()


async def answer(
    election: Election,
    body: AsyncIterator[bytes],
    append: Callable[[list[bytes], list[Checked], int | None], Awaitable[Committed]],
    reply: Callable[[bytes], Awaitable[None]],
) -> None:
    """The writer's side. At any fault it just stops, and the other node writes what is unanswered."""
    pending: asyncio.Queue[tuple[Cipher, bytes, asyncio.Future[list[Committed]]]] = asyncio.Queue()

    async def take() -> None:
        with suppress(ValueError, TimeoutError, WhodidError):
            async for sealed in _messages(body):
                cipher = election.cipher
                commits = [append(*one) for one in decode_requests(cipher.unseal(sealed, election.id.encode()))]
                pending.put_nowait((cipher, blake3(sealed).digest(), asyncio.gather(*commits)))

    taking = asyncio.create_task(take())
    taking.add_done_callback(lambda _: pending.shutdown())
    try:
        with suppress(asyncio.QueueShutDown, WhodidError):
            while True:
                cipher, digest, commits = await pending.get()
                await reply(cipher.seal(encode(await commits), digest))
    finally:
        taking.cancel()
        while not pending.empty():
            pending.get_nowait()[2].add_done_callback(asyncio.Future.exception)  # Or asyncio would log each.


async def _messages(body: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    buffer = bytearray()
    while True:
        async with asyncio.timeout(limits.FORWARD_SECONDS):
            while len(buffer) < (end := LENGTH_BYTES + int.from_bytes(buffer[:LENGTH_BYTES])):
                if end > _MESSAGE_BYTES or (part := await anext(body, None)) is None:
                    return
                buffer += part
        yield bytes(buffer[LENGTH_BYTES:end])
        del buffer[:end]
