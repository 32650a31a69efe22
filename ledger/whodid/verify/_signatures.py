"""Checking the events' signatures in other processes. Threads would queue for the interpreter after each one."""

import os
from concurrent.futures import Future

from whodid._core.errors import WhodidError
from whodid._core.events import jws
from whodid._system.processes import Pool, become_helper

type Forgery = tuple[int, str] | None
"""The position of the first token that fails, and why."""

_CHECKERS = min(os.cpu_count() or 1, 3)  # More would only wait for the replay.
_CHECKED_IN_PLACE = 2000  # Starting a process costs as much as this many signatures.


def first_forgery(tokens: list[bytes | None]) -> Forgery:
    for position, token in enumerate(tokens):
        try:
            if token is not None:
                jws.verify(token)
        except WhodidError as error:
            return position, str(error)
    return None


class Checkers:
    backlog = 2 * _CHECKERS
    """How many lists to submit ahead, to keep every checker busy."""

    def __init__(self) -> None:
        self._pool = Pool(_CHECKERS, "a process that was checking signatures died", become_helper)
        self._submitted = 0

    def submit(self, tokens: list[bytes | None]) -> Future[Forgery]:
        self._submitted += len(tokens)
        if self._submitted > _CHECKED_IN_PLACE:
            return self._pool.submit(first_forgery, tokens)
        done: Future[Forgery] = Future()
        done.set_result(first_forgery(tokens))
        return done

    def close(self) -> None:
        self._pool.close()
