"""Fusion alone, in this process, on a simulated crowd whose boxes and ranges are made beforehand."""

import gc
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np
from crowd import Crowd, lens_of
from measuring import show

from atia_core.privacy.policy import Policy
from atia_core.pseudonyms import Pseudonyms
from atia_core.records import Frame, Range
from atia_core.registry import Registry
from atia_fusion.brief import Brief
from atia_fusion.engine import Engine
from atia_fusion.proposers.stored import StoredProposer
from atia_fusion.settings import FusionSettings

SECONDS, ANCHORS, SEED, ROUNDS = 60, 4, 1, 3
LENS = lens_of(1280, 720)


def fuse(records: list[Frame | Range]) -> None:
    registry = Registry()
    brief = Brief(FusionSettings(), registry.classes, Policy(Pseudonyms(bytes(32))))
    deque(Engine(brief, lambda _: StoredProposer(), registry).fuse(records), 0)


def bytetrack_on(records: list[Frame | Range]) -> Callable[[], None]:
    from atia_core.detectors.quiet_ultralytics import ultralytics  # noqa: I001
    from ultralytics.engine.results import Boxes
    from ultralytics.trackers import BYTETracker

    utils = ultralytics.utils
    settings = utils.IterableSimpleNamespace(**utils.YAML.load(utils.ROOT / "cfg/trackers/bytetrack.yaml"))
    found = (it.detections for it in records if isinstance(it, Frame))
    rows = (np.column_stack([it.xyxy, it.scores, np.zeros(len(it))]).astype(np.float32) for it in found)
    boxes = [Boxes(it, (LENS.height, LENS.width)) for it in rows]
    return lambda: deque(map(BYTETracker(settings).update, boxes), 0)


def each_frame_ms(runs: list[Callable[[], None]], frames: int, rounds: int = ROUNDS) -> list[float]:
    """They take turns. What is in memory by now is no work of theirs, so the collector leaves it alone."""
    gc.freeze()
    times_ms = [[] for _ in runs]
    for _ in range(rounds):
        for run, own in zip(runs, times_ms, strict=True):
            started_s = time.perf_counter()
            run()
            own.append(1000 * (time.perf_counter() - started_s) / frames)
    return list(map(median, times_ms))


def beside_bytetrack(*_: object) -> None:
    show("50 people and devices, 4 anchors", "Atia, ms a frame", "Without ranges", "ByteTrack")
    for fps in (30, 10):
        records = list(Crowd(50, LENS, ANCHORS, seed=SEED).stream(SECONDS, fps))
        frames = [it for it in records if isinstance(it, Frame)]
        runs = [partial(fuse, records), partial(fuse, frames), bytetrack_on(records)]
        show(f"{fps} frames/s", *each_frame_ms(runs, len(frames)))


def more_devices(*_: object) -> None:
    """With 500, the camera sees every tenth carrier, as it would in a crowd that stood all round it."""
    show("Devices", "In view", "ms a frame")
    crowds = {(5, 5): [], (50, 50): [], (50, 5): [], (500, 50): []}
    for (devices, seen), records in crowds.items():
        records += Crowd(devices, LENS, ANCHORS, seed=SEED).stream(SECONDS, 30, every=devices // seen)
    times_ms = each_frame_ms([partial(fuse, it) for it in crowds.values()], SECONDS * 30, rounds=1)
    for counts, taken_ms in zip(crowds, times_ms, strict=True):
        show(*counts, taken_ms)
