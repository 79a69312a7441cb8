"""Reads true labels in MOTChallenge's format."""

import re
from pathlib import Path

from atia_core.tables import Row, read_table
from atia_labeler.dataset.reader import Run
from atia_labeler.evaluation.truth import TrueFrame, TrueObject, Truth, atia_class

# MOT15 has ten columns, and ends them with a position where later years have class and visibility.
COLUMNS = ("frame", "id", "left", "top", "width", "height", "consider", "class", "visibility", "z")
CHALLENGE_CLASSES = {1: "person", 3: "car"}
LEAST_VISIBILITY = 0.25  # MOT also marks people who are all but hidden, whom no detector should be taught.


def read_mot_truth(path: Path, classes: set[str], run: Run, first_frame: int | None) -> Truth:
    first_frame = 1 if first_frame is None else first_frame
    names = _class_names(path.with_name("labels.txt"), classes)
    frames: dict[tuple[int, int], TrueFrame] = {}
    for row in read_table(path, COLUMNS, header=False):
        if not frames and row.text("frame").lower().lstrip("#<").startswith("frame"):
            _check_header(row)
            continue
        index = row.integer("frame") - first_frame
        if index < 0:
            raise row.error(f"frames must count from {first_frame}; if these do not, give --first-frame")
        frames.setdefault((run.id, index), TrueFrame()).objects.append(_true_object(row, names))
    marked = {true.class_name for frame in frames.values() for true in frame.objects if true.scored}
    return Truth(frames, marked, f"MOT; frames numbered from {first_frame}")


def _check_header(row: Row) -> None:
    """Columns go by position, so a table of corners would be scored as if they were sizes."""
    if not re.search(r"width|(?<![a-z])w(?![a-z])", row.text("width").lower()):
        raise row.error(f"not MOT labels, whose columns begin {','.join(COLUMNS[:6])}; give those, or COCO")


def _class_names(labels_file: Path, classes: set[str]) -> dict[int, str]:
    """CVAT and `atia export` list the classes in a file beside the table."""
    if not labels_file.is_file():
        return CHALLENGE_CLASSES
    lines = labels_file.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    return {number: atia_class(line, classes) for number, line in enumerate(lines, start=1)}


def _true_object(row: Row, names: dict[int, str]) -> TrueObject:
    left, top, width, height = (row.number(column) for column in ("left", "top", "width", "height"))
    if width < 0 or height < 0:
        raise row.error("a box is left, top, width, height, and its width or height is negative")
    class_name, visible = "person", True
    if row.optional_number("z") is None and (row.optional_number("class") or -1) > 0:
        class_name = names.get(row.integer("class"), f"class {row.integer('class')}")
        visibility = row.optional_number("visibility")
        visible = visibility is None or not 0 <= visibility < LEAST_VISIBILITY
    identity = row.integer("id")
    return TrueObject(
        class_name=class_name,
        xyxy=(left, top, left + width, top + height),
        identity=identity if identity >= 0 else None,
        scored=visible and row.optional_number("consider") != 0,
    )
