"""Runs a recording's cameras through the engine and into a dataset."""

import time
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain, islice, takewhile
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple, Self

from atia.config import Config
from atia.terminal import OnProgress, progress_bar
from atia_core.cores import cores
from atia_core.errors import InputError
from atia_core.privacy.policy import Policy
from atia_core.privacy.policy_file import PolicyWatch
from atia_core.pseudonyms import Pseudonyms
from atia_core.recordings.cameras import open_cameras
from atia_core.recordings.read_ahead import read_ahead
from atia_core.recordings.recording import Recording, stream_together
from atia_core.registry import Registry, load_registry
from atia_core.rig import Rig, load_rig
from atia_fusion.brief import Brief
from atia_fusion.engine import Engine
from atia_fusion.lookout import Glimpse, Heard
from atia_fusion.proposers.base import Proposer
from atia_fusion.proposers.choose import ProposerMaker, choose_proposer
from atia_fusion.provenance import origin_of_boxes, provenance
from atia_labeler.dataset.catalogue import Catalogue
from atia_labeler.dataset.frame_writer import FrameWriter
from atia_labeler.dataset.past_routes import past_routes
from atia_labeler.dataset.reader import Run
from atia_labeler.dataset.seam import Seam
from atia_labeler.dataset.writer import DatasetWriter
from atia_labeler.erasure.leftovers import remove_earlier_images

BATCH = 32  # Frames and ranges. Handing each over by itself would keep the threads waking each other.
AHEAD = 16  # Batches: about what can be proposed during a round of hindsight.

# Of a run's settings, those whose values would tell a user nothing.
_UNREADABLE = (
    "weights", "own_model", "rig", "classes", "registry", "policy", "site", "calibration", "poses", "anchors",
    "ranges", "detections",
)  # fmt: skip


class Outcome(NamedTuple):
    run: Run
    frames_before: int
    frames_added: int


class Labelled(NamedTuple):
    recording: Path
    outcomes: Sequence[Outcome] = ()
    """By camera."""
    seconds: float = 0.0
    fault: str | None = None


@dataclass(frozen=True)
class Setup:
    """All that decides the labels, beside the recording."""

    config: Config
    rig: Rig | None
    registry: Registry
    pseudonyms: Pseudonyms
    watch: PolicyWatch
    promoted: Path | None = None
    """Weights that take the configured proposer's place."""
    renew: bool = False
    """Label anew what was labelled with another model in service."""

    @classmethod
    def load(cls, config: Config, rig_file: Path | None, registry_file: Path | None) -> Self:
        pseudonyms = Pseudonyms.load(config.key_file)
        rig, registry = load_rig(rig_file) if rig_file else None, load_registry(registry_file, pseudonyms)
        setup = cls(config, rig, registry, pseudonyms, PolicyWatch(config.policy, pseudonyms, registry))
        setup.policy()
        return setup

    def policy(self) -> Policy:
        """As its file now stands."""
        self.watch.changed()
        if fault := self.watch.policy.fault:
            raise InputError(f"{fault}\nNothing is recorded while the policy cannot be read.")
        return self.watch.policy

    def settings(self, recording: Recording) -> dict[str, Any]:
        """What a run records of how it was made."""
        fusion = self.config.fusion
        return {
            **self.config.recording.model_dump(mode="json"),
            **provenance(fusion, self.config.site, self.registry, self.rig),
            **recording.digests(),
            **origin_of_boxes(
                fusion,
                self.promoted,
                has_detections=recording.has_detections,
                fixed_camera=recording.fixed_camera,
            ),
            "policy": self.policy().digest,
            "store_images": self.config.labeler.store_images,
        }


def label_in_turn(
    recordings: Iterable[Path], dataset: DatasetWriter, setup: Setup, redo: bool, stop: Event
) -> Generator[Labelled, None, None]:
    """Label what the dataset lacks of each. Once `stop` is set, store what waits and return."""
    for path in takewhile(lambda _: not stop.is_set(), recordings):
        started_s = time.monotonic()
        try:
            with (
                progress_bar(f"Labelling {path.name}") as on_progress,
                open_cameras(path, setup.config.recording, setup.rig, setup.pseudonyms) as cameras,
            ):
                begun = runs_to_continue(dataset.catalogue(), cameras, setup, redo)
                outcomes = label_cameras(cameras, begun, dataset, setup, stop=stop, on_progress=on_progress)
        except InputError as error:
            yield Labelled(path, fault=str(error))
        else:
            yield Labelled(path, outcomes, time.monotonic() - started_s)


