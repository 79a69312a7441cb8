"""The settings of the camera, rig and replay nodes."""

from pathlib import Path

from pydantic import Field, ValidationInfo, field_validator

from atia_core.frame_names import RosName
from atia_core.settings import FilePath, Settings, beside_the_file


class CaptureSettings(Settings):
    source: str = "/dev/video0"
    """A V4L2 device, an address such as `rtsp://...`, or a video file."""
    calibration: FilePath | None = None
    """The YAML file that ROS's camera_calibration writes. A device is asked for its size and `fps`."""
    latency_s: float = Field(0.0, ge=0, le=10)
    """Taken off each stamp. A network camera's images are often 0.1 to 0.3 s old when they come."""
    loop: bool = False
    """Play a video file again and again."""

    @field_validator("source")
    @classmethod
    def _locate(cls, source: str, info: ValidationInfo) -> str:
        if source.isdecimal():
            return f"/dev/video{source}"
        return source if "://" in source else str(beside_the_file(Path(source), info))


class CameraNodeSettings(CaptureSettings):
    name: RosName = "camera"
    """It publishes NAME/image_raw, NAME/image_raw/compressed and NAME/camera_info."""
    frame: str | None = None
    """Its optical TF frame. By default, NAME_optical."""
    start_time_s: float | None = Field(None, ge=0, le=1e10)
    """When a video file starts, by the system's clock. By default, when the node does."""


class RigNodeSettings(Settings):
    rig: FilePath | None = None
    """The rig file."""
    cameras: tuple[RosName, ...] = ()
    """The names of the cameras that are running. By default, the rig's."""
    rig_world_frame: str | None = None
    """The TF frame that `world` means in the rig file."""


class ReplayNodeSettings(Settings):
    bag: FilePath
    """The bag to play."""
    rate: float = Field(1.0, gt=0, le=100)
    """How many times faster than it was recorded."""
    topics: tuple[str, ...] = ()
    """Playing starts once each of these has a subscriber."""
    await_labeler: bool = True
    """And once the labeler is ready."""
