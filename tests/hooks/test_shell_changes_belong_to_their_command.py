import pytest

from whodid._core.coding import settings

pytestmark = pytest.mark.one_store


def changes(host):
    return [
        (one["resource"].removeprefix(f"file://{host.project}/"), host.content(one)) for one in host.events("write")
    ]


@pytest.mark.parametrize("setup", ["true", "git init -q && git add -A && git commit -qm first"])
def test_a_command_owns_what_it_changed_and_not_what_a_person_did(hosts, world, setup):
    host = hosts()
    host.sh(f"echo a > a.py; echo b > b.py; {setup}")
    host.prompt("Go.")
    host.shell("true")
    host.sh("echo person >> a.py; echo mine > mine.py")
    host.shell("sed -i s/a/A/ a.py; rm b.py; echo c > c.py; printf '\\0' > binary; mkfifo pipe; touch mine.py")
    assert changes(host) == [
        ("a.py", {"text": "A\nperson\n", "args": {"before": "a\nperson\n", "done": True}}),
        ("b.py", {"text": "", "args": {"before": "b\n", "done": True}}),
        ("c.py", {"text": "c\n", "args": {"before": "", "done": True}}),
    ]
    shown = world.ask("show", target=host.events("write")[0]["id"])
    assert shown["payload"]["inputs"] == [host.events("act")[1]["id"]]


def test_a_checkout_writes_nothing_and_a_commit_hides_nothing(hosts):
    host = hosts()
    host.sh("git init -qb main; echo .claude > .gitignore; echo a > a.py; git add -A; git commit -qm one")
    host.sh("git checkout -qb other; echo theirs >> a.py; echo b > b.py; git add -A; git commit -qm two")
    host.shell("git checkout -q main")
    host.shell("git merge -q other")
    host.shell("echo ours >> b.py; git commit -qam three")
    host.shell("echo '{}' > .claude/settings.local.json")
    assert [name for name, _ in changes(host)] == ["b.py", ".claude/settings.local.json"]
    assert [settings.holds_hooks(one["resource"]) for one in host.events("write")] == [False, True]


def test_among_commands_that_overlap_the_one_that_names_a_file_owns_it_as_a_guess(hosts):
    host = hosts()
    tests = host.call("Bash", {"command": "make test"})
    edit = host.call("Bash", {"command": "echo x > a.py"}, agent_id="a1", agent_type="Plan")
    host.send("PreToolUse", **tests)
    host.send("PreToolUse", **edit)
    host.write("by-a-tool.py", "y\n", agent_id="a2", agent_type="Explore")
    host.sh("echo x > a.py")
    host.send("PostToolUse", **tests, tool_response={})
    host.send("PostToolUseFailure", **edit, error="Exit code 1")
    assert [one["actor"] for one in host.events("write")] == ["claude-code/Explore", "claude-code/Plan"]
    assert changes(host)[1] == ("a.py", {"text": "x\n", "args": {"before": "", "done": True, "inferred": True}})
