"""Prints the tables of docs/training-results.md.

    python benchmarks/training.py SCENES WORK PART...

SCENES holds pets_a, pets_b, tud, kitti_0000 and kitti_0002. Models stay in WORK, and are not trained twice.
The parts are stock, speed, labels, students, counts, loop, transfer and vehicle.
Together they take about an hour.
"""

import math
import os
import subprocess
import sys
import time
from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from statistics import fmean, geometric_mean

import numpy as np
import stock
from measuring import show
from scenes import Row, Scene, read_rows

from atia_core.boxes import Boxes
from atia_core.detectors.loading import load_detector
from atia_labeler.evaluation.detections import Ranking, detect_all

SEEDS = (0, 1, 2)
BANDS_M = (0, 20, 25, 30, 60)
THRESHOLDS = (0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98)
SCENES, WORK = Path(sys.argv[1]), Path(sys.argv[2]).absolute()
PETS_A, PETS_B, TUD, KITTI_0, KITTI_2 = (
    Scene(SCENES / name, WORK) for name in ("pets_a", "pets_b", "tud", "kitti_0000", "kitti_0002")
)


def timed(out: Path, *command: object) -> float:
    """Runs a command that makes `out`, unless that was done before. Returns the seconds that it took."""
    note = out.with_name(f"{out.name}.seconds")
    if not note.exists():
        started_s = time.monotonic()
        subprocess.run([sys.executable, *map(str, command)], check=True, stdout=sys.stderr)
        note.write_text(str(time.monotonic() - started_s))
    return float(note.read_text())


def ap50(weights: Path, scene: Scene = PETS_B, class_name: str = "person") -> float:
    return stock.validate(weights, scene.examples())[class_name][0]


def stock_trainer(name: str, rows: list[list[Row]], threads: int = 0) -> tuple[Path, float]:
    """On every other frame. It must validate once at the end, so it is given two images for that."""
    out, data = WORK / f"stock_{name}", WORK / f"stock_{name}_data"
    examples = [
        replace(it, labels=PETS_A.boxes(own)) for it, own in zip(PETS_A.examples(), rows, strict=True)
    ]
    if not data.exists():
        stock.write_data(data, {0: "person"}, train=examples[::2], val=examples[1:4:2])
    return out / "weights/last.pt", timed(out, stock.__file__, data / "data.yaml", out, threads)


def atia(out: Path, *arguments: object) -> float:
    return timed(out, "-m", "atia", *arguments)


def labelled(recording: Path, *options: object, name: str = "") -> Path:
    out = WORK / f"labels_{recording.name}{name}"
    atia(out, "label", recording, "--out", out, *options)
    return out


def stored(name: str, *scenes_and_rows: tuple[Scene, list[list[Row]]]) -> Path:
    if not (out := WORK / f"labels_{name}").exists():
        for scene, rows in scenes_and_rows:
            scene.store(rows, out)
    return out


def trained(
    dataset: Path, *options: object, model: object = "yolo11n.yaml", name: str = "", px: int = stock.IMAGE_PX
) -> Path:
    out = WORK / f"model_{dataset.name.removeprefix('labels_')}{name}"
    atia(out, "train", dataset, "--model", model, "--image-px", px, "--out", out, *options)
    return out / "best.pt"


def true_boxes(only: Collection[str] = ()) -> Path:
    return stored(f"true{len(only) or ''}", (PETS_A, PETS_A.true_rows(only)))


def from_elsewhere() -> Path:
    return trained(
        stored("elsewhere", (TUD, TUD.true_rows()), (KITTI_0, KITTI_0.true_rows())), "--no-validate"
    )


def found_by(weights: Path, scene: Scene = PETS_B) -> list[Boxes]:
    return detect_all(load_detector("ultralytics", str(weights)), scene.examples(), 0.001)


def part_stock() -> None:
    show("Trained on", "AP50")
    few = PETS_A.few_carriers()
    for name, rows in {"few": PETS_A.true_rows(few), "projected": PETS_A.projected_rows()}.items():
        show(name, ap50(stock_trainer(name, rows)[0]))


