"""Measurements as the rows of a ranges.csv, and as lines for a terminal."""

import csv
import filecmp
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TextIO

from atia_core.atomic import replacing
from atia_core.errors import InputError
from atia_core.recordings.range_log import COLUMNS
from atia_core.tables import printable, spreadsheet_text
from atia_ftm_driver.backends.base import Measurement

HEADER = (*COLUMNS, "rssi_dbm", "std_m")
Cells = tuple[str, ...]


def cells_of(measurement: Measurement, zero_ns: int, conceal: Callable[[str], str]) -> Cells:
    stamp_ns, anchor, device, range_m, rssi_dbm, std_m = measurement
    return (
        f"{(stamp_ns - zero_ns) / 1e9:z.4f}",
        printable(conceal(anchor)),
        printable(conceal(device)),
        f"{range_m:z.4f}",
        "" if rssi_dbm is None else f"{rssi_dbm:g}",
        "" if std_m is None else f"{std_m:.4f}",
    )


def line_of(cells: Cells) -> str:
    return "{:>10}  {:<20}  {:<20}  {:>9}  {:>8}  {:>7}".format(*cells).rstrip()


class RangeTable:
    def __init__(self, file: TextIO) -> None:
        self.rows = 0
        self.flush = file.flush
        self._writer = csv.writer(file, lineterminator="\n")
        self._writer.writerow(HEADER)

    def add(self, cells: Cells) -> None:
        self._writer.writerow((cells[0], *map(spreadsheet_text, cells[1:3]), *cells[3:]))
        self.rows += 1


@contextmanager
def recording_into(path: Path) -> Iterator[RangeTable]:
    """A walk cannot be measured again, so it never replaces a file. It leaves none if no range came."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        file = path.open("x", newline="", encoding="utf-8")
    except FileExistsError:
        raise InputError(f"{path}: exists already. Give another name, or remove it.") from None
    with file:
        table = RangeTable(file)
        try:
            yield table
        finally:
            if not table.rows:
                path.unlink()


@contextmanager
def converting_into(path: Path, say: Callable[[str], None]) -> Iterator[RangeTable]:
    """Whatever else was in the file may be a recording, so it is kept beside it."""
    with replacing(path) as draft:
        with draft.open("w", newline="", encoding="utf-8") as file:
            yield RangeTable(file)
        if path.exists() and path.stat().st_size and not filecmp.cmp(path, draft, shallow=False):
            names = (path.with_suffix(f".{number}{path.suffix}") for number in count(1))
            kept = path.rename(next(name for name in names if not name.exists()))
            say(f"The earlier {path.name} is kept as {kept}.")
