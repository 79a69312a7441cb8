"""The track numbers that users see: one for each object, as far as the cameras and the radio can tell."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from atia_core.records import Label

REMEMBER_S = 120.0
FORGET_EVERY_S = 1.0

TrackKey = tuple[str, int]
"""A camera, and its tracker's number."""


class Ties(NamedTuple):
    """What joins a track to others."""

    devices: Sequence[str] = ()
    twins: Sequence[TrackKey] = ()


@dataclass
class _Object:
    number: int
    last_s: float
    device: str | None = None


class Numbering:
    """A device rejoins the tracks of its carrier, and parts a track that has passed to another carrier."""

    def __init__(self, count: int = 0) -> None:
        self._count, self._forgot_s = count, 0.0
        self._by_track: dict[TrackKey, _Object] = {}
        self._by_device: dict[str, _Object] = {}

    def renumber(self, camera: str, t_s: float, labels: list[Label], ties: Mapping[int, Ties]) -> list[Label]:
        """Replace the tracker's numbers in one frame's labels."""
        self._forget(t_s)
        numbers, tied, taken = [0] * len(labels), [ties[label.track] for label in labels], set[int]()
        for place in sorted(range(len(labels)), key=lambda at: (not tied[at].devices, not tied[at].twins)):
            key = camera, labels[place].track
            if not (found := self._find(key, tied[place], taken)):
                self._count += 1
                found = _Object(self._count, t_s)
            self._by_track[key], found.last_s, numbers[place] = found, t_s, found.number
            taken.add(found.number)
            for device in tied[place].devices:
                found.device, self._by_device[device] = device, found
        return [label.on_track(number) for label, number in zip(labels, numbers, strict=True)]

    def _find(self, key: TrackKey, ties: Ties, taken: set[int]) -> _Object | None:
        """Where two cameras have numbered one object differently, the first by name has its way."""
        for device in ties.devices:
            if carrier := self._by_device.get(device):
                if carrier.number not in taken:
                    return carrier
                break
        for track in sorted([key, *ties.twins]):
            known = self._by_track.get(track)
            if (
                known
                and known.number not in taken
                and (not ties.devices or known.device in (None, *ties.devices))
            ):
                return known
        return None

    def _forget(self, t_s: float) -> None:
        if abs(t_s - self._forgot_s) >= FORGET_EVERY_S:
            self._forgot_s = t_s
            self._by_track = {k: it for k, it in self._by_track.items() if abs(t_s - it.last_s) < REMEMBER_S}
            self._by_device = {
                k: it for k, it in self._by_device.items() if abs(t_s - it.last_s) < REMEMBER_S
            }
