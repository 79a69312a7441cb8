"""The motion proposer: foreground, then silhouettes, then boxes."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil, sqrt

import cv2
import numpy as np

from atia_core.arrays import Floats, Ints, Pixels
from atia_core.boxes import Boxes
from atia_core.errors import InputError
from atia_core.lens import Lens
from atia_core.records import Frame
from atia_core.registry import Registry
from atia_fusion.proposers.base import Proposer
from atia_fusion.proposers.motion.background import Background
from atia_fusion.proposers.motion.fitting import explain
from atia_fusion.proposers.motion.outlines import boxes_and_scores
from atia_fusion.proposers.motion.silhouettes import Silhouettes, silhouettes_on_ground

WORKING_PIXELS = 150_000  # Images are shrunk to at most this, so that every camera costs the same.
PREVIEW_EVERY_S = 0.5
PATCH_GAP_PX = (7, 21)  # Across and down. Closer pieces may be one object, cut by a post or a belt.
LEAST_PATCH_PX = 15


class MotionProposer(Proposer):
    lead_s = 15.0  # Whoever moves on within half of this leaves no trace in the first background.

    def __init__(self, registry: Registry) -> None:
        by_size = sorted(
            registry.classes.items(), key=lambda c: c[1].height_m * (c[1].width_m + c[1].length_m)
        )
        self._classes = dict(by_size)
        self._names = np.array(list(self._classes), dtype=object)
        self._previews: dict[tuple[Lens, int], Pixels] = {}
        self._lens: Lens | None = None

    def preview(self, frame: Frame) -> None:
        key = (frame.lens, int(frame.t_s / PREVIEW_EVERY_S))
        if frame.picture is not None and key not in self._previews:
            self._previews[key] = _shrunk(frame.picture.pixels(), frame.lens)

    def propose(self, frame: Frame) -> Boxes:
        if frame.picture is None:
            return Boxes()
        image = _shrunk(frame.picture.pixels(), frame.lens)
        if frame.lens != self._lens:
            self._start(frame, image)
        foreground = self._background.foreground(image)
        boxes = sum((self._boxes_in(patch, foreground) for patch in _patches(foreground)), Boxes())
        self._background.learn(image, frame.t_s, foreground, boxes.xyxy)
        scale = (frame.lens.width / image.shape[1], frame.lens.height / image.shape[0]) * 2
        return replace(boxes, xyxy=boxes.xyxy * scale)

    def _start(self, frame: Frame, image: Pixels) -> None:
        if frame.height_m is None:
            raise InputError(
                f"{frame.camera}: the motion proposer needs the camera's height above the ground: "
                "give height_m in camera.yaml or in the --rig file"
            )
        self._lens = frame.lens
        previews = [seen for (lens, _), seen in self._previews.items() if lens == frame.lens]
        self._previews.clear()
        self._background = Background(previews or [image])
        up = frame.world_from_camera[2, :3]
        everywhere = silhouettes_on_ground(self._classes, _working_lens(frame.lens), up, frame.height_m)
        self._silhouettes = everywhere
        seen = everywhere.xyxy.clip(0, image.shape[1::-1] * 2)
        self._centres = np.ascontiguousarray(((seen[:, :2] + seen[:, 2:]) / 2).T, np.int16)

    def _boxes_in(self, patch: tuple[Ints, Floats], foreground: Floats) -> Boxes:
        (left, top, right, bottom), pixels = patch
        x, y = self._centres
        rows = np.flatnonzero((x >= left) & (x < right) & (y >= top) & (y < bottom))
        rows = rows[self._silhouettes.areas[rows] < 6 * pixels.sum()]
        if not len(rows):
            return Boxes()
        near = self._silhouettes[rows]
        x0, y0 = min(left, near.bands[..., 0].min()), min(top, near.bands[..., 1].min())
        x1, y1 = max(right, near.bands[..., 2].max()), max(bottom, near.bands[..., 3].max())
        canvas = np.zeros((y1 - y0, x1 - x0), np.float32)
        canvas[top - y0 : bottom - y0, left - x0 : right - x0] = pixels
        origin = np.array([x0, y0, x0, y0], np.int32)
        fitted = explain(canvas, replace(near, xyxy=near.xyxy - origin, bands=near.bands - origin))
        if not len(fitted):
            return Boxes()
        xyxy, scores = boxes_and_scores(canvas, fitted)
        return Boxes(xyxy + origin, scores, self._names[fitted.kinds])


def _patches(foreground: Floats) -> Iterator[tuple[Ints, Floats]]:
    """Groups of foreground pixels that can be explained apart: each one's box, and its pixels there."""
    joined = cv2.dilate((foreground == 1).view(np.uint8), np.ones(PATCH_GAP_PX[::-1], np.uint8))
    for contour in cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, width, height = cv2.boundingRect(contour)
        inside = cv2.fillPoly(np.zeros((height, width), np.uint8), [contour], (1,), offset=(-left, -top))
        pixels = foreground[top : top + height, left : left + width] * inside
        if pixels.sum() >= LEAST_PATCH_PX:
            yield (left, top, left + width, top + height), pixels


def _working_size(lens: Lens) -> tuple[int, int]:
    step = ceil(sqrt(lens.width * lens.height / WORKING_PIXELS))
    return lens.width // step, lens.height // step


def _working_lens(lens: Lens) -> Lens:
    width, height = _working_size(lens)
    x, y = width / lens.width, height / lens.height
    return replace(
        lens, width=width, height=height, fx=lens.fx * x, fy=lens.fy * y, cx=lens.cx * x, cy=lens.cy * y
    )


def _shrunk(pixels: Pixels, lens: Lens) -> Pixels:
    # Linear, not area: it reads four pixels for each that it writes, and a still scene aliases alike each time.
    return cv2.resize(pixels, _working_size(lens), interpolation=cv2.INTER_LINEAR)
