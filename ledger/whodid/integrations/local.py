"""The actors of an agent that cannot be changed, such as a coding agent or an MCP client, and their keys.

The proxy and the hooks sign on the agent's behalf, with keys in the user's state directory and so in no repository.
"""

import contextlib
import json
import os
import time
import uuid
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote

from msgspec.structs import replace

from whodid._client.client import Client
from whodid._client.connection import is_url
from whodid._client.observer import Observer, address_of, leniently
from whodid._client.real_paths import judged_name, real_name
from whodid._client.scopes import RuleLike, as_rule
from whodid._client.task import Task
from whodid._core.errors import Forbidden, NotFound, Unauthenticated, WhodidError
from whodid._core.events.scope import Exclusion, Rule
from whodid._core.receipt import Receipt
from whodid._core.rules.scope import touches
from whodid._store.spool import Spool, spool_path
from whodid._system.checkpoints import state_directory
from whodid._system.keys import Key, KeyLike
from whodid.integrations.team import Team

PRINCIPAL = "user"

type Note = Literal["call", "write"]
"""What a hook logs of an MCP call: the call, or also what it does to the file that it names."""

# Nobody chose a deadline or a budget for these sessions, so neither may end one.
_TTL = 365 * 24 * 3600
_STEPS = 10**12
_NOTE_SECONDS = 600
"""How long a person may take over the client's own prompt, between a hook and the call that it announced."""


def key_folder(ledger: str | os.PathLike[str]) -> Path:
    """Where this user's keys for `ledger` are kept."""
    return state_directory() / "keys" / sha256(address_of(ledger).encode()).hexdigest()[:32]


def principal_key(ledger: str | os.PathLike[str], request: str) -> Path | None:
    """The local key that can answer this request for approval, if a proxy or a hook of this user's made it."""
    for path in sorted(key_folder(ledger).glob(f"*.{PRINCIPAL}.key")):
        with contextlib.suppress(Forbidden, NotFound, Unauthenticated), Client(ledger, path) as client:
            asked = client.ledger.approvals(target=request)["requests"]
            if asked and asked[0]["principal"] in (client.me["name"], client.me["identity"]):
                return path
    return None


class LocalTeam(Team):
    """A `Team` that needs no set-up. Its actors are `org/NAME`, and its principal is `org/user`.

    With no `scope` it records: anything is allowed, nothing raises, and events wait on disk while the ledger is away.
    With one it enforces, and its rules leave out the folders that hold its keys and the ledger.
    `admin` enrols new keys. A ledger's folder has its own.
    """

    def __init__(
        self, ledger: str | os.PathLike[str], org: str, scope: Iterable[RuleLike] = (), admin: KeyLike | None = None
    ) -> None:
        keys, rules = key_folder(ledger), [as_rule(one) for one in scope]
        private = [keys.parent] if is_url(ledger) else [keys.parent, Path(ledger)]
        super().__init__(
            ledger if is_url(ledger) else os.path.abspath(ledger),
            keys=keys,
            scope=_excluding(rules, private) or ["* *"],
            observe=not rules,
            org=org,
            principal=PRINCIPAL,
            ttl=_TTL,
            budget={"steps": _STEPS},
        )
        self._keys = keys
        if admin is not None:
            self._options["admin"] = admin
        if self.observing and spool_path(address_of(ledger)).exists():
            with leniently(self):
                self._open_for_spool()

    def actor(self, agent: str) -> str:
        """The name that the ledger knows or, until it has been reached, the one that will be asked for."""
        client = self.client(agent)
        return super().actor(agent) if client.me["name"] == client.key.did else client.me["name"]

    def start_task(self, agent: str, scope: Iterable[RuleLike], task: str, person: str | None = None) -> Task:
        """A root handoff to `agent` with a scope of its own, accepted."""
        given = self.client(self.principal).delegate(
            self.actor(agent), scope, task=task, ttl=_TTL, budget={"steps": _STEPS}, on_behalf_of=person
        )
        return self.client(agent).accept(given)

    def _open(self, agent: str) -> Client:
        identity = self._identity(agent)
        if self.observing:
            return _Recorder(self._ledger, identity[1], prepare=lambda: self._enrol(*identity))
        return self._enrolled_client(*identity)

    def _identity(self, agent: str) -> tuple[str, Key, str]:
        name = super().actor(agent)
        return name, self._key(name), "principal" if agent == self.principal else "agent"

    def _open_for_spool(self) -> None:
        """Events left by an earlier process need its actors: enrolled before any is sent, and open to sign again."""
        spool = Spool(spool_path(address_of(self._ledger)))
        waiting = len(spool)
        spool.disconnect()
        if not waiting:
            return
        prefix = f"{self._options['org']}."
        kept = (unquote(path.stem) for path in self._keys.glob("*.key"))
        agents = [name.removeprefix(prefix) for name in kept if name.startswith(prefix)]
        with contextlib.suppress(WhodidError):  # The ledger is still away, and each observer will try again.
            for agent in agents:
                self._enrol(*self._identity(agent))
        for agent in agents:
            self.client(agent)

    def _enrol_with(self, admin: Client, name: str, key: Key, role: str) -> None:
        """Another user or machine may have the name already, and this key is no successor to theirs."""
        for wanted in (name, f"{name}-{key.public.hex()[:8]}"):
            super()._enrol_with(admin, wanted, key, role)


