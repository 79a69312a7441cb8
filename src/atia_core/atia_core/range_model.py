"""How real ranges err, and a summary of raw readings in which the errors are nearly Gaussian.

A reading is the distance, plus an offset of its anchor, plus *multipath* that holds for seconds or for
as long as the link lasts, plus noise. The noise has a long tail on the far side, since a reflection is
never shorter than the direct path, and about one reading in fifty is nonsense.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solveh_banded

from atia_core.arrays import Floats, Ints

CELL_S = 0.5

# Multipath of WiFi FTM on phones. Users of the model learn one factor on it, which is small for UWB.
DEVICE_OFFSET_M = 0.6
LINK_OFFSET_M = 0.21
DRIFT_M = 0.25
DRIFT_PER_NOISE = 0.37  # A noisy link drifts more.
DRIFT_S = 2.0

# Student's t on each side of the distance.
SHORT_DOF = 5.0
LONG_DOF = 2.0
LONG_SCALE = 2.5  # The long side is at most this much wider.
LEAST_NOISE_M = 0.05
SPARSE_NOISE_M = 0.9  # Phones' noise, which is assumed where readings are too sparse to show their own:
SPARSE_GAP_S = (0.4, 1.0)  # in part from the first of these gaps between them, and in full from the second.
LINK_NOISE_READINGS = 10  # A link's own noise outweighs the rig's once it has this many readings.
BEND_MPS2 = 1.35  # Of a range, apart from passing by.
FIRST_BEND_MPS2 = 3.0  # Until a first curve shows where devices pass.
PASSING_S = 2.0  # How far to either side a passing device's speed is read off.
PASSING_SHARE = 0.5  # Of the sharpest bend that this speed allows.
_MEDIAN_OF = 7
_ROUNDS = 4


@dataclass(frozen=True)
class Cells:
    """Ranges on a grid of links and times."""

    range_m: Floats
    weight: Floats
    """The inverse variance of the noise. It is 0 where nothing was heard."""
    noise_m: Floats
    """By link: the typical noise of one reading."""


def drift_variance(noise_m: Floats, other_noise_m: Floats) -> Floats:
    """The covariance of the drift in two ranges of one link, at one moment."""
    return DRIFT_M**2 + DRIFT_PER_NOISE**2 * noise_m * other_noise_m


def multipath_covariance(t_s: Floats, anchors: Ints, noise_m: Floats) -> Floats:
    """The covariance of the lasting errors among ranges of one device, for each row of `noise_m`."""
    same_link = anchors[:, None] == anchors
    drifting = same_link * np.exp(np.abs(t_s[:, None] - t_s) / -DRIFT_S)
    drift_m2 = drift_variance(noise_m[:, :, None], noise_m[:, None])
    return DEVICE_OFFSET_M**2 + LINK_OFFSET_M**2 * same_link + drift_m2 * drifting


def summarise(
    links: Ints, t_s: Floats, range_m: Floats, shape: tuple[int, int], sparse_noise_m: float = SPARSE_NOISE_M
) -> Cells:
    """Average readings into `shape` (links, cells), each weighted by how plausible it is.

    Cell `k` is centred on `k * CELL_S`. Plausibility is judged against a smooth curve through the link's
    own readings, so it favours no hypothesis about who carries the device.
    """
    order = np.lexsort((t_s, links))
    links, position, range_m = links[order], t_s[order] / CELL_S, range_m[order]
    knot = position.astype(int).clip(0, shape[1] - 2)
    knot, share = links * shape[1] + knot, position - knot

    error_m = range_m - _running_median(links, range_m)
    noise_m, long_scale = np.full(len(links), 1.0), 1.0
    bend_mps2 = np.full((shape[0], shape[1] - 2), FIRST_BEND_MPS2)
    least_m = sparse_noise_m * _sparseness(links, position * CELL_S)
    for _ in range(_ROUNDS):
        curve_m = _smooth_curves(knot, share, range_m, _weights(error_m, noise_m, long_scale), bend_mps2)
        bend_mps2 = _likely_bend(curve_m.reshape(shape))
        error_m = range_m - (curve_m[knot] * (1 - share) + curve_m[knot + 1] * share)
        noise_m, long_scale = _link_noise(links, error_m).clip(least_m), _lopsidedness(error_m)

    cell, weights = knot + (share > 0.5), _weights(error_m, noise_m, long_scale)
    weight = np.bincount(cell, weights, len(curve_m))
    range_m = curve_m + np.bincount(cell, weights * error_m, len(curve_m)) / np.maximum(weight, 1e-12)
    by_link = np.ones(shape[0])
    by_link[links] = noise_m
    return Cells(range_m.reshape(shape), weight.reshape(shape), by_link)


def _lopsidedness(error_m: Floats) -> float:
    """How much wider the noise is on the long side. A radio with no multipath to speak of gives 1."""
    low_m, middle_m, high_m = np.quantile(error_m.clip(-10, 10), [0.07, 0.5, 0.93])
    short_m, long_m = middle_m - low_m + LEAST_NOISE_M, high_m - middle_m + LEAST_NOISE_M
    return float(np.clip(long_m / short_m, 1, LONG_SCALE))


def _weights(error_m: Floats, noise_m: Floats, long_scale: float) -> Floats:
    dof = np.where(error_m > 0, LONG_DOF, SHORT_DOF)
    return (dof + 1) / (dof * (noise_m * np.where(error_m > 0, long_scale, 1)) ** 2 + error_m**2)


def _likely_bend(curve_m: Floats) -> Floats:
    """How sharply each curve may bend: at speed squared over distance, as a device passes by."""
    reach = round(PASSING_S / CELL_S)
    places = np.arange(1, curve_m.shape[1] - 1)
    before, after = (curve_m.take(places + step, axis=1, mode="clip") for step in (-reach, reach))
    here = curve_m[:, 1:-1]
    speed_mps = np.maximum(np.abs(here - before), np.abs(after - here)) / PASSING_S
    return np.hypot(BEND_MPS2, PASSING_SHARE * speed_mps**2 / here.clip(3)).clip(max=30)


def _running_median(links: Ints, range_m: Floats) -> Floats:
    first, last = np.searchsorted(links, links), np.searchsorted(links, links, side="right") - 1
    neighbours = np.arange(len(links))[:, None] + np.arange(_MEDIAN_OF) - _MEDIAN_OF // 2
    return np.sort(range_m[neighbours.clip(first[:, None], last[:, None])], axis=1)[:, _MEDIAN_OF // 2]


def _sparseness(links: Ints, t_s: Floats) -> Floats:
    """From 0 to 1. A curve can pass through every one of sparse readings, which then seem free of noise."""
    within = np.diff(links) == 0
    gaps_s, shortest_s = np.diff(t_s)[within], np.full(links[-1] + 1, np.inf)
    np.minimum.at(shortest_s, links[1:][within], gaps_s)  # For a slow radio beside a fast one.
    shortest_s[np.bincount(links) < _MEDIAN_OF] = 0
    usual_s = np.median(gaps_s) if len(gaps_s) else np.inf
    return np.interp(np.maximum(shortest_s, usual_s), SPARSE_GAP_S, (0, 1))[links]


def _link_noise(links: Ints, error_m: Floats) -> Floats:
    # The curve follows some of the noise, so this factor exceeds the usual 1.48 from median to deviation.
    typical_m = max(1.7 * float(np.median(np.abs(error_m))), LEAST_NOISE_M)
    total_m = np.bincount(links, 1.4 * np.minimum(np.abs(error_m), 3 * typical_m))
    noise_m = (total_m + LINK_NOISE_READINGS * typical_m) / (np.bincount(links) + LINK_NOISE_READINGS)
    return np.maximum(noise_m, LEAST_NOISE_M)[links]


def _smooth_curves(knot: Ints, share: Floats, range_m: Floats, weights: Floats, bend_mps2: Floats) -> Floats:
    """Whittaker's smoother, for all links in one banded system."""
    stiffness = np.pad(1 / (bend_mps2**2 * CELL_S**3), [(0, 0), (2, 2)])
    ending, middle, starting = stiffness[:, :-2].ravel(), stiffness[:, 1:-1].ravel(), stiffness[:, 2:].ravel()
    bands, size = (
        np.array([ending + 4 * middle + starting + 1e-8, -2 * (middle + starting), starting]),
        len(middle),
    )
    before, after = weights * (1 - share), weights * share
    bands[0] += np.bincount(knot, before * (1 - share), size) + np.bincount(knot + 1, after * share, size)
    bands[1] += np.bincount(knot, before * share, size)
    pull = np.bincount(knot, before * range_m, size) + np.bincount(knot + 1, after * range_m, size)
    return solveh_banded(bands, pull, lower=True, check_finite=False)
