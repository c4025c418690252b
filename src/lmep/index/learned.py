"""What an index has learned, as its catalogue keeps it."""

import io
import json
import sqlite3
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from lmep.learning.detector import Detector
    from lmep.learning.metric import Metric


def load_metric(sql: sqlite3.Connection) -> "Metric | None":
    if not (arrays := _arrays(sql, "items")):
        return None
    from lmep.learning.metric import Metric

    return Metric.from_arrays(arrays)


def load_detector(sql: sqlite3.Connection) -> "Detector | None":
    if not (arrays := _arrays(sql, "regions")):
        return None
    from lmep.learning.detector import Detector

    return Detector.from_arrays(arrays)


def store(
    sql: sqlite3.Connection,
    facts: dict[str, Any],
    learned: "Metric | Detector",
    ids: list[int],
    teachers: Any,
) -> None:
    """`ids` are those of the items that it was fitted to, and `teachers` what a table said of them."""
    from lmep.learning.modelfile import flatten

    np.savez(file := io.BytesIO(), **flatten(learned.arrays()))
    sql.execute(
        "REPLACE INTO learned VALUES (?, ?, ?, ?, ?)",
        (facts["kind"], json.dumps(facts), file.getvalue(), json.dumps(ids), json.dumps(teachers)),
    )


def outdated(sql: sqlite3.Connection) -> list[str]:
    """The kinds that were fitted to an item that has gone since."""
    lost = "SELECT 1 FROM json_each(learned.items) WHERE value NOT IN (SELECT id FROM items)"
    return [kind for (kind,) in sql.execute(f"SELECT kind FROM learned WHERE EXISTS ({lost})")]


def teachers(sql: sqlite3.Connection, kind: str) -> Any:
    return json.loads(sql.execute("SELECT teachers FROM learned WHERE kind = ?", (kind,)).fetchone()[0])


def facts(sql: sqlite3.Connection) -> dict[str, dict[str, Any]]:
    return {
        kind: json.loads(text) for kind, text in sql.execute("SELECT kind, facts FROM learned ORDER BY kind")
    }


def _arrays(sql: sqlite3.Connection, kind: str) -> dict[str, dict[str, Any]]:
    for (data,) in sql.execute("SELECT arrays FROM learned WHERE kind = ?", (kind,)):
        from lmep.learning.modelfile import nest

        try:
            return nest(np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False))
        except Exception as error:  # whatever zipfile and NumPy make of damaged bytes
            raise sqlite3.DatabaseError("what it learned fails its checksum") from error
    return {}
