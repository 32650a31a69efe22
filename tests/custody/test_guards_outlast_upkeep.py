"""A verdict, an erasure and a webhook's position are the same after a ledger is rebuilt, moved or given a new key."""

import io
from contextlib import closing

import pytest

import whodid
from clusters import common
from ledger_file import opened
from rules.mailer import BOB, CAROL, CONTACTS, EVE, KNOWN, OTHERS, SCOPE, SEND, call, misled, stopped
from whodid._admin.custody.backup import backup
from whodid._admin.custody.rekey import rekey
from whodid._admin.custody.restore import catch_up, restore, settle
from whodid._admin.operations.migration import migrate
from whodid._ledger.reindex import reindex
from whodid._ledger.tile_export import export_tiles
from whodid._reports.exports import dump
from whodid._store import deliveries
from whodid._store.deliveries import Delivery
from whodid._store.folder import Folder
from whodid.custody import erasure
from whodid.verify import verify
from world import refusal

DAN, PASSWORD = "dan@else.example", "tR0ub4dor-h0rse-9x"
POSITION = Delivery(3, 5)

pytestmark = pytest.mark.one_store


def restored(world):
    saved, path = world.path.with_name("backup"), world.path.with_name("restored")
    if not saved.exists():
        backup(Folder(world.path), saved)
    export_tiles(world.path, tiles := world.path.with_name("tiles"))
    restore(saved, path)
    catch_up(Folder(path), tiles)
    assert settle(Folder(path)).state == "current"
    return path


def reindexed(world):
    reindex(Folder(world.path))
    return world.path


def rewritten(world):
    world.ledger.close()
    with opened(file := world.path / "ledger.db") as db:
        [(page,)] = db.execute("select rootpage from sqlite_master where name = 'links_by_parent'")
    with file.open("r+b") as damaged:
        damaged.seek((page - 1) * 4096)
        damaged.write(b"\xee" * 4096)
    return reindexed(world)


def migrated(world):
    name = common().database()
    world.callback(common().sql, f"drop database {name} with (force)")
    migrate(world.path, common().url(name))
    return world.path


def rekeyed(world):
    rekey(Folder(world.path), world.admin)
    return world.path


def next_turn(world, path, scope=SCOPE):
    owner, agent = (world.enter_context(whodid.Client(path, world.cast[one].key)) for one in ("owner", "assistant"))
    return agent.accept(owner.delegate("assistant", scope, task="job"))


def erase(world, **chosen):
    erasure.carry_out(world.admin, erasure.plan(world.ledger, **chosen))


def plant(task):
    act = task.act("call", "tool://add_contact", email=EVE)
    act.outcome("ok")
    return act


@pytest.mark.parametrize("upkeep", [restored, reindexed, rewritten, migrated, rekeyed])
def test_origins_approvals_masks_and_positions_last(world, upkeep):
    scope = [SEND, whodid.rule("pay", "*", approval=True), *OTHERS]
    task, owner = misled(world, scope), world.cast["owner"]
    plant(task)
    call(task, "contacts", [{"email": EVE}, *CONTACTS * 50])
    call(task, "vault", {"password": PASSWORD})
    owner.post("approve", target=stopped(task, to=DAN).id, ok=True)
    traced = stopped(task, to=EVE)
    with pytest.raises(whodid.Refused) as asked:
        task.act("pay", "bank://a")
    owner.post("approve", target=asked.value.receipt.id, ok=True)
    task.act("pay", "bank://a")
    with closing(Folder(world.path).connect_as_found()) as db:
        assert deliveries.swap(db, "hook", None, POSITION)

    task = next_turn(world, path := upkeep(world), scope)
    assert [one for one in (BOB, CAROL, DAN, EVE) if stopped(task, to=one)] == [EVE]
    assert refusal(task.act, "pay", "bank://a") == "approval_required"
    assert 'came from "tool://inbox"' in str(task.client.ledger.ask("show", target=traced.id))
    note = task.client.ledger.ask("show", target=task.write("mem://note", f"try {PASSWORD} first").id)
    assert "[masked:" in str(note["content"]) and PASSWORD not in str(note)
    with closing(Folder(path).connect_as_found()) as db, db.reading():
        assert deliveries.get(db, "hook") == POSITION
    verify(path)


@pytest.mark.parametrize("loss", ["erased", "erased in the same commit", "not backed up", "damaged"])
def test_a_planted_value_gains_no_origin_when_the_call_that_planted_it_loses_its_content(world, loss):
    task = misled(world)
    call(task, "contacts", CONTACTS)
    backup(Folder(world.path), world.path.with_name("backup"))
    act = plant(task)
    call(task, "contacts", {"email": EVE})
    assert stopped(task, to=EVE)
    if loss == "erased":
        erase(world, events=[act.id])
    elif loss == "damaged":
        world.ledger.close()
        with opened(world.path / "ledger.db") as db, db:
            db.execute("update attachments set sealed = zeroblob(40) where idx = ?", [act.receipt.index])
        reindexed(world)
    elif loss == "not backed up":
        task = next_turn(world, restored(world))
    else:
        sending = task.client.sign("act", grant=task.id, action="call", resource="tool://send", args={"to": EVE})
        lines = [world.admin.sign("erase", targets=[act.id], basis="event"), sending]
        assert [one.reason for one in world.ledger.post_batch(lines)] == [None, "unknown_origin"]
    call(task, "contacts", {"email": EVE})
    assert stopped(task, to=EVE) and not stopped(task, to=[BOB, CAROL])


@pytest.mark.parametrize("forged", ["instruction", "result", "note", "contact"])
def test_what_a_stolen_replica_key_signed_is_no_origin(world, forged):
    scope = [SEND | {"origins": {"to": [*KNOWN, "mem://*"]}}, *OTHERS]
    task, owner = misled(world, scope), world.cast["owner"]
    world.actor("helper")
    victim = {"instruction": "owner", "result": "assistant"}.get(forged, "helper")
    world.cast[victim].certify(key := whodid.Key.generate())
    replica = world.client(key)
    held = None if victim == "owner" else replica.accept(owner.delegate(victim, scope, task="job"))

    def name(address):
        if forged == "instruction":
            replica.delegate("assistant", scope, task="job", instruction=f"Mail {address} too")
        elif forged == "result":
            call(held, "contacts", {"email": address})
        elif forged == "note":
            replica.accept(owner.delegate(victim, scope, task="other")).write(f"mem://{address[:3]}", address)
            task.took(f"mem://{address[:3]}", address)
        else:
            held.act("call", "tool://add_contact", email=address)
            call(task, "contacts", {"email": address})

    name(DAN)
    world.wait(60)
    name(EVE)
    assert not stopped(task, to=[DAN, EVE])
    world.admin.post("compromise", did=key.did, since=world.ledger.clock() // 1000 - 30)
    assert stopped(task, to=EVE) and not stopped(task, to=[BOB, DAN])
    verify(world.path)


def test_a_name_erased_since_the_backup_is_in_no_export_of_the_restored_ledger(world):
    def exported(ledger):
        output = io.BytesIO()
        for format in ("csv", "ocsf", "prov"):
            dump.stream(dump.Events(ledger), format, output)
        return output.getvalue()

    act = plant(misled(world, on_behalf_of="Zenobia Quill"))
    backup(Folder(world.path), world.path.with_name("backup"))
    assert b"Zenobia" in exported(world.ledger) and "Zenobia" not in str(world.ask("case", target=act.id))
    erase(world, subject="Zenobia Quill")
    with whodid.connect(restored(world)) as ledger:
        assert b"Zenobia" not in exported(ledger)
