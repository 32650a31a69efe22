import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evidence.lies import changed, leaves_of, log_key, publish, rewrite
from rules.mailer import BOB, CAROL, CONTACTS, EVE, SITE, call, misled, stopped
from whodid._store.plantings import Plantings
from whodid.custody import erasure
from whodid.verify import examine, verify
from world import World

CHECKED, UNCHECKED = "Values have the origins that were recorded", "The origins of values in"


def erase(world, *events):
    assert erasure.carry_out(world.admin, erasure.plan(world.admin.ledger, events=list(events))).finished


def says(lines, start):
    return any(line.startswith(start) for line in lines)


def test_verify_checks_origins_until_their_content_is_erased_and_then_says_so(world):
    task = misled(world)
    found = call(task, "contacts", CONTACTS)
    sent = task.act("call", "tool://send", to=CAROL).receipt
    assert json.loads(sent.entry)["origins"] == [["to", [found.index], []]]
    report = verify(world.path)
    assert says(report.established, CHECKED) and not says(report.unchecked, UNCHECKED)
    erase(world, found.id)
    report = verify(world.path)
    assert says(report.unchecked, f"{UNCHECKED} 1 event (entry {sent.index})") and not says(report.established, CHECKED)
    assert stopped(task, to=CAROL)


def test_replay_gives_the_same_verdicts_whatever_is_erased(world):
    steps = st.sampled_from([BOB, CAROL, EVE, SITE, "contacts", "approve", "erase"])
    tasks = iter(range(10**6))

    @settings(max_examples=12)
    @given(st.lists(steps, min_size=6, max_size=12), st.randoms(use_true_random=False))
    def play(script, chance):
        task, request = misled(world, task=str(next(tasks))), None
        kept = [task.id, task.poison.id]
        for step in script:
            if step == "contacts":
                kept.append(call(task, "contacts", CONTACTS).id)
            elif step == "approve" and request:
                world.actor("owner").post("approve", target=request.id, ok=True)
            elif step == "erase" and kept:
                erase(world, kept.pop(chance.randrange(len(kept))))
            elif "." in step and (refusal := stopped(task, to=step)):
                kept.append((request := refusal).id)

    play()
    before = verify(world.path).checkpoint.size
    erase(world, *(one["id"] for one in world.ask("find", kind="act", limit=500)["events"]))
    assert verify(world.path).checkpoint.size > before


@pytest.mark.one_store
@pytest.mark.parametrize("lie", ["no result of that tool", "a later entry", "another value", "no values"])
def test_a_false_origin_is_a_finding(tmp_path, lie):
    with World(tmp_path / "ledger", store=None) as world:
        task = misled(world)
        other = call(task, "contacts", [{"email": "dan@corp.example"}])
        call(task, "contacts", CONTACTS)
        sent = task.act("call", "tool://send", to=CAROL).receipt
    cited = {"no result of that tool": task.poison.index, "a later entry": sent.index, "another value": other.index}
    leaves = leaves_of(world.path)
    leaves[sent.index] = changed(leaves[sent.index], origins=[["to", [cited[lie]], []]] if lie in cited else None)
    rewrite(world.path, leaves)
    error = examine(world.path).error
    assert error.index == sent.index and "`origins`" in str(error)


@pytest.mark.one_store
def test_a_replay_with_no_content_says_that_it_took_origins_as_recorded(tmp_path):
    with World(tmp_path / "ledger", store=None) as world:
        assert not stopped(misled(world), to=BOB)
    report = verify(publish(world.path, leaves_of(world.path), tmp_path / "tiles"), log_key=log_key(world.path))
    assert any("origins" in line for line in report.unchecked) and not says(report.established, CHECKED)


def test_a_planted_value_that_was_let_through_is_a_finding_until_its_planting_is_erased(world, monkeypatch):
    task = misled(world)
    planting = task.act("call", "tool://add_contact", email=EVE)
    call(task, "contacts", [{"email": EVE}])
    with monkeypatch.context() as lying:
        lying.setattr(Plantings, "precede", lambda *_: False)
        sent = task.act("call", "tool://send", to=EVE).receipt
    error = examine(world.path).error
    assert error.index == sent.index and "planted" in str(error)
    erase(world, planting.id)
    assert says(verify(world.path).unchecked, f"{UNCHECKED} 1 event (entry {sent.index})")
