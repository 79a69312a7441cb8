"""Runs one back end in a thread, starts it again after a fault, and says how it is doing."""

import math
import time
from collections.abc import Callable
from threading import Event, Thread

from atia_core.errors import InputError
from atia_core.health import Level, Status
from atia_core.rig import Rig
from atia_ftm_driver.backends.base import Backend, Measurement
from atia_ftm_driver.backends.replay import Replay
from atia_ftm_driver.backends.simulated import Simulated
from atia_ftm_driver.settings import RadioSettings, ReplaySettings

RETRY_S = 2.0
SILENT_S = 3.0


def make_backend(settings: RadioSettings, rig: Rig, start_ns: int) -> Backend:
    if isinstance(settings, ReplaySettings):
        return Replay(settings, start_ns)
    return Simulated(settings, rig, start_ns)


class Radio:
    def __init__(self, name: str, backend: Backend, deliver: Callable[[Measurement], None]) -> None:
        self._name, self._backend, self._deliver = name, backend, deliver
        self._count, self._measured_s = 0, -math.inf
        self._fault: str | None = None
        self._stop = Event()
        self._thread = Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._thread.join(SILENT_S)

    def status(self) -> Status:
        values = {"readings": self._count}
        if self._fault:
            return Status(self._name, Level.ERROR, f"no ranges: {self._fault}", values)
        if not self._thread.is_alive():
            return Status(self._name, Level.WARN, "no ranges: it has come to its end", values)
        if time.monotonic() - self._measured_s > SILENT_S:
            return Status(self._name, Level.WARN, "no ranges: no device answers", values)
        caveat = self._backend.caveat
        return Status(self._name, Level.WARN if caveat else Level.OK, caveat or "ranging", values)

    def _run(self) -> None:
        while True:
            try:
                for measurement in self._backend.measure(self._stop):
                    self._count, self._measured_s, self._fault = self._count + 1, time.monotonic(), None
                    self._deliver(measurement)
                return
            except (InputError, OSError) as error:
                self._fault = str(error)
            if self._stop.wait(RETRY_S):
                return
