"""`atia inspect`."""

from pathlib import Path
from typing import Annotated

import typer


def inspect(
    recording: Annotated[Path, typer.Argument(help="A bag or a recording folder.")],
    config: Annotated[Path | None, typer.Option(help="A YAML file of settings.")] = None,
    rig: Annotated[
        Path | None, typer.Option(help="A YAML file that overrides extrinsics and height.")
    ] = None,
) -> None:
    """Say what a recording holds, and what stops it from being labelled.

    The exit status is 1 if something does.
    """
    from atia.config import load_config
    from atia_core.errors import InputError
    from atia_core.recordings import survey_recording
    from atia_core.recordings.description import describe
    from atia_core.rig import load_rig

    with survey_recording(recording, load_config(config).recording, load_rig(rig) if rig else None) as survey:
        typer.echo("\n".join(describe(survey)))
    if survey.faults:
        raise InputError("\n  - ".join(["it cannot be labelled as it is.", *survey.faults]))
    typer.echo("Ready to label.")
