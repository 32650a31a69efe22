"""Small inputs that ask for much. Each is refused by its limit, or makes no more than its own size warrants."""

import json
import subprocess
import sys
from contextlib import closing

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from importing.made_traces import TRACE, agent, as_otlp, behind_the_answer, booking, model, observe, save, span, tool
from whodid._core import limits
from whodid._core.errors import Malformed, TooLarge
from whodid._store import terms
from whodid._traces import receiver
from whodid._traces.batching import batched
from whodid._traces.containers import otlp
from whodid._traces.conventions import delegating_tools
from whodid._traces.overlap import OverlapIndex, Passage
from whodid._traces.spool import Arrival, Spool

SMALL_MEMORY = (
    "from whodid._core import limits; limits.TRACE_DECODING_BYTES = limits.OTLP_DECODING_BYTES = 200 * limits.MIB"
)
COMMAND = "import runpy; runpy.run_module('whodid_cli', run_name='__main__')"
RECEIVE = (
    "from whodid._traces.receiver import receive; receive('', b'', open('bomb', 'rb').read(), 'traces', True, False)"
)
NUMBERS = json.dumps([1] * 90_000)


def empty_spans(count):
    """As protobuf, each in two bytes."""
    data = b"\x12\x00" * count
    for tag in b"\x12", b"\x0a":
        size = len(data)
        data = tag + bytes([size & 127 | 128, size >> 7 & 127 | 128, size >> 14 & 127 | 128, size >> 21]) + data
    return data


BOMBS = {
    "objects": lambda: b'{"resourceSpans": [' + b"{}," * 5_000_000 + b"{}]}",
    "protobuf": lambda: empty_spans(5_000_000),
    "values": lambda: json.dumps(
        as_otlp([span(n, None, 0, 1, tool("t", "", LONG_FIELD)) for n in range(1, 20)])
    ).encode(),
}
LONG_FIELD = json.dumps({"k" * 200: [1] * 90_000})


@pytest.mark.parametrize(
    ("program", "bomb"),
    [(COMMAND, "objects"), (COMMAND, "protobuf"), (RECEIVE, "objects"), (RECEIVE, "values")],
    ids=["file-json", "file-protobuf", "request-json", "request-content"],
)
def test_decoding_stops_at_the_limit_on_memory(world, tmp_path, program, bomb):
    (tmp_path / "bomb").write_bytes(BOMBS[bomb]())
    command = [sys.executable, "-c", f"{SMALL_MEMORY}; {program}", "import", "bomb", "--ledger", world.path]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode == (2 if program == COMMAND else 1)
    assert "too many values to decode in 200 MiB of memory" in done.stderr


@pytest.mark.parametrize(
    "data", [b"x\n" * 200, b"[]" * 200, b"[" + b"{}," * 200 + b"0]"], ids=["text", "empty", "list"]
)
def test_a_file_may_not_be_all_padding(tmp_path, monkeypatch, data):
    monkeypatch.setattr(limits, "TRACE_OTHER_RECORDS", 150)
    path, one = tmp_path / "padded", json.dumps(span(1, None, 0, 1, agent("a", "hello"))).encode() + b"\n"
    path.write_bytes(data + one)
    with pytest.raises(TooLarge, match=r"are not spans \(the limit is 150, and 100 for each span"):
        observe(path)
    path.write_bytes(one + data)
    assert observe(path)[-1].final


def test_lists_around_a_span_nest_only_so_deep(tmp_path):
    (tmp_path / "deep").write_text("[" * 70 + json.dumps(span(1, None, 0, 1)) + "]" * 70)
    with pytest.raises(Malformed, match="nest more than 64 deep"):
        observe(tmp_path / "deep")


def test_short_values_count_towards_a_traces_size(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "TRACE_BYTES", limits.MIB)
    assert observe(save(tmp_path, [span(1, None, 0, 1, tool("t", "", "1" * len(NUMBERS)))]))
    with pytest.raises(TooLarge, match=f"{TRACE} has more than"):
        observe(save(tmp_path, [span(1, None, 0, 1, tool("t", "", NUMBERS))]))


def test_a_long_field_name_is_kept_once(tmp_path):
    name = "k" * 10_000
    [call, _] = observe(save(tmp_path, [span(1, None, 0, 1, tool("t", "", json.dumps({name: [1] * 100})))]))
    assert call.output == [("", name)] + [(name[:200], "1")] * 100


