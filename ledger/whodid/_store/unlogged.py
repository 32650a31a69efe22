"""The rows of `state` that a replay of the log cannot give. `reindex`, `backup` and `restore` carry them over.

They are each webhook's position, and the sentences that say where a refused value came from, which took content.
"""

from contextlib import suppress

from whodid._core.errors import Tampered
from whodid._core.rules.state import Record
from whodid._store.database import Database, Row
from whodid._store.deliveries import Delivery
from whodid._store.explanations import Explanation
from whodid._store.records import read_record, stored_key
from whodid._store.sqlite import errors_as_damage

_PAGE = "select key, value from state where key > ? and key < ? order by key limit 1000"
_WANTED: dict[type[Record], bytes] = {Delivery: b"", Explanation: b" must come from "}
"""What such a row holds."""


def intact_rows(db: Database) -> list[Row]:
    """Leaves out what is damaged, since repairing that is what a rebuild is for.

    Call it before the transaction, which damage would end. A position that has moved since only repeats a message.
    """
    kept = []
    for kind, mark in _WANTED.items():
        last = low = stored_key(kind, "")
        with suppress(Tampered), errors_as_damage():
            while (page := db.rows(_PAGE, (last, low + b"\xff"))) and page[-1][0] > last:
                last = page[-1][0]
                for row in page:
                    with suppress(Tampered):
                        read_record(kind, *row)
                        kept += [row] if mark in row[1] else []
    return kept


def carry_over(db: Database, rows: list[Row]) -> None:
    """Puts what `intact_rows` gave into a table, once that is rebuilt."""
    db.insert("state", rows, "on conflict (key) do update set value = excluded.value")
