"""How well each device's raw ranges fit one piece of a track.

Two explanations of the same ranges are compared, both Gaussian processes once distances are linearised
about the piece. Either the device is on the piece, whose distance the camera knows only roughly, or it
is on some other smooth mover, seen or not. Nothing is trilaterated, so one anchor is enough.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from atia_core.arrays import Floats
from atia_core.range_model import CELL_S, multipath_covariance
from atia_fusion.hearing import Hearing
from atia_fusion.paths import Path
from atia_fusion.residuals import UNHEARD_M2, Residuals
from atia_fusion.scale import Scale, Site
from atia_fusion.sightings import Vocabulary
from atia_fusion.survey import Survey

# The camera's distance wanders about the truth: by a multiple of the proposer's jitter, by a pixel of
# the box's height, and by a share of the distance while the object is not seen whole.
WANDER_JITTERS = 1.25
WANDER_PX = 1.2
WANDER_UNSEEN = 0.025
WANDER_S = 3.5
# The device is somewhere on the object, and a long object's heading moves its box.
PLACE_M = 0.17
PLACE_PER_LENGTH = 0.055
PLACE_S = 1.6
# Beyond its sightings a piece coasts, with a velocity that is a few jitters of the distance off.
COAST_JITTERS = 3.0
COAST_S = 0.5

# Any mover. Speeds are shares of the class's top speed, and agility is as in `tracking`.
AGILITY = 0.115
OTHER_AGILITY = 0.19
OTHER_PLACE_M = 15.0
OTHER_SPEED = 0.27
OTHER_BEARING = 0.65  # The share of the anchors' spacing by which another bearing parts their ranges ...
OTHER_BEARING_S = 12.0  # ... and for how long in the same way.
SAME_BEARING_LOG_ODDS = -2.5
# A neighbour that the camera never saw, in the same queue or group.
NEIGHBOUR_M = 1.4
NEIGHBOUR_PER_LENGTH = 2.3

UNSURVEYED = 0.5  # Of the survey's variance. All pieces share that error, so each bears only a part.
STILL_PACE = 0.37  # Multipath follows the place. At rest it changes at this share of its pace on the move.
SIDEWAYS_KNOWN = 0.9  # Across its way past the camera, a piece's place is this much surer than along it.
MISFIT_DOF = 30.0
BLOCKED_PER_S = 3.2  # Log odds lost while a device's signal is blocked and the piece is in plain view ...
MOST_BLOCKED = 5.0  # ... up to this, since a carrier's own body can block it.


@dataclass(frozen=True)
class Subject:
    """What is known of a track before any range is heard."""

    path: Path
    scale: Scale
    length_m: float
    tall_m: float
    top_speed_mps: float
    jitter: float
    focal_px: float

    @classmethod
    def of(cls, path: Path, scale: Scale, site: Site, vocabulary: Vocabulary) -> Self:
        length_m, _, tall_m = vocabulary.sizes_m[path.family]
        top_speed_mps, jitter = vocabulary.top_speeds_mps[path.family], site.jitter[path.family]
        return cls(path, scale, length_m, tall_m, top_speed_mps, jitter, site.focal_px)


class Evidence:
    """One piece against the devices near it."""

    def __init__(
        self, subject: Subject, part: Path, residuals: Residuals, hearing: Hearing, survey: Survey
    ) -> None:
        self.residuals = r = residuals
        self._subject, self._survey = subject, survey
        self._bins = bins = np.tile(np.arange(len(r.t_s)), len(r.anchors))
        anchor = np.repeat(np.arange(len(r.anchors)), len(r.t_s))
        by_column, self._alike = np.ix_(bins, bins), r.toward @ r.toward.T
        self._radial = r.lever_m / r.distance_m[bins]

        self._along_sight, any_way = camera_error(subject, part, r.t_s, r.distance_m)
        aside = r.toward @ (r.passing[1], -r.passing[0])
        pace = min(STILL_PACE + r.speed_mps, 1)
        link_noise_m = hearing.noise_m[np.ix_(r.devices, r.anchors[anchor])]
        self._multipath = survey.multipath * multipath_covariance(r.t_s[bins] * pace, anchor, link_noise_m)
        self._own = self._multipath + r.noise_m2[..., None] * np.eye(len(bins))
        self._own += (
            np.outer(self._radial, self._radial) * self._along_sight[by_column]
            + (self._alike - SIDEWAYS_KNOWN * np.outer(aside, aside)) * any_way[by_column]
        )

        self._numbers = np.concatenate([r.offsets, subject.scale.numbers])
        self._design = np.column_stack(
            [np.eye(len(r.anchors))[anchor], np.outer(r.lever_m, subject.scale.design)]
        )
        self._devices = [hearing.devices[device] for device in r.devices]
        self._assumed, unsure = survey.without(part.id, self._devices, self._numbers)
        self._unsurveyed = UNSURVEYED * self._design @ unsure @ self._design.T
        self._error_m = r.error_m - (self._assumed - survey.mean[self._numbers]) @ self._design.T

        covariance = self._own + self._unsurveyed
        self._on_piece = _log_density(self._error_m, covariance)
        covariance += self._alike * roaming(subject, r.t_s)[by_column]
        elsewhere = _log_density(self._error_m + r.travel_m, covariance)
        if len(r.anchors) > 1:  # No linearisation reaches the mirror image, or the other side of the vehicle.
            turned = (
                OTHER_BEARING**2
                * (r.rig_m @ r.rig_m.T)
                * self._alike
                * _fading(r.t_s, OTHER_BEARING_S)[by_column]
            )
            anywhere = _log_density(self._error_m + r.travel_m, covariance + turned)
            elsewhere = np.logaddexp(elsewhere + SAME_BEARING_LOG_ODDS, anywhere)
        self.log_ratio: Floats = self._on_piece - elsewhere - _blocked_in_plain_view(part, r, hearing)
        """The log Bayes factor for each of `residuals.devices`."""

    def neighbour_log_ratio(self, row: int) -> float:
        """How much better a device fits an unseen neighbour that keeps pace with the piece."""
        apart_m = NEIGHBOUR_M + NEIGHBOUR_PER_LENGTH * self._subject.length_m
        beside = self._alike * apart_m**2 * _fading(self.residuals.t_s[self._bins], 100.0)
        covariance = self._own[row] + self._unsurveyed[row] + beside
        return float(_log_density(self._error_m[row, None], covariance[None])[0] - self._on_piece[row])

    def believe(self, row: int, trust: float) -> Floats:
        """Take a device as the carrier, and tell the survey with weight `trust`.

        Returns the true distance over the nominal one, at each of `residuals.t_s`.
        """
        r, error_m, multipath = self.residuals, self._error_m[row], self._multipath[row]
        unexplained_m = error_m + self._design @ self._assumed[row]
        by = self._subject.path.id, self._devices[row]
        self._survey.observe(
            self._numbers, self._design, unexplained_m, trust * np.linalg.inv(self._own[row]), by=by
        )

        precision = np.linalg.inv(self._own[row] + self._unsurveyed[row])
        pull = precision @ error_m
        self._survey.observe_multipath(
            trust * float(pull @ multipath @ pull), trust * float((precision * multipath).sum())
        )
        farther_m = self._along_sight @ np.bincount(self._bins, self._radial * pull)
        return self._subject.scale.stretch_at(r.t_s) * (1 + farther_m / r.distance_m).clip(0.5, 2)


def camera_error(subject: Subject, part: Path, t_s: Floats, distance_m: Floats) -> tuple[Floats, Floats]:
    """The covariance among times of the piece's error along the line of sight, and in any direction."""
    rows_by = np.searchsorted(part.t_s, t_s + np.array([[-0.5], [0.5]]))
    whole_by = np.searchsorted(part.whole, rows_by)
    unseen = 1 - (whole_by[1] - whole_by[0]) / (rows_by[1] - rows_by[0]).clip(1)
    box_px = subject.focal_px * subject.tall_m / distance_m
    wander = np.sqrt(
        (WANDER_JITTERS * subject.jitter) ** 2 + (WANDER_PX / box_px) ** 2 + (WANDER_UNSEEN * unseen) ** 2
    )
    wander *= subject.scale.wander
    place_m2 = (PLACE_M + PLACE_PER_LENGTH * subject.length_m) ** 2
    relative = subject.scale.variance + np.outer(wander, wander) * _fading(t_s, WANDER_S)
    along_sight = np.outer(distance_m, distance_m) * relative + place_m2

    solid_s = part.t_s[part.whole] if len(part.whole) else part.t_s
    beyond_s = t_s - t_s.clip(solid_s[0], solid_s[-1])
    watched_s = min(subject.path.t_s[-1] - subject.path.t_s[0] + 0.1, 2.0)
    off_mps = min(COAST_JITTERS * subject.jitter * distance_m.mean() / watched_s, 0.3 * subject.top_speed_mps)
    agility = AGILITY**2 * subject.top_speed_mps
    coasting = (off_mps**2 + agility * COAST_S) * np.outer(beyond_s, beyond_s).clip(0) + agility * _swerving(
        beyond_s
    )
    return along_sight, place_m2 * _fading(t_s, PLACE_S) + coasting


