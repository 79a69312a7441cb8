"""Stretches of a walk as the camera saw them, and the anchors that may have ranged them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise, starmap

import numpy as np
from numpy.polynomial import Chebyshev

from atia_core.arrays import Floats
from atia_fusion.evidence import Subject, camera_error
from atia_fusion.paths import Path, interpolate
from atia_fusion.residuals import carried_at

SHORTEST_S = 2.5
LONGEST_S = 20.0
BEND_S = 5.0
BRISK_MPS = 0.8  # A leg that is slower, as the camera sees it, tells less.


@dataclass(frozen=True)
class Leg:
    """A part of a track that is one object. It is placed by the camera alone."""

    subject: Subject
    part: Path

    @property
    def span_s(self) -> tuple[float, float]:
        """While it was seen whole."""
        first, last = self.part.t_s[self.part.whole[[0, -1]]] if len(self.part.whole) else (0.0, 0.0)
        return float(first), float(last)

    @property
    def sketch(self) -> tuple[Floats, Floats]:
        """`at` a few times."""
        return self.at(np.linspace(*self.span_s, 8))

    @property
    def worth(self) -> float:
        travel_m, length_s = (
            np.linalg.norm(np.diff(self.sketch[1], axis=0), axis=1).sum(),
            np.ptp(self.span_s),
        )
        return float(min(length_s, travel_m / BRISK_MPS + length_s / 4))

    def at(self, t_s: Floats) -> tuple[Floats, Floats]:
        """Where its device would be, and the way to it from the camera."""
        return carried_at(self.part, self.subject.tall_m, self.subject.scale, t_s)

    def steady_sight_m(self, t_s: Floats) -> Floats:
        """The way from the camera, by a curve that is too stiff to follow the camera's wander."""
        nodes_s = np.linspace(*self.span_s, 60)
        curves = (
            Chebyshev.fit(nodes_s, axis, 1 + int(np.ptp(nodes_s) / BEND_S)) for axis in self.at(nodes_s)[1].T
        )
        return np.column_stack([curve(t_s) for curve in curves])

    def error_m2(self, t_s: Floats) -> tuple[Floats, Floats]:
        """The covariance among times of its error along the line of sight, and in any direction."""
        return camera_error(self.subject, self.part, t_s, np.linalg.norm(self.at(t_s)[1], axis=1))


@dataclass(frozen=True)
class Trail:
    """Where an anchor is supposed to be, from moment to moment."""

    t_s: Floats
    xyz: Floats
    turn: Floats
    """Times x 3 x 3: how whatever carries it has turned since the start."""

    def at(self, t_s: Floats) -> tuple[Floats, Floats]:
        turn = interpolate(t_s, self.t_s, self.turn.reshape(-1, 9))
        return interpolate(t_s, self.t_s, self.xyz), turn.reshape(-1, 3, 3)

    def shifted(self, t_s: Floats, shift_m: Floats) -> Floats:
        """Times x 3 for one shift, or shifts x times x 3. Shifts have the world's axes of the start."""
        xyz, turn = self.at(t_s)
        return xyz + np.tensordot(shift_m, turn, (-1, -1))


def turns(world_from_camera: Floats, riding: bool) -> Floats:
    rotations = world_from_camera[:, :3, :3]
    return rotations @ rotations[0].T if riding else np.broadcast_to(np.eye(3), rotations.shape)


def best_legs(candidates: Iterable[Subject], most: int) -> list[Leg]:
    """Tracks are cut wherever they may have passed to another object."""
    legs = [Leg(subject, part) for subject in candidates for part in _parts(subject.path)]
    legs = [leg for leg in legs if np.ptp(leg.span_s) >= SHORTEST_S]
    return sorted(legs, key=lambda leg: -leg.worth)[:most]


def even_parts(t_s: Floats, starts: Iterable[int], longest_s: float) -> Iterator[slice]:
    """Cuts the times at `starts`, and then cuts evenly whatever lasts too long."""
    for start, end in pairwise([*starts, len(t_s)]):
        count = int((t_s[end - 1] - t_s[start]) // longest_s) + 1
        yield from starmap(slice, pairwise(np.linspace(start, end, count + 1).astype(int)))


def _parts(path: Path) -> Iterator[Path]:
    for part in even_parts(path.t_s, [0, *path.doubts()], LONGEST_S):
        yield Path(path.window, path.first + part.start, path.rows[part])
