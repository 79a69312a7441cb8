"""The encoder for rclpy's messages, and the topics on which fusion and the labeler meet."""

from array import array
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from rclpy.qos import DurabilityPolicy, QoSProfile

from atia_core.arrays import Pixels
from atia_core.encoder import Encoder
from atia_core.ros_messages import Message

FINAL_FRAMES = "atia/final_frames"
RUNS = "atia/runs"
MODEL = "atia/model"
MOVING = "atia/moving"
# Latched, so that a labeler which has been restarted finds the frames that it missed: 10 s at 30 frames/s.
FINAL_FRAMES_QOS = QoSProfile(depth=300, durability=DurabilityPolicy.TRANSIENT_LOCAL)
RUNS_QOS = QoSProfile(depth=50, durability=DurabilityPolicy.TRANSIENT_LOCAL)
LATEST_QOS = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


@cache
def message_type(name: str) -> Any:
    package, *_, kind = name.split("/")
    return getattr(import_module(f"{package}.msg"), kind)


def make(type_name: str, **fields: Any) -> Message:
    for name, value in fields.items():
        if type(value) is np.ndarray:  # rclpy would copy, and perhaps check, one element at a time.
            fields[name] = _bytes(value) if value.dtype == np.uint8 else value.tolist()
    return message_type(type_name)(**fields)


def _bytes(values: Pixels) -> "array[int]":
    copy = array("B")
    copy.frombytes(values.data)
    return copy


encode = Encoder(make)
