"""Decides the use of each candidate box in a frame: to train on, to ignore, or to drop."""

import math
from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from atia_core.arrays import Floats, Mask
from atia_core.boxes import iou
from atia_core.records import Label
from atia_fusion.conduct.activities import activity_of
from atia_fusion.confidence import box_confidence
from atia_fusion.pieces import NAMING_CHANCE
from atia_fusion.sightings import Vocabulary

TRAIN_CONFIDENCE = 0.7
RESIZED_CONFIDENCE = 0.35  # For a detector that poor, these are the best labels that it can learn from.
IGNORE_CONFIDENCE = 0.15  # Less likely than this is background: ignoring too much teaches nothing.
HIDDEN_SHARE = 0.6  # Up to this much of an object may be covered before it starts to count as hidden.
UNSEEN_COVER = 0.8  # A box that the proposer missed and that is covered this much is never trained on.
TWIN_IOU = 0.4
DUPLICATE_IOU = 0.6

_PROBES = (np.arange(6) + 0.5) / 6  # A grid of points over a box.


class Nameable(Protocol):
    @property
    def track(self) -> int: ...

    @property
    def chances(self) -> Mapping[str, float]: ...


def decide(
    drafts: Floats, pieces: Sequence[Nameable], vocabulary: Vocabulary, *, keep_sighted: bool = False
) -> list[Label]:
    """One frame's labels, the surest first. Their `track` is still the tracker's own number.

    A vehicle must hear of every box that the proposer saw, however doubtful: that is `keep_sighted`.
    """
    if not len(drafts):
        return []
    signs, xyxy = drafts["signs"], drafts["xyxy"]
    alone, overlap = box_confidence(signs), iou(xyxy, xyxy)
    covered = _covered(xyxy, overlap, drafts["depth_m"], alone)
    signs["hidden"] = ((covered - HIDDEN_SHARE) / (1 - HIDDEN_SHARE)).clip(0)
    signs["twin"] = ((overlap - TWIN_IOU).clip(0) * (alone > alone[:, None]) * alone).max(axis=1)
    confidence = box_confidence(signs)
    unseen = (signs["filled"] > 0) & ((covered > UNSEEN_COVER) | (signs["blocked"] > 0.5))
    train = ~unseen & (confidence >= np.where(signs["resized"], RESIZED_CONFIDENCE, TRAIN_CONFIDENCE))

    worthless, doubtful = confidence < IGNORE_CONFIDENCE, (signs["filled"] > 0) | ~train
    duplicates, kept = overlap > DUPLICATE_IOU, np.ones(len(drafts), dtype=bool)
    order, droppable = np.argsort(-confidence, kind="stable"), (signs["filled"] > 0) | (not keep_sighted)
    kept[worthless & droppable] = False
    for rank in np.flatnonzero((kept & doubtful & droppable & (duplicates.sum(axis=1) > 1))[order]):
        kept[order[rank]] = not (duplicates[order[rank]] & kept)[order[:rank]].any()
    rows = order[kept[order]]
    return _labels(drafts.take(rows), train[rows], confidence[rows], pieces, vocabulary)


def _labels(
    drafts: Floats, train: Mask, confidences: Floats, pieces: Sequence[Nameable], vocabulary: Vocabulary
) -> list[Label]:
    """Column by column, since a crowd has many labels and NumPy is slow to give up one value."""
    sizes_m = drafts["stretch"][:, None] * vocabulary.sizes_m[drafts["class"]]
    names = ("piece", "class", "xyxy", "xyz", "depth_m", "speed_mps", "camera_mps", "heading_rad")
    columns = (*(drafts[name] for name in names), sizes_m, drafts["signs"]["filled"] > 0, train, confidences)
    labels, placed = [], set[str]()
    for row in zip(*(column.tolist() for column in columns), strict=True):
        number, kind, box, xyz, depth_m, speed_mps, camera_mps, heading_rad, size_m, filled, taught, sure = (
            row
        )
        class_name, devices = vocabulary.names[kind], _names(pieces[number], sure, placed)
        placed.update(devices)
        off_ground = vocabulary.classes[class_name].off_ground
        labels.append(
            Label(
                class_name=class_name,
                xyxy=tuple(box),
                use="train" if taught else "ignore",
                confidence=sure,
                track=pieces[number].track,
                xyz=tuple(xyz),
                depth_m=depth_m,
                speed_mps=speed_mps,
                devices=tuple(devices),
                device_confidence=next(iter(devices.values()), 0.0),
                filled=filled,
                activity=activity_of(class_name, speed_mps, camera_mps, off_ground=off_ground),
                heading_rad=None if math.isnan(heading_rad) else heading_rad,
                size_m=tuple(size_m),
            )
        )
    return labels


def _names(piece: Nameable, confidence: float, taken: set[str]) -> dict[str, float]:
    """The devices that one of a piece's boxes is named after, with their chances."""
    # The box must be on the object, too. About half of the wrong boxes are, and are merely inexact.
    on_it = math.sqrt(confidence)
    return {
        device: chance * on_it
        for device, chance in piece.chances.items()
        if chance * on_it >= NAMING_CHANCE and device not in taken
    }


def _covered(xyxy: Floats, overlap: Floats, depth_m: Floats, realness: Floats) -> Floats:
    """The share of each box that lies behind nearer ones, each counted by how real it is."""
    covered = np.zeros(len(xyxy))
    behind, before = np.nonzero((overlap > 0) & (depth_m < depth_m[:, None]))
    if len(behind):
        own, other = xyxy[behind, :, None], xyxy[before, :, None]
        probes = own[:, :2] + _PROBES * (own[:, 2:] - own[:, :2])
        within = (probes >= other[:, :2]) & (probes <= other[:, 2:])
        cover = (within[:, 0] * realness[before, None])[:, :, None] * within[:, 1, None]
        hidden, firsts = np.unique(behind, return_index=True)
        covered[hidden] = np.maximum.reduceat(cover.reshape(len(behind), -1), firsts).mean(axis=1)
    return covered
