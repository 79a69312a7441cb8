"""`atia evaluate`."""

from collections import Counter
from itertools import pairwise
from math import isnan
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.table import Column, Table

from atia.terminal import console
from atia_labeler.dataset.reader import open_dataset
from atia_labeler.evaluation.compare import compare, read_truth
from atia_labeler.evaluation.scores import CONFIDENCE_EDGES, Scores, share


def evaluate(
    dataset: Annotated[Path, typer.Argument(help="A folder that `atia label` wrote.")],
    truth: Annotated[Path, typer.Option(help="Your own labels: COCO (.json) or MOT (gt.txt).")],
    recording: Annotated[
        str | None, typer.Option(help="Which of the dataset's recordings the truth is for.")
    ] = None,
    first_frame: Annotated[
        int | None,
        typer.Option(help="The truth's number for the recording's first frame.  [COCO: 0; MOT: 1]"),
    ] = None,
) -> None:
    """Score a dataset against your own labels, on the frames that they cover."""
    with open_dataset(dataset) as opened:
        true_labels = read_truth(truth, opened, recording, first_frame)
        scores = compare(opened, true_labels, truth)

    screen = console()
    screen.print(f"Scored {scores.frames:,} frames ({true_labels.numbering}).", style="bold", soft_wrap=True)
    screen.print(_by_class(scores))
    notes = [f"Labels to ignore: {scores.ignore_labels:,}. They find nothing, but leave nothing unmarked."]
    if scores.has_identities:
        notes.append(
            f"Tracks: IDF1 {_per_cent(scores.idf1)}, {scores.identity_switches:,} identity switches."
        )
    if scores.labels_left_out:
        notes.append(f"Not scored, as the truth has no such class: {_counted(scores.labels_left_out)}.")
    if scores.objects_left_out:
        notes.append(f"Not scored, as the dataset has no such class: {_counted(scores.objects_left_out)}.")
    if absent := len(true_labels.frames) - scores.frames:
        notes.append(f"The dataset lacks {absent:,} of the truth's frames. Is --first-frame right?")
    screen.print("\n".join(notes), soft_wrap=True)
    screen.print(_reliability(scores))


def _by_class(scores: Scores) -> Table:
    table = _table("class", "objects", "labels", "precision", "recall", "error", "unmarked")
    for name, found in [*sorted(scores.by_class.items()), ("all", scores.overall)]:
        shares = (found.precision, found.recall, found.error, share(found.unmarked, found.objects))
        table.add_row(name, f"{found.objects:,}", f"{found.labels:,}", *map(_per_cent, shares))
    return table


def _reliability(scores: Scores) -> Table:
    table = _table("confidence", "labels", "expected right", "right")
    for (low, high), band in zip(pairwise(CONFIDENCE_EDGES), scores.bands, strict=True):
        if band.labels:
            shares = (band.confidence_sum / band.labels, band.right / band.labels)
            table.add_row(f"{low:.2f} to {high:.2f}", f"{band.labels:,}", *map(_per_cent, shares))
    return table


def _table(first: str, *figures: str) -> Table:
    return Table(first, *(Column(name, justify="right") for name in figures), box=box.SIMPLE_HEAD)


def _per_cent(fraction: float) -> str:
    return "-" if isnan(fraction) else f"{fraction:.1%}"


def _counted(classes: Counter[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in classes.most_common())
