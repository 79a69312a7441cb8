"""The scene as RViz markers. Each expires by itself, so none outlives its object."""

import math
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

from builtin_interfaces.msg import Duration
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from atia_core.drawing import pen
from atia_core.nodes.messages import encode
from atia_core.poses import Pose
from atia_core.records import Point
from atia_core.ros_messages import Message
from atia_fusion.live.scene import Scene, Solid

_BRIEF = Duration(nanosec=500_000_000)
_RING_LIFE = Duration(sec=1, nanosec=200_000_000)  # Outlasts the gap between a slow radio's readings.
_TEXT_M = (0, 0, 0.45)
_CIRCLE = [(math.cos(step * math.pi / 20), math.sin(step * math.pi / 20)) for step in range(41)]


def markers_of(
    header: Message, camera: str, solids: Sequence[Solid], scene: Scene, palette: pen.Palette
) -> Message:
    markers = [*_objects(camera, solids, palette), *_radios(scene, palette)]
    for marker in markers:
        marker.header = header
    return MarkerArray(markers=markers)


def _objects(camera: str, solids: Sequence[Solid], palette: pen.Palette) -> Iterator[Message]:
    for label, pose, size_m, trail in solids:
        colour, number, (x, y, z) = palette.of_label(label), label.track % 2**31, label.xyz
        name = pen.short_name(label.devices[0]) if label.devices else label.class_name
        above, points = Pose((x, y, z + size_m[2] + 0.4)), list(map(encode.point, trail))
        yield _marker(f"{camera}/boxes", number, Marker.CUBE, pose, size_m, colour, 0.6)
        yield _marker(f"{camera}/names", number, Marker.TEXT_VIEW_FACING, above, _TEXT_M, colour, text=name)
        yield _marker(
            f"{camera}/trails", number, Marker.LINE_STRIP, Pose(), (0.06, 0, 0), colour, points=points
        )


def _radios(scene: Scene, palette: pen.Palette) -> Iterator[Message]:
    for number, (anchor, (x, y, z)) in enumerate(scene.anchors.items()):
        above, name = Pose((x, y, z + 0.45)), pen.short_name(anchor)
        yield _marker("anchors", number, Marker.SPHERE, Pose((x, y, z)), (0.3, 0.3, 0.3), pen.ANCHOR)
        yield _marker("anchor names", number, Marker.TEXT_VIEW_FACING, above, _TEXT_M, pen.ANCHOR, text=name)
    for anchor, device, centre, radius_m in scene.take_rings():
        number, colour = zlib.crc32(f"{anchor} {device}".encode()) % 2**31, palette.of_device(device)
        points = [encode.point((radius_m * x, radius_m * y, 0)) for x, y in _CIRCLE]
        yield _marker(
            "rings",
            number,
            Marker.LINE_STRIP,
            Pose(centre),
            (0.04, 0, 0),
            colour,
            0.4,
            _RING_LIFE,
            points=points,
        )


def _marker(
    group: str,
    number: int,
    kind: int,
    pose: Pose,
    scale: Point,
    colour: pen.Colour,
    opacity: float = 1.0,
    lifetime: Message = _BRIEF,
    **more: Any,
) -> Message:
    blue, green, red = (part / 255 for part in colour)
    return Marker(
        ns=group,
        id=number,
        type=kind,
        pose=encode.pose(pose),
        scale=encode.vector(scale),
        color=ColorRGBA(r=red, g=green, b=blue, a=opacity),
        lifetime=lifetime,
        **more,
    )
