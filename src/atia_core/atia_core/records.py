"""What goes into the engine, and what comes out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from operator import attrgetter
from typing import Any, Literal, NamedTuple

import numpy as np

from atia_core.arrays import Floats
from atia_core.boxes import Boxes
from atia_core.lens import Lens
from atia_core.picture import Picture
from atia_core.privacy.veil import Veil

Point = tuple[float, float, float]
EventKind = Literal["standing_in_road", "running_in_road", "entering_closed_zone", "unusual_route"]


class Range(NamedTuple):
    """One reading of the distance from an anchor to a device."""

    stamp_ns: int
    anchor: str
    device: str
    range_m: float
    anchor_xyz: Point
    """Where the anchor was in the world at `stamp_ns`."""
    rssi_dbm: float | None = None
    std_m: float | None = None


class Arrival(NamedTuple):
    """How a frame came in on a live topic."""

    optical_frame: str
    world_frame: str
    wall_ns: int
    steady_s: float = 0.0
    """The same moment by `time.monotonic`, which means something on that computer only."""


@dataclass(frozen=True, slots=True)
class Frame:
    """One exposure of one camera."""

    recording: str
    """A digest of the recording's content, or a live run's random name."""
    camera: str
    index: int
    """Counts this camera's frames in the recording, from 0."""
    stamp_ns: int
    t_s: float
    """Seconds since this camera's first frame in the recording."""
    lens: Lens
    world_from_camera: Floats
    """4 x 4: the optical frame in a world whose z is up."""
    height_m: float | None
    """The camera above the ground under it, where that is known."""
    picture: Picture | None = None
    detections: Boxes | None = None
    """From an outside detector. Empty where it saw nothing; None where it did not look."""
    arrival: Arrival | None = None
    taken_s: float | None = None
    """Its date and time in POSIX seconds, where that is known."""
    map_from_world: Floats | None = field(default_factory=lambda: np.eye(4))
    """4 x 4: the world in the frame that zones are drawn in. None while that is unknown or stale."""
    masked: float = 0.0
    """The share of the image that has been filled in."""
    points: Floats | None = None
    """What a LiDAR saw of the camera's view, in the optical frame. `scans` has their form."""

    def compressed(self) -> "Frame":
        """The same frame without its pixels, for waiting in memory."""
        return replace(self, picture=self.picture.compressed()) if self.picture else self


@dataclass(frozen=True, slots=True)
class Label:
    """One object in one frame."""

    class_name: str
    xyxy: tuple[float, float, float, float]
    """Pixels in the image as recorded, clipped to it."""
    use: Literal["train", "ignore"]
    confidence: float
    """The chance that the box and its class are right."""
    track: int
    """Unique within the recording, and the same in each camera that sees the object."""
    xyz: Point
    """The ground under the object's centre, in the world."""
    depth_m: float
    """From the camera to the object's centre, along the optical axis."""
    speed_mps: float
    devices: tuple[str, ...] = ()
    """The devices that it carries, the surest first."""
    device_confidence: float = 0.0
    """The chance that it does carry the first device."""
    filled: bool = False
    """The proposer missed it in this frame, and the box comes from its track."""
    activity: str = ""
    """`standing`, `walking`, `running`, `cycling`, `driving` or `flying`; empty where it is not known."""
    heading_rad: float | None = None
    """The way that it goes, or last went, anticlockwise from the world's x. None until it has moved."""
    size_m: Point | None = None
    """Length, width and height: those of its class, scaled as its box and its distance say."""
    reviewed: bool = False
    """A person has confirmed it, or has made it an ignore region."""

    def on_track(self, track: int) -> "Label":
        """As `replace` would, in a fifth of its time. Every label passes through here."""
        values = [*_LABEL_VALUES(self)]
        values[_TRACK_FIELD] = track
        return Label(*values)


_LABEL_VALUES, _TRACK_FIELD = attrgetter(*Label.__match_args__), Label.__match_args__.index("track")


def as_boxes(labels: Sequence[Label]) -> Boxes:
    return Boxes(
        np.array([label.xyxy for label in labels], dtype=float).reshape(-1, 4),
        np.array([label.confidence for label in labels], dtype=float),
        np.array([label.class_name for label in labels], dtype=object),
    )


class Event(NamedTuple):
    """Something that a track has begun to do."""

    kind: EventKind
    track: int
    class_name: str
    xyz: Point
    zone: str = ""


@dataclass(frozen=True, slots=True)
class FinalFrame:
    """A frame whose labels will not change. It holds no hardware address."""

    frame: Frame
    labels: tuple[Label, ...]
    ranges: tuple[Range, ...]
    """The usable readings since the frame before, as measured."""
    unplaced: tuple[str, ...]
    """Devices heard lately that are on no label of this frame."""
    events: tuple[Event, ...] = ()
    veil: Veil | None = None
    """What is masked. That is a track of whoever is under it, so it is neither stored nor published."""


class RunState(IntEnum):
    RUNNING = 0
    FLUSHING = 1
    INTERRUPTED = 2
    COMPLETE = 3


class RunNotice(NamedTuple):
    """How the live labelling of one camera stands. `atia_msgs/Run` explains the fields."""

    recording: str
    camera: str
    source: str
    state: RunState
    last_index: int
    settings: Mapping[str, Any]
    problems: Mapping[str, int]
    offsets_m: Mapping[str, float]
