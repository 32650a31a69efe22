"""Turning the steps of any client into events."""

import contextlib
import time
from pathlib import Path
from typing import Any

from whodid._client.client import Client
from whodid._client.scopes import as_rule
from whodid._core import digests, limits
from whodid._core.codec import from_json
from whodid._core.coding import prompts
from whodid._core.errors import Refused, Tampered, Unavailable, WhodidError
from whodid._system.warning import log
from whodid.integrations.hooks.agents import Agents
from whodid.integrations.hooks.installation import SealedFiles, Terms
from whodid.integrations.hooks.replaying import Journal, ReplayingClient
from whodid.integrations.hooks.session import Session
from whodid.integrations.hooks.steps import ROOT, Step, Verdict, denial
from whodid.integrations.hooks.tool_calls import ToolCalls, log_read, prompt_digest
from whodid.integrations.local import PRINCIPAL, LocalTeam

_ABANDONED_SECONDS = 7 * 24 * 3600
_UNANNOUNCED = 100


def team_for(terms: Terms) -> LocalTeam:
    """Its clients never spool, whatever the scope: the backlog does that."""
    team = LocalTeam(terms.ledger, terms.client, from_json(terms.scope) if terms.scope else ["* *"], terms.admin)
    if not terms.scope:
        team.scope = [as_rule("* *")]
    return team


class Recorder:
    def __init__(self, home: Path, terms: Terms) -> None:
        self._terms, self._team, self._journal = terms, team_for(terms), Journal(home)
        self._files = SealedFiles(home, "sessions")
        self._clients: dict[str, Client] = {}
        self._sessions: dict[str, Session] = {}
        for name in self._files.names():
            with contextlib.suppress(WhodidError, ValueError):  # A damaged one starts again, in the same task.
                session = self._files.load(name, Session)
                self._sessions[session.id] = session

    def record(self, step: Step, name: str) -> Verdict:
        """Logs a step. If this raises `Unavailable`, or the process dies, calling it again logs the rest, once."""
        self._journal.begin(name)
        self._open_ledger()
        self._close_abandoned()
        session = self._session_of(step)
        if step.key in session.verdicts:
            return session.verdicts[step.key]
        try:
            verdict = _Steps(self._agents(session), self._terms.scope).apply(step)
        except Unavailable, Tampered, OSError:
            del self._sessions[session.id]
            with contextlib.suppress(FileNotFoundError):
                self._sessions[session.id] = self._files.load(_file_of(session), Session)
            raise
        except WhodidError as error:
            if not isinstance(error, Refused):
                log.error("a step was not logged: %s", error)
            verdict = denial(error)
        session.verdicts[step.key], session.active = verdict, time.time()
        if len(session.verdicts) > limits.HOOK_REMEMBERED_EVENTS:
            del session.verdicts[next(iter(session.verdicts))]
        self._files.save(_file_of(session), session)
        self._journal.end()
        return verdict

    def close(self) -> None:
        for client in self._clients.values():
            client.close()
        self._team.close()

    def _open_ledger(self) -> None:
        try:
            self._client(PRINCIPAL)
        except WhodidError as error:  # Such as a folder on a disk that is not mounted.
            raise Unavailable(str(error)) from None

    def _client(self, name: str) -> Client:
        if name not in self._clients:
            self._clients[name] = ReplayingClient(self._team.client(name), self._journal)
        return self._clients[name]

    def _agents(self, session: Session) -> Agents:
        root: dict[str, Any] = {"scope": self._team.scope, "task": f"{self._terms.client}/{session.id}"}
        root |= {"ttl": self._team._options["ttl"], "budget": self._team._options["budget"]}
        return Agents(session, self._client, root | {"on_behalf_of": self._terms.person})

    def _session_of(self, step: Step) -> Session:
        """A conversation that begins with no prompt, while a sub-agent is awaited, is taken for that sub-agent."""
        if step.may_be_child and step.session not in self._sessions:
            recent = sorted(self._sessions.values(), key=lambda one: -one.active)
            known = (one for one in recent if step.session in one.agents)
            awaiting = (one for one in recent if any(spawn.child is None for spawn in one.spawns.values()))
            if parent := next(known, None) or next(awaiting, None):
                step.agent = step.session
                return parent
        return self._sessions.setdefault(step.session, Session(step.session, self._terms.scope, time.time()))

    def _close_abandoned(self) -> None:
        """A client that is killed says nothing, and may never resume."""
        for session in [one for one in self._sessions.values() if time.time() - one.active > _ABANDONED_SECONDS]:
            _Steps(self._agents(session), session.scope).close()
            self._files.remove(_file_of(session))
            del self._sessions[session.id]


