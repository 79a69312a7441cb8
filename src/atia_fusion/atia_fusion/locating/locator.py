"""From ranges to tracks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from atia_core.arrays import Floats, Mask
from atia_core.records import Range
from atia_fusion.locating.clusters import in_bad_clusters
from atia_fusion.locating.detours import Detours, Verdicts
from atia_fusion.locating.doubt import widened
from atia_fusion.locating.first_guess import first_path
from atia_fusion.locating.knots import Knots, gather
from atia_fusion.locating.motion import Motion
from atia_fusion.locating.offsets import OffsetPrior, offset_prior
from atia_fusion.locating.sanity import far_offsets, fitting_devices
from atia_fusion.locating.site import Site
from atia_fusion.locating.smoother import Estimate, improve

SCOUTING_ROUNDS = 10
ROUNDS = 25


@dataclass(frozen=True)
class Located:
    """By knot, unless said."""

    knots: Knots
    xy: Floats
    covariance_m2: Floats
    mirrored: Mask
    suspect: Mask
    blocked: Floats
    """By cell."""
    error_m: Floats
    """By cell: the range less the track's distance."""
    offset_m: Floats
    """Devices x anchors."""
    far_m: Floats
    """By anchor: an offset of many metres that nobody had stated, or 0."""
    fits: Mask
    """By device. The track of one that does not fit means nothing."""


def locate(stretches: Sequence[Sequence[Range]], site: Site) -> Located:
    """Each stretch is in order of time and has two anchors at once. Those of one device lie together."""
    knots = gather(stretches, site)
    far_m = far_offsets(knots, site, offset_prior(knots, site, np.zeros(len(site.anchors))).anchor_m)
    prior = offset_prior(knots, site, far_m)

    # A first fit shows how long the radios read and how often they are blocked, which makes a better start.
    fixes = first_path(knots, site, prior.anchor_m, blocked_share=0)
    estimate, verdicts = _fit(knots, site, fixes, prior.anchor_m, prior, SCOUTING_ROUNDS)
    offset_m = estimate.offset_m.mean(axis=0)
    offset_m = np.where(far_m > 0, offset_m, prior.anchor_m + np.median(offset_m - prior.anchor_m))
    fixes = first_path(knots, site, offset_m, verdicts.blocked.mean())
    estimate, verdicts = _fit(knots, site, fixes, offset_m, prior, ROUNDS)

    xy = estimate.xy
    return Located(
        knots,
        xy,
        *widened(knots, site, estimate, verdicts, offset_m),
        suspect=in_bad_clusters(knots, np.linalg.norm(fixes - xy, axis=1)),
        blocked=verdicts.blocked,
        error_m=knots.range_m - site.distances_m(xy[knots.knot], knots.anchor),
        offset_m=estimate.offset_m,
        far_m=far_m,
        fits=fitting_devices(knots, site, xy, estimate.offset_m),
    )


def _fit(
    knots: Knots, site: Site, xy: Floats, offset_m: Floats, prior: OffsetPrior, rounds: int
) -> tuple[Estimate, Verdicts]:
    """In turn: judge the ranges by the tracks, fit the tracks to the ranges, and learn how devices move."""
    detours, motion = Detours(knots), Motion(knots)
    offset_m, unsure_m2 = offset_m[knots.anchor], np.ones(len(knots.knot))
    for _ in range(rounds):
        distance_m = site.distances_m(xy[knots.knot], knots.anchor)
        verdicts = detours.judge(xy, distance_m, knots.range_m - offset_m - distance_m, unsure_m2)
        prior = prior._replace(multipath=detours.multipath)
        estimate = improve(knots, site, xy, verdicts, motion.information(), prior)
        xy, offset_m, unsure_m2 = estimate.xy, estimate.offset_m.ravel()[knots.link], estimate.unsure_m2
        motion.learn(xy, estimate.covariance_bands)
    return estimate, verdicts
