"""One call of a tool: judged before it runs, and logged as what it did afterwards."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from whodid._client.action import rules_over
from whodid._client.content_digests import commit
from whodid._client.real_paths import real_name
from whodid._client.task import Task
from whodid._core import digests
from whodid._core.coding.edits import Edit
from whodid._core.coding.tools import Meaning, instruction_in, meaning, result_of, text_of
from whodid._core.errors import Malformed, Refused
from whodid._core.rules.scope import action_matches
from whodid._core.wording import SHORT_ID
from whodid.answers.approvals import ApprovalRequest
from whodid.integrations.approval import question, request_of, with_approval
from whodid.integrations.hooks.agents import Agents
from whodid.integrations.hooks.session import Call, Spawn
from whodid.integrations.hooks.steps import Change, Step, Verdict, denial

_OPEN_CALLS = 256
_OWN_PROMPTS = 1000
_SENDS_MESSAGE = re.compile(r"SendMessage|(?:collaboration)?(?:send_message|send_input|followup_task)")
_SELF_APPROVAL = re.compile(r"\bwhodid(?:_cli)?[\"']?\s+(?:approve|hook)\b")
"""This stops an agent that is trying to help. One that hides the command is for a sandbox to stop."""


class ToolCalls:
    def __init__(self, agents: Agents, enforcing: bool) -> None:
        self._agents, self._session, self._enforcing = agents, agents.session, enforcing

    def before(self, step: Step) -> Verdict:
        meant, task = meaning(step.tool, step.arguments, step.cwd), self._agents.task(step.agent)
        call, requests = Call(step.agent, task.id, files=step.files), list[ApprovalRequest]()
        for judge in self._judgments(step, meant, task, call):
            try:
                judge()
            except Refused as refusal:
                if not self._enforcing:
                    break
                if not (request := request_of(self._agents.principal, refusal)):
                    return denial(refusal)
                if not step.can_ask:
                    return denial(f"{refusal}. Ask the user to answer the request {request['id'][:SHORT_ID]}")
                requests.append(request)
        if meant.action == "spawn":
            self._spawn(step)
            return Verdict()
        if (
            self._enforcing
            and meant.action == "shell"
            and _SELF_APPROVAL.search(text_of(step.arguments, "command") or "")
        ):
            if call.act:
                task.post("outcome", target=call.act, ok=False)
            return denial("only the user may answer requests or change these hooks, from a terminal of their own")
        if meant.action == "call":
            self._pass_on(step)
        call.requests = [request["id"] for request in requests]
        self._session.calls[step.call] = call
        if len(self._session.calls) > _OPEN_CALLS:  # Codex never reports the end of one that fails.
            del self._session.calls[next(iter(self._session.calls))]
        return Verdict("ask", "\n".join(map(question, requests))) if requests else Verdict()

    def after(self, step: Step) -> None:
        meant = meaning(step.tool, step.arguments, step.cwd)
        call = self._session.calls.pop(step.call, None)
        ran = step.ok or step.approved is True
        approved = bool(call and call.requests and step.approved)
        if call and step.approved is not None:
            self.answer(call, step.approved)
        if meant.action == "spawn":
            self._spawned(step)
        elif ran or (call and call.act):
            task = self._agents.task(step.agent)
            if meant.action == "read":
                _read(task, meant, step)
            elif meant.action != "write":
                self._acted(task, meant, step, call, approved)
            elif step.ok:
                for edit in meant.edits:
                    try:
                        _log_write(task, _edited(edit, call.files if call else None, step))
                    except Malformed:  # No event can hold this name, and the call must be on record anyway.
                        self._acted(task, meant, step, None, approved=False)

    def answer(self, call: Call, ok: bool) -> None:
        """Logs what the person told the client. It tells hooks nothing, but the call then runs or does not."""
        while call.requests:
            with contextlib.suppress(Refused):
                self._agents.principal.post("approve", target=call.requests.pop(0), ok=ok)

    def _judgments(self, step: Step, meant: Meaning, task: Task, call: Call) -> Iterator[Callable[[], object]]:
        """Each raises `Refused`, and logs the attempt, unless the grant allows its part of the call."""
        if meant.action in ("shell", "call"):
            yield lambda: setattr(call, "act", task.act("call", meant.resource, step.arguments, True).id)
        elif self._enforcing and meant.action == "read":
            yield partial(task.authorize_read, meant.resource)
            if step.tool == "Grep":
                yield from (partial(task.authorize_read, one) for one in _left_out_of(meant.resource, task))
        elif self._enforcing and meant.action == "spawn":
            handoff = task.credential.handoff
            offer = {"to": task.client.me["name"], "scope": handoff.scope, "exp": handoff.exp}
            yield partial(_authorize, task, "handoff", None, offer)
        elif self._enforcing:
            for edit in meant.edits:
                before = _text(step.files, edit.moved_from or edit.path) or ""
                change = Change(edit.path, before, edit.apply(before) or "")
                yield partial(_authorize, task, "write", *_write_event(task, change))

    def _pass_on(self, step: Step) -> None:
        """Words that the call sends to an agent keep their lineage, and never count as the person's."""
        session, agents = self._session, self._agents
        if prompt := text_of(step.arguments, "prompt"):
            session.own_prompts = [*session.own_prompts[-_OWN_PROMPTS:], prompt_digest(prompt)]
        if _SENDS_MESSAGE.fullmatch(step.tool):
            named = text_of(step.arguments, "to", "target", "id")
            running = [agent for agent, one in session.agents.items() if one.name and not one.stopped]
            for receiver in [named] if named and named in session.agents else running:  # Or it goes by a nickname.
                agents.tell(step.agent, receiver, instruction_in(step.arguments))

    def _acted(self, task: Task, meant: Meaning, step: Step, call: Call | None, approved: bool) -> None:
        result = "" if step.response is None else step.response
        act, grant = (call.act, call.grant) if call and call.act else (None, task.id)
        try:
            if act is None:
                # A call can need two answers, for its values and for itself, and the person has seen all of it.
                attempt = partial(task.act, "call", meant.resource, step.arguments, True)
                act = with_approval(attempt, self._agents.principal, lambda _: True if approved else None).id
            digest, attached = commit(task.client, result)
            task.client.post("outcome", attached, grant=grant, target=act, ok=step.ok, digest=digest)
        except Refused:  # It has run all the same, and the agent has the result.
            log_read(task, meant.resource, result)
        for change in step.changes:
            _log_write(task, change, [act] if act else ())

    def _spawn(self, step: Step) -> Spawn:
        self._session.expects_notice = True
        spawn = Spawn(
            step.agent, text_of(step.arguments, "subagent_type", "agent_type"), instruction_in(step.arguments)
        )
        return self._session.spawns.setdefault(step.call, spawn)

    def _spawned(self, step: Step) -> None:
        spawn = self._spawn(step)
        spawn.launched = True
        if child := text_of(step.response, "agentId", "agent_id"):
            self._agents.confirm(child, step.call)
        if spawn.child is None:
            if not step.ok:
                del self._session.spawns[step.call]
        elif not step.ok or text_of(step.response, "status") == "completed":
            parts = step.response.get("content") if isinstance(step.response, dict) else None
            texts = [text_of(part, "text") or "" for part in parts] if isinstance(parts, list) else []
            self._agents.stop(spawn.child, "\n".join(texts))
        elif not self._session.agents[spawn.child].stopped:
            self._agents.task(spawn.child)  # Now, before the parent sees anything that the child does not.


