"""What a fixed camera sees when nothing is there, and what differs from it."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from atia_core.arrays import Floats, Mask, Pixels

SHADOW = 0.3
"""The foreground's value where the ground is only darker: a shadow, or grey clothes on grey."""

LEAST_CONTRAST = 22  # Grey levels. Compression and sensor noise stay below it, and most clothes above.
NOISE_MULTIPLE = 4  # Of a pixel's median deviation, so that leaves and flicker raise their own threshold.
DARKEST_SHADOW = 0.55  # Of the lit ground's grey level: about a quarter of its light.
SHADOW_TINT = 0.12  # How unequally a shadow may dim the three colours; skylight is blue.
LEARN_EVERY_S = 0.5
LEARNING_STEP = 2.0  # Grey levels at a time: quick enough for clouds, and a passer-by leaves no mark.
HOLD_S = 120.0  # An object that stands for longer than this has become scenery.
OUTLINE_RATIO = 1.15  # An object's outline is at least this much sharper in the image than behind it.
NEW_SCENE_SHARE = 0.7  # When this much of the image differs, the lights were switched or the camera turned.
CALM_WINDOW_PX = 15
CALM = 8
CALM_FEW = 5

_NEIGHBOURS = np.ones((3, 3), np.uint8)


class Background:
    """A running median of each pixel, which does not learn from the pixels that objects cover."""

    def __init__(self, images: Sequence[Pixels]) -> None:
        self._start(images)
        self._learnt_s = -np.inf

    def foreground(self, image: Pixels) -> Floats:
        """1 where something covers the background, `SHADOW` where it is only darker, else 0."""
        expected = cv2.transform(self._rounded, np.diag(_exposure(image, self._rounded)))
        self._expected = expected
        self._contrast = _largest_channel(cv2.absdiff(image, expected))
        differs = cv2.medianBlur(cv2.compare(self._contrast, self._threshold, cv2.CMP_GT), 3)

        blue, green, red = cv2.split(cv2.divide(image, expected, scale=100))
        least, most = np.minimum(np.minimum(blue, green), red), np.maximum(np.maximum(blue, green), red)
        shaded = (
            (least > round(100 * DARKEST_SHADOW)) & (most < 100) & (most - least < round(100 * SHADOW_TINT))
        )
        return (differs > 0) * (1 - shaded * np.float32(1 - SHADOW))

    def learn(self, image: Pixels, t_s: float, foreground: Floats, objects_xyxy: Floats) -> None:
        """Follow slow changes, given the image's own `foreground` and the objects found in it."""
        if abs(t_s - self._learnt_s) < LEARN_EVERY_S:
            return
        elapsed_s, self._learnt_s = min(abs(t_s - self._learnt_s), 10 * LEARN_EVERY_S), t_s
        differs = foreground > 0
        if differs.mean() > NEW_SCENE_SHARE:
            self._start([image])
            return
        self._differed_s = (self._differed_s + np.float32(elapsed_s)) * differs
        free = np.ones(differs.shape, np.uint8)
        for left, top, right, bottom in objects_xyxy.round().astype(int):
            free[top:bottom, left:right] = 0

        seen = cv2.transform(image.astype(np.float32), np.diag(1 / _exposure(image, self._rounded)))
        step = np.clip(seen - self._median, -LEARNING_STEP, LEARNING_STEP)
        cv2.accumulate(step, self._median, free)
        self._noise += np.sign(self._contrast - self._noise) * free * np.float32(LEARNING_STEP / 8)
        scenery = self._ghosts(image, differs) | (self._differed_s > HOLD_S)
        cv2.copyTo(seen, cv2.dilate(scenery.view(np.uint8), _NEIGHBOURS), self._median)
        self._previous = image
        self._publish()

    def _start(self, images: Sequence[Pixels]) -> None:
        middle = images[len(images) // 2]
        levelled = [cv2.transform(image, np.diag(_exposure(middle, image))) for image in images]
        median = _median(levelled, _calm(levelled))
        self._median = median.astype(np.float32)
        self._noise = np.zeros(median.shape[:2], np.float32)
        self._differed_s = np.zeros_like(self._noise)
        self._previous = images[0]
        self._publish()

    def _publish(self) -> None:
        self._rounded = cv2.convertScaleAbs(self._median)
        self._threshold = np.maximum(cv2.convertScaleAbs(self._noise, alpha=NOISE_MULTIPLE), LEAST_CONTRAST)

    def _ghosts(self, image: Pixels, differs: Mask) -> Mask:
        """Still patches whose outline is not in the image: something left them, or the light changed."""
        still = _largest_channel(cv2.absdiff(image, self._previous)) < LEAST_CONTRAST
        count, patches = cv2.connectedComponents(differs.view(np.uint8))
        outline = differs & ~cv2.erode(differs.view(np.uint8), _NEIGHBOURS).view(bool)
        on_outline = patches[outline]

        def along_outlines(values: Floats) -> Floats:
            return np.bincount(on_outline, values[outline], count)

        unseen = along_outlines(_edges(image)) < OUTLINE_RATIO * along_outlines(_edges(self._expected))
        ghost = unseen & (along_outlines(still) > along_outlines(~still))
        return ghost.take(patches) & still


def _exposure(image: Pixels, reference: Pixels) -> Floats:
    """How much brighter each colour of `image` is than that of `reference`, over most of the picture."""
    ratios = (image[::12, ::12] + 1.0) / (reference[::12, ::12] + 1.0)
    ratios = ratios.reshape(-1, 3)
    return np.partition(ratios, len(ratios) // 2, axis=0)[len(ratios) // 2]


def _calm(images: Sequence[Pixels]) -> Mask:
    """For each image, where little is moving nearby. Every pixel has a few images: at worst its calmest."""
    changes = [
        cv2.blur(_largest_channel(cv2.absdiff(before, after)), (CALM_WINDOW_PX, CALM_WINDOW_PX))
        for before, after in pairwise([images[0], *images])
    ]
    motion = (
        np.minimum(changes[1:2] + changes[1:], changes[1:] + changes[-1:])
        if len(images) > 1
        else np.array(changes)
    )
    few = len(images) // CALM_FEW
    return motion <= np.maximum(np.sort(motion, axis=0)[few], CALM)


def _median(images: Sequence[Pixels], counted: Mask) -> Pixels:
    """Each pixel's median over the images counted there, found bit by bit, which beats sorting."""
    votes = np.repeat(counted[..., None], 3, axis=-1)
    half = votes.sum(axis=0, dtype=np.uint8) // 2
    median = np.zeros_like(images[0])
    for bit in (128, 64, 32, 16, 8, 4, 2, 1):
        trial, reached = median + bit, np.zeros_like(median)
        for image, vote in zip(images, votes, strict=True):
            reached += ((image >= trial) & vote).view(np.uint8)
        median += (reached > half) * np.uint8(bit)
    return median


def _largest_channel(image: Pixels) -> Floats:
    blue, green, red = cv2.split(image)
    return np.maximum(np.maximum(blue, green), red)


def _edges(image: Pixels) -> Floats:
    return _largest_channel(cv2.morphologyEx(image, cv2.MORPH_GRADIENT, _NEIGHBOURS))
