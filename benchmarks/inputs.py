"""Each kind of input at a usual size and at ten times that, in ordinary and in awkward shapes.

A kind sets itself up at some scale, and yields each shape's work, which runs in this process and can be repeated. Its
time is the least CPU time of a few runs, and its memory is the peak of Python's own allocations.
Run `python -m benchmarks.inputs [KIND…]` to see every shape.
"""

import asyncio
import gc
import json
import logging
import os
import random
import sys
import tempfile
import threading
import time
import timeit
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

from joserfc import jwt
from joserfc.jwk import ECKey
from msgspec import msgpack

import whodid
from benchmarks import workload
from benchmarks.importing import WORDS
from benchmarks.report import MB, Row
from whodid._admin.operations import identity_provider, settings
from whodid._admin.policy import document, typed
from whodid._core import digests
from whodid._store.vault import Cipher
from whodid._traces.spool import Arrival, Spool
from whodid._traces.trace_file import TraceFile
from whodid._traces.transcripts.narrator import Narrator
from whodid._traces.transcripts.sessions import Sessions, threads_of
from whodid.integrations.hooks import capture, clients, installation, recorder
from whodid.integrations.proxy import mappings, pins, session
from whodid.integrations.proxy import recorder as proxy
from whodid.verify import verify
from whodid_api import peer

type Shapes = Iterator[tuple[str, Callable[[], object]]]

_CHANCE, _RUNS = random.Random(0), 3


def hook_events(home: Path, scale: int) -> Shapes:
    def call(tool: str, arguments: dict, response: object = "") -> None:
        fields = {"session_id": "s", "tool_name": tool, "tool_input": arguments, "tool_use_id": _token()}
        for event, more in ("PreToolUse", {}), ("PostToolUse", {"tool_response": response}):
            payload = clients.parse(json.dumps({"hook_event_name": event, **fields, **more}).encode())
            files.add_to(step := clients.step_of(clients.CLAUDE_CODE, payload, ""))
            steps.record(step, str(time.time_ns()))

    (project := home / "project").mkdir()
    (home / installation.SEAL).write_bytes(bytes(32))
    (project / "a.py").write_text("".join(lines := _code(2000)))
    ledger = str(workload.found(home / "ledger"))
    files, terms = capture.Capture(str(project), ledger), installation.Terms("bench", str(project), ledger, *[None] * 3)
    with closing(recorder.Recorder(home, terms)) as steps:
        yield from ((shape, partial(call, "mcp__a__b", {"a": one}, one)) for shape, one in _contents(scale).items())
        edits = [{"old_string": line, "new_string": line.upper()} for line in lines[: 100 * scale]]
        yield "many edits", partial(call, "MultiEdit", {"file_path": "a.py", "edits": edits})
        patch = "".join(f"*** Add File: {number}.py\n+x\n" for number in range(5 * scale))
        yield "many files", partial(call, "apply_patch", {"command": patch})
        yield "a long path", partial(call, "Write", {"file_path": "a/" * 20_000 * scale + "a", "content": ""})


