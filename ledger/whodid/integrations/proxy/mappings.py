"""What a call of an MCP tool means to the ledger, with mappings for the official filesystem, git and SQLite servers."""

import contextlib
import os
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlsplit

from whodid._core import limits
from whodid._core.errors import Malformed
from whodid.integrations.tools import Tool, Tools, tool_named

_SERVERS = {
    "filesystem": ("secure-filesystem-server", re.compile(r"server-filesystem|^mcp/filesystem")),
    "git": ("mcp-git", re.compile(r"mcp[-_]server[-_]git\b(?!-)|^mcp/git\b(?!-)")),
    "sqlite": ("sqlite", re.compile(r"mcp[-_]server[-_]sqlite\b(?!-)|^mcp/sqlite")),
}
"""The name that each gives itself, and what its command holds."""
_RULE, _ERROR = "\n---\n", ": Error - "
"""In the result of `read_multiple_files`: between two files, and after the name of one that could not be read."""
_FILE_READS = ("read_file", "read_text_file", "read_media_file", "get_file_info")
_FOLDER_READS = ("list_directory", "list_directory_with_sizes", "directory_tree", "search_files")
_GIT = {
    **{
        f"git_{name}": "git.read"
        for name in ("status", "diff", "diff_staged", "diff_unstaged", "log", "show", "branch")
    },
    **{f"git_{name}": f"git.{name}" for name in ("add", "commit", "reset", "checkout", "create_branch")},
}
_SQLITE = {
    **dict.fromkeys(("read_query", "list_tables", "describe_table"), "sql.read"),
    **dict.fromkeys(("write_query", "create_table", "append_insight"), "sql.write"),
}


@dataclass(frozen=True)
class _Resolved(Tool):
    """Its resource is no template, so it may hold braces."""

    def resource_for(self, arguments: Mapping[str, Any]) -> str:
        return self.resource


class Step(NamedTuple):
    """One thing that a call does, which the ledger judges by itself."""

    tool: Tool
    arguments: Mapping[str, Any]
    share: Callable[[Any], Any] | None = None
    """Picks this step's part out of the result."""
    before: str | None = None
    """The file as it was, if the call changes it and it is on this machine."""
    after: Callable[[], str | None] | None = None
    """For a write: reads the file as the server left it."""
    is_tree: bool = False
    """It affects all that lies under its resource."""


class Plan(NamedTuple):
    steps: list[Step]
    arguments: dict[str, Any]
    """With paths made absolute, so that the server can resolve none to another file than was judged."""


def reading(uri: str) -> Plan:
    return Plan([Step(_Resolved("read", uri), {})], {})


def prompting(name: str, arguments: dict[str, Any]) -> Plan:
    return Plan([Step(_Resolved("call", f"prompt://{literal(name)}"), arguments)], arguments)


def literal(name: str) -> str:
    """`name` as one segment of a resource."""
    return quote(name, safe="", errors="backslashreplace")


class Mappings:
    """The user's `tools` come first, then those shipped for the server, then `call tool://NAME`."""

    def __init__(self, tools: Tools, command: Sequence[str], source: str) -> None:
        self._tools, self._source = {name: tool_named(name, tools) for name in tools}, source
        self._is_started_here = bool(command)
        words = [os.path.basename(one) if os.path.isdir(one) else one for one in command]
        self._kind = next((kind for kind, (_, mark) in _SERVERS.items() if any(map(mark.search, words[:4]))), None)
        self._folder = next(
            (os.path.abspath(one) for one in map(os.path.expanduser, command[1:]) if os.path.isdir(one)), ""
        )
        words = [part for one in command for part in one.split("=", 1)]
        given = (path for option, path in pairwise(words) if option == "--db-path")
        self._database = os.path.abspath(os.path.expanduser(next(given, "sqlite_mcp_server.db")))

    def server_is(self, name: object) -> None:
        self._kind = self._kind or next((kind for kind, (known, _) in _SERVERS.items() if known == name), None)

    def roots_are(self, roots: object) -> None:
        """The filesystem server takes the client's roots in place of its own folders."""
        uris = (one.get("uri") for one in roots if isinstance(one, dict)) if isinstance(roots, list) else ()
        paths = (unquote(urlsplit(uri).path) for uri in uris if isinstance(uri, str) and uri.startswith("file:///"))
        self._folder = next(filter(os.path.isdir, paths), self._folder)

    def plan(self, name: str, arguments: Mapping[str, Any]) -> Plan:
        """Raises `Malformed` if a mapped tool's arguments do not say what it acts on."""
        given, steps = dict(arguments), []
        if name in self._tools:
            steps = [Step(self._tools[name], given)]
        elif self._kind == "filesystem":
            steps = self._filesystem(name, given)
        elif self._kind == "git" and name in _GIT:
            steps = [Step(_Resolved(_GIT[name], _file(_settle(given, "repo_path", ""))), given)]
        elif self._kind == "sqlite" and name in _SQLITE:
            steps = [Step(_Resolved(_SQLITE[name], f"sqlite://{_escaped(self._database)}"), given)]
        return Plan(steps or [unmapped(name, given)], given)

    def _filesystem(self, name: str, given: dict[str, Any]) -> list[Step]:
        def step(action: str, argument: str = "path", end: str = "") -> Step:
            resource = _file(_settle(given, argument, self._folder)).removesuffix(end) + end
            return Step(_Resolved(action, resource, content="content" if action == "write" else None), given)

        def write() -> Step:
            made = step("write")
            if not (self._is_started_here and self._folder):  # A file of that name here may be another file.
                return made
            return made._replace(before=_text_in(given["path"]), after=partial(_text_in, given["path"]))

        match name:
            case _ if name in _FILE_READS or (name == "edit_file" and given.get("dryRun") is True):
                return [step("read")]
            case _ if name in _FOLDER_READS:
                return [step("read", end="/")]
            case "read_multiple_files" if isinstance(asked := given.get("paths"), list):
                paths = given["paths"] = [_absolute(one, self._folder) for one in asked]
                names = [*zip(asked, paths, strict=True)]
                share = partial(_nth, lru_cache(maxsize=1)(partial(_sections, names)))
                return [Step(_Resolved("read", _file(one)), {}, partial(share, n)) for n, one in enumerate(paths)]
            case "write_file":
                return [write()]
            case "edit_file":  # Its result is a diff, which shows lines of the file.
                edit = write()
                edited = {"content": _edited(edit.before, given.get("edits"))}
                return [step("read")._replace(before=edit.before), edit._replace(arguments=edited)]
            case "create_directory":
                return [step("create", end="/")]
            case "move_file":
                return [one._replace(is_tree=True) for one in (step("move", "source"), step("create", "destination"))]
            case "list_allowed_directories":
                return [Step(_Resolved("read", f"{self._source}/{name}"), {})]
        return []


