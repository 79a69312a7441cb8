"""Pairs two sets of boxes in the same image."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from atia_core.arrays import Floats, Mask
from atia_core.boxes import iou
from atia_core.records import Label


def boxes_of(labels: Sequence[Label]) -> Floats:
    return np.array([label.xyxy for label in labels]).reshape(-1, 4)


def match_boxes(a: Floats, b: Floats, least_iou: float, allowed: Mask | bool = True) -> dict[int, int]:
    """The partner in `b` of each box of `a` that has one, chosen for the greatest total overlap."""
    overlap = iou(a, b)
    overlap *= (overlap >= least_iou) & allowed
    rows, columns = linear_sum_assignment(overlap, maximize=True)
    return {int(row): int(column) for row, column in zip(rows, columns, strict=True) if overlap[row, column]}
