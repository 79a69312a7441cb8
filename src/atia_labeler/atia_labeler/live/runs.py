"""What fusion has said of its runs, and how much of each has arrived."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

from atia_core.records import RunNotice, RunState

RunKey = tuple[str, str]
"""A recording and a camera."""

STRAGGLE_S = 5.0  # A run's end comes on another topic than its last frames, and may overtake them.
REMEMBERED = 200


class Runs:
    def __init__(self) -> None:
        self.heard_s = time.monotonic()
        """When the latest frame or notice came."""
        self._notices: dict[RunKey, RunNotice] = {}
        self._received: dict[RunKey, int] = {}

    @property
    def winding_up(self) -> bool:
        """Whether the last frames of any run are on their way."""
        return any(notice.state != RunState.RUNNING for notice in self._notices.values())

    def note(self, notice: RunNotice) -> None:
        self._notices[notice.recording, notice.camera] = notice
        self.heard_s = time.monotonic()

    def receive(self, key: RunKey, index: int, previous_index: int) -> int:
        """Returns how many frames were lost before this one, counting any that fusion skipped among them."""
        lost = previous_index - self._received.pop(key, previous_index)
        self._received[key], self.heard_s = index, time.monotonic()
        if len(self._received) > REMEMBERED:
            del self._received[next(iter(self._received))]
        return lost

    def origin(self, key: RunKey) -> tuple[str, Mapping[str, Any]]:
        """A run's source and settings."""
        notice = self._notices.get(key)
        return (notice.source, notice.settings) if notice else ("live", {"live": True})

    def ended(self) -> Iterator[RunNotice]:
        """Each once, when its last frame is in."""
        for key, notice in list(self._notices.items()):
            whole = self._received.get(key, -1) >= notice.last_index
            if notice.state >= RunState.INTERRUPTED and (
                whole or time.monotonic() - self.heard_s > STRAGGLE_S
            ):
                yield self._notices.pop(key)
