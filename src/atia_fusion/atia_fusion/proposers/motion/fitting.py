"""Decides which objects, of which classes, explain a patch of foreground."""

import numpy as np

from atia_core.arrays import Floats
from atia_fusion.proposers.motion.covering import LEAST_GAIN, Cover, corner_indices, sums_under
from atia_fusion.proposers.motion.silhouettes import Silhouettes

BREAK_EVEN = 0.3  # Covering pixels pays when they are more foreground than this; bodies have gaps.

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
        self._filled = sums_under(corner_indices(candidates, foreground), foreground)

    def rival_kinds(self) -> list[int]:
        least = np.maximum(RIVAL_FILL * self._candidates.areas, self._foreground.sum() / MOST_RIVALS)
        kinds = self._candidates.kinds[self._filled > least]
        return sorted(set(kinds.tolist()) - {0})

    def cover(self, foreground: Floats, kind: int, break_even: float) -> list[int]:
        """Silhouettes of one class over the foreground, or over what is left of it."""
        needed = (break_even + LEAST_GAIN) * self._candidates.areas
        enough = np.minimum(self._filled, foreground.sum()) > needed
        able = np.flatnonzero(enough & (self._candidates.kinds == kind))
        if not len(able):
            return []
        return able[Cover(foreground - break_even, self._candidates.take(able)).fit()].tolist()

    def without(self, chosen: list[int], margins: tuple[float, float]) -> Floats:
        rest = self._foreground.copy()
        for index in chosen:
            rest[self._candidates.window(index, margins)] = 0
        return rest

    def worth(self, chosen: list[int]) -> float:
        """Its intersection over union with the foreground, marked down for being far-fetched."""
        covered = self._foreground[self._candidates.masks(chosen, self._foreground.shape).any(axis=0)]
        overlap = covered.sum() / (self._foreground.sum() + len(covered) - covered.sum())
        handicap = RIVAL_HANDICAP if self._candidates.kinds[chosen].any() else 1
        return float(overlap * handicap / max(len(chosen), 1) ** PARSIMONY)
