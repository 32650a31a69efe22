"""Processes for work that must not compete with appends for the interpreter: signatures, and queries."""

__lazy_modules__ = ["whodid_api.notices"]

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from whodid._admin.operations.replica import Replica
from whodid._core.codec import to_json
from whodid._core.errors import WhodidError
from whodid._ledger import queries
from whodid._ledger.ledger import Checked, Ledger
from whodid._system.processes import Pool, become_helper
from whodid_api.notices import Notices, Topic, notices_in


class Workers(Pool):
    """A pool for the event loop."""

    def __init__(self, size: int) -> None:
        super().__init__(size, "a worker process died; try again", become_helper)

    async def run[T](self, function: Callable[..., T], *args: Any) -> T:
        return await asyncio.wrap_future(self.submit(function, *args))


def answer(ledger: Ledger | Replica, query: str, token: str | None, parameters: dict[str, Any]) -> bytes:
    """Runs a query and returns its JSON. `token` may be None only for a public query."""
    with ledger.view(None if query in queries.PUBLIC else token or "") as view:
        return to_json(queries.load(query)(view, **parameters))


def answer_from(
    folder: str, query: str, token: str | None, parameters: dict[str, Any], replica: str | None = None
) -> bytes:
    """Answers from the replica if there is one, and from the primary if that fails or finds nothing."""
    if replica:
        with suppress(WhodidError):
            return answer(_open_replica(folder, replica), query, token, parameters)
    return answer(_open(folder), query, token, parameters)


def check(folder: str, lines: list[bytes]) -> list[Checked]:
    return _open(folder).prepare_lines(lines)


def notices(folder: str, topic: Topic, start: int, end: int) -> Notices:
    with _open(folder).view() as view:
        return notices_in(view, topic, start, end)


_open = cache(Ledger)


@cache
def _open_replica(folder: str, url: str) -> Replica:
    return Replica(_open(folder), url)
