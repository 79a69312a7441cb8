"""Every device's ranges on one axis of half-second knots, so that all tracks are solved at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter1d

from atia_core.arrays import Floats, Ints
from atia_core.range_model import CELL_S
from atia_core.records import Range
from atia_fusion.hearing import faded, hear
from atia_fusion.locating.site import Site

RECENT_S = 1.5  # A link's smooth curve stands in for a range this far from its readings.
CURVE_CELLS = 3  # With fewer, nothing sets the slope of that curve.


@dataclass(frozen=True)
class Knots:
    """A *stretch* is what one device measured between two silences. Stretches lie end to end."""

    t_s: Floats
    stretch: Ints
    device: Ints
    curve_m: Floats
    """Knots x anchors: each link's smoothed range, or NaN far from its readings."""
    knot: Ints
    """This and the rest are by *cell*: one anchor heard at one knot, in order of anchor and then of knot."""
    anchor: Ints
    range_m: Floats
    noise_m2: Floats
    link_noise_m: Floats
    faded: Floats
    """The chance that the signal has been weakened by something in the way."""

    @cached_property
    def bounds(self) -> Ints:
        """The first knot of each stretch, and then the number of knots."""
        return np.searchsorted(self.stretch, np.arange(self.stretch[-1] + 2))

    @cached_property
    def link(self) -> Ints:
        """By cell: its place in a table of devices x anchors."""
        return self.device[self.knot] * self.curve_m.shape[1] + self.anchor

    @cached_property
    def anchors_heard(self) -> Ints:
        return np.isfinite(self.curve_m).sum(axis=1)

    def by_anchor(self, values: Floats) -> list[Floats]:
        return np.split(values, np.searchsorted(self.anchor, np.arange(1, self.curve_m.shape[1])))

    def sum_around(self, values: Floats, reach_s: float) -> Floats:
        """Of values by knot, within each knot's own stretch."""
        here, reach = np.arange(len(self.t_s)), round(reach_s / CELL_S)
        totals = np.concatenate([np.zeros_like(values[:1]), np.cumsum(values, axis=0)])
        first = np.maximum(here - reach, self.bounds[self.stretch])
        return totals[np.minimum(here + reach + 1, self.bounds[self.stretch + 1])] - totals[first]

    def spread(self, values: Floats) -> Floats:
        """Values by cell as knots x anchors, with 0 where nothing was heard."""
        table = np.zeros(self.curve_m.shape)
        table[self.knot, self.anchor] = values
        return table


def gather(stretches: Sequence[Sequence[Range]], site: Site) -> Knots:
    """Each stretch is in order of time, and those of one device lie together."""
    numbers = {name: number for number, name in enumerate(site.anchors)}
    devices: dict[str, int] = {}
    by_knot, by_cell, knots_before = [], [], 0
    for stretch, readings in enumerate(stretches):
        hearing = hear(readings, 0, sparse_noise_m=0)  # Here the other anchors show what a link cannot.
        range_m, weight, cells = hearing.range_m[0], hearing.weight[0], len(hearing.t_s)
        anchors = np.array([numbers[name] for name in hearing.anchors])
        links = {name: link for link, name in enumerate(hearing.anchors)}
        link = np.array([links[reading.anchor] for reading in readings])
        t_s = np.array([reading.stamp_ns for reading in readings]) / 1e9
        for scant in np.flatnonzero(np.count_nonzero(weight, axis=1) < CURVE_CELLS):
            own = np.flatnonzero(link == scant).tolist()
            range_m[scant] = np.interp(hearing.t_s, t_s[own], [readings[each].range_m for each in own])
        recent = maximum_filter1d(weight, 2 * round(RECENT_S / CELL_S) + 1, mode="constant") > 0
        curve_m = np.full((cells, len(numbers)), np.nan)
        curve_m[:, anchors] = np.where(recent, range_m, np.nan).T
        device = devices.setdefault(readings[0].device, len(devices))
        by_knot.append((hearing.t_s, np.full(cells, stretch), np.full(cells, device), curve_m))

        cell = np.round((t_s - hearing.t_s[0]) / CELL_S).astype(int)
        rssi_dbm = np.array([reading.rssi_dbm for reading in readings], dtype=float)
        weakened = faded(link, cell, range_m[link, cell], rssi_dbm, range_m.shape)

        link, cell = heard = np.nonzero(weight)
        noises = (1 / weight[heard], hearing.noise_m[0, link])
        by_cell.append((knots_before + cell, anchors[link], range_m[heard], *noises, weakened[heard]))
        knots_before += cells
    columns = [np.concatenate(column) for column in zip(*by_cell, strict=True)]
    order = np.lexsort(columns[:2])
    return Knots(*map(np.concatenate, zip(*by_knot, strict=True)), *(column[order] for column in columns))
