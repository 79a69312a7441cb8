"""The rig that best explains the ranges of known carriers, by robust least squares, and how sure it is.

The errors are those that fusion expects: the radio's multipath and noise, and the camera's wander.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, solve_triangular

from atia_core.arrays import Floats, Ints, Mask
from atia_core.range_model import multipath_covariance
from atia_fusion.calibration.grids import log_chance_of, offset_prior
from atia_fusion.calibration.legs import Leg, Trail
from atia_fusion.hearing import Hearing

CLOCK, SCALE = 0, 1
_ANCHORS = 2  # Then each anchor's shift and offset, and last the unknowns of the camera's survey.
CLOCK_S = 1.0
TAIL_DOF = 6.0
VELOCITY_SPAN_S = 0.5
MOST_STEPS = 60
MOST_HALVINGS = 6
SETTLED = 0.005  # A step that lowers the cost by less is the last.
HELD = 1e-3  # The deviation of what is taken as given.


@dataclass(frozen=True)
class Anchor:
    trail: Trail
    offset_m: float | None
    """What the rig file says."""
    shift_m: Floats
    shift_std_m: Floats
    """Where it is expected, from its trail."""


class CameraDoubt(NamedTuple):
    scale_std: float
    """Of the log of the walk's distance, from a fixed camera. 0 leaves that to the survey."""
    covariance: Floats
    """Of the unknowns of the camera's survey."""
    slope: Floats
    slope_numbers: Ints
    """The slope of the ground by that survey, and its places among the unknowns."""


class Ground(NamedTuple):
    slope: Floats
    height_m: float
    """Of the camera above it."""
    height_std: float
    """Relative to the height."""


@dataclass(frozen=True)
class Fit:
    values: Floats
    far: Mask
    """The anchors whose offsets may be of any size."""
    covariance: Floats
    log_evidence: float = 0.0

    @classmethod
    def first(cls, clock_s: float, anchors: Floats, far: Mask, surveyed: int) -> "Fit":
        values = np.concatenate([(clock_s, 0), anchors.ravel(), np.zeros(surveyed)])
        return cls(values, far, np.zeros((len(values), len(values))))

    @property
    def anchors(self) -> Floats:
        """Rows of a shift and an offset."""
        return self.values[_ANCHORS : _ANCHORS + 4 * len(self.far)].reshape(-1, 4)

    def anchor_covariance(self, anchor: int) -> Floats:
        own = slice(_ANCHORS + 4 * anchor, _ANCHORS + 4 * anchor + 4)
        return self.covariance[own, own]

    def given_the_camera(self) -> "Fit":
        """With the covariance that is left if the camera's errors are right, as they are for fusion too."""
        camera = np.r_[SCALE, _ANCHORS + self.anchors.size : len(self.values)]
        shared = self.covariance[camera]
        return replace(
            self, covariance=self.covariance - shared.T @ np.linalg.solve(shared[:, camera], shared)
        )

    def with_anchor(self, anchor: int, row: Floats) -> "Fit":
        changed = replace(self, values=self.values.copy())
        changed.anchors[anchor] = row
        return changed


class Readings(NamedTuple):
    """The carriers' ranges in cells, with the geometry of each at one offset of the clock."""

    anchor: Ints
    device: Ints
    t_s: Floats
    range_m: Floats
    apart_m: Floats
    """From the anchor's trail to the device."""
    parting_mps: Floats
    turn: Floats
    sight_m: Floats
    """From the camera, without its wander: a fit would shrink the scale to be rid of that."""
    drop_m: Floats
    """From the camera down to the carrier's feet."""
    design: Floats
    """What the log of the sight's length gains for a unit of each unknown of the survey."""


