"""The files of one bag, read as if they were one."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from pydantic import BaseModel

from atia_core.errors import InputError
from atia_core.limits import check_message_size
from atia_core.recordings.storage.base import CUT_SHORT, Address, BagFile, Entry, Topic
from atia_core.recordings.storage.compression import PIECE_BYTES, ZSTD_MAGIC, inflate, inflate_pieces
from atia_core.recordings.storage.mcap import McapFile
from atia_core.recordings.storage.ros1 import Ros1File
from atia_core.recordings.storage.sqlite import SqliteFile
from atia_core.recordings.storage.sqlite_pages import SqlitePages
from atia_core.yaml_files import load_yaml

_PART = re.compile(r"(?P<bag>.+?)(_(?P<number>\d+))?\.(mcap|db3|bag)(\.zstd|\.active)?")
_KINDS = {McapFile: "MCAP", Ros1File: "ROS 1", SqliteFile: "sqlite3", SqlitePages: "sqlite3"}


class _Information(BaseModel):
    message_count: int = 0
    relative_file_paths: list[str] = []


class _Metadata(BaseModel):
    rosbag2_bagfile_information: _Information


class Parts:
    """The files present decide what is read. metadata.yaml only says how much there should be."""

    def __init__(self, path: Path) -> None:
        self.kind = ""
        self.topics: set[Topic] = set()
        self.problems: Counter[str] = Counter()
        path = path.parent if path.name == "metadata.yaml" else path
        self._metadata = self._read_metadata(path) if path.is_dir() else _Information()
        self.paths = self._find(path) if path.is_dir() else [path]
        self._current: tuple[int, BagFile] | None = None
        self._resources = ExitStack()

    def entries(self) -> Iterator[tuple[int, Entry]]:
        """Each with the number of its part. The topics and problems are complete at the end."""
        count = promised = 0
        for part, path in enumerate(self.paths):
            if path.stat().st_size < 32 and (len(self.paths) > 1 or _PART.fullmatch(path.name)):
                self.problems[CUT_SHORT] += 1
                continue
            file = self._file(part)
            for entry in file.entries():
                count += 1
                yield part, entry
            self.kind = _KINDS[type(file)]
            self.topics.update(file.topics.values())
            self.problems += file.damage
            promised += file.promised
        missing = max(promised, self._metadata.message_count) - count
        self.problems += Counter({"messages that the bag promises but lacks": missing})

    def read(self, part: int, address: Address, limit: int | None = None) -> bytes:
        """A message, or at least its first `limit` bytes."""
        file, size = self._file(part), min(address.size, limit or address.size)
        check_message_size(size)
        data = file.read(address._replace(size=size))
        if data.startswith(ZSTD_MAGIC):  # Each message was compressed by itself.
            return inflate("zstd", data if len(data) == address.size else file.read(address))
        return data

    def close(self) -> None:
        self._current = None
        self._resources.close()

    def _read_metadata(self, folder: Path) -> _Information:
        try:
            return load_yaml(folder / "metadata.yaml", _Metadata).rosbag2_bagfile_information
        except InputError:
            if not any(folder.glob("*.bag")):  # ROS 1 keeps none.
                self.problems["bag without a readable metadata.yaml (its files were read directly)"] = 1
            return _Information()

    def _find(self, folder: Path) -> list[Path]:
        listed = {Path(name).name.removesuffix(".zstd") for name in self._metadata.relative_file_paths}
        bags: dict[str, dict[int, Path]] = {}
        for path in sorted(folder.iterdir()):
            if (part := _PART.fullmatch(path.name)) and path.is_file() and not path.name.startswith("."):
                # A plain file sorts before its compressed copy, which may not have been finished.
                bags.setdefault(part["bag"], {}).setdefault(int(part["number"] or -1), path)
        named = {part["bag"] for part in map(_PART.fullmatch, listed) if part} & bags.keys() or bags.keys()
        if not named:
            raise InputError(
                f"{folder}: not a recording; a bag holds .mcap or .db3 files, "
                "and a recording folder camera.yaml, ranges.csv and video.mp4"
            )
        if len(named) > 1 and not listed:
            raise InputError(f"{folder}: holds several bags ({', '.join(sorted(named))}); name their files")
        paths = [path for bag in sorted(named) for _, path in sorted(bags[bag].items())]
        self.problems += Counter(
            {"files that metadata.yaml lists but the bag lacks": len(listed) - len(paths)}
        )
        return paths

    def _file(self, part: int) -> BagFile:
        """One is open at a time, so that a compressed bag needs room for only one of its files."""
        if self._current is None or self._current[0] != part:
            self.close()
            self._current = part, self._resources.enter_context(closing(self._open(self.paths[part])))
        return self._current[1]

    def _open(self, path: Path) -> BagFile:
        plain = self._decompressed(path) if _magic(path).startswith(ZSTD_MAGIC) else path
        magic = _magic(plain)
        for kind in (McapFile, Ros1File):
            if magic.startswith(kind.MAGIC):
                return kind(plain)
        if magic == SqliteFile.MAGIC:
            database = SqliteFile(plain)
            if database.is_sound():
                return database
            database.close()
            return SqlitePages(plain)
        if len(self.paths) > 1 or (plain != path and not magic):
            return McapFile(plain)  # Which finds no record in it, and reports it as cut short.
        raise InputError(
            f"{path}: not an MCAP, sqlite3 or ROS 1 bag; a video belongs in a recording folder, as video.mp4"
        )

    def _decompressed(self, path: Path) -> Path:
        plain = Path(self._resources.enter_context(tempfile.TemporaryDirectory(prefix="atia-")), path.stem)
        with path.open("rb") as source:
            try:
                with plain.open("wb") as target:
                    target.writelines(inflate_pieces("zstd", iter(lambda: source.read(PIECE_BYTES), b"")))
            except OSError as error:
                raise InputError(
                    f"{path}: cannot decompress it: {error.strerror}; point TMPDIR at a disk with room"
                ) from None
        return plain


def _magic(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(16)
