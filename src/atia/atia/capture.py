"""Images from a V4L2 device, a network stream or a video file, for as long as it takes to get them."""

import math
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from threading import Event, Thread

import cv2

from atia.settings import CaptureSettings
from atia_core.arrays import Pixels
from atia_core.camera_info import CameraFile
from atia_core.errors import InputError
from atia_core.health import Level, Status
from atia_core.pacing import wait_until
from atia_core.recordings.video import Video, quieten_opencv
from atia_core.settings import without_secrets

RETRY_S = 1.0
TIMEOUT_MS = 3000
SILENT_S = 2.0
SETTLE_S = 0.5  # What was buffered while a stream was being opened is older than its stamps would say.
STALE_S = 1.0  # A file's frame that is later than this is passed over, to keep step with a replayed log.

Stamped = tuple[int, Pixels]
"""By the system's clock."""


class Capture:
    """Reads in a thread of its own, and opens the source again whenever it fails."""

    def __init__(
        self,
        settings: CaptureSettings,
        calibration: CameraFile | None,
        start_ns: int,
        deliver: Callable[[int, Pixels], None],
    ) -> None:
        self._settings, self._calibration, self._start_ns = settings, calibration, start_ns
        self._deliver = deliver
        self._shown = without_secrets(settings.source)
        self._frames, self._connections, self._read_s = 0, 0, -math.inf
        self._fault = f"waiting for {self._shown}"
        self._stop = Event()
        quieten_opencv()
        self._thread = Thread(target=self._run, name="capture", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._thread.join(2 * TIMEOUT_MS / 1000)

    def status(self) -> Status:
        values = {"source": self._shown, "frames": self._frames, "connections": self._connections}
        if time.monotonic() - self._read_s < SILENT_S:
            return Status("capture", Level.OK, "capturing", values)
        return Status("capture", Level.ERROR, f"no images: {self._fault}", values)

    def _run(self) -> None:
        source, latency_ns = self._settings.source, round(self._settings.latency_s * 1e9)
        read = self._stream if "://" in source else self._device if source.startswith("/dev/") else self._file
        while True:
            try:
                for stamp_ns, pixels in read():
                    self._frames, self._read_s = self._frames + 1, time.monotonic()
                    self._fault = f"{self._shown} has fallen silent"
                    self._deliver(stamp_ns - latency_ns, pixels)
                self._fault = f"{self._shown} has come to its end; set `loop` to play it again and again"
                return
            except InputError as error:
                self._fault = str(error)
            if self._stop.wait(RETRY_S):
                return

    def _stream(self) -> Iterator[Stamped]:
        timeouts = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, TIMEOUT_MS, cv2.CAP_PROP_READ_TIMEOUT_MSEC, TIMEOUT_MS]
        capture = cv2.VideoCapture(self._settings.source, cv2.CAP_FFMPEG, timeouts)
        return self._live(capture, "check its address, its password and the network")

    def _device(self) -> Iterator[Stamped]:
        device = self._settings.source
        if not Path(device).exists():
            raise InputError(
                f"{device} does not exist; plug the camera in, or set its `source` or `image_topic`"
            )
        if not os.access(device, os.R_OK | os.W_OK):
            raise InputError(
                f"{device} may not be opened; run `sudo usermod -aG video $USER`, and log in again"
            )
        capture = cv2.VideoCapture(device, cv2.CAP_V4L2)
        # USB 2 carries uncompressed 720p at 10 frames/s at most. A camera without MJPG ignores the request.
        capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        if calibration := self._calibration:
            capture.set(cv2.CAP_PROP_FRAME_WIDTH, calibration.image_width)
            capture.set(cv2.CAP_PROP_FRAME_HEIGHT, calibration.image_height)
            if calibration.fps:
                capture.set(cv2.CAP_PROP_FPS, calibration.fps)
        return self._live(capture, "check that it is a camera, and that no other program has it open")

    def _live(self, capture: cv2.VideoCapture, advice: str) -> Iterator[Stamped]:
        try:
            if not capture.isOpened():
                raise InputError(f"{self._shown} cannot be opened; {advice}")
            self._connections += 1
            fresh_s = time.monotonic() + SETTLE_S
            while not self._stop.is_set():
                # Stamped between the two steps, since the second one converts the image.
                grabbed, stamp_ns = capture.grab(), time.time_ns()
                if not grabbed:
                    raise InputError(f"{self._shown} has stopped sending; {advice}")
                decoded, pixels = capture.retrieve()
                if decoded and time.monotonic() > fresh_s:
                    yield stamp_ns, pixels
        finally:
            capture.release()

    def _file(self) -> Iterator[Stamped]:
        path = Path(self._settings.source)
        if not path.is_file():
            raise InputError(f"{path} does not exist; correct the camera's `source`")
        video, zero_ns = Video(path), self._start_ns
        period_ns = 1e9 / ((self._calibration and self._calibration.fps) or video.fps or 30)
        self._connections += 1
        while True:
            stamp_ns = zero_ns
            for frame in video.frames():
                stamp_ns = zero_ns + round(frame.periods * period_ns)
                if not wait_until(stamp_ns, self._stop):
                    return
                if time.time_ns() - stamp_ns < STALE_S * 1e9:
                    yield stamp_ns, frame.pixels
            zero_ns = stamp_ns + round(period_ns)
            if not self._settings.loop or not wait_until(zero_ns, self._stop):
                return
