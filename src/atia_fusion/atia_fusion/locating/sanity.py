"""Gross faults, which a robust fit would hide: wrong units, offsets of 25 m, and anchors in wrong places."""

import numpy as np

from atia_core.arrays import Floats, Mask
from atia_core.errors import InputError
from atia_fusion.locating.first_guess import crossings
from atia_fusion.locating.knots import Knots
from atia_fusion.locating.site import Site

SAMPLED_KNOTS = 120
FAR_OFFSETS_M = np.arange(14.0, 61.0, 2.0)  # A smaller one cannot be told from a blocked path.
USUAL_FAR_OFFSET_M = 20.0  # Some ESP32 boards read 22 to 28 m long.
CLEARLY_BETTER = 0.65  # Of the misfit.
GOOD_FIT = 0.1  # A misfit that is not worth improving.
UNITS_M = {"feet": 0.3048, "decimetres": 0.1, "inches": 0.0254, "centimetres": 0.01, "millimetres": 0.001}
AGREEING_M = (-2.5, 4.0)
LEAST_AGREEING_SHARE = 0.6  # Of a device's knots.


def far_offsets(knots: Knots, site: Site, usual_m: Floats) -> Floats:
    """By anchor: an offset of many metres, where that fits far better than none, or 0."""
    usable = np.flatnonzero(knots.anchors_heard >= min(3, knots.anchors_heard.max()))
    range_m = knots.curve_m[usable[:: -(-len(usable) // SAMPLED_KNOTS)]]
    least_m = np.array([np.quantile(own, 0.02) if len(own) else 0 for own in knots.by_anchor(knots.range_m)])
    suspects = np.isnan(site.offset_m) & (least_m > FAR_OFFSETS_M[0])

    def misfit(corrected_m: Floats) -> float:
        return float(crossings(corrected_m - usual_m, site)[1].min(axis=1).mean()) + GOOD_FIT

    far_m, best = np.zeros(len(site.anchors)), misfit(range_m)
    # Radios of one make share an offset, so that has the first turn.
    for groups in ([suspects], np.diag(suspects)[suspects], np.diag(suspects)[suspects]):
        trials = [
            np.where(group, offset_m, far_m)
            for group in groups
            if group.any()
            for offset_m in FAR_OFFSETS_M[least_m[group].min() > FAR_OFFSETS_M]
        ]
        misfits = [misfit(range_m - trial_m) for trial_m in trials]
        if trials and min(misfits) < CLEARLY_BETTER * best:
            far_m, best = trials[np.argmin(misfits)], min(misfits)

    slips = {f"the ranges seem to be in {unit}": size_m for unit, size_m in UNITS_M.items()}
    slips |= {f"the anchors' positions seem to be in {unit}": 1 / size_m for unit, size_m in UNITS_M.items()}
    slipped, slip = min((misfit(range_m * factor), slip) for slip, factor in slips.items())
    if slipped < CLEARLY_BETTER * best:
        raise InputError(f"{slip}; give both ranges and positions in metres")

    could_be_far = np.isnan(site.offset_m).all() and least_m.min() > USUAL_FAR_OFFSET_M
    if could_be_far and not far_m.any() and CLEARLY_BETTER * misfit(range_m - USUAL_FAR_OFFSET_M) < best:
        raise InputError(
            f"no range is below {least_m.min():.0f} m, and these anchors cannot tell a distant device from "
            "radios that read 25 m long, as some do; give each anchor's `offset_m`, even if it is 0"
        )
    return far_m


def fitting_devices(knots: Knots, site: Site, xy: Floats, offset_m: Floats) -> Mask:
    """By device: whether its track mostly agrees with three of its anchors, or with all that it hears."""
    error_m = knots.curve_m - offset_m[knots.device] - site.distances_m(xy[:, None])
    agreeing = ((error_m > AGREEING_M[0]) & (error_m < AGREEING_M[1])).sum(axis=1)
    fits = (agreeing >= knots.anchors_heard.clip(max=3)) & (
        agreeing >= 2 * (error_m < AGREEING_M[0]).sum(axis=1)
    )
    return np.bincount(knots.device, fits) >= LEAST_AGREEING_SHARE * np.bincount(knots.device)
