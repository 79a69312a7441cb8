"""Adds runs to a dataset, so that whenever the process dies the dataset is whole."""

import fcntl
import hashlib
import json
import os
import re
import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from atia_core.errors import InputError
from atia_core.pseudonyms import Pseudonyms, default_key_file
from atia_labeler.dataset import schema
from atia_labeler.dataset.catalogue import Catalogue, concealed
from atia_labeler.dataset.handover import LOST, hand_over
from atia_labeler.dataset.reader import Dataset, Run


class DatasetWriter(Dataset):
    """Starts and finishes runs. A `FrameWriter` fills them."""

    def __init__(self, folder: Path, database: sqlite3.Connection, pseudonyms: Pseudonyms) -> None:
        super().__init__(folder, database)
        self._pseudonyms = pseudonyms

    def catalogue(self) -> Catalogue:
        return Catalogue(self.folder, [*self.runs(), *self.runs(drafts=True)], self._pseudonyms)

    def find_run(self, recording: str, camera: str, *, draft: bool = False) -> Run | None:
        key = recording, self._pseudonyms.conceal(camera), draft
        return next(iter(self._runs("(recording, camera, draft) = (?, ?, ?)", *key)), None)

    def check_policy(self, digest: str | None) -> None:
        if digest is None and any(run.settings.get("policy") for run in self.runs()):
            raise InputError(
                f"{self.folder} is kept under a privacy policy, and none was given. Give it, or one that "
                "says `opt_out: []`."
            )

    def start_run(self, recording: str, camera: str, source: str, settings: Mapping[str, Any]) -> Run:
        """Begin afresh. An earlier run of this recording stays in force until the new one is finished."""
        self.check_policy(settings.get("policy", ""))
        camera = self._pseudonyms.conceal(camera)
        source_text = self._pseudonyms.conceal(os.fsencode(source).decode(errors="replace"))
        name = _run_name(Path(source_text).stem, recording, camera)
        settings = concealed(settings, self._pseudonyms)
        return self.add_run(
            Run(0, recording, camera, name, source_text, dict(settings), False, False, {}, {})
        )

    def add_run(self, like: Run) -> Run:
        """The same, for a run of another dataset."""
        key = like.recording, like.camera
        earlier = self.find_run(*key)
        with self.database:
            self.database.execute("DELETE FROM runs WHERE recording = ? AND camera = ? AND draft", key)
            self.database.execute(
                "INSERT INTO runs (recording, camera, name, source, settings, draft) VALUES (?,?,?,?,?,?)",
                (*key, (earlier or like).name, like.source, json.dumps(like.settings), bool(earlier)),
            )
        run = self.find_run(*key, draft=bool(earlier))
        assert run
        return run

    def finish_run(self, run: Run, problems: Mapping[str, int], offsets_m: Mapping[str, float]) -> Run:
        """Mark the run complete. A draft takes the earlier run's place, and its reviewed labels."""
        if run.draft:
            self.video_path(run).unlink(missing_ok=True)
        with self.database:
            self.database.execute("BEGIN IMMEDIATE")  # No answer of a reviewer's may slip in between.
            earlier = self.find_run(run.recording, run.camera) if run.draft else None
            if earlier and (lost := hand_over(self, earlier, run)):
                problems = {**problems, LOST: lost}
            self.database.execute(
                "DELETE FROM runs WHERE recording = ? AND camera = ? AND id != ?",
                (run.recording, run.camera, run.id),
            )
            self.database.execute(
                "UPDATE runs SET draft = 0, complete = 1, problems = ?, offsets_m = ? WHERE id = ?",
                (
                    *(
                        json.dumps(concealed(notes, self._pseudonyms), default=float)
                        for notes in (problems, offsets_m)
                    ),
                    run.id,
                ),
            )
        self.sweep()
        return self._runs("id = ?", run.id)[0]

    def add_classes(self, names: Iterable[str]) -> None:
        with self.database:
            insert_classes(self.database, names)

    def delete_frames(self, run: Run, before_index: float) -> tuple[int, int]:
        """With their labels and images. Returns how many went, and the bytes of their images."""
        with self.database:
            gone = self.database.execute(
                "DELETE FROM frames WHERE run_id = ? AND frame < ? RETURNING image", (run.id, before_index)
            ).fetchall()
        freed_bytes = 0
        for image in (self.folder / name for (name,) in gone if name):
            with suppress(FileNotFoundError):
                freed_bytes += image.stat().st_size
                image.unlink()
        self.sweep()
        return len(gone), freed_bytes

    def sweep(self) -> None:
        """Remove runs that stored nothing, and the images of runs that are gone."""
        with self.database:
            self.database.execute(
                "DELETE FROM runs WHERE NOT EXISTS (SELECT 1 FROM frames WHERE run_id = runs.id)"
            )
        live = {str(run_id) for (run_id,) in self.database.execute("SELECT id FROM runs")}
        for images in (self.folder / schema.IMAGES).glob("*/"):
            if images.name.isdigit() and images.name not in live:
                shutil.rmtree(images)


