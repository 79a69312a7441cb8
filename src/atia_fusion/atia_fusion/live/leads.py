"""How far a topic's stamps run ahead of the node's clock. Two topics' leads tell their clocks' skew."""

from collections import deque
from statistics import median

REMEMBERED = 60
FEWEST = 5


class Leads:
    def __init__(self) -> None:
        self._leads_ns: deque[int] = deque(maxlen=REMEMBERED)

    def add(self, stamp_ns: int, now_ns: int) -> None:
        self._leads_ns.append(stamp_ns - now_ns)

    def ahead_of_s(self, other: "Leads") -> float | None:
        if min(len(self._leads_ns), len(other._leads_ns)) < FEWEST:
            return None
        return (median(self._leads_ns) - median(other._leads_ns)) / 1e9
