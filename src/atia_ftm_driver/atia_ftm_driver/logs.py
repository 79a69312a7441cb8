"""A saved log of any kind of radio. Its kind is told from its content."""

import math
import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from atia_core.errors import InputError
from atia_core.recordings.range_log import FIRST_FRAME_NS, RangeLog
from atia_core.tables import HeaderError, read_table
from atia_ftm_driver.formats import android, dwm1001, esp32, iw, packets
from atia_ftm_driver.formats.result import LineParser, Result

RESTART_NS = 5 * 10**9  # Results that are out of order lie closer together than this.
MOST_PREAMBLE_LINES = 5000  # Before a radio's first line. A board's start-up takes a hundred.
_IW_REQUEST = re.compile(r"^\S{17} .*\b(bw|cf)=\d")


class Batch(NamedTuple):
    """The results of one line."""

    results: list[Result]
    clock: Hashable = None
    """Whose clock their times are by."""


class LogKind(NamedTuple):
    name: str
    description: str
    read: Callable[[Path], Iterator[Batch]]
    usual_period_s: float
    """From one line of results to the next, for a log that has no times."""
    names_both_ends: bool = False


def _lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        yield from iter(partial(file.readline, packets.LARGEST_PACKET), "")


def _read_lines(make_parser: Callable[[], LineParser], path: Path) -> Iterator[Batch]:
    parser = make_parser()
    yield from (Batch(results) for line in _lines(path) if (results := parser.feed(line)))
    yield Batch(parser.finish())


def _read_packets(path: Path) -> Iterator[Batch]:
    parser = packets.PacketLogParser()
    for line in _lines(path):
        if results := parser.feed(line):
            yield Batch(results, parser.sender or results[0].device)


def _read_android(path: Path) -> Iterator[Batch]:
    return (Batch([result], result.device) for result in android.read_android(path))


def _read_ranges_csv(path: Path) -> Iterator[Batch]:
    log = RangeLog(path)
    for stamp_ns, anchor, device, range_m, _, rssi_dbm, std_m in log.readings(lambda anchor: anchor):
        result = Result(anchor, range_m, rssi_dbm, std_m, stamp_ns - FIRST_FRAME_NS, device)
        yield Batch([result.failed("its `range_m` is empty") if math.isnan(range_m) else result.checked()])
    if log.first_error:
        yield from [Batch([android.unreadable(log.first_error)])] * log.unreadable


RANGES_CSV = LogKind("ranges", "a table of ranges", _read_ranges_csv, 0, names_both_ends=True)
ANDROID = LogKind("android", "an Android log", _read_android, 0.2, names_both_ends=True)
_BY_SIGNATURE = {
    packets.SIGNATURE: LogKind("udp", "a log of UDP packets", _read_packets, 0.2, names_both_ends=True),
    iw.SIGNATURE: LogKind("iw", "output of iw", partial(_read_lines, iw.IwParser), 0.1),
    esp32.SIGNATURE: LogKind("esp32", "an ESP32 log", partial(_read_lines, esp32.Esp32Parser), 0.4),
    dwm1001.SIGNATURE: LogKind("dwm1001", "a DWM1001 log", partial(_read_lines, dwm1001.Dwm1001Parser), 0.1),
}


def recognise(path: Path) -> LogKind:
    refusal = None
    try:
        with suppress(HeaderError):
            next(read_table(path, ("anchor", "range_m"), quote_cells=False), None)
            return RANGES_CSV
        with suppress(HeaderError):
            next(android.read_android(path), None)
            return ANDROID
    except InputError as error:  # It may be no table: a serial capture can begin with any bytes.
        refusal = error
    advice = "Atia reads the output of iw, an ESP32 or a DWM1001, a file of UDP packets, a ranges.csv, and "
    advice += "an Android table that has columns for the distance and the anchor's MAC address"
    for line in islice(_lines(path), MOST_PREAMBLE_LINES):
        for signature, kind in _BY_SIGNATURE.items():
            if signature.search(line):
                return kind
        if _IW_REQUEST.match(line):
            advice = "it is a request for iw, so give what iw printed in answer"
    raise refusal or InputError(f"{path}: not a log of ranges; {advice}")


class LogTimes:
    """Puts a log's results on one time axis, and notes what it had to assume for that.

    Each clock starts at its first result, unless `zero_ns` says which of its times is zero.
    """

    def __init__(self, kind: LogKind, period_s: float | None, zero_ns: int | None) -> None:
        self.period_s = period_s or kind.usual_period_s
        self.untimed = self.restarts = 0
        self.first_ns: int | None = None
        self._zero_ns = zero_ns or 0 if kind is RANGES_CSV else zero_ns
        self._may_restart = kind not in (RANGES_CSV, ANDROID)  # A table may have been sorted in any way.
        self._clocks: dict[Hashable, tuple[int, int]] = {}
        """Each one's zero, and its latest time."""
        self._latest_ns: int | None = None

    @property
    def clocks(self) -> int:
        return len(self._clocks)

    def timed(self, batch: Batch) -> Iterator[tuple[int, Result]]:
        counted_ns = 0 if self._latest_ns is None else self._latest_ns + round(self.period_s * 1e9)
        for result in batch.results:
            if result.clock_ns is not None:
                self._latest_ns = self._place(batch.clock, result.clock_ns, counted_ns)
            elif not (result.failure and self._clocks):
                self._latest_ns = counted_ns
                self.untimed += not result.failure
            yield self._latest_ns or 0, result

    def _place(self, clock: Hashable, clock_ns: int, counted_ns: int) -> int:
        self.first_ns = clock_ns if self.first_ns is None else self.first_ns
        first_zero_ns = clock_ns if self._zero_ns is None else self._zero_ns
        zero_ns, latest_ns = self._clocks.get(clock, (first_zero_ns, clock_ns))
        if self._may_restart and clock_ns < latest_ns - RESTART_NS:
            zero_ns, self.restarts = clock_ns - counted_ns, self.restarts + 1
        self._clocks[clock] = zero_ns, clock_ns
        return clock_ns - zero_ns
