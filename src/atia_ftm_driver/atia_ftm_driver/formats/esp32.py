"""The console of esp-idf's `wifi/ftm` example, and the output of Arduino's FTM_Initiator sketch."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from atia_ftm_driver.formats.result import CUT_SHORT, GARBLED, NO_RESPONSE, REJECTED, Result

METRES_PER_NS = 0.15  # Of a round trip, as the firmware has it.
SHORTEST_SESSION_MS = 25  # Eight frames take longer. A result that comes sooner was measured before.

SIGNATURE = re.compile(r"ftm_station:|wifi:.*FTM|^ftm> |FTM Estimate:|FTM Error:|Initiating FTM session")

NOT_FOUND = "a scan does not find it; check that it is switched on and in reach, and its SSID"
RESTARTED = "the board has restarted; if it does so often, give it a stronger supply or a shorter cable"
LEFT_OVER = "the board gave the result of an earlier measurement"
CANNOT_INITIATE = (
    "FTM initiator mode is not supported by this board; some ESP32-C6 cannot initiate, so use an S2, S3 or C3"
)
OTHER_FIRMWARE = "the board does not take the FTM commands; flash esp-idf's example `wifi/ftm`"
_NOTHING_VALID = "no valid measurement; move it nearer, or into the line of sight"
_FAILED = "the measurement failed"

_STATUSES = {
    "UNSUPPORTED": "FTM is not supported by it; flash the tag's firmware, or turn its responder on",
    "CONF_REJECTED": REJECTED,
    "NO_RESPONSE": NO_RESPONSE,
    "FAIL": _FAILED,
    "NO_VALID_MSMT": _NOTHING_VALID,
    "USER_TERM": "the measurement was ended early",
}
_STATUS_NAMES = {str(number): name for number, name in enumerate(_STATUSES, start=1)}
_REFUSALS = {
    "No matching AP found": NOT_FOUND,
    "FTM Initiator mode not supported": CANNOT_INITIATE,
    "Unrecognized command": OTHER_FIRMWARE,
    "Invalid Frame Count": "the board refuses that number of frames; set `frames: 16`",
    "Provide SSID of the AP": "the command names no responder; add `-s SSID`",
}
_LAST_WORDS = {
    "FTM procedure failed": _FAILED,
    "FTM procedure timed out": "the measurement timed out; check that it is in reach",
    "Failed to start FTM session": "the board could not start the measurement",
}

_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08]")
_PREFIX = re.compile(r"(?:\[[\d:. -]+\] ?|[\d:.]+ -> )?(?:ftm> ?)*(?:[EWI] \((?P<ms>\d{1,10})\) \w+: ?)?")
_COMMAND = re.compile(r"ftm(?: .*)?")
_SSID = re.compile(r' (?:-s ?|--ssid[= ])(?:"(?P<quoted>(?:[^"\\]|\\.)*)"|(?P<plain>(?:[^ \\]|\\.)+))')
_REQUEST = re.compile(r"Requesting FTM session|Starting FTM Initiator")
_START = re.compile(r"Starting FTM session")
_ADDRESS = re.compile(r"(?:[0-9a-f]{2}:){5}[0-9a-f]{2}")
_DELAY = re.compile(r" in (\d{1,4})\.(\d{1,3}) Sec$")  # Some versions print 0.097 as 0.97.
_RSSI = re.compile(r"Avg RSSI: (-?\d{1,3})$")
_ESTIMATES = (
    re.compile(
        r"Estimated RTT - (?P<ns>-?\d{1,10}) nSec, Estimated Distance - (?P<m>-?\d{1,9}\.\d\d) meters"
    ),
    re.compile(r"FTM Estimate: Distance: (?P<m>-?\d{1,9}\.\d\d) m, Return Time: (?P<ns>-?\d{1,10}) ns"),
)
_STATUS = re.compile(r"FTM procedure with Peer.* failed! \(Status - (\d)\)|FTM Error: (.*)")
_FOUND = re.compile(r"\[(.*)\]\[rssi=-?\d+\](?:\[FTM Responder\])?")
_BOOT = re.compile(r"ESP-ROM:|rst:0x|Guru Meditation|Brownout detector")


class Line(NamedTuple):
    board_ms: int | None
    text: str


def read_line(line: str) -> Line:
    """Without its colours, the prompt, a terminal's time and the logger's prefix."""
    line = _ESCAPES.sub("", line).strip()
    prefix = _PREFIX.match(line)
    assert prefix  # All of it is optional.
    return Line(int(prefix["ms"]) if prefix["ms"] else None, line[prefix.end() :])


def ftm_command(ssid: str, frames: int) -> str:
    escaped = re.sub(r'(["\\])', r"\\\1", ssid)
    return f'ftm -I -c {frames} -s "{escaped}"'


def scanned_ssid(text: str) -> str | None:
    found = _FOUND.fullmatch(text)
    return found[1] if found else None


def _address_in(text: str) -> str | None:
    address = _ADDRESS.search(text)
    return address[0] if address else None


@dataclass
class _Session:
    peer: str | None = None
    awaited: bool = False
    """Its command has been typed, and the board has not yet taken it up."""
    on_air: bool = False
    start_ms: int | None = None
    end_ms: int | None = None
    summed_up: bool = False
    rssi_dbm: float | None = None
    hint: str | None = None


class Esp32Parser:
    """A result line names no peer, so it takes that of the session under way, and no later session does.

    `asked` is the SSID in a command that has just been typed, which the board need not echo.
    """

    def __init__(self, asked: str | None = None) -> None:
        self._session = _Session(asked, awaited=True) if asked else None

    def feed(self, line: str) -> list[Result]:
        board_ms, text = read_line(line)
        if _COMMAND.fullmatch(text):
            return self._on_command(text)
        if text.startswith("Starting FTM with") and not self._session:  # The first version names its peer so.
            self._session = _Session(_address_in(text), awaited=True)
        if _REQUEST.match(text):
            done = [] if self._session and self._session.awaited else self.finish()
            self._session = _Session(self._session.peer if self._session else None, start_ms=board_ms)
            return done
        if _BOOT.search(text):
            return self._fail(RESTARTED) if self._session else []
        for words, cause in _REFUSALS.items():
            if text.startswith(words):
                return self._fail(cause)
        if self._session and self._session.awaited and not _START.match(text):
            return []  # It belongs to an earlier command.
        return self._on_progress(board_ms, text) or self._on_outcome(board_ms, text)

    def finish(self) -> list[Result]:
        return self._fail(CUT_SHORT) if self._session and not self._session.awaited else []

    def _on_command(self, text: str) -> list[Result]:
        done = self.finish()
        ssid = _SSID.search(text)
        peer = re.sub(r"\\(.)", r"\1", ssid["quoted"] or ssid["plain"] or "") if ssid else None
        self._session = _Session(peer, awaited=True)
        return done

    def _on_progress(self, board_ms: int | None, text: str) -> list[Result]:
        if not _START.match(text) and not text.startswith(("FTM session ends", "FTM Report", "No valid FTM")):
            return []
        session, done = self._session or _Session(), []
        if _START.match(text):
            if session.on_air:  # The last session's result and this one's request are lost.
                session, done = _Session(), self._fail(GARBLED)
            session.peer, session.awaited, session.on_air = session.peer or _address_in(text), False, True
            delay = _DELAY.search(text)
            if board_ms is not None:
                session.start_ms = board_ms + (1000 * int(delay[1]) + int(delay[2]) if delay else 0)
        elif text.startswith("No valid FTM"):
            session.hint = _NOTHING_VALID
        else:
            session.end_ms = session.end_ms or board_ms  # Printing a report takes another third of a second.
            session.summed_up |= text.startswith("FTM session ends")
            if rssi := _RSSI.search(text):
                session.rssi_dbm = int(rssi[1])
        self._session = session
        return done

    def _on_outcome(self, board_ms: int | None, text: str) -> list[Result]:
        if estimate := _ESTIMATES[0].fullmatch(text) or _ESTIMATES[1].fullmatch(text):
            return self._estimated(board_ms, float(estimate["m"]), int(estimate["ns"]))
        if status := _STATUS.fullmatch(text):
            cause = _STATUSES.get(_STATUS_NAMES.get(status[1], status[2]), _FAILED)
            return self._fail(cause, _address_in(text))
        if "Estimate" in text or text.endswith(" meters"):
            return self._fail(GARBLED)
        causes = (cause for words, cause in _LAST_WORDS.items() if text.startswith(words))
        cause_given = next(causes, None)
        return self._fail(cause_given) if cause_given and self._session else []

    def _estimated(self, board_ms: int | None, range_m: float, round_trip_ns: int) -> list[Result]:
        # The line gives the range twice, to within a nanosecond, which shows up a lost or changed digit.
        if abs(range_m - round_trip_ns * METRES_PER_NS) > 1.5 * METRES_PER_NS + abs(range_m) / 500:
            return self._fail(GARBLED)
        session = self._session or _Session()
        end_ms = session.end_ms or board_ms
        middle_ns = None
        if end_ms is not None:
            start_ms = end_ms if session.start_ms is None else session.start_ms
            if session.start_ms and not session.summed_up and end_ms - start_ms < SHORTEST_SESSION_MS:
                return self._fail(LEFT_OVER)
            middle_ns = (min(start_ms, end_ms) + end_ms) * 500_000
        self._session = None
        range_m = range_m if round_trip_ns else 0.0
        return [Result(session.peer, range_m, session.rssi_dbm, clock_ns=middle_ns).checked()]

    def _fail(self, cause: str, address: str | None = None) -> list[Result]:
        session, self._session = self._session or _Session(), None
        clock_ns = None if session.start_ms is None else session.start_ms * 10**6
        cause = (session.hint or cause) if cause == _FAILED else cause
        return [Result(session.peer or address, clock_ns=clock_ns, failure=cause)]
