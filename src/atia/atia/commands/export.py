"""`atia export`."""

from pathlib import Path
from typing import Annotated

import typer

from atia.terminal import progress_bar
from atia_labeler.dataset.reader import open_dataset
from atia_labeler.exports.formats import ExportFormat, export_dataset


def export(
    dataset: Annotated[Path, typer.Argument(help="A folder that `atia label` wrote.")],
    export_format: Annotated[ExportFormat, typer.Option("--format", case_sensitive=False)],
    out: Annotated[Path, typer.Option(help="A new or empty folder, or an earlier export to replace.")],
) -> None:
    """Write a dataset in another tool's format.

    Regions to ignore never become background: COCO gets them as crowds, MOT as rows that are not
    considered, and YOLO's images have them painted grey.
    """
    with open_dataset(dataset) as opened, progress_bar("Exporting") as on_progress:
        contents = export_dataset(opened, export_format, out, on_progress)
    typer.echo(f"{out} now holds {contents}.")
