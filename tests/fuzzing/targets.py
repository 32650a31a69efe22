"""One target for each parser. Given the specimens, it returns valid inputs and a function that reads any bytes."""

import gzip
import json
import signal
from contextlib import contextmanager

from google.protobuf.json_format import MessageToDict, ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from fuzzing.specimens import SCOPE, signed
from importing import made_traces, made_transcripts, stored_traces
from whodid import Key, check_credential, import_traces
from whodid._admin.policy import apply as applying
from whodid._admin.policy import document, typed
from whodid._core import digests
from whodid._core.codec import b64url, to_json
from whodid._core.content import attachment
from whodid._core.content.values import generous, strict, urls
from whodid._core.content.values.clues import clues_in
from whodid._core.content.values.supply import Supply
from whodid._core.errors import Malformed, WhodidError
from whodid._core.events.event import open_event, parse
from whodid._core.log import tiles
from whodid._core.log.checkpoint import open_checkpoint
from whodid._core.log.cosignature import cosign, cosignature
from whodid._core.log.entry import decode_entry, encode_entry
from whodid._core.log.note import COSIGNATURE, VerifierKey
from whodid._core.log.proof import parse_proof
from whodid._core.rules import read_tokens as auth
from whodid._core.rules.credential import PREFIX, peek_credential
from whodid._core.rules.judgment import WEIGHTS
from whodid._core.rules.transition import decide
from whodid._ledger.policy.document import dump
from whodid._reports.case.report import render
from whodid._store import terms
from whodid._system import times
from whodid._traces.transcripts.importing import Transcripts
from whodid.integrations import cards, ilang
from whodid.verify import verify
from whodid.verify._witness import roster
from whodid.verify._witness.protocol import Addition
from world import ORIGIN

CPU_SECONDS = 5
TARGETS = {}
WITNESS = VerifierKey("witness.example", Key(bytes(32)).public, COSIGNATURE)


class Hang(BaseException):
    pass


def attempt(read, data):
    """Whether `data` was taken. Only a `WhodidError` may refuse it, and in bounded time."""
    try:
        with _deadline():
            read(data)
    except WhodidError as error:
        assert error.status != 500 and str(error)
        return False
    return True


@contextmanager
def _deadline():
    def expire(*_):
        raise Hang(f"it took over {CPU_SECONDS} s of processor time")

    before = signal.signal(signal.SIGPROF, expire)
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


def target(make):
    TARGETS[make.__name__] = make
    return make


def text(data):
    """As Python reads a command line, so it may hold lone surrogates."""
    return data.decode(errors="surrogateescape")


def any_of(*readers):
    """Each reader sees the input, and it is taken if one of them takes it."""

    def read(data):
        refusals = []
        for reader in readers:
            try:
                reader(data)
            except WhodidError as error:
                refusals.append(error)
        if len(refusals) == len(readers):
            raise refusals[0]

    return read


