"""Running the service."""

import asyncio
import logging
import os
import resource
import socket
import ssl
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import uvicorn
import uvloop

from whodid._admin.operations.settings import ServiceSettings
from whodid._core import limits
from whodid._core.errors import Malformed, Unavailable
from whodid._system.processes import tune_memory
from whodid_api import logs
from whodid_api.app import create_app
from whodid_api.connections import Connection, ConnectionLimiter

_BACKLOG = 2048
_FINISH_SECONDS, _STOP_SECONDS = 20, 28  # Orchestrators commonly allow 30 before they kill.


def serve(folder: Path, settings: ServiceSettings, announce: Callable[[str], None]) -> None:
    """Serves until signalled. `announce` gets the URL once the ledger has signed and connections are being taken."""
    tls, app = settings.tls(), create_app(folder, settings)
    config = uvicorn.Config(
        app,
        lifespan="off",  # It runs below, where a failure is an error with a cause rather than a traceback.
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=settings.behind_proxy,
        forwarded_allow_ips="*",
        timeout_keep_alive=limits.IDLE_SECONDS,
        timeout_lame_duck=settings.drain_seconds,
        timeout_graceful_shutdown=_FINISH_SECONDS,
    )

    async def run(listener: socket.socket) -> None:
        async with app.router.lifespan_context(app) as state:
            shared = dict(state or {})
            if forwarder := shared["service"].forwarder:
                forwarder.election.listening = (*listener.getsockname()[:2], tls is not None)
            tune_memory()
            await Server(config, listener, tls, shared, announce).serve()

    logs.install()
    with _listen(settings) as listener:
        uvloop.run(run(listener))


def _listen(settings: ServiceSettings) -> socket.socket:
    family, address = settings.address()
    try:
        listener = socket.create_server(address, family=family, backlog=_BACKLOG)
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise Malformed(f"cannot listen on {settings.host} port {settings.port}: {cause}") from None
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # Linux alone. Each accepted connection inherits it.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, limits.SEND_SECONDS * 1000)
    return listener


def _most_connections() -> int:
    """Half of the open files that the process may have: the store, the workers and TLS handshakes need the rest."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * limits.CONNECTIONS if hard == resource.RLIM_INFINITY else min(2 * limits.CONNECTIONS, hard)
    if 0 < soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return wanted // 2


class Server(uvicorn.Server):
    """Holds connections to the limits on their number, their headers and their pace."""

    def __init__(
        self,
        config: uvicorn.Config,
        listener: socket.socket,
        tls: ssl.SSLContext | None,
        state: dict[str, Any],
        announce: Callable[[str], None],
    ) -> None:
        super().__init__(config)
        self._listener, self._tls, self._state, self._announce = listener, tls, state, announce
        self._limiter = ConnectionLimiter(_most_connections())

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        """Listens by itself, because uvicorn has no limit on the time of a TLS handshake."""
        await super().startup([])
        listening = asyncio.get_running_loop().create_server(
            self._connection,
            sock=self._listener,
            backlog=_BACKLOG,
            ssl=self._tls,
            ssl_handshake_timeout=limits.HEADER_SECONDS if self._tls else None,
        )
        self.servers.append(await listening)
        host, port, *_ = self._listener.getsockname()
        self._announce(f"{'https' if self._tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}")

    async def on_tick(self, counter: int) -> bool:
        if counter % 10 == 0:
            self._limiter.drop_overdue()
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if service := self._state.get("service"):
            service.draining = True
        last_resort = threading.Timer(self.config.timeout_lame_duck + _STOP_SECONDS, _abandon)
        last_resort.daemon = True
        last_resort.start()
        await super().shutdown()
        self._captured_signals.clear()  # uvicorn would raise them again, and end the process before the ledger closes.

    def _connection(self) -> Connection:
        connection = Connection(self.config, self.server_state, self._state)
        connection.limiter = self._limiter
        return connection


def _abandon() -> None:
    """Exits at once. That is as safe as a crash: everything that has a receipt is on disk."""
    logs.log("stopping with work unfinished", logging.ERROR)
    os._exit(Unavailable.exit_code)
