"""Where one device may be, once the camera has lost it: a cloud of guesses on the ground."""

import math
from collections.abc import Sequence

import numpy as np

from atia_core.arrays import Floats
from atia_core.layout import CARRIED_M
from atia_core.records import Range

GUESSES = 400
SEEN_WITHIN_M = 0.5
SWERVE_MPS = 0.8  # How much a walker's velocity changes in a second. Faster things change it more.
MISS_M = 1.3  # Wider than a range's noise, since its errors last and must not be counted again and again.
MISS_DOF = 3.0
ADRIFT_S = 8.0
# Once adrift, so many guesses start afresh each time. Otherwise the cloud would shrink by chance to one
# bearing, and be sure of it, where the anchors stand too close together to tell any.
RIVALS = GUESSES // 20


class Whereabouts:
    def __init__(self, xyz: Floats | None, velocity: Floats, ground_z: float, random: np.random.Generator):
        """Without `xyz`, the first ranges spread the guesses round their anchor."""
        self._random, self.ground_z = random, ground_z
        self.xy = random.normal(0 if xyz is None else xyz[:2], SEEN_WITHIN_M, (GUESSES, 2))
        self._velocity = random.normal(velocity, SWERVE_MPS / 2, (GUESSES, 2))
        self._swerve_mps = SWERVE_MPS * max(1, math.hypot(*velocity) / 3)
        self._placed = xyz is not None
        self._lost_s = 0.0 if self._placed else math.inf

    def follow(self, passed_s: float, readings: Sequence[Range]) -> None:
        """`readings` are free of their offsets."""
        random = self._random
        self._lost_s += passed_s
        self._velocity += random.normal(0, self._swerve_mps * math.sqrt(passed_s), self.xy.shape)
        self.xy += self._velocity * passed_s
        if not readings:
            return
        if self._lost_s > ADRIFT_S:
            self._scatter(readings[int(random.integers(len(readings)))], RIVALS if self._placed else GUESSES)
        anchors = np.array([it.anchor_xyz for it in readings]) - (0, 0, self.ground_z + CARRIED_M)
        distances_m = np.sqrt(((self.xy[:, None] - anchors[:, :2]) ** 2).sum(axis=2) + anchors[:, 2] ** 2)
        misses = (distances_m - [it.range_m for it in readings]) / MISS_M
        fits = np.cumsum(((1 + misses**2 / MISS_DOF) ** -((MISS_DOF + 1) / 2)).prod(axis=1))
        kept = np.searchsorted(fits, (np.arange(GUESSES) + random.random()) / GUESSES * fits[-1])
        self.xy, self._velocity, self._placed = self.xy[kept], self._velocity[kept], True

    def _scatter(self, reading: Range, count: int) -> None:
        rows = self._random.choice(GUESSES, count, replace=False)
        bearings = self._random.uniform(0, 2 * np.pi, count)
        above_m = reading.anchor_xyz[2] - self.ground_z - CARRIED_M
        radius_m = math.sqrt(max(reading.range_m**2 - above_m**2, 0))
        self.xy[rows] = reading.anchor_xyz[:2] + radius_m * np.column_stack(
            [np.cos(bearings), np.sin(bearings)]
        )
        self._velocity[rows] = self._random.normal(0, self._swerve_mps, (count, 2))
