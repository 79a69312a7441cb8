"""One camera's part of the engine: its proposer, its tracks and its waiting frames."""

import math
from collections import Counter, deque
from dataclasses import dataclass, replace

from atia_core.records import Frame
from atia_fusion.numbering import Numbering
from atia_fusion.pieces import Piece
from atia_fusion.proposers.base import Proposer
from atia_fusion.scale import Site
from atia_fusion.sightings import Sighter, Vocabulary
from atia_fusion.tracking import Step, Tracker

STANDING_M = 0.3  # A camera that has never left this radius is fixed.
LONGEST_PAUSE_S = 5.0  # No track survives a longer gap between frames.
STAMP_JITTER_S = 0.5  # A smaller step back in time is a camera driver's doing, and not a new start.


@dataclass(frozen=True)
class Due:
    """Frames that become final together."""

    frames: list[Frame]
    places: range
    """Their places in the window."""
    t_s: list[float]
    """The time of the frame before them, and then theirs."""


class View:
    def __init__(
        self, proposer: Proposer, vocabulary: Vocabulary, lag_s: float, undeclared: Counter[str]
    ) -> None:
        self.proposer = proposer
        self.numbering = Numbering()
        self.waiting: deque[tuple[float, Frame]] = deque()
        self.now_s = self.next_s = -math.inf
        """The time of the latest frame, and that at which the next is expected."""
        self.weighed_s = -math.inf
        self.pieces: list[Piece] = []
        """When its tracks were last weighed against the ranges, and the outcome."""
        self._sighter = Sighter(vocabulary, undeclared)
        self._tracker = Tracker(vocabulary)
        self._steps: deque[Step] = deque()
        self._released_s: float | None = None
        self._lead_s = min(proposer.lead_s, lag_s)
        self._previewing = self._lead_s > 0
        self._first: Frame | None = None
        self._last: Frame | None = None
        self._fixed = True

    def continues_with(self, t_s: float, frame: Frame) -> bool:
        """False after a pause, a jump back in time or a change of resolution."""
        return self._last is None or (
            -STAMP_JITTER_S < t_s - self.now_s < LONGEST_PAUSE_S
            and (frame.lens.width, frame.lens.height) == (self._last.lens.width, self._last.lens.height)
        )

    def restart(self) -> None:
        self._tracker.drop_tracks()
        self._steps.clear()
        self.now_s, self.weighed_s, self._released_s = -math.inf, -math.inf, None

    def add(self, t_s: float, frame: Frame) -> None:
        before_s, self.now_s = self.now_s, max(t_s, self.now_s + 1e-3)
        self.next_s = self.now_s + (self.now_s - before_s if math.isfinite(before_s) else 1e-3)
        if self._previewing and self.waiting and self.now_s - self.waiting[0][0] >= self._lead_s:
            self.end_preview()
        if self._previewing:
            self.proposer.preview(frame)
        else:
            self._track(self.now_s, frame)
        self._last = replace(frame, picture=frame.picture and frame.picture.compressed())
        self._first = self._first or self._last
        self._fixed &= (
            math.dist(frame.world_from_camera[:3, 3], self._first.world_from_camera[:3, 3]) < STANDING_M
        )
        self.waiting.append((self.now_s, self._last))

    def end_preview(self) -> None:
        if self._previewing:
            self._previewing = False
            for t_s, frame in self.waiting:
                self._track(t_s, frame)

    def steps_since(self, start_s: float) -> list[Step]:
        """The window, which ends with the waiting frames. What is older is forgotten."""
        while self._steps[0].t_s < start_s:
            self._steps.popleft()
        return list(self._steps)

    def release(self, until_s: float) -> Due:
        first = len(self._steps) - len(self.waiting)
        t_s = [self.waiting[0][0] - LONGEST_PAUSE_S if self._released_s is None else self._released_s]
        frames = []
        while self.waiting and self.waiting[0][0] <= until_s:
            self._released_s, frame = self.waiting.popleft()
            t_s.append(self._released_s)
            frames.append(frame)
        return Due(frames, range(first, first + len(frames)), t_s)

    def site(self) -> Site:
        assert self._last
        frame = self._last
        return Site(
            frame.camera,
            frame.lens.fy,
            frame.height_m,
            self._fixed,
            self._tracker.jitter,
            self._sighter.inflation,
            self._sighter.looseness,
        )

    def _track(self, t_s: float, frame: Frame) -> None:
        sightings = self._sighter.sight(self.proposer.propose(frame), frame.lens, self._tracker.usual_jitter)
        self._steps.append(self._tracker.step(t_s, frame, sightings))
