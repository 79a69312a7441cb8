"""What a fixed camera sees when nothing is there, and what differs from it."""

from collections.abc import Sequence

import cv2
import numpy as np

from atia_core.arrays import Floats, Mask, Pixels

SHADOW = 0.25
"""The foreground's value where the picture is only darker: a shadow, or grey clothes on grey ground."""
DARKEST_SHADOW_PERCENT = 55  # Of the lit ground's grey level, which is about a quarter of its light.
SHADOW_TINT_PERCENT = 12  # How unequally a shadow may dim the three colours.

LEAST_CONTRAST = 22  # Grey levels. Compression and sensor noise stay below it, and most clothes above.
MOST_CONTRAST = 80  # Leaves and flicker raise their own pixels' thresholds, at most to this,
THRESHOLD_RISE = 6  # until they cross them once in this many times.

LEARN_EVERY_S = 0.5
LEARNING_STEP = 2  # Grey levels at a time: it keeps up with clouds, and a missed passer-by leaves no mark.
HOLD_S = 120.0  # An object that stands for longer than this has become scenery.
NEW_SCENE_S = 3.0  # Unrecognisable for this long: the lights were switched, or the camera was turned.

OUTLINE_RATIO = 1.1  # An object's outline is at least this much sharper in the image than behind it.
LEAST_OUTLINE_SHARE = 0.6  # A patch is judged only if this much of its rim borders on plain background,
LEAST_OUTLINE_PX = 20  # and that is long enough not to be one fold of a coat.

_NEIGHBOURS = np.ones((3, 3), np.uint8)


class Background:
    """A running median of each pixel, which does not learn from the pixels that objects cover."""

    def __init__(self, images: Sequence[Pixels], t_s: float) -> None:
        """Start from images about `LEARN_EVERY_S` apart, all of which may have people in them."""
        self._learnt_s = t_s
        self._start(images)

    def _start(self, images: Sequence[Pixels]) -> None:
        middle = images[len(images) // 2]
        images = [_exposed_like(middle, image) for image in images]
        self._median = _median(images)
        self._threshold = np.full(middle.shape[:2], LEAST_CONTRAST, np.uint8)
        self._differed_s = np.zeros(middle.shape[:2], np.float32)
        self._unrecognised_s = 0.0
        self._previous = images[-1]
        for image in images[-2::-1]:  # Whoever stood through most of them is in the median.
            self._adopt(image, self._ghosts(image, self._differs(image, self._median)))

    def foreground(self, image: Pixels) -> Floats:
        """1 where something covers the background, `SHADOW` where it is only darker, else 0."""
        expected = _exposed_like(image, self._median)
        differs = self._differs(image, expected)
        if _is_most(differs):
            return np.zeros(differs.shape, np.float32)
        least, most = _channel_range(cv2.divide(image, expected, scale=100))
        shaded = (least > DARKEST_SHADOW_PERCENT) & (most < 100) & (most - least < SHADOW_TINT_PERCENT)
        return differs * (1 - shaded * np.float32(1 - SHADOW))

    def learn(self, image: Pixels, t_s: float, objects_xyxy: Floats) -> None:
        """Follow slow changes, except behind the objects that were found in the image."""
        elapsed_s = abs(t_s - self._learnt_s)
        if elapsed_s < LEARN_EVERY_S:
            return
        self._learnt_s = t_s
        expected = _exposed_like(image, self._median)
        differs = self._differs(image, expected)
        if _is_most(differs) or not 0.5 < _exposure(image, self._median).mean() < 2:
            self._unrecognised_s += elapsed_s
            if self._unrecognised_s > NEW_SCENE_S:
                self._start([image])
            return
        self._unrecognised_s = 0.0

        free = np.ones(differs.shape, np.uint8)
        for left, top, right, bottom in objects_xyxy.round().astype(int):
            free[top:bottom, left:right] = 0
        restless = (_contrast(image, expected) > self._threshold) & (self._threshold < MOST_CONTRAST)
        self._threshold += restless * free * np.uint8(THRESHOLD_RISE)
        self._threshold -= self._threshold > LEAST_CONTRAST
        step = np.full_like(image, LEARNING_STEP)
        nearer = np.minimum(np.maximum(image, cv2.subtract(expected, step)), cv2.add(expected, step))
        self._median = cv2.copyTo(nearer, free, expected)
        self._differed_s = (self._differed_s + np.float32(elapsed_s)) * differs
        self._adopt(image, self._ghosts(image, differs) | (self._differed_s > HOLD_S))

    def _differs(self, image: Pixels, expected: Pixels) -> Mask:
        return cv2.medianBlur((_contrast(image, expected) > self._threshold).view(np.uint8), 3).view(bool)

    def _ghosts(self, image: Pixels, differs: Mask) -> Mask:
        """Still patches whose outline is not in the image: something left them, or the light changed."""
        still = differs & (_contrast(image, self._previous) < LEAST_CONTRAST)
        count, patches = cv2.connectedComponents(still.view(np.uint8))
        outline = np.flatnonzero(still & _rim(differs))
        owners = patches.take(outline)
        now, behind = (np.bincount(owners, _edges(v).take(outline), count) for v in (image, self._median))
        rims_px = np.bincount(patches[_rim(still)], minlength=count)
        judged = np.bincount(owners, minlength=count) > np.maximum(
            LEAST_OUTLINE_SHARE * rims_px, LEAST_OUTLINE_PX
        )
        return (judged & (now < OUTLINE_RATIO * behind)).take(patches)

    def _adopt(self, image: Pixels, scenery: Mask) -> None:
        cv2.copyTo(image, cv2.dilate(scenery.view(np.uint8), _NEIGHBOURS), self._median)
        self._previous = image


def _exposure(image: Pixels, reference: Pixels) -> Floats:
    """How much brighter each colour of `image` is than that of `reference`, over most of the picture."""
    ratios = ((image[::12, ::12] + 1.0) / (reference[::12, ::12] + 1.0)).reshape(-1, 3)
    return np.partition(ratios, len(ratios) // 2, axis=0)[len(ratios) // 2]


def _exposed_like(model: Pixels, image: Pixels) -> Pixels:
    return cv2.transform(image, np.diag(_exposure(model, image)))


def _median(images: Sequence[Pixels]) -> Pixels:
    """Each pixel's median, found bit by bit: several times faster than sorting so many short lists."""
    median = np.zeros_like(images[0])
    for bit in (128, 64, 32, 16, 8, 4, 2, 1):
        trial, reached = median + bit, np.zeros_like(median)
        for image in images:
            reached += (image >= trial).view(np.uint8)
        median += (reached > len(images) // 2) * np.uint8(bit)
    return median


def _is_most(differs: Mask) -> bool:
    """Then the exposure, which is a median, is not the background's, and nothing can be said."""
    return 2 * int(np.count_nonzero(differs)) > differs.size


def _channel_range(image: Pixels) -> tuple[Floats, Floats]:
    blue, green, red = cv2.split(image)
    return np.minimum(np.minimum(blue, green), red), np.maximum(np.maximum(blue, green), red)


def _contrast(a: Pixels, b: Pixels) -> Floats:
    return _channel_range(cv2.absdiff(a, b))[1]


def _edges(image: Pixels) -> Floats:
    return _contrast(cv2.dilate(image, _NEIGHBOURS), cv2.erode(image, _NEIGHBOURS))


def _rim(mask: Mask) -> Mask:
    return mask & ~cv2.erode(mask.view(np.uint8), _NEIGHBOURS).view(bool)
