"""Other rigs that explain a walk about as well, which one fit's covariance cannot show.

An anchor's mirror image in a straight walk gives the same ranges. So, nearly, does a far anchor with a small
offset in place of a near one with a large offset.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from atia_core.arrays import Floats, Mask
from atia_fusion.calibration.adjustment import HELD, Adjustment, Anchor, Fit

SAME_M = 1.0
ROUNDS = 3
HOPELESS = 60.0  # A mirror image that starts so much worse is not followed up.
LIKELY = 0.9  # The rivals beyond this much of the chance are left out.


@dataclass(frozen=True)
class Rivals:
    fits: list[Fit]
    """The best first."""
    chances: Floats

    @property
    def best(self) -> Fit:
        return self.fits[0]

    @property
    def blurred(self) -> Fit:
        """The best fit, with a covariance that takes in its rivals."""
        apart = np.array([fit.values - self.best.values for fit in self.fits])
        own = np.tensordot(self.chances, [fit.covariance for fit in self.fits], 1)
        return replace(self.best, covariance=own + apart.T * self.chances @ apart)

    def range_std_m(self, anchor: int, probes_m: Floats) -> Floats:
        """How wrong the range to each probe may be. Probes are given from the anchor's trail."""
        ranges_m, variances_m2 = [], []
        for fit in map(Fit.given_the_camera, self.fits):
            apart_m = probes_m - fit.anchors[anchor, :3]
            distance_m = np.linalg.norm(apart_m, axis=1).clip(0.1)
            gains = np.column_stack([-apart_m / distance_m[:, None], np.ones(len(apart_m))])
            ranges_m.append(distance_m + fit.anchors[anchor, 3])
            variances_m2.append((gains @ fit.anchor_covariance(anchor) * gains).sum(axis=1))
        return np.sqrt(self.chances @ (variances_m2 + (ranges_m - ranges_m[0]) ** 2))


def find_rivals(adjustment: Adjustment, anchors: Sequence[Anchor], start: Fit) -> Rivals:
    fits = [adjustment.solve(start)]
    for _ in range(ROUNDS):
        best = fits[0]
        for other in map(adjustment.solve, _other_starts(adjustment, anchors, best)):
            if not any(_same(other, fit) for fit in fits):
                fits.append(other)
        fits.sort(key=lambda fit: -fit.log_evidence)
        if fits[0] is best:
            break
    chances = softmax([fit.log_evidence for fit in fits])
    count = np.searchsorted(np.cumsum(chances), LIKELY) + 1
    return Rivals(fits[:count], chances[:count] / chances[:count].sum())


def _other_starts(adjustment: Adjustment, anchors: Sequence[Anchor], fit: Fit) -> Iterator[Fit]:
    count = len(anchors)
    choices: list[Mask] = [
        np.zeros(count, bool),
        np.ones(count, bool),
        *(fit.far ^ np.eye(count, dtype=bool)),
    ]
    yield from (replace(fit, far=far) for far in np.unique(choices, axis=0) if (far != fit.far).any())
    r, hopeless_cost = adjustment.readings, adjustment.ranges_cost(fit.values) + HOPELESS
    for number, anchor in enumerate(anchors):
        own = r.anchor == number
        if anchor.shift_std_m[0] > HELD and own.sum() > 2:
            walk_m = (r.apart_m[own, None] @ r.turn[own])[:, 0, :2]
            across = np.linalg.eigh(np.cov(walk_m.T))[1][:, 0]
            row = fit.anchors[number].copy()
            row[:2] -= 2 * ((row[:2] - walk_m.mean(axis=0)) @ across) * across
            mirrored = fit.with_anchor(number, row)
            if adjustment.ranges_cost(mirrored.values) < hopeless_cost:
                yield mirrored


def _same(a: Fit, b: Fit) -> bool:
    return bool((a.far == b.far).all() and np.abs(a.anchors - b.anchors)[:, :2].max() < SAME_M)
