"""What the engine learns about its rig and its site while it runs.

The unknowns are each anchor's range offset, how tall each camera's proposer draws each class, and the
slope of the ground before a fixed camera. All of them make things seem nearer or farther, so they are
estimated together, as one Gaussian.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from atia_core.arrays import Floats, Ints

# WiFi FTM radios of one make read long by about the same amount, and each one a little more or less.
USUAL_OFFSET_M = 0.6
SHARED_OFFSET_M = 0.8
OWN_OFFSET_M = 0.6
CALIBRATED_OFFSET_M = 0.3
FAR_OFFSET_M = (15.0, 3.0)  # Shared and own. Some ESP32 boards read 25 m long.
PRIOR_DEVIATION = {"scale": 0.06, "loose scale": 0.15, "slope": 0.02}
MULTIPATH_CAUTION = 0.6  # Devices are named because they fit, so they understate strong multipath by this.
IMAGINED_MULTIPATH = 3.0  # Observations that agree with the range model, to start from.
OFFSET_KNOWN_M = 0.5
OVERLAP_S = 60.0  # A track's evidence is in every window for about this long, and must count only once.
MEMORY_S = 600.0


class Unknown(NamedTuple):
    kind: str
    """`offset` in metres, `scale` as a logarithm, or `slope` as a gradient."""
    name: tuple[str, ...]


class Finding(NamedTuple):
    """What one device's ranges say about some unknowns, if the device is on one track."""

    track: int
    block: tuple[Ints, Ints]
    """Where it lies in an information matrix and its vector."""
    information: Floats


Findings = dict[int | str, list[Finding]]
"""Each is listed under its track and under its device."""


