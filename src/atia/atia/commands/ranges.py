"""`atia ranges`."""

import time
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from pydantic import TypeAdapter, ValidationError

from atia.config import Config, load_config
from atia.live_ranges import Session, run_radios
from atia.log_reading import read_log
from atia_core.errors import InputError
from atia_core.pseudonyms import Pseudonyms
from atia_core.rig import load_rig
from atia_ftm_driver.endpoints import read_endpoint
from atia_ftm_driver.formats.packets import read_key
from atia_ftm_driver.forwarder import Forwarder
from atia_ftm_driver.logs import LogTimes, recognise
from atia_ftm_driver.peers import Peer, Peers, read_peers
from atia_ftm_driver.radio import make_backend
from atia_ftm_driver.roster import Roster
from atia_ftm_driver.settings import RadioSettings

_SOURCES = {"iw": "interface", "esp32": "port", "dwm1001": "port", "udp": "listen"}
_LATEST_S = 4e9


def _option(metavar: str, meaning: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=meaning, show_default=False)


def ranges(
    log: Annotated[Path | None, typer.Argument(help="A saved log to read, in place of live radios.")] = None,
    out: Annotated[Path | None, _option("FILE", "Write the ranges as a recording's ranges.csv.")] = None,
    config: Annotated[Path | None, _option("FILE", "Run the `radios` of this configuration.")] = None,
    iw: Annotated[str | None, _option("INTERFACE", "Range with this Intel WiFi card.")] = None,
    esp32: Annotated[str | None, _option("PORT", "Range with the ESP32 on this serial port.")] = None,
    dwm1001: Annotated[str | None, _option("PORT", "Range with the DWM1001 on this serial port.")] = None,
    udp: Annotated[str | None, _option("[HOST:]PORT", "Listen for the ranges that others send.")] = None,
    device: Annotated[
        list[str] | None, _option("[NAME=]ID", "A device, by its address, SSID or ID. Give it once for each.")
    ] = None,
    anchor: Annotated[
        list[str] | None, _option("[NAME=]ID", "The same for a fixed anchor, where the radio is carried.")
    ] = None,
    name: Annotated[str | None, _option("NAME", "What the radio itself is called.", "--name")] = None,
    carried: Annotated[bool, typer.Option("--carried", help="The log's radio was the device.")] = False,
    send: Annotated[str | None, _option("HOST:PORT", "Forward the ranges to a radio of kind `udp`.")] = None,
    shared_key_file: Annotated[Path | None, _option("FILE", "The key for --send and --udp.")] = None,
    seconds: Annotated[float | None, _option("NUMBER", "Stop after so long.")] = None,
    zero: Annotated[
        str | None,
        _option(
            "WHEN", "What t = 0 is: `enter`, a Unix time or a date and time. In a log, seconds by its clock."
        ),
    ] = None,
    period: Annotated[float | None, _option("SECONDS", "Between results, in a log without times.")] = None,
    rig: Annotated[Path | None, _option("FILE", "The rig file, for a simulated radio.")] = None,
) -> None:
    """Read radios, or a log that one of them left.

    \b
      atia ranges --esp32 /dev/ttyUSB0 --device tag01 --device ann=tag02
      atia ranges --config robot.yaml --out walk/ranges.csv --zero enter
      atia ranges phone_log.csv --out ranges.csv
    """
    chosen = {
        kind: source for kind, source in zip(_SOURCES, (iw, esp32, dwm1001, udp), strict=True) if source
    }
    if len(chosen) + bool(log) > 1:
        raise InputError("Give one log or one radio. Several radios run together from --config.")
    for flag, value in (("--seconds", seconds), ("--period", period)):
        if value is not None and not 0 < value < _LATEST_S:
            raise InputError(f"{flag} must be above 0.")
    configuration = load_config(config)
    devices, anchors = _peers("--device", device), _peers("--anchor", anchor)
    conceal = Pseudonyms.load(configuration.key_file).conceal

    if log:
        _refuse("a log", send=send, seconds=seconds, shared_key_file=shared_key_file, rig=rig)
        kind = recognise(log)
        if not kind.names_both_ends and devices and (anchors or carried):
            raise InputError("This log names one end of each range. List its devices, or else its anchors.")
        roster = Roster(name or kind.name, devices, anchors, carried=carried or bool(anchors))
        times = LogTimes(kind, period, _seconds_ns(zero) if zero else None)
        read_log(log, kind, roster, times, conceal, out)
        return

    _refuse("live radios", period=period, carried=carried)
    if chosen:
        radios = _typed_radio(*chosen.popitem(), name, device, anchor, shared_key_file)
    else:
        radios = _configured_radios(configuration)
        _refuse("--config, whose radios have their own", device=device, anchor=anchor, name=name)
    start_ns, mounts = time.time_ns(), load_rig(rig)
    backends = {name: make_backend(name, radio, mounts, start_ns) for name, radio in radios.items()}
    forwarder = _forwarder(send, shared_key_file) if send else None
    run_radios(backends, Session(conceal, out, forwarder, seconds, _live_zero(zero) if zero else start_ns))


def _refuse(purpose: str, **options: object) -> None:
    for option, value in options.items():
        if value:
            raise InputError(f"--{option.replace('_', '-')} does not go with {purpose}.")


def _cause(error: ValidationError) -> str:
    return error.errors()[0]["msg"].removeprefix("Value error, ")


def _peers(flag: str, entries: list[str] | None) -> list[Peer]:
    try:
        return read_peers(TypeAdapter(Peers).validate_python(entries))
    except ValidationError as error:
        raise InputError(f"{flag}: {_cause(error)}.") from None


def _typed_radio(
    kind: str,
    source: str,
    name: str | None,
    devices: list[str] | None,
    anchors: list[str] | None,
    key: Path | None,
) -> dict[str, RadioSettings]:
    if not devices and (not anchors or kind == "udp"):
        raise InputError("Atia ranges only the devices that you list. Give --device for each.")
    typed = {"kind": kind, _SOURCES[kind]: source, "devices": devices, "anchors": anchors}
    try:
        radio: RadioSettings = TypeAdapter(RadioSettings).validate_python(
            typed | ({"shared_key_file": key} if kind == "udp" else {})
        )
    except ValidationError as error:
        raise InputError(f"--{kind}: {_cause(error)}.") from None
    return {name or kind: radio}


def _configured_radios(configuration: Config) -> dict[str, RadioSettings]:
    if not configuration.radios:
        flags = ", ".join(f"--{kind}" for kind in _SOURCES)
        raise InputError(f"Give a log, a --config that has `radios`, or one of {flags}.")
    return configuration.radios


def _forwarder(receiver: str, key_file: Path | None) -> Forwarder:
    try:
        return Forwarder(read_endpoint(receiver), read_key(key_file) if key_file else None)
    except ValueError as error:
        raise InputError(f"--send: {error}.") from None


def _live_zero(typed: str) -> int | Literal["enter"]:
    if typed.lower() == "enter":
        return "enter"
    try:
        zero_ns = round(datetime.fromisoformat(typed).timestamp() * 1e9)
    except ValueError:
        zero_ns = _seconds_ns(typed)
    if abs(zero_ns - time.time_ns()) > 86_400e9:
        raise InputError("--zero is over a day from now. Give `enter`, a Unix time, or a date and time.")
    return zero_ns


def _seconds_ns(typed: str) -> int:
    try:
        if abs(float(typed)) < _LATEST_S:
            return round(float(typed) * 1e9)
    except ValueError:
        pass
    raise InputError("--zero takes seconds, or for live radios `enter` or a time like 2025-06-01T14:30:00.")
