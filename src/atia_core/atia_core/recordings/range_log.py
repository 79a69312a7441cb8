"""ranges.csv, and the times in a recording folder's tables."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path

from atia_core.errors import InputError
from atia_core.recordings.timeline import Reading
from atia_core.tables import LineError, Row, read_table

FIRST_FRAME_NS = 1000 * 10**9
"""A folder has no clock. ROS has no time before zero, and ranges may precede the video."""
COLUMNS = ("t", "anchor", "device", "range_m")
_MOST_UNREADABLE = 0.05  # A serial line garbles a reading now and then; more means a misread format.


class RangeLog:
    """Its counts are complete once all of its readings have been taken."""

    def __init__(self, path: Path) -> None:
        self.readable = self.unreadable = self.out_of_order = self.first_line = 0
        self.first_error: LineError | None = None
        """Of the first unreadable line. No error of this log quotes a cell, which may hold an address."""
        self._path = path

    def readings(self, frame_of: Callable[[str], str]) -> Iterator[Reading]:
        if not self._path.exists():
            raise InputError(f"{self._path}: missing; it needs the columns {','.join(COLUMNS)}")
        previous_ns = -math.inf
        for row in read_table(self._path, COLUMNS, quote_cells=False):
            try:
                reading = _reading(row, frame_of)
            except LineError as error:
                self.first_error, self.first_line = self.first_error or error, self.first_line or row.line
                self.unreadable += 1
                continue
            self.out_of_order += reading.stamp_ns < previous_ns
            self.readable, previous_ns = self.readable + 1, reading.stamp_ns
            yield reading
        if self.unreadable > max(_MOST_UNREADABLE * self.readable, 1 if self.readable else 0):
            raise InputError(f"{self.first_error} ({self.unreadable} lines cannot be read)")


def stamp_ns_in(row: Row) -> int:
    t_s = row.number("t")
    if abs(t_s) > 4e9:
        raise row.error(f"`t` is {t_s:.2g}, but must be in seconds from the first frame")
    return FIRST_FRAME_NS + round(t_s * 1e9)


def _reading(row: Row, frame_of: Callable[[str], str]) -> Reading:
    anchor, range_m = row.text("anchor"), row.optional_number("range_m")
    return Reading(
        stamp_ns_in(row),
        anchor,
        row.text("device"),
        math.nan if range_m is None else range_m,
        frame_of(anchor),
        row.optional_number("rssi_dbm"),
        row.optional_number("std_m"),
    )
