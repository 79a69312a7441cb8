"""Start and stop. Frames come one lag late, so each is judged by the moment at which it was captured."""

import json
import time
from pathlib import Path

from atia_core.atomic import replacing

REMEMBERED = 1000


class Switch:
    def __init__(self, on: bool, file: Path | None = None) -> None:
        self._file = file
        self._flips: list[tuple[int, bool]] = [(0, on)]
        if file and file.exists():
            self._flips = [(wall_ns, on) for wall_ns, on in json.loads(file.read_bytes())]

    @property
    def on(self) -> bool:
        return self._flips[-1][1]

    def set(self, on: bool) -> None:
        self._flips = [*self._flips[-REMEMBERED:], (time.time_ns(), on)]
        if self._file:
            with replacing(self._file) as draft:
                draft.write_text(json.dumps(self._flips))

    def was_on(self, wall_ns: int) -> bool:
        """A flip that lies in the future was made before the clock was set back, and counts as past."""
        now_ns = time.time_ns()
        return next((on for at_ns, on in reversed(self._flips) if not wall_ns < at_ns <= now_ns), False)
