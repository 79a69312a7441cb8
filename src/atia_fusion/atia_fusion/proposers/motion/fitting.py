"""Finds the few silhouettes that together explain a patch of foreground."""

import cv2
import numpy as np

from atia_core.arrays import Floats, Ints
from atia_fusion.proposers.motion.silhouettes import Silhouettes

BREAK_EVEN = 0.3  # Covering pixels pays when they are more foreground than this; bodies have gaps.
LEAST_GAIN = 0.06  # Of its area, what a silhouette must explain that no other does.
OVERLAP_COST = 0.1  # For a pixel that another covers already. Without it, one broad person becomes two.
ELBOW_ROOM = (0.5, 0.1)  # Of its width and height. No other of its class has its feet this close.
SETTLING_ROUNDS = 2

RIVAL_BREAK_EVEN = 0.55  # A class other than the default has to be filled better,
RIVAL_FILL = RIVAL_BREAK_EVEN + LEAST_GAIN
RIVAL_HANDICAP = 0.9  # and to win clearly: two walkers abreast are commoner than a cyclist.
MOST_RIVALS = 8  # A class is not tried on a patch that would take more of it than this.
RIVAL_MARGINS = (0.12, 0.08)  # Individuals differ in size, so what is this close to its box is part of it.
PARSIMONY = 0.15  # Occam's razor: twice as many objects have to fit 11% better.

GLIMPSE_BREAK_EVEN = 0.05  # For a second try at what is left: a head above a sign, and feet below it.
GLIMPSE_FILL = GLIMPSE_BREAK_EVEN + LEAST_GAIN
LIMB_MARGINS = (0.25, 0.1)  # What is left this close to a silhouette is its own arm, stride or bag.


def explain(foreground: Floats, candidates: Silhouettes) -> Silhouettes:
    """The candidates that best explain `foreground`. Class 0 is the default, and the others its rivals.

    Taking the best silhouette first would call any group of people a car, and people alone can tile
    anything. So each rival has the first pick in turn, and the explanations compete as wholes.
    """
    patch = _Patch(foreground, candidates)
    explanations = [patch.cover(foreground, 0, BREAK_EVEN)]
    for kind in patch.rival_kinds():
        rivals = patch.cover(foreground, kind, RIVAL_BREAK_EVEN)
        explanations.append(rivals + patch.cover(patch.without(rivals, RIVAL_MARGINS), 0, BREAK_EVEN))
    chosen = max(explanations, key=patch.worth) if len(explanations) > 1 else explanations[0]
    unshaded_rest = np.floor(patch.without(chosen, LIMB_MARGINS))
    return candidates.take(np.array(chosen + patch.cover(unshaded_rest, 0, GLIMPSE_BREAK_EVEN), int))


class _Patch:
    """Foreground, and the silhouettes that might be in it. Lists of their indices are explanations."""

    def __init__(self, foreground: Floats, candidates: Silhouettes) -> None:
        self._foreground = foreground
        self._candidates = candidates
        self._corners = _corner_indices(candidates.bands, foreground.shape[1] + 1)
        self._filled = _sums(foreground, self._corners)

    def rival_kinds(self) -> list[int]:
        least = np.maximum(RIVAL_FILL * self._candidates.areas, self._foreground.sum() / MOST_RIVALS)
        kinds = self._candidates.kinds[self._filled > least]
        return sorted(set(kinds.tolist()) - {0})

    def cover(self, foreground: Floats, kind: int, break_even: float) -> list[int]:
        """Silhouettes of one class over all or part of the foreground. A pixel pays once, under however many.

        The best is added while one pays. Then each moves to where it is best, given the rest.
        """
        needed = (break_even + LEAST_GAIN) * self._candidates.areas
        able = np.flatnonzero(
            (self._candidates.kinds == kind) & (self._filled.clip(max=foreground.sum()) > needed)
        )
        if not len(able):
            return []
        evidence, corners = foreground - break_even, self._corners.take(able, axis=1)
        costs = LEAST_GAIN * self._candidates.areas[able]
        left, top, right, bottom = self._candidates.xyxy.take(able, axis=1)
        middle = (left + right) / 2
        layers, crowded = np.zeros(foreground.shape, np.int8), np.zeros(len(able), np.int8)

        def place(which: int, step: int) -> None:
            self._paint(layers, able[which], step)
            beside = np.abs(middle - middle[which]) < ELBOW_ROOM[0] * (right[which] - left[which])
            level = np.abs(bottom - bottom[which]) < ELBOW_ROOM[1] * (bottom[which] - top[which])
            crowded[beside & level] += step

        def add_best() -> int | None:
            gains = (_sums(np.where(layers, np.float32(-OVERLAP_COST), evidence), corners) - costs) * (
                crowded == 0
            )
            best = int(gains.argmax())
            if gains[best] <= 0:
                return None
            # The rest now cost as much, or a tiny one near the horizon would be fitted to its sleeve.
            np.maximum(costs, costs[best], out=costs)
            place(best, +1)
            return best

        chosen = list(iter(add_best, None))
        for _ in range(SETTLING_ROUNDS if len(chosen) > 1 else 0):
            before, chosen = chosen, []
            for old in before:
                place(old, -1)
                if (new := add_best()) is not None:
                    chosen.append(new)
            if chosen == before:
                break
        return able[chosen].tolist()

    def without(self, chosen: list[int], margins: tuple[float, float]) -> Floats:
        rest = self._foreground.copy()
        for index in chosen:
            rest[self._candidates.window(index, margins)] = 0
        return rest

    def worth(self, chosen: list[int]) -> float:
        """Its intersection over union with the foreground, marked down for being far-fetched."""
        layers = np.zeros(self._foreground.shape, np.int8)
        for index in chosen:
            self._paint(layers, index, +1)
        covered = self._foreground[layers > 0]
        overlap = covered.sum() / (self._foreground.sum() + len(covered) - covered.sum())
        handicap = RIVAL_HANDICAP if self._candidates.kinds[chosen].any() else 1
        return float(overlap * handicap / max(len(chosen), 1) ** PARSIMONY)

    def _paint(self, layers: Ints, index: int, step: int) -> None:
        for rectangle in self._candidates.rectangles(index):
            layers[rectangle] += step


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
