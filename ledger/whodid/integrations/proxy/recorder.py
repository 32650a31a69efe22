"""The proxy's side of the ledger: its task, and how long the agent may be kept waiting for it."""

import os
import queue
import threading
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from whodid._client.observer import TIMEOUT_SECONDS, leniently
from whodid._client.scopes import as_rule, rule
from whodid._client.task import Task
from whodid._core.errors import Unavailable
from whodid._core.events.scope import Exclusion, Rule
from whodid._core.rules.scope import touches
from whodid._system.keys import KeyLike
from whodid._system.warning import log
from whodid.integrations.calls import REPLY, log_seen
from whodid.integrations.local import LocalTeam, Note, key_folder, take_note

ORG = "mcp"
USE_CHANGED = "use_changed"
"""The action that is logged when a server offers something other than what was pinned."""
_PINS_TASK = "mcp-pins"
"""One task for all sessions, so that a person's answer outlasts the session that asked."""


def default_task() -> str:
    """Proxies that one client process starts share a task, so what one server says can be traced into another."""
    return f"mcp-{time.strftime('%Y%m%d', time.gmtime())}-{os.getppid()}"


def _for_prompts(scope: Sequence[Rule]) -> list[Rule]:
    """A scope that says nothing of prompts lets them pass, but with no link that it would keep from a tool."""
    if any(touches(one, Exclusion(action="call", resource="prompt://*")) for one in scope):
        return []
    demanded = [set(one.links) for one in scope if one.links is not None]
    links = tuple(sorted(set.intersection(*demanded))) if demanded else None
    return [Rule(action="call", resource="prompt://*", links=links)]


class Recorder:
    """Runs the jobs that post events, in order. Under a scope each raises unless it is logged and allowed.

    With no scope they run on a thread of their own and never raise, and a caller waits for one only so long.
    `source` is the server's resource, `mcp://NAME`.
    """

    def __init__(
        self,
        ledger: str,
        scope: Sequence[Rule],
        source: str,
        *,
        agent: str,
        task: str,
        person: str | None = None,
        admin: KeyLike | None = None,
    ) -> None:
        self.ledger, self.source, self.enforcing = ledger, source, bool(scope)
        self.observing = not scope
        self._agent, self._task_name, self._person = agent, task, person
        self._admin, self._notes = admin, key_folder(ledger)
        # What a server says reaches the model whatever the scope, and a refused read would keep no content.
        unasked = [as_rule(f"read {one}") for one in (f"{source}/*", "prompt://*", f"{REPLY}*")]
        self._scope = [*scope, *unasked, *_for_prompts(scope)] if scope else []
        self.named_arguments = {
            name for one in scope for name in (*(one.args or ()), *one.origins, *one.meters.values())
        }
        self._jobs: queue.SimpleQueue[tuple[Callable[[], object], threading.Event]] = queue.SimpleQueue()
        self._overdue = threading.Event()
        """Set once the job that a caller last gave up on is done."""
        self._overdue.set()
        if not self.enforcing:
            threading.Thread(target=self._work, daemon=True).start()

    @cached_property
    def team(self) -> LocalTeam:
        return LocalTeam(self.ledger, ORG, self._scope, self._admin)

    @cached_property
    def task(self) -> Task:
        return self.team.start_task(self._agent, self.team.scope, self._task_name, self._person)

    def start(self) -> None:
        """Raises if a scope could never be enforced. An outage only stops calls for as long as it lasts."""
        try:
            self.run(lambda: self.task)
        except Unavailable as error:
            log.warning("%s; calls are refused until it is back", error)

    def run(self, job: Callable[[], object]) -> None:
        if self.enforcing:
            job()
            return
        self._jobs.put((job, done := threading.Event()))
        if not (self._overdue.is_set() and done.wait(TIMEOUT_SECONDS)):
            self._overdue = done

    def seen(self, resource: str, content: Any) -> None:
        self.run(lambda: log_seen(self.task, resource, content))

    def use_changed(self, resource: str, pinned: Any, offered: Any) -> None:
        """Logs a change to what was pinned. Under a scope it raises `Refused` until someone approves."""

        def post() -> None:
            self._pins_task.act(USE_CHANGED, resource, {"pinned": pinned, "offered": offered})

        self.run(post)

    def note_of_hook(self, tool: str, arguments: Any) -> Note | None:
        return take_note(self._notes, tool, arguments)

    def finish(self) -> None:
        """Returns the grants, once every job is done."""

        def close() -> None:
            if "team" in vars(self):
                for name in ("task", "_pins_task"):
                    self.team.take_back(None, vars(self).get(name))
                self.team.close()

        if self.enforcing:
            return close()
        self._jobs.put((close, done := threading.Event()))
        done.wait()
        return None

    @cached_property
    def _pins_task(self) -> Task:
        scope = [rule(USE_CHANGED, f"{self.source}/*", approval=self.enforcing)]
        return self.team.start_task(self._agent, scope, _PINS_TASK)

    def _work(self) -> None:
        while True:
            job, done = self._jobs.get()
            with leniently(self):
                job()
            done.set()