def insert_classes(database: sqlite3.Connection, names: Iterable[str]) -> None:
    database.executemany(
        "INSERT OR IGNORE INTO classes SELECT count(*), ? FROM classes", [(it,) for it in names]
    )


def check_key_is_outside(key_file: Path | None, dataset: Path) -> None:
    key_file = key_file or default_key_file()
    if key_file.resolve().is_relative_to(dataset.resolve()):
        raise InputError(
            f"the key {key_file} lies inside {dataset}, so whoever gets the dataset could undo its "
            "pseudonyms. Keep the key elsewhere, or choose another folder."
        )


@contextmanager
def write_dataset(folder: Path, pseudonyms: Pseudonyms) -> Iterator[DatasetWriter]:
    """Open or create a dataset as its only writer. A new one that stays empty is removed again."""
    with schema.explaining_faults(folder), ExitStack() as stack:
        stack.enter_context(_claim(folder))
        database = stack.enter_context(closing(schema.connect(folder)))
        if schema.is_blank(database):
            if any(not path.name.startswith(schema.DATABASE) for path in folder.iterdir()):
                raise InputError(
                    f"{folder / schema.DATABASE} is empty. Restore it, or choose another folder."
                )
            stack.callback(_remove_if_empty, folder, database)
            schema.create(database, pseudonyms.fingerprint)
        database.execute("PRAGMA secure_delete = ON")
        database.execute("PRAGMA foreign_keys = ON")
        database.execute("PRAGMA synchronous = NORMAL")  # A power cut may undo the last commit, and no more.
        writer = DatasetWriter(folder, database, pseudonyms)
        writer.check_key(pseudonyms)
        shutil.rmtree(
            folder / schema.PARTS, ignore_errors=True
        )  # No erasure would reach what a kill left there.
        writer.sweep()
        yield writer
        writer.sweep()


@contextmanager
def _claim(folder: Path) -> Iterator[None]:
    """Lock the folder itself: the kernel lets go when the process dies, so no lock is ever stale."""
    if (
        folder.exists()
        and not (folder / schema.DATABASE).is_file()
        and (folder.is_file() or any(folder.iterdir()))
    ):
        raise InputError(f"{folder} exists and is not an Atia dataset. Choose a new or an empty folder.")
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    handle = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(handle)
        raise InputError(
            f"{folder} is being written by another Atia process. Wait for it, or choose another folder."
        ) from None
    try:
        yield
    finally:
        with suppress(OSError):  # Only an empty folder can be removed.
            for path in created:
                path.rmdir()
        os.close(handle)


def _remove_if_empty(folder: Path, database: sqlite3.Connection) -> None:
    if schema.is_blank(database) or not database.execute("SELECT 1 FROM frames").fetchone():
        database.close()
        for content in (schema.IMAGES, schema.BAGS):
            shutil.rmtree(folder / content, ignore_errors=True)
        for path in folder.glob(f"{schema.DATABASE}*"):
            path.unlink()


def _run_name(stem: str, recording: str, camera: str) -> str:
    readable = re.sub(r"[^A-Za-z0-9_-]+", "_", stem)[:60].strip("_-") or "recording"
    return f"{readable}-{hashlib.sha256(f'{recording} {camera}'.encode()).hexdigest()[:8]}"
