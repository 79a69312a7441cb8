"""Boxes from a trained detector."""

import numpy as np

from atia_core.arrays import Floats, Ints
from atia_core.boxes import Boxes, iou
from atia_core.detectors.base import Detector
from atia_core.picture import Picture
from atia_core.records import Frame
from atia_fusion.proposers.base import Proposer

LEAST_SCORE = 0.05  # Tracks and the radio rescue weak boxes; below this a detector returns mostly clutter.
CROP_SIDES = 3.0  # A crop spans this many of the expected box's longer side: context, and room to be off.
LEAST_CROP_PX = 160  # Enlarging less than this to a detector's input shows it only blur.
MOST_CROPS = 4  # Each costs as much as a whole frame.


class ModelProposer(Proposer):
    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self.device = detector.device

    def propose(self, frame: Frame) -> Boxes:
        return self.detect(frame.picture) if frame.picture else Boxes()

    def detect(self, picture: Picture) -> Boxes:
        return self._detector.detect([picture.pixels()], LEAST_SCORE)[0]

    def look_again(self, frame: Frame, expected_xyxy: Floats) -> Boxes:
        """Detect in crops of the full image, where a small object fills more of the detector's input."""
        if frame.picture is None or not len(expected_xyxy):
            return Boxes()
        pixels = frame.picture.pixels()
        size = np.array(pixels.shape[1::-1])
        expected_xyxy = expected_xyxy[:MOST_CROPS]
        windows = [_window_around(xyxy, size) for xyxy in expected_xyxy]
        crops = [pixels[top:bottom, left:right] for left, top, right, bottom in windows]
        found = Boxes()
        for expected, window, boxes in zip(
            expected_xyxy, windows, self._detector.detect(crops, LEAST_SCORE), strict=True
        ):
            boxes = Boxes(boxes.xyxy + np.tile(window[:2], 2), boxes.scores, boxes.names)
            at_the_place = iou(boxes.xyxy, expected[None])[:, 0] > 0
            found += boxes[at_the_place & ~_cut_by(window, boxes.xyxy, size)]
        return found


def _window_around(xyxy: Floats, size: Ints) -> Ints:
    """A square about a box, slid and then trimmed to lie in an image of `size` (width, height)."""
    sides = np.minimum(max(CROP_SIDES * (xyxy[2:] - xyxy[:2]).max(), LEAST_CROP_PX), size).astype(int)
    corner = np.clip((xyxy[:2] + xyxy[2:] - sides) / 2, 0, size - sides).astype(int)
    return np.concatenate([corner, corner + sides])


def _cut_by(window: Ints, xyxy: Floats, size: Ints) -> Ints:
    """Which boxes touch an edge of the window that is not the image's: they hold part of an object."""
    inner_edges = window != (0, 0, *size)
    return ((np.abs(xyxy - window) < 2) & inner_edges).any(axis=1)
