"""`atia label`."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

from atia.cli import EXIT_INTERRUPTED, report_error
from atia.config import load_config
from atia.fleet.dispatch import label_side_by_side
from atia.fleet.local import most_workers
from atia.labelling import Labelled, Setup, label_in_turn
from atia.setting_options import ConfigFile, override, with_setting_options
from atia.summary import print_next_steps, print_outcomes
from atia.terminal import progress_bar, stopping_gently
from atia_core.errors import InputError
from atia_labeler.dataset.labels_csv import write_tables
from atia_labeler.dataset.reader import Dataset, Run
from atia_labeler.dataset.writer import check_key_is_outside, write_dataset
from atia_labeler.drawing.video import write_video
from atia_labeler.erasure.retention import expire

RigFile = Annotated[
    Path | None, typer.Option(help="A YAML file that overrides extrinsics, height and range offsets.")
]
RegistryFile = Annotated[
    Path | None, typer.Option(help="A YAML file of classes, and of devices' names, classes and sizes.")
]


@with_setting_options("fusion", "recording", "site", "labeler", "policy")
def label(
    recordings: Annotated[list[Path], typer.Argument(help="Bags or recording folders.")],
    out: Annotated[Path, typer.Option(help="The dataset: a new folder, or one to add to.")],
    config: ConfigFile = None,
    rig: RigFile = None,
    registry: RegistryFile = None,
    video: Annotated[bool, typer.Option("--video", help="Draw an annotated video into OUT/videos.")] = False,
    redo: Annotated[bool, typer.Option("--redo", help="Replace the labels of recordings in OUT.")] = False,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Recordings to label at once.  [default: one on each core]")
    ] = None,
    ray: Annotated[
        str | None,
        typer.Option(metavar="[ADDRESS]", help="Use a Ray cluster: at HOST:PORT, or else on this machine."),
    ] = None,
    **settings: Any,
) -> None:
    """Label recordings into a dataset.

    Several are labelled side by side. A run that was stopped or killed carries on, and a recording that the
    dataset holds already is not added again.
    """
    configuration = override(load_config(config), settings)
    check_key_is_outside(configuration.key_file, out)
    setup = Setup.load(configuration, rig, registry)
    label_into(out, recordings, setup, redo=redo, video=video, advise=True, workers=workers, ray=ray)


def label_into(
    out: Path,
    recordings: list[Path],
    setup: Setup,
    *,
    redo: bool = False,
    video: bool = False,
    advise: bool = False,
    workers: int | None = None,
    ray: str | None = None,
) -> None:
    crew = _crew(len(recordings), setup, workers, ray)
    with write_dataset(out, setup.pseudonyms) as dataset:
        if (keep_days := setup.policy().keep_days) and (frames := expire(dataset, keep_days)):
            typer.echo(f"Deleted {frames:,} frames that had been kept for {keep_days:g} days.")
        with stopping_gently() as stop:
            if crew == 1:
                labelled = label_in_turn(recordings, dataset, setup, redo, stop)
            else:
                labelled = label_side_by_side(recordings, dataset, setup, crew, redo, stop)
            with closing(labelled):
                runs, failures = _report(labelled, dataset)
            if stop.is_set() and crew != 1:
                typer.echo("Stopped. Run the same command again to label the other recordings.")
            dataset.sweep()
            if dataset.runs():
                write_tables(dataset, out)
        if stop.is_set():
            raise typer.Exit(EXIT_INTERRUPTED)

        videos = []
        for run in runs.values() if video else ():
            with progress_bar(f"Drawing {run.name}") as on_progress:
                videos.append(write_video(dataset, run, on_progress))
        if runs and advise:
            print_next_steps(dataset, videos)
    if failures and len(recordings) > 1:
        raise InputError(f"{failures} of {len(recordings)} recordings could not be labelled; see above.")
    if failures:
        raise typer.Exit(1)


def _report(labelled: Iterable[Labelled], dataset: Dataset) -> tuple[dict[int, Run], int]:
    """Each as it comes. Returns the runs by their ids, and how many recordings failed."""
    runs, failures = dict[int, Run](), 0
    for path, outcomes, seconds, fault in labelled:
        if fault:
            report_error(fault if str(path) in fault else f"{path}: {fault}")
            failures += 1
        else:
            print_outcomes(path, dataset, outcomes, seconds)
            runs |= {outcome.run.id: outcome.run for outcome in outcomes}
    return runs, failures


def _crew(recordings: int, setup: Setup, workers: int | None, ray: str | None) -> int | str:
    """A number of processes, or a Ray address."""
    if workers and ray is not None:
        raise InputError("give either --workers or --ray, whose cluster has a worker for each of its cores.")
    if "unusual_route" in setup.config.site.event_kinds:
        if ray is not None or (workers or 1) > 1:
            raise InputError(
                "`unusual_route` learns from each recording for the next, so it takes one worker."
            )
        return 1
    return min(workers or most_workers(), recordings) if ray is None else ray
