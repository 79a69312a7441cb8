"""Runs a recording through the engine and into a dataset."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple, Self

from atia.config import Config
from atia.terminal import OnProgress
from atia_core.errors import InputError
from atia_core.pseudonyms import Pseudonyms
from atia_core.recordings import open_recording
from atia_core.recordings.recording import Recording
from atia_core.records import FinalFrame, Frame, Range
from atia_core.registry import Registry, load_registry
from atia_core.rig import Rig, load_rig
from atia_fusion.engine import Engine
from atia_fusion.proposers.choose import choose_proposer
from atia_fusion.provenance import origin_of_boxes, provenance
from atia_labeler.dataset.frame_writer import FrameWriter
from atia_labeler.dataset.reader import Run
from atia_labeler.dataset.seam import Seam
from atia_labeler.dataset.writer import DatasetWriter

# Of a run's settings, those whose values would tell a user nothing.
_UNREADABLE = (
    "weights",
    "own_model",
    "rig",
    "classes",
    "registry",
    "calibration",
    "poses",
    "anchors",
    "ranges",
    "detections",
)


class Outcome(NamedTuple):
    run: Run
    frames_before: int
    frames_added: int


@dataclass(frozen=True)
class Setup:
    """All that decides the labels, beside the recording."""

    config: Config
    rig: Rig | None
    registry: Registry
    pseudonyms: Pseudonyms
    promoted: Path | None = None
    """Weights that take the configured proposer's place."""
    renew: bool = False
    """Label anew what was labelled with another model in service."""

    @classmethod
    def load(cls, config: Config, rig_file: Path | None, registry_file: Path | None) -> Self:
        pseudonyms = Pseudonyms.load(config.key_file)
        rig = load_rig(rig_file) if rig_file else None
        return cls(config, rig, load_registry(registry_file, pseudonyms), pseudonyms)

    def settings(self) -> dict[str, Any]:
        """What a run records of how it was made."""
        return {
            **self.config.recording.model_dump(mode="json"),
            **provenance(self.config.fusion, self.registry, self.rig),
            "store_images": self.config.labeler.store_images,
        }


def label_recording(
    path: Path, dataset: DatasetWriter, setup: Setup, *, redo: bool, stop: Event, on_progress: OnProgress
) -> Outcome:
    """Label what the dataset lacks of a recording. Once `stop` is set, store what waits and return."""
    with open_recording(path, setup.config.recording, setup.rig, setup.pseudonyms) as recording:
        origin = origin_of_boxes(
            setup.config.fusion,
            setup.promoted,
            has_detections=recording.has_detections,
            fixed_camera=recording.fixed_camera,
        )
        settings = setup.settings() | recording.digests() | origin
        run = _run_to_continue(dataset, recording, settings, redo, setup.renew)
        if run and run.complete:
            return Outcome(run, dataset.span(run).frames, 0)

        engine = _make_engine(recording, setup)
        dataset.add_classes(setup.registry.classes)
        run = run or dataset.start_run(recording.identity, recording.camera, str(path.absolute()), settings)
        frames_before = dataset.span(run).frames
        seam = Seam(dataset, run)
        stream = _watched(recording.stream(seam.restart_index), stop, recording.frame_count, on_progress)
        with FrameWriter(dataset, run, setup.config.labeler) as writer:
            for final in _fuse(engine, stream):
                if new := seam.join(final):
                    writer.add(new)

        frames = dataset.span(run).frames
        if not stop.is_set():
            if not frames:
                raise InputError(f"{path}: no frame of it is usable. `atia inspect` says why.")
            run = dataset.finish_run(run, recording.problems + engine.problems, engine.offsets_m())
        return Outcome(run, frames_before, frames - frames_before)


def _run_to_continue(
    dataset: DatasetWriter, recording: Recording, settings: dict[str, Any], redo: bool, renew: bool = False
) -> Run | None:
    run = dataset.find_run(recording.identity, recording.camera, draft=redo)
    changes = dataset.changed_settings(run, settings) if run else {}
    if renew and not redo and changes and changes.keys() <= {"promoted_model", "proposed_by"}:
        return _run_to_continue(dataset, recording, settings, redo=True)
    if changes and not redo:
        listed = ", ".join(
            f"other {name}" if name in _UNREADABLE else f"{name} {then}, now {now}"
            for name, (then, now) in changes.items()
        )
        raise InputError(
            f"{recording.path} is in {dataset.folder} already, but was labelled differently ({listed}). "
            "Add --redo to replace its labels, or choose another --out folder."
        )
    return None if changes else run


def _make_engine(recording: Recording, setup: Setup) -> Engine:
    make_proposer = choose_proposer(
        setup.config.fusion.running(setup.promoted if recording.has_pictures else None),
        setup.registry,
        has_pictures=recording.has_pictures,
        has_detections=recording.has_detections,
        fixed_camera=recording.fixed_camera,
    )
    offsets_m = setup.rig.offsets_m if setup.rig else {}
    return Engine(setup.config.fusion, make_proposer, setup.registry, setup.pseudonyms, offsets_m)


def _watched(
    stream: Iterable[Frame | Range], stop: Event, frame_count: int | None, on_progress: OnProgress
) -> Iterator[Frame | Range]:
    for record in stream:
        if stop.is_set():
            return
        yield record
        if isinstance(record, Frame):
            on_progress(record.index + 1, frame_count)


def _fuse(engine: Engine, stream: Iterable[Frame | Range]) -> Iterator[FinalFrame]:
    for record in stream:
        if isinstance(record, Frame):
            yield from engine.add_frame(record)
        else:
            engine.add_range(record)
    yield from engine.flush()
