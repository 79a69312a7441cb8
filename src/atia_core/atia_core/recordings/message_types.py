"""The message types that Atia reads and writes, for machines without ROS."""

import struct
from collections.abc import Callable
from functools import cache
from importlib.resources import files

from rosbags.interfaces.typing import Typesdict
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from atia_core.errors import InputError
from atia_core.recordings.storage.base import Topic
from atia_core.ros_messages import Message, frame_name

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
TF = "tf2_msgs/msg/TFMessage"
OLD_TF = "tf/msg/tfMessage"
RANGE = "atia_msgs/msg/Range"
DETECTIONS = "vision_msgs/msg/Detection2DArray"

# `rosbags` has no vision_msgs, and bags from before Iron do not define their types. Galactic's differ from
# these in names only.
_DETECTION = "std_msgs/Header header; ObjectHypothesisWithPose[] results; BoundingBox2D bbox"
_VISION_MSGS = {
    "Detection2DArray": "std_msgs/Header header; Detection2D[] detections",
    "Detection2D": f"{_DETECTION}; string id",
    "ObjectHypothesisWithPose": "ObjectHypothesis hypothesis; geometry_msgs/PoseWithCovariance pose",
    "ObjectHypothesis": "string class_id; float64 score",
    "BoundingBox2D": "Pose2D center; float64 size_x; float64 size_y",
    "Pose2D": "Point2D position; float64 theta",
    "Point2D": "float64 x; float64 y",
}
_FOXY_DETECTION = f"{_DETECTION}; sensor_msgs/Image source_img; bool is_tracking; string tracking_id"


@cache
def ros2_types(*, foxy: bool = False) -> Typestore:
    vision = _VISION_MSGS | ({"Detection2D": _FOXY_DETECTION} if foxy else {})
    definitions = {f"vision_msgs/msg/{name}": fields.replace("; ", "\n") for name, fields in vision.items()}
    for file in (files("atia_core.recordings") / "msg").iterdir():
        definitions[f"atia_msgs/msg/{file.name.removesuffix('.msg')}"] = file.read_text(encoding="utf-8")
    types: Typesdict = {}
    for name, definition in definitions.items():
        types |= get_types_from_msg(definition, name)
    store = get_typestore(Stores.ROS2_JAZZY)
    store.register(types)
    return store


@cache
def _ros1_types(type_name: str, definition: str) -> Typestore:
    store = get_typestore(Stores.EMPTY)
    store.register(get_typestore(Stores.ROS1_NOETIC).fielddefs | get_types_from_msg(definition, type_name))
    return store


def deserialize(topic: Topic, data: bytes) -> Message:
    """Raises InputError if the message is corrupt, or not of the type that its topic claims."""
    attempts: list[Callable[[], Message]] = [lambda: ros2_types().deserialize_cdr(data, topic.type)]
    if topic.encoding == "ros1":
        attempts = [lambda: _ros1_types(topic.type, topic.definition).deserialize_ros1(data, topic.type)]
    elif topic.type == DETECTIONS:
        attempts.append(lambda: ros2_types(foxy=True).deserialize_cdr(data, topic.type))
    for attempt in attempts:
        try:
            return attempt()
        except (SerdeError, TypesysError, IndexError, KeyError):
            continue
    raise InputError(f"a message is not a valid {topic.type}")


def peek_header(topic: Topic, data: bytes) -> tuple[int, str]:
    """The stamp and frame that a message begins with. ROS 1 has a counter where CDR has its byte order."""
    order = ">" if topic.encoding == "cdr" and data[1:2] == b"\0" else "<"
    try:
        seconds, nanoseconds, length = struct.unpack_from(f"{order}iII", data, 4)
    except struct.error:
        return 0, ""
    frame = data[16 : 16 + length].rstrip(b"\0").decode(errors="replace")
    return seconds * 1_000_000_000 + nanoseconds, frame_name(frame)
