"""The recent ranges of every device, arranged for comparison with tracks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import convolve1d
from scipy.special import expit

from atia_core.arrays import Floats, Ints, Mask
from atia_core.range_model import CELL_S, SPARSE_NOISE_M, summarise
from atia_core.records import Range

STILL_M = 0.1  # An anchor that moves less is fixed.
BLOCKING_DB = 8.0  # What a body or a vehicle in the way takes off the signal.
BLOCKED_LOG_ODDS = -3.0
RSSI_NOISE_DB = 4.5
DEVICE_GAIN_DB = 3.0  # How much devices differ in strength.


@dataclass(frozen=True)
class Hearing:
    devices: list[str]
    anchors: list[str]
    t_s: Floats
    """The middles of the cells."""
    anchor_xyz: Floats
    """Anchors x cells x 3."""
    range_m: Floats
    """Devices x anchors x cells."""
    weight: Floats
    """The inverse variance of each range, or 0."""
    blocked: Floats
    """Devices x cells: the chance that something stands in the way, judged by signal strength."""
    noise_m: Floats
    """Devices x anchors: the typical noise of one reading."""

    @cached_property
    def is_heard(self) -> Mask:
        """Anchors x cells."""
        return self.weight.sum(axis=0) > 0

    def nearest(self, most_devices: int, most_anchors: int) -> "Hearing":
        """With only the devices and anchors that have the shortest ranges."""
        shortest_m = np.where(self.weight > 0, self.range_m, np.inf).min(axis=2)
        devices, anchors = (
            np.sort(np.argsort(shortest_m.min(axis=axis), kind="stable")[:most])
            for axis, most in ((1, most_devices), (0, most_anchors))
        )
        links = np.ix_(devices, anchors)
        return Hearing(
            [self.devices[it] for it in devices],
            [self.anchors[it] for it in anchors],
            self.t_s,
            self.anchor_xyz[anchors],
            self.range_m[links],
            self.weight[links],
            self.blocked[devices],
            self.noise_m[links],
        )


def hear(readings: Sequence[Range], origin_ns: int, sparse_noise_m: float = SPARSE_NOISE_M) -> Hearing:
    """Summarise readings, which are in order of time, on a clock that starts at `origin_ns`."""
    stamps_ns, anchor_names, device_names, ranges, places, strengths, _ = zip(*readings, strict=True)
    t_s = (np.array(stamps_ns) - origin_ns) / 1e9
    (devices, device), (anchors, anchor) = _numbered(device_names), _numbered(anchor_names)
    first = np.floor(t_s[0] / CELL_S)
    cells_s = np.arange(first, max(np.ceil(t_s[-1] / CELL_S), first + 2) + 1) * CELL_S

    links, link = np.unique(device * len(anchors) + anchor, return_inverse=True)
    cells = summarise(link, t_s - cells_s[0], np.array(ranges), (len(links), len(cells_s)), sparse_noise_m)
    range_m, weight = np.zeros((2, len(devices), len(anchors), len(cells_s)))
    heard = np.divmod(links, len(anchors))
    range_m[heard], weight[heard] = cells.range_m, cells.weight

    noise_m = np.ones(range_m.shape[:2])
    noise_m[heard] = cells.noise_m
    xyz, anchor_xyz = np.array(places), np.empty((len(anchors), len(cells_s), 3))
    for number in range(len(anchors)):
        own_s, own_xyz = t_s[anchor == number], xyz[anchor == number]
        anchor_xyz[number] = np.column_stack([np.interp(cells_s, own_s, axis) for axis in own_xyz.T])
        # Outside its readings, a moving anchor's place is unknown.
        if np.ptp(own_xyz, axis=0).max() > STILL_M:
            weight[:, number, (cells_s < own_s[0]) | (cells_s > own_s[-1])] = 0

    cell = np.round((t_s - cells_s[0]) / CELL_S).astype(int)
    rssi_dbm = np.array(strengths, dtype=float)
    blocked = faded(device, cell, range_m[device, anchor, cell], rssi_dbm, (len(devices), len(cells_s)))
    return Hearing(devices, anchors, cells_s, anchor_xyz, range_m, weight, blocked, noise_m)


def _numbered(names: Sequence[str]) -> tuple[list[str], Ints]:
    """Number names as they first appear, so that no result depends on their spelling, or on the key."""
    numbers: dict[str, int] = {}
    each = np.array([numbers.setdefault(name, len(numbers)) for name in names])
    return list(numbers), each


def faded(source: Ints, cell: Ints, range_m: Floats, rssi_dbm: Floats, shape: tuple[int, int]) -> Floats:
    """Sources x cells: the chance that something blocks a source, which is a device or one of its links.

    Its signal, less the loss in free space, is compared with its own unblocked level.
    """
    known = np.isfinite(rssi_dbm)
    if not known.any():
        return np.zeros(shape)
    slot, size = (source * shape[1] + cell)[known], shape[0] * shape[1]
    level_db = rssi_dbm[known] + 20 * np.log10(range_m[known].clip(1))
    level_db -= np.median(level_db)
    count, total_db = (
        convolve1d(np.bincount(slot, weights, size).reshape(shape), [0.5, 1, 0.5], mode="constant")
        for weights in (np.ones(len(slot)), level_db)
    )
    blocked = np.zeros(shape)
    for _ in range(3):
        prior = (RSSI_NOISE_DB / DEVICE_GAIN_DB) ** 2 * 2
        usual_db = (total_db + blocked * count * BLOCKING_DB).sum(axis=1) / (count.sum(axis=1) + prior)
        fade_db = count * usual_db[:, None] - total_db
        blocked = expit(
            BLOCKING_DB * (fade_db - count * BLOCKING_DB / 2) / RSSI_NOISE_DB**2 + BLOCKED_LOG_ODDS
        )
    return blocked
