"""Reads a dataset a frame at a time, even while it is being written."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from atia_core.arrays import Floats
from atia_core.errors import InputError
from atia_core.picture import Picture
from atia_core.privacy.veil import Veil
from atia_core.pseudonyms import Pseudonyms
from atia_core.records import Event, FinalFrame, Frame, Label, Range
from atia_labeler.dataset import rows, schema


@dataclass(frozen=True)
class Run:
    """The labelling of one camera of one recording."""

    id: int
    recording: str
    camera: str
    name: str
    """Unique in the dataset, and fit for a file name."""
    source: str
    """Where the recording lay."""
    settings: dict[str, Any]
    draft: bool
    """It replaces an earlier run of the same recording once it is complete, and is hidden until then."""
    complete: bool
    problems: dict[str, int]
    offsets_m: dict[str, float]


class StoredFrame(NamedTuple):
    id: int
    frame: Frame
    """Without its picture."""
    labels: tuple[Label, ...]
    image: Path | None


class StoredEvent(NamedTuple):
    frame: int
    t_s: float
    event: Event


class Span(NamedTuple):
    """The extent of what a run has stored."""

    frames: int
    images: int
    last_index: int
    first_t_s: float
    last_t_s: float

    @property
    def fps(self) -> float:
        duration_s = self.last_t_s - self.first_t_s
        return (self.frames - 1) / duration_s if duration_s > 0 else 1.0


class Dataset:
    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self.folder = folder
        self.database = database

    def check_key(self, pseudonyms: Pseudonyms) -> None:
        if (
            self.database.execute("SELECT key_fingerprint FROM dataset").fetchone()[0]
            != pseudonyms.fingerprint
        ):
            raise InputError(
                f"{self.folder} was made with another key, so the same device would get two pseudonyms. "
                "Give that key as `key_file`, or choose another folder."
            )

    def classes(self) -> dict[str, int]:
        """Each class's id. Ids count from 0, and never change."""
        return dict(self.database.execute("SELECT name, id FROM classes ORDER BY id"))

    def runs(self, *, drafts: bool = False) -> list[Run]:
        return self._runs("draft = ?", drafts)

    def _runs(self, condition: str, *values: object) -> list[Run]:
        found = self.database.execute(
            "SELECT id, recording, camera, name, source, settings, draft, complete, problems, offsets_m "
            f"FROM runs WHERE {condition} ORDER BY id",
            values,
        )
        return [
            Run(id_, recording, camera, name, source, json.loads(settings), bool(draft), bool(complete),
                json.loads(problems), json.loads(offsets_m))
            for id_, recording, camera, name, source, settings, draft, complete, problems, offsets_m in found
        ]  # fmt: skip

    def span(self, run: Run) -> Span:
        found = self.database.execute(
            "SELECT count(*), count(image), ifnull(max(frame), -1), ifnull(min(t_s), 0), ifnull(max(t_s), 0) "
            "FROM frames WHERE run_id = ?",
            (run.id,),
        )
        return Span(*found.fetchone())

    def labels_ever(self) -> int:
        """Of either use, with those that have since been deleted. Ids are never used twice."""
        return self.database.execute("SELECT ifnull(max(id), 0) FROM labels").fetchone()[0]

    def stores_images(self) -> bool:
        """Going by its latest frames, which may be of several cameras."""
        return any(
            image for (image,) in self.database.execute("SELECT image FROM frames ORDER BY id DESC LIMIT 500")
        )

    def own_model(self) -> str | None:
        """What the rig's own configuration runs, going by its latest run."""
        return self.runs()[-1].settings.get("own_model")

    def video_path(self, run: Run) -> Path:
        return self.folder / schema.VIDEOS / f"{run.name}.mp4"

    def bag_path(self, run: Run) -> Path:
        return self.folder / schema.BAGS / run.name

    def frames(self, run: Run, first_index: int = 0, last_index: int = 2**62) -> Iterator[StoredFrame]:
        found = self.database.execute(
            "SELECT frames.id, frame, stamp_ns, t_s, lens, world_from_camera, height_m, image, taken_s, "
            "map_from_world, masked FROM frames JOIN lenses ON lenses.id = lens_id "
            "WHERE run_id = ? AND frame BETWEEN ? AND ? ORDER BY frame",
            (run.id, first_index, last_index),
        )
        labels_query = (
            f"SELECT (SELECT name FROM classes WHERE id = class_id), review IN {schema.SETTLED}, "
            f"{rows.LABEL_COLUMNS} FROM labels WHERE frame_id = ? AND use != 'background' ORDER BY id"
        )
        for (
            frame_id,
            index,
            stamp_ns,
            t_s,
            lens_text,
            pose_text,
            height_m,
            image,
            taken_s,
            map_text,
            masked,
        ) in found:
            frame = Frame(
                *(run.recording, run.camera, index, stamp_ns, t_s),
                *(rows.lens_from(lens_text), rows.pose_from(pose_text), height_m),
                taken_s=taken_s,
                map_from_world=map_text and rows.pose_from(map_text),
                masked=masked,
            )
            labels = self.database.execute(labels_query, (frame_id,))
            yield StoredFrame(
                frame_id, frame, tuple(rows.label_from(*row) for row in labels), image and self.folder / image
            )

    def frame(self, frame_id: int) -> tuple[Run, StoredFrame] | None:
        for run_id, index in self.database.execute(
            "SELECT run_id, frame FROM frames WHERE id = ?", (frame_id,)
        ):
            for run in self._runs("id = ?", run_id):
                return next(((run, stored) for stored in self.frames(run, index, index)), None)
        return None

    def devices_heard(self, run: Run) -> set[str]:
        query = "SELECT DISTINCT device FROM ranges JOIN frames ON frames.id = frame_id WHERE run_id = ?"
        return {device for (device,) in self.database.execute(query, (run.id,))}

    def every_frame(self) -> Iterator[tuple[Run, StoredFrame]]:
        return ((run, stored) for run in self.runs() for stored in self.frames(run))

    def final_frames(self, run: Run) -> Iterator[FinalFrame]:
        """The frames as the engine gave them, with pictures and ranges."""
        for frame_id, frame, labels, image in self.frames(run):
            yield FinalFrame(
                replace(frame, picture=Picture(jpeg=image.read_bytes())) if image else frame,
                labels,
                self.ranges(frame_id),
                tuple(device for (device,) in self._of_frame(frame_id, "device", "unplaced")),
                tuple(
                    rows.event_from(*row) for row in self._of_frame(frame_id, rows.EVENT_COLUMNS, "events")
                ),
            )

    def events(self, run: Run) -> Iterator[StoredEvent]:
        found = self.database.execute(
            f"SELECT frame, t_s, {rows.EVENT_COLUMNS} FROM events CROSS JOIN frames ON frames.id = frame_id "
            "WHERE run_id = ? ORDER BY frame",
            (run.id,),
        )
        return (StoredEvent(index, t_s, rows.event_from(*row)) for index, t_s, *row in found)

    def ranges(self, frame_id: int) -> tuple[Range, ...]:
        return tuple(rows.range_from(*row) for row in self._of_frame(frame_id, rows.RANGE_COLUMNS, "ranges"))

    def _of_frame(self, frame_id: int, columns: str, table: str) -> sqlite3.Cursor:
        query = f"SELECT {columns} FROM {table} WHERE frame_id = ? ORDER BY rowid"
        return self.database.execute(query, (frame_id,))


