"""One client's session with one server: what passes, what is refused, and what is logged.

A message that needs no change is passed on as the bytes that came, and the client's ids are never replaced.
"""

import re
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from whodid._core import limits
from whodid._core.errors import Malformed, Refused, WhodidError
from whodid._system.warning import log
from whodid.integrations.calls import refusal_text
from whodid.integrations.mcp_content import content_of
from whodid.integrations.mcp_rounds import answered
from whodid.integrations.proxy import approvals, mappings, messages
from whodid.integrations.proxy.approvals import Question
from whodid.integrations.proxy.mappings import Mappings, Plan, literal
from whodid.integrations.proxy.messages import META, Frame, Id, Message, Unreadable, id_of, part
from whodid.integrations.proxy.pins import Pins
from whodid.integrations.proxy.recorder import Recorder
from whodid.integrations.proxy.tool_call import ToolCall

_JUDGED = {"tools/call": "name", "resources/read": "uri", "prompts/get": "name"}
"""The requests that the ledger judges, and the parameter that says what each is for. A prompt needs arguments."""
_QUESTIONS = ("sampling/createMessage", "elicitation/create")
_MEANT_AS_JSON = re.compile(rb"""\s*(?:\[\s*)?\{(?!')""")
"""Anything else on a server's output is a stray `print`, which clients pass over."""


class _Open(NamedTuple):
    request: Message
    call: ToolCall | None = None
    question: Question | None = None


