"""The places in which an anchor is looked for, and what is expected of it before any range is heard."""

from collections.abc import Sequence

import numpy as np

from atia_core.arrays import Floats, Mask
from atia_fusion.calibration.legs import Trail
from atia_fusion.calibration.search import Belief, Grid
from atia_fusion.survey import Survey, Unknown

FAR_OFFSET_CHANCE = 0.2
MIXED_CHANCE = 0.1  # That a rig has radios of several makes.
FARTHEST_M = 80.0
FINEST_M = 1.0
RINGS_WITHIN = 10
WIDENING = 0.25  # Beyond the walk, only an anchor's bearing matters much.


def rings_m(radius_m: float, farthest_m: float = FARTHEST_M) -> Floats:
    """Level places about the origin: evenly spread within the radius, and ever sparser beyond it."""
    spacing_m, ring_m, rings = max(radius_m / RINGS_WITHIN, FINEST_M), 0.0, []
    while (ring_m := ring_m + spacing_m + WIDENING * max(ring_m - radius_m, 0)) < farthest_m + radius_m:
        count = round(2 * np.pi * min(ring_m, radius_m) / spacing_m)
        rings.append(ring_m * np.exp(2j * np.pi * np.arange(count) / count))
    places = np.concatenate(rings)
    return np.column_stack([places.real, places.imag, np.zeros(len(places))])


def extent_m(xyz: Floats) -> tuple[Floats, float]:
    """The middle of a walk, and the radius that holds most of it."""
    middle = xyz.mean(axis=0)
    return middle, float(np.quantile(np.linalg.norm(xyz - middle, axis=1), 0.9))


def offset_prior(known_m: Sequence[float | None], far: Mask) -> tuple[Floats, Floats]:
    """The mean and covariance of the offsets that fusion would start from, if some are `far` off."""
    mean_m, covariance = np.zeros(len(far)), np.zeros((len(far), len(far)))
    known = {str(anchor): m for anchor, m in enumerate(known_m) if m is not None}
    for survey, anchors in (Survey(known), np.flatnonzero(~far)), (Survey({}, far=True), np.flatnonzero(far)):
        survey.find([Unknown("offset", (str(anchor),)) for anchor in anchors])
        mean_m[anchors], covariance[np.ix_(anchors, anchors)] = survey.mean, survey.covariance
    return mean_m, covariance


def log_chance_of(far: Mask) -> float:
    """That just these anchors have offsets of many metres."""
    alike = FAR_OFFSET_CHANCE * far.all() + (1 - FAR_OFFSET_CHANCE) * (not far.any())
    return float(np.log((1 - MIXED_CHANCE) * alike + MIXED_CHANCE * 0.5 ** len(far)))


def grid_of(
    trail: Trail, elsewhere_m: Floats, stayed_chance: float, offset_m: float | None, maybe_far: bool = True
) -> Grid:
    """Its first place is the trail itself. The others are shifts from that."""
    chances = np.append(stayed_chance, np.full(len(elsewhere_m), 1 - stayed_chance) / len(elsewhere_m))
    far_chance = FAR_OFFSET_CHANCE * maybe_far
    chances = np.outer([1 - far_chance, far_chance], chances)
    kinds, places = np.nonzero(chances)
    mean_m, covariance = offset_prior([offset_m, None], far=np.array([False, True]))
    prior = Belief(places, np.log(chances[kinds, places]), mean_m[kinds], covariance.diagonal()[kinds])
    return Grid(trail, np.vstack([np.zeros(3), elsewhere_m]), prior)
