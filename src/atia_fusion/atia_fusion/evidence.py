"""How well each device's raw ranges fit one piece of a track.

Two explanations of the same ranges are compared, both Gaussian once the distances are linearised about
the piece. Either the device is on the piece, whose distance the camera knows only roughly, or it is on
some other smooth mover, seen or not. Ranges from shortly before and after the piece count too.
"""

from dataclasses import dataclass

import numpy as np

from atia_core.arrays import Floats, Ints
from atia_core.range_model import CELL_S, multipath_covariance
from atia_fusion.hearing import Hearing
from atia_fusion.paths import Path
from atia_fusion.scale import Scale
from atia_fusion.sightings import Vocabulary
from atia_fusion.survey import Survey, Unknown

MARGIN_S = 2.0
MOST_BINS = 14  # Errors last for seconds, so finer bins add cost and no evidence.
MOST_ANCHORS = 5
DEVICE_HEIGHT_M = 1.0
GATE_DEVIATIONS = 4.0

# The camera's errors, apart from scale.
WANDER = 0.6  # Of the distance, as a multiple of the proposer's jitter.
WANDER_S = 2.0
PLACE_M = 0.1  # Where on the object the device is, and what its heading does to its box ...
PLACE_PER_LENGTH = 0.08  # ... which matters more for a long one.
UNSEEN_AGILITY = 0.25

# The other mover.
OTHER_PLACE_M = 15.0
OTHER_SPEED = 0.3  # Of the class's top speed.
OTHER_AGILITY = 0.25

NEARBY = -1.0
ODD_SIZE = 0.2
ODD_LOG_ODDS = -2.5
BESIDE_M = 1.0
BESIDE_PER_LENGTH = 1.0
BESIDE_S = 100.0
BLOCKED = 2.0
BLOCKED_CAP = 5.0
LINK_DRIFT = 0.3
LINK_DRIFT_S = 1.5
NOISE = 1.0
COAST = 0.5
RATE = 3.0
TURN = 0.7
TURN_S = 8.0
WANDER_PX = 0.7
WANDER_BASE = 0.01
GAP = 0.03
PLACE_S = 2.0
CONST = 1.0
MISFIT_DOF = 30.0
_UNHEARD_M2 = 1e6


@dataclass(frozen=True)
class Fit:
    """What the ranges of one device add to a piece, if it is the carrier."""

    t_s: Floats
    stretch: Floats
    """The true distance over the nominal one, at those times."""


