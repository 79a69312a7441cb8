"""Who carries which device, and roughly where the anchors are, when neither is known.

Each anchor has a grid of places, with a belief in each and in its offset there. Pairs of a leg and a device
are taken on one by one, the one that the beliefs predict best first, and each sharpens the beliefs. A wrong
start soon finds no more pairs, so the best of a few starts wins.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.ndimage import convolve1d, maximum_filter1d

from atia_core.arrays import Floats, Ints
from atia_core.range_model import CELL_S, multipath_covariance
from atia_fusion.calibration.legs import Leg, Trail
from atia_fusion.evidence import MISFIT_DOF, roaming
from atia_fusion.hearing import Hearing

CELLS_PER_BIN = 2
BRIDGED_S = 2.0  # A link counts as heard this long before and after a reading.
NONSENSE = 0.1  # A cell with less than this share of a usual reading's weight.
HEARD_SHARE = 0.9  # Of a leg, for a link to count.
GRID_M = 0.3  # What a range loses by the grid's coarseness.
OTHER_RANGE_M = 25.0  # The span of the ranges of a device that is somewhere else.
# A range bends sharply as its device passes close by the anchor. That alone must not tie it to a leg.
WILDNESS = (1.0, 30.0)
WILD_LOG_ODDS = -2.0
PAIR_LOG_ODDS = -3.0
STARTS = 4
FORGOTTEN = 25.0  # Log odds behind the best, at which a place is dropped.


@dataclass(frozen=True)
class Belief:
    """About one anchor, as parallel arrays over places. A place may appear with several offsets."""

    places: Ints
    """Rows of its `Grid.shifts_m`."""
    log_odds: Floats
    offset_m: Floats
    offset_m2: Floats

    @property
    def moved_log_odds(self) -> float:
        """That it is at any place but the first."""
        moved, stayed = (
            np.logaddexp.reduce(self.log_odds[where], initial=-FORGOTTEN)
            for where in (self.places > 0, self.places == 0)
        )
        return float(moved - stayed)


@dataclass(frozen=True)
class Grid:
    trail: Trail
    shifts_m: Floats
    prior: Belief


class Guess(NamedTuple):
    log_odds: float
    """Against no device being on any leg."""
    clock_s: float
    beliefs: list[Belief]
    pairs: list[tuple[Leg, int]]


class _Fits(NamedTuple):
    """How one anchor's ranges of each pair fit each of its places."""

    shape: Floats
    """Pairs x places: the log Bayes factor of how the ranges change."""
    offset_m: Floats
    """Pairs x places."""
    offset_m2: Floats
    heard: Floats


class Search:
    def __init__(self, legs: Sequence[Leg], hearing: Hearing, grids: Sequence[Grid]) -> None:
        self._grids = grids
        range_m = convolve1d(_without_nonsense(hearing), [0.25, 0.5, 0.25], mode="nearest")
        heard = maximum_filter1d(hearing.weight > 0, 2 * round(BRIDGED_S / CELL_S) + 1)
        # Sparse readings are interpolated, so neighbouring bins share their noise.
        weight = CELLS_PER_BIN * np.median(hearing.weight.sum(axis=2) / heard.sum(axis=2).clip(1), axis=0)
        noise_m2 = float(np.median(1 / weight.clip(0.25)))
        noise_m = float(np.median(hearing.noise_m[hearing.weight.any(axis=2)]))
        self._legs = [
            _Comparison(leg, grids, hearing.t_s[0], range_m, heard, noise_m, noise_m2) for leg in legs
        ]

    def promise(self, clock_s: float) -> float:
        """A quick measure of a clock offset: each leg's best fit, wherever that puts the anchors."""
        total = 0.0
        for leg in self._legs:
            _, fits = leg.compare(clock_s)
            total += np.sum([fit.shape.max(axis=1) for fit in fits], axis=0).max(initial=0)
        return total

    def guess(self, clock_s: float) -> Guess:
        compared = [leg.compare(clock_s) for leg in self._legs]
        devices = np.concatenate([devices for devices, _ in compared])
        legs = np.repeat(np.arange(len(compared)), [len(devices) for devices, _ in compared])
        fits = [
            _Fits(*map(np.concatenate, zip(*(fits[anchor] for _, fits in compared), strict=True)))
            for anchor in range(len(self._grids))
        ]
        first_s, last_s = np.array([it.leg.span_s for it in self._legs])[legs].T
        at_once = (first_s[:, None] < last_s) & (last_s[:, None] > first_s)
        rivals = (legs[:, None] == legs) | ((devices[:, None] == devices) & at_once)

        priors = [grid.prior for grid in self._grids]
        guesses, tried = [Guess(0.0, clock_s, priors, [])], set[int]()
        alone = _gains(priors, fits, np.arange(len(legs)))
        for start in np.argsort(-alone)[:STARTS]:
            if start not in tried:
                log_odds, beliefs, taken = _grow(start, float(alone[start]), priors, fits, rivals)
                pairs = [(self._legs[legs[pair]].leg, int(devices[pair])) for pair in taken]
                guesses.append(Guess(log_odds, clock_s, beliefs, pairs))
                tried.update(taken)
        return max(guesses, key=lambda guess: guess.log_odds)


