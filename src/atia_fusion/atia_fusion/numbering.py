"""The track numbers that users see: one for each object, as far as camera and radio can tell."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from atia_core.records import Label

REMEMBER_S = 120.0


@dataclass
class _Object:
    number: int
    last_s: float
    device: str | None = None


class Numbering:
    """A device rejoins the tracks of its carrier, and parts a track that has passed to another carrier."""

    def __init__(self) -> None:
        self._count = 0
        self._by_track: dict[int, _Object] = {}
        self._by_device: dict[str, _Object] = {}

    def renumber(self, t_s: float, labels: list[Label], carried: Mapping[int, list[str]]) -> list[Label]:
        """Replace the tracker's numbers in one frame's labels. `carried` has the devices of each track."""
        numbers = [0] * len(labels)
        for place in sorted(range(len(labels)), key=lambda place: not carried[labels[place].track]):
            track = labels[place].track
            devices = carried[track]
            carrier = next((self._by_device[device] for device in devices if device in self._by_device), None)
            own = self._by_track.get(track)
            if own and devices and own.device not in (None, *devices):
                own = None
            free = [known for known in (carrier, own) if known and known.number not in numbers]
            if not free:
                self._count += 1
            found = self._by_track[track] = free[0] if free else _Object(self._count, t_s)
            found.last_s, numbers[place] = t_s, found.number
            for device in devices:
                found.device, self._by_device[device] = device, found
        self._by_track = {
            k: known for k, known in self._by_track.items() if abs(t_s - known.last_s) < REMEMBER_S
        }
        self._by_device = {
            k: known for k, known in self._by_device.items() if abs(t_s - known.last_s) < REMEMBER_S
        }
        return [replace(label, track=number) for label, number in zip(labels, numbers, strict=True)]
