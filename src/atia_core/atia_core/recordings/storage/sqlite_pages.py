"""A damaged sqlite3 bag, read page by page after https://sqlite.org/fileformat2.html.

SQLite reaches a row through interior pages, which it moves towards the end of the file as a table grows.
A cut therefore hides rows that lie whole before it, and only visiting every leaf finds them.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from atia_core.recordings.storage.base import CUT_SHORT, DAMAGED, Address, BagFile, Entry, Topic

_TABLE_LEAF = b"\x0d"
_INTEGER_BYTES = (0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0)  # By serial type; higher types are blobs and text.


class _Row(NamedTuple):
    number: int
    cell: int
    """Its place in the file."""
    values: list[int | str | bytes | None]


class SqlitePages(BagFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        header = self.file.read(100).ljust(100, b"\0")
        page_size = int.from_bytes(header[16:18])
        self._page_size = page_size if page_size >= 512 else 65536
        self._usable = self._page_size - header[20]
        self._is_cut = self.size < max(int.from_bytes(header[28:32]), 1) * self._page_size

    def entries(self) -> Iterator[Entry]:
        """Pages do not say which table they belong to, but the types of a row's columns do."""
        self.damage[CUT_SHORT if self._is_cut else DAMAGED] = 1
        for row in self._rows():
            match row.values:
                case [None, str(name), str(type_name), str(encoding), *_] if len(encoding) < 16:
                    if not type_name.startswith("ros2"):  # or else it is a message definition
                        self.topics[row.number] = Topic(name, type_name, encoding)
        for row in self._rows():
            match row.values:
                case [None, int(topic), int(log_ns), bytes(data)] if topic in self.topics:
                    yield Entry(self.topics[topic], log_ns, Address(row.cell, len(data)))

    def read(self, address: Address) -> bytes:
        data = self._row(address.offset).values[3]
        assert isinstance(data, bytes)
        return data[: address.size]

    def _rows(self) -> Iterator[_Row]:
        for start in range(self._page_size, self.size, self._page_size):
            with suppress(EOFError):
                header = self._take(start, 8)
                if header.startswith(_TABLE_LEAF):
                    pointers = self._take(start + 8, 2 * int.from_bytes(header[3:5]))
                    for (pointer,) in struct.iter_unpack(">H", pointers):
                        with suppress(EOFError, IndexError, ValueError):
                            yield self._row(start + pointer)

    def _row(self, cell: int) -> _Row:
        self.file.seek(cell)
        head = self.file.read(18)
        size, offset = _varint(head, 0)
        number, offset = _varint(head, offset)
        return _Row(number, cell, _values(self._payload(cell + offset, size)))

    def _payload(self, start: int, size: int) -> bytes:
        """What does not fit in the leaf goes on in a chain of pages, each of which names the next."""
        most, least = self._usable - 35, (self._usable - 12) * 32 // 255 - 23
        if size <= most:
            return self._take(start, size)
        if size > self.size:
            raise EOFError
        local = least + (size - least) % (self._usable - 4)
        local = local if local <= most else least
        leaf = self._take(start, local + 4)
        payload, link = bytearray(leaf[:-4]), leaf[-4:]
        while len(payload) < size:
            wanted = min(size - len(payload), self._usable - 4)
            page = self._take((int.from_bytes(link) - 1) * self._page_size, 4 + wanted)
            link = page[:4]
            payload += page[4:]
        return bytes(payload)

    def _take(self, start: int, size: int) -> bytes:
        if not 0 <= start <= self.size - size:
            raise EOFError
        self.file.seek(start)
        return self.file.read(size)


def _varint(data: bytes, offset: int) -> tuple[int, int]:
    """The value and the offset after it. Sizes and row numbers never need the ninth byte."""
    value = 0
    while True:
        value, offset = value << 7 | data[offset] & 0x7F, offset + 1
        if data[offset - 1] < 0x80:
            return value, offset


def _values(record: bytes) -> list[int | str | bytes | None]:
    header_end, offset = _varint(record, 0)
    start = header_end
    values: list[int | str | bytes | None] = []
    while offset < header_end:
        kind, offset = _varint(record, offset)
        end = start + (_INTEGER_BYTES[kind] if kind < 12 else (kind - 12) // 2)
        field, start = record[start:end], end
        if kind >= 12:
            values.append(field.decode() if kind % 2 else field)
        else:
            values.append({0: None, 8: 0, 9: 1}.get(kind, int.from_bytes(field, signed=True)))
    return values
