"""What the engine asks of a source of candidate boxes."""

from abc import ABC, abstractmethod

from atia_core.arrays import Floats
from atia_core.boxes import Boxes
from atia_core.records import Frame, Range
from atia_core.registry import Carrier


class Proposer(ABC):
    """Proposes boxes for one camera, generously: the engine sorts out the low scores."""

    lead_s: float = 0.0
    """How much of the input's start it would like to `preview` before its first proposal."""
    device: str | None = None
    """Where its model runs, if it has one."""
    runtime: str | None = None
    """What runs that model. Only such a proposer is worth sparing the frames between key frames."""

    @abstractmethod
    def propose(self, frame: Frame) -> Boxes:
        """Called in order for each frame, the previewed ones included, or else for each key frame."""

    def preview(self, frame: Frame) -> None:  # noqa: B027
        """See a frame ahead of time. A short lag or a short input cuts the preview short."""

    def hear(self, reading: Range, carrier: Carrier) -> None:  # noqa: B027
        """Take note of a usable range."""

    def without_pose(self) -> "Proposer":
        """One whose boxes do not depend on the camera's tilt and height, for measuring those."""
        return self

    def look_again(self, frame: Frame, expected_xyxy: Floats) -> Boxes:
        """Search an earlier frame closely, around boxes where the radio expects a carrier."""
        return Boxes()
