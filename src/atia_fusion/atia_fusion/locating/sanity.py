"""Gross faults, which a robust fit would hide: wrong units, offsets of 25 m, and anchors in wrong places."""

from collections.abc import Callable

import numpy as np

from atia_core.arrays import Floats, Mask
from atia_core.errors import InputError
from atia_fusion.locating.first_guess import crossings
from atia_fusion.locating.knots import Knots
from atia_fusion.locating.offsets import sees_common_offset
from atia_fusion.locating.site import Site

SAMPLED_KNOTS = 120
FAR_OFFSETS_M = np.arange(14.0, 50.0, 1.5)  # A smaller one cannot be told from a blocked path.
USUAL_FAR_OFFSET_M = 20.0  # Some ESP32 boards read 22 to 28 m long.
CLEARLY_BETTER = 0.65  # Of the misfit.
GOOD_FIT = 0.1  # A misfit that is not worth improving.
POOR_FIT = 0.8  # Half that of one anchor that always disagrees.
NO_FIT = 1.8  # Shrunken ranges fit a compact rig better anyway, so a unit is blamed only beyond this.
MOST_KNOTS = 0.75  # Must gain by another unit, so that one broken device does not get it blamed.
MOST_SINGLED_OUT = 8  # Anchors, which bounds the search on a large site.
UNITS_M = {"feet": 0.3048, "decimetres": 0.1, "inches": 0.0254, "centimetres": 0.01, "millimetres": 0.001}
_SLIPS = {f"they were in {unit}": size_m for unit, size_m in UNITS_M.items()} | {
    f"the positions were in {unit}": 1 / size_m for unit, size_m in UNITS_M.items()
}
MISFIT_CAUSES = (
    "check the anchors' names and positions, that all is in metres, and the offsets, "
    "which `atia calibrate` finds"
)
AGREEING_M = (-2.5, 4.0)
LEAST_AGREEING_SHARE = 0.6  # Of a device's knots.


def far_offsets(knots: Knots, site: Site, usual_m: Floats) -> Floats:
    """By anchor: an offset of many metres, where that fits far better than none, or 0."""
    together = min(3, knots.anchors_heard.max())
    usable = np.flatnonzero(knots.anchors_heard >= together)
    range_m = knots.curve_m[usable[:: -(-len(usable) // SAMPLED_KNOTS)]]
    least_m = np.array([np.quantile(own, 0.02) if len(own) else 0 for own in knots.by_anchor(knots.range_m)])
    unknown = np.isnan(site.offset_m)

    def misfits(offset_m: Floats | float = 0, factor: float = 1) -> Floats:
        return crossings(range_m * factor - offset_m - usual_m, site)[1].min(axis=1) + GOOD_FIT

    def misfit(offset_m: Floats | float = 0) -> float:
        return float(misfits(offset_m).mean())

    far_m, best = np.zeros(len(site.anchors)), misfit()
    if best > POOR_FIT:
        if together >= 3:  # Two ranges fit almost any offsets.
            far_m = _search(misfit, np.where(unknown, least_m, 0))
        slipped, slip = min((misfits(factor=factor).mean(), slip) for slip, factor in _SLIPS.items())
        is_everywhere = np.mean(misfits(factor=_SLIPS[slip]) < misfits(far_m)) > MOST_KNOTS
        if is_everywhere and misfit(far_m) > max(slipped / CLEARLY_BETTER, NO_FIT):
            raise InputError(f"the ranges do not fit the anchors, but would if {slip}; {MISFIT_CAUSES}")
    # With few anchors, or close ones, a nearer device may fit better by chance.
    is_unproven = far_m.all() and (len(far_m) < 4 or not sees_common_offset(knots, site))
    could_be_far = unknown.all() and least_m.min() > USUAL_FAR_OFFSET_M and not far_m.any()
    if is_unproven or (could_be_far and CLEARLY_BETTER * misfit(USUAL_FAR_OFFSET_M) < best):
        raise InputError(
            f"no range is below {least_m.min():.0f} m, and these anchors cannot tell a distant device from "
            "radios that read 25 m long, as some do; give each anchor's `offset_m`, even if it is 0"
        )
    return far_m


def _search(misfit: Callable[[Floats], float], most_m: Floats) -> Floats:
    """Greedily: all suspects together, as radios of one make, and then one after another."""
    far_m, suspects = np.zeros(len(most_m)), most_m > FAR_OFFSETS_M[0]
    singles = np.diag(suspects)[np.argsort(-most_m)[: min(suspects.sum(), MOST_SINGLED_OUT)]]

    def trials(group: Mask, others_m: Floats) -> list[Floats]:
        return [np.where(group, it, others_m) for it in FAR_OFFSETS_M if it < most_m[group].min()]

    def settled(trial_m: Floats) -> Floats:
        for single in [*singles[singles @ trial_m > 0]] * 2:
            trial_m = min([trial_m, *trials(single, trial_m)], key=misfit)
        return trial_m

    for groups in ([suspects], singles, singles) if suspects.any() else ():
        trial_m = settled(min((it for group in groups for it in trials(group, far_m)), key=misfit))
        if misfit(trial_m) < CLEARLY_BETTER * misfit(far_m):
            far_m = trial_m
    return far_m


def fitting_devices(knots: Knots, site: Site, xy: Floats, offset_m: Floats) -> Mask:
    """By device: whether its track mostly agrees with three of its anchors, or with all that it hears."""
    error_m = knots.curve_m - offset_m[knots.device] - site.distances_m(xy[:, None])
    agreeing = ((error_m > AGREEING_M[0]) & (error_m < AGREEING_M[1])).sum(axis=1)
    fits = (agreeing >= knots.anchors_heard.clip(max=3)) & (
        agreeing >= 2 * (error_m < AGREEING_M[0]).sum(axis=1)
    )
    return np.bincount(knots.device, fits) >= LEAST_AGREEING_SHARE * np.bincount(knots.device)
