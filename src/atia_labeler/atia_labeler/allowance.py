"""The time that a piece of work may take."""

import time
from collections.abc import Callable
from threading import Event


class Allowance:
    """While `may_run` is clear, the work waits at its next `pause`, and that time is not counted."""

    def __init__(self, minutes: float, may_run: Event | None = None) -> None:
        self.total_s = 60 * minutes
        self._may_run, self._started_s = may_run, time.monotonic()

    @property
    def used_s(self) -> float:
        return time.monotonic() - self._started_s

    def pause(self) -> None:
        used_s = self.used_s
        if self._may_run:
            self._may_run.wait()
        self._started_s = time.monotonic() - used_s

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
