"""One picture by which to judge a calibration: the rig from above, each anchor's fit, and the clock."""

from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse

from atia_core.drawing.pen import short_name
from atia_core.tables import printable
from atia_fusion.calibration.findings import AnchorFinding, Findings

STYLE: Any = {"text.parse_math": False, "font.size": 9, "axes.spines.top": False, "axes.spines.right": False}


def draw_findings(findings: Findings, path: Path) -> None:
    with mpl.rc_context(STYLE):
        figure = Figure(figsize=(13, 7), layout="constrained")
        axes = figure.subplot_mosaic(
            [["rig", "ranges"], ["rig", "clock"]], height_ratios=[2, 1], width_ratios=[4, 3]
        )
        _draw_rig(axes["rig"], findings)
        _draw_ranges(axes["ranges"], findings)
        _draw_clock(axes["clock"], findings)
        figure.savefig(path, format="png", dpi=110)


def _draw_rig(axes: Axes, findings: Findings) -> None:
    lens, pose = findings.first.lens, findings.first.world_from_camera
    camera_xy, walk_xy = pose[:2, 3], findings.trace.xyz[:, :2]
    sides = lens.rays(np.array([[0, lens.cy], [lens.width, lens.cy]])) @ pose[:2, :3].T
    reach_m = np.linalg.norm(walk_xy - camera_xy, axis=1).max()
    left, right = camera_xy + sides / np.linalg.norm(sides, axis=1, keepdims=True) * reach_m
    axes.plot(*np.array([left, camera_xy, right]).T, color="0.75", linewidth=1)
    axes.plot(*camera_xy, "ks", label="camera")
    axes.plot(*walk_xy.T, ".", color="0.45", markersize=3, label="carriers, as the camera saw them")
    for number, anchor in enumerate(findings.anchors):
        if anchor.determined or anchor.place == "kept":
            _draw_anchor(axes, anchor, f"C{number}")
    where = "From above" if findings.stance else "From above, relative to the vehicle"
    axes.set(title=f"{where}; an ellipse is two standard deviations", xlabel="x (m)", ylabel="y (m)")
    axes.set_aspect("equal", adjustable="datalim")
    axes.legend(frameon=False)


def _draw_anchor(axes: Axes, anchor: AnchorFinding, colour: str) -> None:
    x, y = anchor.xyz[:2]
    spreads_m2, ((_, along_x), (_, along_y)) = np.linalg.eigh(anchor.covariance_m2[:2, :2])
    across_m, along_m = 4 * np.sqrt(spreads_m2)
    angle_deg = np.degrees(np.arctan2(along_y, along_x))
    axes.add_patch(Ellipse((x, y), along_m, across_m, angle=angle_deg, color=colour, alpha=0.25))
    axes.plot(x, y, "D", color=colour, label=f"{printable(short_name(anchor.name))}, {anchor.place}")
    if anchor.place == "moved":
        axes.plot(*np.array([anchor.said_xyz[:2], (x, y)]).T, "x:", color=colour)


def _draw_ranges(axes: Axes, findings: Findings) -> None:
    trace, offsets_m = findings.trace, np.array([anchor.offset_m for anchor in findings.anchors])
    errors_m = trace.range_m - trace.distance_m - offsets_m[trace.anchor]
    for number, anchor in enumerate(findings.anchors):
        own = trace.anchor == number
        offset = f"reads {anchor.offset_m:+z.2f} m" if anchor.determined else "not determined"
        label = f"{printable(short_name(anchor.name))}: {offset}"
        axes.plot(trace.distance_m[own], errors_m[own], ".", color=f"C{number}", markersize=3, label=label)
    reach_m = 2 * np.quantile(np.abs(errors_m), 0.97)
    axes.set_ylim(-reach_m, reach_m)  # A few wild readings would flatten the rest.
    axes.axhline(0, color="0.3", linewidth=0.8)
    axes.set(
        title="What is left of the ranges; it should lie level", xlabel="distance (m)", ylabel="error (m)"
    )
    axes.legend(frameon=False, markerscale=3)


def _draw_clock(axes: Axes, findings: Findings) -> None:
    axes.stem(
        *zip(*findings.log_odds_by_clock.items(), strict=True), linefmt="0.6", markerfmt="k.", basefmt="0.6"
    )
    axes.axvline(findings.clock_s, color="C3", linewidth=1)
    found = f"{findings.clock_s:+z.2f} ± {findings.clock_std_s:.2f} s"
    axes.set(title=f"Clock offset: {found}", xlabel="offsets that were tried (s)", ylabel="log odds")
