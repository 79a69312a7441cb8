"""rosbag2's sqlite3 storage."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path

from atia_core.recordings.storage.base import Address, BagFile, Entry, Topic

_MESSAGES = (
    "SELECT rowid, topic_id, timestamp, length(data) FROM messages "
    "WHERE typeof(timestamp) = 'integer' AND typeof(data) = 'blob'"
)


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
            rows = self._database.execute("SELECT id, name, type, serialization_format FROM topics")
            self.topics = {number: Topic(*map(str, topic)) for number, *topic in rows}
            (self.promised,) = self._database.execute(f"SELECT count(topic_id) FROM ({_MESSAGES})").fetchone()
            (page_size,) = self._database.execute("PRAGMA page_size").fetchone()
        except (sqlite3.DatabaseError, UnicodeDecodeError):
            return False
        return self.size % page_size == 0

    def entries(self) -> Iterator[Entry]:
        for row, number, log_ns, size in self._database.execute(_MESSAGES):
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
