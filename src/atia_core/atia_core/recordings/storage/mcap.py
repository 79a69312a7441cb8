"""MCAP, after https://mcap.dev/spec."""

import struct
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path

from atia_core.recordings.storage.base import DAMAGED, Entry, Topic, ros2_type
from atia_core.recordings.storage.chunked import ChunkedFile, Span

_RECORD = struct.Struct("<BQ")  # opcode, length
_MESSAGE = struct.Struct("<HIQQ")  # channel, sequence, log time, publish time
_CHUNK = struct.Struct("<QQQII")  # first and last times, size inflated, CRC, length of the codec's name


class _Op(IntEnum):
    NONE = 0x00  # What a file system leaves where the data never reached the disk.
    FOOTER = 0x02
    SCHEMA = 0x03
    CHANNEL = 0x04
    MESSAGE = 0x05
    CHUNK = 0x06
    STATISTICS = 0x0B


class McapFile(ChunkedFile):
    MAGIC = b"\x89MCAP0\r\n"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._schemas: dict[int, str] = {}

    def _records(self, span: Span) -> Iterator[Entry]:
        offset = span.start
        while offset < span.end:
            op, size = _RECORD.unpack(span.take(offset, _RECORD.size))
            start = offset + _RECORD.size
            offset = start + size
            match op:
                case _Op.MESSAGE if size >= _MESSAGE.size:
                    channel, _, log_ns, _ = _MESSAGE.unpack(span.take(start, _MESSAGE.size))
                    address = span.address(start + _MESSAGE.size, size - _MESSAGE.size)
                    if channel in self.topics:
                        yield Entry(self.topics[channel], log_ns, address)
                    else:
                        self.damage[DAMAGED] += 1
                case _Op.CHUNK:
                    _, _, inflated_size, crc, length = _CHUNK.unpack(span.take(start, _CHUNK.size))
                    codec = span.take(start + _CHUNK.size, length).decode()
                    records = start + _CHUNK.size + length + 8
                    span.require(records)
                    yield from self._chunk(codec, records, max(offset - records, 0), inflated_size, crc)
                case _Op.SCHEMA:
                    self._add_schema(span.take(start, size))
                case _Op.CHANNEL:
                    self._add_channel(span.take(start, size))
                case _Op.STATISTICS:
                    self.promised = int.from_bytes(span.take(start, 8), "little")
                case _Op.FOOTER:
                    self._finished = True
                    return
                case _Op.NONE:
                    raise EOFError

    def _add_schema(self, record: bytes) -> None:
        (name,) = _strings(record, 2, count=1)
        self._schemas[int.from_bytes(record[:2], "little")] = ros2_type(name)

    def _add_channel(self, record: bytes) -> None:
        channel, schema = struct.unpack_from("<HH", record)
        name, encoding = _strings(record, 4, count=2)
        self.topics[channel] = Topic(name, self._schemas.get(schema, ""), encoding)


def _strings(record: bytes, offset: int, count: int) -> Iterator[str]:
    for _ in range(count):
        (length,) = struct.unpack_from("<I", record, offset)
        offset += 4 + length
        yield record[offset - length : offset].decode(errors="replace")
