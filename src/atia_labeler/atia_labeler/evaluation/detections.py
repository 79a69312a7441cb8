"""Scores a detector's boxes against examples, whose labels may be weak or incomplete."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from atia_core.arrays import Floats, Ints, Mask
from atia_core.boxes import Boxes, inside, iou
from atia_core.classes import class_called
from atia_core.detectors.base import Detector
from atia_labeler.examples import Example

LEAST_SCORE = 0.01
WORKING_SCORE = 0.25  # What Ultralytics shows by default.
MATCH_IOU = 0.5
EXCUSED_SHARE = 0.5  # Of a box, within an ignore region.
BATCH = 8


def detect_all(
    detector: Detector, examples: Sequence[Example], least_score: float = LEAST_SCORE
) -> list[Boxes]:
    """Under Atia's names for the classes."""
    batches = (examples[at : at + BATCH] for at in range(0, len(examples), BATCH))
    found = (it for batch in batches for it in detector.detect([one.pixels() for one in batch], least_score))
    return [Boxes(it.xyxy, it.scores, np.array([*map(class_called, it.names)], dtype=object)) for it in found]


@dataclass(frozen=True)
class Ranking:
    """One class's detections, the surest first, but for those that are neither right nor wrong."""

    scores: Floats
    right: Mask
    images: Ints
    objects: Ints
    """By image: how many there were to find."""

    @classmethod
    def of(cls, class_name: str, examples: Sequence[Example], found: Sequence[Boxes]) -> Self:
        judged = [_judge(class_name, *pair) for pair in zip(examples, found, strict=True)]
        rows = [(*row, image) for image, (own, _) in enumerate(judged) for row in own]
        table = np.array(sorted(rows, key=lambda row: -row[0])).reshape(-1, 3)
        return cls(
            table[:, 0], table[:, 1] > 0, table[:, 2].astype(int), np.array([it[1] for it in judged], int)
        )

    def average_precision(self, times: Floats | None = None) -> float:
        """AP50. `times` says how often each image counts, for a bootstrap."""
        times = np.ones(len(self.objects)) if times is None else times
        counted = times[self.images]
        precision = np.cumsum(counted * self.right) / np.cumsum(counted).clip(1e-9)
        best_beyond = np.maximum.accumulate(precision[::-1])[::-1]
        return float(best_beyond @ (counted * self.right) / max(times @ self.objects, 1))

    def recall(self, times: Floats | None = None) -> float:
        """At the working score."""
        times = np.ones(len(self.objects)) if times is None else times
        hits = self.right & (self.scores >= WORKING_SCORE)
        return float(times[self.images[hits]].sum() / max(times @ self.objects, 1))


def _judge(class_name: str, example: Example, found: Boxes) -> tuple[list[tuple[float, bool]], int]:
    found = found[np.argsort(-found.scores, kind="stable")]
    found = found[found.names == class_name]
    own = example.labels.names == class_name
    wanted = [it for it in example.wanted if it.class_name == class_name]
    overlaps = iou(found.xyxy, example.labels.xyxy[own])
    # A weak label is satisfied by any box of the right size in its region, unless that is on another object.
    free = iou(found.xyxy, np.vstack([example.labels.xyxy, example.ignore_xyxy])).max(axis=1, initial=0) < 0.3
    claims = np.column_stack([overlaps, *(MATCH_IOU * (it.fits(found.xyxy) & free) for it in wanted)])
    excused = inside(found.xyxy, example.ignore_xyxy).max(axis=1, initial=0) >= EXCUSED_SHARE
    excused |= not example.complete
    rows = []
    for score, claim, is_excused in zip(found.scores.tolist(), claims, excused, strict=True):
        if claim.max(initial=0) >= MATCH_IOU:
            claims[:, claim.argmax()] = 0
            rows.append((score, True))
        elif not is_excused:
            rows.append((score, False))
    return rows, claims.shape[1]
