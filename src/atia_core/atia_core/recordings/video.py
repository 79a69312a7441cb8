"""A video file, read through OpenCV."""

import hashlib
import os
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2

from atia_core.arrays import Pixels
from atia_core.errors import InputError
from atia_core.limits import check_image_size

_MOST_FAILED_READS = 300  # OpenCV answers alike for a damaged frame and for the end of the file.
_MOST_REORDERED = 16  # H.264 and H.265 store a frame at most this far from where it is shown.


class VideoFrame(NamedTuple):
    number: int
    periods: float
    """Its time in frame periods, which is its number unless the frame rate varies."""
    pixels: Pixels


class Video:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._capture() as capture:
            try:
                check_image_size(
                    *(int(capture.get(it)) for it in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT))
                )
            except InputError as error:
                raise InputError(f"{path}: {error}") from None
            readable, pixels = capture.read()
            if not readable:
                raise InputError(
                    f"{path}: not a video that OpenCV can read; an MP4 that was cut short lacks its index, "
                    "and another codec needs converting to H.264"
                )
            self.height, self.width = pixels.shape[:2]
            self.fps = max(capture.get(cv2.CAP_PROP_FPS), 0.0)
            self.frame_count = max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0) or None
            self._start_ms = capture.get(cv2.CAP_PROP_POS_MSEC)

    def digest(self) -> bytes:
        """Of the size and of samples from all through the file, so that it takes no time."""
        size = self.path.stat().st_size
        digest = hashlib.sha256(str(size).encode())
        with self.path.open("rb") as file:
            for part in range(32):
                file.seek(size * part // 32)
                digest.update(file.read(1 << 16))
        return digest.digest()

    def frames(self, from_index: int = 0) -> Generator[VideoFrame, None, None]:
        """Frames that cannot be decoded are left out, and those after them keep their numbers."""
        with self._capture() as capture:
            number, periods, failures = -1, -1.0, 0
            if from_index and self._is_regular_up_to(from_index) and self._lands_on(from_index):
                capture.set(cv2.CAP_PROP_POS_FRAMES, from_index)
                number, periods = from_index - 1, from_index - 1.0
            while failures < _MOST_FAILED_READS:
                if not capture.grab():
                    failures += 1
                    continue
                shown = self._periods(capture)
                number = max(number + 1, round(shown)) if failures else number + 1
                if shown <= periods:  # The file keeps no times.
                    shown = periods + 1
                periods, failures = number if abs(shown - number) < 0.25 else shown, 0
                if number >= from_index:
                    yield VideoFrame(number, periods, capture.retrieve()[1])

    def _periods(self, capture: cv2.VideoCapture) -> float:
        return (capture.get(cv2.CAP_PROP_POS_MSEC) - self._start_ms) * self.fps / 1000

    def _is_regular_up_to(self, index: int) -> bool:
        """OpenCV seeks by time. Counting packets, undecoded, shows whether that finds the right frame."""
        with self._capture() as capture:
            capture.set(cv2.CAP_PROP_FORMAT, -1)
            earlier = sum(
                capture.grab() and self._periods(capture) < index - 0.5
                for _ in range(index + _MOST_REORDERED)
            )
        return earlier == index

    def _lands_on(self, index: int) -> bool:
        """In a file with no index of key frames, such as MPEG-TS, seeking overshoots."""
        with self._capture() as capture:
            capture.set(cv2.CAP_PROP_POS_FRAMES, index)
            return capture.grab() and round(self._periods(capture)) == index

    @contextmanager
    def _capture(self) -> Iterator[cv2.VideoCapture]:
        quieten_opencv()
        capture = cv2.VideoCapture(str(self.path.absolute()), cv2.CAP_FFMPEG)
        try:
            yield capture
        finally:
            capture.release()


def quieten_opencv() -> None:
    """FFmpeg and OpenCV print their complaints straight to the terminal, passwords and all."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    getattr(getattr(cv2.utils, "logging", cv2), "setLogLevel")(0)  # noqa: B009 (moved in OpenCV 4.12)