class _Steps:
    """What each kind of step does to one session."""

    def __init__(self, agents: Agents, scope: str | None) -> None:
        self._agents, self._session, self._scope = agents, agents.session, scope
        self._calls = ToolCalls(agents, enforcing=scope is not None)

    def apply(self, step: Step) -> Verdict:
        session, agents, verdict = self._session, self._agents, Verdict()
        if session.scope != self._scope:  # The hooks were installed again, and no grant may outlast its scope.
            self.close()
            session.scope = self._scope
        if step.kind == "stop":
            self._stop(step)
        elif step.kind == "prompt":
            self._prompt(step)
        elif step.kind in ("end", "resume"):
            if step.kind == "end":
                self._decline(step.agent if step.agent != ROOT else None)
            elif not session.verdicts:  # A fork, or begun before the hooks: nobody knows what the model has read.
                log_read(agents.task(ROOT), "client://earlier-conversation", "")
            self.close(step.agent)
            if step.agent == ROOT:
                session.forget_content()
        elif step.kind == "start":
            spawn = session.spawns.get((known := agents.meet(step.agent, step.agent_type)).spawn or "")
            if spawn and spawn.launched and not known.name:
                agents.task(step.agent)
        elif step.kind == "after":
            agents.meet(step.agent, step.agent_type)
            if step.call not in session.calls and step.call not in session.spawns and step.approved:
                session.unannounced = [*session.unannounced[-_UNANNOUNCED:], step.call]
            self._calls.after(step)
        elif step.call in session.unannounced and not self._scope:
            session.unannounced.remove(step.call)
        else:
            agents.meet(step.agent, step.agent_type).stopped = False
            verdict = self._calls.before(step)
        agents.settle()
        return verdict

    def close(self, agent: str = ROOT) -> None:
        """Returns the grants. A call that was running keeps no outcome, since nobody knows it."""
        session = self._session
        for one in session.agents.values() if agent == ROOT else [self._agents.meet(agent)]:
            one.stopped = True
        if agent == ROOT:
            session.calls = {name: call for name, call in session.calls.items() if call.act}
            session.spawns = {name: spawn for name, spawn in session.spawns.items() if spawn.child}
        self._agents.settle()

    def _prompt(self, step: Step) -> None:
        session, agents = self._session, self._agents
        said, notice = prompts.split(step.text or "")
        if said and prompt_digest(said) in session.own_prompts:
            said, notice = None, step.text
        if step.agent != ROOT:  # What a sub-agent is told comes from a model.
            agents.meet(step.agent, step.agent_type).stopped = False
            agents.task(step.agent).receive(None, step.text)
            return
        root = session.agents[ROOT]
        if said or not notice:
            self._decline(ROOT)
            session.spawns = {
                name: one for name, one in session.spawns.items() if one.child or one.launched or one.parent != ROOT
            }
            root.stopped, session.expects_notice = True, False
            agents.settle()
            root.stopped, root.result = False, None
            agents.begin_turn(said)
        if notice:
            root.stopped = False
            child = notice.partition("<task-id>")[2].partition("</task-id>")[0]
            if child and child in session.agents and notice.count("<task-id>") == 1:
                agents.stop(child, None)
                agents.tell(child, ROOT, notice)
            else:
                log_read(agents.task(ROOT), "client://notice", notice)

    def _stop(self, step: Step) -> None:
        session, agents, agent = self._session, self._agents, step.agent
        if step.call:  # Cursor names the call that started the sub-agent.
            if not (spawn := session.spawns.get(step.call)):
                return
            if spawn.child is None:
                agents.confirm(step.call, step.call)
            agent = spawn.child or ROOT
        elif agent not in session.agents and step.agent_type == "":  # One of the client's own, which has no tools.
            return
        self._decline(agent)
        known = agents.meet(agent, step.agent_type)
        if agent == ROOT and (
            session.expects_notice or any(one.grant == known.grant for one in session.calls.values())
        ):
            known.result = step.text  # The next prompt, or the session's end, closes the turn.
            return
        parent = ROOT if step.parent == session.id else step.parent
        if parent in session.agents and parent not in (agent, agents.parent_of(agent)):
            agents.tell(parent, agent, None)
            agents.tell(agent, parent, step.text)
        agents.stop(agent, step.text)

    def _decline(self, agent: str | None) -> None:
        """The agent has moved on, so a call that it was asked about, and that has not run, got a no."""
        for name, call in list(self._session.calls.items()):
            if call.requests and agent in (None, call.agent):
                self._calls.answer(call, False)
                del self._session.calls[name]


def _file_of(session: Session) -> str:
    return digests.plain(session.id.encode())[-32:]