def part_speed() -> None:
    """Whole commands, start-up included. Nothing else may run meanwhile."""
    show("Trainer", "Seconds", "AP50", "AP50-95")
    for threads in (0, os.cpu_count()):
        weights, seconds = stock_trainer(f"true_{threads}", PETS_A.true_rows(), threads)
        show(
            f"stock, {threads or 'its own'} threads",
            seconds,
            *stock.validate(weights, PETS_B.examples())["person"],
        )
    for seed in SEEDS:
        weights = trained(true_boxes(), "--seed", seed, name=f"_{seed}")
        show(
            f"atia, seed {seed}", timed(weights.parent), *stock.validate(weights, PETS_B.examples())["person"]
        )


def part_labels() -> None:
    show(
        "Trained on", "AP50 by seed", "Recall in pets_a: carriers", "Others", "In pets_b: carriers", "Others"
    )
    few = PETS_A.few_carriers()
    for dataset, carriers in (
        (labelled(PETS_A.recording()), set(PETS_A.carriers().values())),
        (labelled(PETS_A.recording(only=few)), few),
        (true_boxes(), few),
    ):
        models = [trained(dataset, "--seed", seed, name=f"_{seed}") for seed in SEEDS]
        recalls = []
        for scene in (PETS_A, PETS_B):
            found = [found_by(model, scene) for model in models]
            everyone = {row["id"] for rows in scene.truth for row in rows}
            for ids in (carriers, everyone - carriers):
                own = scene.examples(lambda row, ids=ids: row["seen"] == "clear" and row["id"] in ids)
                recalls.append(100 * fmean(Ranking.of("person", own, it).recall() for it in found))
        show(dataset.name, ", ".join(f"{ap50(model):.1f}" for model in models), *recalls)


def part_counts() -> None:
    """Plain images with no calibration, each tagged with how many carriers are in view."""
    folder, carriers = WORK / "labels_counts", set(PETS_A.carriers().values())
    folder.mkdir(exist_ok=True)
    counts = (sum(row["id"] in carriers for row in rows) for rows in PETS_A.true_rows())
    lines = [
        f"{it.image},person,{count}\n" for it, count in zip(PETS_A.examples(), counts, strict=True) if count
    ]
    (folder / "tags.csv").write_text("".join(["image,class,count\n", *lines]))
    show("counts", *(ap50(trained(folder, "--seed", seed, name=f"_{seed}")) for seed in SEEDS))


def part_students() -> None:
    few, weak = PETS_A.few_carriers(), "weak/detections.csv"
    show(
        "Detector", "AP50", "AP50-95", "Miss rate", *(f"{near} to {far} m" for near, far in pairwise(BANDS_M))
    )
    for name, detections in {"weak": weak, "DETR": "detections.csv"}.items():
        found = [PETS_B.boxes(rows) for rows in PETS_B.by_frame(detections)]
        show(f"{name}, as it is", _plain_ap50(found), "", *_misses(found))
    students = {"from elsewhere, as it is": from_elsewhere()}
    students["true boxes, 100%"] = trained(true_boxes(), "--seed", 0, name="_0")
    students["true boxes, 30%"] = trained(true_boxes(few))
    for share, radio, only in (("100%", "s0", ()), ("30%", "field", few)):
        students[f"Atia, motion, {share}"] = trained(
            labelled(PETS_A.recording(radio, only=only)), "--seed", 0, name="_0"
        )
        students[f"Atia, weak, {share}"] = trained(labelled(PETS_A.recording(radio, weak, only)))
        students[f"projected, {share}"] = trained(
            stored(f"projected{len(only)}", (PETS_A, PETS_A.projected_rows(only)))
        )
    for name, detections in {"weak": weak, "DETR": "detections.csv"}.items():
        students[f"pseudo-labels, {name}"] = trained(
            stored(f"pseudo_{name}", (PETS_A, _at_best(PETS_A, detections)[1]))
        )
    for name, weights in students.items():
        show(name, *stock.validate(weights, PETS_B.examples())["person"], *_misses(found_by(weights)))