def roaming(subject: Subject, t_s: Floats) -> Floats:
    """The covariance among bins of where some other mover is."""
    since_s = t_s - t_s.mean()
    steady = OTHER_PLACE_M**2 + (OTHER_SPEED * subject.top_speed_mps) ** 2 * np.outer(since_s, since_s)
    return steady + OTHER_AGILITY**2 * subject.top_speed_mps * _swerving(since_s)


def _blocked_in_plain_view(part: Path, r: Residuals, hearing: Hearing) -> Floats:
    seen, log_odds = part.rows["seen"], part.rows["log_odds"]
    plain = seen & (log_odds > log_odds[seen].sum() / np.count_nonzero(seen) - 1)
    plain_s = CELL_S * np.interp(hearing.t_s[r.cells], part.t_s, plain, left=0, right=0)
    return np.minimum(BLOCKED_PER_S * hearing.blocked[r.devices, r.cells] @ plain_s, MOST_BLOCKED)


def _fading(t_s: Floats, memory_s: float) -> Floats:
    return np.exp(np.abs(t_s[:, None] - t_s) / -memory_s)


def _swerving(t_s: Floats) -> Floats:
    """The covariance of an integrated random walk that runs both ways from time 0."""
    near, far = np.minimum.outer(np.abs(t_s), np.abs(t_s)), np.maximum.outer(np.abs(t_s), np.abs(t_s))
    return (np.outer(t_s, t_s) > 0) * near**2 * (3 * far - near) / 6


def _log_density(errors: Floats, covariances: Floats) -> Floats:
    """A multivariate t, up to a constant: a device may be noisier throughout than the model says."""
    # With the errors as a last row and column, one Cholesky factor holds their whitened form as well.
    count, size = errors.shape
    bordered = np.full((count, size + 1, size + 1), 1e15)
    bordered[:, :-1, :-1], bordered[:, -1, :-1], bordered[:, :-1, -1] = covariances, errors, errors
    factor = np.linalg.cholesky(bordered)
    diagonal = factor.diagonal(axis1=1, axis2=2)[:, :-1]
    heard = (diagonal**2 < UNHEARD_M2 / 2).sum(axis=1)
    distance2 = (factor[:, -1, :-1] ** 2).sum(axis=1)
    return -np.log(diagonal).sum(axis=1) - (MISFIT_DOF + heard) / 2 * np.log1p(distance2 / MISFIT_DOF)
