"""Single fixes by least squares on the ground, as Xiao et al. take them."""

import numpy as np

from atia_core.arrays import Floats

_ITERATIONS = 15
_DAMPING = 1e-3
_SETTLED_M = 0.01


def trilaterate(
    anchor_xyz: Floats, range_m: Floats, device_z: float, xy: Floats, *, steady: bool = False
) -> Floats:
    """Gauss-Newton from `xy` (... x 2), for anchors (... x n x 3) and their ranges (... x n).

    Where circles do not meet, its steps overshoot. `steady` adds the circles' curvature, so that it settles.
    """
    x, y, z = np.moveaxis(anchor_xyz, -1, 0)
    for _ in range(_ITERATIONS):
        east, north = xy[..., :1] - x, xy[..., 1:] - y
        distance_m = np.sqrt(east**2 + north**2 + (device_z - z) ** 2).clip(1e-3)
        east, north, error_m = east / distance_m, north / distance_m, range_m - distance_m
        damping = _DAMPING + steady * _dot(np.abs(error_m), 1 / distance_m)
        ee, en, nn = _dot(east, east) + damping, _dot(east, north), _dot(north, north) + damping
        pull_e, pull_n = _dot(east, error_m), _dot(north, error_m)
        step_m = np.stack([nn * pull_e - en * pull_n, ee * pull_n - en * pull_e], axis=-1)
        step_m /= (ee * nn - en**2)[..., None]
        xy = xy + step_m
        if np.abs(step_m).max() < _SETTLED_M:
            break
    return xy


def _dot(one: Floats, other: Floats) -> Floats:
    return np.einsum("...i,...i", one, other)
