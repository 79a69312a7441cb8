"""labels.csv and events.csv: every label and event of the dataset, for spreadsheets and scripts."""

import csv
from contextlib import nullcontext
from math import isfinite
from pathlib import Path

from atia_core.atomic import replacing
from atia_core.locks import locked
from atia_core.tables import spreadsheet_text, write_table
from atia_labeler.dataset.reader import Dataset, Run, StoredEvent

LABELS_CSV = "labels.csv"
COLUMNS = (
    "frame", "t", "class", "left", "top", "right", "bottom", "use", "device", "x", "y", "z", "depth",
    "track", "confidence", "activity", "speed", "device_confidence", "other_devices", "filled",
    "recording", "camera", "image", "heading", "reviewed",
)  # fmt: skip


EVENTS_CSV = "events.csv"
EVENT_COLUMNS = ("recording", "camera", "frame", "t", "kind", "track", "class", "x", "y", "z", "zone")


def write_tables(dataset: Dataset, folder: Path) -> None:
    # A review and a labeler may end together.
    with locked(folder / ".tables.lock") if folder == dataset.folder else nullcontext():
        _write_labels(dataset, folder / LABELS_CSV)
        if events := [event_row(run, stored) for run in dataset.runs() for stored in dataset.events(run)]:
            write_table(folder / EVENTS_CSV, EVENT_COLUMNS, events)
        else:
            (folder / EVENTS_CSV).unlink(missing_ok=True)


def event_row(run: Run, stored: StoredEvent) -> tuple[object, ...]:
    kind, track, class_name, xyz, zone = stored.event
    place = (round(length_m, 3) for length_m in xyz)
    return run.name, run.camera, stored.frame, round(stored.t_s, 6), kind, track, class_name, *place, zone


def _write_labels(dataset: Dataset, path: Path) -> None:
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(COLUMNS)
        for run in dataset.runs():
            for _, frame, labels, image in dataset.frames(run):
                origin = (
                    run.name,
                    spreadsheet_text(run.camera),
                    image.relative_to(dataset.folder) if image else "",
                )
                table.writerows(
                    (
                        frame.index,
                        _number(frame.t_s, 6),
                        spreadsheet_text(label.class_name),
                        *(_number(side_px, 2) for side_px in label.xyxy),
                        label.use,
                        spreadsheet_text(label.devices[0]) if label.devices else "",
                        *(_number(length_m, 3) for length_m in (*label.xyz, label.depth_m)),
                        label.track,
                        _number(label.confidence, 3),
                        label.activity,
                        _number(label.speed_mps, 2),
                        _number(label.device_confidence, 3) if label.devices else "",
                        spreadsheet_text("|".join(label.devices[1:])),
                        int(label.filled),
                        *origin,
                        "" if label.heading_rad is None else _number(label.heading_rad, 3),
                        int(label.reviewed),
                    )
                    for label in labels
                )


def _number(value: float, decimals: int) -> str:
    return f"{value:z.{decimals}f}" if isfinite(value) else ""
