"""Frames, ranges and transforms written as a ROS 2 bag that `ros2 bag play` and Atia both read."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from rosbags.interfaces import (
    Connection,
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import StoragePlugin, Writer

from atia_core.boxes import Boxes
from atia_core.lens import Lens
from atia_core.picture import Picture
from atia_core.poses import Pose
from atia_core.recordings import message_types as types
from atia_core.records import Range
from atia_core.ros_messages import Message

Storage = Literal["mcap", "sqlite3"]
Transform = tuple[str, str, Pose]
"""A parent frame, a child frame, and the child in the parent."""

_METADATA_VERSION: Literal[8] = 8  # Version 9 spells QoS in a way that Humble and Iron cannot read.
_NO_LIMIT = QosTime(0, 0)
_RELIABLE = Qos(
    history=QosHistory.KEEP_LAST,
    depth=100,
    reliability=QosReliability.RELIABLE,
    durability=QosDurability.VOLATILE,
    deadline=_NO_LIMIT,
    lifespan=_NO_LIMIT,
    liveliness=QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=_NO_LIMIT,
    avoid_ros_namespace_conventions=False,
)
_LATCHED = _RELIABLE._replace(durability=QosDurability.TRANSIENT_LOCAL)


class BagWriter:
    """Each message is logged at its stamp, so callers write in the order of time."""

    def __init__(self, folder: Path, storage: Storage = "mcap") -> None:
        self._writer = Writer(
            folder, version=_METADATA_VERSION, storage_plugin=StoragePlugin[storage.upper()]
        )
        self._connections: dict[str, Connection] = {}

    def __enter__(self) -> Self:
        self._writer.open()
        self._connection("/ranges", types.RANGE)  # A reader can then tell silent radios from none.
        return self

    def __exit__(self, *error: Any) -> None:
        self._writer.__exit__(*error)

    def transforms(self, stamp_ns: int, transforms: Iterable[Transform], *, static: bool = False) -> None:
        stamped = [
            _make(
                "geometry_msgs/TransformStamped",
                _header(stamp_ns, parent),
                child,
                _make(
                    "geometry_msgs/Transform",
                    _make("geometry_msgs/Vector3", *pose.xyz),
                    _make("geometry_msgs/Quaternion", *pose.xyzw),
                ),
            )
            for parent, child, pose in transforms
        ]
        if stamped:
            self._write("/tf_static" if static else "/tf", stamp_ns, _make("tf2_msgs/TFMessage", stamped))

    def range(self, reading: Range, anchor_frame: str) -> None:
        header = _header(reading.stamp_ns, anchor_frame)
        optional = (math.nan if value is None else value for value in (reading.rssi_dbm, reading.std_m))
        message = _make("atia_msgs/Range", header, reading.anchor, reading.device, reading.range_m, *optional)
        self._write("/ranges", reading.stamp_ns, message)

    def frame(
        self,
        camera: str,
        frame_id: str,
        stamp_ns: int,
        lens: Lens,
        picture: Picture | None,
        boxes: Boxes | None,
    ) -> None:
        header = _header(stamp_ns, frame_id)
        self._write(f"/{camera}/camera_info", stamp_ns, _camera_info(header, lens))
        if picture is not None:
            data = np.frombuffer(picture.jpeg(), np.uint8)
            image = _make("sensor_msgs/CompressedImage", header, "bgr8; jpeg compressed bgr8", data)
            self._write(f"/{camera}/image_raw/compressed", stamp_ns, image)
        if boxes is not None:
            self._write(f"/{camera}/detections", stamp_ns, _detections(header, boxes))

    def _write(self, topic: str, stamp_ns: int, message: Message) -> None:
        data = types.typestore().serialize_cdr(message, message.__msgtype__)
        self._writer.write(self._connection(topic, message.__msgtype__), stamp_ns, data)

    def _connection(self, topic: str, type_name: str) -> Connection:
        if topic not in self._connections:
            qos = _LATCHED if topic == "/tf_static" else _RELIABLE
            self._connections[topic] = self._writer.add_connection(
                topic, type_name, typestore=types.typestore(), offered_qos_profiles=[qos]
            )
        return self._connections[topic]


def _make(type_name: str, *fields: Any, **named: Any) -> Message:
    return types.typestore().types[type_name.replace("/", "/msg/")](*fields, **named)


def _header(stamp_ns: int, frame_id: str) -> Message:
    return _make("std_msgs/Header", _make("builtin_interfaces/Time", *divmod(stamp_ns, 10**9)), frame_id)


def _camera_info(header: Message, lens: Lens) -> Message:
    return _make(
        "sensor_msgs/CameraInfo",
        header=header,
        height=lens.height,
        width=lens.width,
        distortion_model=lens.model,
        d=np.array(lens.distortion or (0.0,) * 5),
        k=lens.matrix.ravel(),
        r=np.eye(3).ravel(),
        p=np.column_stack([lens.matrix, np.zeros(3)]).ravel(),
        binning_x=0,
        binning_y=0,
        roi=_make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, do_rectify=False),
    )


def _detections(header: Message, boxes: Boxes) -> Message:
    origin = _make(
        "geometry_msgs/Pose",
        _make("geometry_msgs/Point", 0.0, 0.0, 0.0),
        _make("geometry_msgs/Quaternion", 0.0, 0.0, 0.0, 1.0),
    )
    no_pose = _make("geometry_msgs/PoseWithCovariance", origin, np.zeros(36))
    detections = []
    for (left, top, right, bottom), score, name in zip(boxes.xyxy, boxes.scores, boxes.names, strict=True):
        hypothesis = _make("vision_msgs/ObjectHypothesis", name, score)
        result = _make("vision_msgs/ObjectHypothesisWithPose", hypothesis, no_pose)
        centre = _make("vision_msgs/Point2D", (left + right) / 2, (top + bottom) / 2)
        box = _make(
            "vision_msgs/BoundingBox2D", _make("vision_msgs/Pose2D", centre, 0.0), right - left, bottom - top
        )
        detections.append(_make("vision_msgs/Detection2D", header, [result], box, ""))
    return _make("vision_msgs/Detection2DArray", header, detections)
