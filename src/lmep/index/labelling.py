"""Labels that were given in the index itself, as in the viewer. They go before those of any table.

Each belongs to the pixels that were looked at: it outlasts runs and a move of its file, but does not pass to
another image of the same name. An item's tags hold the label that counts, so readers need not know of this.
"""

import json
import sqlite3
from collections import Counter
from collections.abc import Callable, Mapping, Set

from lmep.errors import BadOption, LmepError
from lmep.reading import Box
from lmep.reading.labels.rows import caseless

Number = Callable[[str, str], int]  #: `Writer.number`

WATCH = """
CREATE TEMP TABLE retagged (id INTEGER PRIMARY KEY);
CREATE TEMP TRIGGER retag AFTER UPDATE OF tags ON items
BEGIN INSERT OR IGNORE INTO retagged VALUES (old.id); END;
CREATE TEMP TRIGGER unfile AFTER DELETE ON files BEGIN DELETE FROM labels WHERE file = old.id; END;
"""
_AT_KEY = "(file, frame, digest, region, mask, segment) IS (?, ?, ?, ?, ?, ?)"
_SAME_FRAME = "(labels.frame, labels.digest) IS (items.frame, items.digest)"
_SAME_PART = "(labels.region, labels.mask, labels.segment) IS (items.region, items.mask, items.segment)"
#: The label lies in the item's frame; the label is the item's own.
IN_FRAME = f"labels.file = items.file AND {_SAME_FRAME}"
OF_ITEM = f"{IN_FRAME} AND {_SAME_PART}"


def give(sql: sqlite3.Connection, number: Number, id: int, box: Box | None, label: str | None) -> str | None:
    """Label an item, or a box in its frame, and return what had been given before. None takes that back."""
    found = sql.execute(
        """SELECT file, frame, digest, region, mask, segment, height, width, tags.text, header.text
        FROM items JOIN tags ON tags.id = tags JOIN header ON header.id = header WHERE items.id = ?""",
        (id,),
    ).fetchone()
    if not found:
        raise LmepError(f"the index has no item {id}: it may have been removed, or indexed again")
    *key, height, width, tags, header = found
    if box and json.dumps(box) != key[3]:
        if "tile" in json.loads(header):
            raise BadOption("on a slide, the tiles take the labels: give those, and no `region`")
        if min(box) < 0 or not (0 < box.width <= width - box.x and 0 < box.height <= height - box.y):
            raise BadOption(f"the region {','.join(map(str, box))} is not in the {width} x {height} image")
        key[3:] = json.dumps(box), None, None
        same = f"SELECT items.id, text FROM items JOIN tags ON tags.id = tags WHERE {_AT_KEY}"
        id, tags = sql.execute(same, key).fetchone() or (0, "{}")  # most boxes are no item
    earlier = f"DELETE FROM labels WHERE {_AT_KEY} RETURNING label, listed"
    before, listed = sql.execute(earlier, key).fetchone() or (None, json.loads(tags).get("label", ""))
    if label or (label == "" and listed):  # an empty one only has a table's to hide
        sql.execute("INSERT INTO labels VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", (*key, not id, label, listed))
    _tag(sql, number, id, tags, listed if label is None else label)
    sql.execute("DELETE FROM retagged WHERE id = ?", (id,))
    return before


def keep(sql: sqlite3.Connection, number: Number, newest: int) -> None:
    """Put the labels back on the items that a run has added after the id `newest`, or has relabelled."""
    if sql.execute("SELECT 1 FROM labels").fetchone():
        found = sql.execute(
            f"""SELECT labels.rowid, label, items.id, text FROM items
            CROSS JOIN labels ON {OF_ITEM} CROSS JOIN tags ON tags.id = tags
            WHERE items.id IN (SELECT id FROM retagged UNION SELECT id FROM items WHERE id > ?)""",
            (newest,),
        )
        for row, label, id, tags in found.fetchall():
            listed = json.loads(tags).get("label", "")
            sql.execute("UPDATE labels SET listed = ? WHERE rowid = ?", (listed, row))
            _tag(sql, number, id, tags, label)
    sql.execute("DELETE FROM retagged")


def copy(sql: sqlite3.Connection, old: int, new: int, masks: Mapping[bytes, bytes]) -> bool:
    """Give the labels of one file to another, and say if all had a place. `masks` gives their new names."""
    found = sql.execute(
        "SELECT frame, digest, region, mask, segment, box, label FROM labels WHERE file = ?", (old,)
    ).fetchall()
    placed = [row for row in found if row[3] is None or row[3] in masks]
    for frame, digest, region, mask, segment, box, label in placed:
        key = new, frame, digest, region, mask and masks[mask], segment
        if not sql.execute(f"SELECT 1 FROM labels WHERE {_AT_KEY}", key).fetchone():
            sql.execute("INSERT INTO labels VALUES (?, ?, ?, ?, ?, ?, ?, ?, '')", (*key, box, label))
            sql.execute(f"INSERT OR IGNORE INTO retagged SELECT id FROM items WHERE {_AT_KEY}", key)
    return len(placed) == len(found)


def follow_masks(sql: sqlite3.Connection, file: int, masks: Set[tuple[bytes | None, bytes]]) -> None:
    """Let the labels of a file that is read again follow its renamed masks, each given with its digest."""
    if not masks:
        return
    labelled = f"""SELECT DISTINCT items.mask, mask_digest FROM items JOIN labels ON {OF_ITEM}
    WHERE items.file = ?"""
    for before, digest in sql.execute(labelled, (file,)).fetchall():
        if len(same := [name for name, other in masks if other == digest]) == 1 and before not in dict(masks):
            sql.execute("UPDATE labels SET mask = ? WHERE file = ? AND mask = ?", (same[0], file, before))


def spell_alike(sql: sqlite3.Connection, number: Number) -> None:
    """Give one spelling to labels that differ in letter case: that given in the index, else the commonest."""
    label = "json_extract(text, '$.label')"
    spellings = Counter(
        caseless(text) for (text,) in sql.execute(f"SELECT DISTINCT {label} FROM tags") if text
    )
    if max(spellings.values(), default=0) < 2:
        return
    used = sql.execute(
        f"""SELECT {label} AS name, json_group_array(id) FROM tags
        JOIN (SELECT tags AS id, count(*) AS uses FROM items GROUP BY tags) USING (id) WHERE name NOT NULL
        GROUP BY name ORDER BY name IN (SELECT label FROM labels) DESC, sum(uses) DESC, name"""
    )
    usual: dict[str, str] = {}
    others = [
        (ids, to) for name, ids in used.fetchall() if (to := usual.setdefault(caseless(name), name)) != name
    ]
    for ids, name in others:
        found = sql.execute(
            """SELECT items.id, text FROM items JOIN tags ON tags.id = tags
            WHERE tags IN (SELECT value FROM json_each(?))""",
            (ids,),
        )
        for id, tags in found.fetchall():
            _tag(sql, number, id, tags, name)


def _tag(sql: sqlite3.Connection, number: Number, id: int, tags: str, label: str) -> None:
    told = {key: text for key, text in (json.loads(tags) | {"label": label}).items() if text}
    sql.execute(
        "UPDATE items SET tags = ? WHERE id = ?", (number("tags", json.dumps(told, sort_keys=True)), id)
    )
