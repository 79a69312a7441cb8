"""Images that are unfit to learn from."""

from collections import deque
from pathlib import Path
from statistics import median

import cv2
import numpy as np

from atia_core.arrays import Pixels
from atia_core.errors import InputError
from atia_core.images import decode_compressed
from atia_labeler.looks import Look, thumbnail

BLACK, WHITE = 16, 250
UNDER_EXPOSED = 0.99  # The share of pixels that are black. A night's street lamps and faces leave more.
OVER_EXPOSED = 0.6  # The share that are white. A bright sky takes less.
# Blur and faults are judged against the frames before: fog that lasts is this place's weather, and must be
# learnt, and black bars are part of some cameras' every image.
NEIGHBOURS = 9
BLURRED = 0.6  # Of their sharpness.
SMEARED = 0.15  # The share of rows that repeat the row above, beyond theirs.


class Inspector:
    """Takes one run's images, in order."""

    def __init__(self) -> None:
        self._before: deque[tuple[float, float]] = deque(maxlen=NEIGHBOURS)

    def inspect(self, image: Path, previous: Path | None) -> tuple[str | None, Look | None]:
        """Its fault, if any, and its look. `previous` is the image of the frame just before."""
        try:
            jpeg = image.read_bytes()
            grey = thumbnail(decode_compressed(memoryview(jpeg), "jpeg").pixels())
            frozen = previous and previous.is_file() and previous.read_bytes() == jpeg
        except (InputError, FileNotFoundError):
            return "unreadable", None
        look = Look.of(grey)
        return "frozen" if frozen else self._fault(grey, look), look

    def _fault(self, grey: Pixels, look: Look) -> str | None:
        if (grey <= BLACK).mean() > UNDER_EXPOSED:
            return "under-exposed"
        if (grey >= WHITE).mean() > OVER_EXPOSED:
            return "over-exposed"
        repeated = float(np.mean(cv2.absdiff(grey[1:], grey[:-1]).max(axis=1) <= 1))
        before = list(self._before) or [(look.sharpness, repeated)]
        self._before.append((look.sharpness, repeated))
        usual_sharpness, usually_repeated = map(median, zip(*before, strict=True))
        if repeated > usually_repeated + SMEARED:
            return "faulty"
        return "blurred" if look.sharpness < BLURRED * usual_sharpness else None
