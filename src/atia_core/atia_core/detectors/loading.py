"""Loads a detector by name, importing its library only then."""

import ctypes
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from atia_core.detectors.base import Detector
from atia_core.detectors.cache import local_weights
from atia_core.detectors.exports import Export, float_export, int8_export
from atia_core.digests import digest_of, digest_of_file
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


def load_fastest(library: str, model: str, spare_cores: int = 0) -> Detector:
    """For long runs. The first use of Ultralytics weights on a CPU exports them, which takes some seconds."""
    weights = local_weights(model)
    if library != "ultralytics" or weights.suffix != ".pt" or not _runs_compiled():
        return load_detector(library, model)
    plain = None if weights.is_file() else load_detector(library, model)  # That downloads them.
    with suppress(OSError):  # A vehicle's home may be read-only.
        if export := int8_export(weights) or float_export(weights):
            return _compiled(
                export.network,
                digest_of(map(digest_of_file, sorted(export.network.parent.iterdir()))),
                spare_cores,
            )
    return plain or load_detector(library, model)


@lru_cache(1)
def _compiled(network: Path, digest: str, spare_cores: int) -> Detector:
    """Each of many recordings would otherwise compile it again. `digest` tells whether it has changed."""
    from atia_core.detectors.compiled import CompiledDetector

    return CompiledDetector(Export.read(network.parent), spare_cores)


def _runs_compiled() -> bool:
    """A GPU beats any runtime on a CPU. Without its driver there is no need to import torch and ask."""
    if not (find_spec("openvino") and find_spec("ultralytics")):
        return False
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return True
    import torch

    return not torch.cuda.is_available()


def import_ahead() -> None:
    """Importing a runtime holds Python's lock for up to seconds, which a running node cannot spare."""
    with suppress(ImportError):
        if _runs_compiled():
            import_module("atia_core.detectors.compiled")
        else:
            import_module("atia_core.detectors.yolo").finish_importing()


@contextmanager
def needing_extra(work: str, extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"{work} needs {error.name}, which is not installed: "
            f"run `pip install '.[{extra}]'` in Atia's folder"
        ) from error