def proxy_messages(home: Path, scale: int) -> Shapes:
    def exchange(method: str, params: dict, result: dict, count: int = 1) -> None:
        ids = [_token() for _ in range(count)]
        talk.from_client(json.dumps([{"id": one, "method": method, "params": params} for one in ids]).encode())
        talk.from_server(json.dumps([{"id": one, "result": result} for one in ids]).encode())

    def call(name: str, arguments: dict, text: object = "", count: int = 1) -> Callable[[], None]:
        result = {"content": [{"type": "text", "text": text}]}
        return partial(exchange, "tools/call", {"name": name, "arguments": arguments}, result, count)

    (folder := home / "files").mkdir()
    (folder / "a.py").write_text("".join(lines := _code(2000)))
    events = proxy.Recorder(str(workload.found(home / "ledger")), typed.rules(["* *"]), "mcp://s", agent="a", task="t")
    tools = mappings.Mappings({}, ["server-filesystem", str(folder)], "mcp://s")
    talk = session.Session(events, tools, pins.Pins(home / "pins.json", events), id)
    talk.to_server = id
    yield from ((shape, call("search", {"a": one}, one)) for shape, one in _contents(scale).items())
    yield "a batch", call("search", {}, count=5 * scale)
    listed = [{"name": f"tool{number}", "description": _prose(30)} for number in range(50 * scale)]
    yield "many tools", partial(exchange, "tools/list", {}, {"tools": listed})
    edits = [{"oldText": line, "newText": line.upper()} for line in lines[: 100 * scale]]
    yield "many edits", call("edit_file", {"path": "a.py", "edits": edits})
    paths = [f"{folder}/{number}.md" for number in range(5 * scale)]
    pages = "\n---\n".join(f"{path}:\n---\ntitle: A\n---\n{_prose(500)}\n" for path in paths)
    yield "many files", call("read_multiple_files", {"paths": paths}, pages)
    yield "a long path", call("read_file", {"path": "a/" * 20_000 * scale + "a"})
    events.finish()


def transcripts(home: Path, scale: int) -> Shapes:
    def read(path: Path) -> None:
        (sessions := Sessions()).add(path)
        [group] = sessions.grouped()
        assert sum(1 for _ in Narrator().observe("bench", [*threads_of(group)]))

    def claude_code(tool: str, arguments: dict, result: str, name: str) -> list[dict]:
        blocks = {"assistant": {"type": "tool_use", "id": name, "name": tool, "input": arguments}}
        blocks["user"] = {"tool_use_id": name, "content": result}
        return [{"type": kind, "message": {"content": [block]}} for kind, block in blocks.items()]

    def codex(tool: str, arguments: dict, result: str, name: str) -> list[dict]:
        call = {"type": "function_call", "name": tool, "arguments": json.dumps(arguments), "call_id": name}
        output = {"type": "function_call_output", "call_id": name, "output": result}
        return [{"type": "response_item", "payload": one} for one in (call, output)]

    def gemini_cli(tool: str, arguments: dict, result: str, name: str) -> list[dict]:
        answer = [{"functionResponse": {"response": {"output": result}}}]
        call = {"id": name, "name": tool, "args": arguments, "result": answer, "status": "success"}
        return [{"id": name, "type": "gemini", "content": "", "toolCalls": [call]}]

    lines, file = _code(2000), {"file_path": "/a.py"}
    edits = [("Edit", file | {"old_string": one, "new_string": one.upper()}, "") for one in lines[: 20 * scale]]
    shapes = {
        "many calls": [("Bash", {"command": _prose(5)}, _prose(100)) for _ in range(50 * scale)],
        "one long script": [("Bash", {"command": "cd a; echo 'x' >> a.py; cat <<E\nE\n" * 50 * scale}, "")],
        "many edits": [("Write", file | {"content": "".join(lines)}, ""), *edits],
        "a long path": [("Write", {"file_path": "/a:" * 1000 * scale + "/\n", "content": ""}, "")],
    }
    opening = {
        codex: [{"type": "session_meta", "payload": {"id": "s"}}],
        gemini_cli: [{"sessionId": "s", "projectHash": "0"}],
    }
    for client in claude_code, codex, gemini_cli:
        for shape, calls in shapes.items():
            records = [*opening.get(client, ()), *(one for call in calls for one in client(*call, _token()))]
            text = "".join(json.dumps(one | {"timestamp": "2026-03-01T00:00:00Z"}) + "\n" for one in records)
            yield f"{client.__name__}, {shape}", partial(read, _saved(home, text))


