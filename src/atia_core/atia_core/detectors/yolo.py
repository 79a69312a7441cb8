"""Runs an Ultralytics model, on the GPU where there is one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import Lock

import numpy as np
import torch

from atia_core.arrays import Pixels
from atia_core.boxes import Boxes
from atia_core.detectors.cache import local_weights
from atia_core.detectors.quiet_ultralytics import PUBLISHED_WEIGHTS, YOLO
from atia_core.errors import InputError


class YoloDetector:
    runtime = "Ultralytics"

    def __init__(self, model: str) -> None:
        weights = weights_file(model)
        with explaining_load_faults(model):
            self._model = YOLO(weights)
            _warm_up(self._model)  # Exports load only now.
        if self._model.task not in ("detect", "segment", "pose"):
            raise InputError(
                f"{model}: a model for the task `{self._model.task}` gives no boxes: use a detector"
            )
        self._names = np.array([name.lower() for _, name in sorted(self._model.names.items())], dtype=object)
        self.device: str = self._model.predictor.device.type
        self._is_flexible = weights.suffix == ".pt"  # An export's batch and image sizes are usually fixed.
        self._own_px, self._lock = self._model.predictor.args.imgsz, Lock()

    def detect(self, images: Sequence[Pixels], least_score: float, side_px: int | None = None) -> list[Boxes]:
        options = {"conf": least_score, "imgsz": side_px if side_px and self._is_flexible else self._own_px}
        found = []
        for batch in [list(images)] if self._is_flexible else images:
            with self._lock:
                results = self._model.predict(batch, verbose=False, **options)
            for rows in (result.boxes.data.double().cpu().numpy() for result in results):
                found.append(Boxes(rows[:, :4], rows[:, 4], self._names[rows[:, 5].astype(int)]))
        return found


def finish_importing() -> None:
    """Ultralytics imports much of what it needs only at its first prediction."""
    _warm_up(YOLO("yolo11n.yaml"), imgsz=64)


def _warm_up(model: YOLO, **options: int) -> None:
    threads = torch.get_num_threads()
    try:
        model.predict(np.zeros((64, 64, 3), np.uint8), verbose=False, **options)
    finally:
        torch.set_num_threads(threads)  # Choosing the CPU gives up one core, and all beyond eight.


@contextmanager
def explaining_load_faults(model: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except ConnectionError as error:
        raise InputError(
            f"{model}: the download failed. Fetch it from github.com/ultralytics/assets/releases "
            f"and put it in {weights_file(model).parent}, or give its path as the model"
        ) from error
    except Exception as error:  # Each format's loader raises errors of its own.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{model}: Ultralytics cannot load it: {cause}") from error


def weights_file(model: str) -> Path:
    """Ultralytics downloads published weights to the path that it is given."""
    if (path := local_weights(model)).exists() or model in PUBLISHED_WEIGHTS:
        return path
    raise InputError(
        f"{model}: no such file, and no weights that Ultralytics publishes: "
        "give the model as a path, a name such as yolo26n.pt, or a Hugging Face owner/name"
    )