def unmapped(name: str, arguments: Mapping[str, Any]) -> Step:
    return Step(_Resolved("call", f"tool://{name}"), arguments)


def _settle(arguments: dict[str, Any], name: str, folder: str) -> str:
    path = arguments[name] = _absolute(arguments.get(name), folder)
    return path


def _absolute(path: object, folder: str) -> str:
    """As the servers resolve it: `..` first, and links afterwards."""
    if not isinstance(path, str) or "\0" in path:
        raise Malformed(f"the call needs a path, and has {path!a:.80}")
    expanded = os.path.expanduser(path) if path == "~" or path.startswith("~/") else path
    return _as_on_disk(os.path.abspath(os.path.join(folder, expanded)))


def _as_on_disk(path: str) -> str:
    """For a name that it cannot find, the filesystem server takes one that differs only in its Unicode form."""
    found, rest = "/", path.split("/")[:0:-1]
    with contextlib.suppress(OSError, ValueError, StopIteration):
        while rest:
            name = rest[-1]
            if not os.path.lexists(os.path.join(found, name)):
                wanted = unicodedata.normalize("NFC", name)
                name = next(one for one in os.listdir(found) if unicodedata.normalize("NFC", one) == wanted)
            found, _ = os.path.join(found, name), rest.pop()
    return "/".join([found.removesuffix("/"), *reversed(rest)]) or "/"


def _file(path: str) -> str:
    return f"file://{_escaped(path)}"


def _escaped(path: str) -> str:
    return re.sub("[%?#]", lambda found: quote(found[0]), path)


def _text_in(path: str) -> str | None:
    try:
        is_small = os.path.isfile(path) and os.path.getsize(path) <= limits.ATTACHMENT_BYTES
        return Path(path).read_bytes().decode() if is_small else None
    except OSError, ValueError:
        return None


def _edited(before: str | None, edits: object) -> str:
    """The file after `edits`. New text that has no exact place, or no file on this machine, goes at the end.

    So does that of edits past the limit, since placing each takes a pass over the file.
    """
    text, unplaced = (before or "").replace("\r\n", "\n"), []
    for number, edit in enumerate(edits if isinstance(edits, list) else ()):
        match edit:
            case {"oldText": str(old), "newText": str(new)}:
                old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
                if number >= limits.FILE_EDITS:
                    unplaced.append(new)
                else:
                    text = text.replace(old, new, 1) if old in text else text + new
    return text + "".join(unplaced)


def _nth(sections: Callable[[str], list[str]], index: int, content: Any) -> Any:
    """One file's text from the result of `read_multiple_files`, or all of it if the files cannot be told apart."""
    return parts[index] if isinstance(content, str) and (parts := sections(content)) else content


def _sections(names: list[tuple[str, str]], result: str) -> list[str]:
    """Each file's text or error. A file may hold the rule that parts them, so one counts only before a heading."""
    known, parts = {name for both in names for name in both}, list[list[str]]()
    for piece in result.split(_RULE):
        heading = piece.partition("\n")[0]
        if not parts or heading.partition(_ERROR)[0].removesuffix(":") in known:
            parts.append([])
        parts[-1].append(piece)
    found = []
    for pieces, both in zip(parts, names, strict=False):
        text = _RULE.join(pieces)
        found += [text[len(name) + 2 : -1] for name in both if text.startswith(f"{name}:\n")][:1]
        found += [text] if text.startswith(tuple(name + _ERROR for name in both)) else []
    return found if len(found) == len(parts) == len(names) else []
