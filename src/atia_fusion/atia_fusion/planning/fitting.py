"""An error model, fitted to a log by its moments."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from atia_core.arrays import Floats, Ints
from atia_core.errors import InputError
from atia_core.recordings.range_log import COLUMNS
from atia_core.screening import LONGEST_RANGE_M
from atia_core.simulation import RangeErrors
from atia_core.tables import LineError, read_table
from atia_fusion.locating.tracks import Tracks
from atia_fusion.paths import interpolate

TRUE_COLUMN = "true_range_m"
LEAST_READINGS = 100
DECIDING_ANCHORS = (
    4  # The model has no growth with distance, so it is fitted to the ranges that decide a fix.
)
WILD_M = 25.0
FOLLOWING_S = 2.5
DEVIATION_PER_MEAN_SIZE = (
    1.33  # It is 1.25 for a Gaussian, and 1.36 for the noise and the detours of the model.
)


class Sample(NamedTuple):
    device: str
    anchor: str
    t_s: float
    distance_m: float
    range_m: float


def has_true_ranges(path: Path) -> bool:
    first = next(read_table(path, COLUMNS, quote_cells=False), None)
    return bool(first and first.heading(TRUE_COLUMN))


def against_truth(path: Path, conceal: Callable[[str], str]) -> Iterator[Sample]:
    for row in read_table(path, (*COLUMNS, TRUE_COLUMN), quote_cells=False):
        try:
            names = conceal(row.text("device")), conceal(row.text("anchor"))
            yield Sample(*names, row.number("t"), row.number(TRUE_COLUMN), row.number("range_m"))
        except LineError:  # Many logs have a true distance on some lines only.
            continue


def against_tracks(tracks: Tracks) -> Iterator[Sample]:
    """A track follows some of the errors, so with few anchors these are too small."""
    numbers = {name: number for number, name in enumerate(tracks.site.anchors)}
    for stretch, own in tracks.spans():
        t_s = np.array([reading.stamp_ns for reading in stretch.readings]) / 1e9
        xy = interpolate(t_s, tracks.located.knots.t_s[own], tracks.located.xy[own])
        distance_m = tracks.site.distances_m(xy, np.array([numbers[it.anchor] for it in stretch.readings]))
        for it, when_s, true_m in zip(stretch.readings, t_s.tolist(), distance_m.tolist(), strict=True):
            yield Sample(it.device, it.anchor, when_s, true_m, it.range_m)


def fit_errors(samples: list[Sample]) -> RangeErrors:
    """Noise is what changes from one reading to the next, and the rest of a link's spread is multipath."""
    usable = [sample for sample in samples if 0 < sample.range_m <= LONGEST_RANGE_M]
    if len(usable) < LEAST_READINGS:
        raise InputError(
            f"a fit needs {LEAST_READINGS} ranges in metres with a distance, and has {len(usable)}"
        )
    devices, anchors, t_s, distance_m, range_m = map(np.array, zip(*usable, strict=True))
    device, anchor = (np.unique(names, return_inverse=True)[1] for names in (devices, anchors))
    near = distance_m <= np.quantile(distance_m, min(1, DECIDING_ANCHORS / (anchor.max() + 1)))
    error_m, link = range_m - distance_m, device * (anchor.max() + 1) + anchor
    order = np.flatnonzero(near)[np.lexsort((t_s[near], link[near]))]
    by_link = np.split(error_m[order], np.flatnonzero(np.diff(link[order])) + 1)
    wild = np.concatenate([np.abs(own - np.median(own)) > WILD_M for own in by_link])
    device, anchor, link, t_s, error_m = (it[order[~wild]] for it in (device, anchor, link, t_s, error_m))

    link = np.unique(link, return_inverse=True)[1]
    spread_m = _deviation_m(error_m - _means(link, error_m))
    # Multipath changes too, and about twice as much in two steps as in one.
    one_m2, two_m2 = (_change_m2(link, t_s, error_m, steps) for steps in (1, 2))
    noise_m = np.sqrt(np.fmin(np.clip(2 * one_m2 - two_m2, 0, one_m2), spread_m**2))
    multipath_m = float(np.sqrt(max(spread_m**2 - noise_m**2, 0)))
    by_anchor_m = _means(anchor, error_m)
    try:
        return RangeErrors(
            noise_m=float(noise_m),
            mean_offset_m=float(error_m.mean()) - multipath_m,
            anchor_offset_m=float(by_anchor_m.std()),
            device_offset_m=float(_means(device, error_m - by_anchor_m).std()),
            multipath_m=multipath_m,
            lost_share=1 - len(usable) / len(samples),
            wild_share=float(wild.mean()),
        )
    except ValueError:
        raise InputError(
            "these errors are like no radio's; are ranges and distances both in metres?"
        ) from None


def _change_m2(link: Ints, t_s: Floats, error_m: Floats, steps: int) -> float:
    """Half the variance of an error's change in so many readings, or NaN if they are too far apart."""
    follows = (link[steps:] == link[:-steps]) & (t_s[steps:] - t_s[:-steps] < steps * FOLLOWING_S)
    return _deviation_m((error_m[steps:] - error_m[:-steps])[follows]) ** 2 / 2 if follows.any() else np.nan


def _means(group: Ints, values: Floats) -> Floats:
    """For each value, the mean of its group."""
    return (np.bincount(group, values) / np.bincount(group).clip(1))[group]


def _deviation_m(values_m: Floats) -> float:
    """From the mean size, which a few long detours sway less than they do the mean square."""
    return DEVIATION_PER_MEAN_SIZE * float(np.abs(values_m).mean())
