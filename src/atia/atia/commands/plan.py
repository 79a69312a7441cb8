"""`atia plan`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from atia.commands.locate import NOTABLY_MIRRORED, DeviceZ, KeyFile, Side, check_finite, safe_names
from atia.outputs import prepare_output
from atia.terminal import console
from atia_core.atomic import replacing
from atia_core.camera_info import load_calibration
from atia_core.error_models import MODELS, error_model, errors_text
from atia_core.errors import InputError
from atia_core.layout import lay_out
from atia_core.rig import Rig, load_rig
from atia_core.simulation import RangeErrors
from atia_fusion.locating.anchor_files import overridden, site_of
from atia_fusion.locating.log import read_log
from atia_fusion.locating.tracks import track
from atia_fusion.planning import fitting
from atia_fusion.planning.forecast import Forecast, forecast
from atia_fusion.planning.ground import Area, View

AREA_SIDES_M = (1, 10_000)


def plan(
    rig: Annotated[Path, typer.Argument(help="A rig file that places its anchors.")],
    out: Annotated[
        Path | None, typer.Option(help="The map.  [default: the rig's name, with _plan.png]")
    ] = None,
    errors: Annotated[
        str | None,
        typer.Option(help=f"How ranges err: {', '.join(MODELS)}, or a fitted file.  [default: field]"),
    ] = None,
    fit: Annotated[
        Path | None, typer.Option(help="A log of ranges to fit the errors to. They are saved beside the map.")
    ] = None,
    camera: Annotated[Path | None, typer.Option(help="A camera calibration, for the field of view.")] = None,
    rate_hz: Annotated[float, typer.Option(min=0.1, max=100, help="Ranges a second on each link.")] = 3,
    area: Annotated[
        tuple[float, float, float, float] | None,
        typer.Option(metavar="X0 Y0 X1 Y1", help="Two opposite corners of the ground to map."),
    ] = None,
    device_z: DeviceZ = None,
    side: Side = None,
    key_file: KeyFile = None,
) -> None:
    """Map the position error to expect of a rig, and where it will confuse two people."""
    out = out or Path(f"{rig.stem}_plan.png")
    if out.suffix.lower() != ".png":
        raise InputError(f"--out is {out}, but must name a PNG file")
    if fit and errors:
        raise InputError("give either --errors or --fit")
    check_finite(rate_hz, device_z, side)
    conceal = safe_names(key_file)
    mounts = overridden(Rig(), load_rig(rig), conceal)
    layout = lay_out(mounts)
    site = site_of(mounts, list(layout.anchors), device_z)
    lens = load_calibration(camera).lens() if camera else None
    if lens and not layout.cameras:
        raise InputError(f"{rig}: places no camera in `{layout.frame}`; give its pose, or leave --camera out")
    corners = _corners(area) if area else None
    prepare_output(out, rig, fit, camera, key_file)

    screen = console()
    if fit:
        errors = str(out.with_name(f"{out.stem.removesuffix('_plan')}_errors.yaml"))
        prepare_output(Path(errors), rig, fit, camera, key_file)
        fitted, source = _fitted(fit, mounts, conceal, device_z, side)
        with replacing(Path(errors)) as draft:
            draft.write_text(errors_text(fitted), encoding="utf-8")
        screen.print(f"Wrote {errors}, fitted to {source}.", soft_wrap=True)
    model = error_model(errors or "field")
    found = forecast(site, View(layout, lens, site.device_z), corners, model, rate_hz)

    from atia_fusion.planning.picture import draw_forecast  # Matplotlib is slow to load, and --help is not.

    title = (
        f"{conceal(rig.name)}, calibrated, at {rate_hz:g} Hz. "
        f"Errors: {conceal(Path(errors or 'field').name)}, "
        f"with {model.noise_m:.2f} m of noise and {model.multipath_m:.2f} m of multipath."
    )
    figures = _headlines(found)
    with replacing(out) as draft:
        draw_forecast(found, "\n".join([title, figures[0], figures[-1]]), draft)
    unplaced = [name for name in mounts.anchors if name not in layout.anchors]
    notes = [f"Left out, as the rig does not place them: {', '.join(unplaced)}."] * bool(unplaced)
    screen.print("\n".join([title, *figures, *notes, f"Wrote {out}."]), soft_wrap=True)


def _corners(area: Area) -> Area:
    (left, right), (bottom, top) = sorted(area[::2]), sorted(area[1::2])
    if not all(AREA_SIDES_M[0] <= side_m <= AREA_SIDES_M[1] for side_m in (right - left, top - bottom)):
        raise InputError("--area is X0 Y0 X1 Y1, and each side is from {} to {} m long".format(*AREA_SIDES_M))
    return left, bottom, right, top


def _fitted(
    log: Path,
    rig: Rig,
    conceal: Callable[[str], str],
    device_z: float | None,
    side: tuple[float, float] | None,
) -> tuple[RangeErrors, str]:
    if fitting.has_true_ranges(log):
        return fitting.fit_errors(list(fitting.against_truth(log, conceal))), "the log's true distances"
    tracks = track(read_log(log, conceal), rig, device_z, side)
    source = f"the log's own tracks, which hide some multipath (a `{fitting.TRUE_COLUMN}` column would not)"
    return fitting.fit_errors(list(fitting.against_tracks(tracks))), source


def _headlines(found: Forecast) -> list[str]:
    in_view, positions = found.in_view, found.positions
    where = "in view" if found.view.lens else "on the map"
    lines = ["Anchors in one place give a distance and no position. The camera gives the bearing."]
    if positions:
        lines = [
            f"{what} {where} is off by {it.median_m:.2f} m (median) and {it.p95_m:.2f} m (95th percentile)."
            for what, it in (("A tracked walker", positions.tracked), ("A single fix", positions.single))
        ]
        if (mirrored := positions.mirrored[in_view].mean()) > NOTABLY_MIRRORED:
            lines.append(f"By radio alone, {mirrored:.0%} of those places could be taken for a mirror image.")
    typical_m2, worst_m2 = np.quantile(found.confusion_m2[in_view], [0.5, 0.95])
    return [
        *lines,
        f"A person can be confused with anyone on {typical_m2:.1f} m² of ground (median), "
        f"or on {worst_m2:.1f} m² (95th percentile).",
    ]