def _without_nonsense(hearing: Hearing) -> Floats:
    """The search gives all cells one weight, so those that hold only nonsense are bridged."""
    range_m = hearing.range_m.copy()
    doubted = (hearing.weight > 0) & (hearing.weight * hearing.noise_m[..., None] ** 2 < NONSENSE)
    for link in zip(*np.nonzero(doubted.any(axis=2) & ~doubted.all(axis=2)), strict=True):
        own = doubted[link]
        range_m[link][own] = np.interp(hearing.t_s[own], hearing.t_s[~own], range_m[link][~own])
    return range_m


def _grow(
    pair: int, gain: float, beliefs: list[Belief], fits: list[_Fits], rivals: Floats
) -> tuple[float, list[Belief], list[int]]:
    total, taken, left = 0.0, list[int](), np.arange(len(rivals))
    while not taken or gain > 0:
        total += gain
        taken.append(pair)
        beliefs = [_updated(belief, fit, pair) for belief, fit in zip(beliefs, fits, strict=True)]
        left = left[~rivals[pair, left]]
        if not len(left):
            break
        gains = _gains(beliefs, fits, left)
        pair, gain, left = left[gains.argmax()], float(gains.max()), left[gains > -FORGOTTEN]
    return total, beliefs, taken


def _gains(beliefs: list[Belief], fits: list[_Fits], pairs: Ints) -> Floats:
    gains = np.full(len(pairs), PAIR_LOG_ODDS)
    for belief, fit in zip(beliefs, fits, strict=True):
        gains += _log_sum(_joint(belief, fit, pairs)) * fit.heard[pairs]
    return gains


def _joint(belief: Belief, fit: _Fits, pairs: Ints) -> Floats:
    block = np.ix_(pairs, belief.places)
    spread_m2 = belief.offset_m2 + fit.offset_m2[pairs, None]
    miss2 = (fit.offset_m[block] - belief.offset_m) ** 2 / spread_m2
    return belief.log_odds + fit.shape[block] - (miss2 + np.log(2 * np.pi * spread_m2 / OTHER_RANGE_M**2)) / 2


def _updated(belief: Belief, fit: _Fits, pair: int) -> Belief:
    if not fit.heard[pair]:
        return belief
    log_odds = _joint(belief, fit, np.array([pair]))[0]
    share = belief.offset_m2 / (belief.offset_m2 + fit.offset_m2[pair])
    offset_m = belief.offset_m + share * (fit.offset_m[pair, belief.places] - belief.offset_m)
    kept = log_odds > log_odds.max() - FORGOTTEN
    return Belief(
        belief.places[kept],
        log_odds[kept] - _log_sum(log_odds),
        offset_m[kept],
        ((1 - share) * belief.offset_m2)[kept],
    )


