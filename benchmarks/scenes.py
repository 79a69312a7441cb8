"""Scenes with ground truth, as recordings and as datasets for the training benchmarks.

A scene is a recording folder with a truth.csv, weak/detections.csv, and radio/PROFILE/ with anchors.csv,
ranges.csv and carriers.csv. Atia is given the truth only where a benchmark trains on true boxes.
"""

import csv
import shutil
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from atia_core.boxes import Boxes
from atia_core.pseudonyms import Pseudonyms
from atia_core.recordings import open_recording
from atia_core.records import FinalFrame, Frame, Label
from atia_core.registry import Carrier, Registry
from atia_fusion.proposers.radio import RadioProposer
from atia_labeler.dataset.frame_writer import FrameWriter
from atia_labeler.dataset.writer import write_dataset
from atia_labeler.evaluation.detections import Ranking
from atia_labeler.examples import Example
from atia_labeler.settings import LabelerSettings

CORNERS = ("left", "top", "right", "bottom")
Row = dict[str, str]


def read_rows(path: Path) -> list[Row]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@dataclass(frozen=True)
class Scene:
    folder: Path
    work: Path

    @cached_property
    def frames(self) -> list[Frame]:
        with open_recording(self.recording(detections="detections.csv")) as recording:
            return [it.compressed() for it in recording.stream() if isinstance(it, Frame)]

    @cached_property
    def truth(self) -> list[list[Row]]:
        return self.by_frame("truth.csv")

    def by_frame(self, name: str | Path) -> list[list[Row]]:
        rows = defaultdict(list)
        for row in read_rows(self.folder / name):
            rows[int(row["frame"])].append(row)
        return [rows[frame.index] for frame in self.frames]

    def boxes(self, rows: Iterable[Row]) -> Boxes:
        rows, lens = list(rows), self.frames[0].lens
        xyxy = np.array([[float(row[corner]) for corner in CORNERS] for row in rows]).reshape(-1, 4)
        scores = np.array([float(row.get("score", 1)) for row in rows])
        names = np.array([row["class"] for row in rows], dtype=object)
        return Boxes(xyxy.clip(0, [lens.width, lens.height] * 2), scores, names)

    def carriers(self, radio: str = "field") -> dict[str, str]:
        """Each device's object, which is `none` for one that is never in view."""
        return {row["device"]: row["id"] for row in read_rows(self.folder / "radio" / radio / "carriers.csv")}

    def few_carriers(self, share: float = 0.3) -> set[str]:
        people = {row["id"] for rows in self.truth for row in rows if row["class"] == "person"}
        carriers = sorted(people & set(self.carriers().values()))
        return set(np.random.default_rng(0).choice(carriers, round(share * len(people)), replace=False))

    def recording(self, radio: str = "field", detections: str = "", only: Collection[str] = ()) -> Path:
        """What a user would have. `only` are the objects that keep their devices."""
        out = self.work / "_".join([self.folder.name, radio, detections.replace("/", "_"), *sorted(only)])
        if out.exists():
            return out
        out.mkdir(parents=True)
        for name in filter(
            None, ["video.mp4", "camera.yaml", "poses.csv", f"radio/{radio}/anchors.csv", detections]
        ):
            if name != "video.mp4" or (self.folder / name).exists():
                shutil.copyfile(self.folder / name, out / Path(name).name)
        gone = {device for device, it in self.carriers(radio).items() if only and it not in {*only, "none"}}
        lines = (self.folder / "radio" / radio / "ranges.csv").read_text().splitlines(keepends=True)
        (out / "ranges.csv").write_text("".join(line for line in lines if gone.isdisjoint(line.split(","))))
        return out

    def examples(self, wanted: Callable[[Row], bool] = lambda row: row["class"] != "other") -> list[Example]:
        """Each frame with the true boxes that are wanted. The others are ignore regions."""
        examples = []
        for frame, rows in zip(self.frames, self.truth, strict=True):
            image = self.work / f"{self.folder.name}_frames" / f"{frame.index:04}.jpg"
            if not image.exists():
                image.parent.mkdir(exist_ok=True)
                image.write_bytes(frame.picture.jpeg())
            size, others = (frame.lens.width, frame.lens.height), [row for row in rows if not wanted(row)]
            examples.append(Example(image, size, self.boxes(filter(wanted, rows)), self.boxes(others).xyxy))
        return examples

    def error(self, rows_by_frame: list[list[Row]]) -> float:
        """100 - F1, of precision against all people and recall of those who are clearly seen."""
        found = [self.boxes({**row, "score": 1} for row in rows) for rows in rows_by_frame]
        precision = Ranking.of("person", self.examples(), found).right.mean()
        recall = Ranking.of("person", self.examples(lambda row: row["seen"] == "clear"), found).recall()
        return float(100 - 200 * precision * recall / (precision + recall))

    def error_of(self, dataset: Path) -> float:
        """Of its training labels."""
        by_frame = self.by_frame(dataset / "labels.csv")
        return self.error([[row for row in rows if row["use"] == "train"] for rows in by_frame])

    def true_rows(self, only: Collection[str] = ()) -> list[list[Row]]:
        return [
            [row for row in rows if row["class"] != "other" and (not only or row["id"] in only)]
            for rows in self.truth
        ]

    def projected_rows(self, only: Collection[str] = ()) -> list[list[Row]]:
        """The paper's method: each device is trilaterated, and a person's box is drawn there."""
        proposer, found = RadioProposer(Registry()), []
        with open_recording(self.recording("s0", only=only)) as recording:
            for record in recording.stream():
                if isinstance(record, Frame):
                    boxes = proposer.propose(record).xyxy
                    found.append(
                        [dict(zip(CORNERS, box, strict=True)) | {"class": "person"} for box in boxes]
                    )
                else:
                    proposer.hear(record, Carrier(class_name="person"))
        return found

    def store(self, rows_by_frame: list[list[Row]], dataset: Path) -> Path:
        """Adds the scene to a dataset, with these boxes for labels. Those with no `id` are on no track."""
        with write_dataset(dataset, Pseudonyms(bytes(32))) as writer:
            run = writer.start_run(self.folder.name, self.folder.name, self.folder.name, {})
            with FrameWriter(writer, run, LabelerSettings()) as frames:
                for frame, rows in zip(self.frames, rows_by_frame, strict=True):
                    tracks = [int(row.get("id", 1000 * frame.index + at)) for at, row in enumerate(rows)]
                    labels = tuple(
                        Label(row["class"], tuple(box), "train", 1, track, (np.nan,) * 3, np.nan, np.nan)
                        for row, box, track in zip(rows, self.boxes(rows).xyxy, tracks, strict=True)
                        if (box[2:] - box[:2] >= 2).all()
                    )
                    frames.add(FinalFrame(frame, labels, (), ()))
            writer.finish_run(run, {}, {})
        return dataset
