"""`whodid hook`: record, or limit, what a coding agent does in this project."""

import getpass
from pathlib import Path
from typing import Annotated

import typer

from whodid_cli.governance import RULE_HELP
from whodid_cli.options import KeyOption, LedgerOption, command_line, required
from whodid_cli.output import say

app = typer.Typer()
hook = typer.Typer(no_args_is_help=True)
_HELP = (
    "Record, or limit, a coding agent in this project.\n\nExample: whodid hook install claude-code --ledger ~/ledger"
)
app.add_typer(hook, name="hook", help=_HELP)

ClientArgument = Annotated[str, typer.Argument(metavar="CLIENT", help="claude-code, codex or cursor.")]

_REMAINS = """\
Calls outside the scope are denied, and so is every call while the ledger is away. What remains:
  - A shell command is judged as one call. If the scope allows any, it can reach what the other rules leave out.
  - That includes a ledger's folder and the keys in {keys}.
    With them the agent could approve its own requests, submit a prompt as you, or remove these hooks.
  - {advice}"""
_ADVICE = {
    "claude-code": "Claude Code's file tools are now denied both places; turn on its sandbox to cover the shell.",
    "codex": "Codex's sandbox limits writing, not reading: allow the shell only where you must.",
    "cursor": "Cursor's hooks cannot hide a folder from its shell: allow the shell only where you must.",
}


@hook.command()
def install(
    client: ClientArgument,
    scope: Annotated[list[str] | None, typer.Option("--scope", "-s", metavar="RULE", help=RULE_HELP)] = None,
    on_behalf_of: Annotated[
        str | None, typer.Option(metavar="PERSON", help="Whom the agent works for. By default your login name.")
    ] = None,
    ledger: LedgerOption = None,
    key: KeyOption = None,
) -> None:
    """Add hooks to the settings of the project in this folder. Without --scope they only record.

    Example: whodid hook install claude-code --ledger ~/ledger
    """
    from whodid._admin.policy.document import scope_for
    from whodid._core.errors import Malformed
    from whodid.integrations.hooks import install as hooks
    from whodid.integrations.local import key_folder

    adapter = hooks.adapter_named(client)
    rules = scope_for(f"{adapter.name}/agent", scope or ())
    if scope and not rules:
        raise Malformed("--scope gives no rule; leave it out to only record")
    hooks.install(
        adapter, Path(), required(ledger), rules, key, getpass.getuser() if on_behalf_of is None else on_behalf_of
    )
    say(f"Added hooks to {adapter.settings}. They name paths on this machine, so do not commit them.")
    if adapter.name == "codex":
        say("Codex skips new hooks until you trust them: run /hooks in it.")
    told = _REMAINS.format(keys=key_folder(required(ledger)), advice=_ADVICE[adapter.name])
    for line in told.splitlines() if rules else ["They record, and refuse nothing."]:
        say(line)
    say(f"After the agent has worked: {command_line(ledger, 'blame', 'FILE:LINE')}")


@hook.command()
def remove(client: ClientArgument) -> None:
    """Remove whodid's hooks from the settings of the project in this folder. The ledger and the keys stay.

    Example: whodid hook remove claude-code
    """
    from whodid.integrations.hooks import install as hooks

    adapter = hooks.adapter_named(client)
    found = hooks.remove(adapter, Path())
    say(f"Removed the hooks from {adapter.settings}." if found else f"{adapter.settings} has no hooks of whodid's.")
