"""Loads a detector by name, importing its library only then."""

import re
from pathlib import Path

from atia_core.detectors.base import Detector
from atia_core.errors import InputError

_EXTRAS = {"ultralytics": "train", "hub": "hub"}
_WEIGHT_SUFFIXES = (".pt", ".pth", ".onnx", ".engine", ".torchscript", ".tflite", ".yaml", "_model")


def library_of(model: str) -> str:
    """`hub` for a Hugging Face folder or an `owner/name`; `ultralytics` for anything else."""
    path = Path(model).expanduser()
    if path.exists():
        return "hub" if (path / "config.json").exists() else "ultralytics"
    is_repository = re.fullmatch(r"\w[\w.-]*/[\w.-]+", model) and not model.endswith(_WEIGHT_SUFFIXES)
    return "hub" if is_repository else "ultralytics"


def load_detector(library: str, model: str) -> Detector:
    try:
        if library == "hub":
            from atia_core.detectors.hub import HubDetector

            return HubDetector(model)
        from atia_core.detectors.yolo import YoloDetector

        return YoloDetector(model)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{model}: running it needs {error.name}, which is not installed: "
            f"run `pip install '.[{_EXTRAS[library]}]'` in Atia's folder"
        ) from error
