"""One Gauss-Newton step for every track and every link's offset."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded
from scipy.sparse import csr_array

from atia_core.arrays import Floats
from atia_fusion.locating.banded import inverse_bands, times
from atia_fusion.locating.detours import Verdicts
from atia_fusion.locating.knots import Knots
from atia_fusion.locating.offsets import OffsetPrior
from atia_fusion.locating.site import Site

UNMEASURED_M = 100.0  # The deviation of a knot along a direction that no range measures.
LONGEST_STEP_M = 3.0
BLOCKED_PULL_PER_M = 0.15  # Detours push a track away from their anchors, so nearer places get this prior.


class Estimate(NamedTuple):
    xy: Floats
    offset_m: Floats
    """Devices x anchors."""
    offset_m2: Floats
    """Devices x anchors x anchors."""
    shifts: Floats
    """Knots x 2 x anchors: how far a knot moves if one anchor's ranges grow by a metre."""
    covariance_bands: Floats
    """Among the knots' coordinates, if the offsets were exact."""
    covariance_m2: Floats
    """Knots x 2 x 2, with the doubt about the offsets."""
    unsure_m2: Floats
    """By cell: the variance of the fitted range."""


def improve(
    knots: Knots, site: Site, xy: Floats, verdicts: Verdicts, motion: Floats, prior: OffsetPrior
) -> Estimate:
    """`motion` is the information of the motion's prior."""
    anchors, devices, weight = len(site.anchors), knots.device[-1] + 1, verdicts.weight
    distance_m = site.distances_m(xy[knots.knot], knots.anchor)
    toward = (xy[knots.knot] - site.anchor_xyz[knots.anchor, :2]) / distance_m[:, None]
    weighted_m = weight * (knots.range_m - verdicts.detour_m - distance_m)
    places = (2 * knots.knot[:, None] + (0, 1)).ravel()
    pulls = (weight[:, None] * toward).ravel()

    bands = motion.copy()
    bands[0] += np.bincount(places, pulls * toward.ravel(), xy.size) + UNMEASURED_M**-2
    bands[1, ::2] += np.bincount(knots.knot, weight * toward[:, 0] * toward[:, 1], len(xy))
    factor = cholesky_banded(bands, lower=True, check_finite=False)

    # No two devices share a knot, so one column for each anchor serves the offsets of them all.
    columns = np.zeros((xy.size, anchors + 1), order="F")
    columns[places, knots.anchor.repeat(2)] = pulls
    force = weighted_m - BLOCKED_PULL_PER_M * verdicts.blocked / verdicts.sharing
    columns[:, -1] = np.bincount(places, (force[:, None] * toward).ravel(), xy.size)
    columns[:, -1] -= times(motion, (xy - xy[knots.bounds[knots.stretch]]).ravel())
    solved = cho_solve_banded((factor, True), columns, overwrite_b=True, check_finite=False)

    # What is left to the offsets once the tracks have taken up all that they can.
    link, links, each = knots.link, devices * anchors, np.arange(anchors)
    taken_up = csr_array((pulls, (link.repeat(2), places)), (links, xy.size)) @ solved
    equations = -taken_up.reshape(devices, anchors, -1)
    equations[:, each, each] += np.bincount(link, weight, links).reshape(devices, -1)
    equations[..., -1] += np.bincount(link, weighted_m, links).reshape(devices, -1)
    offset_m, offset_m2 = prior.pool(equations[..., :-1], equations[..., -1:])

    shifts = solved[:, :-1].reshape(len(xy), 2, anchors)
    step_m = solved[:, -1].reshape(-1, 2) - (shifts @ offset_m[knots.device, :, None])[..., 0]
    step_m /= (np.linalg.norm(step_m, axis=1, keepdims=True) / LONGEST_STEP_M).clip(1)

    covariance_bands = inverse_bands(factor)
    (xx, yy), (across, _) = covariance_bands[:2].reshape(2, -1, 2).swapaxes(1, 2)
    by_device = np.split(shifts, np.searchsorted(knots.device, np.arange(1, devices)))
    with_offsets = -np.concatenate([own @ m2 for own, m2 in zip(by_device, offset_m2, strict=True)])
    covariance_m2 = np.column_stack([xx, across, across, yy]).reshape(-1, 2, 2)
    covariance_m2 -= with_offsets @ shifts.swapaxes(1, 2)
    unsure_m2 = (
        np.einsum("ci,cij,cj->c", toward, covariance_m2[knots.knot], toward)
        + 2 * (toward * with_offsets[knots.knot, :, knots.anchor]).sum(axis=1)
        + offset_m2[:, each, each].ravel()[link]
    )
    xy = site.on_the_side(xy + step_m)
    return Estimate(xy, offset_m, offset_m2, shifts, covariance_bands, covariance_m2, unsure_m2)
