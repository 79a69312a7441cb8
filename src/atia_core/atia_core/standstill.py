"""For how long a camera has stood still."""

import math
from collections.abc import Iterable

STANDING_M = 0.3  # A camera that stays within this radius has not moved.


class Standstill:
    def __init__(self) -> None:
        self.has_moved = False
        self._place: tuple[float, ...] | None = None
        self._since_s = -math.inf

    def add(self, t_s: float, xyz: Iterable[float]) -> float:
        """Returns the seconds since it last moved, which are infinite if it never has."""
        place = tuple(xyz)
        if math.dist(place, self._place or place) >= STANDING_M:
            self.has_moved, self._place, self._since_s = True, place, t_s
        self._place, self._since_s = self._place or place, min(self._since_s, t_s)
        return t_s - self._since_s
