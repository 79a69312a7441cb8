"""Rigid transforms. Plain floats, since one is composed for every range and NumPy's overhead would rule."""

import math
from typing import NamedTuple

import numpy as np

from atia_core.arrays import Floats
from atia_core.records import Point

Quaternion = tuple[float, float, float, float]


class Pose(NamedTuple):
    """A child frame in its parent: `parent_from_child`."""

    xyz: Point = (0.0, 0.0, 0.0)
    xyzw: Quaternion = (0.0, 0.0, 0.0, 1.0)

    @staticmethod
    def checked(x: float, y: float, z: float, qx: float, qy: float, qz: float, qw: float) -> "Pose":
        """From numbers that may have been rounded. Raises ValueError if they are no pose."""
        norm = math.hypot(qx, qy, qz, qw)
        if not abs(norm - 1) < 0.05:
            raise ValueError(f"the quaternion has length {norm:.3g}, but a rotation's has length 1")
        if not math.isfinite(x + y + z):
            raise ValueError("the position is not finite")
        return Pose((x, y, z), (qx / norm, qy / norm, qz / norm, qw / norm))

    @staticmethod
    def from_rpy(xyz: Point, roll_rad: float, pitch_rad: float, yaw_rad: float) -> "Pose":
        """Rotations about the parent's x, y and z in turn, as in URDF."""
        return (
            Pose(xyz, (0, 0, math.sin(yaw_rad / 2), math.cos(yaw_rad / 2)))
            @ Pose(xyzw=(0, math.sin(pitch_rad / 2), 0, math.cos(pitch_rad / 2)))
            @ Pose(xyzw=(math.sin(roll_rad / 2), 0, 0, math.cos(roll_rad / 2)))
        )

    @staticmethod
    def from_matrix(matrix: Floats) -> "Pose":
        (xx, xy, xz, x), (yx, yy, yz, y), (zx, zy, zz, z), _ = matrix.tolist()
        # Each row is the quaternion times one of its parts. The largest part loses the least precision.
        multiples = (
            (1 + xx - yy - zz, xy + yx, xz + zx, zy - yz),
            (xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx),
            (xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy),
            (zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz),
        )
        best = multiples[max(range(4), key=lambda part: multiples[part][part])]
        qx, qy, qz, qw = (value / math.hypot(*best) for value in best)
        return Pose((x, y, z), (qx, qy, qz, qw))

    def apply(self, point: Point) -> Point:
        """A point of the child frame, in the parent."""
        x, y, z, w = self.xyzw
        a, b, c = point
        u, v, t = 2 * (y * c - z * b), 2 * (z * a - x * c), 2 * (x * b - y * a)
        return (
            self.xyz[0] + a + w * u + y * t - z * v,
            self.xyz[1] + b + w * v + z * u - x * t,
            self.xyz[2] + c + w * t + x * v - y * u,
        )

    def __matmul__(self, other: "Pose") -> "Pose":
        x, y, z, w = self.xyzw
        a, b, c, d = other.xyzw
        return Pose(
            self.apply(other.xyz),
            (
                w * a + x * d + y * c - z * b,
                w * b - x * c + y * d + z * a,
                w * c + x * b - y * a + z * d,
                w * d - x * a - y * b - z * c,
            ),
        )

    def inverse(self) -> "Pose":
        x, y, z, w = self.xyzw
        back = Pose(xyzw=(-x, -y, -z, w))
        return Pose(back.apply((-self.xyz[0], -self.xyz[1], -self.xyz[2])), back.xyzw)

    def towards(self, other: "Pose", share: float) -> "Pose":
        """Linear in position and spherical-linear in rotation, as tf2 interpolates."""
        cosine = sum(a * b for a, b in zip(self.xyzw, other.xyzw, strict=True))
        arc = math.acos(min(abs(cosine), 1.0))
        mine, theirs = 1 - share, share
        if arc > 1e-6:
            mine, theirs = math.sin(mine * arc) / math.sin(arc), math.sin(theirs * arc) / math.sin(arc)
        theirs = math.copysign(theirs, cosine)  # q and -q are one rotation: take the short way round
        x, y, z = (a + share * (b - a) for a, b in zip(self.xyz, other.xyz, strict=True))
        qx, qy, qz, qw = (mine * a + theirs * b for a, b in zip(self.xyzw, other.xyzw, strict=True))
        return Pose((x, y, z), (qx, qy, qz, qw))

    def is_near(self, other: "Pose", distance_m: float, angle_rad: float) -> bool:
        cosine = abs(sum(a * b for a, b in zip(self.xyzw, other.xyzw, strict=True)))
        return math.dist(self.xyz, other.xyz) <= distance_m and cosine >= math.cos(angle_rad / 2)

    def matrix(self) -> Floats:
        x, y, z, w = self.xyzw
        return np.array(
            [
                [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w), self.xyz[0]],
                [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w), self.xyz[1]],
                [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y), self.xyz[2]],
                [0, 0, 0, 1],
            ],
            dtype=float,
        )


BODY_FROM_OPTICAL = Pose(xyzw=(-0.5, 0.5, -0.5, 0.5))
"""REP 103: a body's axes are forward, left, up, and a camera's optical axes are right, down, forward."""
