"""Chooses an export by name."""

from collections.abc import Callable, Iterator
from enum import StrEnum
from pathlib import Path

from atia_labeler.dataset.labels_csv import LABELS_CSV, write_labels_csv
from atia_labeler.dataset.reader import Dataset, Run, StoredFrame
from atia_labeler.exports.coco import export_coco
from atia_labeler.exports.folder import export_folder
from atia_labeler.exports.mot import export_mot
from atia_labeler.exports.yolo import export_yolo


class ExportFormat(StrEnum):
    YOLO = "yolo"
    COCO = "coco"
    MOT = "mot"
    CSV = "csv"


def export_dataset(
    dataset: Dataset,
    export_format: ExportFormat,
    out: Path,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> str:
    """Returns a few words on what `out` now holds."""

    def frames() -> Iterator[tuple[Run, StoredFrame]]:
        total = sum(dataset.span(run).frames for run in dataset.runs())
        for done, pair in enumerate(dataset.every_frame()):
            on_progress(done, total)
            yield pair

    with export_folder(out) as draft:
        if export_format == ExportFormat.CSV:
            write_labels_csv(dataset, draft / LABELS_CSV)
            return LABELS_CSV
        export = {"yolo": export_yolo, "coco": export_coco, "mot": export_mot}[export_format]
        return export(dataset, draft, frames())
