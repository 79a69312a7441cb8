"""ROS messages as Atia's records. Only field names matter, so a message may come from rclpy or from a bag."""

import math
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

from atia_core.camera_info import calibrated_lens, cropped, resized
from atia_core.images import decode_compressed, decode_raw
from atia_core.lens import Lens
from atia_core.picture import Picture
from atia_core.poses import Pose
from atia_core.records import Point, Range

Message = Any


def stamp_ns_of(message: Message) -> int:
    return message.header.stamp.sec * 1_000_000_000 + message.header.stamp.nanosec


def frame_name(frame_id: str) -> str:
    """ROS 1 allowed a leading slash, which tf2 drops."""
    return frame_id.lstrip("/")


def is_rectified(image_topic: str) -> bool:
    """image_proc's `image_rect` and `image_rect_color`, and the like from other drivers."""
    words = image_topic.replace("/", "_").split("_")
    return not {"rect", "rectified", "undistorted"}.isdisjoint(words)


def picture_of(image: Message) -> Picture:
    """Of a `sensor_msgs/Image` or `CompressedImage`. Raises InputError if it cannot be decoded."""
    data = memoryview(image.data)
    if hasattr(image, "format"):
        return decode_compressed(data, image.format)
    return Picture(
        pixels=decode_raw(data, image.encoding, image.width, image.height, image.step, image.is_bigendian)
    )


def lens_of(info: Message, *, rectified: bool = False) -> Lens:
    """Of a `sensor_msgs/CameraInfo`, for the image as published: cropped to its region, then binned."""
    k, p, d = (info.k, info.p, info.d) if hasattr(info, "k") else (info.K, info.P, info.D)
    lens = calibrated_lens((info.width, info.height), k, p, info.distortion_model, d, rectified=rectified)
    if info.roi.width and info.roi.height:
        lens = cropped(lens, info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height)
    return resized(lens, lens.width // max(info.binning_x, 1), lens.height // max(info.binning_y, 1))


def pose_of(transform: Message) -> Pose:
    """Of a `geometry_msgs/Transform`. Raises ValueError if it is no pose."""
    at, turn = transform.translation, transform.rotation
    return Pose.checked(at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w)


def range_of(message: Message, anchor_xyz: Point) -> Range:
    """Of an `atia_msgs/Range`."""
    rssi_dbm, std_m = (None if math.isnan(value) else value for value in (message.rssi_dbm, message.std_m))
    anchor = message.anchor or frame_name(message.header.frame_id)
    return Range(stamp_ns_of(message), anchor, message.device, message.range_m, anchor_xyz, rssi_dbm, std_m)


def detections_of(array: Message) -> Iterator[tuple[float, float, float, float, float, str]]:
    """Score, left, top, right, bottom and class of each box of a `vision_msgs/Detection2DArray`."""
    for detection in array.detections:
        best = max((it.hypothesis for it in detection.results), key=attrgetter("score"), default=None)
        score, name = (best.score, str(best.class_id)) if best else (1.0, "")
        box, centre = detection.bbox, detection.bbox.center.position
        theta = box.center.theta if math.isfinite(box.center.theta) else 0.0
        cos, sin = abs(math.cos(theta)), abs(math.sin(theta))
        across, down = (box.size_x * cos + box.size_y * sin) / 2, (box.size_x * sin + box.size_y * cos) / 2
        # Rounding undoes the error of going from corners to a centre and back.
        left, right = round(centre.x - across, 6), round(centre.x + across, 6)
        top, bottom = round(centre.y - down, 6), round(centre.y + down, 6)
        yield score, left, top, right, bottom, name or "object"
