"""A promoted standby may lack entries that no surviving node has seen."""

from contextlib import contextmanager, suppress

import pytest

import whodid
from clusters import Cluster, common, until
from evidence.lies import witness_process
from nodes import judge, writes
from whodid._core.errors import Rollback, Unconfirmed
from whodid._ledger.ledger import Ledger
from whodid._ledger.witness.submitter import submit_once
from whodid._store.promotion import awaits_all
from world import World


@contextmanager
def replicated(tmp_path, primary):
    with Cluster(primary) as standby, World(tmp_path / "ledger", store=primary.url(also=standby)) as world:
        yield world, standby, writes(world.task("acme/worker"), world.actor("acme/worker"))


def catch_up(standby, primary):
    [(position,)] = primary.sql("select pg_current_wal_flush_lsn()::text")
    until(lambda: standby.sql(f"select pg_last_wal_replay_lsn() >= '{position}'") == [(True,)])


def post_elsewhere(world, line, monkeypatch):
    """As a node that is never heard of again."""
    with monkeypatch.context() as patch, Ledger(world.path) as ledger:
        patch.setenv("XDG_STATE_HOME", str(world.path.parent / "elsewhere"))
        return ledger.post(line)


def after_the_pause(world, line):
    def attempt():
        with suppress(whodid.Unavailable):
            return world.ledger.post(line)

    return until(attempt)


def test_only_the_operator_can_go_on_where_there_is_no_witness(tmp_path, primary, monkeypatch):
    with replicated(tmp_path, primary) as (world, standby, sign):
        catch_up(standby, primary)
        standby.crash()
        lost = post_elsewhere(world, sign(), monkeypatch)
        primary.crash()
        standby.start()
        standby.promote()
        with pytest.raises(Unconfirmed):
            world.ledger.post(sign())
        assert world.ask("ledger")["size"] == lost.index
        assert world.json("restore", code=1)["state"] == "unconfirmed"  # Though this machine has signed before.
        assert "promoted" in world.cli("migrate", "--to", "sqlite", code=3).stderr
        standby.crash()
        standby.start()
        with pytest.raises(Unconfirmed):
            world.ledger.post(sign())
        world.cli("restore", "--assume-latest")
        judge(world, [after_the_pause(world, sign())])


@pytest.mark.parametrize("loses", [False, True])
def test_a_witness_decides(tmp_path, primary, monkeypatch, loses):
    with (
        replicated(tmp_path, primary) as (world, standby, sign),
        witness_process(tmp_path / "w", world.path) as witness,
    ):
        world.cli("witnesses", "add", witness.key, witness.url)
        catch_up(standby, primary)
        if loses:
            standby.crash()
            post_elsewhere(world, sign(), monkeypatch)
        submit_once(world.ledger.folder)
        if not loses:
            catch_up(standby, primary)
        primary.crash()
        if loses:
            standby.start()
        standby.promote()
        if loses:
            with pytest.raises(Rollback):
                world.ledger.post(sign())
            assert world.json("restore", "--assume-latest", code=1)["state"] == "behind"
        else:
            with pytest.raises(whodid.Unavailable, match="just promoted"):  # A node may yet know better.
                world.ledger.post(sign())
            judge(world, [after_the_pause(world, sign())])


def test_a_witness_that_was_behind_the_standby_confirms_nothing(tmp_path, primary, monkeypatch):
    with (
        replicated(tmp_path, primary) as (world, standby, sign),
        witness_process(tmp_path / "w", world.path) as witness,
    ):
        world.cli("witnesses", "add", witness.key, witness.url)
        world.ledger.post(sign())
        catch_up(standby, primary)
        standby.crash()
        post_elsewhere(world, sign(), monkeypatch)
        primary.crash()
        standby.start()
        standby.promote()
        for _ in range(2):  # The first attempt shows it the head.
            with pytest.raises(Unconfirmed):
                world.ledger.post(sign())
        assert world.json("restore", code=1)["state"] == "unconfirmed"


def test_a_standby_that_commits_did_not_wait_for_is_doubted(tmp_path, primary):
    with replicated(tmp_path, primary) as (world, standby, sign), Cluster(primary, cluster_name="near"):
        primary.set("synchronous_standby_names", "near")
        world.ledger.post(sign())
        catch_up(standby, primary)
        primary.crash()
        standby.promote()
        with pytest.raises(Unconfirmed):
            world.ledger.post(sign())


def test_a_server_that_hides_its_log_position_works_until_it_restarts(tmp_path, primary):
    primary.sql("create role hosted login; revoke execute on function pg_current_wal_lsn from public")
    primary.sql("grant create on schema public to hosted")
    with World(tmp_path / "ledger", store=primary.url(user="hosted")) as world:
        sign = writes(world.task("acme/worker"), world.actor("acme/worker"))
        assert world.ledger.post(sign()).verdict == "accepted"
        primary.crash()
        primary.start()
        with pytest.raises(Unconfirmed):
            world.ledger.post(sign())


def test_a_store_that_noted_only_its_timeline_goes_on(tmp_path):
    name = common().database()
    with World(tmp_path / "ledger", store=common().url(name)) as world:
        common().sql("update standing set timeline = '00000001'", name)
        assert world.task("acme/worker").write("mem://note", "new").verdict == "accepted"


@pytest.mark.parametrize(
    ("names", "most"), [("*", 1), ("a, b", 1), ('"2"', 1), ("2 (a, b, c)", 2), ("ANY 2(a,b,c)", 2), ("first 3 (*)", 3)]
)
def test_how_many_standbys_a_commit_waits_for(names, most):
    assert awaits_all(names, most)
    assert not awaits_all(names, most + 1)
