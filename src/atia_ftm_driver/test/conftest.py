"""Imitations of the radios, behind real pseudo-terminals, processes and sockets."""

import os
import select
import shlex
import socket
import sys
import time
import tty
from threading import Event, Thread

import pytest
from pydantic import TypeAdapter

from atia_core.rig import Rig
from atia_ftm_driver import radio
from atia_ftm_driver.backends import dwm1001, esp32
from atia_ftm_driver.settings import RadioSettings


def wait_for(condition):
    deadline_s = time.monotonic() + 20
    while not (outcome := condition()):
        assert time.monotonic() < deadline_s, "it never happened"
        time.sleep(0.005)
    return outcome


@pytest.fixture
def until():
    return wait_for


class RunningRadio(radio.Radio):
    def __init__(self, settings):
        self.heard = []
        backend = radio.make_backend("roof", TypeAdapter(RadioSettings).validate_python(settings), Rig(), 0)
        super().__init__("roof", backend, self.heard.append)

    def says(self, words):
        return wait_for(lambda: (status := self.status()) and words in status.message and status)

    def counted(self, words):
        return sum(count for name, count in self.status().values.items() if words in name)

    def hears(self, count):
        """So many more."""
        known = len(self.heard)
        wait_for(lambda: len(self.heard) >= known + count)
        return self.heard[known : known + count]


@pytest.fixture
def start_radio(monkeypatch):
    """Its pauses are shortened."""
    monkeypatch.setattr(radio, "RETRY_S", 0.2)
    monkeypatch.setattr(esp32, "ANSWER_S", 0.3)
    for name, value in {
        "LISTEN_S": 0.1,
        "KEY_GAP_S": 0.001,
        "SHELL_S": 0.15,
        "BOOT_S": 0.05,
        "QUIET_SPELLS": 6,
    }.items():
        monkeypatch.setattr(dwm1001, name, value)
    started = []

    def start(**settings):
        started.append(RunningRadio(settings))
        return started[-1]

    yield start
    for running in started:
        running.close()
        assert running.has_ended


@pytest.fixture
def free_port():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Board:
    """Its port is a link, as in /dev/serial/by-id, which goes when it is unplugged."""

    def __init__(self, port):
        self.port, self.commands, self._thread = port, [], None

    def plug_in(self):
        self._near, self._far = os.openpty()
        tty.setraw(self._far)
        os.set_blocking(self._near, False)
        self.port.symlink_to(os.ttyname(self._far))
        self._unplugged = Event()
        self._thread = Thread(target=self._serve)
        self._thread.start()
        return self

    def unplug(self):
        if self.port.is_symlink():
            self.port.unlink()
            self._unplugged.set()
            self._thread.join()
            os.close(self._near)
            os.close(self._far)

    def print(self, text):
        if select.select([], [self._near], [], 0)[1]:
            os.write(self._near, text.replace("\n", "\r\n").encode())

    def on_idle(self):
        pass

    def _serve(self):
        typed = b""
        while not self._unplugged.is_set():
            if select.select([self._near], [], [], 0.01)[0]:
                *lines, typed = (typed + os.read(self._near, 1024)).split(b"\r")
                for line in lines:
                    self.commands.append(line.decode())
                    self.on_command(line.decode())
            self.on_idle()


