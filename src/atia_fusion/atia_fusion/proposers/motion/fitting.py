"""Finds the few silhouettes that together explain a patch of foreground."""

import cv2
import numpy as np

from atia_core.arrays import Floats, Ints
from atia_fusion.proposers.motion.silhouettes import Silhouettes

BREAK_EVEN = 0.35  # Covering a pixel pays when it is more foreground than this; bodies have gaps.
LEAST_GAIN = 0.06  # Of its own area, a silhouette must explain this much that no other does.
LEAST_FILL = 0.6  # A larger class is tried only where one of its silhouettes is this full.
OBJECT_DISCOUNT = 0.93  # What each further object takes off an explanation's worth: Occam's razor.
SETTLING_ROUNDS = 2
LARGER_CLASS_MARGIN = 1.1


def explain(foreground: Floats, candidates: Silhouettes) -> Silhouettes:
    """The best explanation of `foreground`, whose classes must be numbered from small to large.

    Taking the best silhouette first would call any group of people a car, and small ones alone can tile
    anything. So each class in turn is the largest allowed, and the explanations compete as wholes.
    """
    corners = _corner_indices(candidates.bands, foreground.shape[1] + 1)
    filled = _sums(foreground, corners)
    useful = filled > (BREAK_EVEN * 0.5) * candidates.areas
    full = filled > LEAST_FILL * candidates.areas
    best, best_worth = [], 0.0
    for largest in np.union1d(candidates.kinds[full], candidates.kinds[useful][:1]):
        rows = np.flatnonzero(useful & (candidates.kinds <= largest) & (full | (candidates.kinds == 0)))
        if not len(rows):
            continue
        cover = _Cover(foreground, candidates[rows], corners[:, rows])
        chosen = cover.fit()
        worth = cover.gain() * OBJECT_DISCOUNT ** len(chosen)
        if worth > best_worth * LARGER_CLASS_MARGIN:
            best, best_worth = rows[chosen], worth
    return candidates[np.array(best, int)]


class _Cover:
    """A set of silhouettes over a patch. A pixel counts once, however many of them cover it."""

    def __init__(self, foreground: Floats, candidates: Silhouettes, corners: Ints) -> None:
        self._evidence = foreground - np.float32(BREAK_EVEN)
        self._candidates = candidates
        self._corners = corners
        self._costs = LEAST_GAIN * candidates.areas
        self._layers = np.zeros(foreground.shape, np.int8)

    def fit(self) -> list[int]:
        """Add the best silhouette while one pays, then let each move to where it is best given the rest."""
        chosen: list[int] = []
        while (row := self._add_best()) is not None:
            chosen.append(row)
        for _ in range(SETTLING_ROUNDS if len(chosen) > 1 else 0):
            before, chosen = chosen, []
            for old in before:
                self._paint(old, -1)
                if (row := self._add_best()) is not None:
                    chosen.append(row)
            if chosen == before:
                break
        return chosen

    def gain(self) -> float:
        return float(self._evidence[self._layers > 0].sum())

    def _add_best(self) -> int | None:
        gains = _sums(self._evidence * (self._layers == 0), self._corners) - self._costs
        row = int(gains.argmax())
        if gains[row] <= 0:
            return None
        self._paint(row, +1)
        return row

    def _paint(self, row: int, layers: int) -> None:
        for left, top, right, bottom in self._candidates.bands[row].tolist():
            self._layers[top:bottom, left:right] += layers


def _corner_indices(bands: Ints, stride: int) -> Ints:
    """Where the bands' corners are in a flattened integral image: first those added, then those taken."""
    left, top, right, bottom = bands.T.astype(np.intp)
    top, bottom = top * stride, bottom * stride
    return np.concatenate([top + left, bottom + right, top + right, bottom + left])


def _sums(image: Floats, corners: Ints) -> Floats:
    """The sum of `image` under each silhouette."""
    values = cv2.integral(image, sdepth=cv2.CV_32F).take(corners)
    half = len(corners) // 2
    return (values[:half] - values[half:]).sum(axis=0)
