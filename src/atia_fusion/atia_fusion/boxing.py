"""A box for every frame of a track: steadied where it was seen, and filled in where it was missed."""

from dataclasses import dataclass, fields

import numpy as np

from atia_core.arrays import Floats, Ints, Mask
from atia_core.boxes import paired_iou
from atia_core.lens import Lens
from atia_fusion.outline import outline, pixels_from_edges
from atia_fusion.paths import Path

EXTEND_S = 0.6  # How long before its first sighting and after its last a track is still drawn.
CONTEXT_S = 2.0  # How far off a sighting may still shape a box.
# Sightings are averaged over this time at this jitter, and for longer where the proposer is less steady.
STEADY_S = 0.12
STEADY_JITTER = 0.04
NEARBY_S = 0.4
NEARBY_LOOKS = 2.0  # Or so many key frames, if those are further apart.


@dataclass(frozen=True)
class Trace:
    """One track in consecutive frames of the window."""

    frames: Ints
    rows: Ints
    """The same, held at the track's first and last frame."""
    seen: Mask
    states: Floats
    xyxy: Floats
    """Not clipped."""
    unseen_s: Floats
    """The time to the nearest sighting."""
    beyond: Mask
    """Before the first sighting or after the last."""
    misfit: Floats
    """How unlike its track the sightings are around this frame, from 0 to 1."""
    local_log_odds: Floats
    """The proposer's score in the frames nearby."""
    local_seen: Floats
    """The share of those that have a sighting."""

    def __len__(self) -> int:
        return len(self.frames)

    def within(self, part: Path) -> "Trace":
        """The frames that belong to a part of the track. Those beyond its ends go to the end parts."""
        own = (self.rows >= part.first) & (self.rows < part.first + len(part.rows))
        return Trace(*(getattr(self, column.name)[own] for column in fields(self)))


def trace(path: Path, wanted: range, lens: Lens, size_m: Floats, jitter: float) -> Trace | None:
    """The track's boxes in the `wanted` frames of the window, if it reaches them."""
    t_s = path.window.t_s
    start_s, end_s = (
        max(t_s[wanted[0]], path.t_s[0] - EXTEND_S),
        min(t_s[wanted[-1]], path.t_s[-1] + EXTEND_S),
    )
    if start_s > end_s:
        return None
    frames = np.arange(*np.searchsorted(t_s, [start_s - CONTEXT_S, end_s + CONTEXT_S]))
    t_s = t_s[frames]
    keep = (t_s >= start_s) & (t_s <= end_s)
    row = frames - path.first
    rows, beyond = path.rows.take(row, mode="clip"), (row < 0) | (row >= len(path.rows))
    looked = path.window.looked[frames]
    seen = rows["seen"] & ~beyond & looked
    if not keep.any() or not seen.any():
        return None

    states = path.state_at(t_s)
    expected = pixels_from_edges(
        lens, outline(states[:, :4], size_m, path.window.world_from_camera[frames])[0]
    )
    limits = np.array([lens.width, lens.height] * 2)
    visible, sighted = expected[seen].clip(0, limits), rows["xyxy"][seen]
    sides = np.tile((expected[:, 2:] - expected[:, :2]).clip(1, limits[:2]), 2)
    # What the cuboid does not explain changes slowly, so it is carried across gaps.
    leftover = (sighted - visible) / sides[seen]
    misfit = 1 - paired_iou(sighted, visible)

    apart_s = np.abs(t_s[keep, None] - t_s[seen])
    unseen_s = apart_s.min(axis=1)
    nearby = np.exp(
        -(apart_s - unseen_s[:, None]) / (STEADY_S * (jitter / STEADY_JITTER) + unseen_s[:, None])
    )
    nearby *= (1.01 - misfit) ** 4
    nearby /= nearby.sum(axis=1, keepdims=True)
    xyxy = expected[keep] + nearby @ leftover * sides[keep]

    around = np.exp(-np.abs(t_s[keep, None] - t_s) / max(NEARBY_S, NEARBY_LOOKS * np.ptp(t_s) / looked.sum()))
    sighted_near, looked_near, log_odds_near = (seen, looked, seen * rows["log_odds"]) @ around.T
    # Between key frames, a box counts as seen if it was seen in the nearer. After the last, none does.
    vouched = np.interp(t_s[keep], t_s[looked], seen[looked], right=0)
    unseen_s *= vouched < 1
    return Trace(
        frames[keep],
        path.first + row[keep].clip(0, len(path.rows) - 1),
        vouched > 0.5,
        states[keep],
        xyxy,
        unseen_s,
        beyond[keep] & (vouched <= 0.5),
        nearby @ misfit,
        log_odds_near / sighted_near,
        sighted_near / looked_near,
    )
