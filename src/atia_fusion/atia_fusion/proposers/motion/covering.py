"""Lays silhouettes over foreground so that they cover much of it, and little else."""

import cv2
import numpy as np

from atia_core.arrays import Floats, Ints
from atia_fusion.proposers.motion.silhouettes import Silhouettes

LEAST_GAIN = 0.06  # Of its area, what a silhouette must explain that no other does.
OVERLAP_COST = 0.1  # For a pixel that another covers already. Without it, one broad person becomes two.
ELBOW_ROOM = (0.5, 0.1)  # Of its width and height. No other has its feet this close.
SETTLING_ROUNDS = 2


class Cover:
    """A pixel pays its `evidence` once, under however many silhouettes."""

    def __init__(self, evidence: Floats, candidates: Silhouettes) -> None:
        self._evidence = evidence
        self._candidates = candidates
        self._corners = corner_indices(candidates, evidence)
        self._costs = LEAST_GAIN * candidates.areas
        self._layers = np.zeros(evidence.shape, np.int8)
        self._crowded = np.zeros(len(candidates.kinds), np.int8)

    def fit(self) -> list[int]:
        """Add the best candidate while one pays, then let each move to where it is best, given the rest."""
        chosen = list(iter(self._add_best, None))
        for _ in range(SETTLING_ROUNDS if len(chosen) > 1 else 0):
            before, chosen = chosen, []
            for old in before:
                self._place(old, -1)
                if (new := self._add_best()) is not None:
                    chosen.append(new)
            if chosen == before:
                break
        return chosen

    def _add_best(self) -> int | None:
        unclaimed = np.where(self._layers, np.float32(-OVERLAP_COST), self._evidence)
        gains = (sums_under(self._corners, unclaimed) - self._costs) * (self._crowded == 0)
        best = int(gains.argmax())
        if gains[best] <= 0:
            return None
        # The rest now cost as much, or a tiny one near the horizon would be fitted to its sleeve.
        np.maximum(self._costs, self._costs[best], out=self._costs)
        self._place(best, +1)
        return best

    def _place(self, index: int, step: int) -> None:
        for rectangle in self._candidates.rectangles(index):
            self._layers[rectangle] += step
        lefts, _, _, bottoms = self._candidates.xyxy
        left, top, right, bottom = self._candidates.xyxy[:, index].tolist()
        beside = np.abs(lefts - left) < ELBOW_ROOM[0] * (right - left)
        level = np.abs(bottoms - bottom) < ELBOW_ROOM[1] * (bottom - top)
        self._crowded[beside & level] += step


def corner_indices(silhouettes: Silhouettes, image: Floats) -> Ints:
    """Where the bands' corners are in the image's flattened integral: those to add, then those to take."""
    left, top, right, bottom = silhouettes.bands
    top, bottom = top * (image.shape[1] + 1), bottom * (image.shape[1] + 1)
    return np.concatenate([top + left, bottom + right, top + right, bottom + left], dtype=np.intp)


def sums_under(corners: Ints, image: Floats) -> Floats:
    """The sum of `image` under each silhouette."""
    values = cv2.integral(image, sdepth=cv2.CV_32F).take(corners)
    half = len(corners) // 2
    return (values[:half] - values[half:]).sum(axis=0)
