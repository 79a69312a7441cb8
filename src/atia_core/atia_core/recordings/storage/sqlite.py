"""rosbag2's sqlite3 storage."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path

from atia_core.recordings.storage.base import Address, BagFile, Entry, Topic


class SqliteFile(BagFile):
    MAGIC = b"SQLite format 3\0"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        # After a power loss the last messages are in the write-ahead log, which `immutable` would pass over.
        # Without locks and shared memory, SQLite reads that log and writes nothing beside the bag.
        has_log = Path(f"{path}-wal").exists()
        options = "mode=ro&vfs=unix-none" if has_log else "immutable=1"
        self._database = sqlite3.connect(
            f"{path.absolute().as_uri()}?{options}", uri=True, check_same_thread=False
        )

    def is_sound(self) -> bool:
        """Visits every row, though not the pages of its data."""
        try:
            self._database.execute("PRAGMA locking_mode = EXCLUSIVE")
            self._database.execute("SELECT max(name) FROM topics").fetchone()
            self._database.execute("SELECT total(length(data)) FROM messages").fetchone()
        except sqlite3.DatabaseError:
            return False
        return self.size % self._database.execute("PRAGMA page_size").fetchone()[0] == 0

    def entries(self) -> Iterator[Entry]:
        for number, *topic in self._database.execute(
            "SELECT id, name, type, serialization_format FROM topics"
        ):
            self.topics[number] = Topic(*topic)
        rows = self._database.execute("SELECT id, topic_id, timestamp, length(data) FROM messages")
        for row, number, log_ns, size in rows:
            self.promised += 1
            if number in self.topics:
                yield Entry(self.topics[number], log_ns, Address(row, size))

    def read(self, address: Address) -> bytes:
        try:
            with self._database.blobopen("messages", "data", address.offset, readonly=True) as blob:
                return blob.read(address.size)
        except sqlite3.DatabaseError:
            return b""  # Counted as corrupt by whoever tries to decode it.

    def close(self) -> None:
        self._database.close()
        super().close()
