"""A DWM1001 in tag mode, which streams its ranges to the modules in anchor mode around it."""

import re
import time
from collections.abc import Iterator
from contextlib import closing
from threading import Event

from atia_core.errors import InputError
from atia_ftm_driver.backends.base import Listening, Report
from atia_ftm_driver.formats.dwm1001 import Dwm1001Parser
from atia_ftm_driver.roster import Roster
from atia_ftm_driver.serial_port import SerialPort
from atia_ftm_driver.settings import Dwm1001Settings

LISTEN_S = 1.0
QUIET_SPELLS = 15  # A tag that believes it stands still reports every 10 s.
KEY_GAP_S = 0.02  # Bytes that come within a millisecond are taken for one binary request.
SHELL_S = 0.7
BOOT_S = 1.5

_OTHER_MODE = re.compile(r"\bmode: (?!tn)\w+ \(")
_SILENT = "no module answers; check that they are on, in anchor mode and in one network, with one initiator"


class Dwm1001:
    caveat: str | None = None

    def __init__(self, name: str, settings: Dwm1001Settings) -> None:
        self._settings = settings
        self._roster = Roster.of_initiator(name, settings.peers, carried=bool(settings.anchors))

    def measure(self, stop: Event) -> Iterator[Report]:
        parser = Dwm1001Parser()
        with closing(SerialPort(self._settings.port, self._settings.baud, stop)) as port:
            patience = 1  # The stream may be on already.
            while not stop.is_set():
                patience -= 1
                for line in port.lines(LISTEN_S):
                    for result in parser.feed(line):
                        patience = QUIET_SPELLS if result.peer else patience
                        yield self._roster.admit(result, time.time_ns())
                if patience <= 0:
                    _start_stream(port, stop)
                    patience = QUIET_SPELLS
                yield Listening(_SILENT)


def _start_stream(port: SerialPort, stop: Event) -> None:
    """`lec` toggles the stream, and so may a bare return, which repeats the last command.

    A stream that is on is silent too while no module is in reach. Only after a reset is it known to be off.
    """
    _open_shell(port, stop)
    _type_slowly(port, "reset\r", stop)
    stop.wait(BOOT_S)
    _open_shell(port, stop)
    _type_slowly(port, "lec\r", stop)


def _open_shell(port: SerialPort, stop: Event) -> None:
    _type_slowly(port, "\r\r\r", stop)  # Two open it, and one more wakes a module that sleeps.
    stop.wait(SHELL_S)
    _type_slowly(port, "si\r", stop)
    has_prompt = False
    for line in port.lines(SHELL_S):
        has_prompt |= "dwm>" in line
        if _OTHER_MODE.search(line):
            raise InputError("the module is not in tag mode, so it gives no ranges; type `nmt` in its shell")
    if not has_prompt and not stop.is_set():
        raise InputError(
            "the module's shell does not open; check the port, and that it has the PANS firmware"
        )


def _type_slowly(port: SerialPort, text: str, stop: Event) -> None:
    for key in text:
        if stop.wait(KEY_GAP_S):
            return
        port.type(key)
