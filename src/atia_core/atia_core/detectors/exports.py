"""Finds the OpenVINO network of Ultralytics weights, and has it made the first time."""

import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import BaseModel, ValidationError

from atia_core.atomic import flush_to_disk
from atia_core.detectors.cache import cache_folder
from atia_core.digests import digest_of, digest_of_file
from atia_core.errors import InputError
from atia_core.locks import locked

NETWORK, CARD = "network.xml", "card.json"
MOST_KEPT = 8  # A vehicle that goes on learning would otherwise keep every model that it ever ran.
EXPORT_FORMAT = 1


class Card(BaseModel):
    names: list[str] = []
    """Empty for a model that cannot be run this way."""
    side_px: int = 0
    stride_px: int = 0
    quantised_from: str | None = None
    """For an INT8 network, the digest of its weights."""


class Export(NamedTuple):
    network: Path
    card: Card

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls(folder / NETWORK, Card.model_validate_json((folder / CARD).read_bytes()))


def damaged(folder: Path) -> InputError:
    return InputError(
        f"{folder} is damaged, or was copied in part. Delete it, and the weights are used again."
    )


def int8_folder(weights: Path) -> Path:
    return weights.with_suffix(".int8")


def int8_export(weights: Path) -> Export | None:
    """What `atia quantize` left beside these very weights."""
    if not ((folder := int8_folder(weights)) / CARD).exists():
        return None
    try:
        export = Export.read(folder)
    except ValidationError:
        raise damaged(folder) from None
    return export if export.card.quantised_from == digest_of_file(weights) else None


def float_export(weights: Path) -> Export | None:
    """None if they cannot be exported. Running them with torch then shows what is wrong, if anything."""
    name = digest_of([weights.read_bytes(), version("openvino"), EXPORT_FORMAT])
    folder = cache_folder() / "exports" / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with locked(folder.with_name(".lock")):  # Workers that start together wait for one export.
        if not (folder / CARD).exists() and not _export(weights, folder):
            return None
        folder.touch()
        for stale in sorted(folder.parent.glob("[!.]*"), key=lambda it: it.stat().st_mtime)[:-MOST_KEPT]:
            shutil.rmtree(stale)
        export = Export.read(folder)
    return export if export.card.names else None


def _export(weights: Path, folder: Path) -> bool:
    draft = folder.with_name(".draft")
    for leftover in (draft, folder):
        shutil.rmtree(leftover, ignore_errors=True)
    draft.mkdir()
    command = [sys.executable, "-m", "atia_core.detectors.export_job", str(weights.absolute()), str(draft)]
    if subprocess.run(command, capture_output=True, cwd=draft).returncode:
        shutil.rmtree(draft)
        return False
    for file in draft.iterdir():
        flush_to_disk(file)
    draft.rename(folder)
    return True
