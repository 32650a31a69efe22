"""Hooks together with the proxy, ceilings, alerts and erasure."""

import json
import sys

import pytest

from coding_host import until
from integrations.proxied import PEERS, Proxied, logged, text_of
from whodid._admin.policy import typed
from whodid._client.content_digests import commit
from whodid.integrations.hooks.installation import SealedFiles
from whodid.integrations.local import note_call
from world import refusal

pytestmark = pytest.mark.one_store

WORKER = {"agent_id": "a1", "agent_type": "Plan"}


def filesystem(world, tmp_path, scope=()):
    """The scripted server, which the proxy takes for the filesystem server by this argument."""
    server = ["--", sys.executable, PEERS / "scripted.py", tmp_path, "server-filesystem"]
    return Proxied(world.path, tmp_path, scope=scope, server=server)


@pytest.mark.parametrize(
    ("hooked", "proxied", "writers"),
    [
        ((), (), 1),
        (["* *"], ["* *"], 1),
        (["call *"], (), 1),
        ((), [{"action": "*", "resource": "*", "unless": ["secret"]}], 2),
    ],
)
def test_a_file_written_through_the_proxy_is_blamed_on_the_agent_that_called(
    hosts, world, tmp_path, hooked, proxied, writers
):
    host = hosts(scope=hooked)
    paths = [host.project / "app.py", tmp_path / "outside.py"]
    with filesystem(world, tmp_path, proxied) as proxy:
        for path in paths:
            arguments = {"path": str(path), "content": f"print({path.name!r})\n"}

            def write(path=path, arguments=arguments):
                path.write_text(arguments["content"])
                assert text_of(proxy.call("write_file", **arguments)) == "ran write_file"

            assert host.use("mcp__fs__write_file", arguments, "done", write, **WORKER) is None
    assert len(host.events("write")) == writers * len(paths)  # A proxy must judge its own conditions.
    assert [authors(world, path) for path in paths] == [["claude-code/Plan"]] * 2


def test_a_condition_on_one_tool_does_not_log_another_twice(world, tmp_path):
    scope = ["call tool://search", {"action": "call", "resource": "tool://pay", "approval": True}]
    with Proxied(world.path, tmp_path, scope=scope) as proxy:
        for name in ("search", "pay"):
            note_call(world.path, name, {"q": 1})
            proxy.call(name, q=1)
    assert logged(world, "act") == [("tool://pay", "approval_required", None)]


def test_a_search_reaches_no_further_than_a_ceiling(hosts, world, tmp_path):
    host, closed = hosts(scope=["read file://*"]), f"file://{tmp_path}/project/conf/*"
    host.sh("mkdir src conf")
    host.prompt("Go.")
    host.drain()
    ceiling = [{"action": "read", "resource": "file://*", "excluding": [{"resource": closed}]}]
    world.admin.post("amend", name="claude-code/agent", roles=["agent"], ceiling=ceiling)
    assert [host.use("Grep", {"pattern": "KEY", "path": path}) for path in ("src", ".")] == [None, "deny"]


def test_no_scope_lets_a_file_tool_take_a_proxy_away(hosts):
    assert hosts(scope=["* *"]).write(".mcp.json", "{}") == "deny"


def test_the_helper_keeps_no_content_of_a_session_that_has_ended(hosts):
    def kept():
        host.drain()
        folders = [SealedFiles(host.home, name) for name in ("sessions", "signed", "backlog")]
        return {one.folder.name: [one.load(name, object) for name in one.names()] for one in folders}

    host = hosts(scope=[json.dumps({"action": "call", "resource": "*", "approval": True})])
    host.prompt("Go.")
    host.send("PreToolUse", **host.call("Agent", {"prompt": "Ask about Dorothea", "subagent_type": "Plan"}))
    assert host.use("mcp__mail__send", {"to": "Dorothea"}, **WORKER) == "ask"
    host.send("SubagentStop", **WORKER, last_assistant_message="Dorothea is ill")
    host.send("Stop", last_assistant_message="Dorothea is away")
    assert "Dorothea" in str(kept()["sessions"]) and kept()["signed"] == []
    host.send("SessionEnd")
    assert "Dorothea" not in str(kept())


def restrain(world, actor, how, ceiling):
    """As an admin or a responder would, while the agent works."""
    if how == "ceiling":
        world.admin.post("amend", name=actor, roles=["agent"], ceiling=typed.rules(ceiling))
    elif how == "quarantine":
        world.admin.post("quarantine", actor=actor)
    else:
        world.admin.post("revoke", target=world.ask("find", kind="handoff")["events"][0]["id"])


def authors(world, path):
    return [one["author"] for one in world.ask("lines", path=str(path), text=path.read_text())["lines"]]


@pytest.mark.parametrize("how", ["ceiling", "quarantine", "revocation"])
def test_a_hook_with_no_scope_stops_nothing_and_loses_no_line(hosts, world, how):
    host = hosts()
    host.prompt("Go.")
    host.drain()
    restrain(world, "claude-code/agent", how, ["read *"])
    assert [host.write("app.py", "x = 1\n"), host.shell("echo 'y = 2' >> app.py")] == [None, None]
    assert [one["verdict"] for one in host.events("write")] == ["refused"] * 2
    assert authors(world, host.project / "app.py") == ["claude-code/agent"] * 2


@pytest.mark.parametrize("how", ["ceiling", "quarantine", "revocation"])
def test_nor_does_a_proxy_with_no_scope(world, tmp_path, how):
    path = tmp_path / "app.py"
    with filesystem(world, tmp_path) as proxy:
        proxy.call("read_text_file", path=str(path))
        until(lambda: logged(world, "read"))
        restrain(world, "mcp/agent", how, ["read *"])
        assert text_of(proxy.call("write_file", path=str(path), content="x = 1\n")) == "ran write_file"
    path.write_text("x = 1\n")
    assert [one["verdict"] for one in world.ask("find", kind="write")["events"]] == ["refused"]
    assert authors(world, path) == ["mcp/agent"]


def test_a_write_that_was_refused_and_still_happened_keeps_its_lines(hosts, world):
    host = hosts(scope=["call *"])
    (path := host.project / "app.py").write_text("by_hand = 1\n")
    assert host.write("app.py", "by_hand = 1\ndenied = 2\n") == "deny"
    host.sh("echo 'denied = 2' >> app.py")
    assert host.shell("echo 'by_command = 3' >> app.py") is None
    assert [one["verdict"] for one in host.events("write")] == ["refused"] * 2
    assert authors(world, path) == [None, None, "claude-code/agent"]
    assert "out_of_scope" in (shown := world.cli("blame", f"{path}:3").stdout) and "echo 'by_command" in shown


def test_a_refused_write_takes_no_line_from_an_accepted_one(world, tmp_path):
    (path := tmp_path / "app.py").write_text("first = 1\nsecond = 2\n")
    world.task("author").write(f"file://{path}", "first = 1\n", before="")
    other = world.task("other", ["read *"])
    digest, attached = commit(other.client, path.read_text(), file=True, args={"before": "", "done": True})
    assert refusal(other.post, "write", attached, resource=f"file://{path}", digest=digest) == "out_of_scope"
    assert authors(world, path) == ["author", "other"]
