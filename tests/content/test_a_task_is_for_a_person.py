import asyncio
import base64
import json
import uuid

import pytest
from blake3 import blake3

import whodid
from ledger_file import edit
from whodid._client.content_digests import with_person
from whodid._core import limits
from whodid.integrations.approval import question
from world import ANYTHING, refusal

ALICE, BOB = "Alice Ångström <alice@corp.example>", "bob@corp.example"


def paid(world, person, task="refund"):
    planner = world.task("planner", task=task, on_behalf_of=person, instruction="Refund my order")
    payer = world.subtask(planner, "payer")
    return planner, payer.act("pay", "bank://globex", amount=5)


def logged(world, event):
    entry = json.loads(world.ask("show", target=event)["entry"])
    return base64.urlsafe_b64decode(entry["event"].split(".")[1] + "==").decode()


def test_answers_name_the_person_and_the_log_does_not(world):
    root, act = paid(world, ALICE)
    blame = world.ask("blame", target=act.id)
    assert blame["target"]["on_behalf_of"] == ALICE
    assert [one["on_behalf_of"] for one in blame["authority"]] == [ALICE, None]
    assert world.ask("show", target=root.id)["description"]["what"] == f"handed off to planner on behalf of {ALICE}"
    assert "alice" not in logged(world, root.id).lower()
    assert not any(b"alice@corp" in one.read_bytes() for one in world.path.rglob("*") if one.is_file())
    again = paid(world, ALICE)[0]
    assert again.credential.handoff.on_behalf_of != root.credential.handoff.on_behalf_of


def test_a_reader_who_may_not_read_the_handoff_gets_the_pseudonym(served):
    root, act = paid(served, ALICE)
    pseudonym = "pseudonym:" + root.credential.handoff.on_behalf_of[7:19]
    for reader, expected in (("owner", ALICE), ("planner", ALICE), ("payer", pseudonym)):
        assert served.actor(reader).ledger.blame(act.id)["authority"][0]["on_behalf_of"] == expected
    assert "alice" not in json.dumps(served.actor("payer").ledger.find(text="refund")).lower()
    assert served.actor("payer").ledger.find(text="alice")["events"] == []


def test_erasing_a_person_takes_the_name_alone_and_the_log_still_verifies(world):
    (root, act), (_, other) = paid(world, ALICE), paid(world, BOB)
    world.cli("erase", "--subject", ALICE.upper(), "--everywhere", "--yes")
    shown = world.ask("show", target=act.id)
    assert (shown["verdict"], shown["on_behalf_of"][10:]) == ("accepted", root.credential.handoff.on_behalf_of[7:19])
    assert world.ask("show", target=other.id)["on_behalf_of"] == BOB
    root.act("pay", "bank://globex", amount=1)
    world.cli("verify")


def test_find_gives_what_was_done_for_one_person_even_in_a_shared_task(world):
    def found(person, reader=None, **filters):
        ledger = world.enter_context(whodid.connect(world.url, world.cast[reader].key)) if reader else world.ledger
        return [one["id"] for one in ledger.ask("find", person=person, **filters)["events"]]

    acts = [paid(world, *whom)[1].id for whom in ((ALICE,), (BOB,), (None,), (ALICE, "other"))]
    assert found(ALICE.upper(), action="pay") == [acts[3], acts[0]]
    assert len(found(BOB)) == 5 and found("Alice") == found("nobody") == []
    world.serve()
    assert found(BOB, "owner", action="pay") == [acts[1]]
    assert found(BOB, "payer") == []  # Or it could test a guess at the name.
    assert [one["id"] for one in world.json("find", "--person", BOB, "--kind", "act")["events"]] == [acts[1]]
    world.cli("erase", "--subject", BOB, "--yes")
    assert found(BOB) == []


def test_an_imported_trace_is_for_the_person_that_one_of_its_events_names(world):
    def observe(number, trace, person=None):
        pseudonym, attached = with_person(world.admin, None, person)
        fields = {"what": "act", "agent": "bot", "run": "chat", "at": 1, "span": str(number), "trace": trace}
        return world.admin.post("observed", attached, key=f"{number:032}", on_behalf_of=pseudonym, **fields).id

    events = [observe(1, "a"), observe(2, "a", BOB), observe(3, "b")]
    assert [one["id"] for one in world.ask("find", person=BOB)["events"]] == [events[1], events[0]]
    assert world.ask("tasks")["tasks"][0]["on_behalf_of"] == BOB


def test_a_name_is_no_instruction(world):
    rule = {"action": "send", "resource": "mail://*", "origins": {"to": ["instruction"]}}
    task = world.task("mailer", [rule, "read https://*"], on_behalf_of=BOB, instruction="Send it to al@corp.example")
    task.read("https://news.example/", lambda _: "Something untrusted")
    task.act("send", "mail://out", to="al@corp.example")
    with pytest.raises(whodid.Refused, match="unknown_origin"):
        task.act("send", "mail://out", to=BOB)


