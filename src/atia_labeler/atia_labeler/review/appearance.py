"""How the labels look, by DINOv2, by the detector in service, or by their edges and colours."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from atia_core.arrays import Floats, Pixels
from atia_core.detectors.loading import needing_extra
from atia_core.digests import digest_of_file
from atia_core.errors import InputError
from atia_labeler.dataset.reader import Dataset
from atia_labeler.learning.store import Store
from atia_labeler.review.cells import describe_cells
from atia_labeler.review.crops import cut, find_crops
from atia_labeler.review.ledger import open_ledger
from atia_labeler.settings import Appearance

DINOV2 = "facebook/dinov2-small"
PLAIN_CELLS = 5
BATCH = 32


class Source(NamedTuple):
    kind: Appearance
    model: str = ""
    digest: str = ""

    @property
    def name(self) -> str:
        """Looks of one name can be compared."""
        return f"{self.kind} {self.digest}".strip()


def choose_source(wanted: Appearance, dataset: Dataset) -> Source:
    """By itself, it downloads nothing."""
    if wanted == "dinov2" or (wanted == "auto" and find_spec("transformers") and _is_downloaded(DINOV2)):
        with needing_extra("DINOv2", "hub"):
            _require("transformers")
        return Source("dinov2", DINOV2)
    weights = Path(Store(dataset.folder).weights_in_service() or dataset.own_model() or "")
    has_detector = weights.suffix == ".pt" and weights.is_file()
    if wanted == "detector" or (wanted == "auto" and has_detector and find_spec("ultralytics")):
        if not has_detector:
            raise InputError(
                f"{dataset.folder} has no Ultralytics model in service; choose another --appearance"
            )
        with needing_extra("the detector", "train"):
            _require("ultralytics")
        return Source("detector", str(weights), digest_of_file(weights))
    return Source("plain")


def store_looks(folder: Path, source: Source, label_ids: Sequence[int]) -> None:
    """A label whose image cannot be read gets an empty look, so that it is not tried again."""
    embed = _embedder(source)
    with open_ledger(folder) as ledger:
        for start in range(0, len(label_ids), BATCH):
            crops = find_crops(ledger, label_ids[start : start + BATCH])
            cuts = zip(crops, cut(list(crops.values())), strict=True)
            pictures = {label_id: picture for label_id, picture in cuts if picture is not None}
            looks = dict(zip(pictures, embed(list(pictures.values())), strict=True)) if pictures else {}
            with ledger.transaction():
                ledger.database.executemany(
                    "INSERT OR REPLACE INTO looks SELECT id, ?, ? FROM labels WHERE id = ?",
                    [(source.name, _packed(looks[it]) if it in looks else None, it) for it in crops],
                )


def _embedder(source: Source) -> Callable[[Sequence[Pixels]], Floats]:
    if source.kind == "plain":
        return lambda pictures: np.array([describe_cells(it, PLAIN_CELLS).ravel() for it in pictures])
    from atia_labeler.review import embedders

    if source.kind == "dinov2":
        return embedders.dinov2(source.model, offline=_is_downloaded(source.model))
    return embedders.detector(source.model)


def _packed(look: Floats) -> bytes:
    return (look / (np.linalg.norm(look) + 1e-9)).astype("<f2").tobytes()


def _require(module: str) -> None:
    if not find_spec(module):
        raise ModuleNotFoundError(name=module)


def _is_downloaded(name: str) -> bool:
    from huggingface_hub import try_to_load_from_cache

    return isinstance(try_to_load_from_cache(name, "model.safetensors"), str)
