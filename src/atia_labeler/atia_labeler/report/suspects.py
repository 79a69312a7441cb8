"""Labels that are likely to be wrong, and objects that are likely to lack one."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from atia_core.boxes import Boxes, inside, iou, paired_iou
from atia_core.classes import BUILT_IN_CLASSES
from atia_core.records import Frame, Label
from atia_labeler.dataset.reader import Run, StoredFrame
from atia_labeler.examples import Example

WRONG_SIZE = 1.45  # Times its class's height, either way.
JUMP_S, JUMP_IOU = 0.2, 0.15
DOUBTFUL = 0.75
SURE_SCORE = 0.6


class Suspect(NamedTuple):
    reason: str
    severity: float
    class_name: str
    recording: str
    t_s: float
    image: Path | None
    xyxy: Sequence[float]


class Suspects:
    """Keeps the worst frame of each track, for each reason. Takes each run's frames in order."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._worst: dict[tuple[object, ...], Suspect] = {}
        self._latest: dict[tuple[int, int], tuple[float, Label]] = {}

    def add(self, run: Run, stored: StoredFrame, label: Label) -> None:
        frame, track = stored.frame, (run.id, label.track)
        for reason, severity in _doubts(run, frame, label, self._latest.get(track)):
            suspect = Suspect(
                reason, severity, label.class_name, run.name, frame.t_s, stored.image, label.xyxy
            )
            self._note(suspect, track)
        self._latest[track] = frame.t_s, label

    def compare(self, example: Example, found: Boxes, known: Iterable[str]) -> None:
        """With a detector's boxes, for the classes that it knows."""
        marked = np.vstack([example.labels.xyxy, example.ignore_xyxy])
        labels = example.labels[np.isin(example.labels.names, list(known))]
        found = found[np.isin(found.names, list(known))]
        unlabelled = found[
            (found.scores >= SURE_SCORE) & (inside(found.xyxy, marked).max(axis=1, initial=0) < 0.3)
        ]
        agrees = (iou(labels.xyxy, found.xyxy) >= 0.5) & (labels.names[:, None] == found.names)
        for reason, boxes in {
            "the model is sure of an object that has no label": unlabelled,
            "the model sees no such object there": labels[~agrees.any(axis=1)],
        }.items():
            for name, score, xyxy in zip(boxes.names, boxes.scores, boxes.xyxy, strict=True):
                suspect = Suspect(reason, score, name, example.scene, example.t_s, example.image, xyxy)
                self._note(suspect, (example.scene, example.t_s // 5))

    def worst(self, reason: str, most: int) -> list[Suspect]:
        return sorted(
            (it for it in self._worst.values() if it.reason == reason), key=lambda it: -it.severity
        )[:most]

    def _note(self, suspect: Suspect, group: object) -> None:
        self.counts[suspect.reason] += 1
        key = suspect.reason, group
        self._worst[key] = max(self._worst.get(key, suspect), suspect, key=lambda it: it.severity)


def _doubts(
    run: Run, frame: Frame, label: Label, before: tuple[float, Label] | None
) -> Iterator[tuple[str, float]]:
    _, top, _, bottom = label.xyxy
    built_in = BUILT_IN_CLASSES.get(label.class_name)
    usual_m = (
        run.settings.get("classes", {})
        .get(label.class_name, {})
        .get("height_m", built_in and built_in.height_m)
    )
    if usual_m and label.depth_m > 0 and 0 < top < bottom < frame.lens.height:
        misfit = abs(math.log((bottom - top) * label.depth_m / frame.lens.fy / usual_m))
        if misfit > math.log(WRONG_SIZE):
            yield "too tall or too short for its class at its distance", misfit
    if label.confidence < DOUBTFUL:
        yield "trained on with a low confidence", 1 - label.confidence
    if before and before[1].class_name != label.class_name:
        yield "its track changes class", 1
    if before and frame.t_s - before[0] < JUMP_S:
        overlap = float(paired_iou(np.array(before[1].xyxy), np.array(label.xyxy)))
        if overlap < JUMP_IOU:
            yield "its box jumps from one frame to the next", 1 - overlap
