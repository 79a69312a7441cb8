"""Notices when one camera's detector stops finding the carriers that the radio says are there."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from atia_labeler.drift.roll_call import Expected
from atia_labeler.looks import Look

RECENT_S = 6.0  # Long enough for someone to pass behind a post, and short enough to follow a lag of 15 s.
LASTING_S = 4.0
LEAST_RECENT = 12  # Carriers expected, summed over roll calls, of which there are two a second.
LEAST_USUAL = 30
USUAL_CALLS = 1200  # Ten minutes with somebody in view.
FALL = 0.6  # Below this share of the usual recall, something is wrong.
SOUND = 0.85  # Below this one too, if the images have changed. An alarm ends above it.
RECOVERING_S = 10.0  # A half-blind detector has good moments, while only the nearest people are in view.
RECENT_LOOKS = 3


class _Call(NamedTuple):
    t_s: float
    expected: int
    missed: tuple[str, ...]


class DriftWatch:
    def __init__(self) -> None:
        self.alarm = False
        """It lasts until the radio shows a recovery. Meanwhile, what is usual is not learnt."""
        self.falling_since_s: float | None = None
        self._recent_looks: deque[Look] = deque(maxlen=RECENT_LOOKS)
        self._usual_looks: deque[Look] = deque(maxlen=USUAL_CALLS // 10)
        self._looked_s = self._low_s = 0.0
        self._recent: deque[_Call] = deque()
        self._usual: deque[tuple[int, int]] = deque([(0, 0)], maxlen=USUAL_CALLS + 1)
        """Running totals of the carriers that were missed, and expected."""

    def add(self, t_s: float, expected: Sequence[Expected], look: Look | None = None) -> None:
        if expected:
            self._recent.append(
                _Call(t_s, len(expected), tuple(it.device for it in expected if not it.found))
            )
        while self._recent and not 0 <= t_s - self._recent[0].t_s < RECENT_S:
            call = self._recent.popleft()
            if self.falling_since_s is None:
                missed, wanted = self._usual[-1]
                self._usual.append((missed + len(call.missed), wanted + call.expected))
        if look:
            self._recent_looks.append(look)
            due = len(self._usual_looks) < 20 or abs(t_s - self._looked_s) > 5
            if due and not self.alarm:
                self._usual_looks.append(look)
                self._looked_s = t_s
        recall, usual = self.recall, self.usual_recall
        if recall is None or usual is None:
            return
        shifted = bool(self.shifts)
        if recall < (SOUND if shifted or self.alarm else FALL) * usual:
            self._low_s = t_s
            if self.falling_since_s is None:
                self.falling_since_s = t_s - RECENT_S
            # With images as usual it takes more: one device may be hidden, or have been put down.
            lost = {device for call in self._recent for device in call.missed}
            self.alarm |= shifted or (
                len(lost) > 1 and abs(t_s - self.falling_since_s) > RECENT_S + LASTING_S
            )
        elif not (self.alarm and shifted and abs(t_s - self._low_s) < RECOVERING_S):
            self.alarm, self.falling_since_s = False, None

    @property
    def expected(self) -> int:
        return sum(call.expected for call in self._recent)

    @property
    def recall(self) -> float | None:
        """None while the radio expects too few carriers to tell."""
        missed = sum(len(call.missed) for call in self._recent)
        return 1 - missed / self.expected if self.expected >= LEAST_RECENT else None

    @property
    def usual_recall(self) -> float | None:
        missed, expected = (now - then for now, then in zip(self._usual[-1], self._usual[0], strict=True))
        return 1 - missed / expected if expected >= LEAST_USUAL else None

    @property
    def looks(self) -> tuple[Look, Look] | None:
        """The present one, and the usual one."""
        if not self._usual_looks:
            return None
        return Look.typical(self._recent_looks), Look.typical(self._usual_looks)

    @property
    def shifts(self) -> list[str]:
        return Look.shifts_from(*looks) if (looks := self.looks) else []
