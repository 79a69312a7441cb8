"""The settings of fusion."""

from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from atia_core.errors import InputError
from atia_core.frame_names import RosName, camera_namespace
from atia_core.recordings.settings import RecordingSettings
from atia_core.records import EventKind
from atia_core.settings import FilePath, Settings, listed, located
from atia_core.zones import Zone


class FusionSettings(Settings):
    proposer: Literal["auto", "stored", "motion", "ultralytics", "hub", "radio"] = "auto"
    """Where boxes come from. `auto` takes the model if one is named, else the recording's detections,
    else `motion` for a fixed camera, else the default Ultralytics model."""
    model: str | None = None
    """Ultralytics weights by name or path, or a Hugging Face detector as `owner/name` or a folder."""
    key_frames: bool | None = None
    """Run a model on key frames and on crops around carriers, and carry boxes between them. By default
    recordings do, with a `lag` of 1 s or more, and live cameras do not. No run does whose policy masks."""
    export_model: bool = True
    """On a CPU, run Ultralytics weights through a cached OpenVINO export, and not through torch."""
    lag: float = Field(15.0, ge=0, le=60)
    """Seconds that a frame waits for later evidence before its labels are final."""
    use_radio: bool = True
    """Turn this off to see what the camera achieves alone."""

    @field_validator("model")
    @classmethod
    def _locate(cls, model: str | None, info: ValidationInfo) -> str | None:
        return model and located(model, info)

    def running(self, promoted: Path | None) -> Self:
        """A promoted model takes the place of whatever proposer is configured."""
        return (
            self.model_copy(update={"proposer": "ultralytics", "model": str(promoted)}) if promoted else self
        )


class SiteSettings(Settings):
    pavements: dict[str, Zone] = Field(default_factory=dict)
    """Named polygons in `map_frame`, such as `north: 0 0, 30 0, 30 2, 0 2`. Someone fast there is running."""
    cycle_lanes: dict[str, Zone] = Field(default_factory=dict)
    """Named polygons. Someone faster than a walk there is cycling."""
    roads: dict[str, Zone] = Field(default_factory=dict)
    """Named polygons, for the events of standing and running in the road."""
    no_entry: dict[str, Zone] = Field(default_factory=dict)
    """Named polygons that are closed to people, and not masked. Entering one is an event."""
    events: Annotated[tuple[Literal[EventKind, "all"], ...], BeforeValidator(listed)] = ()
    """The events to raise, which amounts to monitoring people: `all`, or any of `standing_in_road`,
    `running_in_road`, `entering_closed_zone` and `unusual_route`."""

    @model_validator(mode="after")
    def _has_roads(self) -> Self:
        if not self.roads and any(kind.endswith("_in_road") for kind in self.events):
            raise ValueError("events in the road need `roads`")
        return self

    @property
    def event_kinds(self) -> set[str]:
        return set(get_args(EventKind) if "all" in self.events else self.events)


class CameraTopics(Settings):
    image_topic: str | None = None
    """The topic of a camera that is already running, raw or compressed. Atia then opens no `source`.
    `none` takes each message of `detections_topic` as a frame."""
    camera_info_topic: str | None = None
    """Its calibration. By default, the one beside the image topic."""
    detections_topic: str | None = None
    """An outside detector's vision_msgs/Detection2DArray. It must carry its image's stamp."""
    fixed: bool | None = None
    """Whether the camera never moves. By default, it is fixed if static transforms join it to the world."""

    def completed(self, name: str) -> Self:
        """With the default topics filled in, and None for each that is not used."""
        images = self.image_topic or f"{name}/image_raw"
        detections = None if self.detections_topic == "none" else self.detections_topic
        if images == "none" and not detections:
            raise InputError(f"camera {name} has neither images nor detections; give it one of their topics")
        namespace = camera_namespace(images if images != "none" else detections or "")
        return self.model_copy(
            update={
                "image_topic": None if images == "none" else images,
                "camera_info_topic": self.camera_info_topic or f"{namespace}camera_info",
                "detections_topic": detections,
            }
        )


class FusedCamera(CameraTopics):
    height_m: float | None = Field(None, gt=0, le=200)
    """Its height above the ground, as its calibration file gives it. The rig's takes precedence."""


class LiveSettings(Settings):
    max_delay_s: float = Field(0.25, ge=0, le=10)
    """Frames are skipped, the oldest first, when those that wait would take the detector longer than this."""
    rig_world_frame: str | None = None
    """The TF frame that `world` means in the rig file. By default `world` if a camera is fixed to it, and
    otherwise `map`."""


class FusionNodeSettings(Settings):
    fusion: FusionSettings = FusionSettings()
    recording: RecordingSettings = RecordingSettings()
    site: SiteSettings = SiteSettings()
    live: LiveSettings = LiveSettings()
    cameras: dict[RosName, FusedCamera] = Field(default_factory=lambda: {"camera": FusedCamera()})
    rig: FilePath | None = None
    """The rig file. What it places overrides TF."""
    registry: FilePath | None = None
    """The device registry."""
    policy: FilePath | None = None
    """The privacy policy, which is read again whenever it changes."""
    routes: FilePath | None = None
    """The dataset's past routes, which the launch gathers where unusual ones are events."""
    key_file: FilePath | None = None
    """The key that turns hardware addresses into pseudonyms."""
    promoted: FilePath | None = None
    """The weights that are in service at the start."""
    expect_models: bool = False
    """Import what runs a model at the start, where it is installed, so that a promotion costs no frame."""
    bag: FilePath | None = None
    """The bag that is being replayed."""
    bag_identity: str | None = None
    """The digest of that bag, by which a dataset knows it."""
