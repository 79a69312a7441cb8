"""ROS 1 bags of format 2.0."""

import struct
from collections.abc import Iterator
from enum import IntEnum

from atia_core.recordings.storage.base import Entry, Topic, ros2_type
from atia_core.recordings.storage.chunked import ChunkedFile, Span


class _Op(IntEnum):
    MESSAGE = 2
    HEADER = 3
    CHUNK = 5
    CHUNK_INFO = 6
    CONNECTION = 7


class Ros1File(ChunkedFile):
    MAGIC = b"#ROSBAG V2.0\n"

    def _records(self, span: Span) -> Iterator[Entry]:
        offset = span.start
        while offset < span.end:
            header_size = _number(span.take(offset, 4))
            header = _fields(span.take(offset + 4, header_size))
            size = _number(span.take(offset + 4 + header_size, 4))
            start = offset + header_size + 8
            match _number(header["op"]):
                case _Op.MESSAGE:
                    seconds, nanoseconds = struct.unpack("<II", header["time"])
                    topic = self.topics[_number(header["conn"])]
                    yield Entry(topic, seconds * 1_000_000_000 + nanoseconds, span.address(start, size))
                case _Op.CHUNK:
                    size = size or span.end - start  # The size is filled in when the chunk is closed.
                    codec = header["compression"].decode().removesuffix("none")
                    yield from self._chunk(codec, start, size, _number(header["size"]))
                case _Op.CONNECTION:
                    type_name = ros2_type(_fields(span.take(start, size))["type"].decode())
                    self.topics[_number(header["conn"])] = Topic(header["topic"].decode(), type_name, "ros1")
                case _Op.CHUNK_INFO:
                    self.promised += sum(n for _, n in struct.iter_unpack("<II", span.take(start, size)))
                case _Op.HEADER:
                    self._finished = 0 < _number(header["index_pos"]) <= self.size
            offset = start + size


def _number(data: bytes) -> int:
    return int.from_bytes(data, "little")


def _fields(data: bytes) -> dict[str, bytes]:
    fields, offset = {}, 0
    while offset < len(data):
        end = offset + 4 + _number(data[offset : offset + 4])
        name, value = data[offset + 4 : end].split(b"=", 1)
        fields[name.decode()], offset = value, end
    return fields
