"""How far each webhook has got in the log.

It is kept among the rules' records, so that every node sees it. It does not follow from the log, so `verify` does not
compare it.
"""

from whodid._core.rules.state import Record
from whodid._store.database import Database
from whodid._store.records import read_record, record_row, stored_key


class Delivery(Record, frozen=True):
    """By a digest of the address, and the type of message."""

    done: int
    """The entries before this index have been dealt with."""
    end: int
    """Where the message that is under way ends. Until it is delivered, no node makes another."""
    lease: int = 0
    """Until this time, in milliseconds, one node is sending it."""


def get(db: Database, name: str) -> Delivery | None:
    key = stored_key(Delivery, name)
    found = db.rows("select value from state where key = ?", (key,))
    return read_record(Delivery, key, found[0][0]) if found else None


def swap(db: Database, name: str, old: Delivery | None, new: Delivery) -> bool:
    """Replaces `old` in a transaction of its own. False if another node has done so first."""
    with db.writing():
        if is_unchanged := get(db, name) == old:
            db.insert(
                "state", [record_row(Delivery, name, new)], "on conflict (key) do update set value = excluded.value"
            )
    return is_unchanged