def test_a_request_for_approval_says_for_whom(world):
    task = world.task("payer", [whodid.rule("pay", "bank://*", approval=True)], on_behalf_of=BOB)
    assert refusal(task.act, "pay", "bank://globex") == "approval_required"
    [request] = world.ask("approvals")["requests"]
    assert f'of owner on behalf of "{BOB}", at' in question(request)


def test_only_a_root_handoff_says_it(world):
    task = world.task("planner")
    world.actor("payer")
    with pytest.raises(whodid.Malformed, match="only a root handoff"):
        task.delegate("payer", on_behalf_of=BOB)
    fields = {"to": "payer", "scope": [], "exp": task.credential.handoff.exp, "grant": task.id}
    with pytest.raises(whodid.Malformed, match="only a root handoff"):
        task.client.post("handoff", on_behalf_of="blake3:" + "0" * 64, **fields)


def test_another_client_can_send_it_but_cannot_attach_a_name_that_it_did_not_sign(world):
    world.actor("planner")
    owner = world.actor("owner", "principal")

    def post(signed, attached, salt="0123456789abcdef"):
        pseudonym = signed and "blake3:" + blake3(signed.encode(), key=blake3(salt.encode()).digest()).hexdigest()
        packed = json.dumps({"salt": salt, "on_behalf_of": attached}).encode()
        fields = {"to": "planner", "scope": [], "exp": owner.now() + 60, "task": "t", "on_behalf_of": pseudonym}
        return owner.post("handoff", packed, **fields)

    assert world.ask("show", target=post(ALICE, ALICE).id)["on_behalf_of"] == ALICE
    for wrong in ((ALICE, BOB), (None, BOB), (BOB, BOB, "short"), (" ", " ")):
        with pytest.raises(whodid.Malformed, match=r"on_behalf_of|salt"):
            post(*wrong)


@pytest.mark.one_store
def test_names_as_hosts_give_them(world):
    def shown(person, **options):
        return world.ask("show", target=world.task("planner", on_behalf_of=person, **options).id).get("on_behalf_of")

    assert [shown(one) for one in (0, uuid.UUID(int=1), " ", None)] == ["0", str(uuid.UUID(int=1)), None, None]
    assert shown(BOB, instruction="x" * limits.ATTACHMENT_BYTES) == BOB
    assert shown("ghp_" + "a1B2c3" * 6).startswith("[masked:")
    with pytest.raises(whodid.Malformed, match="from 1 to 320 characters"):
        shown("x" * 321)
    world.cli("verify")


@pytest.mark.one_store
def test_every_client_can_say_it(world):
    world.task("planner")
    owner, arguments = world.actor("owner"), {"task": "t", "on_behalf_of": BOB}
    options = ("--task", "t", "--scope", "read docs://*", "--on-behalf-of", BOB, "--key", world.key_file("owner"))
    made = [
        asyncio.run(whodid.AsyncClient(owner).delegate("planner", ANYTHING, **arguments)).id,
        world.json("delegate", "planner", *options)["id"],
        world.client(owner.key, keep_content=False).delegate("planner", ANYTHING, **arguments).id,
    ]
    shown = [world.ask("show", target=one) for one in made]
    assert [one["on_behalf_of"][:10] for one in shown] == [BOB[:10], BOB[:10], "pseudonym:"]
    assert shown[2]["content_state"] == "none"


@pytest.mark.one_store
def test_displays_reports_and_exports_name_the_person_until_erasure(world, tmp_path):
    root, act = paid(world, BOB)
    root.write("file:///app/a.py", "print(1)\n")
    commands = [
        ("blame", act.id),
        ("blame", "/app/a.py:1"),
        ("show", act.id),
        ("handoffs",),
        ("find",),
        ("audit", "--json"),
    ]
    commands += [("dump", "--format", name) for name in ("csv", "ocsf", "prov")]
    commands += [("tasks",), ("graph", act.id)]
    for command in commands:
        assert BOB in world.cli(*command).stdout, command
    world.cli("dump", "-o", tmp_path / "events.db")
    assert edit(tmp_path / "events.db", "select on_behalf_of from tasks") == [(BOB,)]
    world.cli("export", act.id, "-o", tmp_path / "case")
    assert BOB in (tmp_path / "case.html").read_text()
    world.cli("erase", "--subject", BOB, "--yes")
    for command in (commands[0], ("audit", "--json"), ("dump", "--format", "prov")):
        output = world.cli(*command).stdout
        assert BOB not in output and "pseudonym:" in output, command


def test_a_shared_task_lists_each_person_whom_the_reader_may_know(served):
    turns = [served.task("planner", on_behalf_of=one) for one in (ALICE, ALICE.upper(), None, BOB, ALICE)]
    served.subtask(turns[0], "payer")
    assert served.ask("tasks")["tasks"][0]["people"] == [ALICE, BOB]
    assert f"{ALICE}, {BOB}" in " ".join(served.cli("tasks").stdout.split())
    [unknown] = served.actor("payer").ledger.tasks()["tasks"][0]["people"]
    assert unknown.startswith("pseudonym:")
