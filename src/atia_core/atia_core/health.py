"""What a live part says of itself. Nodes put it on /diagnostics and in the log."""

import math
import time
from collections import Counter
from collections.abc import Mapping
from enum import IntEnum
from threading import Lock
from types import MappingProxyType
from typing import NamedTuple

MOST_CAUSES = 50  # Causes quote names from messages, of which there may be no end.


class Level(IntEnum):
    OK = 0
    WARN = 1
    """It works, but loses something."""
    ERROR = 2
    """It gives no output."""


class Status(NamedTuple):
    part: str
    level: Level
    message: str
    """The cause, and after a semicolon the details and the fix."""
    values: Mapping[str, object] = MappingProxyType({})


def gist(message: str) -> str:
    """The part of a message that stays the same while its cause lasts."""
    return message.partition(";")[0]


class Setbacks:
    """Counts what was left out, and remembers the latest cause. Any thread may use it."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._latest = -math.inf, ""
        self._lock = Lock()

    def note(self, cause: str, times: int = 1) -> None:
        if times <= 0:
            return
        with self._lock:
            known = gist(cause) in self._counts or len(self._counts) < MOST_CAUSES
            self._counts[gist(cause) if known else "of other causes"] += times
            self._latest = time.monotonic(), cause

    def latest(self, within_s: float) -> str | None:
        noted_s, cause = self._latest
        return cause if time.monotonic() - noted_s < within_s else None

    def counts(self, what: str) -> Counter[str]:
        """In words that read well after the number, such as `frames skipped because ...`."""
        with self._lock:
            return Counter({f"{what} because {cause}": n for cause, n in self._counts.items()})
