"""The time that a piece of work may take."""

import time
from collections.abc import Callable
from threading import Event


class Allowance:
    """Work in the background has a `may_run`, and while that is clear it waits at its next `pause`.

    It is charged neither for that, nor for time in which a busy computer did not let it run.
    """

    def __init__(self, minutes: float, may_run: Event | None = None) -> None:
        self.total_s = 60 * minutes
        self._may_run, self._started_s, self._started_cpu_s = may_run, time.monotonic(), time.process_time()

    @property
    def used_s(self) -> float:
        passed_s = time.monotonic() - self._started_s
        return min(passed_s, time.process_time() - self._started_cpu_s) if self._may_run else passed_s

    def pause(self) -> None:
        if self._may_run:
            since_s = time.monotonic()
            self._may_run.wait()
            self._started_s += time.monotonic() - since_s

    def share(self, share: float) -> Callable[[], float]:
        """Starts a part of the work. The function says how much of that part's time is gone."""
        since_s = self.used_s

        def gone() -> float:
            self.pause()
            return (self.used_s - since_s) / (share * self.total_s)

        return gone

    def within(self, share: float) -> Callable[[], bool]:
        gone = self.share(share)
        return lambda: gone() < 1
