"""From the threads of a session to observations, each after its causes.

An observation's key follows from its own move alone, and it is made as soon as that move is in the transcript. So
importing a transcript that has grown, or a copy of one, adds only what is new.
"""

import heapq
import json
import re
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from whodid._core import limits
from whodid._core.coding import prompts
from whodid._core.coding.edits import Edit
from whodid._core.coding.tools import SPAWNS, Meaning, command_in, instruction_in, meaning, signable, text_of
from whodid._core.errors import Malformed
from whodid._core.events.observed import Cause, Edge, What
from whodid._core.trace_keys import derive_key
from whodid._traces.content import storable
from whodid._traces.transcripts import shell
from whodid._traces.transcripts.changes import Files, resource_of
from whodid._traces.transcripts.moves import Call, Move, Result, Said, Thread, Told, start_of
from whodid._traces.transcripts.parents import link
from whodid._traces.transcripts.signing import Seen

_WORD = re.compile(r"[\w/-]{4,200}")
_LONGEST_RESOURCE, _LONGEST_SAMPLE = 4000, 200


@dataclass(eq=False, slots=True)
class _Agent:
    name: str
    waiting: deque[Move]
    parent: _Agent | None = None
    depth: int = 0
    is_sub_agent: bool = False
    is_orphan: bool = False
    """Nothing shows what started it, or an agent above it. An import that does supersedes this one."""
    grant: Cause | None = None
    last: str | None = None
    said: str = ""
    children: list[tuple[int, int, _Agent]] = field(default_factory=list)
    """A heap of those with moves still waiting, by when the next may be due."""
    heard: dict[_Agent, str] = field(default_factory=dict)