def trace_files(home: Path, scale: int) -> Shapes:
    def read(path: Path) -> None:
        with closing(Spool()) as spool:
            spool.add(map(Arrival.of, TraceFile(path)))
            assert [one for run in spool.runs() for *_, trace in spool.observe(run) for one in trace]

    def forms(number: int, parent: int, text: str) -> dict[str, dict]:
        trace, span, above, at = "a" * 32, f"{number:016x}", f"{parent:016x}", 1_750_000_000 + number
        said = {"openinference.span.kind": "TOOL", "tool.name": "search", "input.value": "a", "output.value": text}
        flat = {"trace_id": trace, "span_id": span, "parent_id": above, "start_time": at, "attributes": said}
        run = {"id": span, "trace_id": trace, "name": "search", "start_time": at}
        row = {"TraceId": trace, "SpanId": span, "ParentSpanId": above, "Timestamp": at, "SpanAttributes": said}
        return {
            "ClickHouse": row,
            "CloudWatch": {"message": json.dumps(flat)},
            "Langfuse": run | {"type": "TOOL", "parent_observation_id": above, "output": text},
            "LangSmith": run | {"run_type": "tool", "parent_run_id": above, "outputs": text},
            "MLflow": flat,
            "Phoenix": flat | {"context": {"trace_id": trace, "span_id": span}, "span_kind": "TOOL"},
        }

    chain = [forms(number + 1, number, _prose(50)) for number in range(50 * scale)]
    for name in chain[0]:
        spans = [one[name] for one in chain]
        whole = {"info": {}, "data": {"spans": spans}} if name == "MLflow" else {"data": spans}
        yield f"{name}, one deep trace", partial(read, _saved(home, json.dumps(whole)))
    for shape, one in _contents(scale).items():
        yield shape, partial(read, _saved(home, json.dumps(forms(1, 0, json.dumps(one))["Phoenix"])))


def origins_and_links(home: Path, scale: int) -> Shapes:
    """With the results that the values come from, since what has been read of one is remembered."""

    def send(result: object, arguments: dict, instruction: str = "Go.") -> None:
        task = agent.accept(user.delegate(agent.me["name"], scope, task=_token(), instruction=instruction))
        task.act("call", "tool://contacts").outcome(result)
        with suppress(whodid.Refused):
            task.act("call", "tool://send", arguments)

    known = ["instruction", "tool://contacts"]
    scope = [whodid.rule("call", "tool://send", origins={"to": known}, links=known), "call tool://contacts"]
    people = [f"{_prose(1)}{number}@corp.example" for number in range(20 * scale)]
    contacts = [{"email": one, "about": _prose(20)} for one in people]
    links = [f"https://corp.example/{_token()}" for _ in people]
    with _clients(home) as (user, agent):
        yield "many values", partial(send, contacts, {"to": people})
        yield "many links", partial(send, links, {"body": " ".join(links)})
        yield "unknown values", partial(send, [], {"to": people})
        yield "from a result with a credential", partial(send, [contacts, {"api_key": _token()}], {"to": people})
        yield "from an instruction with one", partial(send, [], {"to": people}, f"api_key={_token()} {people}")
        secrets = [{"password": (_token() * 9)[:size]} for size in range(20, 20 + 10 * scale)]
        yield "among many credentials", partial(send, secrets, {"to": _prose(200)})
        yield from ((shape, partial(send, one, {"body": one})) for shape, one in _contents(scale).items())


def credentials(home: Path, scale: int) -> Shapes:
    tokens = [_token() for _ in range(100 * scale)]
    shapes = {
        "assigned": "".join(f"API_KEY={one}\n" for one in tokens),
        "on one line": "".join(f"password={one}," for one in tokens),
        "in fields": [{"password": one} for one in tokens],
        "repeated": f"api_key={tokens[0]}\n" + f"{tokens[0]} " * len(tokens),
        "in addresses": " ".join(f"https://a:{one}@corp.example/?token={one}" for one in tokens),
        "unfinished keys": "-----BEGIN PRIVATE KEY-----\n" * len(tokens),
    }
    with _clients(home) as (user, agent):
        task = agent.accept(user.delegate(agent.me["name"], ["* *"], task="t"))
        yield from ((shape, partial(task.act, "call", "tool://a", a=one)) for shape, one in shapes.items())