def veiled_shares(stored: StoredFrame, xyxy: Floats) -> Floats:
    """How much of each box is masked. Where the image cannot tell, all of it may be."""
    if not stored.frame.masked:
        return np.zeros(len(xyxy))
    is_there = stored.image and stored.image.is_file()
    picture = Picture(jpeg=stored.image.read_bytes()) if stored.image and is_there else None
    veil = Veil.found_in(picture, stored.frame.lens)
    return veil.covers(xyxy) if veil else np.ones(len(xyxy))


def check_is_dataset(folder: Path) -> None:
    if not (folder / schema.DATABASE).is_file():
        cause = f"it holds no {schema.DATABASE}" if folder.is_dir() else "there is no such folder"
        raise InputError(f"{folder} is not a dataset: {cause}. Give the --out folder of `atia label`.")


@contextmanager
def open_dataset(folder: Path) -> Iterator[Dataset]:
    """The dataset as it is now: what a writer adds meanwhile stays out of sight."""
    check_is_dataset(folder)
    with schema.explaining_faults(folder), closing(schema.connect(folder)) as database:
        database.execute("BEGIN")
        if schema.is_blank(database) or not database.execute("SELECT 1 FROM frames").fetchone():
            raise InputError(f"{folder} holds no frames yet. Label a recording into it with `atia label`.")
        yield Dataset(folder, database)
