"""The output of `iw dev INTERFACE measurement ftm_request FILE`."""

import errno
import math
import re

from atia_ftm_driver.formats.result import CUT_SHORT, NO_RESPONSE, REJECTED, Result

METRES_PER_PS = 299_792_458e-12 / 2  # Of a round trip.

SIGNATURE = re.compile(
    r"Peer measurements \(cookie|Peer \S+: status=|command failed: .*\(-\d+\)|^nl80211 not"
)

_PEER = re.compile(
    r"Peer (?P<address>(?:[0-9a-f]{2}:){5}[0-9a-f]{2}):(?: status=(?P<status>\d) \(\w+\))?"
    r"(?: @(?P<boot_ns>\d{1,19}))?(?: tsf=\d+)?(?: \(final\))?(?: - no data!| (?P<silent>no response!))?",
    re.IGNORECASE,
)
_FIELD = re.compile(r"(?P<name>[A-Z_]+): (?P<value>-?\d{1,20})")
_REASON = re.compile(r"FTM failed: \w+ \((\d)\).*")
_UNUSED = re.compile(r"|(?:[TR]X bitrate|LCI|civic location):.*")
_FRAME = re.compile(r"peer measurement complete$|Peer measurements \(cookie \d+\):$")
_COMMAND_FAILED = re.compile(r"command failed: .*\(-(\d{1,4})\)")

GARBLED = "a line is garbled"
_FAILED = "the measurement failed, and the card gives no reason"
_STATUSES = {
    1: REJECTED,
    2: "the measurement timed out; check that it is switched on, in reach and on that channel",
}
_REASONS = {
    1: NO_RESPONSE,
    2: REJECTED,
    3: "it is on another channel; correct its `cf`",
    4: "it is not capable of FTM; give hostapd `ftm_responder=1`, or flash the tag's firmware",
    5: "its timestamps are invalid; try `bw=20`",
    6: "it is busy; let fewer radios range it",
    7: "it asks for other parameters; try without `asap` and `ftms_per_burst`",
}
_ERRORS = {
    errno.EPERM: "iw is not permitted to measure; it needs CAP_NET_ADMIN: copy iw, run "
    "`sudo setcap cap_net_admin+ep COPY`, and give the copy as `program`",
    errno.EOPNOTSUPP: "FTM is not supported by this card or its firmware; only Intel's iwlwifi cards "
    "initiate, and some stopped with firmware 81, so try an older one",
    errno.ENODEV: "there is no such WiFi interface; `iw dev` lists them",
    errno.ENETDOWN: "the WiFi interface is down; run `sudo ip link set INTERFACE up`, and see `rfkill`",
    errno.EBUSY: "the card is busy; it takes one request at a time, so stop whatever else is ranging",
    errno.EINVAL: "the card refuses the request; check `cf`, `cf1` and `bw` against `iw list`",
}


class IwParser:
    """A result with no peer is a failure of the whole request, unless it is `GARBLED`."""

    def __init__(self) -> None:
        self._result: Result | None = None
        self._fields: dict[str, int] = {}
        self._in_data = False

    def feed(self, line: str) -> list[Result]:
        line = " ".join(line.split())
        if peer := _PEER.fullmatch(line):
            done, self._result = self._close(), _begun(peer)
            return done
        if _FRAME.search(line):
            return self._close()
        if failed := _COMMAND_FAILED.search(line):
            number = int(failed[1])
            return [*self._close(), Result(failure=_ERRORS.get(number, f"iw failed with error {number}"))]
        if line.startswith("nl80211 not"):
            return [Result(failure="this computer has no WiFi driver loaded; `iw dev` must list the card")]
        if self._result is None:
            return [Result(failure=GARBLED)] if line.startswith("RTT_AVG") else []
        if self._takes(self._result, line):
            return []
        # It may be what is left of the next peer's first line, so the fields that follow are nobody's.
        return self._break_off(GARBLED)

    def finish(self) -> list[Result]:
        return self._break_off(CUT_SHORT)

    def _break_off(self, cause: str) -> list[Result]:
        if self._result and not self._result.failure and _may_be_cut(self._fields):
            self._result = self._result.failed(cause)
        return self._close()

    def _takes(self, result: Result, line: str) -> bool:
        reason = _REASON.fullmatch(line)
        if (reason or line == "FTM") and not self._in_data:
            self._in_data = True
            if reason:
                self._result = result.failed(_REASONS.get(int(reason[1]), result.failure or _FAILED))
            return True
        if (field := _FIELD.fullmatch(line)) and field["name"] not in self._fields:
            self._fields[field["name"]] = int(field["value"])
            return True
        return bool(_UNUSED.fullmatch(line))

    def _close(self) -> list[Result]:
        result, fields = self._result, self._fields
        self._result, self._fields, self._in_data = None, {}, False
        if result is None:
            return []
        return [result if result.failure else _measured(result, fields)]


def _begun(peer: re.Match[str]) -> Result:
    status = int(peer["status"] or 0)
    failure = NO_RESPONSE if peer["silent"] else _STATUSES.get(status, _FAILED) if status else None
    return Result(peer["address"].lower(), clock_ns=int(peer["boot_ns"] or 0) or None, failure=failure)


def _may_be_cut(fields: dict[str, int]) -> bool:
    """Only a later line shows that a number has all its digits."""
    return not {"RTT_AVG", "DIST_AVG"} & set(list(fields)[:-1]) or next(reversed(fields)).endswith("VARIANCE")


def _measured(result: Result, fields: dict[str, int]) -> Result:
    for kind, unit_m in (("RTT", METRES_PER_PS), ("DIST", 1e-3)):
        if f"{kind}_AVG" in fields:
            return result._replace(
                range_m=_signed(fields[f"{kind}_AVG"], 64) * unit_m,
                rssi_dbm=_signed(fields.get("RSSI_AVG", 0), 32),
                std_m=math.sqrt(max(fields.get(f"{kind}_VARIANCE", 0), 0)) * unit_m,
            ).checked()
    return result.failed("a success without a round-trip time, which is no measurement")


def _signed(value: int, bits: int) -> int:
    return value - 2**bits if value >= 2 ** (bits - 1) else value