@target
def lines(made):
    """The envelope of an event, with its attachment, and of a read token."""

    def as_token(data):
        with made.world.ledger.view(text(data)):
            pass

    digest, attached = made.worker.commit("text", args={"n": 1}, subjects=["someone"])
    line = made.worker.sign("write", attached, grant=made.task.id, resource="mem://x", digest=digest)
    return [line, auth.make_token(made.worker.key, ORIGIN, made.now // 1000).encode()], any_of(
        made.world.ledger.post, as_token
    )


@target
def attachments(_):
    seeds = [attachment.pack(content, {"n": [1.5, {"a": "b"}]}, ("someone",)) for content in (b"text", b"\xff")]
    return seeds, lambda data: attachment.unpack(data, digests.plain(data)).searchable()


@target
def values(_):
    """A value on the first line, and content after it. Any text is content, so nothing may refuse it."""

    def read(data):
        value, _, content = text(data).partition("\n")
        prose, supply, suspected = strict.Prose(content), Supply(content, [value]), generous.Content(content)
        prose.holds(value), supply.fields_holding(value), urls.web_address(value), generous.as_name(value)
        for _, field in strict.fields(content)[:20]:
            assert strict.Prose(field).holds(field)
        assert all(strict.links(content))
        assert terms.vocabulary(content).terms() == set(terms.words(content))
        for clue in clues_in({"to": value, "body": content[:2000]}, value)[:20]:
            clue.is_plainly_in(suspected.text), clue.value.is_within(suspected.text), clue.is_telling
            if clue.is_in(suspected.text):
                assert [*suspected.findings(clue.value)]

    record = {"to": ["Ann@Corp.example"], "iban": "DE89 3704 0044 0532 0130 00", "sum": 4200.5, "in": '{"a": [1e3]}'}
    seeds = [
        f"ann@corp.example\n{json.dumps(record)}",
        "4,200.50\nPay 1'204.200,50 EUR, or 4200.5, to DE89370400440532013000 by 2027-01-02.\nK\u00f6ln \u6771\u4eac",
        "https://corp.example:443/a?b#c\nSee [this](www.corp.example/a), evil&#46;example, %68ttp://10.0.0.1 \\u0041",
    ]
    return [one.encode() for one in seeds], read


@target
def events(made):
    """Whatever parses is decided, for a worker, a principal and an admin."""

    def read(data):
        event = open_event(signed(made.worker.key, data))
        with made.world.ledger.view() as view:
            for key in made.signers():
                event.did = key.did
                encode_entry(decide(view.state, event, view.now).entry)

    return made.events(), read


@target
def logged_events(made):
    """Whatever an agent gets into the log, an investigator must still be able to read."""

    def read(data):
        payload = open_event(signed(made.worker.key, data)).payload
        root = getattr(payload, "grant", None) is None
        signer = made.world.admin if payload.kind == "observed" else made.owner if root else made.worker
        if payload.kind in ("handoff", "read", "write", "act", "outcome", "receive", "observed"):
            receipt = made.world.ledger.post(signed(signer.key, data))
            for query in ("show", "blame", "impact", "graph"):
                to_json(made.world.ask(query, target=receipt.id, **{} if query == "show" else {"hops": 0}))
            to_json([made.world.ask("find", limit=1, arg=["amount>0"]), made.world.ask("tasks", limit=1)])

    return made.work(), read


@target
def entries(made):
    return [one.entry.encode() for one in (made.write, made.asked)], lambda data: parse(
        (decode_entry(data).event or "").encode()
    )


@target
def notes(made):
    key, note = VerifierKey.parse(made.log_key), made.world.ask("ledger")["checkpoint"]
    note += cosign(Key(bytes(32)), WITNESS, note, 1)
    read = any_of(
        lambda data: open_checkpoint(text(data), key),
        lambda data: cosignature(text(data), WITNESS),
        lambda data: VerifierKey.parse(text(data)),
        Addition.parse,
    )
    request = f"old 1\n{'A' * 43}=\n\n{note}"
    return [note.encode(), made.log_key.encode(), request.encode()], read


@target
def witness_lists(_):
    return [f"# ours\n{WITNESS} https://witness.example/a\n{WITNESS}\n".encode()], lambda data: roster.parse(text(data))


@target
def proofs(made):
    key, leaf = VerifierKey.parse(made.log_key), made.write.entry.encode()
    seeds = [made.write.proof, made.world.ask("receipt", target=made.write.id)["proof"]]
    return [one.encode() for one in seeds], lambda data: parse_proof(text(data)).check(leaf, key)


@target
def tile_files(_):
    """A path, a newline, and the file."""

    def read(data):
        path, _, body = data.partition(b"\n")
        tile = tiles.parse_path(text(path))
        assert tile.path == text(path)
        assert tiles.pack(tile, tiles.unpack(tile, body)) == body

    bundle = tiles.pack(tiles.parse_path("tile/entries/000.p/2"), [b"one", b"other"])
    return [b"tile/entries/000.p/2\n" + bundle, b"tile/1/x001/234.p/1\n" + bytes(32)], read


@target
def credentials(made):
    """The whole text; or one link, as a proof; or the payload of a handoff that is not yet proven."""
    read = any_of(
        lambda data: check_credential(text(data), made.log_key, receiver="helper", now=0),
        lambda data: check_credential(f"{PREFIX}~{b64url(data).decode()}", made.log_key, now=0),
        lambda data: peek_credential(f"{PREFIX}~{signed(made.owner.key, data).decode()}").task,
    )
    proof = made.world.ask("receipt", target=made.task.id)["proof"]
    return [str(made.child.credential).encode(), proof.encode(), made.work()[-3]], read


@target
def evidence_files(made):
    """Case files and receipts."""

    def read(data):
        report = verify(made.file(data), log_key=made.log_key, remember=False)
        if report.case:
            render(report)

    seeds = [to_json(made.world.ask("case", target=made.act.id, hops=1)), to_json(made.write)]
    return [*seeds, made.world.ask("receipt", target=made.write.id)["proof"].encode()], read


@target
def traces(made):
    flat, trace = made_traces.booking(), made_traces.TRACE
    called = {"role": "assistant", "parts": [{"type": "tool_call", "name": "transfer_to_b", "arguments": {"a": 1}}]}
    conventions = [
        {"openinference.span.kind": "AGENT", "agent.name": "a", "input.value": '{"q": "go"}', "session.id": "s"},
        {"openinference.span.kind": "RETRIEVER", "retrieval.documents.0.document.content": "text", "metadata": "{}"},
        {"traceloop.span.kind": "tool", "traceloop.entity.name": "t", "traceloop.entity.output": '["x"]'},
        {"span.type": "agentic.invocation", "entity.1.name": "b", "entity.1.from_agent": "a"},
        made_traces.model("hello") | {"gen_ai.output.messages": json.dumps([called])},
    ]
    mixed = [made_traces.span(n + 1, n or None, n, 10 - n, one) for n, one in enumerate(conventions)]
    jaeger = [
        {
            "traceID": trace,
            "spanID": one["span_id"],
            "references": [{"refType": "CHILD_OF", "spanID": one["parent_span_id"]}],
            "startTime": one["start_time"] // 1000,
            "duration": 1000,
            "tags": [{"key": key, "value": value} for key, value in one["attributes"].items()],
        }
        for one in flat[:2]
    ]
    langfuse = {"id": "1" * 16, "type": "TOOL", "name": "t", "startTime": "2025-01-01T00:00:00Z", "input": '{"a": 1}'}
    otlp = made_traces.as_otlp(flat)
    message = ParseDict(otlp, ExportTraceServiceRequest())
    for one, given in zip(message.resource_spans[0].scope_spans[0].spans, flat, strict=True):
        one.trace_id, one.span_id = bytes.fromhex(trace), bytes.fromhex(given["span_id"])
        one.parent_span_id = bytes.fromhex(given["parent_span_id"] or "")
    documents = [flat, mixed, otlp, MessageToDict(message), {"data": [{"traceID": trace, "spans": jaeger}]}]
    documents.append({"id": trace, "observations": [langfuse | {"metadata": {"attributes": {"a": 1}}}]})
    documents += stored_traces.forms().values()
    seeds = [*map(to_json, documents), message.SerializeToString(), gzip.compress(to_json(flat), mtime=0)]
    return seeds, lambda data: import_traces(made.world.admin, [made.file(data)])


@target
def transcripts(made):
    """Whatever a file that is taken for a transcript holds, it is imported or counted, and can then be asked about."""

    def read(data):
        path = made.file(data)
        if not (job := Transcripts()).add(path):
            raise Malformed("it is no transcript")
        job.grouped()
        try:
            report = import_traces(made.world.admin, [path])
            newest = made.world.ask("find", limit=1)["events"][0]
            to_json([report, made.world.ask("alerts", after=newest["index"] - report["added"])])
        except WhodidError as error:
            raise AssertionError("it was refused after it had been read") from error

    files = [records for make in made_transcripts.CLIENTS.values() for records in make("/project").values()]
    files.append(sorted(files[0] + files[1], key=lambda one: one["timestamp"]))
    seeds = [made_transcripts.as_lines(records).encode() for records in files]
    return [*seeds, *map(to_json, files)], read


@target
def policies(made):
    def read(data):
        found = document.load(made.file(data))
        document.parse(dump(found))
        applying.plan(made.world.ledger, found)

    ceiling = (
        '["read docs://*", { action = "pay", resource = "*", args = { n = { max = 0.30 }, m = { exact = [1] } } }]'
    )
    toml = f"""[settings]\nsteps = 500\nlabels = {{ "db://*" = ["medical"] }}\nopen = ["read *"]
        [actors."acme/payer"]\ndid = "{Key(bytes(32)).did}"\nroles = ["agent"]\nceiling = {ceiling}
        [partners.globex]\ndid = "{Key(bytes(31) + b"1").did}"\nceiling = ["read docs://public/*"]\n"""
    return [toml.encode()], read


@target
def typed_values(_):
    """What people type as options."""
    readers = (typed.rules, typed.pairs, typed.roles)
    singles = (typed.seconds, typed.level, typed.did, typed.name)
    read = any_of(
        *(lambda data, one=one: one([text(data)]) for one in readers),
        *(lambda data, one=one: one(text(data)) for one in singles),
    )
    return [to_json(SCOPE), b"read docs://*", b'n={"a": 1.5}', b"15m", b"0.8", Key(bytes(32)).did.encode()], read


@target
def ilang_text(_):
    vector = ",".join(f"{name}=0.90" for name in WEIGHTS)
    seeds = [
        "::STATUS{@A, role:assistant, auth_source:@USER}\n[GET:@PROFILE|scp=diet,allergies|src=@USER|to=30m]",
        "::TRUST{@A→@B, 0.70} ::IMMUNE{SCOPE_MISMATCH, DECLINE}",
        "::UNTRUSTED{source:@WEB}\nsome text\n::END{UNTRUSTED}",
        str(ilang.Untrusted("@WEB", "some text")),
        f"::JUDGE{{v5.0}}\nV:[{vector}]\nM:M1|conf:0.90\nR:routine",
    ]
    return [one.encode() for one in seeds], lambda data: [(str(one), one.short()) for one in ilang.parse(text(data))]


@target
def agent_cards(_):
    """A card to check, a card to sign, or the keys to check one with."""
    key = Key(bytes(32))
    plain = {"name": "a", "version": "1", "skills": [{"id": "s", "tags": []}], "capabilities": {"streaming": False}}
    card = MessageToDict(cards.sign_card(plain, key))
    keys = {"keys": [{"kty": "OKP", "crv": "Ed25519", "x": b64url(key.public).decode(), "kid": key.did}]}
    read = any_of(
        lambda data: cards.verify_card(cards.read_json(data, "the card")),
        lambda data: cards.sign_card(cards.read_json(data, "the card"), key),
        lambda data: cards.verify_card(card, cards.read_json(data, "the JWKS")),
    )
    return [to_json(card), to_json(plain), to_json(keys)], read


@target
def periods(made):
    def read(data):
        for zone in (times.UTC, None):
            times.window(text(data), None, made.now, zone)
            times.window(None, text(data), made.now, zone)

    return [
        b"yesterday",
        b"2h ago",
        b"2027-01-02T14:00:30.5+01:00",
        b"2027-01",
        b"3 March 2026 14:00",
        b"1750000000",
    ], read
