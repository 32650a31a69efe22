"""What a call of a coding agent's tool means to the ledger: a read, a write, a handoff or an act."""

import json
import os.path
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from whodid._core import limits
from whodid._core.coding.edits import Edit, Replacement, of_patch
from whodid._core.errors import Malformed

_READS = {"Read", "NotebookRead", "read_file"}
_SEARCHES = {"Grep", "Glob", "LS", "glob", "grep_search", "search_file_content", "list_directory"}
_WRITES = {"Write", "Edit", "MultiEdit", "NotebookEdit", "StrReplace", "Delete", "write_file", "replace"}
_PATCHES = {"apply_patch", "ApplyPatch"}
_SHELLS = {"Bash", "PowerShell", "Shell", "shell", "shell_command", "exec_command", "local_shell", "run_shell_command"}
SPAWNS = {"Agent", "Task", "spawn_agent", "collaborationspawn_agent", "invoke_agent", "delegate_to_agent"}
_URL = re.compile(r"https?://[^\s\"'<>]*[^\s\"'<>.,;:)]")
_ENCRYPTED = "gAAAA"
"""How a Fernet token starts. Codex may show no more of a sub-agent's instruction."""
_DEPTH = 32
_LONGEST_PATH = 4096
_MCP = re.compile(r"(?:mcp__.+?__|MCP:)(.+)")


@dataclass(frozen=True)
class Meaning:
    action: Literal["read", "write", "spawn", "shell", "call"]
    """`shell` is a `call` that may change any file."""
    resource: str
    """For a write or a spawn, the tool itself."""
    edits: tuple[Edit, ...] = ()
    whole_file: str | None = None
    """For a read of one file: its path."""


def meaning(name: str, arguments: Mapping[str, Any], cwd: str) -> Meaning:
    """Any tool that is not known is `call tool://NAME`. Raises `Malformed` if a known one names no file or URL."""
    tool = f"tool://{name}"
    if name in _READS:
        path = _path(name, arguments, cwd)
        return Meaning("read", f"file://{path}", whole_file=path)
    if name in _SEARCHES:
        return Meaning("read", f"file://{_path(name, arguments, cwd, default='.')}")
    if name == "WebFetch":
        return Meaning("read", _required(name, "URL", text_of(arguments, "url")))
    if name == "web_fetch" and len(urls := _URL.findall(text_of(arguments, "url", "prompt") or "")) == 1:
        return Meaning("read", urls[0])
    if name in _WRITES:
        return Meaning("write", tool, (_edit(name, arguments, _path(name, arguments, cwd)),))
    if name in _PATCHES:
        patch = text_of(arguments, "command", "input", "patch") or ""
        return Meaning("write", tool, _required(name, "file", of_patch(patch, cwd)))
    return Meaning("spawn" if name in SPAWNS else "shell" if name in _SHELLS else "call", tool)


def command_in(arguments: Mapping[str, Any]) -> str | None:
    """What a shell tool was to run. Codex may give it as words, such as `bash`, `-lc` and a script."""
    words = arguments.get("command")
    if not (isinstance(words, list) and all(isinstance(word, str) for word in words)):
        return text_of(arguments, "command", "cmd")
    return words[2] if len(words) == 3 and words[1] in ("-c", "-lc", "-Command") else shlex.join(words)


def instruction_in(arguments: Mapping[str, Any]) -> str | None:
    """What a sub-agent was told by the call that started it."""
    prompt = text_of(arguments, "prompt", "message")
    return None if prompt and prompt.startswith(_ENCRYPTED) else prompt


def signable(value: Any, depth: int = _DEPTH) -> Any:
    """What an event cannot hold becomes text, so that no odd value keeps a call out of the log."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()  # Clients cut surrogate pairs.
    if isinstance(value, dict) and depth:
        return {signable(name, 0): signable(one, depth - 1) for name, one in value.items()}
    if isinstance(value, list) and depth:
        return [signable(one, depth - 1) for one in value]
    if value is None or (isinstance(value, int | float) and -limits.LARGEST_NUMBER < value < limits.LARGEST_NUMBER):
        return value
    return signable(json.dumps(value, ensure_ascii=False), 0)


def mcp_name(name: str) -> str | None:
    """The name by which its server knows the tool, if it is an MCP tool."""
    found = _MCP.fullmatch(name)
    return found[1] if found else None


def file_written_by(name: str, arguments: Mapping[str, Any]) -> str | None:
    """The file that an MCP tool writes, if the call names it in full, as the filesystem server's do."""
    path = text_of(arguments, "path") if mcp_name(name) in ("write_file", "edit_file") else None
    is_plain = path and len(path) <= _LONGEST_PATH and os.path.isabs(path) and path.isprintable()
    return os.path.normpath(path) if path and is_plain else None


def result_of(response: Any) -> Any:
    """What a read gave the model, without the client's envelope."""
    if isinstance(response, Mapping):
        inner = response["file"] if isinstance(response.get("file"), Mapping) else response
        return text_of(inner, "result", "content") or response
    return response


def text_of(fields: Any, *names: str) -> str | None:
    """The first of these fields that holds text."""
    values = (fields.get(name) for name in names) if isinstance(fields, Mapping) else ()
    return next((value for value in values if isinstance(value, str)), None)


def _path(name: str, arguments: Mapping[str, Any], cwd: str, default: str | None = None) -> str:
    given = text_of(arguments, "file_path", "notebook_path", "absolute_path", "dir_path", "path")
    path = _required(name, "file", given or default)
    return path if path.startswith("~/") else os.path.join(cwd, path)


def _required[T](name: str, what: str, value: T | None) -> T:
    if not value:
        raise Malformed(f"the call of {name} names no {what}")
    return value


def _edit(name: str, arguments: Mapping[str, Any], path: str) -> Edit:
    if name in ("Write", "write_file", "Delete"):
        return Edit(path, "" if name == "Delete" else text_of(arguments, "content", "contents"))
    steps = arguments["edits"] if isinstance(arguments.get("edits"), list) else [arguments]
    pairs = [(text_of(one, "old_string"), text_of(one, "new_string"), one) for one in steps]
    return Edit(
        path,
        replacements=tuple(
            Replacement(old, new, _is_everywhere(one)) for old, new, one in pairs if old is not None and new is not None
        ),
    )


def _is_everywhere(step: Mapping[str, Any]) -> bool:
    return True in (step.get("replace_all"), step.get("allow_multiple")) or step.get("expected_replacements", 1) != 1
