"""labels.csv: every label of the dataset, for spreadsheets and scripts."""

import csv
from math import isfinite
from pathlib import Path

from atia_core.atomic import replacing
from atia_core.tables import spreadsheet_text
from atia_labeler.dataset.reader import Dataset

LABELS_CSV = "labels.csv"
COLUMNS = (
    "frame", "t", "class", "left", "top", "right", "bottom", "use", "device", "x", "y", "z", "depth",
    "track", "confidence", "activity", "speed", "device_confidence", "other_devices", "filled",
    "recording", "camera", "image",
)  # fmt: skip


def write_labels_csv(dataset: Dataset, path: Path) -> None:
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
                        "",
                        _number(label.speed_mps, 2),
                        _number(label.device_confidence, 3) if label.devices else "",
                        spreadsheet_text("|".join(label.devices[1:])),
                        int(label.filled),
                        *origin,
                    )
                    for label in labels
                )


def _number(value: float, decimals: int) -> str:
    return f"{value:z.{decimals}f}" if isfinite(value) else ""
