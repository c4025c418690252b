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


def store(sql: sqlite3.Connection, kind: str, facts: dict[str, Any], learned: "Metric | Detector") -> None:
    from lmep.learning.modelfile import flatten

    np.savez(file := io.BytesIO(), **flatten(learned.arrays()))
    sql.execute("REPLACE INTO learned VALUES (?, ?, ?)", (kind, json.dumps(facts), file.getvalue()))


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
