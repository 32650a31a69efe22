import base64
import os
import random
import re
import resource
import shutil
import signal

import pytest

import whodid
from ledger_file import edit
from promises import SOAK, assert_kept
from whodid._client.remote import Remote
from whodid._core.errors import Tampered, Unavailable, WhodidError
from whodid._core.log.checkpoint import check_extends, peek_checkpoint
from whodid._core.log.proof import parse_proof
from whodid._ledger.ledger import Ledger
from whodid.verify import examine
from world import refusal, run

pytestmark = pytest.mark.one_store


def test_a_full_disk_is_a_503_until_there_is_room(served):
    task = served.task("worker")
    receipts = [task.act("ping", "x").receipt]
    line = served.actor("worker").sign("act", grant=task.id, action="ping", resource="x")
    full = (served.path / "ledger.db-wal").stat().st_size + 5000  # Room for part of a commit.

    def room(size):
        for pid in served.server.pids():
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    room(full)
    with Remote(served.url, retries=0) as remote:
        for _ in range(3):
            with pytest.raises(Unavailable, match="database failed"):
                remote.post(line)
        assert remote.ask("ledger")["size"] == receipts[0].index + 1
        room(resource.RLIM_INFINITY)
        receipts.append(remote.post(line))
    assert (receipts[1].index, receipts[1].duplicate) == (receipts[0].index + 1, False)
    assert_kept(served.path, receipts)


@pytest.fixture
def crashed(served):
    """A killed server, whose receipts are still in the write-ahead log."""
    task = served.task("worker")
    receipts = [task.act("ping", "x").receipt for _ in range(5)]
    served.ledger.close()
    for pid in served.server.pids()[::-1]:
        os.kill(pid, signal.SIGKILL)
    served.server.process.wait()
    return served.path, receipts


def test_a_torn_commit_that_was_never_acknowledged_is_dropped(crashed):
    folder, receipts = crashed
    wal = folder / "ledger.db-wal"
    wal.write_bytes(wal.read_bytes() + wal.read_bytes()[-9000:-2000])
    with whodid.Client(folder, folder / "admin.key") as admin:
        assert admin.enroll("next", whodid.Key.generate().did).index == receipts[-1].index + 1
    assert_kept(folder, receipts)


@pytest.mark.parametrize("tear", [lambda wal: wal[:-100], lambda wal: wal[:-9000] + bytes(50) + wal[-8950:]])
def test_a_lost_commit_that_was_acknowledged_stops_the_signing(crashed, tear):
    folder, _ = crashed
    wal = folder / "ledger.db-wal"
    wal.write_bytes(tear(wal.read_bytes()))
    assert "rollback" in run("serve", "--ledger", folder, "--port", 0, code=1).stderr
    assert "rollback" in run("verify", "--ledger", folder, code=1).stdout.lower()


def test_a_flipped_bit_is_named_or_harmless(world, tmp_path, monkeypatch):
    """Never a traceback, a wrong verdict, or a checkpoint of a different history."""
    task = world.task("worker", [{"action": "pay", "resource": "*", "unless": ["untrusted"]}, "read *", "write *"])
    task.write("mem://note", task.read("https://page.example", lambda _: "text"))
    probe = world.actor("worker").sign("act", grant=task.id, action="pay", resource="bank://x")
    answer = world.ask("blame", target="mem://note")
    with world.ledger.view() as view:
        head = view.checkpoint
    world.ledger.close()
    clean = (world.path / "ledger.db").read_bytes()
    chance, named = random.Random(2), 0
    places = chance.sample([at for at, byte in enumerate(clean) if byte], 1500 if SOAK else 60)
    for place in places:
        copy = shutil.copytree(world.path, tmp_path / f"copy-{place}")
        monkeypatch.setenv("XDG_STATE_HOME", str(copy / "state"))
        damaged = bytearray(clean)
        damaged[place] ^= 1 << chance.randrange(8)
        (copy / "ledger.db").write_bytes(damaged)
        try:
            sound = examine(copy).error is None
        except WhodidError:
            sound = False
        named += not sound
        with Ledger(copy) as ledger:
            try:
                blamed, receipt = ledger.ask("blame", target="mem://note"), ledger.post(probe, head.size)
            except WhodidError:
                assert not sound, place
                continue
        assert not sound or blamed == answer, place
        assert receipt.verdict == "refused", place
        hashes = [base64.b64decode(one) for one in receipt.consistency]
        check_extends(head, peek_checkpoint(parse_proof(receipt.proof).checkpoint), hashes)
        shutil.rmtree(copy)
    print(f"{len(places)} flipped bits, of which {named} were named and the rest harmless")
    assert named > len(places) // 2


def test_a_record_is_not_lost_to_a_flipped_bit_in_its_key(world):
    """Without its context, an exposed agent would seem clean."""
    task = world.task("worker", [{"action": "pay", "resource": "*", "unless": ["untrusted"]}, "read *"])
    task.read("https://page.example", lambda _: "text")
    probe = world.actor("worker").sign("act", grant=task.id, action="pay", resource="bank://x")
    world.ledger.close()
    clean = (world.path / "ledger.db").read_bytes()
    [key] = re.finditer(rb"Context:\d+/worker", clean)
    flips = [(key.start() - 2, 0), *((at, at % 8) for at in range(*key.span()))]  # The first makes the key text.
    for place, bit in flips:
        damaged = bytearray(clean)
        damaged[place] ^= 1 << bit
        (world.path / "ledger.db").write_bytes(damaged)
        with Ledger(world.path) as ledger, pytest.raises(Tampered, match="reindex"):
            ledger.post(probe)
    world.cli("reindex")
    assert world.ledger.post(probe).reason == "label_blocked"


@pytest.mark.parametrize(
    "rot",
    [
        "update events set labels = '' where labels != ''",
        "update state set value = cast(replace(value, 'untrusted', 'untrustee') as blob)",
    ],
)
def test_no_verdict_is_drawn_from_a_rotten_index(world, rot):
    task = world.task("worker", [{"action": "pay", "resource": "*", "unless": ["untrusted"]}, "read *"])
    task.read("https://page.example", lambda _: "text")
    world.ledger.close()
    edit(world.path / "ledger.db", rot)
    with pytest.raises(Tampered, match="reindex"):
        task.act("pay", "bank://x")
    world.cli("reindex")
    assert refusal(task.act, "pay", "bank://x") == "label_blocked"


def test_a_row_that_lost_its_checksum_too_is_not_described(world):
    world.task("worker").write("mem://note", "text")
    world.ledger.close()
    edit(world.path / "ledger.db", "update events set resource = 'mem://other', checksum = 0 where kind = 'write'")
    with pytest.raises(Tampered, match="reindex"):
        world.ask("find", kind="write")
