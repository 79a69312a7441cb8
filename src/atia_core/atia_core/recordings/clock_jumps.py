"""Tells a clock that was set back from messages that came late. Sorting mends only the latter."""

from collections import deque
from itertools import pairwise
from typing import NamedTuple

_RUN = 3  # One or two stamps out of place are a late message or a driver's glitch.


class Jump(NamedTuple):
    back_ns: int
    log_ns: int
    """When the recorder received the first message after it."""


class ClockWatch:
    """Follows the stamps of one publisher's messages, in the order in which they were recorded."""

    def __init__(self) -> None:
        self.longest: Jump | None = None
        self._recent: deque[tuple[int, int]] = deque(maxlen=2 * _RUN)

    def add(self, stamp_ns: int, log_ns: int) -> None:
        """After a jump, a run of rising stamps lies wholly before the run that preceded it."""
        recent = self._recent
        if recent and stamp_ns == recent[-1][0]:
            return
        recent.append((stamp_ns, log_ns))
        if len(recent) < 2 * _RUN or stamp_ns > recent[0][0]:
            return
        steps_ns = [later - earlier for (earlier, _), (later, _) in pairwise(recent)]
        jump = Jump(-steps_ns.pop(_RUN - 1), recent[_RUN][1])
        if min(steps_ns) > 0:
            self.longest = max(jump, self.longest or jump)