def test_json_of_very_many_values_stays_text(tmp_path):
    text = json.dumps([1] * (limits.TRACE_TEXT_VALUES + 1))
    assert observe(save(tmp_path, [span(1, None, 0, 1, tool("t", "", text))]))[0].output == [("", text)]


@pytest.mark.parametrize("depth", [200, 5000])
def test_a_deep_result_does_not_block_a_langfuse_trace(tmp_path, depth):
    text = "[" * depth + "]" * depth
    call = {"id": "1", "type": "TOOL", "name": "fetch", "startTime": 1750000000, "output": text}
    assert observe(save(tmp_path, {"id": TRACE, "observations": [call]}))[0].output == [("", text)]


def test_one_call_is_not_copied_for_every_agent_that_it_starts(tmp_path):
    top = [span(1, None, 0, 9, agent("planner")), span(2, 1, 1, 8, tool("ask_worker", "the request", "the result"))]
    found = observe(save(tmp_path, top + [span(n, 2, 2, 3, agent("worker", "go", "done")) for n in range(3, 103)]))
    texts = [text for one in found for _, text in one.input + one.output]
    assert texts.count("the request") == texts.count("the result") == limits.TRACE_CONTENT_COPIES
    assert sum(one.what == "handoff" for one in found) == 100


def test_a_models_output_is_searched_once_however_many_transfers_it_names(tmp_path, monkeypatch):
    searches = []
    monkeypatch.setattr(delegating_tools, "field_of", lambda _, name: searches.append(name) or "")
    said = json.dumps([{"name": "transfer_to_agent"}] * 500)
    observe(save(tmp_path, [span(1, None, 0, 9, agent("planner")), span(2, 1, 1, 2, model("go", said))]))
    assert searches == ["agent_name"]


@pytest.mark.parametrize("first_parent", [None, 2000], ids=["chain", "loop"])
def test_spans_may_nest_to_any_depth_and_in_a_loop(tmp_path, first_parent):
    spans = [span(n, n - 1 or first_parent, n, 5000 - n, agent(f"a{n}", "go", "done")) for n in range(1, 2001)]
    assert len(behind_the_answer(observe(save(tmp_path, spans)))) == 2000


def test_a_request_holds_only_so_many_spans(monkeypatch):
    monkeypatch.setattr(limits, "OTLP_REQUEST_SPANS", 4)
    with pytest.raises(TooLarge, match="the request: it may hold 4 spans or log records at most"):
        receiver.receive("", b"", json.dumps(as_otlp(booking())).encode(), "traces", True, False)


@pytest.mark.parametrize(("recalled", "edges"), [(2, 1), (1, 0)])
def test_a_received_trace_is_read_with_only_the_latest_of_its_session(monkeypatch, recalled, edges):
    monkeypatch.setattr(limits, "OTLP_RECALLED_TRACES", recalled)
    turns = [agent("hotels", "go", "Booked as HT555123"), agent("other", "a", "b"), agent("flights", "For HT555123")]
    spans = [span(1, None, n, n, turn | {"session.id": "s"}, trace=f"{n:032x}") for n, turn in enumerate(turns, 1)]
    with closing(Spool()) as spool:
        spool.add(map(Arrival.of, otlp.spans(as_otlp(spans))))
        [(_, _, found)] = spool.observe("s", {f"{3:032x}"})
    assert sum(cause.evidence == "content" for one in found for cause in one.causes) == edges


def test_phrases_in_memory_are_bounded(monkeypatch):
    monkeypatch.setattr(limits, "ATTACHMENT_BYTES", 1000)
    passage = Passage.of(" ".join(f"w{text}x{n}" for n in range(50)) for text in range(100))
    assert 100 < len(passage.phrases) < 200
    monkeypatch.setattr(limits, "TRACE_REMEMBERED_PHRASES", 1000)
    quotes = OverlapIndex()
    for turn in range(100):  # Each repeats the first.
        quotes.produced(passage, turn, turn)
    assert quotes.forgot and sum(map(len, quotes._own.values())) < 1500


def test_a_batch_ends_at_its_count_or_its_size():
    sizes = [1, 1, 1, 1, 9 * limits.MIB, 1]
    assert list(batched(sizes, 3, int)) == [sizes[:3], sizes[3:5], sizes[5:]]


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.text("aZ019 .,'<=-_\n\u0338\u0301é中ß\uff11\uff0e\u1680\xa0", max_size=30) | st.text())
@example("4,200.50EUR and 1.5, " + "x" * 70 + " \ud83d")
def test_content_is_indexed_under_all_of_its_words(text):
    assert terms.vocabulary(text).terms() == set(terms.words(text))
