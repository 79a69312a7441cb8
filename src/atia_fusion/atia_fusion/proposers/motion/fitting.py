"""Finds the few silhouettes that together explain a patch of foreground."""

import cv2
import numpy as np

from atia_core.arrays import Floats, Ints
from atia_fusion.proposers.motion.silhouettes import Silhouettes

BREAK_EVEN = 0.3  # Covering pixels pays when they are more foreground than this; bodies have gaps.
LEAST_GAIN = 0.06  # Of its area, what a silhouette must explain that no other does.
SETTLING_ROUNDS = 2

RIVAL_FILL = 0.65  # A class other than the default is tried only where its silhouette is this full,
RIVAL_MARGIN = 1.1  # and must be this much better: two walkers abreast are commoner than a cyclist.
OBJECT_DISCOUNT = 0.93  # What each further object leaves of an explanation's worth: Occam's razor.

GLIMPSE_BREAK_EVEN = 0.05  # For a second try at what is left: a head above a sign, and feet below it.
GLIMPSE_FILL = GLIMPSE_BREAK_EVEN + LEAST_GAIN
LIMB_MARGINS = (0.25, 0.1)  # What is left this close to a silhouette is its own arm, stride or bag.


def explain(foreground: Floats, candidates: Silhouettes) -> Silhouettes:
    """The candidates that best explain `foreground`. Class 0 is the default; the rest go small to large.

    Taking the best silhouette first would call any group of people a car, and people alone can tile
    anything. So the classes are admitted one by one, and the explanations compete as wholes.
    """
    corners = _corner_indices(candidates.bands, foreground.shape[1] + 1)
    fill = _sums(foreground, corners) / candidates.areas
    default = candidates.kinds == 0
    tried = fill > np.where(default, BREAK_EVEN, RIVAL_FILL)
    chosen: list[int] = []
    best_worth = 0.0
    for kind in sorted(set(candidates.kinds[tried].tolist())):
        admitted = np.flatnonzero(tried & (candidates.kinds <= kind))
        cover = _Cover(foreground - BREAK_EVEN, candidates, corners, admitted)
        picks = cover.fit()
        worth = cover.gain() * OBJECT_DISCOUNT ** len(picks)
        if worth > best_worth * RIVAL_MARGIN:
            chosen, best_worth = picks, worth

    leftover = np.floor(foreground)  # Without the shadows.
    for index in chosen:
        leftover[candidates.window(index, LIMB_MARGINS)] = 0
    glimpsed = np.flatnonzero(default & (candidates.areas * GLIMPSE_FILL < leftover.sum()))
    if len(glimpsed):
        chosen += _Cover(leftover - GLIMPSE_BREAK_EVEN, candidates, corners, glimpsed).fit()
    return candidates.take(np.array(chosen, int))


class _Cover:
    """Silhouettes laid over signed evidence. A pixel counts once, however many of them cover it."""

    def __init__(self, evidence: Floats, candidates: Silhouettes, corners: Ints, admitted: Ints) -> None:
        self._evidence = evidence
        self._candidates = candidates
        self._admitted = admitted
        self._corners = corners.take(admitted, axis=1)
        self._kinds = candidates.kinds[admitted]
        self._costs = LEAST_GAIN * candidates.areas[admitted]
        self._layers = np.zeros(evidence.shape, np.int8)

    def fit(self) -> list[int]:
        """Add the best silhouette while one pays, then let each move to where it is best given the rest."""
        chosen = list(iter(self._add_best, None))
        for _ in range(SETTLING_ROUNDS if len(chosen) > 1 else 0):
            before, chosen = chosen, []
            for old in before:
                self._paint(old, -1)
                if (new := self._add_best()) is not None:
                    chosen.append(new)
            if chosen == before:
                break
        return chosen

    def gain(self) -> float:
        return float(self._evidence[self._layers > 0].sum())

    def _add_best(self) -> int | None:
        gains = _sums(self._evidence * (self._layers == 0), self._corners) - self._costs
        best = gains.argmax()
        if gains[best] <= 0:
            return None
        # Its like now cost as much, or a tiny one near the horizon would be fitted to its sleeve.
        np.maximum(self._costs, self._costs[best], out=self._costs, where=self._kinds == self._kinds[best])
        index = int(self._admitted[best])
        self._paint(index, +1)
        return index

    def _paint(self, index: int, layers: int) -> None:
        for rectangle in self._candidates.rectangles(index):
            self._layers[rectangle] += layers


def _corner_indices(bands: Ints, stride: int) -> Ints:
    """Where the bands' corners are in a flattened integral image: first those added, then those taken."""
    left, top, right, bottom = bands
    top, bottom = top * stride, bottom * stride
    return np.concatenate([top + left, bottom + right, top + right, bottom + left], dtype=np.intp)


def _sums(image: Floats, corners: Ints) -> Floats:
    """The sum of `image` under each silhouette."""
    values = cv2.integral(image, sdepth=cv2.CV_32F).take(corners)
    half = len(corners) // 2
    return (values[:half] - values[half:]).sum(axis=0)
