"""Starting a successor log, for a ledger that has lost entries or its key."""

import os
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from whodid._admin.custody.backup import copy_files
from whodid._admin.custody.containment import Contained, contained
from whodid._admin.custody.restore import SUCCEEDED, Standing, uncosigned
from whodid._admin.custody.staging import staged
from whodid._client.client import Client
from whodid._core.errors import Malformed, Refused
from whodid._core.events.custody import Erase
from whodid._core.events.governance import Predecessor
from whodid._core.rules import actors
from whodid._core.rules.custody import custody_of
from whodid._core.rules.state import Actor
from whodid._ledger import destruction
from whodid._ledger import init as founding
from whodid._ledger.ledger import Ledger
from whodid._ledger.opening import connect_for_repair
from whodid._ledger.view import View
from whodid._store.database import Halt
from whodid._store.folder import ADMIN_KEY, OBJECTION, SETTINGS, Folder
from whodid._store.records import every


class Successor(NamedTuple):
    origin: str
    log_key: str
    lost: int
    """How many entries the old log is known to have lost."""
    enrolled: list[str]
    quarantined: list[str]
    """The resources, digests and actors that are quarantined again."""
    emptied: list[str]
    """Carried actors that may do nothing for now, since a broad rule in their old ceiling undid a strict one."""


def succeed(
    old: Folder,
    standing: Standing,
    destination: str | os.PathLike[str],
    *,
    origin: str | None = None,
    store: str | None = None,
    owner: str | None = None,
    carry_actors: bool = False,
) -> Successor:
    """Closes `old` for good, to be read as an archive, and founds a ledger with its policy that declares the gap.

    The erasures that were logged only in the gap are logged again, and so are quarantines and a hold on everything.
    Grants do not carry over, and actors only when asked, since the gap may have retired some.
    """
    size = standing.checkpoint.size
    origin = origin or f"{standing.checkpoint.origin}/after-{size}"
    if origin == standing.checkpoint.origin:
        raise Malformed("a successor needs an origin of its own, or it would look like a fork of the old log")
    with staged(Path(destination)) as stage, closing(connect_for_repair(old)) as db, db.writing():
        view = View(db, 0, lambda: old.vault)
        if view.size != size:
            raise Malformed("the ledger is still taking events; stop its server first")
        config = view.config
        gap = Predecessor(log_key=config.log_key, checkpoint=uncosigned(standing.newest).note, kept=size)
        founding.init(stage, origin, policy=config.policy, predecessor=gap, store=store, owner=owner)
        copy_files([old.path / SETTINGS], stage)  # Or its webhooks would fall silent.
        carried = _own_actors(view) if carry_actors else []
        with Ledger(stage) as ledger, Client(ledger, stage / ADMIN_KEY) as admin:
            for _, event in destruction.beyond_the_log(db):
                if isinstance(was := event.payload, Erase):
                    admin.post("erase", targets=was.targets, basis=was.basis, note=was.note, predecessor=True)
            emptied = [one.name for one in carried if not _enrol_again(admin, one)]
            quarantined = _quarantine_again(admin, contained(view), carried)
            if any(held.task is None and not held.targets for held in custody_of(view.state).holds):
                admin.post("hold", note=f"carried over from {config.origin}")
            log_key = ledger.ask("ledger")["log_key"]
        db.halt(Halt(SUCCEEDED, f"this ledger is an archive; its successor is {origin}"))
    # The successor's genesis now holds that checkpoint, and the archive can be verified as the prefix that it is.
    (old.path / OBJECTION).unlink(missing_ok=True)
    return Successor(origin, log_key, standing.newest.size - size, [one.name for one in carried], quarantined, emptied)


def _enrol_again(admin: Client, actor: Actor) -> bool:
    """Enrols an actor in the successor.

    False if today's rules refuse its ceiling. It then gets an empty one, so that the succession can go on.
    """
    fields = {"name": actor.name, "did": actor.did, "roles": actor.roles, "org": actor.org or None}
    try:
        admin.post("enroll", None, ceiling=actor.ceiling, stateful=actor.stateful, **fields)
    except Refused as refusal:
        if refusal.reason != "rule_undone":
            raise
        admin.post("enroll", None, ceiling=[], stateful=actor.stateful, **fields)
        return False
    return True


def _quarantine_again(admin: Client, blocked: Contained, carried: list[Actor]) -> list[str]:
    """Carries the old log's quarantines over.

    An actor that is not carried gets an empty ceiling and keeps its key, so that nobody enrols that key afresh.
    """
    named = [("resource", one) for one in blocked.resources] + [("digest", one) for one in blocked.digests]
    for actor in blocked.actors:
        name = actor.name if _is_own(actor) else f"quarantined/{actor.name}"[:200].rstrip("/ ")
        if actor not in carried:
            admin.post("enroll", name=name, did=actor.did, roles=["agent"], ceiling=[], stateful=actor.stateful)
        named.append(("actor", name))
    for field, value in named:
        admin.post("quarantine", None, **{field: value})
    return [value for _, value in named]


def _own_actors(view: View) -> list[Actor]:
    return [one for one in every(view.db, Actor) if actors.is_active(view.config, one) and one.roles and _is_own(one)]


def _is_own(actor: Actor) -> bool:
    """Whether an admin enrolled it. The successor has a first admin of its own."""
    return actor.tier == "singular" and actor.name != "admin"
