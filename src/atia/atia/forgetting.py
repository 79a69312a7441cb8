"""Works out what to hide of a forgotten device, by running fusion again on what the dataset holds.

A label is named only where that is sure, so the names alone would miss a third of the carrier's frames. The
engine masks as it would have if the device had opted out, with the stored labels for its detector.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from atia.terminal import OnProgress
from atia_core.classes import BUILT_IN_CLASSES, ObjectClass
from atia_core.privacy.policy import Policy, Rule
from atia_core.privacy.veil import Veil, grown, touched
from atia_core.pseudonyms import Pseudonyms
from atia_core.records import Frame, Range, as_boxes
from atia_core.registry import Registry
from atia_core.rig import Rig
from atia_fusion.brief import Brief
from atia_fusion.engine import Engine
from atia_fusion.proposers.stored import StoredProposer
from atia_fusion.settings import FusionSettings
from atia_labeler.dataset.reader import Dataset
from atia_labeler.erasure.traces import Traces

LEAST_SCORE = 0.5  # Every stored label starts a track, however doubtful it was.
MORE_MARGIN = 0.1  # Of a box's height. The fainter boxes around it, which a policy would mask too, are gone.


def find_veils(dataset: Dataset, traces: Traces, pseudonyms: Pseudonyms, on_progress: OnProgress) -> None:
    run, total, done = traces.run, sum(last - first + 1 for first, last in traces.spans), 0
    declared = {name: ObjectClass(**kind) for name, kind in run.settings.get("classes", {}).items()}
    registry = Registry(BUILT_IN_CLASSES | declared, pseudonyms=pseudonyms)
    policy = Policy(pseudonyms, opt_out=(Rule(frozenset(traces.names)),), trust_silence=True)
    offsets_m = run.offsets_m | Rig.model_validate(run.settings.get("rig") or {}).offsets_m
    for first, last in traces.spans:
        brief = Brief(FusionSettings(), registry.classes, policy, offsets_m)
        engine = Engine(brief, lambda _: StoredProposer(), registry)
        finals = engine.fuse(_records(dataset, traces, first, last))
        for final, (_, frame, labels, _) in zip(finals, dataset.frames(run, first, last), strict=True):
            assert final.veil
            own = [grown(label.xyxy, MORE_MARGIN) for label in traces.own(labels)]
            if own or final.veil.share:
                traces.add(frame, Veil(frame.lens, final.veil.tiles | touched(own, frame.lens)), labels)
            on_progress(done := done + 1, total)


def _records(dataset: Dataset, traces: Traces, first: int, last: int) -> Iterator[Frame | Range]:
    for frame_id, frame, labels, _ in dataset.frames(traces.run, first, last):
        yield from dataset.ranges(frame_id)
        boxes = as_boxes(labels)
        yield replace(frame, detections=replace(boxes, scores=np.maximum(boxes.scores, LEAST_SCORE)))
