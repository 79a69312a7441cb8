"""Follows sightings from frame to frame, in the world, so that the camera's own motion drops out.

Each track is an extended Kalman filter on x, y, z, girth, vx, vy, which measures the four edges of its
box. An edge that the image cuts is not measured. All tracks are filtered together, as arrays.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from atia_core.arrays import Floats, Ints
from atia_core.records import Frame
from atia_fusion.outline import edges_from_pixels, outline, place
from atia_fusion.sightings import Sightings, Vocabulary

# Motion, as shares of the class's top speed, so that a declared class needs nothing else.
FIRST_SPEED = 0.3
AGILITY = 0.078  # Change of velocity in a second, at a top speed of 1 m/s; it grows with the square root.
CLIMB = 0.03  # Change of height in a second, for each m/s between the object and the camera.
OWN_CLIMB = 0.1  # The weight of the object's own speed in that, for one that keeps pace with the camera.
GIRTH_DRIFT = 0.33  # In a second, as the object turns ...
CUT_GIRTH = 0.02  # ... and the share of that variance that is left while the image's edge cuts the box.
CUT_NOISE = 0.2  # The error of an edge that the image cuts, as a share of the box's side.

# An edge's error, as a share of the box's side. It is learnt, because proposers differ fivefold.
FIRST_JITTER = 0.04
LEAST_JITTER = 0.0215
MOST_JITTER = 0.15
JITTER_RATE = 0.01
USUAL_SURPRISE = 1.85  # The median squared distance. It is under a chi-square's, as errors last a while.
WIDTH_JITTER = 3.4  # Arms and legs swing.
EDGE_FLOOR_PX = 0.7
SHAKE_RAD = 0.0023  # What a moving camera's pose gets wrong from one frame to the next.
TAIL_DOF = 4.0  # Student's t: a box is sometimes half of the object, or two of them.

# The cost of a match is its negative log likelihood, with these terms added.
MATCH_COST_LIMIT = 8.4
VAGUENESS_WEIGHT = 0.5  # A track that could be anywhere yields to one that expected this very box ...
NEWCOMER_COST = 1.5  # ... and so does a new one.
SCORE_WEIGHT = 0.3
OTHER_FAMILY_COST = 5.0

BIRTH_LOG_ODDS = -1.0
BIRTH_INFLATION = 0.6  # Only this much of a proposer's overrating is held against a new track.
COAST_S = 1.5
COAST_PER_SIGHTING = 2.0  # Frames. A track that was seen once or twice is soon given up.

# Where a track may have passed to another object, the radio is asked whether to cut it.
SWAP_MARGIN = 2.5
REFOUND_AFTER_S = 0.75
SHORTEST_PIECE_S = 1.0

TRACK = np.dtype(
    [
        ("id", int),
        ("family", int),
        ("sightings", int),
        ("seen_s", float),
        ("doubted_s", float),
        ("state", float, 6),
        # The rest describes this frame's sighting, where there is one.
        ("seen", bool),
        ("doubtful", bool),
        ("xyxy", float, 4),
        ("cut", bool, 4),
        ("log_odds", float),
        ("class", int),
    ]
)


@dataclass(frozen=True, slots=True)
class Step:
    """The tracks of one frame, and what a backward pass needs to smooth the frame before."""

    t_s: float
    world_from_camera: Floats
    camera_velocity: Floats
    tracks: Floats
    """Rows of `TRACK`. Those carried over from the frame before come first."""
    origins: Ints
    """Their rows in the frame before."""
    predicted: Floats
    smoother_gain: Floats
    strays_xyxy: Floats
    stray_classes: Ints
    """The sightings that were too faint to start a track."""
    looked: bool = True
    """False between key frames. Each track's sighting is then still that of the last one."""


