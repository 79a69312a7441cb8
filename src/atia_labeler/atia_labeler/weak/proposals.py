"""Boxes round whatever may be an object, found with no model."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from atia_core.arrays import Floats, Pixels
from atia_core.boxes import area, iou
from atia_labeler.examples import Example

WORKING_PX = 384
NEIGHBOURS = 120  # So many images in a row share a background, of which
SAMPLES = 21  # it is the median of so many.
LEAST_SAMPLES = 7
STILL = 0.15  # A camera is fixed if the median pixel differs from that by less than this, in contrasts,
FOREGROUND = 0.55  # and then a pixel that differs by this much is foreground.
LEAST_AREA_PX = 40
MOST_PROPOSALS = 60
PATCH_PX = 8
FEATURES = 3 * PATCH_PX**2 + 2


class Proposals(NamedTuple):
    xyxy: Floats
    features: Floats
    """Unit vectors, alike for boxes whose shapes and contents are."""
    moving: bool
    """They are all that differs from a fixed background, so whatever lies elsewhere is background."""


NO_PROPOSALS = Proposals(np.empty((0, 4)), np.empty((0, FEATURES)), moving=False)


class Proposer:
    def __init__(self, examples: Sequence[Example]) -> None:
        self._examples = examples
        self._groups: dict[object, list[int]] = defaultdict(list)
        self._group_of: dict[int, object] = {}
        scenes: dict[object, list[int]] = defaultdict(list)
        for number, example in enumerate(examples):
            scenes[example.scene, example.size, example.complete, example.restyle].append(number)
        for scene, numbers in scenes.items():
            for part, group in enumerate(np.array_split(numbers, max(len(numbers) // NEIGHBOURS, 1))):
                self._groups[scene, part] = group.tolist()
                self._group_of |= dict.fromkeys(group.tolist(), (scene, part))
        self._background = lru_cache(256)(self._median)

    def propose(self, number: int, also_xyxy: Floats) -> Proposals:
        """`also_xyxy` are a model's boxes of any class, which count too where there is no background."""
        pixels = self._small(number)
        scale = max(pixels.shape) / max(self._examples[number].size)
        background = self._background(self._group_of[number])
        blobs = None if background is None else _foreground(pixels, background)
        xyxy = _distinct(np.vstack([also_xyxy * scale, _stable_regions(pixels)]) if blobs is None else blobs)
        features = np.array([_describe(pixels, box) for box in xyxy]).reshape(len(xyxy), FEATURES)
        return Proposals(xyxy / scale, features.astype(np.float32), blobs is not None)

    def _small(self, number: int) -> Pixels:
        scale = WORKING_PX / max(self._examples[number].size)
        return cv2.resize(
            self._examples[number].pixels(), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA
        )

    def _median(self, group: object) -> Pixels | None:
        numbers = self._groups[group]
        if len(numbers) < LEAST_SAMPLES:
            return None
        samples = [self._small(number) for number in numbers[:: max(len(numbers) // SAMPLES, 1)]]
        return np.median(samples, axis=0).astype(np.uint8)


def _foreground(pixels: Pixels, background: Pixels) -> Floats | None:
    """The largest first. None if the image was not taken from where the background was."""
    difference, contrast = cv2.absdiff(pixels, background).max(axis=2), max(background.std(), 1)
    if np.median(difference) > STILL * contrast:
        return None
    mask = cv2.morphologyEx(
        (difference > FOREGROUND * contrast).astype(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 3))
    )
    stats = cv2.connectedComponentsWithStats(mask)[2][1:]
    stats = stats[np.argsort(-stats[:, 4])]
    return _corners(stats[stats[:, 4] >= LEAST_AREA_PX, :4])


def _stable_regions(pixels: Pixels) -> Floats:
    """Of lightness and of colour, the largest first."""
    finder = cv2.MSER.create(5, 4 * LEAST_AREA_PX, pixels[..., 0].size // 2)
    planes = cv2.split(cv2.cvtColor(cv2.GaussianBlur(pixels, (0, 0), 1.5), cv2.COLOR_BGR2Lab))
    xyxy = _corners(np.vstack([np.reshape(finder.detectRegions(plane)[1], (-1, 4)) for plane in planes]))
    return xyxy[np.argsort(-area(xyxy))]


def _corners(xywh: Floats) -> Floats:
    return np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]]).astype(float)


def _distinct(xyxy: Floats) -> Floats:
    xyxy = xyxy[(xyxy[:, 2:] - xyxy[:, :2] >= 2).all(axis=1)][: 20 * MOST_PROPOSALS]
    return xyxy[~np.triu(iou(xyxy, xyxy) > 0.8, 1).any(axis=0)][:MOST_PROPOSALS]


def _describe(pixels: Pixels, xyxy: Floats) -> Floats:
    """A tiny picture of the box with a margin, in which its outline shows, and its proportions."""
    sides = xyxy[2:] - xyxy[:2]
    crop = cv2.getRectSubPix(
        pixels, np.ceil(1.3 * sides).astype(int).tolist(), (xyxy[:2] + sides / 2).tolist()
    )
    patch = cv2.resize(crop, (PATCH_PX, PATCH_PX), interpolation=cv2.INTER_AREA).astype(float)
    patch = (patch - patch.mean()).ravel()
    turn = 1.5 * np.log(sides[0] / sides[1]).clip(-2, 2)
    return np.concatenate([patch / (np.linalg.norm(patch) + 50), [np.cos(turn), np.sin(turn)]]) / np.sqrt(2)
