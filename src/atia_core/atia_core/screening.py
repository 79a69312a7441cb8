"""Keeps readings that cannot be distances away from the estimator, and counts them."""

import math
from collections import Counter, OrderedDict

from atia_core.records import Range

LONGEST_RANGE_M = 1000.0  # Beyond the reach of WiFi and UWB: firmware reports a failure as such a number.
_REMEMBERED = 8192  # Some seconds of the busiest rig, which is as long as a repeat trails its original.


class RangeScreen:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        """By cause, in words that read well after the number."""
        self._recent: OrderedDict[tuple[int, str, str], None] = OrderedDict()
        self._latest_ns: OrderedDict[tuple[str, str], int] = OrderedDict()

    def accept(self, reading: Range) -> bool:
        if cause := self._objection(reading):
            self.counts[cause] += 1
            return False
        link = (reading.anchor, reading.device)
        latest_ns = self._latest_ns.pop(link, reading.stamp_ns)
        if reading.stamp_ns < latest_ns:
            self.counts["ranges out of order (used)"] += 1
        # Not the greater of the two: one stamp from the future must not make all that follow late.
        self._latest_ns[link] = reading.stamp_ns
        self._recent[(reading.stamp_ns, *link)] = None
        for memory in (self._latest_ns, self._recent):
            if len(memory) > _REMEMBERED:
                memory.popitem(last=False)
        return True

    def rewind(self) -> None:
        """Time has jumped back, as in a looping bag, so the same stamps will come again."""
        self._recent.clear()
        self._latest_ns.clear()

    def _objection(self, reading: Range) -> str | None:
        if not math.isfinite(reading.range_m):
            return "ranges that are not a number"
        if reading.range_m <= 0:
            return "ranges that are negative or zero"
        if reading.range_m > LONGEST_RANGE_M:
            return f"ranges beyond {LONGEST_RANGE_M:.0f} m"
        if (reading.stamp_ns, reading.anchor, reading.device) in self._recent:
            return "ranges repeated"
        return None
