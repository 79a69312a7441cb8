"""Files that hold records, some of which are chunks of further records: MCAP and ROS 1 bags."""

import struct
import zlib
from abc import abstractmethod
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, NamedTuple

from atia_core.errors import InputError
from atia_core.limits import check_message_size
from atia_core.recordings.storage.base import CUT_SHORT, DAMAGED, Address, BagFile, Entry
from atia_core.recordings.storage.compression import CODECS, inflate


class Span(NamedTuple):
    """A run of records, in the file itself or in a chunk that was decompressed."""

    stream: BinaryIO
    start: int
    end: int
    chunk: tuple[str, int, int] = ("", 0, 0)

    def take(self, offset: int, size: int) -> bytes:
        self.require(offset + size)
        check_message_size(size)
        self.stream.seek(offset)
        return self.stream.read(size)

    def address(self, offset: int, size: int) -> Address:
        self.require(offset + size)
        return Address(offset, size, *self.chunk)

    def require(self, end: int) -> None:
        if end > self.end:
            raise EOFError


class ChunkedFile(BagFile):
    MAGIC: bytes

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._finished = False
        self._inflated: tuple[tuple[str, int, int], bytes] = (("", 0, 0), b"")

    @abstractmethod
    def _records(self, span: Span) -> Iterator[Entry]:
        """Sets `_finished` on finding what a recorder writes when it closes the file."""

    def entries(self) -> Iterator[Entry]:
        yield from self._until_flaw(Span(self.file, len(self.MAGIC), self.size))
        if not self._finished:
            # The cut itself broke off the last chunk and the file around it.
            self.damage[DAMAGED] = max(self.damage[DAMAGED] - 2, 0)
            self.damage[CUT_SHORT] = 1

    def read(self, address: Address) -> bytes:
        if address.codec:
            return self._inflate(address[2:])[address.offset : address.offset + address.size]
        self.file.seek(address.offset)
        return self.file.read(address.size)

    def _chunk(self, codec: str, offset: int, size: int, inflated_size: int, crc: int = 0) -> Iterator[Entry]:
        is_cut = offset + size >= self.size
        size = min(size, self.size - offset)
        if not codec:
            return self._until_flaw(Span(self.file, offset, offset + size))
        if codec not in CODECS:
            if not codec.isalnum():
                raise ValueError(codec)
            raise InputError(f"{self.path}: its compression {codec!r} is none of {', '.join(CODECS)}")
        data = self._inflate((codec, offset, size))
        # What precedes a cut is sound, but one wrong byte garbles a compressed chunk anywhere.
        if not is_cut and (len(data) != inflated_size or crc not in (0, zlib.crc32(data))):
            self.damage[DAMAGED] += 1
            return iter(())
        return self._until_flaw(Span(BytesIO(data), 0, len(data), (codec, offset, size)))

    def _until_flaw(self, span: Span) -> Iterator[Entry]:
        try:
            yield from self._records(span)
        except (EOFError, KeyError, ValueError, struct.error):
            self.damage[DAMAGED] += 1

    def _inflate(self, chunk: tuple[str, int, int]) -> bytes:
        if self._inflated[0] != chunk:
            codec, offset, size = chunk
            check_message_size(size)
            self.file.seek(offset)
            self._inflated = chunk, inflate(codec, self.file.read(size))
        return self._inflated[1]
