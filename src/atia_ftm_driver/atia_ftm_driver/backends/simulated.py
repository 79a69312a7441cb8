"""A radio that measures made-up walkers from the rig's anchors."""

import time
from collections.abc import Iterator
from itertools import cycle, product
from threading import Event

import numpy as np

from atia_core.error_models import error_model
from atia_core.layout import CARRIED_M, lay_out
from atia_core.pacing import wait_until
from atia_core.records import Point
from atia_core.rig import Rig
from atia_core.simulation import SimulatedRadio
from atia_ftm_driver.backends.base import Measurement
from atia_ftm_driver.settings import SimulationSettings

WALKING_MPS = (0.5, 1.1)  # Along each axis, at most.


class Simulated:
    caveat: str | None = "its ranges are simulated"

    def __init__(self, settings: SimulationSettings, rig: Rig, start_ns: int) -> None:
        self._settings, self._start_ns = settings, start_ns
        layout = lay_out(rig)
        self._anchors, self._carried_z = layout.anchors, (layout.ground_z or 0) + CARRIED_M
        self._radio = SimulatedRadio(error_model(settings.errors), settings.seed)
        random = np.random.default_rng(settings.seed)
        self._middle = np.mean(list(self._anchors.values()), axis=0)[:2]
        self._reach_m = settings.radius_m / np.sqrt(2) * random.uniform(0.3, 1, (settings.devices, 2))
        self._rates = random.uniform(*WALKING_MPS, (settings.devices, 2)) / self._reach_m
        self._phases = random.uniform(0, 2 * np.pi, (settings.devices, 2))

    def position(self, device: int, stamp_ns: int) -> Point:
        """On a Lissajous curve, which is smooth and does not soon repeat."""
        angles = self._rates[device] * (stamp_ns - self._start_ns) / 1e9 + self._phases[device]
        x, y = (self._middle + self._reach_m[device] * np.sin(angles)).tolist()
        return x, y, self._carried_z

    def measure(self, stop: Event) -> Iterator[Measurement]:
        """One link after another, as a real radio takes turns."""
        links = list(product(range(self._settings.devices), self._anchors.items()))
        stamp_ns, step_ns = time.time_ns(), round(1e9 / self._settings.rate_hz / len(links))
        for device, (anchor, anchor_xyz) in cycle(links):
            # After a stall or a step of the clock, it carries on from the present.
            stamp_ns = (
                stamp_ns + step_ns if abs(time.time_ns() - stamp_ns) < 1e9 + step_ns else time.time_ns()
            )
            if not wait_until(stamp_ns, stop):
                return
            name = f"sim{device + 1:02}"
            if reading := self._radio.measure(
                stamp_ns, anchor, anchor_xyz, name, self.position(device, stamp_ns)
            ):
                yield Measurement(stamp_ns, anchor, name, reading.range_m, reading.rssi_dbm)
