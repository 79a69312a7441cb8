"""Images at the size at which motion is looked for, and the separate parts of their foreground."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil, sqrt

import cv2
import numpy as np

from atia_core.arrays import Floats, Pixels
from atia_core.lens import Lens

WORKING_PIXELS = 150_000  # Images are shrunk to at most this, so that every camera costs the same.
PATCH_GAP_PX = (27, 7)  # Down and across. Closer pieces may be one object, cut by a sign or a post.
LEAST_PATCH_PX = 15


def patches(foreground: Floats) -> Iterator[tuple[int, int, Floats]]:
    """Parts of the foreground that can be explained apart: each one's left, top and pixels."""
    joined = cv2.dilate((foreground == 1).view(np.uint8), np.ones(PATCH_GAP_PX, np.uint8))
    for contour in cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, width, height = cv2.boundingRect(contour)
        inside = cv2.fillPoly(np.zeros((height, width), np.uint8), [contour], (1,), offset=(-left, -top))
        patch = foreground[top : top + height, left : left + width] * inside
        x, y, width, height = cv2.boundingRect((patch > 0).view(np.uint8))
        if patch.sum() >= LEAST_PATCH_PX:
            yield left + x, top + y, patch[y : y + height, x : x + width]


def working_lens(lens: Lens) -> Lens:
    step = ceil(sqrt(lens.width * lens.height / WORKING_PIXELS))
    width, height = lens.width // step, lens.height // step
    x, y = width / lens.width, height / lens.height
    return replace(
        lens, width=width, height=height, fx=lens.fx * x, fy=lens.fy * y, cx=lens.cx * x, cy=lens.cy * y
    )


def shrunk(pixels: Pixels, lens: Lens) -> Pixels:
    """Linear interpolation reads few of a large image's pixels, and a still scene aliases alike each time."""
    working = working_lens(lens)
    return cv2.resize(pixels, (working.width, working.height), interpolation=cv2.INTER_LINEAR)