def part_loop() -> None:
    """The label error is that of `train` labels, against everyone who is clearly seen."""
    weak, dataset = "weak/detections.csv", WORK / "loop"
    options = ["--start-model", "yolo11n.yaml", "--image-px", stock.IMAGE_PX, "--promote", "auto"]
    atia(dataset, "learn", dataset, PETS_A.recording(detections=weak), *options)
    show("The weak detections at their best threshold", _at_best(PETS_B, weak)[0])
    show("Atia on the weak detections", PETS_B.error_of(labelled(PETS_B.recording(detections=weak))))
    learnt = labelled(PETS_B.recording(), "--model", dataset / "models/0001/best.pt", name="_learnt")
    show("Atia on the model of one round", PETS_B.error_of(learnt))


def part_transfer() -> None:
    show("Model", "Class", "Tested on", "Before", "After")
    before, dataset = from_elsewhere(), labelled(PETS_A.recording())
    for option in ("--keep-classes", "--no-keep-classes"):
        after = trained(dataset, option, model=before, name=f"_tuned{option}")
        for name, scene in (("person", PETS_B), ("car", KITTI_0), ("cyclist", KITTI_0), ("person", TUD)):
            show(
                f"pole, {option}", name, scene.folder.name, *(ap50(it, scene, name) for it in (before, after))
            )


def part_vehicle() -> None:
    """At 640 px, since at 384 most of kitti_0002's cars are under 10 px high."""
    before = trained(stored("kitti_0000", (KITTI_0, KITTI_0.true_rows())), "--no-validate", px=640)
    for name in ("--keep-classes", "--no-keep-classes"):
        dataset = labelled(KITTI_2.recording(detections="detections.csv"))
        after = trained(dataset, name, model=before, name=f"_tuned{name}", px=640)
        held_out = [
            int(row["frame"])
            for row in read_rows(after.with_name("frames.csv"))
            if row["verdict"] == "validation"
        ]
        tests = {
            "the end of kitti_0002": KITTI_2.examples()[min(held_out) :],
            "all of it": KITTI_2.examples(),
            "kitti_0000": KITTI_0.examples(),
        }
        for where, examples in tests.items():
            old, new = (stock.validate(it, examples, 640) for it in (before, after))
            for kind in old:
                show(f"vehicle, {name}", kind, where, old[kind][0], new[kind][0])


def _plain_ap50(found: list[Boxes]) -> float:
    examples = [replace(it, ignore_xyxy=it.ignore_xyxy[:0]) for it in PETS_B.examples()]
    return 100 * Ranking.of("person", examples, found).average_precision()


def _misses(found: list[Boxes]) -> list[float]:
    """The log-average miss rate from 0.01 to 1 false boxes an image, and recall by distance at 0.1."""
    ranking, camera_xy = (
        Ranking.of("person", PETS_B.examples(), found),
        PETS_B.frames[0].world_from_camera[:2, 3],
    )
    false_rates = np.cumsum(~ranking.right) / len(found)
    missed = [
        1 - ranking.right[false_rates <= it].sum() / ranking.objects.sum() for it in np.logspace(-2, 0, 9)
    ]
    least_score, figures = (
        ranking.scores[false_rates <= 0.1].min(initial=1),
        [geometric_mean(np.clip(missed, 1e-4, 1))],
    )
    for near, far in pairwise(BANDS_M):

        def in_band(row: Row, near: float = near, far: float = far) -> bool:
            return (
                row["class"] == "person"
                and near <= math.dist(camera_xy, (float(row["x"]), float(row["y"]))) < far
            )

        band = Ranking.of("person", PETS_B.examples(in_band), found)
        figures.append(band.right[band.scores >= least_score].sum() / band.objects.sum())
    return [100 * float(it) for it in figures]


def _at_best(scene: Scene, detections: str) -> tuple[float, list[list[Row]]]:
    """The people above the threshold that the truth shows to be best, which flatters this baseline."""
    people = [[row for row in rows if row["class"] == "person"] for rows in scene.by_frame(detections)]
    tries = [[[row for row in rows if float(row["score"]) >= it] for rows in people] for it in THRESHOLDS]
    return min(((scene.error(rows), rows) for rows in tries), key=lambda it: it[0])


if __name__ == "__main__":
    for part in sys.argv[3:]:
        globals()[f"part_{part}"]()
