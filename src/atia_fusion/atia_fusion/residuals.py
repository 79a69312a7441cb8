"""Each nearby device's ranges, less what they would be if it were on one piece of a track."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from atia_core.arrays import Floats, Ints
from atia_core.layout import CARRIED_M
from atia_core.range_model import CELL_S
from atia_fusion.hearing import Hearing
from atia_fusion.paths import Path
from atia_fusion.scale import Scale
from atia_fusion.sieve import MOST_DEVICES, Sieve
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


class Misses:
    """Every device's ranges against a piece, cell by cell."""

    def __init__(
        self, part: Path, tall_m: float, scale: Scale, taller: Floats, hearing: Hearing, survey: Survey
    ) -> None:
        """`taller` is the log of each device's carrier's height over `tall_m`, where that is known."""
        first_s, last_s = part.t_s[0], part.t_s[-1]
        self._hearing = hearing
        self._cells = cells = slice(*hearing.t_s.searchsorted((first_s - MARGIN_S, last_s + MARGIN_S)))
        self._t_s = t_s = hearing.t_s[cells]
        self._xyz, self._sight_m = xyz, sight_m = carried_at(part, tall_m, scale, t_s)
        apart_m = xyz - hearing.anchor_xyz[:, cells]
        expected_m = np.maximum(np.sqrt(np.einsum("...i,...i", apart_m, apart_m)), 0.1)

        anchors = np.flatnonzero(hearing.is_heard[:, cells].any(axis=1))
        if len(anchors) > MOST_ANCHORS:
            anchors = np.sort(anchors[np.argsort(expected_m[anchors].min(axis=1))[:MOST_ANCHORS]])
        self._anchors, self._apart_m, expected_m = anchors, apart_m[anchors], expected_m[anchors]
        self._offsets = offsets = survey.find([Unknown("offset", (hearing.anchors[it],)) for it in anchors])
        self._toward = self._apart_m / expected_m[..., None]
        self._lever_m = np.einsum("...i,...i", self._toward, sight_m)
        self._weight = hearing.weight[:, anchors, cells]
        self._error_m = hearing.range_m[:, anchors, cells] - (expected_m + survey.mean[offsets, None])
        if taller.any():
            self._error_m -= np.expm1(scale.by_size * taller)[:, None, None] * self._lever_m

        self._during = slice(t_s.searchsorted(first_s - CELL_S, "right"), t_s.searchsorted(last_s + CELL_S))
        self._slack_m = np.sqrt(survey.covariance[offsets, offsets])[:, None]
        self._slack_m = self._slack_m + expected_m[:, self._during] * math.sqrt(scale.variance + 0.03**2)

    @cached_property
    def sieve(self) -> Sieve:
        during, slack_m = self._during, self._slack_m.max(axis=1, initial=0)
        return Sieve(self._t_s[during], self._error_m[..., during], self._weight[..., during], slack_m)

    def residuals(self) -> Residuals | None:
        """Of the devices that are anywhere near, or of the likeliest if those are many."""
        weight, missed = self._weight[..., self._during], np.abs(self._error_m[..., self._during])
        total = weight.sum(axis=(1, 2))
        audible = total > 0.1
        near = audible & ((weight * missed / (GATE_M + self._slack_m)).sum(axis=(1, 2)) < 2 * total)
        devices = self.sieve.likeliest(near) if np.count_nonzero(near) > MOST_DEVICES else near.nonzero()[0]
        return self._binned(devices, int(audible.sum())) if len(devices) else None

    def _binned(self, devices: Ints, crowd: int) -> Residuals:
        t_s, xyz, sight_m, toward = self._t_s, self._xyz, self._sight_m, self._toward[..., :2]
        (summing, averaging), weight, span_s = _bins(len(t_s)), self._weight[devices], t_s[-1] - t_s[0]
        noise_m2 = 1 / (weight @ summing + 1 / UNHEARD_M2)
        rig_m = averaging.T @ self._hearing.anchor_xyz[self._anchors, self._cells, :2]
        strayed_m = self._apart_m[0] - self._apart_m[0].sum(axis=0) / len(t_s)
        passed_m = sight_m[-1, :2] - sight_m[0, :2]
        moved_m = xyz[:, :2] - xyz[:, :2].sum(axis=0) / len(t_s)
        return Residuals(
            devices=devices,
            crowd=crowd,
            cells=self._cells,
            anchors=self._anchors,
            offsets=self._offsets,
            t_s=t_s @ averaging,
            distance_m=np.sqrt((sight_m**2).sum(axis=1)) @ averaging,
            error_m=((weight * self._error_m[devices]) @ summing * noise_m2).reshape(len(devices), -1),
            noise_m2=noise_m2.reshape(len(devices), -1),
            toward=(averaging.T @ toward).reshape(-1, 2),
            lever_m=(self._lever_m @ averaging).ravel(),
            travel_m=((toward * moved_m).sum(axis=2) @ averaging).ravel(),
            # At a steady speed, it strays from its middle by a quarter of the way.
            speed_mps=float(4 * np.sqrt((strayed_m**2).sum(axis=1)).sum() / len(t_s) / (span_s + 1)),
            passing=passed_m / max(math.hypot(*passed_m), PASSING_MPS * span_s, 1e-6),
            rig_m=(rig_m - rig_m.sum(axis=0) / len(rig_m)).reshape(-1, 2),
        )


@cache
def _bins(cells: int) -> tuple[Floats, Floats]:
    """Cells x bins, to sum with and to average with."""
    per_bin = -(-cells // MOST_BINS)
    summing = np.arange(cells)[:, None] // per_bin == np.arange(-(-cells // per_bin))
    return summing.astype(float), summing / summing.sum(axis=0)
