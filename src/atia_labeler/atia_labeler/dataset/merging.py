"""Copies runs from one dataset into another, with their images, scans and reviewed labels."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from atia_core.atomic import flush_to_disk
from atia_labeler.dataset import schema
from atia_labeler.dataset.reader import Dataset, Run
from atia_labeler.dataset.writer import DatasetWriter

_FRAMES = "SELECT id FROM frames WHERE run_id = :old_run AND frame > :after"
_OF_FRAMES = f"frame_id IN ({_FRAMES})"
_VOTES = (
    f"label_id IN (SELECT id FROM labels WHERE {_OF_FRAMES}) "
    f"OR segment_id IN (SELECT id FROM segments WHERE {_OF_FRAMES})"
)
# Which rows of each table go along, in an order that satisfies their references.
CARRIED = {
    "frames": f"id IN ({_FRAMES})",
    **dict.fromkeys(("labels", "scans", "segments", "events", "ranges", "unplaced"), _OF_FRAMES),
    "answers": f"id IN (SELECT answer_id FROM votes WHERE {_VOTES})",
    "votes": _VOTES,
}
# Looks are worked out again. A spot check, and what undoes an answer, hold only in their own dataset.
LEFT_BEHIND = ("looks", "changes", "spot_checks")

_NUMBERED = ("frames", "labels", "segments", "answers")
_CHANGED = {
    **{f"{table[:-1]}_id": f"{table[:-1]}_id + :{table}" for table in _NUMBERED},
    "run_id": ":new_run",
    "class_id": "new_class(class_id)",
    "lens_id": "new_lens(lens_id)",
    "proposal": "json_replace(proposal, '$[0]', new_class(json_extract(proposal, '$[0]')))",
    # A drawn track is numbered after its first label.
    "track": f"track + :labels * (track >= {schema.FIRST_DRAWN_TRACK})",
    "image": f"replace(image, '{schema.IMAGES}/' || :old_run || '/', '{schema.IMAGES}/' || :new_run || '/')",
}


def copy_frames(source: Dataset, old: Run, target: DatasetWriter, new: Run) -> int:
    """Those after the last that `new` has: all of them or, after a kill, none. Returns how many."""
    values = {"old_run": old.id, "new_run": new.id, "after": target.span(new).last_index}
    query = f"SELECT image, {_CHANGED['image']} FROM frames WHERE image NOT NULL AND {CARRIED['frames']}"
    for image, its_copy in source.database.execute(query, values):
        _link(source.folder / image, target.folder / its_copy)
    _translate_classes_and_lenses(source, target)
    with target.database:
        target.database.execute("BEGIN IMMEDIATE")  # A reviewer's new box would take one of the ids.
        values |= _shifts(source, target, values)
        copied = {table: _copy_rows(source, target, table, values) for table in CARRIED}
    return copied["frames"]


def _link(image: Path, copy: Path) -> None:
    """An erasure replaces an image and never writes into it, so two datasets may share its bytes."""
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.unlink(missing_ok=True)
    try:
        copy.hardlink_to(image)
    except OSError:  # Another disk.
        flush_to_disk(Path(shutil.copy2(image, copy)))


def _translate_classes_and_lenses(source: Dataset, target: DatasetWriter) -> None:
    target.add_classes(source.classes())
    lenses = source.database.execute("SELECT lens, id FROM lenses").fetchall()
    with target.database:
        target.database.executemany(
            "INSERT OR IGNORE INTO lenses (lens) VALUES (?)", [it[:1] for it in lenses]
        )
    for function, theirs, own in (
        ("new_class", source.classes(), target.classes()),
        ("new_lens", dict(lenses), dict(target.database.execute("SELECT lens, id FROM lenses"))),
    ):
        source.database.create_function(function, 1, {number: own[it] for it, number in theirs.items()}.get)


def _shifts(source: Dataset, target: DatasetWriter, values: Mapping[str, int]) -> dict[str, int]:
    """By table: what puts the ids beyond all that the target has ever used."""
    used = dict(target.database.execute("SELECT name, seq FROM sqlite_sequence"))
    shifts = {}
    for table in _NUMBERED:
        query = f"SELECT ifnull(min(id), 1) - 1 FROM {table} WHERE {CARRIED[table]}"
        shifts[table] = max(used.get(table, 0) - source.database.execute(query, values).fetchone()[0], 0)
    return shifts


def _copy_rows(source: Dataset, target: DatasetWriter, table: str, values: Mapping[str, int]) -> int:
    columns = [name for _, name, *_ in target.database.execute(f"PRAGMA table_info({table})")]
    selected = ", ".join((_CHANGED | {"id": f"id + :{table}"}).get(name, name) for name in columns)
    rows = source.database.execute(
        f"SELECT {selected} FROM {table} WHERE {CARRIED[table]} ORDER BY rowid", values
    )
    return target.database.executemany(
        f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})", rows
    ).rowcount
