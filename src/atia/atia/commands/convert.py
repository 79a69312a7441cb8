"""`atia convert`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from atia.config import load_config
from atia.setting_options import override, with_setting_options
from atia.terminal import progress_bar
from atia_core.pseudonyms import Pseudonyms
from atia_core.recordings import open_recording
from atia_core.recordings.convert import convert_recording
from atia_core.rig import load_rig


class Storage(StrEnum):
    MCAP = "mcap"
    SQLITE3 = "sqlite3"


@with_setting_options("recording")
def convert(
    folder: Annotated[Path, typer.Argument(help="A recording folder, or a bag to take Atia's topics from.")],
    bag: Annotated[Path, typer.Argument(help="A new folder, or a new .mcap or .db3 file.")],
    storage: Annotated[Storage, typer.Option(help="How a bag folder stores its messages.")] = Storage.MCAP,
    config: Annotated[Path | None, typer.Option(help="A YAML file of settings.")] = None,
    rig: Annotated[
        Path | None, typer.Option(help="A YAML file that overrides extrinsics and height.")
    ] = None,
    **settings: Any,
) -> None:
    """Write a recording folder as a ROS 2 bag.

    Hardware addresses become pseudonyms, and the camera's height becomes the TF frame `ground`.
    """
    configuration = override(load_config(config), settings)
    pseudonyms, mounts = Pseudonyms.load(configuration.key_file), load_rig(rig) if rig else None
    if mounts and mounts.clock_offset_s():  # It holds for the bag as well, so it must not be in it already.
        mounts = mounts.model_copy(update={"clock": None})
    with (
        open_recording(folder, configuration.recording, mounts, pseudonyms) as recording,
        progress_bar(f"Converting {folder.name}") as on_progress,
    ):
        frames, ranges = convert_recording(recording, bag, pseudonyms.conceal, storage.value, on_progress)
    typer.echo(f"Wrote {frames} frames and {ranges} ranges to {bag}.")
    for problem, count in recording.problems.most_common():
        typer.echo(f"{count:>8} {problem}")
