"""Boxes in an image, and how they overlap."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from atia_core.arrays import Floats, Ints, Mask


@dataclass(frozen=True, slots=True)
class Boxes:
    """One image's boxes as parallel arrays, in pixels of the image as recorded."""

    xyxy: Floats = field(default_factory=lambda: np.empty((0, 4)))
    scores: Floats = field(default_factory=lambda: np.empty(0))
    names: Floats = field(default_factory=lambda: np.empty(0, dtype=object))
    """Class names in lower case, as their source calls them."""

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Ints | Mask) -> Self:
        return type(self)(self.xyxy[rows], self.scores[rows], self.names[rows])

    def __add__(self, other: Self) -> Self:
        return self.joined([self, other])

    @classmethod
    def joined(cls, several: Iterable[Self]) -> Self:
        columns = zip(*((it.xyxy, it.scores, it.names) for it in several), strict=True)
        return cls(*map(np.concatenate, columns))


def area(xyxy: Floats) -> Floats:
    return (xyxy[..., 2] - xyxy[..., 0]) * (xyxy[..., 3] - xyxy[..., 1])


def intersection(a: Floats, b: Floats) -> Floats:
    """The area that each box of `a` shares with each box of `b`."""
    return _shared_area(a[:, None], b)


def iou(a: Floats, b: Floats) -> Floats:
    """Intersection over union of each box of `a` with each box of `b`."""
    return paired_iou(a[:, None], b)


def paired_iou(a: Floats, b: Floats) -> Floats:
    """Intersection over union of each box of `a` with the box in the same place in `b`."""
    shared = _shared_area(a, b)
    return shared / np.maximum(area(a) + area(b) - shared, 1e-9)


def inside(a: Floats, b: Floats) -> Floats:
    """The share of each box of `a` that lies inside each box of `b`."""
    return intersection(a, b) / np.maximum(area(a), 1e-9)[:, None]


def _shared_area(a: Floats, b: Floats) -> Floats:
    """Axis by axis, since NumPy is slow over a last dimension of two."""
    across, down = (
        np.minimum(a[..., n + 2], b[..., n + 2]) - np.maximum(a[..., n], b[..., n]) for n in (0, 1)
    )
    return np.maximum(across, 0) * np.maximum(down, 0)
