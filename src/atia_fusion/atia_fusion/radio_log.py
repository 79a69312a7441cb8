"""The recent readings of all radios. Past this point, no device or anchor has a hardware address."""

from bisect import bisect_right, insort
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from atia_core.pseudonyms import Pseudonyms
from atia_core.records import FinalFrame, Frame, Label, Range
from atia_core.registry import Carrier, Registry
from atia_core.screening import RangeScreen
from atia_fusion.hearing import Hearing, hear

AFTERWARDS_S = 3.0  # Ranges that outlast the last frame still say where its objects were heading.
LATELY_S = 2.0
PRUNE_EVERY = 1024


def _stamp_ns(reading: Range) -> int:
    return reading.stamp_ns


class RadioLog:
    def __init__(self, registry: Registry, pseudonyms: Pseudonyms, keep_s: float) -> None:
        self.carriers: dict[str, Carrier] = {}
        """By the name that labels give the device."""
        self._registry = registry
        self._conceal = lru_cache(4096)(pseudonyms.conceal)
        self._name = lru_cache(4096)(self._register)
        self._screen = RangeScreen()
        self._keep_s = keep_s + AFTERWARDS_S
        self._readings: list[Range] = []
        self._added = 0
        self._origin_ns: int | None = None
        self._frame_ns = 0

    @property
    def rejected(self) -> Counter[str]:
        return self._screen.counts

    def seconds(self, frame_stamp_ns: int) -> float:
        """The engine's clock, which starts at the first frame."""
        self._frame_ns = frame_stamp_ns
        if self._origin_ns is None:
            self._origin_ns = frame_stamp_ns
        return (frame_stamp_ns - self._origin_ns) / 1e9

    def add(self, reading: Range) -> Range | None:
        """Returns the reading as it is kept, if it is usable."""
        reading = reading._replace(anchor=self._conceal(reading.anchor), device=self._name(reading.device))
        if not self._screen.accept(reading):
            return None
        insort(self._readings, reading, key=_stamp_ns)
        self._added += 1
        if self._added % PRUNE_EVERY == 0:
            # If the camera has fallen silent, both its waiting frames and its next ones need their ranges.
            keep_ns = self._keep_s * 1e9
            self._readings = [
                kept
                for kept in self._readings
                if abs(kept.stamp_ns - self._frame_ns) < keep_ns
                or abs(kept.stamp_ns - reading.stamp_ns) < keep_ns
            ]
        return reading

    def rewind(self) -> None:
        """Time has jumped back, as in a looping bag, so the same stamps will come again."""
        counts, self._screen, self._readings = self._screen.counts, RangeScreen(), []
        self._screen.counts = counts

    def hear(self, start_s: float, end_s: float) -> Hearing | None:
        readings = self._between(start_s, end_s + AFTERWARDS_S)
        return hear(readings, self._origin_ns or 0) if readings else None

    def complete(self, frame: Frame, labels: Sequence[Label], since_s: float, t_s: float) -> FinalFrame:
        """Add the radio's side to a frame whose predecessor was at `since_s`."""
        placed = {device for label in labels for device in label.devices}
        heard = {reading.device for reading in self._between(t_s - LATELY_S, t_s)}
        return FinalFrame(
            frame, tuple(labels), tuple(self._between(since_s, t_s)), tuple(sorted(heard - placed))
        )

    def _between(self, after_s: float, until_s: float) -> list[Range]:
        first, last = (
            bisect_right(self._readings, (self._origin_ns or 0) + round(t_s * 1e9), key=_stamp_ns)
            for t_s in (after_s, until_s)
        )
        return self._readings[first:last]

    def _register(self, device: str) -> str:
        carrier = self._registry.carrier(device)
        name = carrier.name or self._conceal(device)
        self.carriers[name] = carrier
        return name
