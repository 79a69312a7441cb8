"""The replay node: runs `ros2 bag play` once the other nodes listen, and tells them when it is done."""

import signal
import subprocess
import time
from collections.abc import Iterator
from typing import Any

from rosbag2_interfaces.srv import Resume
from std_srvs.srv import Trigger

from atia.settings import ReplayNodeSettings
from atia_core.errors import InputError
from atia_core.health import Level, Status
from atia_core.nodes.parameters import read_settings
from atia_core.nodes.shell import Shell, run

SETTLE_S = 1.0  # For subscriptions to fit themselves to the player, and for its last messages to be read.
ANSWER_S = 10.0
# A bag that was recorded while Atia ran holds its outputs, and the labeler would store those again.
_OUTPUTS = r"(^|/)atia/(final_frames|runs|markers|\w+/(labels|image))$|^/diagnostics$"


class ReplayNode(Shell):
    def __init__(self) -> None:
        super().__init__("atia_replay")
        self._settings = settings = read_settings(self, ReplayNodeSettings)
        self._resume = self.create_client(Resume, "/rosbag2_player/resume")
        self._finish = self.create_client(Trigger, "atia/finish")
        self._needed = {"the player": self._resume, "fusion": self._finish}
        if settings.await_labeler:
            self._needed["the labeler"] = self.create_client(Trigger, "atia/start_recording")
        command = ["ros2", "bag", "play", str(settings.bag), "--rate", str(settings.rate), "--clock", "40"]
        command += ["--start-paused", "--disable-keyboard-controls", "--wait-for-all-acked", "5000"]
        command += ["--exclude-regex", _OUTPUTS, "--log-level", "warn"]
        self._player = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
        self._activity = "starting"
        self._steps = self._play()
        self.every(0.1, lambda: next(self._steps, None))

    def statuses(self) -> Iterator[Status]:
        yield Status("replay", Level.OK, self._activity, {"bag": self._settings.bag})

    def close(self) -> None:
        if self._player.poll() is None:
            self._player.send_signal(signal.SIGINT)
            try:
                self._player.wait(ANSWER_S)
            except subprocess.TimeoutExpired:
                self._player.kill()

    def _play(self) -> Iterator[None]:
        """Yields whenever it must wait."""
        while absent := self._absent():
            self._activity = f"getting ready; waiting for {', '.join(absent)}"
            self._check_player()
            yield
        yield from _pause(SETTLE_S)
        yield from self._call(self._resume, Resume.Request())
        self._activity = "playing"
        while self._player.poll() is None:
            yield
        if self._player.returncode:
            self._check_player()
        self._activity = "the bag is done"
        yield from _pause(SETTLE_S)
        yield from self._call(self._finish, Trigger.Request())
        self.stopping.set()

    def _absent(self) -> list[str]:
        return [name for name, client in self._needed.items() if not client.service_is_ready()] + [
            topic for topic in self._settings.topics if not self.count_subscribers(topic)
        ]

    def _check_player(self) -> None:
        if self._player.poll() is not None:
            raise InputError(f"`ros2 bag play` cannot play {self._settings.bag}; see its message above")

    def _call(self, client: Any, request: Any) -> Iterator[None]:
        answer, until_s = client.call_async(request), time.monotonic() + ANSWER_S
        while not answer.done():
            if time.monotonic() > until_s:
                raise InputError(f"{client.srv_name} does not answer")
            yield


def _pause(length_s: float) -> Iterator[None]:
    until_s = time.monotonic() + length_s
    while time.monotonic() < until_s:
        yield


def main() -> None:
    run(ReplayNode)