class Narrator:
    """Takes sessions oldest first, so that one can read what an earlier one wrote."""

    def __init__(self) -> None:
        self.notes: Counter[str] = Counter()
        self._owners: dict[str, int] = {}
        """For each key so far, the number of the agent that it was made for."""
        self._numbers: dict[_Agent, int] = {}
        self._agents_before = 0
        self._written: dict[str, tuple[str, int, str]] = {}
        """For each file: its last write's key and time, and a line that it added."""

    def observe(self, client: str, threads: list[Thread]) -> Iterator[Seen]:
        self._client, self._files = client, Files()
        self._run = _name(threads[0].parent or threads[0].id)
        self._agents_before += len(self._numbers)
        self._numbers, self._known, self._started = {}, dict[str, _Agent](), dict[str, _Agent]()
        self._open: dict[int, tuple[str, Meaning]] = {}
        self._unstarted = dict.fromkeys(threads)
        self._named = {name: one for one in threads if one.parent is not None for name in (one.id, one.alias) if name}
        self._evidence = link(threads)
        for thread in threads:
            if thread in self._unstarted:
                agent = self._start(thread, client if thread.parent is None else self._sub_agent(thread.role), None)
                if agent.is_orphan:
                    self.notes["sub-agents that no call is known to have started"] += 1
                yield from self._advance(agent, None)
        if unended := sum(meant.action in ("read", "write") for _, meant in self._open.values()):
            self.notes["reads and writes with no result yet"] += unended

    def _start(self, thread: Thread, name: str, parent: _Agent | None) -> _Agent:
        del self._unstarted[thread]
        agent = _Agent(name, deque(thread.moves), parent, parent.depth + 1 if parent else 0, thread.parent is not None)
        agent.is_orphan = parent.is_orphan if parent else agent.is_sub_agent
        self._numbers[agent] = self._agents_before + len(self._numbers)
        self._known |= {name: agent for name in (thread.id, thread.alias) if name and agent.is_sub_agent}
        return agent

    def _advance(self, agent: _Agent, until: int | None) -> Iterator[Seen]:
        """Its moves and its sub-agents', in order of time."""
        while agent.waiting and (until is None or agent.waiting[0].at <= until):
            yield from self._step(agent)
        yield from self._advance_children(agent, until)

    def _advance_children(self, agent: _Agent, until: int | None) -> Iterator[Seen]:
        while agent.children and (until is None or agent.children[0][0] <= until):
            *_, child = heapq.heappop(agent.children)
            yield from self._advance(child, until)
            self._await(agent, child)

    def _await(self, agent: _Agent, child: _Agent) -> None:
        due = [child.waiting[0].at] if child.waiting else []
        if due := due + [at for at, *_ in child.children[:1]]:
            heapq.heappush(agent.children, (min(due), self._numbers[child], child))

    def _step(self, agent: _Agent) -> Iterator[Seen]:
        yield from self._advance_children(agent, agent.waiting[0].at)
        match move := agent.waiting.popleft():
            case Told():
                yield from self._told(agent, move)
            case Said():
                agent.said, model = move.text, _name(move.model or "unknown")
                seen = self._new(agent, "act", self._key(move.id, move.text), move, move.text, {"model": model})
                seen.action, seen.resource, seen.generated = "generate", f"model://{model}", True
                yield from self._add(agent, seen)
            case Call():
                yield from self._call(agent, move)
            case Result() if id(move.call) in self._open:
                yield from self._result(agent, move, *self._open.pop(id(move.call)))

    def _told(self, agent: _Agent, told: Told) -> Iterator[Seen]:
        words, notice = (None, told.text) if told.by_client else prompts.split(told.text)
        key = self._key(told.id, told.text)
        if told.sender or (words and agent.is_sub_agent):  # A model wrote it, so it is no person's instruction.
            seen = self._new(agent, "receive", key, told, told.text)
            sender = self._known.get(told.sender) or agent.parent
            yield from self._add(agent, seen, *self._hear(agent, [sender] if sender else [], "message"))
            return
        if words:
            seen = self._new(agent, "accept", key, told, words)
            seen.action, agent.grant = prompts.ACTION, None
            yield from self._add(agent, seen)
            agent.grant = Cause(key=key, edge="authority", evidence="marker")
        if notice:
            seen = self._new(agent, "read", derive_key(key, "notice"), told, notice)
            seen.resource = "client://notice"
            yield from self._add(agent, seen, *self._hear(agent, self._mentioned(notice), "result"))

    def _call(self, agent: _Agent, call: Call) -> Iterator[Seen]:
        call.arguments, call.tool, call.cwd = signable(call.arguments), _name(call.tool), storable(call.cwd)
        asked = () if call.id == start_of(call.child) else (call.tool, json.dumps(call.arguments, sort_keys=True))
        key = self._key(call.id, *asked)
        try:
            meant = meaning(call.tool, call.arguments, call.cwd)
        except Malformed:
            meant = Meaning("call", f"tool://{call.tool}")
        if call.child:
            meant = Meaning("spawn", f"tool://{call.tool}")
        elif meant.action == "shell" and (command := command_in(call.arguments)):
            call.arguments = {"command": command} | {
                name: one for name, one in call.arguments.items() if name not in ("cmd", "command")
            }
        self._open[id(call)] = key, meant
        if meant.action == "spawn":
            yield from self._spawn(agent, call, key)
        elif meant.action in ("shell", "call"):
            yield from self._add(agent, self._of_tool(agent, "act", key, call, None))

    def _spawn(self, agent: _Agent, call: Call, key: str) -> Iterator[Seen]:
        prompt = instruction_in(call.arguments)
        role = text_of(call.arguments, "subagent_type", "agent_type", "agent_name", "task_name")
        seen = self._new(agent, "handoff", key, call, prompt)
        thread, evidence = self._named.get(call.child), self._evidence.get(call.child, "marker")
        seen.to = self._sub_agent(role or ("" if call.tool in SPAWNS else call.tool))
        seen.evidence = "nesting" if evidence == "nesting" else "marker"
        yield from self._add(agent, seen)
        if thread and thread in self._unstarted and agent.depth < limits.TRANSCRIPT_DEPTH:
            child = self._started[key] = self._start(thread, seen.to, agent)
            child.grant, child.heard[agent] = Cause(key=key, edge="authority", evidence=evidence), key
            self._await(agent, child)
        elif thread is None:
            self.notes["sub-agents whose transcript was not given"] += 1

    def _result(self, agent: _Agent, result: Result, key: str, meant: Meaning) -> Iterator[Seen]:
        call, ended = result.call, derive_key(key, "result")
        child = self._started.get(key) or self._known.get(call.child)
        if meant.action == "spawn" and result.launched:
            return
        if meant.action == "spawn" and child and child.parent is agent:
            yield from self._returned(agent, child, result, ended)
        elif meant.action == "read":
            yield from self._read(agent, result, key, meant)
        elif meant.action == "write" and result.ok:
            yield from self._writes(agent, result, key, result.edits or meant.edits)
        else:  # For a write, this is the attempt.
            seen = self._of_tool(agent, "act" if meant.action == "write" else "outcome", ended, call, result)
            yield from self._add(agent, seen, *self._hear(agent, self._mentioned(result.text), "result"))
            if result.ok and result.edits:
                yield from self._writes(agent, result, key, result.edits)
            elif meant.action == "shell" and (result.ok or result.exited):
                edits = shell.edits_in(command_in(call.arguments) or "", call.cwd)
                is_sure = result.ok or "Success. Updated" in result.text or "apply_patch" not in str(call.arguments)
                yield from self._writes(agent, result, key, tuple(edits) if is_sure else (), by_command=True)

    def _returned(self, agent: _Agent, child: _Agent, result: Result, key: str) -> Iterator[Seen]:
        # The parent waited, so whatever the clocks say, the child's moves come first, up to where it is resumed.
        while child.waiting:
            if child.said and isinstance(child.waiting[0], Told) and child.waiting[0].at > result.at:
                break
            yield from self._step(child)
        seen = self._new(child, "return", derive_key(key, "return"), result, child.said or None)
        seen.ok = result.ok
        yield from self._add(child, seen)
        seen = self._new(agent, "receive", key, result, result.text)
        yield from self._add(agent, seen, *self._hear(agent, [child], "result"))

    def _read(self, agent: _Agent, result: Result, key: str, meant: Meaning) -> Iterator[Seen]:
        text = storable(result.file or result.text)
        seen = self._new(agent, "read", key, result, text or None)
        path = meant.resource.removeprefix("file://")
        seen.resource = (meant.resource.replace("\0", "") if path == meant.resource else resource_of(path)) or "tool://"
        seen.ok, seen.unrecorded = result.ok, result.ok and not text
        if meant.whole_file and result.ok:
            self._files.saw(seen.resource, text)
        write, at, sample = self._written.get(seen.resource, ("", 0, ""))
        is_seen = sample and sample in text and at <= result.at and self._owners[write] != self._numbers[agent]
        yield from self._add(agent, seen, *[Cause(key=write, edge="message", evidence="content")] if is_seen else ())

    def _writes(
        self, agent: _Agent, result: Result, key: str, edits: tuple[Edit, ...], *, by_command: bool = False
    ) -> Iterator[Seen]:
        changes = (change for edit in edits for change in self._files.changes(edit, result.before))
        for number, change in enumerate(changes):
            before = change.before and storable(change.before)
            marks = {"before": before, "partial": change.partial or None, "inferred": not result.ok or None}
            args = {name: one for name, one in marks.items() if one is not None}
            seen = self._new(agent, "write", derive_key(key, str(number)), result, change.after, args)
            seen.resource = change.resource
            yield from self._add(agent, seen, *[Cause(key=key, edge="result", evidence="marker")] if by_command else ())
            added = set(storable(change.after).splitlines()).difference((change.before or "").splitlines())
            sample = max(sorted(added), key=len, default="").strip()[:_LONGEST_SAMPLE]
            self._written[change.resource] = seen.key, result.at, sample

    def _of_tool(self, agent: _Agent, what: What, key: str, call: Call, result: Result | None) -> Seen:
        """An outcome has the arguments too, so that what a tool merely echoes is known as that."""
        seen = self._new(agent, what, key, result or call, (result and result.text) or None, call.arguments)
        seen.action, seen.resource, seen.ok = call.tool, f"tool://{call.tool}", not result or result.ok
        return seen

    def _mentioned(self, text: str) -> list[_Agent]:
        """The sub-agents that a notice or a result names, and so may carry the words of."""
        words = dict.fromkeys(_WORD.findall(text)) if self._known else {}
        return [self._known[word] for word in words if word in self._known][: limits.INPUTS - 2]

    def _hear(self, agent: _Agent, senders: list[_Agent], edge: Edge) -> list[Cause]:
        news = {one: one.last for one in senders if one.last and one is not agent and agent.heard.get(one) != one.last}
        agent.heard |= news
        return [Cause(key=key, edge=edge, evidence="marker") for key in news.values()]

    def _new(
        self, agent: _Agent, what: What, key: str, move: Move, text: str | None, args: dict[str, Any] | None = None
    ) -> Seen:
        span = _name((move.call if isinstance(move, Result) else move).id)
        seen = Seen(key, what, agent.name, self._run, self._run, span, move.at, guessed=agent.is_orphan)
        seen.text, seen.args = text and storable(text), args or None
        return seen

    def _add(self, agent: _Agent, seen: Seen, *causes: Cause) -> Iterator[Seen]:
        """Puts it last in the agent's context. What was copied from another thread is not made again."""
        number, last, agent.last = self._numbers[agent], agent.last, seen.key
        if seen.key in self._owners:
            return
        self._owners[seen.key] = number
        seen.causes = [agent.grant] if agent.grant else []
        if last:  # A context is one line of events, so a fork begins another.
            edge: Edge = "context" if self._owners[last] == number else "message"
            seen.causes.append(Cause(key=last, edge=edge, evidence="nesting"))
        seen.causes += causes
        if seen.resource:
            seen.resource = storable(seen.resource)[:_LONGEST_RESOURCE]
        yield seen

    def _key(self, *parts: str) -> str:
        return derive_key(self._client, *map(storable, parts))

    def _sub_agent(self, role: str) -> str:
        return f"{self._client}/{_name(role or 'sub-agent')}"


def _name(text: str) -> str:
    return storable(text[: limits.TRACE_NAME_CHARACTERS]).replace("\0", "") or "unnamed"
