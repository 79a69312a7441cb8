"""How much too long each link reads: its anchor's offset, which all devices share, and one of its own."""

from typing import NamedTuple

import numpy as np

from atia_core.arrays import Floats
from atia_core.range_model import DEVICE_OFFSET_M, LINK_OFFSET_M
from atia_fusion.locating.knots import Knots
from atia_fusion.locating.site import Site
from atia_fusion.survey import FAR_OFFSET_M, SHARED_OFFSET_M, USUAL_OFFSET_M

OWN_OFFSET_M = 0.35  # Less than fusion allows: with no camera to check them, offsets take up blocked paths.
COMPACT = 0.33  # A rig's extent over its usual range.


class OffsetPrior(NamedTuple):
    anchor_m: Floats
    anchor_m2: Floats
    """Anchors x anchors."""
    sees_common: bool
    multipath: float = 1.0
    """Links differ less where there is little of it."""

    def pool(self, information: Floats, pull: Floats) -> tuple[Floats, Floats]:
        """Each device's offsets and their covariance, from the normal equations of each about its own."""
        if not self.sees_common:  # All that would speak is the motion's prior, which likes a shrunken track.
            common = information.sum(axis=2, keepdims=True)
            share = common / common.sum(axis=1, keepdims=True).clip(1e-9)
            information = information - share @ common.swapaxes(1, 2)
            pull = pull - share * pull.sum(axis=1, keepdims=True)
        same = np.eye(len(self.anchor_m))
        link_m2 = min(self.multipath, 1) * (DEVICE_OFFSET_M**2 + LINK_OFFSET_M**2 * same)
        passed_on, known = np.linalg.inv(same + information @ link_m2), np.linalg.inv(self.anchor_m2)
        anchor_m2 = np.linalg.inv(known + (passed_on @ information).sum(axis=0))
        anchor_m = anchor_m2 @ (known @ self.anchor_m[:, None] + (passed_on @ pull).sum(axis=0))
        kept, own_m2 = passed_on.swapaxes(1, 2), link_m2 @ passed_on
        return (kept @ anchor_m + own_m2 @ pull)[..., 0], own_m2 + kept @ anchor_m2 @ passed_on


def sees_common_offset(knots: Knots, site: Site) -> bool:
    """To two anchors, or to a vehicle's, an offset that they share looks like a farther device."""
    extent_m = np.ptp(site.anchor_xyz[:, :2], axis=0).max()
    return len(site.anchors) > 2 and bool(extent_m > COMPACT * np.median(knots.range_m))


def offset_prior(knots: Knots, site: Site, far_m: Floats) -> OffsetPrior:
    """`far_m` is by anchor: an offset of many metres that the ranges have shown, or 0."""
    unknown = np.isnan(site.offset_m)
    own_m = np.where(unknown, np.where(far_m > 0, FAR_OFFSET_M[1], OWN_OFFSET_M), site.offset_std_m)
    anchor_m2 = SHARED_OFFSET_M**2 * np.outer(unknown, unknown) + np.diag(own_m**2 + 1e-6)
    anchor_m2 += FAR_OFFSET_M[0] ** 2 * np.outer(far_m > 0, far_m > 0)
    anchor_m = np.where(unknown, USUAL_OFFSET_M + far_m, site.offset_m)
    return OffsetPrior(anchor_m, anchor_m2, sees_common_offset(knots, site))
