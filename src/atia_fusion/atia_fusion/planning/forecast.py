"""What a rig will achieve at each place on the ground."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import binary_opening

from atia_core.arrays import Floats, Ints, Mask
from atia_core.errors import InputError
from atia_core.simulation import RangeErrors
from atia_fusion.locating.doubt import MIRROR_RULED_OUT, mirror_images
from atia_fusion.locating.site import Site
from atia_fusion.planning.confusion import Confusion
from atia_fusion.planning.draws import SMOOTHED_S, draw_errors
from atia_fusion.planning.ground import Area, Ground, View
from atia_fusion.trilateration import trilaterate

NEAREST_ANCHORS = 6  # Farther ones are seldom heard by the direct path.
DISTANT_MEDIANS = 5  # A nearer mirror image is lost in the usual error.
PLACES = 3000
OTHER_PLACES = 12_000
BEYOND_M = 8.0
SAMPLED_PLACES = 600  # For a figure that is not mapped.
_CHUNK = 16


class Spread(NamedTuple):
    median_m: float
    p95_m: float

    @staticmethod
    def of(error_m: Floats) -> "Spread":
        return Spread(*np.quantile(error_m, [0.5, 0.95]).tolist())


@dataclass(frozen=True)
class Positions:
    """By radio alone, and on the right side of any mirror."""

    median_m: Floats
    """By place, for a tracked walker."""
    mirrored: Mask
    """By place: a distant mirror image has the same ranges."""
    tracked: Spread
    single: Spread


@dataclass(frozen=True)
class Forecast:
    view: View
    ground: Ground
    in_view: Mask
    """By place. The figures that are not by place cover these."""
    positions: Positions | None
    """None for anchors in one place."""
    confusion: Confusion
    confusion_m2: Floats
    """By place: the ground in view on which a second person could be taken for the first."""


def forecast(site: Site, view: View, area: Area | None, errors: RangeErrors, rate_hz: float) -> Forecast:
    """People keep to an `area` that is given. Otherwise they stand beyond the map's edges too."""
    ground = Ground.of(area or view.usual_area(), PLACES)
    xy, in_view, wider = (
        ground.xy,
        view.covers(ground.xy),
        ground.refined(OTHER_PLACES, 0 if area else BEYOND_M),
    )
    if not in_view.any():
        raise InputError("no camera sees any of the area; check its `rpy_deg`, or choose another --area")
    nearest = np.sort(np.argsort(site.distances_m(xy[:, None]), axis=1)[:, :NEAREST_ANCHORS], axis=1)
    readings = rate_hz * SMOOTHED_S * (1 - errors.lost_share - errors.wild_share)
    smoothed_m = draw_errors(errors, nearest.shape[1], readings)

    positions = None
    if not site.is_one_place:
        tracked_m = _misses_m(site, xy, nearest, smoothed_m)
        sample = np.random.default_rng(0).choice(np.flatnonzero(in_view), SAMPLED_PLACES)
        single_m = _misses_m(site, xy[sample], nearest[sample], draw_errors(errors, nearest.shape[1]))
        weight = np.zeros((len(xy), len(site.anchors)))
        np.put_along_axis(weight, nearest, 1 / (smoothed_m.var() + 1e-6), axis=1)
        image_m, telling = mirror_images(site, xy, weight)
        median_m = np.median(tracked_m, axis=1)
        is_distant = np.linalg.norm(image_m, axis=1) > DISTANT_MEDIANS * median_m
        mirrored = ((telling < MIRROR_RULED_OUT) & is_distant).reshape(len(ground.y), -1)
        mirrored = binary_opening(mirrored, np.ones((3, 3))).ravel()  # Slivers along the mirror mean nothing.
        positions = Positions(median_m, mirrored, Spread.of(tracked_m[in_view]), Spread.of(single_m))

    confusion = Confusion(site, xy, nearest, view.camera_xy(xy), smoothed_m)
    confusion_m2 = confusion.areas_m2(wider.xy[view.covers(wider.xy)], wider.cell_m2)
    return Forecast(view, ground, in_view, positions, confusion, confusion_m2)


def _misses_m(site: Site, xy: Floats, nearest: Ints, error_m: Floats) -> Floats:
    """Places x draws: how far least squares strays, starting from the truth."""
    around_m = site.anchor_xyz[nearest] - np.column_stack([xy, np.full(len(xy), site.device_z)])[:, None]
    misses_m = []
    # Single precision and small parts make it several times as fast.
    for part_m in np.split(around_m[:, None].astype(np.float32), range(_CHUNK, len(xy), _CHUNK)):
        range_m = np.linalg.norm(part_m, axis=3) + error_m.astype(np.float32)
        start = np.zeros((*range_m.shape[:2], 2), dtype=np.float32)
        misses_m.append(np.linalg.norm(trilaterate(part_m, range_m, 0, start, steady=True), axis=2))
    return np.concatenate(misses_m)
