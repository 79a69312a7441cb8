"""A fixed camera's tilt and height, from how people's boxes grow as they come nearer.

Each box, taken as a person of typical height, puts the camera some way above that person's feet. At the
right tilt this stays the same wherever one person walks, and differs among people only as their heights do.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from atia_core.arrays import Floats, Ints
from atia_core.classes import ObjectClass
from atia_core.poses import BODY_FROM_OPTICAL, Pose
from atia_fusion.outline import place

BOX_ERROR = 0.04  # Of a box's height, as it lasts for about a second.
LEANING_RAD = 0.3  # Nobody mounts a camera with much more roll, unless on purpose.
LEAST_TILT_RAD = np.radians(0.8)  # People are not cuboids, and a proposer pads small boxes more than large.
LOWEST_M = 0.2
FIRST_PITCHES_RAD = np.radians([5, 25, 55])


@dataclass(frozen=True)
class Footing:
    tilt_rad: Floats
    """Roll and pitch, as in a rig file."""
    tilt_std_rad: Floats
    height_m: float


def world_from_camera(xyz: Floats, tilt_rad: Floats, yaw_rad: float) -> Floats:
    (x, y, z), (roll_rad, pitch_rad) = xyz, tilt_rad
    return (Pose.from_rpy((x, y, z), roll_rad, pitch_rad, yaw_rad) @ BODY_FROM_OPTICAL).matrix()


def rpy_rad(pose: Floats) -> Floats:
    (x, _, _), (y, _, _), (z, left_z, up_z) = pose[:3, :3] @ BODY_FROM_OPTICAL.matrix()[:3, :3].T
    return np.array([np.arctan2(left_z, up_z), np.arctan2(-z, np.hypot(x, y)), np.arctan2(y, x)])


def log_drops_m(edges: Floats, person: ObjectClass, tilt_rad: Floats) -> Floats:
    """For each box, the log of the camera's height above its feet."""
    sizes_m = np.tile([person.length_m, person.width_m, person.height_m], (len(edges), 1))
    centres = place(edges, sizes_m, world_from_camera(np.zeros(3), tilt_rad, 0.0))
    return np.log((person.height_m / 2 - centres[:, 2]).clip(LOWEST_M / 4))


def fit_footing(edges: Floats, tracks: Ints, person: ObjectClass, roll_rad: float = 0.0) -> Footing:
    """From whole boxes, about one a second of each track. `roll_rad` is roughly what is expected."""
    tracks = np.unique(tracks, return_inverse=True)[1]
    counts = np.bincount(tracks)
    # Generalised least squares: most of a long track's mean is that person's own height.
    own = (1 - BOX_ERROR / np.sqrt(BOX_ERROR**2 + counts * person.size_spread**2)) / counts

    def misfits(unknowns: Floats) -> Floats:
        errors = log_drops_m(edges, person, unknowns[:2]) - unknowns[2]
        errors -= (own * np.bincount(tracks, errors))[tracks]
        return np.append(errors / BOX_ERROR, (unknowns[0] - roll_rad) / LEANING_RAD)

    starts = [np.array([roll_rad, pitch_rad]) for pitch_rad in FIRST_PITCHES_RAD]
    bounds = ([-np.inf, -np.inf, np.log(LOWEST_M)], np.inf)
    fits = [least_squares(misfits, [*tilt, 1.0], bounds=bounds, loss="soft_l1") for tilt in starts]
    best = min(fits, key=lambda fit: fit.cost)
    covariance = np.linalg.inv(best.jac.T @ best.jac + np.eye(3)) * max(2 * best.cost / len(edges), 1)
    return Footing(
        best.x[:2], np.hypot(np.sqrt(covariance.diagonal()[:2]), LEAST_TILT_RAD), np.exp(best.x[2])
    )
