"""The camera and the anchors as a recording and its rig file have them, before calibration."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from atia_core.errors import InputError
from atia_core.recordings.recording import RANGE_MARGIN_NS, Recording
from atia_core.records import Frame
from atia_core.rig import Rig
from atia_core.screening import RangeScreen
from atia_fusion.calibration.legs import Trail, turns
from atia_fusion.hearing import Hearing, hear


@dataclass(frozen=True)
class Mounting:
    name: str
    """Without a hardware address."""
    trail: Trail
    placed: bool
    """Otherwise its trail is the camera's."""
    measured: bool
    """It was placed, and not by an earlier calibration, which a new walk is meant to improve on."""
    riding: bool


def is_pole(recording: Recording) -> bool:
    assert recording.placement
    return recording.fixed_camera and not recording.placement.on_vehicle


def listen(recording: Recording, frames: Sequence[Frame]) -> Hearing:
    """On the clock of the frames' tracks."""
    screen, conceal, origin_ns = RangeScreen(), recording.source.conceal, frames[0].stamp_ns
    last_ns = frames[-1].stamp_ns + RANGE_MARGIN_NS
    ranges = takewhile(lambda it: it.stamp_ns <= last_ns, recording.ranges(origin_ns - RANGE_MARGIN_NS))
    concealed = (it._replace(anchor=conceal(it.anchor), device=conceal(it.device)) for it in ranges)
    if not (readings := list(filter(screen.accept, concealed))):
        raise InputError(f"{recording.source.origins.ranges}: no usable range lies near the frames in time")
    return hear(readings, origin_ns)


def mountings(
    recording: Recording, frames: Sequence[Frame], names: Sequence[str], rig: Rig
) -> list[Mounting]:
    """`frames` have the camera's pose as it is now believed to be, and what rides on it follows."""
    placement = recording.placement
    assert placement
    t_s = np.array([(frame.stamp_ns - frames[0].stamp_ns) / 1e9 for frame in frames])
    poses = np.array([frame.world_from_camera for frame in frames])
    links = {recording.source.conceal(name): (name, frame) for name, frame in placement.anchors}
    estimated = {recording.source.conceal(name) for name, it in rig.anchors.items() if it.xyz_std_m}
    found = []
    for name in names:
        link = links[name]
        riding = placement.rides(*link)
        # Where nothing placed the camera, nothing relates it to anchors that are placed in the world.
        placed = link[0] not in placement.unplaced_anchors and (riding or not placement.camera_unplaced)
        xyz = poses[:, :3, 3]
        if placed and riding:
            chain = placement.anchor_on_camera(*link)
            on_camera = np.array([(*chain.at(frame.stamp_ns).xyz, 1) for frame in frames])
            xyz = (poses @ on_camera[..., None])[:, :3, 0]
        elif placed:
            xyz = np.array([placement.anchor_at(*link, frame.stamp_ns) for frame in frames])
        riding = riding or not (placed or is_pole(recording))
        trail = Trail(t_s, xyz, turns(poses, riding))
        found.append(Mounting(name, trail, placed, placed and name not in estimated, riding))
    return found
