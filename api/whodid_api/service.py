"""What the routes share: one ledger, its sequencer and its worker processes."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

from anyio import to_thread
from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.requests import ClientDisconnect

from whodid._admin.operations.settings import ServiceSettings
from whodid._core import limits
from whodid._core.errors import Malformed, TooLarge, Unauthenticated, Unavailable, WhodidError
from whodid._ledger import queries
from whodid._ledger.ledger import Checked, Ledger
from whodid._store.folder import postgres
from whodid_api import workers
from whodid_api.connections import ARRIVED
from whodid_api.forwarder import Forwarder
from whodid_api.monitor import Monitor
from whodid_api.sequencer import Committed, Sequencer

_QUERY_PROCESSES, _QUICK_THREADS, _OTHER_THREADS = 4, 4, 12
_CHECKED_IN_PLACE_BYTES = 12_000  # Checking less than this costs less than a trip to another process.
_CHECKED_TOGETHER = 500


class Service:
    def __init__(self, ledger: Ledger, settings: ServiceSettings, monitor: Monitor) -> None:
        self.ledger, self.settings, self.monitor, self.metrics = ledger, settings, monitor, monitor.metrics
        self.local = settings.is_local()
        self.draining = False
        if settings.replica:
            if ledger.folder.store is None:
                raise Malformed("--replica is for a ledger in PostgreSQL, and this one is in SQLite")
            postgres(settings.replica)  # Refuses a malformed URL now, without connecting.
        self.sequencer = Sequencer(ledger.folder.path, monitor)
        folder, self.forwarder = ledger.folder, None
        if folder.store:
            self.forwarder = Forwarder(folder, folder.store, self.sequencer, self.unready)
        self._checkers = workers.Workers(min(os.cpu_count() or 1, 4))
        self._answerers = workers.Workers(_QUERY_PROCESSES)
        self._bytes_in_flight = self._queries = self._queued = self._queued_bytes = 0
        # Each thread may hold a connection to the store. Those for quick queries are kept apart, for agents.
        self._quick = ThreadPoolExecutor(_QUICK_THREADS)
        to_thread.current_default_thread_limiter().total_tokens = _OTHER_THREADS
        for name, meaning, read in (
            ("ready", "1 while this node can sign", lambda: self.unready() is None),
            ("queued_events", "Events that wait for a commit", lambda: self._queued),
            ("queued_bytes", "Their size", lambda: self._queued_bytes),
            ("queued_queries", "Long queries that wait or run", lambda: self._queries),
        ):
            self.metrics.gauge(name, meaning).set_function(read)

    def unready(self) -> str | None:
        """Why this node should get no traffic. Being busy is no reason: that would only pass the load on."""
        if self.draining:
            return "draining"
        return "stalled" if self.sequencer.stalled else "disk_full" if self.monitor.disk_full else self.monitor.failure

    async def post(self, lines: list[bytes], since: int | None = None) -> Committed:
        """Counts the lines from before their signatures are checked until they are answered, or turns them away.

        Batches may fill only part of the room, so that an agent's single event passes during a bulk load.
        """
        events, size = len(lines), sum(map(len, lines))
        share = 1 if events == 1 and size <= 2 * limits.EVENT_BYTES else 0.8
        if (
            self._queued + events > share * limits.QUEUED_EVENTS
            or self._queued_bytes + size > share * limits.QUEUED_BYTES
        ):
            self.metrics.unlogged.labels("overloaded").inc(events)
            raise Unavailable("the ledger is overloaded; nothing was logged")
        self._queued += events
        self._queued_bytes += size
        try:
            checked = self.ledger.prepare_lines(lines) if size <= _CHECKED_IN_PLACE_BYTES else await self._check(lines)
            if events == 1 and isinstance(error := checked[0], WhodidError) and since is not None:
                self.metrics.unlogged.labels(error.code).inc()
                raise error  # Anyone can send these, so they cost no commit.
            return await (self.forwarder or self.sequencer).append(lines, checked, since)
        finally:
            self._queued -= events
            self._queued_bytes -= size

    async def ask(self, query: str, token: str | None, parameters: dict[str, Any]) -> bytes:
        """A query's JSON, as the bearer of `token` may see it. What agents act on never comes from a replica."""
        if query in queries.QUICK:
            return await asyncio.wrap_future(self._quick.submit(workers.answer, self.ledger, query, token, parameters))
        if self._queries >= limits.QUEUED_QUERIES:
            raise Unavailable("too many queries are waiting")
        self._queries += 1
        try:
            folder, replica = str(self.ledger.folder.path), self.settings.replica
            return await self._answerers.run(workers.answer_from, folder, query, token, parameters, replica)
        finally:
            self._queries -= 1

    async def body(self, request: Request, most: int) -> bytes:
        """A request's body, within limits on its size, its time, and all bodies being read together."""
        if request.scope.get(ARRIVED, most + 1) <= min(most, 2 * limits.EVENT_BYTES):
            return bytes((await request.receive()).get("body", b""))
        too_large = f"the body may be {most:,} bytes at most"
        if int(request.headers.get("content-length", 0)) > most:
            raise TooLarge(too_large)
        parts, size = [], 0
        try:
            async with asyncio.timeout(limits.BODY_SECONDS):
                async for part in request.stream():
                    parts.append(part)
                    size += len(part)
                    self._bytes_in_flight += len(part)
                    if size > most:
                        raise TooLarge(too_large)
                    # Small bodies always pass, so that large ones cannot lock agents out.
                    if size > 2 * limits.EVENT_BYTES and self._bytes_in_flight > limits.BODY_BYTES_IN_FLIGHT:
                        raise Unavailable("too many large bodies are arriving at once")
        except TimeoutError, ClientDisconnect:
            raise Malformed(f"the body did not arrive whole within {limits.BODY_SECONDS} seconds") from None
        finally:
            self._bytes_in_flight -= size
        return b"".join(parts)

    def close(self) -> None:
        self._quick.shutdown(cancel_futures=True)
        self._checkers.close()
        self._answerers.close()

    async def _check(self, lines: list[bytes]) -> list[Checked]:
        folder, starts = str(self.ledger.folder.path), range(0, len(lines), _CHECKED_TOGETHER)
        parts = [self._checkers.run(workers.check, folder, lines[at : at + _CHECKED_TOGETHER]) for at in starts]
        return [checked for part in await asyncio.gather(*parts) for checked in part]


async def service_of(request: Request) -> Service:
    service: Service = request.scope["state"]["service"]
    return service


bearer = HTTPBearer(bearerFormat="JWS", description="A `whodid-auth+jws` by an enrolled key", auto_error=False)


async def token_of_request(given: Annotated[HTTPAuthorizationCredentials | None, Depends(bearer)]) -> str:
    """The bearer token, not yet checked: `Ledger.view(token)` and `Service.ask` do that."""
    if given is None:
        raise Unauthenticated("this needs `Authorization: Bearer` and a token signed by an enrolled key")
    return given.credentials


Served = Annotated[Service, Depends(service_of)]
Token = Annotated[str, Depends(token_of_request)]
