"""Hands recordings to a crew, and merges what it makes in the order in which they were named."""

import shutil
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import wait
from contextlib import AbstractContextManager
from pathlib import Path
from threading import Event

from atia.fleet.address import settle_address
from atia.fleet.jobs import Crew, Order, Result
from atia.fleet.local import local_crew
from atia.labelling import Labelled, Outcome, Setup, finish_run, label_in_turn
from atia.terminal import progress_bar
from atia_core.detectors.loading import needing_extra
from atia_labeler.dataset.merging import copy_frames
from atia_labeler.dataset.reader import open_dataset
from atia_labeler.dataset.schema import PARTS
from atia_labeler.dataset.writer import DatasetWriter

LOOK_EVERY_S = 0.2


def label_side_by_side(
    recordings: Sequence[Path],
    dataset: DatasetWriter,
    setup: Setup,
    workers: int | str,
    redo: bool,
    stop: Event,
) -> Generator[Labelled, None, None]:
    """`workers` is a number of processes, or a Ray address. Once `stop` is set, only what is done is kept."""
    dataset.check_policy(setup.policy().digest)
    parts = dataset.folder.absolute() / PARTS
    parts.mkdir()
    try:
        with _hire(Order(setup, dataset.catalogue(), redo, parts, Path.cwd()), workers) as crew:
            futures = [crew.submit(path) for path in recordings]
            for number, (path, future) in enumerate(zip(recordings, futures, strict=True)):
                with progress_bar("Labelling", "recordings") as on_progress:
                    while not stop.is_set() and wait([future], LOOK_EVERY_S).not_done:
                        on_progress(number + sum(it.done() for it in futures[number:]), len(futures))
                if future.done():
                    yield from _take(path, future.result(), dataset, setup, redo, stop)
    finally:
        shutil.rmtree(parts, ignore_errors=True)


def _hire(order: Order, workers: int | str) -> AbstractContextManager[Crew]:
    if isinstance(workers, int):
        return local_crew(order, workers)
    address = settle_address(workers)
    with needing_extra("--ray", "fleet"):
        from atia.fleet.cluster import ray_crew
    return ray_crew(order, address)


def _take(
    path: Path, result: Result, dataset: DatasetWriter, setup: Setup, redo: bool, stop: Event
) -> Iterator[Labelled]:
    if result.fault:
        yield Labelled(path, fault=result.fault)
    elif result.complete:
        yield Labelled(path, [Outcome(run, dataset.span(run).frames, 0) for run in result.complete])
    elif result.part and (outcomes := _merge(result.part, dataset, redo or setup.renew)):
        yield Labelled(path, outcomes, result.seconds)
    else:  # It was begun earlier, or is a copy of one that was named before it.
        yield from label_in_turn([path], dataset, setup, redo, stop)


def _merge(part: Path, dataset: DatasetWriter, replace: bool) -> list[Outcome]:
    with open_dataset(part) as source:
        runs = source.runs()
        if not replace and any(dataset.find_run(run.recording, run.camera) for run in runs):
            return []
        new_runs = [dataset.add_run(run) for run in runs]
        # Finishing a run sweeps away those without frames, so all are filled first.
        added = [copy_frames(source, run, dataset, new) for run, new in zip(runs, new_runs, strict=True)]
    shutil.rmtree(part)
    return [
        Outcome(finish_run(dataset, new, run.problems, run.offsets_m), 0, frames)
        for run, new, frames in zip(runs, new_runs, added, strict=True)
    ]
