"""Range errors of a calibrated rig, drawn from the simulated radio."""

from dataclasses import replace

import numpy as np

from atia_core.arrays import Floats
from atia_core.simulation import RangeErrors, SimulatedRadio

DRAWS = 400
WALKING_MPS = 1.4
SMOOTHED_S = 3.0  # About what `atia locate` averages of a walker's ranges.
MOST_READINGS = 30  # Of one link in one draw. More are stood for by less noise.


def draw_errors(errors: RangeErrors, anchors: int, readings: float = 1) -> Floats:
    """Draws x anchors: the mean error of so many readings, spread over `SMOOTHED_S` of walking.

    Calibration takes out each anchor's mean error, and no estimator believes a wild reading.
    """
    count = int(np.clip(round(readings), 1, MOST_READINGS))
    noise_m = errors.noise_m * np.sqrt(count / max(readings, 1))
    radio = SimulatedRadio(replace(errors, noise_m=noise_m, anchor_offset_m=0, lost_share=0, wild_share=0))
    error_m = np.zeros((DRAWS, anchors))
    for draw, anchor, step in np.ndindex(DRAWS, anchors, count):
        t_s = step / count * SMOOTHED_S
        place = (WALKING_MPS * t_s, 0.0, 0.0)
        reading = radio.measure(round(t_s * 1e9), str(anchor), place, str(draw), place)
        assert reading
        error_m[draw, anchor] += reading.range_m / count
    return error_m - error_m.mean(axis=0)
