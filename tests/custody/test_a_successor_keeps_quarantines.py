import pytest

import whodid
from old_rules import under_rules
from whodid._admin.custody import restore as restoring
from whodid._admin.custody.succession import succeed
from whodid._admin.operations import settings
from whodid.verify import verify
from world import ANYTHING, World, refusal


@pytest.mark.parametrize("carry", [True, False])
def test_what_was_blocked_stays_blocked(world, tmp_path, carry):
    task = world.task("clerk")
    task.write("mem://clean", "fine")
    task.read("https://evil.example/a", lambda _: "poison")
    [poisoned] = world.ask("find", kind="read")["events"]
    task.write("mem://notes", "poisoned notes")
    world.actor("memory", stateful=True)
    world.subtask(task, "memory")
    world.actor("rogue", "principal")
    world.admin.post("federate", org="globex", did=(partner := whodid.Key.generate()).did, ceiling=[])
    for named in ({"targets": [poisoned["id"]]}, {"resource": "docs://bad"}, {"actor": "globex"}):
        world.admin.post("quarantine", **named)
    world.admin.post("quarantine", did=world.cast["rogue"].key.did)
    world.admin.post("release", target=world.admin.post("quarantine", resource="docs://cleared").id)
    world.admin.post("hold")

    folder, new = world.ledger.folder, tmp_path / "next"
    succeed(folder, restoring.settle(folder), new, carry_actors=carry)

    def client(key):
        return world.enter_context(whodid.Client(new, key))

    admin, boss, agent = client(new / "admin.key"), client(whodid.Key.generate()), client(whodid.Key.generate())
    admin.enroll("boss", boss.key.did, "principal"), admin.enroll("agent", agent.key.did)

    def fresh(name):
        return agent.accept(boss.delegate("agent", ANYTHING, task=name))

    for resource, content in {
        "https://evil.example/a": "poison",
        "mem://notes": "poisoned notes",
        "docs://bad": "x",
    }.items():
        assert refusal(fresh(resource).read, resource, lambda _, found=content: found) == "quarantined"
    for resource in ("mem://clean", "docs://cleared"):
        fresh(resource).read(resource, lambda _: "fine")
    for key in (world.cast["rogue"].key, world.cast["memory"].key, partner):
        assert refusal(client(key).rotate, whodid.Key.generate()) == "quarantined"
        assert refusal(admin.enroll, "afresh", key.did) == "key_in_use"
    assert refusal(admin.post, "erase", targets=[fresh("t").write("mem://x", "x").id], basis="event") == "held"
    verify(new)


def test_a_ceiling_that_only_rules_1_took_does_not_stop_the_succession(tmp_path):
    ceiling = [{"action": "pay", "resource": "bank://*", "approval": True}, {"action": "*", "resource": "*"}]
    with under_rules(1):
        world = World(tmp_path / "ledger")
        world.admin.post("enroll", name="payer", did=whodid.Key.generate().did, roles=["agent"], ceiling=ceiling)
    with world:
        folder = world.ledger.folder
        assert succeed(folder, restoring.settle(folder), tmp_path / "next", carry_actors=True).emptied == ["payer"]


def test_it_keeps_its_webhooks(world, tmp_path):
    (world.path / "settings.toml").write_text(f'webhooks = ["http://127.0.0.1:1/"]\nwebhook_secret = "{"A" * 32}"\n')
    succeed(world.ledger.folder, restoring.settle(world.ledger.folder), tmp_path / "next")
    assert settings.load(tmp_path / "next").webhooks == ("http://127.0.0.1:1/",)
