"""A rig laid out in one frame whose z is up, for uses that have no TF tree to ask."""

from dataclasses import dataclass

from atia_core.errors import InputError
from atia_core.poses import Pose
from atia_core.records import Point
from atia_core.rig import Rig

CARRIED_M = 1.0
"""A device's usual height above the ground."""


@dataclass(frozen=True)
class Layout:
    frame: str
    anchors: dict[str, Point]
    """Those that the rig places."""
    cameras: dict[str, Pose]
    """The optical frames of those that the rig places in the same frame."""
    ground_z: float | None
    """Under a camera whose height is given."""


def lay_out(rig: Rig) -> Layout:
    places = {
        name: _off_the_camera(rig, mount.parent, mount.xyz)
        for name, mount in rig.anchors.items()
        if mount.parent and mount.xyz
    }
    frames = sorted({frame for frame, _ in places.values()})
    if len(frames) != 1:
        found = f"they are in {' and '.join(frames)}" if frames else "none has `parent` and `xyz`"
        raise InputError(f"the rig must place its anchors, all of them in one frame, but {found}")
    poses = {name: it.pose() for name, it in rig.cameras.items() if it.parent == frames[0]}
    cameras = {name: pose for name, pose in poses.items() if pose}
    grounds = (
        pose.xyz[2] - height for name, pose in cameras.items() if (height := rig.cameras[name].height_m)
    )
    return Layout(frames[0], {name: xyz for name, (_, xyz) in places.items()}, cameras, next(grounds, None))


def _off_the_camera(rig: Rig, parent: str, xyz: Point) -> tuple[str, Point]:
    if parent != "camera" and parent not in rig.cameras:
        return parent, xyz
    camera = rig.cameras.get(parent) or next(iter(rig.cameras.values()), None)
    if camera and camera.parent and (pose := camera.pose()):
        return camera.parent, pose.apply(xyz)
    raise InputError(
        "an anchor rides on a camera whose pose is not given, so which way is up is unknown; "
        "give the camera's `parent` (on a vehicle, `base_link`), `xyz` and `rpy_deg` in a rig file"
    )
