"""Which way to walk, in the words of someone who looks at the camera's picture."""

from collections.abc import Sequence

import numpy as np

from atia_core.arrays import Floats
from atia_core.records import Frame
from atia_fusion.calibration.grids import extent_m, rings_m
from atia_fusion.calibration.legs import Leg
from atia_fusion.outline import body_axes

NARROW_M = 1.5  # A walk that spreads less, as a standard deviation, does not explore that direction.
BEYOND_M = 4.0  # A rig must hold for so far beyond the walk.
CLEARLY = 0.38  # The sine of an eighth of a half turn: less of a direction is not worth a word.
IN_DEPTH = "towards the camera and away from it"
ACROSS = "from one side of the picture to the other"


def level_axes(frame: Frame) -> Floats:
    """Rows forward and left, on the ground of the world."""
    forward = (frame.world_from_camera[:3, :3] @ body_axes(frame.world_from_camera)[0])[:2]
    return np.array([forward, (-forward[1], forward[0])])


def lacking_way(legs: Sequence[Leg], frame: Frame) -> str | None:
    """For a walk along one line, or in one spot."""
    walk_m = np.concatenate([leg.sketch[1][:, :2] for leg in legs])
    spreads_m2, axes = np.linalg.eigh(np.cov(level_axes(frame) @ walk_m.T))
    if spreads_m2[1] < NARROW_M**2:
        return f"{IN_DEPTH}, and {ACROSS}"
    return None if spreads_m2[0] > NARROW_M**2 else IN_DEPTH if abs(axes[0, 0]) > abs(axes[1, 0]) else ACROSS


def probes_m(walk_m: Floats, frame: Frame) -> Floats:
    """Places in view, in and about a walk. Both are given from the camera, in the world's axes."""
    middle_m, radius_m = extent_m(walk_m)
    places_m = middle_m + rings_m(radius_m + BEYOND_M, farthest_m=0)
    pixels = frame.lens.project(places_m @ frame.world_from_camera[:3, :3])
    in_view = ((pixels > 0) & (pixels < (frame.lens.width, frame.lens.height))).all(axis=1)
    return np.vstack([middle_m, places_m[in_view]])


def way_to(step_m: Floats, frame: Frame) -> str:
    forward, left = level_axes(frame) @ step_m[:2] / max(np.hypot(*step_m[:2]), 1e-9)
    words = []
    if abs(forward) > CLEARLY:
        words.append("farther from the camera" if forward > 0 else "nearer to the camera")
    if abs(left) > CLEARLY:
        words.append(f"more to the {'left' if left > 0 else 'right'} of the picture")
    return " and ".join(words) or "over more of the view"