def log_read(task: Task, resource: str, content: Any) -> None:
    """Logs what the agent has had already. Its labels stick even if the read is refused."""
    with contextlib.suppress(Refused):
        task.took(resource, content, seen=True)


def prompt_digest(prompt: str) -> str:
    return digests.plain(prompt.strip().encode())[-24:]


def _left_out_of(folder: str, task: Task) -> list[str]:
    """The places in this folder that a scope or a ceiling excepts from reading. A search would read them."""
    excepted = (one for scope in rules_over(task) for rule in scope for one in rule.excluding)
    places = {one.resource.removesuffix("*") for one in excepted if action_matches(one.action, "read")}
    within = real_name(folder).removesuffix("/") + "/"
    return sorted(place for place in places if real_name(place).startswith(within))


def _read(task: Task, meant: Meaning, step: Step) -> None:
    """A file is logged whole, even if the agent asked for a part, so that the read links to the write that it saw."""
    try:
        if step.ok:
            log_read(task, meant.resource, step.files.get(meant.whole_file or "", result_of(step.response)))
        else:
            with contextlib.suppress(Refused):
                task.report_failed_read(meant.resource)
    except Malformed:  # No event can hold this name, and the labels must stick anyway.
        log_read(task, f"tool://{step.tool}", result_of(step.response))


def _edited(edit: Edit, earlier: dict[str, bytes] | None, step: Step) -> Change:
    """The edit applied to the file as it was, where that works, since the disk may hold others' changes by now."""
    original = text_of(step.response, "originalFile")
    before = original if earlier is None else _text(earlier, edit.moved_from or edit.path) or original or ""
    now, modified = _text(step.files, edit.path), isinstance(step.response, dict) and step.response.get("userModified")
    applies = not modified and (before is not None or edit.content is not None)
    if applies and (after := edit.apply(before or "")) is not None:
        return Change(edit.path, before or "", after)
    if now is None:
        old, new = ("".join(getattr(one, side) for one in edit.replacements) for side in ("old", "new"))
        return Change(edit.path, old, new, partial=True)
    if before in (None, now):  # The first event was lost or late. If the edit cannot be undone, it claims no line.
        before = edit.undo(now)
    return Change(edit.path, now if before is None else before, now)


def _text(files: dict[str, bytes], path: str) -> str | None:
    return files[path].decode(errors="replace") if path in files else None


def _write_event(
    task: Task, change: Change, inputs: Sequence[str] = (), **marks: bool
) -> tuple[bytes | None, dict[str, Any]]:
    marks |= {mark: True for mark in ("inferred", "partial") if getattr(change, mark)}
    digest, attached = commit(task.client, change.after, file=True, args={"before": change.before, **marks})
    name = task.name_of(f"file://{change.path}")
    current = task.client.check("write", grant=task.id, resource=name, digest=digests.UNFETCHED)["version"]
    return attached, {"resource": name, "digest": digest, "replaces": current, "inputs": inputs or None}


def _log_write(task: Task, change: Change, inputs: Sequence[str] = ()) -> None:
    attached, fields = _write_event(task, change, inputs, done=True)
    with contextlib.suppress(Refused):  # The refusal is on record, and the other files still need to be.
        task.post("write", attached, **fields)


def _authorize(task: Task, kind: str, attached: bytes | None, fields: dict[str, Any]) -> None:
    """A dry run, since the person may yet stop the call, or the tool fail. Only a refusal is logged."""
    if task.client.check(kind, attached, grant=task.id, **fields)["verdict"] == "refused":
        task.post(kind, attached, **fields)
