"""Reads a policy file."""

from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from typing import Any

import msgspec

from whodid._admin.policy import typed
from whodid._admin.toml_text import parse_toml
from whodid._client.scopes import as_rule
from whodid._core import limits
from whodid._core.codec import from_json, to_json
from whodid._core.errors import Malformed
from whodid._core.events.governance import Settings
from whodid._core.events.scope import Rule
from whodid._ledger.policy.document import ActorTable, Document, PartnerTable
from whodid._system.documents import read_text


def load(path: Path) -> Document:
    return parse(read_text(path, limits.POLICY_BYTES), str(path))


def parse(text: str, source: str = "the policy") -> Document:
    tables = parse_toml(text, source, Decimal)
    if not tables or tables.keys() - set(Document.__struct_fields__):
        found = ", ".join(tables) or "nothing"
        raise Malformed(f"{source} must hold the tables settings, actors or partners, and it holds {found}")
    document = Document()
    if "settings" in tables:
        document.settings = _table(tables["settings"], Settings, f"{source}, [settings]")
    document.actors = _named(tables.get("actors", {}), ActorTable, f"{source}, [actors")
    document.partners = _named(tables.get("partners", {}), PartnerTable, f"{source}, [partners")
    return document


def scope_for(name: str, texts: Iterable[str]) -> list[Rule]:
    """Rules as typed on a command line, where `@FILE` is the ceiling that a policy file gives `name`."""
    found: list[Rule] = []
    for text in texts:
        if not text.startswith("@"):
            found += typed.rules([text])
            continue
        document = load(Path(text[1:]))
        table = document.actors.get(name) or document.partners.get(name)
        if table is None or table.ceiling is None:
            raise Malformed(f"{text[1:]} gives no ceiling for {name}")
        found += table.ceiling
    return found


def _named[T](tables: Any, shape: type[T], where: str) -> dict[str, T]:
    if not isinstance(tables, dict):
        raise Malformed(f'{where}] must be one table for each name, such as [actors."acme/planner"]')
    return {typed.name(name): _table(table, shape, f'{where}."{name}"]') for name, table in tables.items()}


def _table[T](given: Any, shape: type[T], where: str) -> T:
    try:
        if isinstance(given, dict):
            given = given | {key: _rules(given[key]) for key in ("ceiling", "open") if key in given}
            if isinstance(given.get("roles"), list):
                given["roles"] = typed.roles(map(str, given["roles"]))
            if isinstance(given.get("did"), str):
                given["did"] = typed.did(given["did"])
        return msgspec.convert(from_json(to_json(given)), shape)
    except (Malformed, msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise Malformed(f"{where}: {error}") from None


def _rules(given: Any) -> list[Rule]:
    if not isinstance(given, list):
        raise Malformed('a scope is a list of rules, such as ["read docs://*"]')
    return [rule for one in given for rule in (typed.rules([one]) if isinstance(one, str) else [as_rule(one)])]
