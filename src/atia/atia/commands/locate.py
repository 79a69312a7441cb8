"""`atia locate`."""

import math
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from atia.outputs import prepare_output
from atia.terminal import console
from atia_core.errors import InputError
from atia_core.pseudonyms import Pseudonyms
from atia_core.rig import Rig, load_rig
from atia_core.tables import printable
from atia_fusion.locating.anchor_files import overridden, read_anchors
from atia_fusion.locating.doubt import INSIDE_95
from atia_fusion.locating.log import Log, read_log
from atia_fusion.locating.offsets import sees_common_offset
from atia_fusion.locating.sanity import MISFIT_CAUSES
from atia_fusion.locating.tracks import Tracks, track
from atia_fusion.locating.tracks_csv import write_tracks

DeviceZ = Annotated[
    float | None, typer.Option(help="The z at which devices are carried.  [default: 1 m above the ground]")
]
Side = Annotated[
    tuple[float, float] | None,
    typer.Option(metavar="X Y", help="For anchors in one line: any point on the side that devices keep to."),
]
KeyFile = Annotated[Path | None, typer.Option(help="The key that turns hardware addresses into pseudonyms.")]
MOSTLY = 0.9
NOTABLY_MIRRORED = 0.005  # A smaller share would print as 0%.
MANY_BLOCKED = 0.45  # An office full of walls has about 0.35.


def locate(
    ranges: Annotated[Path, typer.Argument(help="A table with the columns t,anchor,device,range_m.")],
    out: Annotated[Path, typer.Option(help="The table of tracks to write.")],
    anchors: Annotated[Path | None, typer.Option(help="A table of anchor,x,y, and z if known.")] = None,
    rig: Annotated[Path | None, typer.Option(help="A rig file, in place of the table or over it.")] = None,
    scene: Annotated[
        str | None, typer.Option(help="Which `scene` of the anchors.  [default: the ranges file's name]")
    ] = None,
    device_z: DeviceZ = None,
    side: Side = None,
    rate_hz: Annotated[float, typer.Option(min=0.01, max=100, help="Rows a second for each device.")] = 10,
    key_file: KeyFile = None,
) -> None:
    """Track devices by their ranges alone, and say how sure each position is."""
    if not anchors and not rig:
        raise InputError("say where the anchors are, with --anchors or --rig")
    check_finite(rate_hz, device_z, side)
    prepare_output(out, ranges, anchors, rig, key_file)
    conceal = safe_names(key_file)
    table = read_anchors(anchors, scene, ranges.stem, conceal) if anchors else Rig()
    placed = overridden(table, load_rig(rig), conceal)
    log = read_log(ranges, conceal)
    tracks = track(log, placed, device_z, side)
    rows = write_tracks(tracks, out, rate_hz)
    console().print(f"Wrote {rows:,} positions in `{tracks.site.frame}` to {out}.", soft_wrap=True)
    console().print("\n".join([*_remarks(tracks), *_left_out(log, tracks)]), soft_wrap=True)


def check_finite(rate_hz: float, device_z: float | None, side: tuple[float, float] | None) -> None:
    if not all(map(math.isfinite, (rate_hz, device_z or 0, *(side or ())))):
        raise InputError("--rate-hz, --device-z and --side take finite numbers")


def safe_names(key_file: Path | None) -> Callable[[str], str]:
    """Turns a name into one that may be stored and shown."""
    conceal = Pseudonyms.load(key_file).conceal
    return cache(lambda name: printable(conceal(name)))


def _remarks(tracks: Tracks) -> list[str]:
    located, site = tracks.located, tracks.site
    reach_m = np.sqrt(INSIDE_95 * np.linalg.eigvalsh(located.covariance_m2)[:, 1])
    remarks = [
        f"Devices: {len(located.offset_m)}. Anchors: {len(site.anchors)}. "
        f"A typical position's 95% region reaches {np.median(reach_m):.1f} m from it.",
        f"{located.blocked.mean():.0%} of the ranges seem to have come by a blocked path, "
        f"and {located.suspect.mean():.0%} of the positions are in clusters of bad fixes.",
    ]
    if located.blocked.mean() > MANY_BLOCKED:
        remarks.append(f"Caution: so many ranges disagree that the tracks may be wrong; {MISFIT_CAUSES}.")
    if (mirrored := located.mirrored.mean()) > NOTABLY_MIRRORED:
        remarks.append(f"{mirrored:.0%} could be mirror images: the anchors heard there are nearly in line.")
    if not sees_common_offset(located.knots, site):
        remarks.append(
            "Caution: two anchors, or a compact rig, cannot check each other. A wrong offset or position "
            "goes unseen, and errors may exceed the stated ones."
        )
    far = zip(site.anchors, located.far_m, located.offset_m.mean(axis=0), strict=True)
    remarks += [
        f"Anchor {name} seems to read {offset_m:.1f} m long. Give its `offset_m` to be sure."
        for name, far_m, offset_m in far
        if far_m
    ]
    return remarks + [
        f"Anchor {name} hardly ever agrees with the others. Is it blocked, or has it moved?"
        for name, own in zip(site.anchors, located.knots.by_anchor(located.blocked), strict=True)
        if len(own) and own.mean() > MOSTLY
    ]


def _left_out(log: Log, tracks: Tracks) -> list[str]:
    heard, kept = {device for device, _ in log.runs}, {stretch.device for stretch in tracks.stretches}
    causes = {
        "never heard by two anchors at once": heard - kept - tracks.misfits,
        f"no track fits; {MISFIT_CAUSES}": tracks.misfits,
    }
    return [
        *(
            f"Left out {', '.join(map(repr, sorted(them)))}: {cause}."
            for cause, them in causes.items()
            if them
        ),
        *(f"{count:>8} {problem}" for problem, count in log.problems.most_common()),
    ]
