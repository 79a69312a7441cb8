"""The parts of a log in which a device can be followed."""

from typing import NamedTuple

import numpy as np

from atia_core.records import Range
from atia_fusion.locating.log import Log

TOGETHER_S = 2.5  # Two anchors that answer within this make a fix.
SILENCE_S = 10.0  # No track is drawn across more than this without a fix.


class Stretch(NamedTuple):
    device: str
    run: str
    readings: list[Range]


def find_stretches(log: Log) -> list[Stretch]:
    """Those of one device lie together."""
    by_device: dict[str, list[Stretch]] = {}
    for (device, run), readings in log.runs.items():
        t_s = np.array([reading.stamp_ns for reading in readings]) / 1e9
        anchors = np.array([reading.anchor for reading in readings], dtype=object)
        fixes = np.flatnonzero((anchors[1:] != anchors[:-1]) & (np.diff(t_s) <= TOGETHER_S))
        for part in np.split(fixes, np.flatnonzero(t_s[fixes[1:]] - t_s[fixes[:-1] + 1] > SILENCE_S) + 1):
            if len(part):
                first, end = np.searchsorted(t_s, [t_s[part[0]] - TOGETHER_S, t_s[part[-1] + 1] + TOGETHER_S])
                by_device.setdefault(device, []).append(Stretch(device, run, readings[first:end]))
    return [stretch for own in by_device.values() for stretch in own]
