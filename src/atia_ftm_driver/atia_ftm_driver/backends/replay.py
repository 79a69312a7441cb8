"""A log of ranges, played as if a radio were measuring them now."""

from collections.abc import Iterator
from contextlib import closing
from itertools import count
from threading import Event

from atia_core.errors import InputError
from atia_core.pacing import wait_until
from atia_core.recordings.range_log import FIRST_FRAME_NS, RangeLog
from atia_core.recordings.timeline import FOREVER_NS, Reading, Timeline
from atia_ftm_driver.backends.base import Measurement
from atia_ftm_driver.settings import ReplaySettings


class Replay:
    def __init__(self, settings: ReplaySettings, start_ns: int) -> None:
        self._settings, self._start_ns = settings, start_ns
        self.caveat: str | None = None

    def measure(self, stop: Event) -> Iterator[Measurement]:
        with closing(Timeline()) as timeline:  # It sorts a log of any length, on disk.
            log = RangeLog(self._settings.file)
            timeline.add_readings(log.readings(lambda anchor: anchor))
            if not timeline.row("SELECT 1 FROM ranges"):
                raise InputError(f"{self._settings.file}: has no readings")
            if log.unreadable:
                details = f"{log.unreadable} cannot be read, and the first is line {log.first_line}"
                self.caveat = f"lines of the log are left out; {details}"
            for stamp_ns, anchor, device, range_m, _, rssi_dbm, std_m in self._laps(timeline, stop):
                if not wait_until(stamp_ns, stop):
                    return
                yield Measurement(stamp_ns, anchor, device, range_m, rssi_dbm, std_m)

    def _laps(self, timeline: Timeline, stop: Event) -> Iterator[Reading]:
        """Readings from before the start have been measured already, and come at once."""
        loop_ns = round((self._settings.loop_s or 0) * 1e9)
        for lap in count() if loop_ns else [0]:
            zero_ns = self._start_ns + lap * loop_ns
            for reading in timeline.readings(FIRST_FRAME_NS if lap else -FOREVER_NS):
                if loop_ns and reading.stamp_ns - FIRST_FRAME_NS >= loop_ns:
                    break
                yield reading._replace(stamp_ns=zero_ns + reading.stamp_ns - FIRST_FRAME_NS)
            if not wait_until(zero_ns + loop_ns, stop):
                return
