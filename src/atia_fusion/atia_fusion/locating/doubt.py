"""The errors that a fit's own covariance leaves out: those that never average away, and mirror images."""

import numpy as np

from atia_core.arrays import Floats, Mask
from atia_fusion.locating.detours import Verdicts
from atia_fusion.locating.knots import Knots
from atia_fusion.locating.site import Site
from atia_fusion.locating.smoother import Estimate

AROUND_S = 10.0
UNEVEN = 3.5  # Set so that the 95% region holds about 95% of the fixes of real logs.
MIRROR_RULED_OUT = 12.0  # Squared deviations between its ranges and the fix's. Fewer mislead one time in 25.
INSIDE_95 = 5.99  # Squared deviations, in two dimensions.


def widened(
    knots: Knots, site: Site, estimate: Estimate, verdicts: Verdicts, expected_m: Floats
) -> tuple[Floats, Mask]:
    """Each knot's covariance, and whether it has had to take in a mirror image."""
    weight = knots.sum_around(knots.spread(verdicts.weight), AROUND_S).clip(0) + 1e-9
    lasting_m2 = knots.sum_around(knots.spread(verdicts.weight * verdicts.lasting_m2), AROUND_S) / weight
    # Offsets that differ widely from link to link are multipath too, and differ from place to place.
    uneven_m2 = (estimate.offset_m - expected_m).var(axis=1)[knots.device, None]
    shifts, stubborn_m2 = estimate.shifts, lasting_m2 + UNEVEN * uneven_m2
    covariance_m2 = estimate.covariance_m2 + (shifts * stubborn_m2[:, None]) @ shifts.swapaxes(1, 2)
    if site.side_xy is not None:
        return covariance_m2, np.zeros(len(weight), dtype=bool)

    image_m, telling = mirror_images(site, estimate.xy, weight / (1 + weight * lasting_m2))

    # A device changes sides only by crossing the mirror, so one telling moment serves until it does.
    spread_m4 = np.einsum("ki,kij,kj->k", image_m, covariance_m2, image_m)
    is_apart = (image_m**2).sum(axis=1) ** 2 > INSIDE_95 * spread_m4
    starts = np.union1d(knots.bounds[:-1], np.flatnonzero(np.diff(is_apart)) + 1)
    told = np.maximum.reduceat(telling, starts).repeat(np.diff(starts, append=len(telling)))
    mirrored = is_apart & (told < MIRROR_RULED_OUT)
    return covariance_m2 + mirrored[:, None, None] * image_m[:, None] * image_m[..., None] / 4, mirrored


def mirror_images(site: Site, xy: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """The way from each place to its image, and the squared deviations between their ranges.

    `weight` is the inverse variance of each place's ranges. The mirror is the line through those that count.
    """
    middle, normal = site.line(weight)
    image_m = -2 * ((xy - middle) * normal).sum(axis=1, keepdims=True) * normal
    differ_m = site.distances_m((xy + image_m)[:, None]) - site.distances_m(xy[:, None])
    return image_m, (weight * differ_m**2).sum(axis=1)
