"""A table of ranges, screened and sorted into what each device measured in each run."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from pathlib import Path

import numpy as np

from atia_core.errors import InputError
from atia_core.limits import MOST_LOCATED_RANGES
from atia_core.recordings.range_log import COLUMNS, FIRST_FRAME_NS, RangeLog
from atia_core.records import Range
from atia_core.screening import LONGEST_RANGE_M, RangeScreen
from atia_core.tables import LineError, Row, read_table

RESTART_S = 5.0  # A link's clock that falls back this far has started again.
SHORTEST_RUN = 20  # Readings. Where time falls back more often than that, the rows are merely unsorted.
_UNPLACED = (0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Log:
    runs: dict[tuple[str, str], list[Range]]
    """By device and run, in order of time, on the table's own clock. Anchors are placed by the site."""
    problems: Counter[str]

    @property
    def anchors(self) -> list[str]:
        return list(dict.fromkeys(reading.anchor for run in self.runs.values() for reading in run))


def read_log(path: Path, conceal: Callable[[str], str]) -> Log:
    table, names = RangeLog(path), _run_names(path)
    groups: dict[tuple[str, str], list[Range]] = {}
    for it in table.readings(str):
        if table.readable > MOST_LOCATED_RANGES:
            raise InputError(
                f"{path}: over the limit of {MOST_LOCATED_RANGES:,} ranges; split it by device or by day"
            )
        device, run = conceal(it.device), names[table.readable + table.unreadable - 1] if names else ""
        stamp_ns = it.stamp_ns - FIRST_FRAME_NS
        reading = Range(stamp_ns, conceal(it.anchor), device, it.range_m, _UNPLACED, it.rssi_dbm)
        groups.setdefault((device, conceal(run)), []).append(reading)

    runs, screen = {}, RangeScreen()
    for (device, run), readings in groups.items():
        parts = _split_at_restarts(readings)
        for number, part in enumerate(parts, start=1):
            screen.rewind()
            if kept := list(filter(screen.accept, sorted(part, key=attrgetter("stamp_ns")))):
                runs[device, f"{run}.{number}".lstrip(".") if len(parts) > 1 else run] = kept
    too_long = sum(it.range_m > LONGEST_RANGE_M for it in chain.from_iterable(groups.values()))
    if too_long > table.readable / 2:
        raise InputError(f"{path}: most ranges exceed {LONGEST_RANGE_M:.0f}; give metres, not millimetres")
    if not runs:
        raise InputError(f"{path}: holds no usable range; one is a positive number of metres")
    unreadable = {f"unreadable lines (the first is line {table.first_line})": table.unreadable}
    return Log(runs, screen.counts + Counter(unreadable))


def _run_names(path: Path) -> list[str]:
    """One for each row, or none if the table has no such column."""
    rows = read_table(path, COLUMNS, quote_cells=False)
    first = next(rows, None)
    return list(_runs_of(chain([first], rows))) if first and first.heading("run") else []


def _runs_of(rows: Iterator[Row]) -> Iterator[str]:
    for row in rows:
        try:
            yield row.optional_text("run") or ""
        except LineError:  # The reader of the ranges counts it.
            yield ""


def _split_at_restarts(readings: list[Range]) -> list[list[Range]]:
    """Logs that were joined have the same times twice, and would put a device in two places at once."""
    parts: list[list[Range]] = [[]]
    latest_ns: dict[str, int] = {}
    for reading in readings:
        if reading.stamp_ns < latest_ns.get(reading.anchor, reading.stamp_ns) - RESTART_S * 1e9:
            parts.append([])
            latest_ns.clear()
        latest_ns[reading.anchor] = reading.stamp_ns
        parts[-1].append(reading)
    if len(parts) == 1 or len(readings) < SHORTEST_RUN * len(parts):
        return [readings]
    spans_ns = np.array(sorted((part[0].stamp_ns, part[-1].stamp_ns) for part in parts))
    return parts if (spans_ns[1:, 0] < spans_ns[:-1, 1]).any() else [readings]
