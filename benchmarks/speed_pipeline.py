"""From video to labels, beside Ultralytics' `track()` with the same weights, cores and video."""

import shutil
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from measuring import atia, measure, show
from repeats import repeated
from scenes import Scene

MODELS = (("yolo26n.yaml", 640), ("yolo11n.yaml", 384))
ROUNDS, LAPS = 3, 10
STOCK_FRAMES = 150
STOCK = Path(__file__).with_name("stock_track.py")


def trained(scene: Scene, architecture: str, px: int) -> Path:
    """On Atia's own labels of the scene, with no model and no human label."""
    dataset, out = scene.work / f"labels_{scene.folder.name}", scene.work / f"model_{px}"
    atia("label", scene.recording(), "--out", dataset)
    if not out.exists():
        atia("train", dataset, "--model", architecture, "--image-px", px, "--out", out)
    return out / "best.pt"


def quantised(scene: Scene, weights: Path) -> Path:
    if not (copy := weights.with_name("quantised.pt")).exists():
        shutil.copyfile(weights, copy)
        print(
            atia("quantize", scene.work / f"labels_{scene.folder.name}", "--model", copy).said,
            file=sys.stderr,
        )
    return copy


def stock_exports(scene: Scene, weights: Path, px: int) -> dict[str, Path]:
    """Each at the video's own shape, which is faster than the square that an export has by default."""
    import stock

    import atia_core.detectors.quiet_openvino  # noqa: F401

    exports = {
        name: weights.with_name(f"best{infix}_openvino_model")
        for name, infix in (("float", ""), ("INT8", "_int8"))
    }
    if not all(path.exists() for path in exports.values()):
        with TemporaryDirectory(dir=scene.work) as scratch:
            data = stock.write_data(Path(scratch), {0: "person"}, val=scene.examples()[::5])
            for options in ({}, {"quantize": 8, "data": data}):
                stock.load(weights).export(format="openvino", imgsz=(px * 3 // 4, px), **options)
    return exports


def pipeline(home: Scene, unseen: Scene) -> None:
    for architecture, px in MODELS:
        weights = trained(home, architecture, px)
        exports, int8 = stock_exports(home, weights, px), quantised(home, weights)
        theirs = {
            "`track()` as it comes": (weights,),
            **{f"`track()` on OpenVINO, {name}": (path,) for name, path in exports.items()},
            "The same, with ByteTrack": (exports["INT8"], "bytetrack.yaml"),
        }
        ours = {
            "`atia label --no-key-frames`": ("--model", weights, "--no-key-frames"),
            "`atia label`": ("--model", weights),
            "The same, after `atia quantize`": ("--model", int8),
        }
        print(f"\n{architecture} at {px} px")
        _race(unseen, theirs, ours)


def _race(scene: Scene, theirs: dict[str, tuple], ours: dict[str, tuple]) -> None:
    """They take turns, since a machine's speed wanders. Start-up is what a longer video does not add to."""
    short, long = scene.recording(), repeated(scene.recording(), LAPS)
    out, frames = scene.work / "raced", len(scene.frames)
    rates, peaks, notes = ({name: [] for name in theirs | ours} for _ in range(3))

    def label(recording: Path, options: tuple):
        shutil.rmtree(out, ignore_errors=True)
        return atia("label", recording, "--out", out, *options)

    label(short, next(iter(ours.values())))  # The first run exports the model.
    for round_ in range(ROUNDS):
        for name, (model, *tracker) in theirs.items():
            cost = measure(sys.executable, STOCK, model, long / "video.mp4", STOCK_FRAMES, *tracker)
            rates[name].append(float(cost.said.split()[-1]))
            peaks[name].append(cost.megabytes)
        for name, options in ours.items():
            if round_ == 0 or "--no-key-frames" not in options:
                brief = label(short, options)
                error, cost = scene.error_of(out), label(long, options)
                notes[name] = [LAPS * frames / cost.seconds, error]
                rates[name].append((LAPS - 1) * frames / (cost.seconds - brief.seconds))
                peaks[name].append(cost.megabytes)
    show("Pipeline", "Frames/s", "Each round", "Peak MB", "With start-up", "Label error")
    for name, own in rates.items():
        show(name, median(own), ", ".join(f"{it:.0f}" for it in own), round(max(peaks[name])), *notes[name])
