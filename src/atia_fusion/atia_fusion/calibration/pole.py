"""How a fixed camera stands: as its recording says where the walk agrees, and else as the walk shows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from atia_core.arrays import Floats
from atia_core.errors import InputError
from atia_core.records import Frame
from atia_core.registry import Registry
from atia_fusion.calibration.adjustment import Ground
from atia_fusion.calibration.advice import ACROSS, IN_DEPTH
from atia_fusion.calibration.footage import Tracks, people_in
from atia_fusion.calibration.ground import Footing, fit_footing, log_drops_m, rpy_rad, world_from_camera
from atia_fusion.sightings import Vocabulary

LEAST_BOXES = 8
MOST_TILT_STD_RAD = np.radians(2.0)
HEIGHT_STD = 0.08  # Of its logarithm, by people's typical height alone: they differ, and so do proposers.
LEAST_HEIGHT_STD = 0.025
AGREEING = 2.5  # Standard deviations.


@dataclass(frozen=True)
class Stance:
    """A deviation of None means that the value is the recording's."""

    world_from_camera: Floats
    height_m: float
    tilt_std_rad: float | None = None
    height_std: float | None = None
    """Relative to the height."""

    def applied(self, frame: Frame) -> Frame:
        return replace(frame, world_from_camera=self.world_from_camera, height_m=self.height_m)


class Pole:
    def __init__(self, first: Frame, placed: bool) -> None:
        self._pose, self._height_m, self._placed = first.world_from_camera, first.height_m, placed

    def stance(self, frames: Sequence[Frame], registry: Registry) -> Stance:
        """By the camera alone. Boxes give a rough tilt, at which they can be tracked for a better one."""
        person, (roll_rad, _, _) = registry.classes["person"], rpy_rad(self._pose)
        edges = people_in(frames, Vocabulary(registry.classes))
        if len(edges) >= LEAST_BOXES:
            rough = self._tilted(fit_footing(edges, np.arange(len(edges)), person, roll_rad))
            edges, tracks = Tracks.of([rough.applied(frame) for frame in frames], registry).people()
        if len(edges) < LEAST_BOXES:
            if self._placed and self._height_m:
                return Stance(self._pose, self._height_m)
            raise InputError(
                "nobody is seen from head to foot for long enough to give the camera's tilt and height; "
                "walk about for a minute, wholly in view"
            )
        footing = fit_footing(edges, tracks, person, roll_rad)
        miss_rad = np.abs(np.angle(np.exp(1j * (footing.tilt_rad - rpy_rad(self._pose)[:2]))))
        roll_unsure, pitch_unsure = footing.tilt_std_rad > MOST_TILT_STD_RAD
        agrees = (miss_rad < AGREEING * footing.tilt_std_rad).all()
        if self._placed and (agrees or roll_unsure or pitch_unsure):
            height_m = np.exp(np.median(log_drops_m(edges, person, rpy_rad(self._pose)[:2])))
            return self._standing(Stance(self._pose, height_m, None, HEIGHT_STD))
        if roll_unsure or pitch_unsure:
            ways = [IN_DEPTH] * int(pitch_unsure) + [ACROSS] * int(roll_unsure)
            raise InputError(f"the walk does not show the camera's tilt; also walk {', and '.join(ways)}")
        return self._tilted(footing)

    def ranged(self, stance: Stance, ground: Ground) -> Stance:
        """Standing on the ground that the ranges give. The recording's height stays if they agree with it."""
        pose = stance.world_from_camera.copy()
        pose[:3, :3] = Rotation.from_rotvec((-ground.slope[1], ground.slope[0], 0)).as_matrix() @ pose[:3, :3]
        stance, std = replace(stance, world_from_camera=pose), max(ground.height_std, LEAST_HEIGHT_STD)
        if self._height_m and abs(np.log(ground.height_m / self._height_m)) < AGREEING * std:
            return self._standing(replace(stance, height_m=self._height_m, height_std=None))
        return self._standing(replace(stance, height_m=ground.height_m, height_std=std))

    def _tilted(self, footing: Footing) -> Stance:
        pose = world_from_camera(self._pose[:3, 3], footing.tilt_rad, rpy_rad(self._pose)[2])
        return self._standing(Stance(pose, footing.height_m, footing.tilt_std_rad.max(), HEIGHT_STD))

    def _standing(self, stance: Stance) -> Stance:
        """The ground stays where the recording has it, or else at 0 if the camera was not placed."""
        pose = stance.world_from_camera.copy()
        if not self._placed:
            pose[2, 3] = stance.height_m
        elif self._height_m:
            pose[2, 3] = self._pose[2, 3] - self._height_m + stance.height_m
        return replace(stance, world_from_camera=pose)
