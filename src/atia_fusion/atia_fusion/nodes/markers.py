"""The scene as RViz markers. Each expires by itself, so none outlives its object."""

import math
import time
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

from rclpy.duration import Duration
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker

from atia_core.drawing import pen
from atia_core.nodes.messages import encode
from atia_core.poses import Pose
from atia_core.records import Point
from atia_core.ros_messages import Message
from atia_fusion.live.scene import Scene, Solid

OBJECT_EVERY_S = 0.2
RADIO_EVERY_S = 0.6
LONGEST_GAP_S = 3.0
_TEXT_M = (0, 0, 0.45)
_CIRCLE = [(math.cos(step * math.pi / 16), math.sin(step * math.pi / 16)) for step in range(33)]


class Markers:
    """For one camera. All at once would take longer than a frame lasts, so things take turns."""

    def __init__(self, camera: str, scene: Scene, palette: pen.Palette) -> None:
        self._camera, self._scene, self._palette = camera, scene, palette
        self._before_s = self._now_s = 0.0

    def due(self, header: Message, solids: Sequence[Solid]) -> list[Message]:
        self._before_s, self._now_s = self._now_s, time.monotonic()
        slack_s = min(2 * (self._now_s - self._before_s), LONGEST_GAP_S) + 0.2
        markers = []
        for every_s, made in ((OBJECT_EVERY_S, self._objects(solids)), (RADIO_EVERY_S, self._radios())):
            lifetime = Duration(seconds=every_s + slack_s).to_msg()
            for marker in made:
                marker.header, marker.lifetime = header, lifetime
                markers.append(marker)
        return markers

    def _has_turn(self, number: int, every_s: float) -> bool:
        phase = number * 0.618034 % 1
        return int(self._now_s / every_s + phase) != int(self._before_s / every_s + phase)

    def _objects(self, solids: Sequence[Solid]) -> Iterator[Message]:
        for label, pose, size_m, trail in solids:
            number, (x, y, z) = label.track % 2**31, label.xyz
            if self._has_turn(number, OBJECT_EVERY_S):
                colour, group = self._palette.of_label(label), self._camera
                name = pen.short_name(label.devices[0]) if label.devices else label.class_name
                yield _marker(f"{group}/boxes", number, Marker.CUBE, pose, size_m, colour, 0.6)
                yield _text(f"{group}/names", number, (x, y, z + size_m[2]), colour, name)
                yield _line(f"{group}/trails", number, (0, 0, 0), trail, colour)

    def _radios(self) -> Iterator[Message]:
        for number, (anchor, xyz) in enumerate(self._scene.anchors.items()):
            if self._has_turn(number, RADIO_EVERY_S):
                yield _marker("anchors", number, Marker.SPHERE, Pose(xyz), (0.3, 0.3, 0.3), pen.ANCHOR)
                yield _text("anchor names", number, xyz, pen.ANCHOR, pen.short_name(anchor))
        for anchor, device, centre, radius_m in self._scene.rings():
            number = zlib.crc32(f"{anchor} {device}".encode()) % 2**31
            if self._has_turn(number, RADIO_EVERY_S):
                points = [(radius_m * x, radius_m * y, 0.0) for x, y in _CIRCLE]
                yield _line("rings", number, centre, points, self._palette.of_device(device), 0.4)


def _text(group: str, number: int, under: Point, colour: pen.Colour, text: str) -> Message:
    pose = Pose((under[0], under[1], under[2] + 0.4))
    return _marker(group, number, Marker.TEXT_VIEW_FACING, pose, _TEXT_M, colour, text=text)


def _line(
    group: str, number: int, origin: Point, points: Sequence[Point], colour: pen.Colour, opacity: float = 1.0
) -> Message:
    strip = list(map(encode.point, points))
    return _marker(
        group, number, Marker.LINE_STRIP, Pose(origin), (0.05, 0, 0), colour, opacity, points=strip
    )


def _marker(
    group: str,
    number: int,
    kind: int,
    pose: Pose,
    scale: Point,
    colour: pen.Colour,
    opacity: float = 1.0,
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
        **more,
    )
