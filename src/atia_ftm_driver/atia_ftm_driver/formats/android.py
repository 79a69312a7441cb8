"""Tables of Android's RangingResults. Every app has its own headings, so they are read by their words."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from atia_core.errors import InputError
from atia_core.tables import LineError, Row, read_table
from atia_ftm_driver.formats.repeats import Repeats
from atia_ftm_driver.formats.result import CUT_SHORT, Result
from atia_ftm_driver.peers import MAC

COLUMNS = ("distance", "address")

# The first that fits a heading's words names its column.
_HEADINGS = {
    "truth": r"\b(true|real|actual|truth|ground|gt)\b",
    "deviation": r"\b(std|stddev|stdev|deviation|sd|sigma)\b",
    "mc": r"\b(802 ?11|11|is) ?mc\b|^mc$",
    "az": r"\b(802 ?11|11|is) ?az\b|^az$",
    "distance": r"\b(distance|dist|range)\b",
    "address": r"\b(mac|bssid)\b|^(ap|anchor|responder)( (id|name|address))?$",
    "time": r"^((ranging|rtt|boot|elapsed) )?(t|time|timestamp|time stamp)( since boot)?( \w{1,2}| \w+s)?$",
    "rssi": r"^(rssi|rss)\b",
    "status": r"^(ranging |result )?status( code)?$",
    "device": r"^(device|phone)( (id|name|model))?$",
}
_METRES = {"mm": 1e-3, "millimeters": 1e-3, "millimetres": 1e-3, "cm": 1e-2, "m": 1, "meters": 1, "metres": 1}
_NANOSECONDS = {
    "s": 1e9,
    "seconds": 1e9,
    "ms": 1e6,
    "millis": 1e6,
    "us": 1e3,
    "micros": 1e3,
    "ns": 1,
    "nanos": 1,
}
_THOUSANDS = re.compile(r"-?\d{1,3}[.,]\d{3}")
_TRUE = ("true", "1", "yes")

_FAILED = "the phone got no result; check that the anchor is in reach, and leave 200 ms between requests"
_NOT_CAPABLE = "the anchor is not an 802.11mc responder; turn its FTM responder on"
_ONE_SIDED = "neither 802.11mc nor 802.11az, so it is no true range; turn the anchor's FTM responder on"


def read_android(path: Path) -> Iterator[Result]:
    repeats = Repeats(trust_times=False)
    for row in read_table(path, COLUMNS, name_of=_column, quote_cells=False):
        try:
            yield repeats.screened(_result(path, row))
        except LineError as error:
            yield unreadable(error)


def unreadable(error: LineError) -> Result:
    return Result(failure=f"a line cannot be read; the first is {error}")


def _result(path: Path, row: Row) -> Result:
    result = Result(row.optional_text("address"), device=row.optional_text("device") or "phone")
    if result.peer and ":" in result.peer and not MAC.fullmatch(result.peer):
        raise row.error("`address` is only part of one")
    unit_ns = _NANOSECONDS.get(_unit(row.heading("time")))
    if (time := row.optional_number("time")) is not None:
        if not abs(time) < 1e19:
            raise row.error("`time` is not a time")
        if not unit_ns and not time.is_integer():  # So it is not Android's own, in milliseconds.
            raise InputError(f"{path}: the time's heading has no unit; end it with (ms) or (s)")
        result = result._replace(clock_ns=round(time * (unit_ns or 1e6)))
    status = (row.optional_text("status") or "0").lower()
    if status not in ("0", "0.0", "0,0", "ok", "success", "status_success"):
        return result.failed(_NOT_CAPABLE if status == "2" or "support" in status else _FAILED)
    is_mc, is_az = (row.optional_text(column) for column in ("mc", "az"))
    if is_mc and is_mc.lower() not in _TRUE and (is_az or "").lower() not in _TRUE:
        return result.failed(_ONE_SIDED)
    if (distance := row.optional_number("distance")) is None:
        return result.failed(_FAILED)
    if row.stops_short_at("distance") or row.stops_short_at("address"):
        return Result(failure=CUT_SHORT)
    unit_m = _METRES.get(_unit(row.heading("distance")))
    if not unit_m:
        raise InputError(f"{path}: the distance's heading has no unit; end it with (mm) or (m)")
    if unit_m == _METRES["mm"] and _THOUSANDS.fullmatch(row.text("distance")):
        raise InputError(f"{path}, line {row.line}: save millimetres without a thousands separator")
    return result._replace(
        peer=row.text("address"),
        range_m=distance * unit_m,
        rssi_dbm=row.optional_number("rssi"),
        std_m=(row.optional_number("deviation") or 0) * _METRES.get(_unit(row.heading("deviation")), unit_m),
    ).checked()


def _column(heading: str) -> str:
    return next((name for name, words in _HEADINGS.items() if re.search(words, _words(heading))), "")


def _unit(heading: str) -> str:
    return _words(heading).rpartition(" ")[2]


@lru_cache(maxsize=64)
def _words(heading: str) -> str:
    """`distanceStdDevMm` and `<Std dev(mm)>` both become words in lower case."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z0-9])", " ", heading)
    return " ".join(re.findall(r"[a-z0-9]+", spaced.lower()))
