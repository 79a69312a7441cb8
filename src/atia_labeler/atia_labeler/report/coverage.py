"""How a dataset's training labels are spread over the conditions that a detector will meet."""

import math
import time
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from atia_core.arrays import Ints
from atia_core.records import Frame, Label

THIN = 30  # Labels. Fewer teach a detector little.
GRID = 6, 8
REAL_CLOCK_NS = 10**18  # An earlier stamp, before 2001, counts from something else than the calendar.


class Axis(NamedTuple):
    title: str
    edges: Sequence[float]
    unit: str
    measure: Callable[[Frame, Label, float], float]
    """It is also given the image's brightness. NaN where it is not known."""

    @property
    def bins(self) -> list[str]:
        return [
            f"over {low:g}" if high == math.inf else f"{low:g} to {high:g}"
            for low, high in pairwise(self.edges)
        ]


def _hour(frame: Frame) -> float:
    return time.localtime(frame.stamp_ns // 10**9).tm_hour if frame.stamp_ns > REAL_CLOCK_NS else math.nan


AXES = (
    Axis("Distance", (0, 5, 10, 20, 30, 45, 60, math.inf), "m", lambda _, label, __: label.depth_m),
    Axis("Box height", (0, 16, 32, 64, 128, 256, math.inf), "px", lambda _, it, __: it.xyxy[3] - it.xyxy[1]),
    Axis("Light", (0, 30, 60, 100, 140, 180, 256), "grey levels", lambda _, __, brightness: brightness),
    Axis("Hour", range(0, 25, 3), "o'clock", lambda frame, _, __: _hour(frame)),
)


class Coverage:
    def __init__(self) -> None:
        self.labels: Counter[str] = Counter()
        self.counts: dict[str, dict[str, Ints]] = {
            axis.title: defaultdict(partial(np.zeros, len(axis.bins), int)) for axis in AXES
        }
        """By axis, then by class."""
        self.places = np.zeros(GRID, int)
        self._tracks: set[tuple[str, str, str, int]] = set()

    @property
    def tracks(self) -> Counter[str]:
        return Counter(name for name, *_ in self._tracks)

    def add(self, frame: Frame, label: Label, brightness: float) -> None:
        self.labels[label.class_name] += 1
        self._tracks.add((label.class_name, frame.recording, frame.camera, label.track))
        for axis in AXES:
            if (value := axis.measure(frame, label, brightness)) >= 0:
                self.counts[axis.title][label.class_name][bisect_right(axis.edges, value) - 1] += 1
        left, top, right, bottom = label.xyxy
        shares = (top + bottom) / 2 / frame.lens.height, (left + right) / 2 / frame.lens.width
        self.places[
            tuple(min(int(share * cells), cells - 1) for share, cells in zip(shares, GRID, strict=True))
        ] += 1

    def holes(self) -> Iterator[tuple[str, str, str]]:
        """A class, an axis, and the stretches of it that have few labels."""
        for name, labels in self.labels.most_common():
            if labels < THIN:
                yield name, "Everything", f"only {labels} in all"
                continue
            for axis in AXES:
                if name in self.counts[axis.title]:
                    thin = np.diff(np.pad(self.counts[axis.title][name] < THIN, 1).astype(int)).nonzero()[0]
                    runs = [
                        axis._replace(edges=[axis.edges[at] for at in run]).bins[0]
                        for run in thin.reshape(-1, 2)
                    ]
                    if runs:
                        yield name, axis.title, f"{', '.join(runs)} {axis.unit}"
        if empty := (self.places == 0).mean():
            yield "Any", "Place", f"{empty:.0%} of the image has never held a label's middle"
