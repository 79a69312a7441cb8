"""Everything in a recording but its pictures, sorted by time without being held in memory."""

import math
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from atia_core.boxes import Boxes
from atia_core.digests import digest_of

FOREVER_NS = 1 << 62

# Rows are sorted by every column, so the order of the input leaves no trace.
_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE ranges (stamp_ns, anchor, device, range_m, anchor_frame, rssi_dbm, std_m);
CREATE INDEX ranges_in_order ON ranges (stamp_ns, anchor, device, range_m, rssi_dbm, std_m, anchor_frame);
CREATE TABLE boxes (exposure, score, x1, y1, x2, y2, name);
CREATE INDEX boxes_in_order ON boxes (exposure, score DESC, x1, y1, x2, y2, name);
"""


class Reading(NamedTuple):
    """A range as recorded: on the radios' clock, from an anchor that is not yet placed."""

    stamp_ns: int
    anchor: str
    device: str
    range_m: float
    anchor_frame: str
    rssi_dbm: float | None
    std_m: float | None


class Timeline:
    """A temporary SQLite database, which spills to disk beyond a few megabytes and vanishes on closing."""

    def __init__(self) -> None:
        self.database = sqlite3.connect("", check_same_thread=False)
        self.database.executescript(_SCHEMA)

    def close(self) -> None:
        self.database.close()

    def row(self, query: str, *values: Any) -> Any:
        return self.database.execute(query, values).fetchone()

    def add_readings(self, readings: Iterable[Reading]) -> None:
        self.database.executemany("INSERT INTO ranges VALUES (?, ?, ?, ?, ?, ?, ?)", readings)

    def readings(self, first_ns: int = -FOREVER_NS, last_ns: int = FOREVER_NS) -> Iterator[Reading]:
        rows = self.database.execute(
            "SELECT * FROM ranges WHERE stamp_ns BETWEEN ? AND ? "
            "ORDER BY stamp_ns, anchor, device, range_m, rssi_dbm, std_m",
            (first_ns, last_ns),
        )
        for stamp_ns, anchor, device, range_m, *rest in rows:
            # SQLite stores NaN as NULL.
            yield Reading(stamp_ns, anchor, device, math.nan if range_m is None else range_m, *rest)

    def add_boxes(self, rows: Iterable[tuple[int, float, float, float, float, float, str]]) -> None:
        """Each row is a number for its image, a score, left, top, right, bottom, and a class."""
        self.database.executemany("INSERT INTO boxes VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def boxes(self, exposure: int) -> Boxes:
        """The best first, without repeats and without those that have no area."""
        rows = self.database.execute(
            "SELECT DISTINCT score, x1, y1, x2, y2, name FROM boxes "
            "WHERE exposure = ? AND x2 > x1 AND y2 > y1 AND score NOT NULL "
            "ORDER BY score DESC, x1, y1, x2, y2, name",
            (exposure,),
        ).fetchall()
        if not rows:
            return Boxes()
        columns = np.array(rows, dtype=object)
        return Boxes(columns[:, 1:5].astype(float), columns[:, 0].astype(float), columns[:, 5])

    def ranges_digest(self, conceal: Callable[[str], str]) -> str:
        """Of the values, however spelt or sorted. One of raw addresses would let anyone test a guess."""
        self.database.create_function("conceal", 1, conceal)
        columns = "stamp_ns, conceal(anchor), conceal(device), range_m, rssi_dbm, std_m"
        return digest_of(self.database.execute(f"SELECT {columns} FROM ranges ORDER BY 1, 2, 3, 4, 5, 6"))

    def boxes_digest(self) -> str:
        """Without the classes' names, which `class_names` may have changed."""
        query = "SELECT exposure, score, x1, y1, x2, y2 FROM boxes ORDER BY 1, 2 DESC, 3, 4, 5, 6"
        return digest_of(self.database.execute(query))

    def classes_digest(self) -> str:
        query = "SELECT name FROM boxes ORDER BY exposure, score DESC, x1, y1, x2, y2, name"
        return digest_of(self.database.execute(query))
