"""The JSON that senders put in UDP packets, and its signature. docs/radios.md describes both."""

import hmac
import re
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from atia_core.errors import InputError
from atia_ftm_driver.formats.repeats import Repeats
from atia_ftm_driver.formats.result import Result

LARGEST_PACKET = 65_535
SHORTEST_KEY = 32

SIGNATURE = re.compile(r'^(?:[0-9a-f]{64} )?\{.*"ranges"')

_SIGNED = re.compile(rb"([0-9a-fA-F]{64}) (.*)", re.DOTALL)
_Name = Annotated[str, Field(min_length=1, max_length=100)]
_Milliseconds = Annotated[float, Field(ge=-1e13, le=1e13)]


class _Json(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, strict=True)


class Reading(_Json):
    anchor: _Name
    device: _Name
    range_m: float
    t_ms: _Milliseconds | None = None
    rssi_dbm: float | None = None
    std_m: float | None = None

    def result(self) -> Result:
        clock_ns = None if self.t_ms is None else round(self.t_ms * 1e6)
        return Result(self.anchor, self.range_m, self.rssi_dbm, self.std_m, clock_ns, self.device).checked()


class Packet(_Json):
    sender: _Name | None = None
    seq: int | None = None
    ticket: str | None = None
    sent_ms: _Milliseconds | None = None
    ranges: list[Reading]


class Answer(_Json):
    sender: str
    seq: int
    ticket: str


class PacketError(Exception):
    """Its message is the cause and the fix, and quotes nothing."""


def read_key(path: Path) -> bytes:
    remedy = "make one with `openssl rand -hex 32`, and copy it to both computers"
    try:
        key = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise InputError(f"the shared key cannot be read; {path}: {error.strerror}; {remedy}") from None
    if len(key) < SHORTEST_KEY or not key.isascii():
        raise InputError(f"the shared key is not {SHORTEST_KEY} or more ASCII characters; {path}: {remedy}")
    return key.encode()


def sealed(message: BaseModel, key: bytes | None) -> bytes:
    body = message.model_dump_json(exclude_none=True).encode()
    return _signature(body, key) + b" " + body if key else body


def opened(datagram: bytes, key: bytes | None) -> bytes:
    """Its JSON. Without a key, a signature is passed over."""
    signed = _SIGNED.fullmatch(datagram)
    if key and not signed:
        raise PacketError("a packet is not signed; give its sender the shared key")
    if key and signed and not hmac.compare_digest(signed[1].lower(), _signature(signed[2], key)):
        raise PacketError("a packet's signature is wrong; give its sender the same key")
    return signed[2] if signed else datagram


def parse_packet(body: bytes) -> Packet:
    try:
        return Packet.model_validate_json(body)
    except ValidationError as error:
        fault = error.errors()[0]
        subject = f"`{fault['loc'][-1]}`" if fault["loc"] else "its JSON"
        state = "missing" if fault["type"] == "missing" else "not valid"
        raise PacketError(f"a packet is malformed; {subject} is {state}, see docs/radios.md") from None


def _signature(body: bytes, key: bytes) -> bytes:
    return hmac.digest(key, body, "sha256").hex().encode()


class PacketLogParser:
    """For a file with one packet on each line."""

    def __init__(self) -> None:
        self.sender: str | None = None
        """Of the latest packet, whose clock its times are by."""
        self._repeats = Repeats(trust_times=True)

    def feed(self, line: str) -> list[Result]:
        if not line.strip():
            return []
        try:
            packet = parse_packet(opened(line.strip().encode(), None))
        except PacketError as error:
            return [Result(failure=str(error))]
        self.sender = packet.sender
        return [self._repeats.screened(reading.result()) for reading in packet.ranges]

    def finish(self) -> list[Result]:
        return []
