"""Ultralytics' own trainer and validator, to measure Atia's beside.

python benchmarks/stock.py DATA.yaml OUT THREADS     trains; with 0 threads, it chooses by itself
"""

import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import yaml

from atia_labeler.examples import Example

IMAGE_PX = 384
RECIPE = {"imgsz": IMAGE_PX, "epochs": 20, "batch": 8, "nbs": 8, "optimizer": "AdamW", "lr0": 0.002}


def write_data(out: Path, names: Mapping[int, str], **parts: Sequence[Example]) -> Path:
    numbers = {name: number for number, name in names.items()}
    for part, examples in parts.items():
        (out / part).mkdir(parents=True)
        for example in examples:
            (out / part / example.image.name).hardlink_to(example.image)
            known = example.labels[np.isin(example.labels.names, list(numbers))]
            corners = known.xyxy.reshape(-1, 2, 2) / example.size
            rows = zip(known.names, np.hstack([corners.mean(axis=1), np.ptp(corners, axis=1)]), strict=True)
            lines = [f"{numbers[name]} {' '.join(map(str, box))}\n" for name, box in rows]
            (out / part / example.image.name).with_suffix(".txt").write_text("".join(lines))
    (out / "data.yaml").write_text(
        yaml.safe_dump({"train": next(iter(parts)), "val": "val", "names": dict(names)})
    )
    return out / "data.yaml"


def validate(
    weights: Path, examples: Sequence[Example], px: int = IMAGE_PX
) -> dict[str, tuple[float, float]]:
    """Each class's AP50 and AP50-95, in per cent. It knows no ignore regions."""
    model = load(weights)
    with tempfile.TemporaryDirectory(dir=weights.parent) as scratch:
        data = write_data(Path(scratch), model.names, val=examples)
        scores = model.val(data=data, imgsz=px, plots=False, project=scratch).box
    rows = zip(scores.ap_class_index, scores.ap50, scores.ap, strict=True)
    return {model.names[number]: (100 * float(ap50), 100 * float(ap)) for number, ap50, ap in rows}


def load(model: Path | str):
    from atia_core.detectors.quiet_ultralytics import YOLO, ultralytics

    (ultralytics.utils.USER_CONFIG_DIR / "Arial.ttf").touch()  # Or it would be downloaded.
    return YOLO(model)


if __name__ == "__main__":
    import torch

    data, out, threads = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
    os.environ["ULTRALYTICS_SAFE_LOAD"] = "0"
    model = load("yolo11n.yaml")
    if threads:
        model.add_callback("on_train_start", lambda _: torch.set_num_threads(threads))
    model.train(data=data, project=out.parent, name=out.name, exist_ok=True, val=False, plots=False, **RECIPE)