def blamed_files(home: Path, scale: int) -> Shapes:
    lines = _code(300 * scale)
    shapes = {
        "reversed": [lines, lines[::-1]],
        "repeated lines": [["}\n", "x\n"] * len(lines), ["x\n", "x\n", "}\n"] * len(lines)],
        "one long line": [[_prose(len(lines) * 5)] for _ in range(2)],
        "many versions": [_code(1) + lines[:100] for _ in range(10 * scale)],
    }
    for shape, versions in shapes.items():
        with _clients(home / shape) as (user, agent):
            task = agent.accept(user.delegate(agent.me["name"], ["* *"], task="t"))
            for version in versions:
                task.write("file:///a.py", "".join(version), overwrite=True)
            yield shape, partial(user.ledger.ask, "lines", path="/a.py", text="".join(versions[-1]))


def settings_and_policy_files(home: Path, scale: int) -> Shapes:
    def refused(read: Callable[[Path], object], path: Path) -> None:
        with suppress(whodid.Malformed):
            read(path)

    rules = json.dumps([f"read docs://{word}/* excluding docs://{word}/a" for word in WORDS[:10]])
    tables = "".join(f'[actors.a{number}]\nroles = ["agent"]\nceiling = {rules}\n' for number in range(20 * scale))
    yield "many actors", partial(document.scope_for, "a0", [f"@{_saved(home, tables)}"])
    groups = "[oidc_groups]\n" + "".join(f'{_token()} = "auditor"\n' for _ in range(200 * scale))
    yield "many groups", partial(settings.read, _saved(home, groups))
    dotted = _saved(home, "a." * 300 * scale + "a = 1")
    yield "a policy's dotted key", partial(refused, document.load, dotted)
    yield "a setting's dotted key", partial(refused, settings.read, dotted)


def identity_provider_answers(home: Path, scale: int) -> Shapes:
    class Provider(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + json.dumps(answer).encode())

        do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Provider) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        url, now = f"http://127.0.0.1:{server.server_port}", int(time.time())
        keys = [ECKey.generate_key(auto_kid=True) for _ in range(10 * scale)]
        claims = {"iss": url, "aud": "a", "sub": "a", "nonce": "n", "iat": now, "exp": now + 300}
        answer = dict.fromkeys(("issuer", "authorization_endpoint", "token_endpoint", "jwks_uri"), url)
        answer["userinfo_endpoint"], answer["sub"], answer["groups"] = url, "a", _prose(1000 * scale).split()
        answer["keys"] = [one.as_dict(private=False) for one in keys]
        answer["id_token"] = jwt.encode({"alg": "ES256", "kid": keys[-1].kid}, claims, keys[-1])
        provider = identity_provider.IdentityProvider(settings.ServiceSettings(oidc_issuer=url, oidc_client_id="a"))
        yield "many keys and groups", partial(provider.identify, identity_provider.Attempt("s", "n", "v"), {})
        server.shutdown()


def forwarded_messages(home: Path, scale: int) -> Shapes:
    """Framing, unsealing and decoding alone. The part `nodes` times the commits too."""

    async def take(stream: bytes) -> None:
        async def body():
            for at in range(0, len(stream), 4096):
                yield stream[at : at + 4096]

        async def append(lines: list[bytes], *_: object) -> tuple:
            return taken.extend(lines), None

        taken = []
        await peer.answer(node, body(), append, partial(asyncio.sleep, 0))
        assert len(taken) == len(events)

    def framed(requests: list[list[bytes]]) -> bytes:
        sealed = node.cipher.seal(msgpack.encode([(one, [None] * len(one), None) for one in requests]), b"n")
        return len(sealed).to_bytes(8) + sealed

    node, events = SimpleNamespace(id="n", cipher=Cipher(bytes(32))), workload.Lane().take(100 * scale)
    streams = {"one batch": framed([events]), "many requests": framed([[one] for one in events])}
    streams["many messages"] = b"".join(framed([[one]]) for one in events)
    yield from ((shape, lambda one=one: asyncio.run(take(one))) for shape, one in streams.items())


