"""`find`, `tasks`, `handoffs` and `show`."""

from whodid._core.codec import to_json
from whodid._core.description.changes import change_text
from whodid._core.description.events import for_whom
from whodid._core.wording import SHORT_ID, counted
from whodid_cli.display.lines import (
    Answer,
    clipped,
    handoff,
    heading,
    listed,
    marks,
    row,
    sentence,
    short,
    together,
    when,
    withheld,
    zone,
)

_CONTENT_LINES, _CONTENT_CHARACTERS = 40, 4000
_NO_CONTENT = {
    "absent": "It was never sent, or not kept.",
    "locked": "This folder has no content key.",
    "withheld": "It is not for this key.",
}
_SHOWN_ELSEWHERE = {"v", "aud", "iat", "jti", "kind", "attachment", "resource", "action", "to", "scope", "on_behalf_of"}


def events(found: Answer) -> None:
    for event in found["events"]:
        listed(event)
    _footer(found, "events", f"last logged first; times are {zone()}")
    if found["content_locked"]:
        row([], ("Content was not searched: this folder has no content key.", "yellow"))


def tasks(found: Answer) -> None:
    for task in found["tasks"]:
        notes = ["untrusted"] * task["untrusted"] + [f"{task['refused']:,} refused"] * bool(task["refused"])
        size = f"{counted(len(task['agents']), 'actor')}, {counted(task['events'], 'event')}"
        whom = for_whom(", ".join(task["people"]))
        state = f"{whom}:" if task["observed"] else f" for {task['principal']}{whom}: {task['state']},"
        row(
            [short(task["id"]), (when(task["time"]) + "  ", "dim")],
            (clipped(task["task"]), "bold"),
            f"{state} {together(size)}",
            marks(task, *notes),
        )
    _footer(found, "tasks", f"last logged first; times are {zone()}")


def handoffs(found: Answer) -> None:
    """Each task as a tree."""
    known = {one["id"] for one in found["handoffs"]}
    below: dict[str | None, list[Answer]] = {}
    by_task: dict[tuple[str | None, str | None], list[Answer]] = {}
    for one in found["handoffs"]:
        if one["parent"] in known:
            below.setdefault(one["parent"], []).append(one)
        else:
            by_task.setdefault((one["task_id"], one["task"]), []).append(one)
    for (_, name), roots in by_task.items():
        row(
            [],
            (f"Task {clipped(name)}" if name else "In no task", "bold underline"),
            (f"  {when(roots[0]['time'])}", "dim"),
        )
        waiting = [(root, 0) for root in reversed(roots)]
        while waiting:
            one, depth = waiting.pop()
            handoff(one, depth=depth)
            waiting += [(child, depth + 1) for child in reversed(below.get(one["id"], []))]
        print()
    _footer(found, "handoffs", f"oldest first; times are {zone()}")


def event(shown: Answer) -> None:
    row([short(shown["id"])], sentence(shown, arguments=False), marks(shown))
    print()
    fields = {
        "id": shown["id"],
        "entry": f"{shown['index']:,} of {shown['size']:,}; --json has its proof of inclusion",
        "time": shown["time"],
        "importer" if shown["observed"] else "key": shown["did"],
        "task": shown["task"],
        "for": shown.get("on_behalf_of"),
        "status": shown["description"]["status_text"],
        "why": None if shown["handoff"] else shown["description"]["explanation"],
        "resource": shown["resource"],
        "labels": ", ".join(shown["labels"]),
        "source": shown["source"] and "it brought in content that no logged write accounts for",
    }
    fields = {**fields, **{name: value for name, value in shown["payload"].items() if name not in _SHOWN_ELSEWHERE}}
    for name, value in fields.items():
        if value is not None and value != "" and (name != "source" or value):
            row([(f"{name:<9} ", "dim")], value if isinstance(value, str) else to_json(value).decode())
    if changes := shown["description"]["changes"]:
        heading("Changes")
        for change in changes:
            row(["  "], change_text(change))
    if shown["handoff"]:
        heading("Grant")
        handoff(shown["handoff"], "  ")
    if shown["outcome"]:
        heading("Outcome")
        listed(shown["outcome"], "  ")
    if shown["parents"]:
        heading("Parents")
    for parent in shown["parents"]:
        edge = f"{parent['edge']} ({parent['boundary']})"
        row(
            ["  ", short(parent["id"]), (edge.ljust(24), "yellow")],
            sentence(parent),
            marks(parent, evidence=parent["evidence"]),
        )
    withheld(shown)
    _content(shown)


def _content(shown: Answer) -> None:
    if shown["content_state"] == "none":
        return
    heading("Content")
    if (content := shown["content"]) is None:
        erased = shown["erased_by"] and f"It was erased by {shown['erased_by'][:SHORT_ID]}."
        row(["  "], erased or _NO_CONTENT[shown["content_state"]])
        return
    if "on_behalf_of" in content:
        row(["  ", ("on behalf of: ", "dim")], content["on_behalf_of"])
    for name, value in content.get("args", {}).items():
        warning = [("unchecked, not as signed: ", "bold red")] if name in shown.get("unchecked_args", ()) else []
        label = (f"{clipped(name, 30)}: ", "dim")
        row(["  ", *warning, label], clipped(to_json(value).decode(), _CONTENT_CHARACTERS))
    if shown.get("unchecked_text"):
        row(["  "], ("Unchecked: this is not the content that the signed digest covers.", "bold red"))
    text = content.get("text", "")
    lines = text[:_CONTENT_CHARACTERS].splitlines()
    for line in lines[:_CONTENT_LINES]:
        row([("  │ ", "dim")], line)
    if len(text) > _CONTENT_CHARACTERS or len(lines) > _CONTENT_LINES or "data" in content:
        row(["  "], ("There is more, or it is not text; --json has all of it.", "dim"))
    if "omitted" in content:
        row(["  "], f"At {content['omitted']:,} bytes, it was too large to keep.")
    if shown["masked"]:
        row(["  "], (f"Masked: {counted(shown['masked'], 'credential')}.", "dim"))


def _footer(found: Answer, key: str, order: str) -> None:
    more = " There are more: --limit N shows them, --json all." if found["next"] else ""
    total = f"{counted(len(found[key]), key[:-1])}, {order}." if found[key] else f"No {key[:-1]} matches."
    row([], (total + more, "dim"))
    withheld(found)
