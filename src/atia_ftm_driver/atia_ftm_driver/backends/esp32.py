"""An ESP32 that runs esp-idf's `wifi/ftm` example, and is typed at over its serial port."""

import time
from collections.abc import Iterator
from contextlib import closing
from threading import Event

from atia_core.errors import InputError
from atia_ftm_driver.backends.base import Measurement, Miss
from atia_ftm_driver.formats import esp32
from atia_ftm_driver.formats.result import GARBLED, Result
from atia_ftm_driver.roster import Roster
from atia_ftm_driver.rota import Rota
from atia_ftm_driver.serial_port import SerialPort
from atia_ftm_driver.settings import Esp32Settings

ANSWER_S = 1.5
TRIES = 3  # Opening its port restarts some boards, which then miss the first command.
SCAN_S = 15.0  # It takes 2 s on 2.4 GHz, and longer on a board that has 5 GHz too.
HUNG_S = 6.0  # The example itself gives up after 3.2 s, but older versions never do.
RESCAN_S = (5.0, 30.0)  # While a tag is missing: at first, and at most. Nobody is ranged during a scan.
IDLE_S = 0.2

_FAULTS = (esp32.RESTARTED, esp32.CANNOT_INITIATE, esp32.OTHER_FIRMWARE)


class Esp32:
    """It asks only for SSIDs that the last scan found.

    For any other, the board would spend 2 s on a scan of its own, and forget all those that it knew.
    """

    caveat: str | None = None

    def __init__(self, name: str, settings: Esp32Settings) -> None:
        self._settings = settings
        self._ssids = [peer.known_as for peer in settings.peers]
        self._roster = Roster.of_initiator(name, settings.peers, carried=bool(settings.anchors))
        self._rota = Rota(self._ssids)

    def measure(self, stop: Event) -> Iterator[Measurement | Miss]:
        with closing(SerialPort(self._settings.port, self._settings.baud, stop)) as port:
            found: set[str] = set()
            rescan_s = RESCAN_S[0]
            while not stop.is_set():
                before, found = found, self._scan(port, stop)
                rescan_s = min(2 * rescan_s, RESCAN_S[1]) if found == before else RESCAN_S[0]
                for ssid in self._ssids:
                    if ssid not in found and not stop.is_set():
                        yield self._roster.admit(Result(ssid, failure=esp32.NOT_FOUND), 0)
                yield from self._range_until_rescan(port, found, time.monotonic() + rescan_s, stop)
                stop.wait(0 if found else IDLE_S)

    def _range_until_rescan(
        self, port: SerialPort, found: set[str], rescan_at_s: float, stop: Event
    ) -> Iterator[Measurement | Miss]:
        while found and not stop.is_set():
            # A silent tag may have come back on another channel.
            if time.monotonic() > rescan_at_s and len(found - self._rota.silent()) < len(self._ssids):
                return
            turn = self._rota.take(1, among=found)
            if not turn:
                stop.wait(IDLE_S)
                continue
            result, stamp_ns = self._range(port, turn[0])
            if stop.is_set():
                return
            self._rota.note(turn[0], answered=bool(result and not result.failure))
            if not result or result.failure == esp32.LEFT_OVER:
                _restart(port)  # Or else its result might come in the next tag's turn.
                raise InputError("a measurement hung, so the board is restarted; update its esp-idf")
            if result.failure in _FAULTS:
                raise InputError(result.failure)
            yield self._roster.admit(result, stamp_ns)
            if result.failure == esp32.NOT_FOUND:
                return

    def _range(self, port: SerialPort, ssid: str) -> tuple[Result | None, int]:
        parser, typed_ns = esp32.Esp32Parser(asked=ssid), time.monotonic_ns()
        port.type(esp32.ftm_command(ssid, self._settings.frames) + "\r")
        for line in port.lines(HUNG_S):
            for result in parser.feed(line):
                elapsed_ns, board_ms = time.monotonic_ns() - typed_ns, esp32.read_line(line).board_ms
                age_ns = board_ms * 10**6 - result.clock_ns if board_ms and result.clock_ns else -1
                stamp_ns = time.time_ns() - (age_ns if 0 <= age_ns <= elapsed_ns else elapsed_ns // 2)
                # With another SSID in its echo, the command was garbled on its way to the board or back.
                is_ours = result.peer == ssid or result.failure
                return (result if is_ours else result.failed(GARBLED))._replace(peer=ssid), stamp_ns
        return None, 0

    def _scan(self, port: SerialPort, stop: Event) -> set[str]:
        """The board runs one command at a time, so after this no earlier one can still give a result."""
        found = set()
        if any(_starts_scan(port) for _ in range(TRIES)):
            for _, text in map(esp32.read_line, port.lines(SCAN_S)):
                if (ssid := esp32.scanned_ssid(text)) and ssid in self._ssids:
                    found.add(ssid)
                if text in ("sta scan done", "No matching AP found", "Failed to perform scan"):
                    return found
        if stop.is_set():
            return set()
        _restart(port)
        raise InputError(
            "the board does not answer, so it is restarted; check that it runs esp-idf's example `wifi/ftm`, "
            "with its console on this port and at this speed"
        )


def _starts_scan(port: SerialPort) -> bool:
    port.type("\rscan\r")  # The first return ends whatever has been typed before.
    return any(esp32.read_line(line).text == "sta start to scan" for line in port.lines(ANSWER_S))


def _restart(port: SerialPort) -> None:
    port.type("\rrestart\r")
    port.pulse_reset()
