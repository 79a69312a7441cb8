"""Where a second person must stand for ranges not to say which of two people carries a device.

The camera places both, exactly in bearing and roughly in depth. They are confused where those two places
have nearly the same ranges: side by side, along one anchor's circle, or as mirror images.
"""

import numpy as np

from atia_core.arrays import Floats, Ints, Mask
from atia_fusion.locating.doubt import MIRROR_RULED_OUT
from atia_fusion.locating.site import Site

DEPTH_SHARE = 0.03  # The deviation of a camera's depth.
COARSE_STEPS = 2.5  # A patch that reaches fewer steps of the grid is measured as an ellipse.
_CHUNK = 16


class Confusion:
    """`nearest` anchors and `camera_xy` are by place, and `error_m` is draws x nearest anchors."""

    def __init__(self, site: Site, xy: Floats, nearest: Ints, camera_xy: Floats, error_m: Floats) -> None:
        self._site, self._nearest = site, nearest
        self._distance_m = site.distances_m(xy[:, None], nearest)
        toward = (xy[:, None] - site.anchor_xyz[nearest, :2]) / self._distance_m[..., None]
        depth_m = toward @ (DEPTH_SHARE * (xy - camera_xy))[..., None]
        covariance_m2 = error_m.T @ error_m / len(error_m) + 1e-6 * np.eye(nearest.shape[1])
        self._whitening = np.linalg.inv(np.linalg.cholesky(covariance_m2 + depth_m @ depth_m.swapaxes(1, 2)))
        slopes = self._whitening @ toward
        self._semi_axes_m = np.sqrt(
            MIRROR_RULED_OUT / np.linalg.eigvalsh(slopes.swapaxes(1, 2) @ slopes).clip(1e-12)
        )

    def patch(self, place: int, others_xy: Floats) -> Mask:
        """Which other places could be taken for this one."""
        return self._alike(np.array([place]), self._ranges_m(others_xy))[0]

    def areas_m2(self, others_xy: Floats, cell_m2: float) -> Floats:
        """Of each place's patch, where `others_xy` are the middles of a grid's cells."""
        places, semi_axes_m = np.arange(len(self._nearest)), self._semi_axes_m
        others_m, parts = self._ranges_m(others_xy), np.split(places, range(_CHUNK, len(places), _CHUNK))
        counted_m2 = cell_m2 * np.concatenate([self._alike(part, others_m).sum(axis=1) for part in parts])
        is_small = semi_axes_m[:, 0] < COARSE_STEPS * np.sqrt(cell_m2)
        return np.where(is_small, np.pi * semi_axes_m.prod(axis=1), counted_m2)

    def _ranges_m(self, xy: Floats) -> Floats:
        return np.ascontiguousarray(self._site.distances_m(xy[:, None]).T)

    def _alike(self, places: Ints, others_m: Floats) -> Mask:
        differ = self._whitening[places] @ (
            others_m[self._nearest[places]] - self._distance_m[places, :, None]
        )
        return np.einsum("pao,pao->po", differ, differ) < MIRROR_RULED_OUT
