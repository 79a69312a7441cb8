"""The method of Xiao et al.: locate each device from its ranges alone, and project a box of typical size."""

from collections import deque

import numpy as np

from atia_core.arrays import Floats
from atia_core.boxes import Boxes
from atia_core.errors import InputError
from atia_core.layout import CARRIED_M
from atia_core.records import Frame, Range
from atia_core.registry import Carrier, Registry
from atia_fusion.outline import outline, pixels_from_edges
from atia_fusion.proposers.base import Proposer
from atia_fusion.trilateration import trilaterate

FRESH_S = 0.4  # Older ranges belong to another place.
SCORE = 0.9  # The method cannot tell a good fix from a bad one.
_READINGS_KEPT = 4096


class RadioProposer(Proposer):
    """Needs two anchors, the camera's height, and ranges good to about a decimetre."""

    def __init__(self, registry: Registry) -> None:
        self._classes = registry.classes
        self._readings: deque[Range] = deque(maxlen=_READINGS_KEPT)
        self._carriers: dict[str, Carrier] = {}

    def hear(self, reading: Range, carrier: Carrier) -> None:
        self._readings.append(reading)
        self._carriers[reading.device] = carrier

    def propose(self, frame: Frame) -> Boxes:
        if frame.height_m is None:
            raise InputError(
                "the `radio` proposer needs the camera's height above the ground: "
                "set `height_m` in the rig file"
            )
        while self._readings and abs(frame.stamp_ns - self._readings[0].stamp_ns) > FRESH_S * 1e9:
            self._readings.popleft()
        latest: dict[str, dict[str, Range]] = {}
        for reading in self._readings:
            latest.setdefault(reading.device, {})[reading.anchor] = reading

        pose, ground_z = frame.world_from_camera, frame.world_from_camera[2, 3] - frame.height_m
        placements, sizes_m, names = [], [], []
        for device, by_anchor in latest.items():
            if len(by_anchor) < 2:
                continue
            carrier = self._carriers[device]
            name = carrier.class_name or "person"
            kind = self._classes[name]
            tall_m = carrier.height_m or kind.height_m
            x, y = _fix(list(by_anchor.values()), ground_z + min(CARRIED_M, tall_m), pose)
            if ((x, y, ground_z + tall_m / 2) - pose[:3, 3]) @ pose[:3, 2] > 1:
                placements.append((x, y, ground_z + tall_m / 2, 1.0))
                sizes_m.append((kind.length_m, kind.width_m, tall_m))
                names.append(name)
        if not names:
            return Boxes()
        xyxy = pixels_from_edges(frame.lens, outline(np.array(placements), np.array(sizes_m), pose)[0])
        return Boxes(xyxy, np.full(len(names), SCORE), np.array(names, dtype=object))


def _fix(readings: list[Range], device_z: float, world_from_camera: Floats) -> Floats:
    """Two anchors leave two solutions, so it starts in front of the camera."""
    anchor_xyz = np.array([reading.anchor_xyz for reading in readings])
    range_m = np.array([reading.range_m for reading in readings])
    ahead_xy = world_from_camera[:2, 3] + world_from_camera[:2, 2] * range_m.max()
    return trilaterate(anchor_xyz, range_m, device_z, ahead_xy)
