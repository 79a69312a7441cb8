"""The MOTChallenge layout: one sequence for each run. Ignore regions are rows that are not "considered"."""

import shutil
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from atia_labeler.dataset.reader import Dataset, Run, StoredFrame


def export_mot(dataset: Dataset, out: Path, frames: Iterator[tuple[Run, StoredFrame]]) -> str:
    for run, pairs in groupby(frames, lambda pair: pair[0]):
        _write_sequence(dataset, run, (stored for _, stored in pairs), out / run.name)
    return ", ".join(
        f"{run.name}/" + ("" if dataset.span(run).images else " (no images)") for run in dataset.runs()
    )


def _write_sequence(dataset: Dataset, run: Run, frames: Iterable[StoredFrame], sequence: Path) -> None:
    class_ids, span = dataset.classes(), dataset.span(run)
    (sequence / "gt").mkdir(parents=True)
    (sequence / "gt" / "labels.txt").write_text("".join(f"{name}\n" for name in class_ids), encoding="utf-8")
    with (sequence / "gt" / "gt.txt").open("w", encoding="utf-8") as table:
        for _, frame, labels, image in frames:
            number = frame.index + 1
            if image:
                (sequence / "img1").mkdir(exist_ok=True)
                shutil.copyfile(image, sequence / "img1" / f"{number:06}.jpg")
            for label in labels:
                left, top, right, bottom = label.xyxy
                box = f"{left:.2f},{top:.2f},{right - left:.2f},{bottom - top:.2f}"
                consider, class_number = int(label.use == "train"), class_ids[label.class_name] + 1
                table.write(f"{number},{label.track},{box},{consider},{class_number},1\n")
    info = {
        "name": run.name,
        "imDir": "img1",
        "frameRate": max(round(span.fps), 1),  # Its readers expect a whole number.
        "seqLength": span.last_index + 1,
        "imWidth": frame.lens.width,
        "imHeight": frame.lens.height,
        "imExt": ".jpg",
    }
    lines = "".join(f"{key}={value}\n" for key, value in info.items())
    (sequence / "seqinfo.ini").write_text(f"[Sequence]\n{lines}", encoding="utf-8")
