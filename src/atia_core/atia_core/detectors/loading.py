"""Loads a detector by name, importing its library only then."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
    with needing_extra(f"{model}: running it", _EXTRAS[library]):
        if library == "hub":
            from atia_core.detectors.hub import HubDetector

            return HubDetector(model)
        from atia_core.detectors.yolo import YoloDetector

        return YoloDetector(model)


def import_ahead() -> None:
    """Importing torch and Ultralytics holds Python's lock for seconds, which a running node cannot spare."""
    with suppress(ImportError):
        from atia_core.detectors.yolo import finish_importing

        finish_importing()


@contextmanager
def needing_extra(work: str, extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"{work} needs {error.name}, which is not installed: "
            f"run `pip install '.[{extra}]'` in Atia's folder"
        ) from error
