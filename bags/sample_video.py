"""The stretch of vtest.avi that the sample shows, and the camera that filmed it."""

from collections.abc import Iterator
from math import radians
from pathlib import Path

import cv2

from atia_core.arrays import Floats, Pixels
from atia_core.lens import Lens
from atia_core.poses import Pose

FIRST_FRAME = 655
FRAME_COUNT = 140
FPS = 7  # The rate at which it was filmed; the file says 10.

LENS = Lens(768, 576, 1190, 1190, 324, 283, distortion=(-0.16, 0, 0, 0, 0))
_BODY_FROM_OPTICAL = Pose.from_rpy((0, 0, 0), radians(-90), 0, radians(-90))
WORLD_FROM_CAMERA = Pose.from_rpy((0, 0, 7.07), radians(3), radians(16.5), 0) @ _BODY_FROM_OPTICAL
"""The world's origin is on the ground under the camera, which looks along x."""

TRACKS = Path(__file__).with_name("sample_tracks.csv")


def images(video: Path) -> Iterator[Pixels]:
    capture = cv2.VideoCapture(str(video))
    for number in range(FIRST_FRAME + FRAME_COUNT):
        readable, pixels = capture.read()
        if not readable:
            raise SystemExit(f"{video}: frame {number} cannot be read; this needs OpenCV's vtest.avi")
        if number >= FIRST_FRAME:
            yield pixels


def ground_xy(xyxy: Floats) -> Floats:
    """Where the middle of each box's lower edge is on the ground."""
    feet = xyxy @ [[0.5, 0], [0, 0], [0.5, 0], [0, 1]]
    rays = LENS.rays(feet) @ WORLD_FROM_CAMERA.matrix()[:3, :3].T
    return rays[:, :2] * WORLD_FROM_CAMERA.xyz[2] / -rays[:, 2:]
