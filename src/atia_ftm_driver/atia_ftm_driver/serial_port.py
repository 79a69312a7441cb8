"""A serial port as lines of text, whose faults name their fix."""

import errno
import re
import termios
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event

import serial

from atia_core.errors import InputError

POLL_S = 0.05
LONGEST_LINE = 1024  # Beyond any radio's. At the wrong speed, no line ever ends.
RESET_PULSE_S = 0.1

_IN_USE = "is in use; close the other program, such as a serial monitor"
_OPENING_FAULTS = {
    errno.ENOENT: "does not exist; plug the radio in, and look for its name in /dev/serial/by-id",
    errno.EACCES: "may not be opened; run `sudo usermod -aG dialout $USER`, and log in again",
    errno.EBUSY: _IN_USE,
    errno.EAGAIN: _IN_USE,
}


class SerialPort:
    def __init__(self, path: Path, baud: int, stop: Event) -> None:
        self._path, self._stop = path, stop
        self._lines: deque[str] = deque()
        self._unfinished = b""
        try:
            self._port = serial.Serial(str(path), baud, timeout=POLL_S, write_timeout=1, exclusive=True)
        except (OSError, termios.error, ValueError) as error:
            cause = _OPENING_FAULTS.get(
                error.args[0], "is not a serial port of that speed; see /dev/serial/by-id"
            )
            raise InputError(f"{path} {cause}") from None

    def close(self) -> None:
        self._port.close()

    def type(self, text: str) -> None:
        with self._noticing_loss():
            self._port.write(text.encode())

    def lines(self, for_s: float) -> Iterator[str]:
        """Each as it comes, until the time is up or the radio is stopped. Those not taken stay."""
        deadline_s = time.monotonic() + for_s
        while time.monotonic() < deadline_s and not self._stop.is_set():
            if self._lines:
                yield self._lines.popleft()
                continue
            with self._noticing_loss():
                received = self._port.read(self._port.in_waiting or 1)
            *whole, rest = re.split(rb"[\r\n]", self._unfinished + received)
            self._unfinished = rest[:LONGEST_LINE]
            self._lines.extend(line.decode(errors="replace") for line in whole if line)

    def pulse_reset(self) -> None:
        """ESP32 boards wire RTS to their reset. A port may have no such line, or vanish with the reset."""
        with suppress(OSError):
            self._port.dtr, self._port.rts = False, True
            time.sleep(RESET_PULSE_S)
            self._port.rts = False

    @contextmanager
    def _noticing_loss(self) -> Iterator[None]:
        try:
            yield
        except OSError:
            raise InputError(f"{self._path} has gone; plug the radio in again, and check its cable") from None
