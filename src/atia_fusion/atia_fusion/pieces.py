"""A stretch of a track that is one object, and what camera and radio together conclude about it."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from atia_core.arrays import Floats, Mask
from atia_core.registry import Carrier
from atia_fusion.paths import Path
from atia_fusion.scale import Scale
from atia_fusion.sightings import Vocabulary

NAMING_CHANCE = 0.76  # A wrong name is worse than none.
_SPEED_SPAN_S = 0.5
_SAMPLES = 9
# How far apart one piece's end and another's start may seem, and still be one object.
REACH_M = 1.3
REACH_PER_M = 0.25  # of the distance from the camera
SPURT = 0.2  # of the class's top speed, on top of the pieces' own
# An object's old track may linger for so long after its new one starts, and both be sighted for so long.
HANDOVER_S = 3.0
TWINS_S = 0.35


@dataclass
class Piece:
    path: Path
    """The whole track."""
    part: Path
    log_odds: float
    """The camera's belief that the track is a real object."""
    scale: Scale
    """Its distance by the camera alone."""
    ranged: tuple[Floats, Floats] | None = None
    """Times, and the true distance over the nominal one by the camera and its device's ranges."""
    blocked: tuple[Floats, Floats] | None = None
    """Times, and the chance that its device is behind something."""
    chances: dict[str, float] = field(default_factory=dict)
    """For each device that it may carry, the likeliest first."""
    heard: float = 0.0
    """The chance that it carries some device, even if it is unclear which."""
    carrier: Carrier | None = None
    suspected: dict[str, float] = field(default_factory=dict)
    """The same chances for every device that cannot be ruled out, however small, by this camera alone."""
    twins: list[tuple[str, int]] = field(default_factory=list)
    """The other cameras that see it, with their tracks."""
    way: str = ""
    """The kind of way that it is on, where that could change its class."""

    @cached_property
    def track(self) -> int:
        return self.path.id

    @property
    def is_latest(self) -> bool:
        """Whether it is the last piece of its track."""
        return self.part.first + len(self.part.rows) == self.path.first + len(self.path.rows)

    def split(self, row: int) -> list["Piece"]:
        return [Piece(self.path, part, self.log_odds, self.scale) for part in self.part.split(row)]

    def continuing(self, known: "Piece") -> list["Piece"]:
        """This track with the names of its last piece, from that one's start, unless it may have swapped."""
        t_s = self.part.t_s
        row = int(np.searchsorted(t_s, known.part.t_s[0]))
        if row == len(t_s) or self.part.rows["doubtful"][t_s > known.part.t_s[-1]].any():
            return [self]
        *before, own = self.split(row) if row else [self]
        return [*before, replace(known, path=self.path, part=own.part, log_odds=self.log_odds)]

    def rename(self, chances: dict[str, float], carrier: Carrier | None) -> None:
        self.chances, self.heard = chances, max(self.heard, *chances.values(), 0)
        self.carrier = (carrier or self.carrier) if self.named else None

    def moved(self) -> None:
        """Call this after changing its distance."""
        self.__dict__.pop("_course", None)

    @property
    def named(self) -> list[str]:
        return [device for device, chance in self.chances.items() if chance >= NAMING_CHANCE]

    @property
    def speed_mps(self) -> float:
        return float(np.median(np.hypot(*self._course[2].T)))

    @property
    def middle_xyz(self) -> Floats:
        return self._course[1][_SAMPLES // 2]

    def headings_rad(self, t_s: Floats, velocity: Floats, least_mps: float) -> Floats:
        """Where it is too slow to tell, the heading that it had at the nearest time that it was not."""
        known_s, known = np.append(t_s, self._course[0]), np.vstack([velocity, self._course[2]])
        telling = np.hypot(*known.T) > least_mps
        if not telling.any():
            return np.full(len(t_s), np.nan)
        nearest = known[telling][np.abs(t_s[:, None] - known_s[telling]).argmin(axis=1)]
        return np.arctan2(nearest[:, 1], nearest[:, 0])

    @cached_property
    def _course(self) -> tuple[Floats, Floats, Floats]:
        t_s = np.linspace(self.part.t_s[0], self.part.t_s[-1], _SAMPLES)
        return t_s, *self.motion_at(t_s)

    def stretch_at(self, t_s: Floats) -> Floats:
        return np.interp(t_s, *self.ranged) if self.ranged else self.scale.stretch_at(t_s)

    def blocked_at(self, t_s: Floats) -> Floats:
        return np.interp(t_s, *self.blocked) if self.blocked else np.zeros(len(t_s))

    def motion_at(self, t_s: Floats) -> tuple[Floats, Floats]:
        """Its centre in the world (n x 3), and its velocity over the ground (n x 2)."""
        window = self.path.window
        before_s, after_s = (
            (t_s + step_s).clip(*window.t_s[[0, -1]]) for step_s in (-_SPEED_SPAN_S, _SPEED_SPAN_S)
        )
        all_s = np.concatenate([before_s, t_s, after_s])
        camera = window.camera_at(all_s)
        xyz = camera + (self.path.state_at(all_s)[:, :3] - camera) * self.stretch_at(all_s)[:, None]
        before, now, after = np.split(xyz, 3)
        return now, (after - before)[:, :2] / (after_s - before_s).clip(1e-3)[:, None]


def exclusive(pieces: list[Piece], vocabulary: Vocabulary) -> Mask:
    """Which pairs cannot be one object: those seen at once, too far apart, or of different kinds."""
    ends_s = np.array([piece.part.t_s[[0, -1]] for piece in pieces])
    states = np.array([piece.part.rows["state"][[0, -1]] for piece in pieces])
    cameras = pieces[0].part.window.camera_at(ends_s.ravel()).reshape(-1, 2, 3)[..., :2]
    stretch = np.array([piece.scale.stretch for piece in pieces])[:, None, None]
    sight_m = (states[..., :2] - cameras) * stretch
    xy, distance_m = cameras + sight_m, np.linalg.norm(sight_m, axis=2)
    speed_mps = np.linalg.norm(states[..., 4:], axis=2)
    families, tracks = np.array([(piece.path.family, piece.path.id) for piece in pieces]).T

    # From the end of the row's piece to the start of the column's.
    gap_s = ends_s[:, 0] - ends_s[:, 1, None]
    jump_m = np.linalg.norm(xy[:, 0] - xy[:, 1, None], axis=2)
    fastest_mps = (
        np.maximum(speed_mps[:, 0], speed_mps[:, 1, None]) + SPURT * vocabulary.top_speeds_mps[families]
    )
    reach_m = (
        REACH_M + REACH_PER_M * (distance_m[:, 0] + distance_m[:, 1, None]) + fastest_mps * np.abs(gap_s)
    )
    in_order = (
        (ends_s[:, None] < ends_s).all(axis=2) & (gap_s > -HANDOVER_S) & (_seen_together_s(pieces) < TWINS_S)
    )
    follows = in_order & ((jump_m <= reach_m) | (tracks[:, None] == tracks)) & (families[:, None] == families)
    return ~(follows | follows.T)


def _seen_together_s(pieces: list[Piece]) -> Floats:
    t_s = pieces[0].part.window.t_s
    seen = np.zeros((len(pieces), len(t_s)))
    for row, piece in zip(seen, pieces, strict=True):
        row[piece.part.first :][: len(piece.part.rows)] = piece.part.rows["seen"]
    return seen @ seen.T * np.ptp(t_s) / len(t_s)
