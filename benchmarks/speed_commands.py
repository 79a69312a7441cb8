"""Every command, whole, on a scene and on the same scene ten times over."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import speed_pipeline
from measuring import atia, show
from repeats import repeated
from scenes import Scene, read_rows

LAPS = (1, 10)
FORMATS = ("yolo", "coco", "mot", "kitti", "csv", "actions", "market", "heads")
POLE = Path(__file__).parents[1] / "launch/examples/pole_rig.yaml"


def jobs(scene: Scene, laps: int, weights: Path, out: Path) -> Iterator[tuple[str, tuple[object, ...]]]:
    """A job's output may be the next one's input."""
    folder, bag, dataset = (
        repeated(scene.recording(detections="detections.csv"), laps),
        out / "bag",
        out / "dataset",
    )
    carriers = [device for device, it in scene.carriers().items() if it != "none"]
    (masking := out / "masking.yaml").write_text(f"opt_out: [{carriers[0]}]")
    consents = ", ".join(f"{{device: {it}, to: [reid, faces]}}" for it in carriers)
    (consent := out / "consent.yaml").write_text(f"opt_in: [{consents}]")
    (expiry := out / "expiry.yaml").write_text("keep_days: 0.00001")
    readings = (abs(float(row["range_m"])) for row in read_rows(folder / "ranges.csv"))
    (log := out / "dwm1001.log").write_text(
        "".join(f"DIST,1,AN0,1151,0.00,0.00,0.00,{it:.2f}\n" for it in readings)
    )

    yield "`inspect` a folder", ("inspect", folder)
    yield "`convert`", ("convert", folder, bag)
    yield "`inspect` a bag", ("inspect", bag)
    yield "`label` a bag, stored boxes", ("label", bag, "--out", dataset)
    yield "`label` a folder, `motion`", ("label", folder, "--out", out / "motion", "--proposer", "motion")
    yield "`label`, a model", ("label", folder, "--out", out / "model", "--model", weights)
    yield "`label`, stored boxes, an opt-out", ("label", bag, "--out", out / "masked", "--policy", masking)
    yield "`label --video`, labelled already", ("label", bag, "--out", dataset, "--video")
    yield "`merge`", ("merge", dataset, "--out", out / "merged")
    for name in FORMATS:
        yield (
            f"`export`, `{name}`",
            ("export", dataset, "--format", name, "--out", out / name, "--policy", consent),
        )
    yield "`evaluate`", ("evaluate", dataset, "--truth", out / "coco/annotations.json")
    yield "`report`", ("report", dataset)
    yield "`train`, 20 steps", ("train", dataset, "--model", weights, "--steps", 20, "--out", out / "trained")
    yield "`learn`, 20 steps", ("learn", out / "model", "--steps", 20)
    yield "`promote`", ("promote", dataset, out / "trained", "--force")
    yield "`quantize`", ("quantize", out / "motion", "--model", shutil.copyfile(weights, out / "copy.pt"))
    yield "`import`", ("import", out / "merged", out / "coco/annotations.json", "--confirm-all")
    yield "`freeze`", ("freeze", out / "merged")
    yield "`forget`", ("forget", carriers[0], out / "merged")
    yield "`expire`", ("expire", out / "merged", "--policy", expiry)
    yield "`ranges`, a saved log", ("ranges", log, "--out", out / "ranges.csv")
    yield (
        "`locate`",
        ("locate", folder / "ranges.csv", "--anchors", folder / "anchors.csv", "--out", out / "t.csv"),
    )
    yield "`calibrate`", ("calibrate", folder, "--out", out / "rig.yaml")
    side_m = 20 * laps**0.5
    yield (
        "`plan`, by area",
        ("plan", POLE, "--out", out / "plan.png", "--area", 0, -side_m, 2 * side_m, side_m),
    )


def commands(home: Scene, _: Scene) -> None:
    weights, out = speed_pipeline.trained(home, *speed_pipeline.MODELS[1]), home.work / "commands"
    shutil.rmtree(out, ignore_errors=True)
    atia("label", home.recording(), "--out", out / "exporting", "--model", weights)
    show("Command", *(f"{laps * len(home.frames):,} frames" for laps in LAPS))
    for words in (["--help"], ["label", "--help"]):
        show(f"`{' '.join(words)}`", min(atia(*words) for _ in range(5)), "")
    show("`demo`", atia("demo", "--out", out / "demo"), "")
    for laps in LAPS:
        (out / str(laps)).mkdir()
    for sizes in zip(*(jobs(home, laps, weights, out / str(laps)) for laps in LAPS), strict=True):
        show(sizes[0][0], *(atia(*arguments) for _, arguments in sizes))
