"""`atia demo`."""

from pathlib import Path
from typing import Annotated

import typer

from atia import SAMPLE
from atia.commands.label import label
from atia.commands.report import report


def demo(out: Annotated[Path, typer.Option(help="The dataset folder.")] = Path("atia-demo")) -> None:
    """Label the sample recording with no model, and make a video and a report of the result."""
    typer.echo("The sample's video is real (PETS 2009, University of Reading); its ranges are simulated.")
    label([SAMPLE], out, video=True, redo=True, proposer="motion")
    report(out)