def digest_keys(home: Path, scale: int) -> Shapes:
    with _clients(home) as (_, agent):
        fingerprints = [digests.plain(_token().encode()) for _ in range(100 * scale)]
        yield "many fingerprints", partial(agent.ledger.ask, "digest_keys", fingerprints=fingerprints)


def kept_replays(home: Path, scale: int) -> Shapes:
    workload.fill(folder := workload.found(home / "ledger"), workload.Lane(), 200 * scale)
    yield "resumed", partial(verify, folder, resume=True)
    yield "incremental", partial(verify, folder, incremental=True)


KINDS = (
    *(hook_events, proxy_messages, transcripts, trace_files, origins_and_links, credentials, blamed_files),
    *(settings_and_policy_files, identity_provider_answers, forwarded_messages, digest_keys, kept_replays),
)


def measure(scratch: Path, only: tuple[str, ...] = ()) -> dict[str, dict[str, dict[str, list[float]]]]:
    """For each kind and shape: milliseconds and megabytes, at the usual size and at ten times that."""
    found = {}
    logging.getLogger("whodid").setLevel(logging.ERROR)  # Some shapes are refused.
    for kind in (one for one in KINDS if one.__name__ in only or not only):
        shapes = found[kind.__name__] = {}
        sizes = (kind(Path(tempfile.mkdtemp(dir=scratch)), scale) for scale in (1, 10))
        for (shape, usual), (_, large) in zip(*sizes, strict=True):
            # In turns, since a shared host drifts.
            turns = [(_milliseconds(usual), _milliseconds(large)) for _ in range(_RUNS)]
            peaks = [_peak_bytes(one) / MB for one in (usual, large)]
            shapes[shape] = {"ms": [*map(min, *turns, strict=True)], "mb": peaks}
    return found


def targets(found: dict, v: float) -> list[Row]:
    rows = []
    for kind, shapes in found.items():
        worst = max(large / usual for usual, large in (one["ms"] for one in shapes.values()))
        rows.append((f"Time for ten times the input, at worst: {kind.replace('_', ' ')}", worst, "x", "≤", 15))
    return rows


def _milliseconds(work: Callable[[], object]) -> float:
    return 1000 * timeit.timeit(work, timer=time.process_time, number=1)


def _peak_bytes(work: Callable[[], object]) -> int:
    gc.collect()
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _contents(scale: int) -> dict[str, object]:
    """About 10 kB for each step of `scale`."""
    return {
        "prose": _prose(1500 * scale),
        "one long word": _CHANCE.randbytes(5000 * scale).hex(),
        "many small fields": {f"field{number}": number for number in range(600 * scale)},
        "deep nesting": [json.loads('{"a":' * 25 + "1" + "}" * 25)] * 50 * scale,
        "repeated values": ["https://corp.example/a"] * 400 * scale,
    }


@contextmanager
def _clients(home: Path) -> Iterator[tuple[whodid.Client, whodid.Client]]:
    """A principal and an agent."""
    with (
        whodid.connect(workload.found(home / "ledger")) as ledger,
        whodid.Client(ledger, workload.key_of(workload.PRINCIPALS[0])) as user,
        whodid.Client(ledger, workload.key_of(workload.AGENTS[0])) as agent,
    ):
        yield user, agent


def _prose(words: int) -> str:
    return " ".join(_CHANCE.choices(WORDS, k=words))


def _code(lines: int) -> list[str]:
    return ["{}_{} = {}({})\n".format(*_CHANCE.choices(WORDS, k=4)) for _ in range(lines)]


def _token() -> str:
    return f"Zq{_CHANCE.randbytes(12).hex()}"


def _saved(home: Path, text: str) -> Path:
    (path := home / _token()).write_text(text)
    return path


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as made:
        os.environ["XDG_STATE_HOME"] = made
        for name, shapes in measure(Path(made), tuple(sys.argv[1:])).items():
            for shape, figures in shapes.items():
                ratios = (
                    f"{low:8.1f} → {high:8.1f} {unit} {high / low:5.1f}x" for unit, (low, high) in figures.items()
                )
                print(f"{name + ': ' + shape:64}", *ratios)