def _log_sum(log_odds: Floats) -> Floats:
    """As SciPy's `logsumexp` along the last axis, without its overhead on each call."""
    best = log_odds.max(axis=-1)
    return best + np.log(np.exp(log_odds - best[..., None]).sum(axis=-1))


class _Whitening:
    """Parts a series with this covariance into its level, and a shape of independent unit errors."""

    def __init__(self, covariance: Floats) -> None:
        factor = np.linalg.cholesky(covariance)
        whiten = solve_triangular(factor, np.eye(len(factor)), lower=True)
        ones = whiten.sum(axis=1)
        self.level_m2 = 1 / (ones @ ones)
        self.level = ones @ whiten * self.level_m2
        self.shape = (whiten - np.outer(ones, self.level)).T
        self._log_peak = np.log(self.level_m2) / 2 - np.log(factor.diagonal()).sum()

    def log_density(self, misfit2: Floats) -> Floats:
        return self._log_peak - (MISFIT_DOF + len(self.level) - 1) / 2 * np.log1p(misfit2 / MISFIT_DOF)


class _Comparison:
    """One leg, against any device's ranges at any offset of the clock."""

    def __init__(
        self,
        leg: Leg,
        grids: Sequence[Grid],
        zero_s: float,
        range_m: Floats,
        heard: Floats,
        noise_m: float,
        noise_m2: float,
    ) -> None:
        self.leg, self._range_m, self._heard = leg, range_m, heard
        first, last = (np.array(leg.span_s) - zero_s) / CELL_S
        self._cells = np.arange(np.ceil(first), last + 1e-6, CELLS_PER_BIN).astype(int)
        t_s = zero_s + self._cells * CELL_S
        xyz, sight_m = leg.at(t_s)
        closing_mps = np.gradient(np.linalg.norm(sight_m, axis=1), t_s)
        covariance = (
            multipath_covariance(t_s, np.zeros(len(t_s), int), np.full((1, len(t_s)), noise_m))[0]
            + sum(leg.error_m2(t_s))
            + (noise_m2 + GRID_M**2) * np.eye(len(t_s))
            + np.outer(closing_mps, closing_mps) * CELL_S**2 / 12  # The clock is tried in whole cells.
        )
        self._on_leg = _Whitening(covariance)
        self._elsewhere = [_Whitening(covariance + wild * roaming(leg.subject, t_s)) for wild in WILDNESS]
        distances_m = [np.linalg.norm(xyz - grid.trail.shifted(t_s, grid.shifts_m), axis=2) for grid in grids]
        self._expected = [(it @ self._on_leg.shape, it @ self._on_leg.level) for it in distances_m]

    def compare(self, clock_s: float) -> tuple[Ints, list[_Fits]]:
        """The devices that were heard meanwhile, and their fits by anchor."""
        cells = self._cells - round(clock_s / CELL_S)
        within = cells.clip(0, self._heard.shape[2] - 1)
        heard = (self._heard[..., within] & (cells == within)).mean(axis=2) >= HEARD_SHARE
        devices = np.flatnonzero(heard.any(axis=1))
        range_m, heard = self._range_m[..., within][devices], heard[devices]
        calm, wild = (it.log_density(((range_m @ it.shape) ** 2).sum(axis=2)) for it in self._elsewhere)
        elsewhere = np.logaddexp(calm, wild + WILD_LOG_ODDS)
        shapes, levels_m = range_m @ self._on_leg.shape, range_m @ self._on_leg.level
        fits = []
        for anchor, (expected, expected_m) in enumerate(self._expected):
            shape = shapes[:, anchor]
            misfit2 = (shape**2).sum(axis=1)[:, None] - 2 * shape @ expected.T + (expected**2).sum(axis=1)
            log_ratio = self._on_leg.log_density(misfit2) - elsewhere[:, anchor, None]
            fits.append(
                _Fits(
                    log_ratio * heard[:, anchor, None],
                    levels_m[:, anchor, None] - expected_m,
                    np.full(len(devices), self._on_leg.level_m2),
                    heard[:, anchor],
                )
            )
        return devices, fits
