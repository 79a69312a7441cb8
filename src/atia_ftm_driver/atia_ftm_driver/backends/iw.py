"""Linux's FTM, through one run of `iw` for each request."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from threading import Event

from atia_core.errors import InputError
from atia_ftm_driver.backends.base import Measurement, Miss
from atia_ftm_driver.formats.iw import GARBLED, IwParser
from atia_ftm_driver.formats.result import Result
from atia_ftm_driver.iw_requests import address_of, request_line
from atia_ftm_driver.roster import Roster
from atia_ftm_driver.rota import Rota
from atia_ftm_driver.settings import IwSettings

PEERS_PER_REQUEST = 5  # iwlwifi's limit.
TIMEOUT_MS = 2000  # iw's help says seconds, but the kernel reads milliseconds.
HUNG_S = 4.0  # iw waits for ever if the card never reports that it has finished.
POLL_S = 0.1


class Iw:
    caveat: str | None = None

    def __init__(self, name: str, settings: IwSettings) -> None:
        self._settings = settings
        self._requests = {address_of(peer): request_line(peer, settings.options) for peer in settings.peers}
        peers = [peer._replace(known_as=address_of(peer)) for peer in settings.peers]
        self._roster = Roster.of_initiator(name, peers, carried=bool(settings.anchors))
        self._rota = Rota(self._requests)

    def measure(self, stop: Event) -> Iterator[Measurement | Miss]:
        while not stop.is_set():
            next_s = time.monotonic() + 1 / self._settings.rate_hz
            if addresses := self._rota.take(PEERS_PER_REQUEST):
                yield from self._request(addresses, stop)
            stop.wait(next_s - time.monotonic())

    def _request(self, addresses: list[str], stop: Event) -> Iterator[Measurement | Miss]:
        start_ns = _since_boot_ns()
        output = self._run("".join(f"{self._requests[address]}\n" for address in addresses), stop)
        end_ns = _since_boot_ns()
        boot_ns = time.time_ns() - end_ns
        if stop.is_set():
            return
        parser = IwParser()
        results = [result for line in output.splitlines() for result in parser.feed(line)] + parser.finish()
        by_address = {result.peer: result for result in results if result.peer or result.failure != GARBLED}
        if not results or None in by_address:
            fault = by_address.get(None, Result()).failure
            raise InputError(
                fault or "iw gives no measurement; check that `iw help` lists `measurement ftm_request`"
            )
        for address in addresses:
            result = by_address.get(address, Result(address, failure="the card gave no result for it"))
            self._rota.note(address, answered=not result.failure)
            is_stamped = result.clock_ns is not None and start_ns <= result.clock_ns <= end_ns
            measured_ns = result.clock_ns if result.clock_ns and is_stamped else (start_ns + end_ns) // 2
            yield self._roster.admit(result, boot_ns + measured_ns)

    def _run(self, request: str, stop: Event) -> str:
        """The request goes through a pipe, so that no address is written to disk."""
        command = [self._program(), "dev", self._settings.interface, "measurement", "ftm_request"]
        deadline_s = time.monotonic() + HUNG_S
        with subprocess.Popen(
            [*command, "/dev/stdin", f"timeout={TIMEOUT_MS}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            start_new_session=True,  # Ctrl-C is for us; a wrapper script's children end with it.
        ) as process:
            unsent: str | None = request
            while not stop.is_set() and time.monotonic() < deadline_s:
                with suppress(subprocess.TimeoutExpired):
                    return process.communicate(unsent, POLL_S)[0]
                unsent = None
            os.killpg(process.pid, signal.SIGKILL)
        if stop.is_set():
            return ""
        raise InputError("a measurement hung, and iw was ended; if that goes on, reload the iwlwifi module")

    def _program(self) -> str:
        given = self._settings.program
        # Debian keeps it in a folder that is only on root's path.
        found = shutil.which(given.absolute() if given else "iw", path=f"{os.getenv('PATH')}:/usr/sbin:/sbin")
        if not found and given:
            raise InputError(f"{given} is not a program that may be run; correct `program`")
        if not found:
            raise InputError("iw is not installed; run `sudo apt install iw`")
        return str(found)


def _since_boot_ns() -> int:
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME)
