"""The rig node: the cameras' and anchors' mounts as static transforms."""

from collections.abc import Iterator

from tf2_ros import StaticTransformBroadcaster

from atia.settings import RigNodeSettings
from atia_core.health import Level, Status
from atia_core.nodes.messages import encode
from atia_core.nodes.parameters import read_settings
from atia_core.nodes.shell import Shell, run
from atia_core.rig import load_rig


class RigNode(Shell):
    def __init__(self) -> None:
        super().__init__("atia_rig")
        settings = read_settings(self, RigNodeSettings)
        rig = load_rig(settings.rig)
        rig = rig.for_cameras(settings.cameras or rig.cameras or ["camera"])
        self._transforms = list(rig.transforms(rig.world_frame(settings.rig_world_frame)))
        self._broadcaster = StaticTransformBroadcaster(self)
        if self._transforms:
            now_ns = self.get_clock().now().nanoseconds
            self._broadcaster.sendTransform([encode.transform(now_ns, *it) for it in self._transforms])

    def statuses(self) -> Iterator[Status]:
        parents = {child: f"fixed to {parent}" for parent, child, _ in self._transforms}
        if parents:
            yield Status("rig", Level.OK, f"publishing {len(parents)} static transforms", parents)
        else:
            fix = "give a rig file with `rig:=`, or `tf:=false` if the vehicle publishes its own"
            yield Status("rig", Level.WARN, f"no transforms: nothing is placed; {fix}")


def main() -> None:
    run(RigNode)
