"""A rough path that needs no starting point: the likeliest way through the crossings of range circles."""

from itertools import pairwise

import numpy as np

from atia_core.arrays import Floats
from atia_core.range_model import SHORT_DOF
from atia_fusion.locating.knots import Knots
from atia_fusion.locating.site import Site

CROSSED_ANCHORS = 5  # The nearest, which are the least often blocked.
JUDGING_ANCHORS = 10
# Costs are negative log-likelihoods.
MISS_M = 0.8  # Of a direct range, from a rough fix.
BLOCKED_COST = 1.5  # However long the detour.
JUMP_COST_PER_M = 1.2  # Any dearer, and a cyclist gains by cutting corners.
# Blocked ranges read long, so they favour a mirror image that lies outside the anchors. A place out there
# costs more, and so does its misfit, in proportion to the share of the log's ranges that are blocked.
OUTSIDE_CAUTION = 4.0
OUTSIDE_COST = 2.0
WELL_OUTSIDE_M = 8.0
_CHUNK = 2048


def first_path(knots: Knots, site: Site, offset_m: Floats, blocked_share: float) -> Floats:
    """Viterbi's path. Knots at which fewer than two anchors were heard are filled in from the others."""
    path = np.empty((len(knots.t_s), 2))
    caution = 0 if site.is_one_line else OUTSIDE_CAUTION * blocked_share
    for first, end in pairwise(knots.bounds):
        fixed = first + np.flatnonzero(knots.anchors_heard[first:end] >= 2)
        parts = np.split(fixed, range(_CHUNK, len(fixed), _CHUNK))
        found = [crossings(knots.curve_m[part] - offset_m, site, caution) for part in parts]
        way = _cheapest_way(*map(np.concatenate, zip(*found, strict=True)))
        path[first:end] = np.column_stack([np.interp(np.arange(first, end), fixed, axis) for axis in way.T])
    return path


def crossings(range_m: Floats, site: Site, outside_caution: float = 0) -> tuple[Floats, Floats]:
    """For rows of ranges by anchor: the places where two circles meet, and how badly each fits the rest."""
    nearest = np.argsort(range_m, axis=1)[:, :JUDGING_ANCHORS]
    range_m, xyz = np.take_along_axis(range_m, nearest, axis=1), site.anchor_xyz[nearest]
    radius_m2 = (range_m.clip(0) ** 2 - (xyz[..., 2] - site.device_z) ** 2).clip(0)
    one, other = np.triu_indices(min(CROSSED_ANCHORS, nearest.shape[1]), 1)
    centre = xyz[..., :2] @ (1, 1j)
    base = centre[:, other] - centre[:, one]
    base_m2 = (np.abs(base) ** 2).clip(1e-4)
    # Circles that do not meet give the place on the smaller one that is nearest to the other.
    reach = np.sqrt(radius_m2[:, one] / base_m2)
    along = ((1 + (radius_m2[:, one] - radius_m2[:, other]) / base_m2) / 2).clip(-reach, reach)
    aside = np.sqrt((reach**2 - along**2).clip(0))
    places = np.hstack([centre[:, one] + base * (along + side * aside) for side in (1j, -1j)])
    xy = site.on_the_side(np.nan_to_num(np.stack([places.real, places.imag], axis=-1)))

    miss = (range_m[:, None] - site.distances_m(xy[:, :, None], nearest[:, None])) / MISS_M
    short = (SHORT_DOF + 1) / 2 * np.log1p(miss**2 / SHORT_DOF)
    cost = np.nansum(np.where(miss < 0, short, BLOCKED_COST * miss**2 / (miss**2 + 2 * BLOCKED_COST)), axis=2)
    if outside_caution:
        outside_m = site.outside_m(xy)
        cost += (cost + OUTSIDE_COST) * outside_caution * outside_m / (outside_m + WELL_OUTSIDE_M)
    return xy, np.where(np.isfinite(places), cost, np.inf)


def _cheapest_way(xy: Floats, cost: Floats) -> Floats:
    places = JUMP_COST_PER_M * xy @ (1, 1j)
    came_from, total, each = np.zeros(cost.shape, dtype=int), cost[0], np.arange(cost.shape[1])
    for step in range(1, len(cost)):
        ways = total + np.abs(places[step, :, None] - places[step - 1])
        came_from[step] = best = ways.argmin(axis=1)
        total = ways[each, best] + cost[step]
    chosen = [int(total.argmin())]
    for step in range(len(cost) - 1, 0, -1):
        chosen.append(came_from[step, chosen[-1]])
    return xy[np.arange(len(cost)), chosen[::-1]]
