"""Where the cameras and anchors are mounted. What a rig file says overrides what a recording says."""

import math
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from atia_core.errors import InputError
from atia_core.frame_names import anchor_frame, optical_frame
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
    height_std_m: float | None = Field(default=None, ge=0)
    tilt_std_deg: float | None = Field(default=None, ge=0)
    """How sure `atia calibrate` was, as standard deviations."""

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
    xyz_std_m: Point | None = None
    offset_std_m: float | None = Field(default=None, ge=0)
    """How sure `atia calibrate` was, as standard deviations."""

    def pose(self) -> Pose | None:
        return Pose(self.xyz) if self.xyz else None


class Clock(Settings):
    offset_s: float = Field(default=0.0, ge=-3600, le=3600)
    """Added to every range's time, on top of `range_clock_offset_s`."""
    offset_std_s: float | None = Field(default=None, ge=0)
    recording: str | None = None
    """The digest of the only recording that it holds for, where a log was lined up with a video by hand."""


class Rig(Settings):
    cameras: dict[str, CameraMount] = Field(default_factory=dict)
    """By name. A rig's only camera stands for a recording's camera of any name."""
    anchors: dict[str, AnchorMount] = Field(default_factory=dict)
    """By the name that ranges give them."""
    clock: Clock | None = None

    def clock_offset_s(self, recording: str | None = None) -> float:
        return self.clock.offset_s if self.clock and self.clock.recording in (None, recording) else 0.0

    @property
    def offsets_m(self) -> dict[str, float]:
        return {name: mount.offset_m for name, mount in self.anchors.items() if mount.offset_m is not None}

    def camera_frame(self, name: str) -> str:
        return self.cameras.get(name, CameraMount()).frame or optical_frame(name)

    def anchor_frame(self, name: str) -> str:
        return self.anchors.get(name, AnchorMount()).frame or anchor_frame(name)

    def world_frame(self, chosen: str | None) -> str:
        """The TF frame that `world` stands for. A vehicle finds fixed anchors in `map` (REP 105)."""
        return chosen or ("world" if any(it.parent == "world" for it in self.cameras.values()) else "map")

    def for_cameras(self, names: Collection[str]) -> "Rig":
        """The rig under the names of the cameras that are running, with every anchor's camera named."""
        renamed = {name: name for name in self.cameras}
        if len(names) == len(self.cameras) == 1:
            renamed = dict(zip(self.cameras, names, strict=True))
        elif self.cameras and self.cameras.keys().isdisjoint(names):
            raise InputError(
                f"the rig has the cameras {', '.join(self.cameras)}, but the configuration "
                f"{', '.join(names)}; give them the same names"
            )
        if "camera" not in renamed and any(it.parent == "camera" for it in self.anchors.values()):
            if len(names) > 1 and "camera" not in names:
                raise InputError(
                    f"an anchor of the rig is fixed to `camera`; choose one of {', '.join(names)}"
                )
            renamed["camera"] = "camera" if "camera" in names else next(iter(names))
        cameras = dict.fromkeys(names, CameraMount()) | {
            renamed[name]: it for name, it in self.cameras.items()
        }
        anchors = {
            name: it.model_copy(update={"parent": renamed.get(it.parent or "", it.parent)})
            for name, it in self.anchors.items()
        }
        return Rig(cameras=cameras, anchors=anchors, clock=self.clock)

    def transforms(self, world_frame: str) -> Iterator[tuple[str, str, Pose]]:
        """The parent frame, the own frame and the pose of all that it places."""
        cameras = {name: self.camera_frame(name) for name in self.cameras}
        parents = {"world": world_frame} | cameras
        for name, camera in self.cameras.items():
            if camera.parent and (pose := camera.pose()):
                yield parents.get(camera.parent, camera.parent), cameras[name], pose
        for name, anchor in self.anchors.items():
            if anchor.parent and (pose := anchor.pose()):
                yield parents.get(anchor.parent, anchor.parent), self.anchor_frame(name), pose


def load_rig(path: Path | None) -> Rig:
    return load_yaml(path, Rig) if path else Rig()