class Evidence:
    """One piece against all devices. `log_ratio[i]` is the log Bayes factor for `devices[i]`."""

    def __init__(
        self, path: Path, piece: Path, scale: Scale, jitter: float, hearing: Hearing, vocabulary: Vocabulary, survey: Survey
    ) -> None:
        self._scale, self._survey = scale, survey
        self.devices, self.log_ratio = np.empty(0, dtype=int), np.empty(0)
        self.crowd = 0; self.nearest_m = 15
        cells = np.flatnonzero((hearing.t_s > piece.t_s[0] - MARGIN_S) & (hearing.t_s < piece.t_s[-1] + MARGIN_S))
        if not len(cells):
            return
        length_m, _, tall_m = vocabulary.sizes_m[piece.family]
        top_speed_mps = vocabulary.top_speeds_mps[piece.family]
        self._stretch = float(np.exp(scale.log(survey)))

        t_s = hearing.t_s[cells]
        camera = piece.window.camera_at(t_s)
        sight_m = (piece.state_at(t_s)[:, :3] - camera) * self._stretch
        xyz = camera + sight_m + (0, 0, min(DEVICE_HEIGHT_M, tall_m) - tall_m / 2)
        apart_m = xyz - hearing.anchor_xyz[:, cells]
        expected_m = np.linalg.norm(apart_m, axis=2).clip(0.1)
        anchors = np.sort(np.argsort(expected_m.min(axis=1) + 1e4 * ~hearing.weight[..., cells].any(axis=(0, 2)))[:MOST_ANCHORS])
        offsets = survey.find([Unknown("offset", (hearing.anchors[anchor],)) for anchor in anchors])
        toward, expected_m = (apart_m / expected_m[..., None])[anchors], expected_m[anchors]
        weight = hearing.weight[..., cells][:, anchors]
        error_m = hearing.range_m[..., cells][:, anchors] - expected_m - survey.mean[offsets, None]

        # Most devices are nowhere near.
        during = (t_s > piece.t_s[0] - CELL_S) & (t_s < piece.t_s[-1] + CELL_S)
        slack_m = 1 + np.sqrt(survey.covariance[offsets, offsets])[:, None] + expected_m * np.sqrt(scale.variance + jitter**2)
        heard = (weight * during).sum(axis=(1, 2))
        miss = (weight * during * np.abs(error_m) / slack_m).sum(axis=(1, 2))
        self.crowd = int((heard > 0.1).sum())
        self.devices = np.flatnonzero((heard > 0.1) & (miss < GATE_DEVIATIONS * 0.5 * heard))
        if not len(self.devices):
            return

        starts = np.arange(0, len(cells), -(-len(cells) // MOST_BINS))
        counts = np.diff(starts, append=len(cells))

        def binned(values: Floats) -> Floats:
            return (np.add.reduceat(values, starts, axis=-1) / counts).ravel()

        total = np.add.reduceat(weight[self.devices], starts, axis=2).reshape(len(self.devices), -1) + 1 / _UNHEARD_M2
        self._error_m = np.add.reduceat((weight * error_m)[self.devices], starts, axis=2).reshape(total.shape) / total
        self._noise = (1 / total)[..., None] * np.eye(total.shape[1])
        self._bins_s = binned(t_s)
        t_s, anchor = np.tile(self._bins_s, len(anchors)), np.repeat(np.arange(len(anchors)), len(starts))
        self._lever_m = lever_m = binned((toward * sight_m).sum(axis=2))  # range for a unit of log scale
        self._distance_m = binned(np.linalg.norm(sight_m, axis=1))
        self.nearest_m = max(self._distance_m.min(), 5)
        self._radial = radial = lever_m / np.tile(self._distance_m, len(anchors))
        level = np.column_stack([binned(toward[..., 0]), binned(toward[..., 1])])
        alike = level @ level.T

        # Beyond the sightings that show its distance, the piece is a guess that grows vaguer.
        solid_s = piece.t_s[piece.whole] if len(piece.whole) else piece.t_s
        beyond_s = self._bins_s - self._bins_s.clip(solid_s[0], solid_s[-1])
        coasting = np.maximum(np.outer(beyond_s, beyond_s), 0)
        fading = np.exp(-np.abs(self._bins_s[:, None] - self._bins_s) / WANDER_S)
        place_m2 = (PLACE_M + PLACE_PER_LENGTH * length_m) ** 2
        rate_mps = min(RATE * jitter * self._distance_m.mean() / min(path.t_s[-1] - path.t_s[0] + 0.1, 2.0), 0.3 * top_speed_mps)
        solid = np.interp(self._bins_s + [[0.5], [-0.5]], piece.t_s, np.searchsorted(piece.whole, np.arange(len(piece.rows))))
        frames = np.interp(self._bins_s + [[0.5], [-0.5]], piece.t_s, np.arange(len(piece.rows)))
        missing = 1 - (solid[0] - solid[1]) / (frames[0] - frames[1]).clip(1)
        wander = np.sqrt(WANDER_BASE**2 + (WANDER * jitter) ** 2 + (GAP * missing) ** 2 + (WANDER_PX * self._distance_m / 720 / tall_m) ** 2)
        self._along_sight = (
            np.outer(self._distance_m, self._distance_m) * (scale.variance + np.outer(wander, wander) * fading)
            + CONST * place_m2
        )
        any_way = place_m2 * np.exp(-np.abs(self._bins_s[:, None] - self._bins_s) / PLACE_S) + UNSEEN_AGILITY**2 * top_speed_mps * (COAST * coasting + _wandering(beyond_s)) + rate_mps**2 * coasting
        tiles = (len(anchors), len(anchors))
        camera_error = np.outer(radial, radial) * np.tile(self._along_sight, tiles) + alike * np.tile(any_way, tiles)

        self._numbers = np.concatenate([offsets, scale.numbers])
        self._design = np.column_stack([np.eye(len(anchors))[anchor], np.outer(lever_m, scale.design)])
        self._assumed = survey.mean[self._numbers]
        unsurveyed = self._design @ survey.covariance[np.ix_(self._numbers, self._numbers)] @ self._design.T
        self._multipath = survey.multipath * multipath_covariance(t_s, anchor)
        self._covariance = self._multipath + camera_error
        rough = hearing.noise_m[self.devices][:, anchors].repeat(len(starts), axis=1)
        self._noise = NOISE * self._noise + rough[:, :, None] * rough[:, None] * (LINK_DRIFT**2 * survey.multipath * (anchor[:, None] == anchor) * np.exp(-np.abs(t_s[:, None] - t_s) / LINK_DRIFT_S))
        self._unsurveyed = unsurveyed

        since_s = self._bins_s - self._bins_s.mean()
        roaming = (
            OTHER_PLACE_M**2
            + (OTHER_SPEED * top_speed_mps) ** 2 * np.outer(since_s, since_s)
            + OTHER_AGILITY**2 * top_speed_mps * _wandering(since_s)
        )
        # The mover may be at quite another bearing, which no linearisation reaches.
        rig_m = hearing.anchor_xyz[anchors][:, cells, :2]
        rig_m = rig_m - rig_m.mean(axis=0)
        rig_m = np.column_stack([binned(rig_m[..., 0]), binned(rig_m[..., 1])])
        turned = TURN**2 * (rig_m @ rig_m.T) * alike * np.exp(-np.abs(t_s[:, None] - t_s) / TURN_S)
        own_moves_m = binned((toward[..., :2] * (xyz - xyz.mean(axis=0))[:, :2]).sum(axis=2))
        known = self._noise + self._covariance + unsurveyed
        on_piece = _log_density(self._error_m, known)
        odd = _log_density(self._error_m, known + ODD_SIZE**2 * np.outer(lever_m, lever_m))
        on_piece = np.logaddexp(on_piece, odd + ODD_LOG_ODDS)
        self.beside = _log_density(self._error_m, known + alike * (BESIDE_M + BESIDE_PER_LENGTH * length_m) ** 2 * (np.exp(-np.abs(t_s[:, None] - t_s) / BESIDE_S))) - on_piece
        known += alike * np.tile(roaming, tiles)
        nearby = _log_density(self._error_m + own_moves_m, known)
        anywhere = _log_density(self._error_m + own_moves_m, known + turned) if len(anchors) > 1 else nearby
        self.log_ratio = on_piece - np.logaddexp(nearby + NEARBY, anywhere)

        cells_s = hearing.t_s[cells]
        plain = np.interp(cells_s, piece.t_s, piece.rows["seen"] & (piece.rows["log_odds"] > np.median(piece.sightings["log_odds"]) - 1), 0, 0)
        self.log_ratio -= np.minimum(BLOCKED * CELL_S * hearing.blocked[self.devices][:, cells] @ plain, BLOCKED_CAP)

    def fit(self, row: int, trust: float) -> Fit:
        """Take `devices[row]` as the carrier, and tell the survey with weight `trust`."""
        error_m = self._error_m[row]
        precision = np.linalg.inv(self._noise[row] + self._covariance)
        self._survey.observe(self._numbers, self._design, error_m + self._design @ self._assumed, trust * precision)

        precision = np.linalg.inv(self._noise[row] + self._covariance + self._unsurveyed)
        pull = precision @ error_m
        self._survey.observe_multipath(
            trust * self._survey.multipath * float(pull @ self._multipath @ pull),
            trust * float((precision * self._multipath).sum()),
        )
        farther_m = self._along_sight @ (self._radial * pull).reshape(-1, len(self._bins_s)).sum(axis=0)
        return Fit(self._bins_s, self._stretch * (1 + farther_m / self._distance_m).clip(0.5, 2))


def _wandering(t_s: Floats) -> Floats:
    """The covariance of an integrated random walk that runs both ways from time 0."""
    near, far = np.minimum.outer(np.abs(t_s), np.abs(t_s)), np.maximum.outer(np.abs(t_s), np.abs(t_s))
    return (np.outer(t_s, t_s) > 0) * near**2 * (3 * far - near) / 6


def _log_density(errors: Floats, covariances: Floats) -> Floats:
    """A multivariate t, up to a constant: a device may be noisier throughout than the model says."""
    # With the errors as a last row and column, one Cholesky factor holds their whitened form as well.
    count, size = errors.shape
    bordered = np.empty((count, size + 1, size + 1))
    bordered[:, :-1, :-1], bordered[:, -1, :-1], bordered[:, :-1, -1], bordered[:, -1, -1] = covariances, errors, errors, 1e12
    factor = np.linalg.cholesky(bordered)
    diagonal = factor.diagonal(axis1=1, axis2=2)[:, :-1]
    heard = (diagonal**2 < _UNHEARD_M2 / 2).sum(axis=1)
    distance2 = (factor[:, -1, :-1] ** 2).sum(axis=1)
    return -np.log(diagonal).sum(axis=1) - (MISFIT_DOF + heard) / 2 * np.log1p(distance2 / MISFIT_DOF)
