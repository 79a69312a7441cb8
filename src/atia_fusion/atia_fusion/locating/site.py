"""What is known of the place before any range is heard."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull

from atia_core.arrays import Floats, Ints

IN_LINE_M = 0.2  # Anchors that are this near to one line cannot tell its sides apart.


@dataclass(frozen=True)
class Site:
    anchors: list[str]
    anchor_xyz: Floats
    device_z: float
    """Anchors are seldom at heights that differ enough for ranges to tell it."""
    offset_m: Floats
    """By anchor: how much too long it reads, or NaN where that is not known."""
    offset_std_m: Floats
    side_xy: Floats | None = None
    """A point on the devices' side, for anchors that stand in one line."""
    frame: str = "world"

    @property
    def is_one_place(self) -> bool:
        return bool(np.ptp(self.anchor_xyz[:, :2], axis=0).max() < IN_LINE_M)

    @property
    def is_one_line(self) -> bool:
        return bool(np.abs(self.aside_m(self.anchor_xyz[:, :2])).max() < IN_LINE_M)

    def distances_m(self, xy: Floats, anchors: Ints | slice = slice(None)) -> Floats:
        """From places (... x 2) to anchors, which broadcast against the places."""
        x, y, z = np.moveaxis(self.anchor_xyz[anchors], -1, 0)
        return np.sqrt((xy[..., 0] - x) ** 2 + (xy[..., 1] - y) ** 2 + (self.device_z - z) ** 2 + 1e-6)

    def outside_m(self, xy: Floats) -> Floats:
        """About how far places lie outside the anchors' convex hull."""
        edges = ConvexHull(self.anchor_xyz[:, :2]).equations
        return (xy @ edges[:, :2].T + edges[:, 2]).max(axis=-1).clip(0)

    def aside_m(self, xy: Floats) -> Floats:
        """How far places are to the left of the line that best fits the anchors."""
        middle, normal = self.line(np.ones(len(self.anchors)))
        return (xy - middle) @ normal

    def on_the_side(self, xy: Floats) -> Floats:
        """Places, with those on the wrong side of the anchors mirrored."""
        if self.side_xy is None:
            return xy
        aside_m, (_, normal) = self.aside_m(xy), self.line(np.ones(len(self.anchors)))
        return xy - 2 * (aside_m * (aside_m * self.aside_m(self.side_xy) < 0))[..., None] * normal

    def line(self, weights: Floats) -> tuple[Floats, Floats]:
        """A point and the normal of the line that best fits the anchors, for each row of weights."""
        origin = self.anchor_xyz[0, :2]  # Survey coordinates are too large to square.
        places = (self.anchor_xyz[:, :2] - origin) @ (1, 1j)
        shares = weights / weights.sum(axis=-1, keepdims=True)
        middle = shares @ places
        heading = np.angle(shares @ places**2 - middle**2) / 2
        normal = np.stack([-np.sin(heading), np.cos(heading)], axis=-1)
        return origin + np.stack([middle.real, middle.imag], axis=-1), normal
