"""The resident process behind the hooks of one installation. It runs in that installation's private folder.

A hook starts it. It stops when it has been idle for a while, or when the hooks are removed or installed again.
"""

__lazy_modules__ = ["whodid.integrations.local"]

import contextlib
import json
import logging
import os
import socket
import sys
import threading
import time
from concurrent.futures import Future, wait
from pathlib import Path

import msgspec

from whodid._core import limits
from whodid._core.coding.tools import file_written_by, mcp_name
from whodid._core.errors import Malformed, Unavailable, WhodidError
from whodid._system import files
from whodid._system.warning import log
from whodid.integrations.hooks import clients, relay
from whodid.integrations.hooks.backlog import Backlog
from whodid.integrations.hooks.capture import Capture
from whodid.integrations.hooks.installation import TERMS, Terms
from whodid.integrations.hooks.steps import Step, Verdict, denial
from whodid.integrations.local import note_call

LOCK = "helper.pid"
IDLE_SECONDS = 300
VERDICT_SECONDS = 10
_BUSY_SECONDS = 3600
"""How long it stays, with no events, for a running command or for a ledger that is away."""
_CATCH_UP_SECONDS = 1
_POLL_SECONDS = 0.5


class Helper:
    def __init__(self, home: Path) -> None:
        self._home, self._installed = home, (home / TERMS).read_bytes()
        self._terms = terms = msgspec.json.decode(self._installed, type=Terms)
        os.environ["XDG_STATE_HOME"] = terms.state_home
        self._backlog, self._capture = Backlog(home, terms), Capture(terms.project, terms.ledger)
        self._capturing = threading.Lock()
        self._last_event = time.monotonic()

    def serve(self, listener: socket.socket) -> None:
        delivery = threading.Thread(target=self._backlog.deliver, daemon=True)
        delivery.start()
        listener.settimeout(_POLL_SECONDS)
        while delivery.is_alive() and not self._is_idle():
            self._take_inbox()
            try:
                connection = listener.accept()[0]
            except TimeoutError:
                connection = None
            if not self._is_current():  # The hook asks again, and so starts a helper under the new terms.
                break
            if connection:
                self._last_event = time.monotonic()
                threading.Thread(target=self._talk, args=(connection,), daemon=True).start()
        deadline = time.monotonic() + VERDICT_SECONDS
        while self._backlog and not self._backlog.is_stalled() and time.monotonic() < deadline:
            time.sleep(0.01)

    def _is_idle(self) -> bool:
        busy = self._backlog or self._capture.is_watching()
        return time.monotonic() - self._last_event > (_BUSY_SECONDS if busy else IDLE_SECONDS)

    def _is_current(self) -> bool:
        try:
            return (self._home / TERMS).read_bytes() == self._installed
        except OSError:
            return False

    def _take_inbox(self) -> None:
        """Events that a hook left when no helper answered it."""
        for path in sorted((self._home / relay.INBOX).glob("[0-9]*")):
            try:
                if step := self._read(path.name, path.read_bytes())[1]:
                    self._keep(step)
            except Exception as error:  # Left in place, it would stop every later helper too.
                log.error("an event was not logged: %s", error, exc_info=not isinstance(error, WhodidError))
            path.unlink()

    def _talk(self, connection: socket.socket) -> None:
        with contextlib.suppress(OSError), connection, connection.makefile("rb") as stream:
            request, data = stream.readline(100).decode().strip(), stream.read(limits.HOOK_PAYLOAD_BYTES)
            step = None
            try:
                adapter, step = self._read(request, data)
                verdict = self._handle(step) if step else Verdict()
                answer = adapter.answer(verdict) if not step or step.kind == "before" else None
                reply = relay.ANSWER + (json.dumps(answer).encode() if answer else b"")
            except Exception as error:
                log.error("an event was not logged: %s", error, exc_info=not isinstance(error, WhodidError))
                reply = relay.FAILURE + str(error).encode(errors="replace")
            connection.sendall(reply + b"\0")
            connection.shutdown(socket.SHUT_WR)
            if step:
                with self._capturing:
                    self._capture.prepare(step)

    def _read(self, request: str, data: bytes) -> tuple[clients.Adapter, Step | None]:
        adapter, payload = clients.ADAPTERS[self._terms.client], clients.parse(data)
        if adapter is not clients.CURSOR and "cursor_version" in payload:  # Cursor runs Claude Code's hooks too.
            adapter = clients.CURSOR
            with contextlib.suppress(OSError):
                if Path(relay.__file__).name in Path(self._terms.project, adapter.settings).read_text():
                    return adapter, None
        step = clients.step_of(adapter, payload, request)
        if step is None and payload["hook_event_name"] in relay.GATES:
            raise Malformed(f"{payload['hook_event_name']} is not an event of {adapter.name}")
        return adapter, step

    def _keep(self, step: Step) -> Future[Verdict]:
        with self._capturing:
            self._capture.add_to(step)
            return self._backlog.add(step)

    def _handle(self, step: Step) -> Verdict:
        pending, verdict = self._keep(step), Verdict()
        if step.kind == "before" and self._terms.scope:
            verdict = self._await(step, pending)
        elif step.kind in ("prompt", "stop", "end") and not self._backlog.is_stalled():
            wait([pending], _CATCH_UP_SECONDS)  # So that a question asked after the turn sees all of it.
        if verdict.decision == "deny":
            with self._capturing:
                self._capture.forget(step.call)
        elif step.kind == "before" and (tool := mcp_name(step.tool)):
            path = file_written_by(step.tool, step.arguments)
            note_call(self._terms.ledger, tool, step.arguments, "write" if path else "call")
        return verdict

    def _await(self, step: Step, pending: Future[Verdict]) -> Verdict:
        try:
            return pending.result(VERDICT_SECONDS)
        except (TimeoutError, Unavailable) as error:
            verdict = denial(str(error) or "the ledger did not answer in time")
        # The ledger may yet accept the call, and must then learn that it did not run.
        ending = {"kind": "after", "key": f"{step.key}-denied", "response": verdict.reason, "ok": False}
        self._backlog.add(msgspec.structs.replace(step, **ending, approved=None))
        return verdict


def main() -> None:
    os.umask(0o077)
    logging.basicConfig(format="%(asctime)s %(message)s")
    sys.setswitchinterval(0.0005)  # An agent is waiting for the thread that answers, and none for the one that logs.
    with open(LOCK, "a") as lock, socket.socket(socket.AF_UNIX) as listener:
        if not files.lock(lock.fileno(), blocking=False):
            return
        if not os.path.exists(TERMS):
            sys.exit("these hooks have been removed; `whodid hook install` adds them again")
        lock.truncate(0)
        print(os.getpid(), file=lock, flush=True)
        helper = Helper(Path.cwd())
        Path(relay.SOCKET).unlink(missing_ok=True)
        listener.bind(relay.SOCKET)
        listener.listen(socket.SOMAXCONN)
        helper.serve(listener)
        Path(relay.SOCKET).unlink(missing_ok=True)
        os._exit(0)  # With the lock held to the last, and as safe as the kill that it must survive anyway.


if __name__ == "__main__":
    main()
