"""The settings of the radios."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from atia_core.error_models import ErrorModelName
from atia_core.frame_names import RosName
from atia_core.settings import FilePath, Settings
from atia_ftm_driver.endpoints import read_endpoint
from atia_ftm_driver.iw_requests import address_of, request_line
from atia_ftm_driver.peers import UWB_ID, Peer, Peers, read_peers

LONGEST_SSID = 32


class InitiatorSettings(Settings):
    """A radio on this computer, which measures to the peers that it is given."""

    kind: str
    devices: Peers = ()
    """The carried responders, as `NAME: ID` or just `ID`. The radio is the anchor, under its own name."""
    anchors: Peers = ()
    """In place of `devices`: the fixed responders. The radio is then the carried device."""

    @property
    def peers(self) -> list[Peer]:
        return read_peers(self.devices or self.anchors)

    @model_validator(mode="after")
    def _lists_its_peers(self) -> Self:
        if bool(self.devices) == bool(self.anchors):
            raise ValueError("list either the `devices` that it ranges or, if it is carried, the `anchors`")
        return self


class IwSettings(InitiatorSettings):
    kind: Literal["iw"]
    """An Intel WiFi card, through `iw`. An ID is a hardware address, with any options of its own after it."""
    interface: str = Field(pattern=r"^\w[\w.@-]*$")
    """As `iw dev` names it."""
    options: str = "bw=20 cf=2412"
    """For every peer, in iw's words: bw, cf, cf1, ftms_per_burst, retries, burst_duration and asap."""
    program: FilePath | None = None
    """A copy of iw that has CAP_NET_ADMIN. By default, the system's iw."""
    rate_hz: float = Field(10.0, gt=0, le=100)
    """The most requests a second. Each is for up to five peers."""

    @model_validator(mode="after")
    def _makes_valid_requests(self) -> Self:
        for peer in self.peers:
            request_line(peer, self.options)
        if len(set(map(address_of, self.peers))) < len(self.peers):
            raise ValueError("an address is listed twice; keep one")
        return self


class SerialSettings(InitiatorSettings):
    port: FilePath
    """The serial port. A name in /dev/serial/by-id stays the same when the radio is plugged in again."""
    baud: int = Field(115_200, ge=1200, le=4_000_000)
    """Its speed."""


class Esp32Settings(SerialSettings):
    kind: Literal["esp32"]
    """An ESP32 that runs esp-idf's example `wifi/ftm`. An ID is an SSID."""
    frames: int = 16
    """In each measurement: 8, 16, 24, 32 or 64. Sixteen take 0.34 s, and thirty-two 1.5 s."""

    @field_validator("frames")
    @classmethod
    def _is_offered(cls, frames: int) -> int:
        if frames not in (8, 16, 24, 32, 64):
            raise ValueError("the board takes 8, 16, 24, 32 or 64")
        return frames

    @model_validator(mode="after")
    def _can_be_typed(self) -> Self:
        for peer in self.peers:
            if not peer.known_as.isascii() or len(peer.known_as) > LONGEST_SSID:
                raise ValueError(f"the SSID of {peer.label} must be up to {LONGEST_SSID} ASCII characters")
        return self


class Dwm1001Settings(SerialSettings):
    kind: Literal["dwm1001"]
    """A Qorvo DWM1001 in tag mode. An ID is the four hexadecimal digits of a module in anchor mode."""

    @model_validator(mode="after")
    def _has_short_ids(self) -> Self:
        for peer in self.peers:
            if not UWB_ID.fullmatch(peer.known_as):
                raise ValueError(f"{peer.label} needs its module's four hexadecimal digits, such as 0A1F")
        return self


class UdpSettings(Settings):
    kind: Literal["udp"]
    """Ranges that phones and other computers send as JSON."""
    listen: str = "127.0.0.1:5750"
    """`HOST:PORT`. Any address but loopback needs `shared_key_file`; 0.0.0.0 is all of this computer's."""
    shared_key_file: FilePath | None = None
    """A file that the senders have too. With it, unsigned and replayed packets are refused."""
    devices: Peers
    """Those whose ranges are taken, as `NAME: ID` or just `ID`. An ID is what the packets call the device."""
    anchors: Peers = ()
    """The same for anchors. Without it, any anchor is taken, under the name that the packets give it."""

    @field_validator("listen", mode="before")
    @classmethod
    def _may_be_a_bare_port(cls, listen: object) -> str:
        return str(listen)

    @model_validator(mode="after")
    def _is_guarded(self) -> Self:
        if not read_endpoint(self.listen).is_loopback and not self.shared_key_file:
            raise ValueError("beyond loopback anyone could send ranges, so it needs a shared key file")
        if not self.devices:
            raise ValueError("list the `devices` whose ranges are taken")
        return self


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
    """An error model: `field`, `paper`, `s0` to `s3`, or a YAML file that `atia plan --fit` wrote."""
    seed: int = Field(0, ge=0, le=2**31)
    """The same seed gives the same walks and errors."""


RadioSettings = Annotated[
    IwSettings | Esp32Settings | Dwm1001Settings | UdpSettings | ReplaySettings | SimulationSettings,
    Field(discriminator="kind"),
]


class RangingNodeSettings(Settings):
    radios: dict[RosName, RadioSettings] = Field(default_factory=dict)
    """By a name of your choice."""
    rig: FilePath | None = None
    """The rig file, which names the anchors' frames."""
    start_time_s: float | None = Field(None, ge=0, le=1e10)
    """When a log's time 0 is, by the system's clock. By default, when the node starts."""