class Esp32Board(Board):
    """`tags` gives each SSID its round trip in nanoseconds, or what goes wrong with it."""

    def __init__(self, port):
        super().__init__(port)
        self.tags, self.middles_ns, self.session_s, self.report_s = {}, [], 0.03, 0
        self._owed, self._booted_s = None, time.monotonic() - 7

    def log(self, text, tag="ftm_station: "):
        self.print(f"\x1b[0;32mI ({(time.monotonic() - self._booted_s) * 1e3:.0f}) {tag}{text}\x1b[0m\n")

    def on_command(self, line):
        if self._owed and line:  # A measurement that hung gives its result at the worst moment.
            self._estimate(self._owed)
            self._owed = None
        self.print(f"{line}\n")
        match shlex.split(line):
            case ["scan"]:
                self.log("sta start to scan")
                for ssid in ["next door", *self.tags]:
                    self.log(f"[{ssid}][rssi=-58][FTM Responder]")
                self.log("sta scan done")
            case ["ftm", "-I", "-c", frames, "-s", ssid]:
                self._measure(frames, self.tags.get(ssid, "silent"))
        self.print("ftm> ")

    def _measure(self, frames, tag):
        self.log(
            f"Requesting FTM session with Frm Count - {frames}, Burst Period - 200mSec (0: No Preference)"
        )
        if tag == "silent":
            self.log("FTM procedure with Peer(02:5e:00:00:07:01) failed! (Status - 3)")
            self.log("FTM procedure failed!")
        elif tag == "hang":
            self._owed = 999
        elif tag == "stale":
            self._estimate(999)
        elif tag == "crash":
            self.print("ESP-ROM:esp32s3-20210327\nrst:0xf (BROWNOUT_RST),boot:0x8\n")
        elif tag == "unable":
            self.log("FTM Initiator mode not supported!", "wifi:")
        else:
            self.log("Starting FTM session with 02:5e:00:00:07:01 in 0.0 Sec", "wifi:")
            start_ns = time.time_ns()
            time.sleep(self.session_s)
            self.middles_ns.append((start_ns + time.time_ns()) // 2)
            self.log(
                "FTM session ends with 15 valid readings out of 15, Avg raw RTT: 700.5 nSec, Avg RSSI: -58",
                "wifi:",
            )
            time.sleep(self.report_s)
            self._estimate(tag)

    def _estimate(self, ns):
        self.log(f"Estimated RTT - {ns} nSec, Estimated Distance - {ns * 0.15:.2f} meters")


class Dwm1001Board(Board):
    def __init__(self, port):
        super().__init__(port)
        self.lines, self.mode, self.streaming, self.in_shell = [], "tn", False, False
        self._last, self._returns = "", 0

    def reset(self):
        self.streaming, self.in_shell, self._last, self._returns = False, False, "", 0

    def on_command(self, line):
        if not self.in_shell:
            self._returns = 1 if line else self._returns + 1
            self.in_shell = self._returns >= 2
            self.print("\n DWM1001 TWR Real Time Location System\ndwm> " if self.in_shell else "@\1\1")
            return
        self.print(f"{line}\n")
        self._last = line or self._last
        if self._last == "reset":
            self.reset()
            return
        self.streaming ^= self._last == "lec"
        if self._last == "si":
            self.print(f"[000012.340 INF] mode: {self.mode} (act,twr,np,le)\n")
        self.print("dwm> ")

    def on_idle(self):
        if self.streaming:
            self.print("".join(f"{line}\n" for line in self.lines))


@pytest.fixture
def esp32_board(tmp_path):
    board = Esp32Board(tmp_path / "usb-JTAG_debug_unit_02:5E:00:00:07:FF-if00").plug_in()
    yield board
    board.unplug()


@pytest.fixture
def dwm_board(tmp_path):
    board = Dwm1001Board(tmp_path / "usb-J-Link").plug_in()
    yield board
    board.unplug()


IW = """\
import os, sys, time
from pathlib import Path
here, peers = Path(sys.argv[0]).parent, Path(sys.argv[5]).read_text()
with (here / "requests").open("a") as log:
    print(os.getpid(), *sys.argv[1:], "|", peers.replace("\\n", "|"), file=log)
if (here / "hang").exists():
    time.sleep(60)
if (here / "error").exists() or peers.count("\\n") > 5:
    sys.exit((here / "error").read_text())
stamp_ns = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
with (here / "stamps").open("a") as log:
    print(time.time_ns(), file=log)
time.sleep(0.2 * (here / "slow").exists())
for address in (line.split()[0] for line in peers.splitlines()):
    print("wdev 0x1 (phy #0): Peer measurements (cookie 9):")
    if address.startswith("06"):
        print(f"  Peer {address}: status=3 (FAILURE) @{stamp_ns} tsf=0\\n    FTM failed: NO_RESPONSE (1)")
    else:
        print(f"  Peer {address}: status=0 (SUCCESS) @{stamp_ns} tsf=0\\n    FTM")
        print(f"      RSSI_AVG: 4294967235\\n      RTT_AVG: {int(address[-2:], 16) * 10000}")
print("wdev 0x1 (phy #0): peer measurement complete")
"""


@pytest.fixture
def iw_program(tmp_path):
    """A peer is as many times 10 ns away as its last byte says. Those that begin with 06 are silent."""
    program = tmp_path / "iw"
    program.write_text(f"#!{sys.executable} -IS\n{IW}")
    program.chmod(0o755)
    return program
