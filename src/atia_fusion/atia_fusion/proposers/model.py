"""Boxes from a trained detector."""

import numpy as np

from atia_core.arrays import Floats, Ints
from atia_core.boxes import Boxes, iou
from atia_core.detectors.base import Detector
from atia_core.jpeg_tiles import Regions
from atia_core.picture import Picture
from atia_core.records import Frame
from atia_fusion.proposers.base import Proposer

LEAST_SCORE = 0.05  # Tracks and the radio rescue weak boxes; below this a detector returns mostly clutter.
CROP_SIDES = 3.0  # A crop spans this many of the expected box's longer side: context, and room to be off.
CROP_PX = 160  # So the object is some 50 px tall to the network, at an eighth of a whole frame's cost.
LEAST_CROP_PX = 80  # Enlarging any more shows a detector only blur.
MOST_CROPS = 4


class ModelProposer(Proposer):
    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self.device, self.runtime = detector.device, detector.runtime

    def propose(self, frame: Frame) -> Boxes:
        return self.detect(frame.picture) if frame.picture else Boxes()

    def detect(self, picture: Picture) -> Boxes:
        return self._detector.detect([picture.pixels()], LEAST_SCORE)[0]

    def look_again(self, frame: Frame, expected_xyxy: Floats) -> Boxes:
        """Detect in crops of the full image, so that a small object keeps all of its pixels."""
        if frame.picture is None or not len(expected_xyxy):
            return Boxes()
        size = np.array([frame.lens.width, frame.lens.height])
        expected_xyxy, regions = expected_xyxy[:MOST_CROPS], Regions(frame.picture.jpeg(), *size.tolist())
        windows = [_window_around(xyxy, size) for xyxy in expected_xyxy]
        crops = [regions.pixels(*window.tolist()) for window in windows]
        found = Boxes()
        for expected, window, boxes in zip(
            expected_xyxy, windows, self._detector.detect(crops, LEAST_SCORE, CROP_PX), strict=True
        ):
            boxes = Boxes(boxes.xyxy + np.tile(window[:2], 2), boxes.scores, boxes.names)
            at_the_place = iou(boxes.xyxy, expected[None])[:, 0] > 0
            found += boxes[at_the_place & ~_cut_by(window, boxes.xyxy, size)]
        return found


def _window_around(xyxy: Floats, size: Ints) -> Ints:
    """A square about a box, shrunk and slid to lie in an image of `size` (width, height)."""
    sides = np.full(2, int(min(max(CROP_SIDES * (xyxy[2:] - xyxy[:2]).max(), LEAST_CROP_PX), *size)))
    corner = np.clip((xyxy[:2] + xyxy[2:] - sides) / 2, 0, size - sides).astype(int)
    return np.concatenate([corner, corner + sides])


def _cut_by(window: Ints, xyxy: Floats, size: Ints) -> Ints:
    """Which boxes touch an edge of the window that is not the image's: they hold part of an object."""
    inner_edges = window != (0, 0, *size)
    return ((np.abs(xyxy - window) < 2) & inner_edges).any(axis=1)
