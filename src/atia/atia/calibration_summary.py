"""What `atia calibrate` says when it is done."""

import math

import numpy as np

from atia.terminal import console, print_rows
from atia_core.tables import printable
from atia_fusion.calibration.findings import AnchorFinding, Findings
from atia_fusion.calibration.footage import LONGEST_S
from atia_fusion.calibration.ground import rpy_rad
from atia_fusion.calibration.pole import Stance

KEPT = "kept as it was given"


def print_findings(findings: Findings, clock_is_the_recordings: bool) -> None:
    clock = f"{findings.clock_s:+z.2f} ± {findings.clock_std_s:.2f} s, to add to each range's time"
    if clock_is_the_recordings:
        clock += "; that is too much for a delay, so it is for this recording only"
    rows = [
        *(_stance_rows(findings.stance) if findings.stance else [("Camera", f"on a vehicle; {KEPT}")]),
        *(
            (f"Anchor {printable(it.name)}", _anchor_text(it, findings))
            for it in sorted(findings.anchors, key=lambda it: it.name)
        ),
        ("Clock", clock if findings.clock_determined else "not determined"),
    ]
    devices = len(set(findings.trace.device))
    span = (
        f"the first {LONGEST_S:.0f} s" if findings.length_s > LONGEST_S - 1 else f"{findings.length_s:.0f} s"
    )
    console().print(
        f"Calibrated from {span}, with {devices} device{'s' * (devices > 1)} in view.", style="bold"
    )
    print_rows(rows)
    for advice in findings.advice():
        console().print(f"\n{advice}", soft_wrap=True)


def _stance_rows(stance: Stance) -> list[tuple[str, str]]:
    roll_deg, pitch_deg, _ = np.degrees(rpy_rad(stance.world_from_camera))
    height, tilt = f"{stance.height_m:.2f}", f"{pitch_deg:z.1f}° down, rolled {roll_deg:z.1f}°"
    std, std_rad = stance.height_std, stance.tilt_std_rad
    return [
        ("Camera's height", f"{height} ± {std * stance.height_m:.2f} m" if std else f"{height} m, {KEPT}"),
        ("Camera's tilt", f"{tilt}, ± {math.degrees(std_rad):.1f}°" if std_rad else f"{tilt}, {KEPT}"),
    ]


def _anchor_text(anchor: AnchorFinding, findings: Findings) -> str:
    if not anchor.determined:
        return "not determined"
    offset = f"reads {anchor.offset_m:+z.2f} ± {anchor.offset_std_m:.2f} m"
    if anchor.place == "kept":
        return f"{offset}; its place is {KEPT}"
    camera_xy = findings.first.world_from_camera[:2, 3]
    place = f"{math.dist(anchor.xyz[:2], camera_xy):.1f} ± {anchor.place_std_m:.1f} m from the camera"
    if not anchor.riding:
        place = "at x {:z.1f}, y {:z.1f}, ".format(*anchor.xyz) + place
    if anchor.place == "moved":
        place += f", and {math.dist(anchor.xyz, anchor.said_xyz):.1f} m from where it was said to be"
    return f"{offset}; {place}"
