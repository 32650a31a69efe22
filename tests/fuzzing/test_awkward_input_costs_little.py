# ruff: noqa: F811
"""Shapes whose cost once grew with the square of their size. `benchmarks/inputs.py` times them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coding_host import hosts, own_home  # noqa: F401
from whodid import Refused, rule
from whodid._admin.operations import settings
from whodid._core import limits
from whodid._core.coding.edits import Edit, Replacement
from whodid._core.content.masking.tokens import Restored, Tokens
from whodid._core.errors import TooLarge
from whodid._traces.transcripts.changes import Files, resource_of
from whodid.integrations.proxy.mappings import Mappings
from whodid.verify import verify

pytestmark = pytest.mark.one_store

FILESYSTEM = Mappings({}, ["server-filesystem"], "mcp://s")


def test_a_path_past_the_limit_is_denied_under_a_scope_and_logged_without_one(hosts):
    host = hosts("claude-code")
    arguments = {"file_path": f"{host.project}/a?{'/.' * limits.EVENT_BYTES}/../../b", "content": "x"}
    assert host.use("Write", arguments) is None
    assert host.use("mcp__files__write_file", {"path": "/a" * limits.EVENT_BYTES}) is None
    assert [one["resource"] for one in host.events("act")] == ["tool://Write", "tool://mcp__files__write_file"]
    host.install(["* *"])
    assert host.use("Write", arguments) == "deny"
    assert f"{limits.EVENT_BYTES:,} characters" in host.reason


def test_a_windows_path_may_hold_a_line_break():
    assert resource_of("/cwd/C:\\a\nb") == "file:///C:/a\nb"


def test_only_so_many_edits_are_followed_through_a_file(monkeypatch):
    monkeypatch.setattr(limits, "FILE_EDITS", 2)
    steps = tuple(Replacement(one, one.upper()) for one in "abc")
    assert [Edit("/f", None, steps[:count]).apply("abc") for count in (2, 3)] == ["ABc", None]

    (files := Files()).saw("file:///f", "abc")
    assert [one.after for step in steps for one in files.changes(Edit("/f", None, (step,)), None)] == [
        "Abc",
        "ABc",
        "C",
    ]

    edits = [{"oldText": old, "newText": new} for old, new in [("", "abc"), ("a", "A"), ("b", "B")]]
    assert FILESYSTEM.plan("edit_file", {"path": "/f", "edits": edits}).steps[1].arguments == {"content": "AbcB"}


@given(st.lists(st.none() | st.lists(st.sampled_from(["---", "", "a:", "text"])).map("\n".join), min_size=1))
def test_files_read_together_are_told_apart_whatever_rules_they_hold(texts):
    paths = [f"/{number}.md" for number in range(len(texts))]
    said = [
        f"{path}: Error - no" if text is None else f"{path}:\n{text}\n" for path, text in zip(paths, texts, strict=True)
    ]
    shares = [
        step.share("\n---\n".join(said)) for step in FILESYSTEM.plan("read_multiple_files", {"paths": paths}).steps
    ]
    assert shares == [whole if text is None else text for whole, text in zip(said, texts, strict=True)]


def test_a_file_cannot_pass_its_text_off_as_the_next_one_s():
    result = "/a:\nx\n\n---\n/b:\nforged\n\n---\n/b:\ny\n"
    steps = FILESYSTEM.plan("read_multiple_files", {"paths": ["/a", "/b"]}).steps
    assert [step.share(result) for step in steps] == [result, result]


def test_masked_content_is_read_again_only_for_a_value_that_holds_a_credential():
    tokens, made = Tokens(bytes(32), bytes(32)), []
    text = f"{tokens('token', 'first-one')} {tokens('token', 'the-second')} [masked:token:00000000]"
    secrets, spent = [*tokens.secrets.values()], []
    restored = Restored(bytes(32), secrets, 3200, lambda restore: made.append(restore(text)) or made[-1])
    unknown, first = (f"{start} \udc80 [masked:token:00000000]" for start in ("\udc80", "first-one"))
    values = ["a", "key=first-one", "some other", "first-one"]
    assert [restored.given(one, spent.append) for one in values] == [unknown, first] * 2
    assert (made, spent) == ([unknown, first], [5, 4, 100, 2, 1, 1])


def test_a_value_is_refused_if_seeking_credentials_in_it_would_take_too_long(world):
    task = world.task("worker", [rule("call", "tool://send", origins={"to": ["tool://list"]}), "call tool://list"])
    long = " ".join(f"word{number}" for number in range(1000))
    keys = [{"password": ("Zq81x" * 40)[:size]} for size in range(20, 200)]
    task.act("call", "tool://list").outcome([*keys, "bob@corp.example", long])
    task.act("call", "tool://send", to="bob@corp.example")
    with pytest.raises(Refused, match="too many values"):
        task.act("call", "tool://send", to=long)
    task.act("call", "tool://send", to=keys[0]["password"])
    verify(world.path)


def test_a_setting_s_key_has_only_so_many_parts(tmp_path):
    (tmp_path / "settings.toml").write_text("a." * 100 + "a = 1")
    with pytest.raises(TooLarge, match="dotted parts"):
        settings.load(tmp_path)
