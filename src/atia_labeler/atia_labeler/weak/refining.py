"""Treats doubtful labels as weak ones, whose boxes the model may choose anew.

A poor proposer's boxes err differently in each frame. A network learns what they have in common before it
learns their errors, so its own boxes are soon the better ones.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from atia_core.boxes import Boxes, iou
from atia_core.detectors.base import Detector
from atia_labeler.evaluation.detections import BATCH, detect_all
from atia_labeler.examples import Example
from atia_labeler.matching import match_boxes

DOUBTFUL = 0.85
DOUBTFUL_SHARE = 0.5  # Where fewer labels are doubtful, the others teach the boxes well enough.
LEAST_SCORE = 0.03
ECHO_IOU = 0.35
LEAST_IOU = 0.15


def are_doubtful(examples: Sequence[Example]) -> bool:
    confidences = np.concatenate([example.labels.scores for example in examples])
    return bool((confidences < DOUBTFUL).sum() > DOUBTFUL_SHARE * len(confidences))


def refined(examples: Sequence[Example], detector: Detector, in_time: Callable[[], bool]) -> list[Example]:
    """As many as there is time for, at random. The others stay as they are."""
    result, order = list(examples), np.random.default_rng(0).permutation(len(examples)).tolist()
    for at in range(0, len(order), BATCH):
        if not in_time():
            break
        numbers = order[at : at + BATCH]
        found = detect_all(detector, [examples[number] for number in numbers], LEAST_SCORE)
        for number, boxes in zip(numbers, found, strict=True):
            result[number] = refine(examples[number], boxes)
    return result


def refine(example: Example, found: Boxes) -> Example:
    """Each doubtful label takes the model's box for its object. One that has none is ignored."""
    labels, objects = example.labels, one_for_each_object(found)
    pairs = match_boxes(labels.xyxy, objects.xyxy, LEAST_IOU, labels.names[:, None] == objects.names)
    doubtful = labels.scores < DOUBTFUL
    moved = np.array([row for row in pairs if doubtful[row]], dtype=int)
    better = objects[np.array([pairs[row] for row in moved], dtype=int)]
    weights = 1 - (1 - labels.scores[moved]) * (1 - better.scores)
    return replace(
        example,
        labels=labels[~doubtful] + Boxes(better.xyxy, weights, better.names),
        ignore_xyxy=np.vstack(
            [example.ignore_xyxy, np.delete(labels.xyxy, [*pairs, *np.flatnonzero(~doubtful)], axis=0)]
        ),
    )


def one_for_each_object(found: Boxes) -> Boxes:
    """The surest of each cluster, moved to the cluster's mean."""
    found = found[np.argsort(-found.scores, kind="stable")]
    echoes = (iou(found.xyxy, found.xyxy) > ECHO_IOU) & (found.names[:, None] == found.names)
    left, leaders, votes = np.ones(len(found), dtype=bool), [], []
    for row in range(len(found)):
        if left[row]:
            leaders.append(row)
            votes.append(found.scores**2 * (echoes[row] & left))
            left &= ~echoes[row]
    shares = np.array(votes).reshape(len(leaders), len(found))
    return replace(
        found[np.array(leaders, dtype=int)],
        xyxy=shares @ found.xyxy / shares.sum(axis=1, keepdims=True).clip(1e-9),
    )