class Survey:
    """Successive windows overlap, so a window's findings count in full only until the next replaces them.

    Of each window, the share that is new passes into memory.
    """

    def __init__(self, known_offsets_m: Mapping[str, float], far: bool = False) -> None:
        self._known_offsets_m = known_offsets_m
        self._far = far
        self._numbers: dict[Unknown, int] = {}
        # Information matrices, each with its information vector as a last column.
        self._remembered = np.zeros((0, 1))
        self._window = np.zeros((0, 1))
        self._findings: Findings = {}
        # As of the last update: the sum of those two matrices, the same with the prior, and the findings.
        self._known = np.zeros((0, 1))
        self._total = np.zeros((0, 1))
        self._counted: Findings = {}
        self.mean, self.covariance = np.zeros(0), np.zeros((0, 0))
        self.multipath = 1.0
        """This rig's multipath variance, as a share of the range model's."""
        self._multipath_fit = np.zeros((2, 2))

    @property
    def doubt(self) -> float:
        """From 0, for ranges with no multipath, to 1 for those with the usual amount or more."""
        return min(self.multipath, 1)

    def find(self, unknowns: Sequence[Unknown]) -> Ints:
        """The places of unknowns in `mean` and `covariance`. New ones start at their prior."""
        numbers = np.array([self._numbers.setdefault(u, len(self._numbers)) for u in unknowns], dtype=int)
        if new := len(self._numbers) - len(self.mean):
            places = [len(self.mean)] * new
            self._remembered, self._window, self._known = (
                np.insert(np.insert(known, places, 0, axis=0), places, 0, axis=1)
                for known in (self._remembered, self._window, self._known)
            )
            self._solve()
        return numbers

    def without(self, track: int, devices: Sequence[str], numbers: Ints) -> tuple[Floats, Floats]:
        """For each device, the mean and covariance of some unknowns without its findings or the track's.

        Otherwise a name, right or wrong, would bend the survey towards itself and so confirm itself.
        """
        total = np.repeat(self._total[None], len(devices), axis=0)
        for finding in self._counted.get(track, ()):
            total[:, *finding.block] -= finding.information
        for own, device in zip(total, devices, strict=True):
            for finding in self._counted.get(device, ()):
                if finding.track != track:
                    own[finding.block] -= finding.information
        covariance = np.linalg.inv(total[..., :-1])[:, numbers]
        return (covariance @ total[..., -1:])[..., 0], covariance[..., numbers]

    def observe(
        self,
        numbers: Ints,
        design: Floats,
        value: Floats,
        precision: Floats,
        *,
        by: tuple[int, str] | None = None,
    ) -> None:
        """Note that `value` is `design @ unknowns[numbers]`, with errors of this precision.

        `by` is the track and the device, where that rests on naming the one after the other.
        """
        information = design.T @ precision @ np.column_stack([design, value])
        block = numbers[:, None], np.append(numbers, -1)
        self._window[block] += information
        if by:
            for key in by:
                self._findings.setdefault(key, []).append(Finding(by[0], block, information))

    def observe_multipath(self, found: float, expected: float) -> None:
        caution = 1 + MULTIPATH_CAUTION * self.doubt
        self._multipath_fit[1] += caution * self.multipath * found, expected

    def start_window(self) -> None:
        self._window[:], self._findings = 0, {}
        self._multipath_fit[1] = 0

    def update(self) -> float:
        """Take in the window's observations. Returns the largest change, in standard deviations."""
        before = self.mean
        self._known, self._counted = self._remembered + self._window, self._findings
        self._solve()
        # MacKay's fixed point for a variance.
        found, expected = self._multipath_fit.sum(axis=0) + IMAGINED_MULTIPATH
        self.multipath = float(np.clip(found / expected, 0.03, 4))
        return float(np.abs((self.mean - before) / np.sqrt(self.covariance.diagonal())).max(initial=0))

    def remember(self, new_s: float) -> None:
        """Close a window that reached `new_s` further than the one before."""
        share = min(new_s / OVERLAP_S, 1)
        self._remembered = np.exp(-new_s / MEMORY_S) * self._remembered + share * self._window
        self._multipath_fit[0] += share * (self._multipath_fit[1] - self._multipath_fit[0])

    def offsets_m(self) -> dict[str, float]:
        """The offsets that ranges have said something about, by anchor."""
        learnt = (self._remembered + self._window).diagonal() > 0.1
        return {
            u.name[0]: float(self.mean[n])
            for u, n in self._numbers.items()
            if u.kind == "offset" and learnt[n]
        }

    def could_be_far_off(self, anchors: Sequence[str]) -> bool:
        """Whether nothing yet, calibration or experience, says how large the offsets of this rig are."""
        numbers = self.find([Unknown("offset", (anchor,)) for anchor in anchors])
        learnt = self._remembered.diagonal()[numbers] > OFFSET_KNOWN_M**-2
        return not (self._far or self._known_offsets_m or learnt.any())

    def with_far_offsets(self) -> "Survey":
        """A fresh survey that expects nothing of the offsets' size."""
        return Survey(self._known_offsets_m, far=True)

    def _solve(self) -> None:
        mean, deviation, shared = (
            np.array([self._prior(unknown) for unknown in self._numbers]).reshape(-1, 3).T
        )
        precision = np.linalg.inv(np.diag(deviation**2) + np.outer(shared, shared))
        self._total = self._known + np.column_stack([precision, precision @ mean])
        self.covariance = np.linalg.inv(self._total[:, :-1])
        self.mean = self.covariance @ self._total[:, -1]

    def _prior(self, unknown: Unknown) -> tuple[float, float, float]:
        """Its mean, its own deviation, and the deviation that it shares with its kind."""
        if unknown.kind != "offset":
            return 0.0, PRIOR_DEVIATION[unknown.kind], 0.0
        if unknown.name[0] in self._known_offsets_m:
            return self._known_offsets_m[unknown.name[0]], CALIBRATED_OFFSET_M, 0.0
        shared_m, own_m = FAR_OFFSET_M if self._far else (SHARED_OFFSET_M, OWN_OFFSET_M)
        return USUAL_OFFSET_M, own_m, shared_m
