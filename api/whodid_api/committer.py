"""The process that writes. Group commit: whatever arrives during one commit shares the next, and its one sync."""

import logging
import os
import pickle
import signal
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from typing import NamedTuple

from msgspec import msgpack

from whodid._core import limits
from whodid._core.errors import WhodidError
from whodid._core.log.checkpoint import Checkpoint
from whodid._core.receipt import Receipt, Submission
from whodid._ledger.ledger import Ledger, merge, read_lines
from whodid._store.folder import OBJECTION
from whodid._system.processes import tune_memory
from whodid_api import logs
from whodid_api.channel import Frames, Request, decode_requests, encode, frame, with_errors

_READ_BYTES = 256 * limits.KIB


class Commit(NamedTuple):
    results: list[Receipt | WhodidError]
    """For the lines of all the requests, in order."""
    checkpoint: Checkpoint
    seconds: float


type Reply = tuple[int, Commit | WhodidError]
"""How many requests it answers, oldest first, and how their commit ended."""

_decode_reply = msgpack.Decoder(tuple[int, tuple[list[Receipt | str], Checkpoint, float] | bytes]).decode


def decode_reply(message: bytes) -> Reply:
    count, outcome = _decode_reply(message)
    if isinstance(outcome, bytes):
        return count, pickle.loads(outcome)
    return count, Commit(with_errors(outcome[0]), *outcome[1:])


def _encode_reply(count: int, outcome: Commit | WhodidError) -> bytes:
    """A failure goes whole, with any evidence that it holds. Nothing but the server can reach this socket."""
    return encode((count, outcome if isinstance(outcome, Commit) else pickle.dumps(outcome)))


def run(folder: str) -> None:
    """Answers requests on its standard input, which is a socket, until it is sent an empty message."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A service manager signals every process, and draining needs this.
    logs.install()
    tune_memory()
    frames, signing = Frames(), False
    with socket.socket(fileno=os.dup(0)) as channel, ExitStack() as stack:
        ledger = cache(lambda: stack.enter_context(Ledger(folder)))  # If it cannot be opened, that is the answer.
        try:
            while group := _gather(channel, frames):
                if requests := [one for one in group if one is not None]:
                    outcome = _attempt(ledger, requests, signing)
                    signing = isinstance(outcome, Commit)
                    channel.sendall(frame(_encode_reply(len(requests), outcome)))
                if group[-1] is None:
                    return
        except ConnectionError:
            os._exit(0)  # The server has died.


def _gather(channel: socket.socket, frames: Frames) -> list[Request | None]:
    """Waits for one request, and takes with it those that have begun to arrive."""
    group: list[Request | None] = []
    events = 0
    while events < limits.COMMIT_EVENTS:
        try:
            data = channel.recv(_READ_BYTES, socket.MSG_DONTWAIT if group and not frames.unfinished else 0)
        except BlockingIOError:
            break
        if not data:
            raise ConnectionResetError
        for message in frames.feed(data):
            for request in decode_requests(message) if message else [None]:
                group.append(request)
                events += len(request[0]) if request else limits.COMMIT_EVENTS
    return group


def _attempt(ledger: Callable[[], Ledger], requests: list[Request], signing: bool) -> Commit | WhodidError:
    try:
        return _commit(ledger(), requests, signing)
    except WhodidError as error:
        return error
    except Exception as error:
        logging.getLogger("whodid").exception("a commit failed unexpectedly")
        return WhodidError(f"the commit failed with {type(error).__name__}")


def _commit(ledger: Ledger, requests: list[Request], signing: bool) -> Commit:
    began, folder = time.perf_counter(), ledger.folder
    read = [one for request in requests for one in read_lines(*request)]
    # An idle node on a shared store commits nothing, which keeps its high-water checkpoint up with the others': any
    # node can then notice that a failover lost entries. With a store of its own, looking is enough.
    if not read and signing and not folder.store and not (folder.path / OBJECTION).exists():
        with ledger.view() as view:
            return Commit([], view.checkpoint, 0)
    results, checkpoint = ledger.writer.append([one for one in read if isinstance(one, Submission)])
    return Commit(merge(read, results), checkpoint, time.perf_counter() - began)
