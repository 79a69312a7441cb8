"""How well a radio is receiving, from its measurements and misses."""

import math
import time
from collections import OrderedDict
from threading import Lock

from atia_core.health import Setbacks, gist
from atia_ftm_driver.backends.base import Listening, Measurement, Report
from atia_ftm_driver.peers import without_addresses

SILENT_S = 3.0
LOST_S = 5.0  # Single measurements fail all the time, and are only counted.
REMEMBERED_S = 60.0  # A silent peer is asked again well within this.
MOST_NAMES = 1024
MOST_SHOWN = 5


class Reception:
    """The radio's thread notes, and any other may ask."""

    def __init__(self) -> None:
        self._readings, self._measured_s = 0, -math.inf
        self._misses, self._general_misses = Setbacks(), Setbacks()
        self._peers: OrderedDict[str, tuple[float, float, str | None]] = OrderedDict()
        """When each last gave a range, when it last failed to, and why."""
        self._if_silent = "no device answers"
        self._lock = Lock()

    def note(self, event: Report) -> None:
        if isinstance(event, Listening):
            self._if_silent = event.if_silent
            return
        now_s = time.monotonic()
        with self._lock:
            if isinstance(event, Measurement):
                self._readings, self._measured_s = self._readings + 1, now_s
                for name in (event.anchor, event.device):
                    self._remember(name, (now_s, -math.inf, None))
                return
            self._misses.note(event.cause)
            if event.peer is None:
                self._general_misses.note(event.cause)
            else:
                heard_s = self._peers[event.peer][0] if event.peer in self._peers else -math.inf
                self._remember(event.peer, (heard_s, now_s, event.cause))

    def counts(self) -> dict[str, int]:
        return {"readings": self._readings, **self._misses.counts("misses")}

    def trouble(self) -> str | None:
        now_s = time.monotonic()
        with self._lock:
            lost = {
                name: cause
                for name, (heard_s, missed_s, cause) in self._peers.items()
                if cause and missed_s - heard_s > LOST_S and now_s - missed_s < REMEMBERED_S
            }
        details = [self._general_misses.latest(LOST_S), _by_name(lost)]
        if now_s - self._measured_s > SILENT_S:
            return f"no ranges: {details[0] or self._if_silent}" + (f"; {details[1]}" if lost else "")
        return "; ".join(filter(None, ["some give no range" * bool(lost), *reversed(details)])) or None

    def _remember(self, name: str, standing: tuple[float, float, str | None]) -> None:
        self._peers[name] = standing
        self._peers.move_to_end(name)
        if len(self._peers) > MOST_NAMES:
            self._peers.popitem(last=False)


def _by_name(causes: dict[str, str]) -> str:
    """Such as `ann, bob: no response (check ...)`."""
    parts = []
    for cause in sorted(set(causes.values())):
        names = sorted(without_addresses(name) for name in causes if causes[name] == cause)
        more = f" and {len(names) - MOST_SHOWN} more" if len(names) > MOST_SHOWN else ""
        fix = cause.removeprefix(gist(cause)).removeprefix("; ")
        parts.append(f"{', '.join(names[:MOST_SHOWN])}{more}: {gist(cause)}" + (f" ({fix})" if fix else ""))
    return "; ".join(parts)
