"""The recent readings of all radios."""

from bisect import bisect_right, insort
from collections.abc import Iterable, Sequence
from operator import attrgetter

from atia_core.records import Event, FinalFrame, Frame, Label, Range
from atia_core.registry import Carrier
from atia_fusion.hearing import Hearing, hear
from atia_fusion.lookout import Heard

AFTERWARDS_S = 3.0  # Ranges that outlast the last frame still say where its objects were heading.
LATELY_S = 2.0
PRUNE_EVERY = 1024


_stamp_ns, _device = attrgetter("stamp_ns"), attrgetter("device")


class RadioLog:
    def __init__(self, keep_s: float) -> None:
        self.carriers: dict[str, Carrier] = {}
        """By the name that labels give the device."""
        self._keep_ns = round((keep_s + AFTERWARDS_S) * 1e9)
        self._readings: list[Range] = []
        self._added = 0
        self._origin_ns = self._frame_ns = 0

    def follow(self, origin_ns: int, frame_ns: int) -> None:
        """Note the start of the engine's clock, and the latest frame's stamp."""
        self._origin_ns, self._frame_ns = origin_ns, frame_ns

    def add(self, heard: Heard) -> float:
        """Returns the reading's time on the engine's clock."""
        reading = heard.reading
        insort(self._readings, reading, key=_stamp_ns)
        self.carriers[reading.device] = heard.carrier
        self._added += 1
        if self._added >= max(PRUNE_EVERY, len(self._readings) // 8):
            self._added = 0
            # If the camera has fallen silent, both its waiting frames and its next ones need their ranges.
            earlier, later = sorted(map(self._around, (self._frame_ns, reading.stamp_ns)))
            self._readings = (
                self._readings[earlier[0] : min(earlier[1], later[0])] + self._readings[slice(*later)]
            )
            for gone in self.carriers.keys() - set(map(_device, self._readings)):
                del self.carriers[gone]
        return (reading.stamp_ns - self._origin_ns) / 1e9

    def clear(self) -> None:
        self._readings = []

    def hear(self, start_s: float, end_s: float) -> Hearing | None:
        readings = self._between(start_s, end_s + AFTERWARDS_S)
        return hear(readings, self._origin_ns) if readings else None

    def complete(
        self,
        frame: Frame,
        labels: Sequence[Label],
        events: tuple[Event, ...],
        late: Iterable[Range],
        since_s: float,
        t_s: float,
    ) -> FinalFrame:
        """Add the radio's side to a frame whose predecessor was at `since_s`."""
        placed = {device for label in labels for device in label.devices}
        heard = set(map(_device, self._between(t_s - LATELY_S, t_s)))
        ranges = (*late, *self._between(since_s, t_s))
        return FinalFrame(frame, tuple(labels), ranges, tuple(sorted(heard - placed)), events)

    def _around(self, stamp_ns: int) -> tuple[int, int]:
        first, last = (
            bisect_right(self._readings, stamp_ns + side * self._keep_ns, key=_stamp_ns) for side in (-1, 1)
        )
        return first, last

    def _between(self, after_s: float, until_s: float) -> list[Range]:
        first, last = (
            bisect_right(self._readings, self._origin_ns + round(t_s * 1e9), key=_stamp_ns)
            for t_s in (after_s, until_s)
        )
        return self._readings[first:last]
