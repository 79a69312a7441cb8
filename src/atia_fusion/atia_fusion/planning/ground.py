"""The ground that a plan covers, and the part of it that cameras see."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from atia_core.arrays import Floats, Mask
from atia_core.layout import Layout
from atia_core.lens import Lens

Area = tuple[float, float, float, float]
"""The least x and y, and then the greatest."""

AROUND_RIG_M = 8.0
VIEW_M = 30.0  # How far a camera's view is mapped.
REACH_M = 20.0  # How far from the rig's middle is mapped, if no view is known.


@dataclass(frozen=True)
class Ground:
    x: Floats
    y: Floats

    @staticmethod
    def of(area: Area, places: int) -> "Ground":
        left, bottom, right, top = area
        step_m = np.sqrt((right - left) * (top - bottom) / places)
        across = int(np.clip((right - left) / step_m, 8, places // 8))
        return Ground(np.linspace(left, right, across), np.linspace(bottom, top, places // across))

    @cached_property
    def xy(self) -> Floats:
        """Row by row."""
        return np.stack(np.meshgrid(self.x, self.y), axis=-1).reshape(-1, 2)

    @property
    def cell_m2(self) -> float:
        return float((self.x[1] - self.x[0]) * (self.y[1] - self.y[0]))

    def refined(self, places: int, margin_m: float = 0) -> "Ground":
        (left, bottom), (right, top) = self.xy[0] - margin_m, self.xy[-1] + margin_m
        return Ground.of((left, bottom, right, top), places)


@dataclass(frozen=True)
class View:
    """What the rig's cameras see at the height of devices. Without a lens, that is everything."""

    layout: Layout
    lens: Lens | None
    device_z: float

    def covers(self, xy: Floats) -> Mask:
        return np.logical_or.reduce(self._seen(xy)) if self.lens else np.ones(len(xy), dtype=bool)

    def camera_xy(self, xy: Floats) -> Floats:
        """For each place, the nearest camera that sees it. With no camera, the middle of the anchors."""
        if not self.layout.cameras:
            return np.mean(list(self.layout.anchors.values()), axis=0)[:2]
        places = np.array([pose.xyz[:2] for pose in self.layout.cameras.values()])
        return places[np.lexsort((np.linalg.norm(xy - places[:, None], axis=2), ~self._seen(xy)), axis=0)[0]]

    def usual_area(self) -> Area:
        cameras = [pose.xyz for pose in self.layout.cameras.values()]
        rig = np.array([*self.layout.anchors.values(), *cameras])[:, :2]
        corners = [rig - AROUND_RIG_M, rig + AROUND_RIG_M]
        if self.lens:
            fan = (np.linspace(0, VIEW_M, 11)[:, None] * np.exp(1j * np.radians(np.arange(360)))).ravel()
            around = (np.array(cameras)[:, None, :2] + np.column_stack([fan.real, fan.imag])).reshape(-1, 2)
            corners.append(around[self.covers(around)])
        else:
            corners += [rig.mean(axis=0) - REACH_M, rig.mean(axis=0) + REACH_M]
        (left, bottom), (right, top) = np.quantile(np.vstack(corners), [0, 1], axis=0).round().tolist()
        return left, bottom, right, top

    def _seen(self, xy: Floats) -> Mask:
        """Cameras x places."""
        seen = np.ones((len(self.layout.cameras), len(xy)), dtype=bool)
        if self.lens:
            xyz = np.column_stack([xy, np.full(len(xy), self.device_z)])
            for row, pose in enumerate(self.layout.cameras.values()):
                pixels = self.lens.project((xyz - pose.xyz) @ pose.matrix()[:3, :3])
                seen[row] = ((pixels >= 0) & (pixels <= (self.lens.width, self.lens.height))).all(axis=1)
        return seen
