"""Runs one back end in a thread, starts it again after a fault, and says how it is doing."""

import traceback
from collections.abc import Callable
from pathlib import Path
from threading import Event, Thread

from atia_core.errors import InputError
from atia_core.health import Level, Status
from atia_core.rig import Rig
from atia_ftm_driver import settings as kinds
from atia_ftm_driver.backends.base import Backend, Measurement
from atia_ftm_driver.backends.dwm1001 import Dwm1001
from atia_ftm_driver.backends.esp32 import Esp32
from atia_ftm_driver.backends.iw import Iw
from atia_ftm_driver.backends.replay import Replay
from atia_ftm_driver.backends.simulated import Simulated
from atia_ftm_driver.backends.udp import Udp
from atia_ftm_driver.peers import without_addresses
from atia_ftm_driver.reception import Reception

RETRY_S = 2.0
CLOSING_S = 3.0


def make_backend(name: str, settings: kinds.RadioSettings, rig: Rig, start_ns: int) -> Backend:
    match settings:
        case kinds.IwSettings():
            return Iw(name, settings)
        case kinds.Esp32Settings():
            return Esp32(name, settings)
        case kinds.Dwm1001Settings():
            return Dwm1001(name, settings)
        case kinds.UdpSettings():
            return Udp(name, settings)
        case kinds.ReplaySettings():
            return Replay(settings, start_ns)
        case kinds.SimulationSettings():
            return Simulated(settings, rig, start_ns)


class Radio:
    def __init__(self, name: str, backend: Backend, deliver: Callable[[Measurement], None]) -> None:
        self._name, self._backend, self._deliver = name, backend, deliver
        self._reception = Reception()
        self._fault: str | None = None
        self._stop = Event()
        self._thread = Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    @property
    def has_ended(self) -> bool:
        return not self._thread.is_alive()

    def close(self) -> None:
        self._stop.set()
        self._thread.join(CLOSING_S)

    def status(self) -> Status:
        level, message = self._state()
        return Status(self._name, level, without_addresses(message), self._reception.counts())

    def _state(self) -> tuple[Level, str]:
        if self._fault:
            return Level.ERROR, f"no ranges: {self._fault}"
        if self.has_ended:
            return Level.WARN, "no ranges: it has come to its end"
        trouble = self._reception.trouble() or self._backend.caveat
        return (Level.WARN, trouble) if trouble else (Level.OK, "ranging")

    def _run(self) -> None:
        while True:
            try:
                for event in self._backend.measure(self._stop):
                    self._fault = None
                    self._reception.note(event)
                    if isinstance(event, Measurement):
                        self._deliver(event)
                return
            except (InputError, OSError) as error:
                self._fault = str(error)
            except Exception as error:  # Without its message, which may quote what the radio said.
                place = traceback.extract_tb(error.__traceback__)[-1]
                where = f"{Path(place.filename).name}, line {place.lineno}"
                self._fault = f"a bug in Atia; please report this {type(error).__name__} in {where}"
            if self._stop.wait(RETRY_S):
                return