class Session:
    """Give it each line from either side. `to_server` must not block."""

    def __init__(self, recorder: Recorder, tools: Mappings, pins: Pins, to_client: Callable[[bytes], None]) -> None:
        self._recorder, self._mappings, self._pins, self._to_client = recorder, tools, pins, to_client
        self.to_server: Callable[[Frame], None]
        self.version: str | None = None
        """The revision that the handshake settled on, if there was one."""
        self.schemas: dict[str, Any] = {}
        self._capabilities: Message = {}
        self._sent: dict[Id, _Open] = {}
        """Requests that the server has not answered."""
        self._paused: dict[tuple[str, object], _Open] = {}
        """Calls that wait for an `approval`, for their next `round`, or as a `task`."""
        self._asked: dict[Id, str] = {}
        """The method of each request of the server's that the client has not answered."""
        self._lock = threading.RLock()

    def from_client(self, line: bytes) -> None:
        with self._lock:
            try:
                frame = messages.parse(line)
            except Unreadable as fault:
                return self._reject(fault)
            replies: list[Message] = []
            kept = [passed for one in frame.messages if (passed := self._outward(one, replies.append))]
            if kept:
                self.to_server(frame.with_only(kept))
            for reply in [replies] if frame.is_batch and replies else replies:
                self._tell(reply)
        return None

    def from_server(self, line: bytes) -> None:
        with self._lock:
            try:
                frame = messages.parse(line)
            except Unreadable as fault:
                log.warning("a line from the server %s: %.200a", fault, line[:200].decode(errors="replace"))
                if _MEANT_AS_JSON.match(line):
                    named = [id_of(one) for one in fault.messages if "method" not in one]
                    self.lose(named if fault.messages else list(self._sent), f"the server's reply {fault}")
                return
            if kept := [passed for one in frame.messages if (passed := self._inward(one))]:
                self._to_client(frame.with_only(kept).line)

    def is_waiting(self, ids: Iterable[Id | None] | None = None) -> bool:
        """Whether the server owes a reply: to one of `ids`, or to anything that is not a subscription."""
        if ids is None:
            return any(one.request["method"] != "subscriptions/listen" for one in [*self._sent.values()])
        return any(one in self._sent for one in ids)

    def lose(self, ids: Iterable[Id | None], why: str) -> None:
        """Answers with an error those of these requests that the server has not answered, and now will not."""
        with self._lock:
            for one in ids:
                if one is not None and (lost := self._sent.pop(one, None)):
                    _abandon(lost, why)
                    self._tell(messages.error(lost.request, messages.INTERNAL_ERROR, f"whodid proxy: {why}"))

    def close(self, why: str) -> None:
        with self._lock:
            self.lose(list(self._sent), why)
            while self._paused:
                _abandon(self._paused.popitem()[1], why)

    def _tell(self, message: Message | list[Message]) -> None:
        self._to_client(messages.encode(message))

    def _reject(self, fault: Unreadable) -> None:
        text = f"Blocked by whodid: the message {fault}"
        log.warning("a message from the client %s", fault)
        for one in [one for one in fault.messages if id_of(one) is not None] or [{}]:
            if "method" not in one and self._asked.pop(one.get("id", ""), ""):
                self.to_server(messages.frame_of(messages.error(one, fault.rpc_code, text)))
            else:
                self._tell(messages.refusal(one, text, fault.rpc_code))

    def _outward(self, message: Message, reply: Callable[[Message], None]) -> Message | None:
        """What to pass to the server in place of a message from the client."""
        if "method" not in message:
            return self._client_answered(message)
        method, params, ident = message["method"], part(message, "params"), id_of(message)
        with _refusing(message, reply):
            if ident in self._sent:
                if self._recorder.enforcing:
                    raise Malformed(f"the id {ident!a:.80} is in use, so its results could not be told apart")
                _abandon(self._sent.pop(ident), "the client used its id again")
            if method in _JUDGED and (method != "prompts/get" or params.get("arguments")):
                return self._call(message, reply)
            if method == "initialize":
                self._capabilities = part(params, "capabilities")
            elif method == "notifications/cancelled":
                self._cancel(id_of(params, "requestId"))
            elif method == "tasks/update" and (task := self._paused.get(("task", id_of(params, "taskId")))):
                _call_of(task).answer(params.get("inputResponses"))
            if ident is not None:
                self._sent[ident] = _Open(message)
            return message
        return None

    def _call(self, request: Message, reply: Callable[[Message], None]) -> Message | None:
        params = part(request, "params")
        responses = params.get("inputResponses")
        if asked := self._paused.pop(("approval", id_of(params, "requestState")), None):
            # The call that the person was shown goes on, whatever the retry holds.
            first = part(asked.request, "params") | {"_meta": params.get("_meta")}
            again = asked._replace(request=asked.request | {"id": request.get("id"), "params": first})
            return self._resume(again, part(responses).get(params["requestState"]), reply)
        for response in part(responses).values():
            self._mappings.roots_are(part(response).get("roots"))
        if earlier := self._paused.pop(("round", _round_key(request, params)), None):
            return self._admit(_Open(request, earlier.call), reply)
        try:
            plan = self._plan(request["method"], params)
        except Malformed:
            if self._recorder.enforcing:
                raise
            plan = Plan([mappings.unmapped(str(params.get(_JUDGED[request["method"]])), part(params, "arguments"))], {})
        call = ToolCall(self._recorder, plan.steps, part(params, "arguments") | plan.arguments)
        if request["method"] == "tools/call":
            if note := self._recorder.note_of_hook(str(params.get("name")), params.get("arguments")):
                call.leave_to_hook(note)
            if self._recorder.enforcing and plan.arguments != part(params, "arguments"):
                request = request | {"params": params | {"arguments": plan.arguments}}
        return self._admit(_Open(request, call), reply)

    def _plan(self, method: str, params: Message) -> Plan:
        name, arguments = params.get(_JUDGED[method]), params.get("arguments")
        if not (isinstance(name, str) and isinstance(arguments, dict | None)):
            raise Malformed(f"{method} needs `{_JUDGED[method]}` as text, and any `arguments` as an object")
        if method == "resources/read":
            return mappings.reading(name)
        if method == "prompts/get":
            return mappings.prompting(name, arguments or {})
        if self._recorder.enforcing:  # With no schema, all that is known is what the scope names.
            known = {*part(self.schemas.get(name), "properties")} or self._recorder.named_arguments
            if odd := messages.miscased(arguments or (), known):
                raise Malformed(f"the argument {odd!a:.80} differs from another only in letter case")
        return self._mappings.plan(name, arguments or {})

    def _admit(self, opened: _Open, reply: Callable[[Message], None]) -> Message | None:
        """The request, if it may go to the server now. If a person must answer first, they are asked."""
        request, call = opened.request, _call_of(opened)
        params = part(request, "params")
        try:
            if request["method"] == "tools/call" and self._recorder.enforcing:
                self._pins.require_unchanged(params["name"], self._tools_changed)
            call.begin()
            if answered(part(params, "arguments"), params.get("inputResponses")) or "requestState" in params:
                call.answer(params.get("inputResponses"))
        except Refused as refusal:
            question = approvals.question_for(self._recorder, refusal)
            if question and approvals.can_ask(request, self._capabilities):
                self._pause(("approval", question.key), opened._replace(question=question))
                (reply if messages.version_of(request) else self._tell)(question.message_for(request))
                return None
            call.abandon(str(refusal), was_sent=False)
            if question:
                raise Malformed(f"{refusal}. {approvals.how_to_approve(question)}") from None
            raise
        except WhodidError as error:
            call.abandon(str(error), was_sent=False)
            raise
        if (ident := id_of(request)) is None:
            call.sent_without_id()
        elif ident in self._sent:
            raise Malformed("its id was used again while it waited for approval")
        else:
            self._sent[ident] = opened
        return request

    def _resume(self, asked: _Open, response: object, reply: Callable[[Message], None]) -> Message | None:
        assert asked.question
        if asked.question.log_answer(self._recorder, response):
            return self._admit(asked._replace(question=None), reply)
        _abandon(asked, "it was not approved")
        raise Malformed(f"{asked.question.refusal.reason}: the person did not approve this call")

    def _client_answered(self, response: Message) -> Message | None:
        ident = id_of(response)
        if asked := self._paused.pop(("approval", ident), None):
            with _refusing(asked.request, self._tell):
                return self._resume(asked, response.get("result"), self._tell)
            return None
        if ident is None or (method := self._asked.pop(ident, None)) is None:
            return None if isinstance(ident, str) and ident.startswith("whodid-") else response
        if method == "roots/list":
            self._mappings.roots_are(part(response, "result").get("roots"))
        elif method in _QUESTIONS:
            try:  # Before 2026-07-28 a question does not say which call it is for.
                for one in [*self._sent.values(), *self._paused.values()]:
                    if one.call and not one.question:
                        one.call.answer({"answer": response.get("result")})
            except WhodidError as error:
                return messages.error(response, messages.INVALID_REQUEST, refusal_text(error))
        return response

    def _cancel(self, ident: Id | None) -> None:
        if ident is not None and ident in self._sent:
            _abandon(self._sent.pop(ident), "the client cancelled it")
        for key, one in list(self._paused.items()):
            if one.question and id_of(one.request) == ident:
                _abandon(self._paused.pop(key), "the client cancelled it")

    def _pause(self, key: tuple[str, object], opened: _Open) -> None:
        if key in self._paused:
            _abandon(self._paused.pop(key), "another call took its place")
        self._paused[key] = opened
        if len(self._paused) > limits.MCP_PAUSED_CALLS:
            _abandon(self._paused.pop(next(iter(self._paused))), "the client did not go on with it")

    def _tools_changed(self) -> None:
        if self.version:  # Later revisions have no unasked notifications, so a list that held a tool is never cached.
            self._tell({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"})

    def _inward(self, message: Message) -> Message | None:
        """What to pass to the client in place of a message from the server."""
        ident = id_of(message)
        if "method" in message:
            with _refusing(message, lambda error: self.to_server(messages.frame_of(error))):
                return self._server_said(message, ident)
            return None
        opened = None if ident is None else self._sent.pop(ident, None)
        if opened is None:
            if self._recorder.enforcing and not (ident is None and "result" not in message):
                return None  # A client that takes "1" for 1 would get a result that was never judged.
            opened = _Open({"id": ident, "method": "unmatched"})
        refusals: list[Message] = []
        with _refusing(opened.request, refusals.append):
            return self._server_answered(opened, message)
        return refusals[0] if refusals else None

    def _server_said(self, message: Message, ident: Id | None) -> Message:
        method, params = message["method"], part(message, "params")
        if ident is not None:
            if method not in ("ping", "roots/list"):
                self._heard(method, params)
            self._asked[ident] = method
        elif method == "notifications/tasks":
            self._task_reported(params.get("taskId"), params)
        return message

    def _server_answered(self, opened: _Open, response: Message) -> Message:
        request, result = opened.request, part(response, "result")
        method, params = request["method"], part(request, "params")
        self._mappings.server_is((part(result, "serverInfo") or part(result, "_meta", f"{META}serverInfo")).get("name"))
        task = id_of(part(result, "task") or (result if result.get("resultType") == "task" else {}), "taskId")
        if opened.call and result.get("resultType") == "input_required":
            self._pause(("round", _round_key(request, result)), opened)
            self._heard("input_required", result.get("inputRequests"))
        elif opened.call and task is not None:
            self._pause(("task", task), opened)
        elif opened.call:
            _end(opened.call, response)
        elif method == "tasks/result" and (running := self._paused.pop(("task", id_of(params, "taskId")), None)):
            _end(_call_of(running), response)
        elif method in ("tasks/get", "tasks/cancel") and self._task_reported(params.get("taskId"), result):
            pass
        elif method in ("initialize", "server/discover", "tools/list") and result:
            shown = self._listed(request, result) if method == "tools/list" else self._greeted(method, result)
            return response if shown == result else response | {"result": shown}
        elif method == "prompts/get":
            self._recorder.seen(f"prompt://{literal(str(params.get('name')))}", _said(response))
        elif not (method == "server/discover" and _is_unknown_method(response)):
            self._heard(method, _said(response))
        return response

    def _task_reported(self, task: object, state: Message) -> bool:
        """Ends the call that a task stands for, once it has a result. False if the state has more to be logged."""
        key = ("task", task if isinstance(task, str) else None)
        if key in self._paused and ({"result", "error"} & state.keys() or state.get("status") == "cancelled"):
            _end(_call_of(self._paused.pop(key)), state)
            return True
        return state.get("status") == "working" and "statusMessage" not in state

    def _greeted(self, method: str, result: Message) -> Message:
        if method == "initialize" and isinstance(version := result.get("protocolVersion"), str):
            self.version = version
        try:
            shown = self._pins.instructions(result.get("instructions"))
            self._heard("instructions", shown)
        except WhodidError as error:  # The session can start without them.
            log.warning("the server's instructions are withheld: %s", error)
            shown = None
        if shown == result.get("instructions"):
            return result
        rest = {name: value for name, value in result.items() if name != "instructions"}
        return rest | ({"instructions": shown} if shown else {})

    def _listed(self, request: Message, result: Message) -> Message:
        offered = result["tools"] if isinstance(result.get("tools"), list) else []
        self.schemas |= {str(one.get("name")): one.get("inputSchema") for one in map(part, offered)}
        shown = self._pins.tools(offered, is_last_page=not result.get("nextCursor"))
        self._heard("tools", shown)
        if shown == offered:
            return result
        return result | {"tools": shown} | ({"ttlMs": 0} if messages.version_of(request) else {})

    def _heard(self, what: str, content: Any) -> None:
        if content:
            self._recorder.seen(f"{self._recorder.source}/{'/'.join(map(literal, what.split('/')))}", content)


@contextmanager
def _refusing(request: Message, reply: Callable[[Message], None]) -> Iterator[None]:
    """Turns a failure into the reply to `request`. Whatever went wrong, the message does not pass."""
    try:
        yield
    except Exception as error:
        text = refusal_text(error if isinstance(error, WhodidError) else WhodidError(repr(error)))
        log.warning("%s", text)
        if id_of(request) is not None:
            reply(messages.refusal(request, text))


def _call_of(opened: _Open) -> ToolCall:
    assert opened.call
    return opened.call


def _abandon(opened: _Open, why: str) -> None:
    if opened.call:
        with suppress(WhodidError):  # What cannot be posted now waits in the outbox.
            opened.call.abandon(f"No result: {why}", was_sent=not opened.question)


def _end(call: ToolCall, response: Message) -> None:
    result = response.get("result")
    call.end(content_of(_said(response)), ok=isinstance(result, dict) and not result.get("isError"))


def _said(response: Message) -> Any:
    """A response's result without the protocol's own fields, or its error. If it has both, a client may take either."""
    result = response.get("result")
    if isinstance(result, dict):
        result = {name: value for name, value in result.items() if name not in ("_meta", "resultType")}
    return result if "error" not in response else response["error"] if result is None else [result, response["error"]]


def _is_unknown_method(response: Message) -> bool:
    return part(response, "error").get("code") in (-32601, -32602)


def _round_key(request: Message, holder: Message) -> bytes:
    """What ties the next round of a call to this one. `holder` has the `requestState`."""
    params = part(request, "params")
    named = [params.get(name) for name in ("name", "uri", "arguments")]
    return messages.encode([request["method"], *named, holder.get("requestState")])