class _Recorder(Observer):
    """Its grants allow anything, so the policy need not observe it, which would also lift a later scope."""

    needs_observe_mode = False

    def post(self, kind: str, attached: bytes | None = None, /, **fields: Any) -> Receipt:
        """The agent gets what it read whatever the verdict, so the content's labels and quarantine must stick."""
        return super().post(kind, attached, **fields | ({"seen": True} if kind == "read" else {}))


def _excluding(rules: list[Rule], folders: list[Path]) -> list[Rule]:
    """Whoever reads the principal's key can approve its own requests."""
    places = [f"file://{folder.absolute()}/" for folder in folders]
    names = {name for place in places for name in (real_name(place), judged_name(place, [rules]))}
    left_out = [Exclusion(resource=f"{name}*") for name in sorted(names)]
    return [replace(one, excluding=(*one.excluding, *(out for out in left_out if touches(one, out)))) for one in rules]


def is_plain(rule: Rule) -> bool:
    """Whether it has no condition."""
    return rule == Rule(action=rule.action, resource=rule.resource, excluding=rule.excluding)


def note_call(ledger: str | os.PathLike[str], tool: str, arguments: Any, logged: Note = "call") -> None:
    """For a hook that has logged a call of an MCP tool: tells the proxy, if one is in the way, not to log it again."""
    with contextlib.suppress(OSError):  # The call is then logged twice.
        folder = key_folder(ledger) / "calls"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for note in folder.iterdir():
            with contextlib.suppress(FileNotFoundError):
                if _is_old(note):
                    note.unlink()
        (folder / f"{_call_name(tool, arguments)}.{uuid.uuid4().hex}.{logged}").touch()


def take_note(notes: Path, tool: str, arguments: Any) -> Note | None:
    """What a hook has logged of this call. `notes` is the ledger's `key_folder`. Each note counts once."""
    with contextlib.suppress(OSError):
        if names := os.listdir(folder := notes / "calls"):
            wanted = _call_name(tool, arguments)
            for note in (folder / name for name in names if name.startswith(wanted)):
                with contextlib.suppress(FileNotFoundError):
                    if not _is_old(note):
                        note.unlink()
                        return "write" if note.suffix == ".write" else "call"
    return None


def _is_old(note: Path) -> bool:
    return time.time() - note.stat().st_mtime > _NOTE_SECONDS


def _call_name(tool: str, arguments: Any) -> str:
    return sha256(json.dumps([tool, arguments or {}], sort_keys=True, default=float).encode()).hexdigest()
