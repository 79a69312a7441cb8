"""The layout of a dataset on disk. Any change to it needs a new `FORMAT_VERSION`."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from atia_core.errors import InputError

DATABASE = "atia.sqlite"
IMAGES = "images"
VIDEOS = "videos"
BAGS = "bags"
MODELS = "models"
PARTS = ".parts"  # What workers have labelled, until it is merged.
REPORT = "report.html"
FORMAT_VERSION = 3
APPLICATION_ID = int.from_bytes(b"Atia")
FIRST_DRAWN_TRACK = 1_000_000_000  # A box that a person drew is on a track that no engine will reach.

# A row's `review` is empty until a person touches it, and then one of these:
#   corrected  its class or device was set with its track's, or it was merged or split; it is still to check
#   disputed   those who filter do not agree that it is of its class
#   agreed     they do
#   checked    somebody has answered for it directly
SETTLED = "('agreed', 'checked')"

# AUTOINCREMENT keeps SQLite from using an id twice, so that whatever refers to one stays right.
TABLES = """
CREATE TABLE dataset (key_fingerprint TEXT NOT NULL);
CREATE TABLE classes (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    recording TEXT NOT NULL,
    camera TEXT NOT NULL,
    name TEXT NOT NULL,
    source TEXT NOT NULL,
    settings TEXT NOT NULL,
    draft INTEGER NOT NULL,
    complete INTEGER NOT NULL DEFAULT 0,
    problems TEXT NOT NULL DEFAULT '{}',
    offsets_m TEXT NOT NULL DEFAULT '{}',
    UNIQUE (recording, camera, draft)
);
CREATE TABLE lenses (id INTEGER PRIMARY KEY, lens TEXT NOT NULL UNIQUE);
CREATE TABLE frames (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    frame INTEGER NOT NULL,
    stamp_ns INTEGER NOT NULL,
    t_s REAL NOT NULL,
    lens_id INTEGER NOT NULL REFERENCES lenses,
    world_from_camera TEXT NOT NULL,
    height_m REAL,
    image TEXT,
    taken_s REAL,
    map_from_world TEXT,
    masked REAL NOT NULL,
    stored_s REAL NOT NULL,
    checked INTEGER NOT NULL DEFAULT 0,
    UNIQUE (run_id, frame)
);
CREATE TABLE labels (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    frame_id INTEGER NOT NULL REFERENCES frames ON DELETE CASCADE,
    class_id INTEGER NOT NULL REFERENCES classes,
    left_px REAL NOT NULL, top_px REAL NOT NULL, right_px REAL NOT NULL, bottom_px REAL NOT NULL,
    use TEXT NOT NULL,
    confidence REAL NOT NULL,
    track INTEGER NOT NULL,
    x_m REAL, y_m REAL, z_m REAL, depth_m REAL, speed_mps REAL,
    device TEXT,
    other_devices TEXT,
    device_confidence REAL NOT NULL,
    filled INTEGER NOT NULL,
    activity TEXT NOT NULL,
    heading_rad REAL, length_m REAL, width_m REAL, height_m REAL,
    review TEXT NOT NULL DEFAULT '',
    device_checked INTEGER NOT NULL DEFAULT 0,
    proposal TEXT
);
CREATE TABLE looks (
    label_id INTEGER PRIMARY KEY REFERENCES labels ON DELETE CASCADE,
    source TEXT NOT NULL,
    look BLOB
);
CREATE TABLE scans (frame_id INTEGER PRIMARY KEY REFERENCES frames ON DELETE CASCADE, points BLOB NOT NULL);
CREATE TABLE segments (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    frame_id INTEGER NOT NULL REFERENCES frames ON DELETE CASCADE,
    label_id INTEGER REFERENCES labels ON DELETE SET NULL,
    class_id INTEGER REFERENCES classes,
    use TEXT NOT NULL DEFAULT 'ignore',
    review TEXT NOT NULL DEFAULT '',
    shape BLOB NOT NULL,
    members BLOB NOT NULL
);
CREATE TABLE answers (id INTEGER PRIMARY KEY AUTOINCREMENT, reviewer TEXT NOT NULL, given_s REAL NOT NULL);
CREATE TABLE changes (
    answer_id INTEGER NOT NULL REFERENCES answers ON DELETE CASCADE,
    frame_id INTEGER NOT NULL REFERENCES frames ON DELETE CASCADE,
    of_table TEXT NOT NULL,
    row_id INTEGER NOT NULL,
    before TEXT,
    PRIMARY KEY (of_table, row_id, answer_id)
) WITHOUT ROWID;
CREATE TABLE votes (
    answer_id INTEGER PRIMARY KEY REFERENCES answers ON DELETE CASCADE,
    label_id INTEGER REFERENCES labels ON DELETE CASCADE,
    segment_id INTEGER REFERENCES segments ON DELETE CASCADE,
    class_id INTEGER NOT NULL REFERENCES classes,
    vote INTEGER NOT NULL
);
CREATE TABLE spot_checks (
    answer_id INTEGER PRIMARY KEY REFERENCES answers ON DELETE CASCADE,
    series INTEGER NOT NULL,
    is_right INTEGER NOT NULL
);
CREATE TABLE events (
    frame_id INTEGER NOT NULL REFERENCES frames ON DELETE CASCADE,
    kind TEXT NOT NULL,
    track INTEGER NOT NULL,
    class_name TEXT NOT NULL,
    x_m REAL NOT NULL, y_m REAL NOT NULL, z_m REAL NOT NULL,
    zone TEXT NOT NULL
);
CREATE TABLE ranges (
    frame_id INTEGER NOT NULL REFERENCES frames ON DELETE CASCADE,
    stamp_ns INTEGER NOT NULL,
    anchor TEXT NOT NULL,
    device TEXT NOT NULL,
    range_m REAL NOT NULL,
    anchor_x_m REAL NOT NULL, anchor_y_m REAL NOT NULL, anchor_z_m REAL NOT NULL,
    rssi_dbm REAL,
    std_m REAL
);
CREATE TABLE unplaced (frame_id INTEGER NOT NULL REFERENCES frames ON DELETE CASCADE, device TEXT NOT NULL);
CREATE INDEX frames_by_age ON frames (stored_s);
CREATE INDEX events_by_frame ON events (frame_id);
CREATE INDEX labels_by_frame ON labels (frame_id);
CREATE INDEX segments_by_frame ON segments (frame_id);
CREATE INDEX segments_by_label ON segments (label_id);
CREATE INDEX answers_by_reviewer ON answers (reviewer);
CREATE INDEX changes_by_answer ON changes (answer_id);
CREATE INDEX changes_by_frame ON changes (frame_id);
CREATE INDEX votes_by_label ON votes (label_id);
CREATE INDEX votes_by_segment ON votes (segment_id);
CREATE INDEX ranges_by_frame ON ranges (frame_id);
CREATE INDEX unplaced_by_frame ON unplaced (frame_id);
"""


class StorageFault(InputError):
    """The disk or the file is at fault, and not what was asked."""


def connect(folder: Path, *, any_thread: bool = False) -> sqlite3.Connection:
    """Open the database, which may still be blank, and refuse one that this version does not know."""
    path = folder / DATABASE
    # SQLite cannot make its shared-memory file on a read-only disk, and needs none there.
    database = sqlite3.connect(
        path.resolve().as_uri() + ("" if os.access(folder, os.W_OK) else "?immutable=1"),
        uri=True,
        timeout=30,
        check_same_thread=not any_thread,
    )
    try:
        if is_blank(database):
            return database
        if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise InputError(f"{path} is not an Atia database. Choose another folder.")
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise InputError(
                f"{folder} is a dataset of format {version}, and this Atia reads up to "
                f"format {FORMAT_VERSION}. Upgrade Atia."
            )
        if version < FORMAT_VERSION:
            raise InputError(
                f"{folder} has a format that was never released. Label its recordings or bags again."
            )
        return database
    except BaseException:
        database.close()
        raise


def is_blank(database: sqlite3.Connection) -> bool:
    return database.execute("SELECT 1 FROM sqlite_master").fetchone() is None


def create(database: sqlite3.Connection, key_fingerprint: str) -> None:
    """In one transaction, so that a kill leaves either a dataset or a blank database."""
    database.execute("PRAGMA journal_mode = WAL")  # Readers and the writer do not wait for each other.
    with database:
        database.executescript(f"BEGIN; {TABLES}")
        database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        database.execute("INSERT INTO dataset VALUES (?)", (key_fingerprint,))


@contextmanager
def explaining_faults(folder: Path) -> Iterator[None]:
    """Word SQLite's complaints about the disk or the file for the user. Faults in our SQL pass through."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            remedy = "Restore it from a copy, or label the recordings into a new folder."
        elif code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            remedy = "What was stored is safe. Free some space, then run the same command again."
        elif code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_BUSY):
            remedy = "Check its permissions, and close other programs that have it open."
        else:
            raise
        raise StorageFault(f"{folder / DATABASE}: {error}. {remedy}") from None