class Adjustment:
    """It is linear in time about `near`'s clock, and takes the errors' directions from `near`'s anchors."""

    def __init__(
        self,
        carried: Sequence[tuple[Leg, int]],
        hearing: Hearing,
        anchors: Sequence[Anchor],
        camera: CameraDoubt,
        multipath: float,
        near: Fit,
    ) -> None:
        self._anchors, self._camera = anchors, camera
        self._clock_s = near.values[CLOCK]
        parts, blocks = [], []
        for leg, device in carried:
            readings, noise_m2 = self._read(leg, device, hearing)
            if len(readings.t_s):
                noise_m = hearing.noise_m[device, readings.anchor][None]
                radio = multipath * multipath_covariance(readings.t_s, readings.anchor, noise_m)[0]
                factor = np.linalg.cholesky(radio + np.diag(noise_m2) + _camera_m2(leg, readings, near))
                blocks.append(solve_triangular(factor, np.eye(len(factor)), lower=True))
                parts.append(readings)
        readings = Readings(*map(np.concatenate, zip(*parts, strict=True)))
        # What the survey's errors do to the walk as a whole counts as its scale, which is then one unknown.
        shared = readings.design.mean(axis=0)
        self._scale_m2 = camera.scale_std**2 or shared @ camera.covariance @ shared
        self.readings = readings._replace(design=readings.design - shared)
        self._blocks = blocks

    def solve(self, start: Fit) -> Fit:
        """Gauss and Newton's steps, each halved until it helps."""
        mean, covariance = self._prior(start.far)
        precision = np.linalg.inv(covariance)

        def costs(values: Floats) -> tuple[float, float]:
            return self.ranges_cost(values), (values - mean) @ precision @ (values - mean) / 2

        values, cost = start.values, sum(costs(start.values))
        for _ in range(MOST_STEPS):
            range_m, gains = self._predict(values)
            errors, gains = self._whitened(range_m - self.readings.range_m), self._whitened(gains)
            weighted = gains.T * (TAIL_DOF + 1) / (TAIL_DOF + errors**2)
            information = weighted @ gains + precision
            step = np.linalg.solve(information, weighted @ errors + precision @ (values - mean))
            before = cost
            for halvings in range(MOST_HALVINGS):
                trial = values - step / 2**halvings
                if (trial_cost := sum(costs(trial))) < cost:
                    values, cost = trial, trial_cost
                    break
            if before - cost < SETTLED:
                break

        # Where the ranges scatter more than the model says, they are trusted so much less.
        count, (ranges_cost, prior_cost) = len(self.readings.t_s), costs(values)
        excess = max(2 * ranges_cost / count, 1)
        cost = prior_cost + ranges_cost / excess + count / 2 * np.log(excess)
        log_occam = (np.linalg.slogdet(precision)[1] - np.linalg.slogdet(information)[1]) / 2
        log_evidence = float(log_occam + log_chance_of(start.far) - cost)
        return Fit(values, start.far, excess * np.linalg.inv(information), log_evidence)

    def ranges_cost(self, values: Floats) -> float:
        """By Student's t."""
        errors = self._whitened(self._predict(values)[0] - self.readings.range_m)
        return float((TAIL_DOF + 1) / 2 * np.log1p(errors**2 / TAIL_DOF).sum())

    def ground(self, fit: Fit, level: bool) -> Ground:
        """The plane that was walked on, now that the ranges have given the picture its scale."""
        slopes = _ANCHORS + fit.anchors.size + self._camera.slope_numbers
        slope = (self._camera.slope + fit.values[slopes]) * (not level)
        middle_m = self.readings.sight_m[:, :2].mean(axis=0) * (not level)
        height_m = self.readings.drop_m.mean() + slope @ middle_m
        gains = np.zeros(len(fit.values))
        gains[SCALE], gains[slopes] = 1, middle_m / height_m
        variance = float(gains @ fit.covariance @ gains)
        return Ground(slope, height_m * np.exp(fit.values[SCALE]), variance**0.5)

    def distances_m(self, fit: Fit) -> Floats:
        range_m, _ = self._predict(fit.values)
        return range_m - fit.anchors[self.readings.anchor, 3]

    def _whitened(self, rows: Floats) -> Floats:
        parts = np.split(rows, np.cumsum([len(block) for block in self._blocks])[:-1])
        return np.concatenate([block @ part for block, part in zip(self._blocks, parts, strict=True)])

    def _read(self, leg: Leg, device: int, hearing: Hearing) -> tuple[Readings, Floats]:
        t_s, (first_s, last_s) = hearing.t_s + self._clock_s, leg.span_s
        anchor, cell = np.nonzero((hearing.weight[device] > 0) & (t_s >= first_s) & (t_s <= last_s))
        t_s = t_s[cell]
        steps_s = np.clip(t_s + VELOCITY_SPAN_S * np.array([[-1], [0], [1]]), *leg.part.t_s[[0, -1]])
        apart_m, turn = np.array([leg.at(at_s)[0] for at_s in steps_s]), np.empty((len(t_s), 3, 3))
        for number, trail in enumerate(it.trail for it in self._anchors):
            own = anchor == number
            apart_m[:, own] -= [trail.at(at_s)[0] for at_s in steps_s[:, own]]
            turn[own] = trail.at(t_s[own])[1]
        sight_m = leg.steady_sight_m(t_s)
        design = np.zeros((len(t_s), len(self._camera.covariance)))
        design[:, leg.subject.scale.numbers] = leg.subject.scale.design
        readings = Readings(
            anchor=anchor,
            device=np.full(len(t_s), device),
            t_s=t_s,
            range_m=hearing.range_m[device, anchor, cell],
            apart_m=apart_m[1],
            parting_mps=(apart_m[2] - apart_m[0]) / (steps_s[2] - steps_s[0]).clip(1e-3)[:, None],
            turn=turn,
            sight_m=sight_m,
            drop_m=leg.subject.tall_m / 2 - sight_m[:, 2],
            design=design,
        )
        return readings, 1 / hearing.weight[device, anchor, cell]

    def _predict(self, values: Floats) -> tuple[Floats, Floats]:
        """The ranges, and what each gains for a unit of each unknown."""
        r, surveyed = self.readings, _ANCHORS + 4 * len(self._anchors)
        anchors = values[_ANCHORS:surveyed].reshape(-1, 4)[r.anchor]
        stretch = np.exp((values[SCALE] + r.design @ values[surveyed:]).clip(-2, 2))[:, None]
        apart_m = _apart_m(r, anchors) + r.parting_mps * (values[CLOCK] - self._clock_s)
        apart_m += r.sight_m * (stretch - 1)
        distance_m = np.linalg.norm(apart_m, axis=1).clip(0.1)
        toward = apart_m / distance_m[:, None]

        gains = np.zeros((len(distance_m), len(values)))
        gains[:, CLOCK] = (toward * r.parting_mps).sum(axis=1)
        gains[:, SCALE] = (toward * r.sight_m * stretch).sum(axis=1)
        gains[:, surveyed:] = gains[:, SCALE, None] * r.design
        own = np.column_stack([-(toward[:, None] @ r.turn)[:, 0], np.ones(len(toward))])
        np.put_along_axis(gains, _ANCHORS + 4 * r.anchor[:, None] + np.arange(4), own, axis=1)
        return distance_m + anchors[:, 3], gains

    def _prior(self, far: Mask) -> tuple[Floats, Floats]:
        offsets_m, offsets_m2 = offset_prior([anchor.offset_m for anchor in self._anchors], far)
        mean = np.column_stack([[anchor.shift_m for anchor in self._anchors], offsets_m]).ravel()
        covariance = np.diag(np.concatenate([(*anchor.shift_std_m, 0) for anchor in self._anchors]) ** 2)
        covariance[3::4, 3::4] = offsets_m2
        return (
            np.concatenate([(self._clock_s, 0), mean, np.zeros(len(self._camera.covariance))]),
            block_diag(CLOCK_S**2, self._scale_m2, covariance, self._camera.covariance),
        )


def _apart_m(r: Readings, anchors: Floats) -> Floats:
    return r.apart_m - (r.turn @ anchors[:, :3, None])[..., 0]


def _camera_m2(leg: Leg, r: Readings, near: Fit) -> Floats:
    toward = _apart_m(r, near.anchors[r.anchor])
    toward /= np.linalg.norm(toward, axis=1, keepdims=True).clip(0.1)
    radial = (toward * r.sight_m).sum(axis=1) / np.linalg.norm(r.sight_m, axis=1)
    along_sight, any_way = leg.error_m2(r.t_s)
    return np.outer(radial, radial) * along_sight + toward @ toward.T * any_way
