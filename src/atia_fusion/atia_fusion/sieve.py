"""A rough fit of every device to a piece, which says where the exact comparison is worth its cost.

In a crowd, dozens of devices are at about the right distance and every track has a dozen doubtful moments.
Here the errors are taken to be independent about one lasting bias for each link, so running sums are enough.
"""

import numpy as np

from atia_core.arrays import Floats, Ints, Mask

MOST_DEVICES = 8
MOST_CUTS = 2
WANDER_M = 0.6  # Of a range about its bias, from the camera and from multipath together.
BIAS_M = 0.8
WORST_MISS_M = 5.0
FITS = 2.0  # Ranges that miss by more than this mean square, in standard deviations, count against a device.


class Sieve:
    def __init__(self, t_s: Floats, error_m: Floats, weight: Floats, slack_m: Floats) -> None:
        """`error_m` and `weight` are devices x anchors x cells. `slack_m` widens each anchor's bias."""
        self._t_s, self._bias_weight = t_s, 1 / (BIAS_M**2 + slack_m[:, None] ** 2)
        error_m = np.minimum(np.maximum(error_m, -WORST_MISS_M), WORST_MISS_M)
        share = weight * WANDER_M**2 / (1 + weight * WANDER_M**2)
        weight = share / WANDER_M**2
        self._terms = np.array([FITS * share - weight * error_m**2, weight * error_m, weight])

    def likeliest(self, allowed: Mask) -> Ints:
        """The rows of the few devices that fit best, in their own order."""
        fit = np.where(allowed, self._fit(self._terms.sum(axis=3, keepdims=True))[:, 0], -np.inf)
        return np.sort(np.argsort(-fit, kind="stable")[:MOST_DEVICES])

    def promising(self, cuts_s: Floats) -> Ints:
        """Of times at which the piece might be cut, the few after which something else fits best."""
        parts = self._terms @ (self._t_s[:, None] < np.append(cuts_s, np.inf))
        before, after = self._fit(parts), self._fit(parts[..., -1:] - parts)
        (first, second), (own, rival) = _best_two(before), _best_two(after)
        same = before.argmax(axis=0) == after.argmax(axis=0)
        gain = np.where(same, np.maximum(first + rival, second + own), first + own)[:-1] - first[-1]
        best = np.argsort(-gain, kind="stable")[:MOST_CUTS]
        return np.sort(best[gain[best] > 0])

    def _fit(self, sums: Floats) -> Floats:
        """Devices x stretches: twice the log odds against carrying nothing, roughly."""
        return (sums[0] + sums[1] ** 2 / (sums[2] + self._bias_weight)).sum(axis=1)


def _best_two(fits: Floats) -> Floats:
    """Carrying nothing fits by 0, and is open to both sides of a cut."""
    return np.sort(np.vstack([fits, np.zeros((2, fits.shape[1]))]), axis=0)[:-3:-1]
