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
        others_m = self._site.distances_m(others_xy[:, None], self._nearest[place]).T
        return self._alike(slice(place, place + 1), others_m)[0]

    def areas_m2(self, others_xy: Floats, cell_m2: float) -> Floats:
        """Of each place's patch, where `others_xy` are the middles of a grid's cells."""
        others_m = np.ascontiguousarray(self._site.distances_m(others_xy[:, None]).T)
        parts = (slice(first, first + _CHUNK) for first in range(0, len(self._nearest), _CHUNK))
        cells = [self._alike(part, others_m[self._nearest[part]]).sum(axis=1) for part in parts]
        is_small = self._semi_axes_m[:, 0] < COARSE_STEPS * np.sqrt(cell_m2)
        return np.where(is_small, np.pi * self._semi_axes_m.prod(axis=1), cell_m2 * np.concatenate(cells))

    def _alike(self, places: slice, others_m: Floats) -> Mask:
        differ = self._whitening[places] @ (others_m - self._distance_m[places, :, None])
        return np.einsum("pao,pao->po", differ, differ) < MIRROR_RULED_OUT