class Tracker:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._tracks = np.empty(0, TRACK)
        self._covariance = np.empty((0, 6, 6))
        self._last: Step | None = None
        self._births = 0
        self.jitter = np.full(len(vocabulary.names), FIRST_JITTER)

    def step(self, t_s: float, frame: Frame, sightings: Sightings | None) -> Step:
        """`sightings` is None where nobody looked, which is no sign that anything is gone."""
        pose, last = frame.world_from_camera, self._last
        dt_s = t_s - last.t_s if last else 1.0
        travel_m = pose[:3, 3] - last.world_from_camera[:3, 3] if last else np.zeros(3)
        camera_velocity = travel_m / max(dt_s, 1e-3)
        origins, gain = self._predict(t_s, dt_s, camera_velocity)
        tracks, predicted = self._tracks, self._tracks["state"].copy()
        if sightings is None:
            assert last
            tracks["sightings"] += tracks["seen"]
            tracks["seen_s"][tracks["seen"]] = t_s
            strays = last.strays_xyxy, last.stray_classes
        else:
            tracks["seen"] = False
            shake_rad = SHAKE_RAD * min(math.hypot(*camera_velocity), 1.0)
            edges = edges_from_pixels(frame.lens, sightings.xyxy)
            unclaimed = self._correct(t_s, frame, sightings, edges, shake_rad)
            promising = (
                sightings.log_odds[unclaimed] - BIRTH_INFLATION * sightings.inflation >= BIRTH_LOG_ODDS
            )
            self._start(t_s, frame, sightings, edges, unclaimed[promising])
            strays = sightings.xyxy[unclaimed[~promising]], sightings.classes[unclaimed[~promising]]
        self._last = Step(
            t_s, pose, camera_velocity, self._tracks, origins, predicted, gain, *strays, sightings is not None
        )
        return self._last

    @property
    def usual_jitter(self) -> float:
        """Over the present tracks, each counted by its sightings."""
        sightings = self._tracks["sightings"]
        return float((sightings @ self.jitter[self._tracks["family"]] + FIRST_JITTER) / (sightings.sum() + 1))

    def drop_tracks(self) -> None:
        self._tracks, self._covariance, self._last = self._tracks[:0], self._covariance[:0], None

    def _predict(self, t_s: float, dt_s: float, camera_velocity: Floats) -> tuple[Ints, Floats]:
        patience_s = np.minimum(COAST_PER_SIGHTING * self._tracks["sightings"] * dt_s, max(COAST_S, dt_s))
        origins = np.flatnonzero(t_s - self._tracks["seen_s"] <= patience_s + 1e-6)
        tracks, before = self._tracks[origins], self._covariance[origins]
        transition = np.eye(6) + dt_s * np.eye(6, k=4)
        # Whatever moves is taken to be on a road as steep as the one under the camera.
        level_mps = camera_velocity[:2]
        transition[2, 4:] = dt_s * camera_velocity[2] * level_mps / (level_mps @ level_mps + 1)
        tracks["state"] = tracks["state"] @ transition.T
        tracks["doubtful"] = False

        noise = np.zeros_like(before)
        agility = AGILITY**2 * self._vocabulary.top_speeds_mps[tracks["family"]]
        for at, rate in ((0, 4), (1, 5)):
            noise[:, at, at] = agility * dt_s**3 / 3
            noise[:, at, rate] = noise[:, rate, at] = agility * dt_s**2 / 2
            noise[:, rate, rate] = agility * dt_s
        closing = ((tracks["state"][:, 4:] - level_mps) ** 2 + OWN_CLIMB * tracks["state"][:, 4:] ** 2).sum(
            axis=1
        )
        noise[:, 2, 2] = CLIMB**2 * (closing + 0.25) * dt_s
        noise[:, 3, 3] = GIRTH_DRIFT**2 * dt_s * np.where(tracks["cut"].any(axis=1), CUT_GIRTH, 1)
        carried = transition @ before
        self._tracks, self._covariance = tracks, carried @ transition.T + noise
        return origins, np.linalg.solve(self._covariance, carried).swapaxes(1, 2)

    def _correct(
        self, t_s: float, frame: Frame, sightings: Sightings, edges: Floats, shake_rad: float
    ) -> Ints:
        """Update the tracks with the sightings that they match, and return the other sightings."""
        tracks = self._tracks
        if not len(tracks) or not len(sightings):
            return np.arange(len(sightings))
        expected, jacobian = outline(
            tracks["state"][:, :4], self._vocabulary.sizes_m[tracks["family"]], frame.world_from_camera
        )
        sides = np.tile((expected[:, 2:] - expected[:, :2]).clip(1e-4, frame.lens.height / frame.lens.fy), 2)
        noise = self._edge_noise(sides, tracks["family"], frame, shake_rad)
        spread = jacobian @ self._covariance[:, :4, :4] @ jacobian.swapaxes(1, 2)

        surprise = edges - expected[:, None]
        out_of_view = sightings.cut & (surprise * (1, 1, -1, -1) > 0)
        surprise[out_of_view] = 0
        distance2 = ((surprise @ np.linalg.inv(spread + noise)) * surprise).sum(axis=2)
        vagueness = np.linalg.slogdet(spread + noise)[1] / 2 - np.log(sides * FIRST_JITTER).sum(axis=1)
        cost = (TAIL_DOF + 4) / 2 * np.log1p(distance2 / TAIL_DOF) + vagueness[:, None].clip(
            -2, 20
        ) * VAGUENESS_WEIGHT
        cost += OTHER_FAMILY_COST * (
            tracks["family"][:, None] != self._vocabulary.families[sightings.classes]
        )
        cost -= SCORE_WEIGHT * (sightings.log_odds - sightings.inflation).clip(max=3)
        cost += NEWCOMER_COST / tracks["sightings"][:, None]
        cost = np.minimum(cost - MATCH_COST_LIMIT, 0)
        rows, columns = linear_sum_assignment(cost)
        matched = cost[rows, columns] < 0
        rows, columns = rows[matched], columns[matched]

        self._mark_doubtful(t_s, cost, rows, columns)
        distance2 = distance2[rows, columns]
        self._learn_jitter(rows, distance2, sightings.log_odds[columns])
        noise = noise[rows] * np.maximum((TAIL_DOF + distance2) / (TAIL_DOF + 4), 1)[:, None, None]
        # Where the image cuts off the left or the right, the top and the bottom are the visible part's only.
        partial = sightings.cut[columns]
        partial[:, 1::2] |= partial[:, ::2].any(axis=1, keepdims=True)
        noise += (CUT_NOISE * sides[rows] * partial)[..., None] ** 2 * np.eye(4)
        jacobian = jacobian[rows] * ~out_of_view[rows, columns, :, None]
        self._update(rows, surprise[rows, columns], jacobian, noise)
        _note(tracks, rows, t_s, sightings, columns)
        return np.delete(np.arange(len(sightings)), columns)

    def _edge_noise(self, sides: Floats, families: Ints, frame: Frame, shake_rad: float) -> Floats:
        slim = np.where(sides[:, :1] < sides[:, 1:2], WIDTH_JITTER, 1.0) ** np.array([1, 0, 1, 0])
        variance = (self.jitter[families, None] * sides * slim) ** 2 + (EDGE_FLOOR_PX / frame.lens.fy) ** 2
        return variance[..., None] * np.eye(4) + shake_rad**2 * np.tile(np.eye(2), (2, 2))

    def _update(self, rows: Ints, surprise: Floats, jacobian: Floats, noise: Floats) -> None:
        covariance = self._covariance[rows]
        shared = jacobian @ covariance[:, :4]
        gain = np.linalg.solve(shared[..., :4] @ jacobian.swapaxes(1, 2) + noise, shared).swapaxes(1, 2)
        state = self._tracks["state"][rows] + (gain @ surprise[..., None])[..., 0]
        state[:, 3] = state[:, 3].clip(0.2, 4)
        covariance -= gain @ shared
        self._tracks["state"][rows], self._covariance[rows] = (
            state,
            (covariance + covariance.swapaxes(1, 2)) / 2,
        )

    def _learn_jitter(self, rows: Ints, distance2: Floats, log_odds: Floats) -> None:
        """Move the jitter until half of the steady tracks' surprises exceed the usual one."""
        steady = (self._tracks["sightings"][rows] > 3) & (log_odds > 0.5)
        votes = np.bincount(
            self._tracks["family"][rows], steady * np.sign(distance2 - USUAL_SURPRISE), len(self.jitter)
        )
        self.jitter = (self.jitter * np.exp(JITTER_RATE * votes)).clip(LEAST_JITTER, MOST_JITTER)

    def _mark_doubtful(self, t_s: float, cost: Floats, rows: Ints, columns: Ints) -> None:
        """Mark where two tracks could nearly as well have had each other's sighting, or one was long lost."""
        tracks = self._tracks
        crossed = np.zeros((len(tracks), len(tracks)))
        crossed[:, rows] = cost[:, columns]
        own = crossed.diagonal()
        close = (crossed + crossed.T - own - own[:, None] < SWAP_MARGIN) & (crossed + crossed.T < 0)
        steady = tracks["sightings"] > 3
        np.fill_diagonal(close, False)
        doubtful = np.count_nonzero(close & steady, axis=1) > 0
        doubtful[rows] |= t_s - tracks["seen_s"][rows] > REFOUND_AFTER_S
        tracks["doubtful"] = doubtful & (t_s - tracks["doubted_s"] > SHORTEST_PIECE_S)
        tracks["doubted_s"][tracks["doubtful"]] = t_s

    def _start(self, t_s: float, frame: Frame, sightings: Sightings, edges: Floats, columns: Ints) -> None:
        if not len(columns):
            return
        born = np.zeros(len(columns), TRACK)
        born["id"] = self._births + np.arange(len(born))
        self._births += len(born)
        born["family"] = self._vocabulary.families[sightings.classes[columns]]
        born["doubted_s"] = t_s
        sizes_m, pose = self._vocabulary.sizes_m[born["family"]], frame.world_from_camera
        born["state"][:, :4] = place(edges[columns], sizes_m, pose)
        _note(born, np.arange(len(born)), t_s, sightings, columns)

        sides = np.tile(edges[columns, 2:] - edges[columns, :2], 2)
        noise = self._edge_noise(sides, born["family"], frame, 0.0)
        noise += (born["cut"] * sides.max(axis=1, keepdims=True) / 2)[..., None] ** 2 * np.eye(4)
        jacobian = outline(born["state"][:, :4], sizes_m, pose)[1]
        information = jacobian.swapaxes(1, 2) @ np.linalg.solve(noise, jacobian) + np.diag(
            [1e-3, 1e-3, 1e-3, 4]
        )
        covariance = np.zeros((len(born), 6, 6))
        covariance[:, :4, :4] = np.linalg.inv(information)
        covariance[:, 4, 4] = covariance[:, 5, 5] = (
            FIRST_SPEED * self._vocabulary.top_speeds_mps[born["family"]]
        ) ** 2
        self._tracks = np.concatenate([self._tracks, born])
        self._covariance = np.concatenate([self._covariance, covariance])


def _note(tracks: Floats, rows: Ints, t_s: float, sightings: Sightings, columns: Ints) -> None:
    tracks["seen"][rows], tracks["seen_s"][rows] = True, t_s
    tracks["sightings"][rows] += 1
    tracks["xyxy"][rows], tracks["cut"][rows] = sightings.xyxy[columns], sightings.cut[columns]
    tracks["log_odds"][rows], tracks["class"][rows] = sightings.log_odds[columns], sightings.classes[columns]
