"""Adding to a step what is on disk now. By the time that the ledger takes it, the files may have changed again."""

import os
import re
from collections import OrderedDict
from pathlib import Path

from whodid._client.real_paths import is_resolvable
from whodid._core import limits
from whodid._core.coding.tools import Meaning, file_written_by, mcp_name, meaning, text_of
from whodid.integrations.hooks.steps import ROOT, Change, Step
from whodid.integrations.hooks.tree import Tree, read_file

_TREES = 16
_CHANGES_FILES = re.compile(r"(?:write|edit|move|delete)_file|^(?:replace|insert)_")
"""MCP tools that are watched as a shell command is. A proxy leaves their calls to the hook."""


class Capture:
    def __init__(self, project: str, ledger: str) -> None:
        self._project, self._ledger = project, os.path.realpath(ledger)
        self._trees: OrderedDict[str, Tree] = OrderedDict()
        self._calls: dict[str, tuple[Step, Tree]] = {}
        self._ended: OrderedDict[str, None] = OrderedDict()

    def is_watching(self) -> bool:
        """Whether a command is running, whose changes could not be told without what is in memory here."""
        return any(tree.running for tree in self._trees.values())

    def add_to(self, step: Step) -> None:
        """Raises `Malformed` if the call names no file where it must."""
        step.cwd = os.path.join(self._project, step.cwd)
        if step.kind in ("before", "after"):
            meant = meaning(step.tool, step.arguments, step.cwd)
            if meant.resource.startswith("file://") and os.path.isdir(folder := meant.resource.removeprefix("file://")):
                step.arguments |= {"file_path": os.path.join(folder, "")}  # `src/*` covers `src/`, but not `src`.
            paths = {path for edit in meant.edits for path in (edit.path, edit.moved_from) if path}
            paths |= {meant.whole_file} if meant.whole_file and step.kind == "after" and step.ok else set()
            paths |= {named} if (named := file_written_by(step.tool, step.arguments)) else set()
            found = {path: read_file(os.path.expanduser(path), limits.ATTACHMENT_BYTES) for path in paths}
            step.files = {path: data for path, data in found.items() if data is not None}
            if meant.action in ("shell", "write") or _CHANGES_FILES.search(mcp_name(step.tool) or ""):
                self._watch(step, meant)
        elif step.kind != "start" and not step.call:
            for call, (begun, _) in list(self._calls.items()):
                everyone = step.kind in ("end", "resume")
                if begun.session == step.session and (everyone or begun.agent == step.agent):
                    self.forget(call)

    def prepare(self, step: Step) -> None:
        """Reads the project while the model thinks, so that its first command need not wait."""
        if step.kind == "prompt" and step.agent == ROOT and not self._trees:
            self._tree(step.cwd).scan()

    def forget(self, call: str) -> None:
        """For a call that was refused, or whose end will never be reported."""
        if known := self._calls.pop(call, None):
            known[1].forget(call)

    def _watch(self, step: Step, meant: Meaning) -> None:
        if step.kind == "after":
            self._ended[step.call] = None
            if len(self._ended) > limits.HOOK_REMEMBERED_EVENTS:
                self._ended.popitem(last=False)
            if known := self._calls.pop(step.call, None):
                known[1].edited(step.call)
                step.changes = known[1].end(step.call)
                step.changes += _unwatched(known[0], step)
        elif step.call not in self._calls and step.call not in self._ended:
            tree = self._tree(step.cwd)
            self._calls[step.call] = step, tree
            if meant.edits:
                tree.editing[step.call] = [
                    os.path.realpath(edit.path) for edit in meant.edits if is_resolvable(edit.path)
                ]
            else:
                tree.begin(step.call, text_of(step.arguments, "command", "path") or "")

    def _tree(self, cwd: str) -> Tree:
        """The project, unless the agent works in a repository or worktree of its own."""
        here = Path(os.path.realpath(cwd))
        roots = (str(one) for one in (here, *here.parents) if str(one) == self._project or os.path.exists(one / ".git"))
        root = next(roots, self._project)
        self._trees[root] = tree = self._trees.pop(root, None) or Tree(root, self._ledger)
        if len(self._trees) > _TREES:
            self._trees.popitem(last=False)
        return tree


def _unwatched(begun: Step, ended: Step) -> list[Change]:
    """The change to the file that an MCP call names, if that lies outside the project or git ignores it."""
    path = file_written_by(ended.tool, ended.arguments)
    if not path or path not in ended.files or any(one.path == os.path.realpath(path) for one in ended.changes):
        return []
    before, after = (one.files.get(path, b"").decode(errors="replace") for one in (begun, ended))
    return [Change(path, before, after)] if ended.files[path] != begun.files.get(path) else []
