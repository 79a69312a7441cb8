"""How an image looks, whatever it shows: its light and its sharpness."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np

from atia_core.arrays import Pixels

MEASURED_PX = 384  # The longer side. Blur that is lost at this size is lost on a detector too.
_BLURS_PX = (0.0, 0.4, 0.6, 0.8, 1.0, 1.3, 1.6, 2.0, 2.5, 3.0, 4.0, 6.0)
_NOISE_PX = 0.7  # Smoothing by so much keeps a dark image's noise from passing for detail.


class Look(NamedTuple):
    brightness: float
    """The mean grey level, from 0 to 255."""
    contrast: float
    """Its standard deviation."""
    sharpness: float
    """The strength of fine detail, relative to the contrast."""

    @classmethod
    def of(cls, grey: Pixels) -> Self:
        """`grey` is from `thumbnail`."""
        brightness, contrast = (float(it[0, 0]) for it in cv2.meanStdDev(grey))
        detail = cv2.Laplacian(cv2.GaussianBlur(grey.astype(np.float32), (0, 0), _NOISE_PX), cv2.CV_32F)
        return cls(brightness, contrast, float(cv2.meanStdDev(detail)[1][0, 0]) / max(contrast, 1))

    @classmethod
    def typical(cls, looks: Sequence["Look"]) -> Self:
        return cls(*np.median(looks, axis=0).tolist())

    def shifts_from(self, usual: "Look") -> list[str]:
        """In words, each respect in which it differs by more than passing things make it."""
        words = [("darker", "brighter"), ("flatter", "harsher"), ("blurrier", "sharper")]
        ratios = [max(now, 1e-3) / max(then, 1e-3) for now, then in zip(self, usual, strict=True)]
        return [pair[it > 1] for pair, it in zip(words, ratios, strict=True) if not 2 / 3 < it < 3 / 2]


class Restyle(NamedTuple):
    """Gives an image from earlier the look of the present, so that its labels serve again."""

    gain: float
    lift: float
    blur: float
    """The Gaussian's deviation, as a share of the image's longer side."""

    @classmethod
    def towards(cls, target: Look, grey: Pixels) -> Self:
        """For images like the thumbnail `grey`."""
        looks = {px: Look.of(cv2.GaussianBlur(grey, (0, 0), px) if px else grey) for px in _BLURS_PX}
        blur_px, look = min(looks.items(), key=lambda it: abs(it[1].sharpness - target.sharpness))
        gain = target.contrast / max(look.contrast, 1)
        return cls(gain, target.brightness - gain * look.brightness, blur_px / max(grey.shape))

    def apply(self, pixels: Pixels) -> Pixels:
        if self.blur:
            pixels = cv2.GaussianBlur(pixels, (0, 0), self.blur * max(pixels.shape))
        return cv2.addWeighted(pixels, self.gain, pixels, 0, self.lift)


def thumbnail(pixels: Pixels) -> Pixels:
    grey = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
    scale = min(MEASURED_PX / max(grey.shape), 1)
    return cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
