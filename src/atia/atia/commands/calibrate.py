"""`atia calibrate`."""

import shlex
import shutil
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer

from atia.calibration_summary import print_findings
from atia.config import load_config
from atia.outputs import prepare_output
from atia.setting_options import ConfigFile, override, with_setting_options
from atia.terminal import console, progress_bar
from atia_core.atomic import replacing
from atia_core.errors import InputError
from atia_core.pseudonyms import Pseudonyms
from atia_core.recordings import open_recording
from atia_core.registry import load_registry
from atia_core.rig import load_rig
from atia_fusion.calibration import procedure
from atia_fusion.calibration.rig_file import only_for_this_recording, rig_text
from atia_fusion.proposers.choose import choose_proposer


@with_setting_options("fusion", "recording", without=("lag", "use_radio", "key_frames"))
def calibrate(
    recording: Annotated[Path, typer.Argument(help="A bag or a recording folder, of a walk with a tag.")],
    out: Annotated[Path, typer.Option(help="The rig file to write. Its plot goes beside it.")] = Path(
        "rig.yaml"
    ),
    rig: Annotated[Path | None, typer.Option(help="A rig file to start from.")] = None,
    config: ConfigFile = None,
    registry: Annotated[Path | None, typer.Option(help="A YAML file of classes and devices.")] = None,
    **settings: Any,
) -> None:
    """Find the anchors' places and offsets, the clock offset, and a fixed camera's height and tilt.

    Walk about in view with a tag for a minute or two: near and far, left and right. What the walk does not
    determine is left out of the rig file, and the exit status is then 1.
    """
    configuration = override(load_config(config), settings)
    if out.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"--out is {out}, but must name a rig file, such as rig.yaml")
    if configuration.fusion.proposer == "radio":
        raise InputError("the radio proposer needs a calibrated rig; choose another, or leave it at auto")
    pseudonyms = Pseudonyms.load(configuration.key_file)
    before, devices = load_rig(rig).model_copy(update={"clock": None}), load_registry(registry, pseudonyms)
    prepare_output(out, config, registry)
    with (
        open_recording(recording, configuration.recording, before, pseudonyms, uncalibrated=True) as walk,
        progress_bar(f"Watching {recording.name}") as on_progress,
    ):
        make_proposer = choose_proposer(
            configuration.fusion,
            devices,
            has_pictures=walk.has_pictures,
            has_detections=walk.has_detections,
            fixed_camera=walk.fixed_camera,
        )
        findings = procedure.calibrate(
            walk,
            make_proposer(),
            devices,
            before,
            lambda frame: on_progress(frame.index + 1, walk.frame_count),
        )
        text = rig_text(findings, walk, before)

    from atia_fusion.calibration.plot import draw_findings  # Matplotlib is slow to load, and --help is not.

    plot = out.with_suffix(".png")
    lines = [f"Rig     {out}", f"Plot    {plot}"]
    if out.exists() and out.read_bytes() != text.encode():
        lines.append(f"Before  {_keep_copy(out)}")
    with replacing(out) as rig_draft, replacing(plot) as plot_draft:
        rig_draft.write_text(text, encoding="utf-8")
        draw_findings(findings, plot_draft)
    print_findings(findings, only_for_this_recording(findings, walk))
    if findings.complete:
        lines.append(
            f"Next    atia label {shlex.quote(str(recording))} --rig {shlex.quote(str(out))} --out dataset"
        )
    console().print("\n".join(["", *lines]), soft_wrap=True)
    if not findings.complete:
        raise InputError("the rig file lacks what the walk did not determine; see above for where to walk.")


def _keep_copy(path: Path) -> Path:
    copies = (path.with_name(f"{path.name}.{number}") for number in count(1))
    return Path(shutil.copy2(path, next(copy for copy in copies if not copy.exists())))