def label_cameras(
    cameras: list[Recording],
    begun: list[Run | None],
    dataset: DatasetWriter,
    setup: Setup,
    *,
    stop: Event,
    on_progress: OnProgress,
) -> list[Outcome]:
    """Those of one recording, each with the run that it carries on."""
    if all(run and run.complete for run in begun):
        return [Outcome(run, dataset.span(run).frames, 0) for run in begun if run]
    path, proposers = cameras[0].path, _make_proposers(cameras, setup)
    engine = _make_engine(cameras[0], proposers, setup, dataset)
    dataset.add_classes(setup.registry.classes)

    def start(camera: Recording) -> Run:
        notes = setup.settings(camera) | {"runtime": proposers[camera.camera].runtime}
        return dataset.start_run(camera.identity, camera.camera, str(path.absolute()), notes)

    runs = {camera.camera: run or start(camera) for camera, run in zip(cameras, begun, strict=True)}
    before = {name: dataset.span(run).frames for name, run in runs.items()}
    seams = {name: Seam(dataset, run) for name, run in runs.items()}
    stream = stream_together(cameras, [seam.restart_index for seam in seams.values()])
    with ExitStack() as stack:
        writers = {
            name: stack.enter_context(FrameWriter(dataset, run, setup.config.labeler))
            for name, run in runs.items()
        }
        watched: Iterable[Glimpse | Heard] = engine.watch(takewhile(lambda _: not stop.is_set(), stream))
        # A model spends its time outside Python's lock, so it can work while hindsight does.
        if cores() > 1 and any(proposer.runtime for proposer in proposers.values()):
            watched = chain.from_iterable(stack.enter_context(closing(read_ahead(_batches(watched), AHEAD))))
        for final in engine.review(_followed(watched, cameras, engine, setup, on_progress)):
            if new := seams[final.frame.camera].join(final):
                writers[final.frame.camera].add(new)

    outcomes = []
    for camera in cameras:
        run, problems = runs[camera.camera], camera.problems + engine.problems(camera.camera)
        frames = dataset.span(run).frames
        if not stop.is_set() and not frames:
            why = "no frame of it is usable. `atia inspect` says why."
            if engine.withheld(camera.camera):
                why = "all of it is in closed hours. If its stamps tell no date, give --starts-at."
            raise InputError(f"{path}: {why}")
        if not stop.is_set() and not run.complete:
            run = finish_run(dataset, run, problems, engine.offsets_m())
        outcomes.append(Outcome(run, before[camera.camera], frames - before[camera.camera]))
    return outcomes


def finish_run(
    dataset: DatasetWriter, run: Run, problems: Mapping[str, int], offsets_m: Mapping[str, float]
) -> Run:
    earlier = dataset.find_run(run.recording, run.camera)
    if earlier and earlier.settings.get("policy") != run.settings["policy"]:
        remove_earlier_images(dataset, earlier)
    return dataset.finish_run(run, problems, offsets_m)


def runs_to_continue(
    catalogue: Catalogue, cameras: list[Recording], setup: Setup, redo: bool
) -> list[Run | None]:
    return [_run_to_continue(catalogue, camera, setup, redo) for camera in cameras]


def _run_to_continue(catalogue: Catalogue, recording: Recording, setup: Setup, redo: bool) -> Run | None:
    run = catalogue.find_run(recording.identity, recording.camera, draft=redo)
    changes = catalogue.changed_settings(run, setup.settings(recording)) if run else {}
    if setup.renew and not redo and changes and changes.keys() <= {"promoted_model", "proposed_by"}:
        return _run_to_continue(catalogue, recording, setup, redo=True)
    if changes and not redo:
        listed = ", ".join(
            f"other {name}" if name in _UNREADABLE else f"{name} {then}, now {now}"
            for name, (then, now) in changes.items()
        )
        raise InputError(
            f"{recording.path} is in {catalogue.folder} already, but was labelled differently ({listed}). "
            "Add --redo to replace its labels, or choose another --out folder."
        )
    return None if changes else run


def _make_proposers(cameras: list[Recording], setup: Setup) -> dict[str, Proposer]:
    config, makers = setup.config, dict[tuple[bool, ...], ProposerMaker]()
    cases = {it.camera: (it.has_pictures, it.has_detections, it.fixed_camera) for it in cameras}
    for case in dict.fromkeys(cases.values()):  # Cameras that are alike share a model.
        pictures, detections, fixed = case
        fusion = config.fusion.running(setup.promoted if pictures else None)
        makers[case] = choose_proposer(
            fusion,
            setup.registry,
            has_pictures=pictures,
            has_detections=detections,
            fixed_camera=fixed,
            spare_cores=1,
        )
    return {camera: makers[case]() for camera, case in cases.items()}


def _make_engine(
    recording: Recording, proposers: Mapping[str, Proposer], setup: Setup, dataset: DatasetWriter
) -> Engine:
    config = setup.config
    routes = past_routes(dataset, recording.identity) if "unusual_route" in config.site.event_kinds else []
    offsets_m = setup.rig.offsets_m if setup.rig else {}
    brief = Brief(config.fusion, setup.registry.classes, setup.policy(), offsets_m, config.site, routes)
    return Engine(brief, proposers.__getitem__, setup.registry)


def _batches(watched: Iterable[Glimpse | Heard]) -> Generator[list[Glimpse | Heard], None, None]:
    news = iter(watched)
    while batch := list(islice(news, BATCH)):
        yield batch


def _followed(
    watched: Iterable[Glimpse | Heard],
    cameras: list[Recording],
    engine: Engine,
    setup: Setup,
    on_progress: OnProgress,
) -> Iterator[Glimpse | Heard]:
    """A policy that can no longer be read ends it with an error, so the waiting frames are never stored."""
    done, policy = Counter[str](), setup.watch.policy
    total = sum(it.frame_count or 0 for it in cameras) or None
    for news in watched:
        if isinstance(news, Glimpse):
            if policy is not (policy := setup.policy()):
                engine.change_policy(policy)
            done[news.frame.camera] = news.frame.index + 1
            on_progress(done.total(), total)
        yield news
