"""A simulated vehicle among people who all carry devices: its poses, its detector's boxes and its ranges."""

from collections.abc import Iterator
from itertools import cycle, islice, product

import numpy as np

from atia_core.arrays import Floats
from atia_core.boxes import Boxes
from atia_core.lens import Lens
from atia_core.poses import BODY_FROM_OPTICAL, Pose
from atia_core.records import Frame, Range
from atia_core.simulation import FIELD, SimulatedRadio

CAMERA = Pose.from_rpy((0, 0, 2.5), 0, 0.1, 0) @ BODY_FROM_OPTICAL
PLACES = {
    "left": (0.0, 1.0, 2.0),
    "right": (0.0, -1.0, 2.0),
    "rear": (-3.0, 0.0, 2.0),
    "bow": (1.0, 0.0, 1.0),
}
SPEED_MPS = 1.0
CORNERS_M = np.array(list(product((-0.17, 0.17), (-0.28, 0.28), (0, 1.72))))


def lens_of(width: int, height: int) -> Lens:
    return Lens(width, height, 0.7 * width, 0.7 * width, width / 2, height / 2)


def body_at(t_s: float) -> Pose:
    return Pose((SPEED_MPS * t_s, 0, 0))


class Crowd:
    """People who keep pace with the vehicle, all in view, and who cross each other's paths."""

    def __init__(self, count: int, lens: Lens, anchors: int, ranges_hz: float = 3, seed: int = 0) -> None:
        self.lens, self.anchors = lens, dict(islice(PLACES.items(), anchors))
        self._random, self._radio = np.random.default_rng(seed), SimulatedRadio(FIELD, seed)
        self._middles = np.column_stack([np.linspace(12, 32, count), np.zeros(count)])
        self._reach_m = np.column_stack([np.full(count, 2.0), 0.45 * self._middles[:, 0]])
        self._rates = self._random.uniform(0.4, 1.0, (count, 2)) / self._reach_m
        self._phases = self._random.uniform(0, 2 * np.pi, (count, 2))
        self._links = cycle(product(range(count), self.anchors))
        self._readings_hz, self._measured = ranges_hz * count * anchors, 0

    def feet(self, t_s: float) -> Floats:
        """In the vehicle's frame."""
        xy = self._middles + self._reach_m * np.sin(self._rates * t_s + self._phases)
        return np.column_stack([xy, np.zeros(len(xy))])

    def boxes(self, t_s: float) -> Boxes:
        pose = CAMERA.matrix()
        corners = (self.feet(t_s)[:, None] + CORNERS_M - pose[:3, 3]) @ pose[:3, :3]
        pixels = self.lens.project(corners.reshape(-1, 3)).reshape(-1, 8, 2)
        xyxy = np.hstack([pixels.min(axis=1), pixels.max(axis=1)])
        xyxy += self._random.normal(0, 1, xyxy.shape)
        return Boxes(xyxy, np.full(len(xyxy), 0.9), np.full(len(xyxy), "person", dtype=object))

    def ranges(self, t_s: float, stamp_ns: int) -> Iterator[Range]:
        """Those that have become due since the last call. The links take turns."""
        body, feet, due = body_at(t_s), self.feet(t_s), round(t_s * self._readings_hz)
        for device, anchor in islice(self._links, due - self._measured):
            x, y, _ = feet[device]
            ends = body.apply(PLACES[anchor]), f"tag{device:02}", body.apply((x, y, 1.0))
            if reading := self._radio.measure(stamp_ns, anchor, *ends):
                yield reading
        self._measured = due

    def stream(self, seconds: float, fps: float, every: int = 1) -> Iterator[Frame | Range]:
        """The detector finds one person in `every`."""
        for index in range(round(seconds * fps)):
            t_s = index / fps
            stamp_ns, pose = round((1 + t_s) * 1e9), (body_at(t_s) @ CAMERA).matrix()
            yield from self.ranges(t_s, stamp_ns - 10**7)
            where, boxes = (self.lens, pose, CAMERA.xyz[2]), self.boxes(t_s)[::every]
            yield Frame("crowd", "camera", index, stamp_ns, t_s, *where, detections=boxes)
