"""Simulated people who walk or ride from place to place, and how well tracks follow them."""

from collections import Counter
from collections.abc import Mapping
from itertools import cycle

import numpy as np

from atia_core.arrays import Floats
from atia_core.layout import CARRIED_M
from atia_core.records import Point
from atia_core.simulation import RangeErrors, SimulatedRadio
from atia_fusion.locating.log import Log

STEP_S = 0.05
ACCELERATION_MPS2 = 1.6
SIDEWAYS_MPS2 = 2.5
TURNING_RAD_PER_S = 1.5
PAUSING_SHARE = 0.25


def wander(speed_mps: float, corners: Floats, seconds: float, seed: int) -> Floats:
    """Rows of t, x, y: toward one random place after another, with a pause of 3 to 10 s at some."""
    random = np.random.default_rng(seed)
    place, goal = random.uniform(*corners, (2, 2)) @ (1, 1j)
    heading, pace_mps, pause_s, rows = np.angle(goal - place), speed_mps, 0.0, []
    turn_rad = min(TURNING_RAD_PER_S, SIDEWAYS_MPS2 / speed_mps) * STEP_S
    for t_s in np.arange(0, seconds, STEP_S):
        if abs(goal - place) < max(1.5 * speed_mps, 1):
            goal = random.uniform(*corners) @ (1, 1j)
            pause_s = random.uniform(3, 10) * (random.random() < PAUSING_SHARE)
        pause_s, change_mps = pause_s - STEP_S, ACCELERATION_MPS2 * STEP_S
        pace_mps += np.clip(speed_mps * (pause_s <= 0) - pace_mps, -change_mps, change_mps)
        heading += np.clip(np.angle((goal - place) * np.exp(-1j * heading)), -turn_rad, turn_rad)
        place += pace_mps * STEP_S * np.exp(1j * heading)
        rows.append((t_s, place.real, place.imag))
    return np.array(rows)


def place_at(path: Floats, t_s: Floats) -> Floats:
    return np.column_stack([np.interp(t_s, path[:, 0], axis) for axis in path[:, 1:].T])


def simulate(
    paths: Mapping[str, Floats], anchors: Mapping[str, Point], errors: RangeErrors, rate_hz: float, seed: int
) -> Log:
    """The anchors take turns."""
    radio, runs = SimulatedRadio(errors, seed), {}
    for device, path in paths.items():
        t_s = np.arange(0, path[-1, 0], 1 / rate_hz / len(anchors))
        readings = (
            radio.measure(round(when_s * 1e9), *anchor, device, (x, y, CARRIED_M))
            for when_s, (x, y), anchor in zip(t_s, place_at(path, t_s), cycle(anchors.items()))
        )
        runs[device, ""] = [reading for reading in readings if reading and reading.range_m > 0]
    return Log(runs, Counter())
