"""Makes an INT8 network from a dataset's frames, and keeps it only if it is as good and faster."""

import logging
import shutil
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from statistics import fmean, median

import numpy as np

from atia_core.arrays import Pixels
from atia_core.detectors.compiled import CompiledDetector, letterbox
from atia_core.detectors.exports import CARD, NETWORK, Export, float_export, int8_folder
from atia_core.detectors.quiet_openvino import openvino
from atia_core.digests import digest_of_file
from atia_core.errors import InputError
from atia_labeler.evaluation.detections import LEAST_SCORE, Ranking, detect_all
from atia_labeler.examples import Example

CALIBRATION_FRAMES = 64
LEAST_LABELS = 50  # With fewer, one box would decide the check.
LEAST_AP50 = 0.2  # A model that finds less here has no accuracy to lose, and so would always pass.
MOST_LOSS = 0.01  # Of AP50 and of recall.
LEAST_GAIN = 1.1
TIMED_FRAMES = 20


@dataclass(frozen=True)
class Trial:
    ap50: float
    recall: float
    frame_s: float


@dataclass(frozen=True)
class Check:
    labels: int
    before: Trial
    after: Trial

    @property
    def objection(self) -> str | None:
        before, after = self.before, self.after
        if before.ap50 < LEAST_AP50:
            return "the model finds too little in these frames for a loss to show"
        if max(before.ap50 - after.ap50, before.recall - after.recall) > MOST_LOSS:
            return f"it loses more than {100 * MOST_LOSS:g} point of accuracy"
        return "it is no faster on this machine" if before.frame_s < LEAST_GAIN * after.frame_s else None


def quantise(weights: Path, calibration: Sequence[Example], validation: Sequence[Example]) -> Check:
    """The two sets must not share frames. Whatever the verdict, it replaces an earlier INT8 network."""
    if not (exact := float_export(weights)):
        raise InputError(f"{weights} cannot be exported. It takes the .pt file of an Ultralytics detector.")
    if (labels := sum(len(it.labels) for it in validation)) < LEAST_LABELS or not calibration:
        raise InputError(
            f"the check takes {LEAST_LABELS} held-out labels, and there are {labels}. Label more."
        )
    folder = int8_folder(weights)
    if folder.exists() and not (folder / CARD).exists():
        raise InputError(f"{folder} is in the way, and is not Atia's. Move it.")
    draft = folder.with_name(f".draft-{folder.name}")
    draft.mkdir(exist_ok=True)
    try:
        openvino.save_model(_calibrated(exact, calibration), draft / NETWORK, False)
        card = exact.card.model_copy(update={"quantised_from": digest_of_file(weights)})
        (draft / CARD).write_text(card.model_dump_json())
        check = Check(labels, *_trials([exact, Export.read(draft)], validation))
        shutil.rmtree(folder, ignore_errors=True)
        if not check.objection:
            draft.rename(folder)
        return check
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _calibrated(export: Export, examples: Sequence[Example]) -> openvino.Model:
    network, card = openvino.Core().read_model(export.network), export.card
    chosen = np.unique(np.linspace(0, len(examples) - 1, CALIBRATION_FRAMES).astype(int))
    images = [letterbox(examples[at].pixels(), card.side_px, card.stride_px)[0][None] for at in chosen]
    # The head joins pixels and scores in one tensor, which eight bits cannot hold both of.
    operations = [(it.get_friendly_name(), it.get_type_name()) for it in network.get_ordered_ops()]
    head = [name for name, kind in operations if kind == "Sigmoid"][-1].partition("/")[0]
    exact = [
        name for name, kind in operations if kind == "Sigmoid" or name.startswith((f"{head}/", f"{head}.dfl"))
    ]
    with _hushed():
        import nncf

        return nncf.quantize(
            network,
            nncf.Dataset(images),
            preset=nncf.QuantizationPreset.MIXED,
            subset_size=len(images),
            ignored_scope=nncf.IgnoredScope(names=exact),
        )


@contextmanager
def _hushed() -> Iterator[None]:
    """NNCF draws progress bars, and logs each node of the network."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)


def _trials(exports: Sequence[Export], examples: Sequence[Example]) -> list[Trial]:
    """They are timed by turns, since a machine's speed wanders."""
    detectors, images = [CompiledDetector(it, spare_cores=1) for it in exports], [examples[0].pixels()]
    taken_s = [[_seconds(detector, images) for detector in detectors] for _ in range(TIMED_FRAMES)]
    names, trials = sorted({name for it in examples for name in it.labels.names}), []
    for detector, times_s in zip(detectors, zip(*taken_s, strict=True), strict=True):
        found = detect_all(detector, examples)
        rankings = [Ranking.of(name, examples, found) for name in names]
        weights = [it.objects.sum() for it in rankings]
        ap50 = fmean([it.average_precision() for it in rankings], weights)
        trials.append(Trial(ap50, fmean([it.recall() for it in rankings], weights), median(times_s)))
    return trials


def _seconds(detector: CompiledDetector, images: Sequence[Pixels]) -> float:
    started_s = time.perf_counter()
    detector.detect(images, LEAST_SCORE)
    return time.perf_counter() - started_s
