"""The errors that a fit's own covariance leaves out: those that never average away, and mirror images."""

import numpy as np

from atia_core.arrays import Floats, Mask
from atia_fusion.locating.detours import Verdicts
from atia_fusion.locating.knots import Knots
from atia_fusion.locating.site import Site
from atia_fusion.locating.smoother import Estimate

AROUND_S = 10.0
STUBBORN = 1.0  # Set so that the 95% region holds about 95% of the fixes of real logs.
MIRROR_RULED_OUT = 12.0  # Squared deviations between its ranges and the fix's. Fewer mislead one time in 25.
INSIDE_95 = 5.99  # Squared deviations, in two dimensions.


def widened(knots: Knots, site: Site, estimate: Estimate, verdicts: Verdicts) -> tuple[Floats, Mask]:
    """Each knot's covariance, and whether it has had to take in a mirror image."""
    weight = knots.sum_around(knots.spread(verdicts.weight), AROUND_S).clip(0) + 1e-9
    lasting_m2 = knots.sum_around(knots.spread(verdicts.weight * verdicts.lasting_m2), AROUND_S) / weight
    shifts = estimate.shifts
    covariance_m2 = estimate.covariance_m2 + STUBBORN * (shifts * lasting_m2[:, None]) @ shifts.swapaxes(1, 2)
    if site.side_xy is not None:
        return covariance_m2, np.zeros(len(weight), dtype=bool)

    # The mirror is the line through the anchors that have a say.
    middle, normal = site.line(weight)
    aside_m = ((estimate.xy - middle) * normal).sum(axis=1)
    image_m = -2 * aside_m[:, None] * normal
    differ_m = site.distances_m((estimate.xy + image_m)[:, None]) - site.distances_m(estimate.xy[:, None])
    telling = (differ_m**2 / (1 / weight + lasting_m2)).sum(axis=1)

    # A device changes sides only by crossing the mirror, so one telling moment serves until it does.
    is_apart = 4 * aside_m**2 > INSIDE_95 * np.einsum("ki,kij,kj->k", normal, covariance_m2, normal)
    starts = np.union1d(knots.bounds[:-1], np.flatnonzero(np.diff(is_apart)) + 1)
    told = np.maximum.reduceat(telling, starts).repeat(np.diff(starts, append=len(telling)))
    mirrored = is_apart & (told < MIRROR_RULED_OUT)
    return covariance_m2 + mirrored[:, None, None] * image_m[:, None] * image_m[..., None] / 4, mirrored
