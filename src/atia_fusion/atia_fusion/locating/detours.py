"""Which ranges came by the direct path, and how much longer the blocked ones are."""

from typing import NamedTuple

import numpy as np

from atia_core.arrays import Floats, Ints
from atia_core.range_model import CELL_S, drift_variance
from atia_fusion.locating.knots import Knots

DETOURS_M = np.array([0, 1.0, 3.0, 9.0, 27.0])  # The first is the direct path.
BLOCKED = DETOURS_M > 2
DETOUR_SPREAD = 0.5  # Of a detour's length, so that each kind overlaps the next.
FIRST_SHARES = np.array([0.6, 0.2, 0.1, 0.07, 0.03])
IMAGINED_CELLS = 20.0  # That agree with the shares at large, to start from.
NONSENSE_PER_M = 3e-4  # The density of readings that no path explains.
DISTANCES_M = (5.0, 10.0, 15.0, 20.0, 30.0)  # Far paths are blocked more often, so each band has its shares.
SHARES_WEIGHT = 0.25  # Against what the link's own series says about a cell.
FADED_ODDS = 5.0  # How much likelier a detour is when the signal has faded.

LASTING_M = 3.0  # Errors follow the place, and are forgotten over this much travel.
RESTING_MPS = 0.5  # They change for a device at rest too, as if it moved this fast.
FAR_M = 20.0  # The direct path's lasting error has twice the variance at this distance.
MULTIPATH_LIMITS = (0.2, 4.0)
WIFI_NOISE_M = 0.5  # A quieter radio, such as UWB, may have less multipath than that.
LEAST_LEFT = 0.6  # Of an error's variance, once the track has followed some of it.
WALL_STRETCH = 0.1  # Where paths are blocked, the others pass through things: times the blocked share.


class Verdicts(NamedTuple):
    """By cell."""

    detour_m: Floats
    weight: Floats
    """The inverse variance of the range less its detour. Cells that share an error share its weight."""
    lasting_m2: Floats
    blocked: Floats
    """The chance of a detour of some metres or more."""
    sharing: Ints


class Detours:
    """A mixture of detours of several lengths, whose shares are learnt from the log itself.

    A cell is likelier to be blocked if its link was so just before and after, and if its signal has faded.
    """

    def __init__(self, knots: Knots) -> None:
        self.multipath = MULTIPATH_LIMITS[1]
        """The variance of the direct path's lasting error, as a share of the range model's."""
        self._knots = knots
        self._noise_m2 = knots.noise_m2
        self._chances = np.tile(FIRST_SHARES, (len(knots.knot), 1))
        self._followed = np.flatnonzero((np.diff(knots.anchor) | np.diff(knots.stretch[knots.knot])) == 0)

    def judge(self, xy: Floats, distance_m: Floats, error_m: Floats, unsure_m2: Floats) -> Verdicts:
        """One round of expectation and maximisation. `unsure_m2` is the variance of the fitted ranges."""
        first, end = self._same_place(xy)
        sharing = end - first
        totals = np.concatenate([np.zeros((1, len(DETOURS_M))), self._chances.cumsum(axis=0)])
        series = (totals[end] - totals[first] - self._chances).clip(0) / sharing[:, None]
        prior = SHARES_WEIGHT * self._shares(distance_m) + series
        prior[:, 1:] *= 1 + (FADED_ODDS - 1) * self._knots.faded[:, None]

        walls_m = WALL_STRETCH * (self._chances @ BLOCKED).mean() * distance_m
        error_m = error_m - walls_m
        drift_m2 = drift_variance(self._knots.link_noise_m, self._knots.link_noise_m)
        drift_m2 *= 1 + (distance_m / FAR_M) ** 2
        lasting_m2 = self.multipath * drift_m2[:, None] + (DETOUR_SPREAD * DETOURS_M) ** 2
        variance_m2 = lasting_m2 + (self._noise_m2 + unsure_m2)[:, None]
        density = np.exp((error_m[:, None] - DETOURS_M) ** 2 / variance_m2 / -2) / np.sqrt(variance_m2)
        density *= prior / prior.sum(axis=1, keepdims=True)
        self._chances = chances = density / (density.sum(axis=1, keepdims=True) + NONSENSE_PER_M)

        self._learn_noise(error_m, variance_m2[:, 0])
        self._learn_multipath(error_m, unsure_m2, drift_m2, sharing)

        weights = chances / (self._noise_m2[:, None] + sharing[:, None] * lasting_m2)
        weight = weights.sum(axis=1) + 1e-9
        detour_m, lasting_m2 = weights @ DETOURS_M / weight, (weights * lasting_m2).sum(axis=1) / weight
        return Verdicts(walls_m + detour_m, weight, lasting_m2, 1 - chances @ ~BLOCKED, sharing)

    def _learn_noise(self, error_m: Floats, variance_m2: Floats) -> None:
        """The curve through a sparse link follows its noise, which shows again against the track."""
        one, other, stated_m2 = self._followed, self._followed + 1, self._knots.noise_m2
        say = self._chances[one, 0] * self._chances[other, 0] / (variance_m2[one] + variance_m2[other]) ** 2
        excess_m2 = (error_m[one] - error_m[other]) ** 2 - stated_m2[one] - stated_m2[other]
        self._noise_m2 = stated_m2 + max(say @ excess_m2 / (2 * say.sum() + 1e-9), 0)

    def _learn_multipath(self, error_m: Floats, unsure_m2: Floats, drift_m2: Floats, sharing: Ints) -> None:
        variance_m2 = self.multipath * drift_m2 + self._noise_m2
        say = self._chances[:, 0] * (drift_m2 / (variance_m2 + unsure_m2)) ** 2 / sharing
        left = (1 - unsure_m2 / variance_m2).clip(LEAST_LEFT)
        multipath = (say @ ((error_m**2 - left * self._noise_m2) / drift_m2) + 1) / (say @ left + 1)
        least = MULTIPATH_LIMITS[0] * min(np.median(self._noise_m2) / WIFI_NOISE_M**2, 1)
        self.multipath = float(np.clip(multipath, least, MULTIPATH_LIMITS[1]))

    def _same_place(self, xy: Floats) -> tuple[Ints, Ints]:
        """For each cell, the span of its link's cells that were measured nearby along the path."""
        knots = self._knots
        step_m = np.linalg.norm(np.diff(xy, axis=0, prepend=xy[:1]), axis=1) + RESTING_MPS * CELL_S
        step_m[knots.bounds[:-1]] = 2 * LASTING_M
        travel_m = step_m.cumsum()
        along_m = travel_m[knots.knot] + knots.anchor * travel_m[-1]
        return np.searchsorted(along_m, along_m - LASTING_M), np.searchsorted(along_m, along_m + LASTING_M)

    def _shares(self, distance_m: Floats) -> Floats:
        """How common each detour is among cells that are as far away, and whose signal is as weak."""
        group = 2 * np.searchsorted(DISTANCES_M, distance_m) + (self._knots.faded > 0.5)
        counts = np.column_stack([np.bincount(group, chances) for chances in self._chances.T])
        overall = counts.sum(axis=0) + IMAGINED_CELLS * FIRST_SHARES
        counts = counts + IMAGINED_CELLS * overall / overall.sum()
        return (counts / counts.sum(axis=1, keepdims=True))[group]
