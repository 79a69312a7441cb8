"""The settings of the radios."""

from typing import Annotated, Literal

from pydantic import Field

from atia_core.error_models import ErrorModelName
from atia_core.frame_names import RosName
from atia_core.settings import FilePath, Settings


class ReplaySettings(Settings):
    kind: Literal["replay"]
    """Replays a log at the pace at which it was recorded."""
    file: FilePath
    """A table like a recording folder's ranges.csv."""
    loop_s: float | None = Field(None, gt=0, le=1e6)
    """Play it again after every so many seconds. Give the length of the video that loops with it."""


class SimulationSettings(Settings):
    kind: Literal["simulate"]
    """Makes up ranges from the rig's anchors to devices that wander about. It is for trying a rig out."""
    devices: int = Field(3, ge=1, le=200)
    """How many there are. They are named sim01, sim02 and so on."""
    rate_hz: float = Field(3.0, gt=0, le=100)
    """Readings a second, from each anchor to each device."""
    radius_m: float = Field(15.0, gt=0, le=200)
    """How far they stray from the middle of the anchors."""
    errors: ErrorModelName = "field"
    """Like real phones, with offsets and multipath, or the paper's independent Student t of 0.54 m."""
    seed: int = Field(0, ge=0, le=2**31)
    """The same seed gives the same walks and errors."""


RadioSettings = Annotated[ReplaySettings | SimulationSettings, Field(discriminator="kind")]


class RangingNodeSettings(Settings):
    radios: dict[RosName, RadioSettings] = Field(default_factory=dict)
    """By a name of your choice."""
    rig: FilePath | None = None
    """The rig file, which names the anchors' frames."""
    start_time_s: float | None = Field(None, ge=0, le=1e10)
    """When a log's time 0 is, by the system's clock. By default, when the node starts."""
