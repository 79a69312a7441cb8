"""Each nearby device's ranges, less what they would be if it were on one piece of a track."""

from dataclasses import dataclass

import numpy as np

from atia_core.arrays import Floats, Ints
from atia_core.layout import CARRIED_M
from atia_core.range_model import CELL_S
from atia_fusion.hearing import Hearing
from atia_fusion.paths import Path
from atia_fusion.scale import Scale
from atia_fusion.survey import Survey, Unknown

MARGIN_S = 4.0  # Ranges from before and after a piece show where its device came from and went.
MOST_BINS = 14  # Errors last for seconds, so finer bins add cost and no evidence.
MOST_ANCHORS = 5  # the nearest
PASSING_MPS = 3.0  # See `Residuals.passing`.
GATE_M = 1.0  # With the survey's and the camera's deviations, half of the mean miss that rules a device out.
UNHEARD_M2 = 1e6  # The variance of an empty bin.


@dataclass(frozen=True)
class Residuals:
    """Ranges in bins of time. A *column* is one anchor in one bin; the bins of an anchor lie together."""

    devices: Ints
    """Those of the hearing that are anywhere near."""
    crowd: int
    """How many were heard at all."""
    cells: slice
    anchors: Ints
    offsets: Ints
    """The anchors' places in the survey."""
    t_s: Floats
    """By bin."""
    distance_m: Floats
    """By bin: from the camera."""
    error_m: Floats
    """Devices x columns."""
    noise_m2: Floats
    """Devices x columns."""
    toward: Floats
    """Columns x 2: what a range gains for each metre that the object moves over the ground."""
    lever_m: Floats
    """By column: what it gains for a unit of log scale."""
    travel_m: Floats
    """By column: what it owes to the piece's own moves about its middle."""
    speed_mps: float
    """Relative to the anchors."""
    passing: Floats
    """The direction in which the piece moves relative to the camera; shorter than 1 if it is slow."""
    rig_m: Floats
    """Columns x 2: the anchor, from the middle of the anchors."""


def carried_at(part: Path, tall_m: float, scale: Scale, t_s: Floats) -> tuple[Floats, Floats]:
    """Where a device on a piece would be, and the way from the camera to the piece's centre."""
    camera = part.window.camera_at(t_s)
    sight_m = (part.state_at(t_s)[:, :3] - camera) * scale.stretch_at(t_s)[:, None]
    xyz = camera + sight_m
    xyz[:, 2] += min(CARRIED_M, tall_m) - tall_m / 2
    return xyz, sight_m


def find_residuals(
    part: Path, tall_m: float, scale: Scale, taller: Floats, hearing: Hearing, survey: Survey
) -> Residuals | None:
    """`taller` is the log of each device's carrier's height over `tall_m`, where the registry knows it."""
    cells = slice(*np.searchsorted(hearing.t_s, [part.t_s[0] - MARGIN_S, part.t_s[-1] + MARGIN_S]))
    t_s = hearing.t_s[cells]
    if not len(t_s):
        return None
    xyz, sight_m = carried_at(part, tall_m, scale, t_s)
    apart_m = xyz - hearing.anchor_xyz[:, cells]
    expected_m = np.sqrt((apart_m**2).sum(axis=2)).clip(0.1)

    heard = np.flatnonzero(hearing.weight[..., cells].any(axis=(0, 2)))
    anchors = np.sort(heard[np.argsort(expected_m[heard].min(axis=1))[:MOST_ANCHORS]])
    offsets = survey.find([Unknown("offset", (hearing.anchors[anchor],)) for anchor in anchors])
    expected_m = expected_m[anchors]
    toward = apart_m[anchors] / expected_m[..., None]
    lever_m = (toward * sight_m).sum(axis=2)
    weight = hearing.weight[:, anchors, cells]
    error_m = hearing.range_m[:, anchors, cells] - (expected_m + survey.mean[offsets, None])
    error_m -= np.expm1(scale.by_size * taller)[:, None, None] * lever_m

    during = weight * ((t_s > part.t_s[0] - CELL_S) & (t_s < part.t_s[-1] + CELL_S))
    slack_m = (
        GATE_M
        + np.sqrt(survey.covariance[offsets, offsets])[:, None]
        + expected_m * np.sqrt(scale.variance + 0.03**2)
    )
    total = during.sum(axis=(1, 2))
    audible = total > 0.1
    devices = np.flatnonzero(audible & ((during * np.abs(error_m) / slack_m).sum(axis=(1, 2)) < 2 * total))
    if not len(devices):
        return None

    per_bin = -(-len(t_s) // MOST_BINS)
    summing = np.arange(len(t_s))[:, None] // per_bin == np.arange(-(-len(t_s) // per_bin))
    averaging = summing / summing.sum(axis=0)
    weight = weight[devices]
    noise_m2 = 1 / (weight @ summing + 1 / UNHEARD_M2)
    rig_m = hearing.anchor_xyz[anchors, cells, :2]
    strayed_m = np.linalg.norm(apart_m[anchors[0]] - apart_m[anchors[0]].mean(axis=0), axis=1).mean()
    passed_m = sight_m[-1, :2] - sight_m[0, :2]
    return Residuals(
        devices=devices,
        crowd=int(audible.sum()),
        cells=cells,
        anchors=anchors,
        offsets=offsets,
        t_s=t_s @ averaging,
        distance_m=np.sqrt((sight_m**2).sum(axis=1)) @ averaging,
        error_m=((weight * error_m[devices]) @ summing * noise_m2).reshape(len(devices), -1),
        noise_m2=noise_m2.reshape(len(devices), -1),
        toward=(averaging.T @ toward[..., :2]).reshape(-1, 2),
        lever_m=(lever_m @ averaging).ravel(),
        travel_m=((toward * (xyz - xyz.mean(axis=0)))[..., :2].sum(axis=2) @ averaging).ravel(),
        # At a steady speed, it strays from its middle by a quarter of the way.
        speed_mps=float(4 * strayed_m / (np.ptp(t_s) + 1)),
        passing=passed_m / max(np.hypot(*passed_m), PASSING_MPS * np.ptp(t_s), 1e-6),
        rig_m=(averaging.T @ (rig_m - rig_m.mean(axis=0))).reshape(-1, 2),
    )
