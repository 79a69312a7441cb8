"""Where the cameras and anchors are mounted. What a rig file says overrides what a recording says."""

import math
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from atia_core.poses import BODY_FROM_OPTICAL, Pose, Quaternion
from atia_core.records import Point
from atia_core.settings import Settings
from atia_core.yaml_files import load_yaml


class Mount(Settings):
    parent: str | None = None
    """What it is fixed to: `world`, `camera` or a camera's name (optical axes), or any TF frame."""
    xyz: Point | None = None
    """Its position in the parent, in metres. Without one, the recording's is kept."""
    frame: str | None = None
    """Its own TF frame. By default, the one that its messages name."""

    @model_validator(mode="after")
    def _position_has_a_parent(self) -> Self:
        if (self.parent is None) != (self.xyz is None):
            raise ValueError("give `parent` and `xyz` together")
        return self


class CameraMount(Mount):
    rpy_deg: Point | None = None
    """Roll, pitch and yaw of its body. At zero it looks along the parent's x; positive pitch looks down."""
    optical_xyzw: Quaternion | None = None
    """The rotation of its optical frame, in place of `rpy_deg`, as calibration tools give it."""
    height_m: float | None = Field(default=None, gt=0, le=200)
    """Its height above the ground under it."""

    @model_validator(mode="after")
    def _has_one_rotation(self) -> Self:
        if (self.rpy_deg is not None) + (self.optical_xyzw is not None) != (self.xyz is not None):
            raise ValueError("give `parent` and `xyz` together with either `rpy_deg` or `optical_xyzw`")
        self.pose()
        return self

    def pose(self) -> Pose | None:
        """The optical frame in the parent."""
        if self.xyz and self.optical_xyzw:
            return Pose.checked(*self.xyz, *self.optical_xyzw)
        if self.xyz and self.rpy_deg:
            return Pose.from_rpy(self.xyz, *map(math.radians, self.rpy_deg)) @ BODY_FROM_OPTICAL
        return None


class AnchorMount(Mount):
    offset_m: float | None = Field(default=None, ge=-100, le=100)
    """How much too long it reads, where that is known."""

    def pose(self) -> Pose | None:
        return Pose(self.xyz) if self.xyz else None


class Rig(Settings):
    cameras: dict[str, CameraMount] = Field(default_factory=dict)
    """By name. A rig's only camera stands for a recording's camera of any name."""
    anchors: dict[str, AnchorMount] = Field(default_factory=dict)
    """By the name that ranges give them."""

    @property
    def offsets_m(self) -> dict[str, float]:
        return {name: mount.offset_m for name, mount in self.anchors.items() if mount.offset_m is not None}


def load_rig(path: Path) -> Rig:
    return load_yaml(path, Rig)
