"""The present: what each camera sees in its latest frame. It takes a few milliseconds, and never waits."""

import math
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from atia_core.privacy.leftovers import detections_left_by
from atia_core.privacy.veil import Veil
from atia_core.pseudonyms import Pseudonyms
from atia_core.records import Frame, Range
from atia_core.registry import Carrier, Registry
from atia_core.screening import RangeScreen
from atia_core.standstill import Standstill
from atia_fusion.key_frames import next_look_s
from atia_fusion.proposers.base import Proposer
from atia_fusion.scale import Site
from atia_fusion.settings import FusionSettings
from atia_fusion.sightings import Sighter, Vocabulary
from atia_fusion.tracking import Step, Tracker

LONGEST_PAUSE_S = 5.0  # No track survives a longer gap between frames.
STAMP_JITTER_S = 0.5  # A smaller step back in time is a camera driver's doing, and not a new start.


class Heard(NamedTuple):
    """A usable reading. Past this point, no device or anchor has a hardware address."""

    reading: Range
    carrier: Carrier


@dataclass(frozen=True, slots=True)
class Glimpse:
    """A frame, with its tracks as they seemed at the time."""

    frame: Frame
    step: Step
    site: Site
    origin_ns: int
    """The start of the engine's clock, on which the step is timed."""
    next_s: float
    """When the next frame is expected."""
    follows: bool
    """False for the first frame, and after a pause, a jump back in time or a change of resolution."""
    wanted: bool = True
    """Whether anybody wants it as a final frame."""
    radios_sound: bool = True
    """False while their clock or their unit seems wrong, or they bring more than can be taken."""

    def compressed(self) -> "Glimpse":
        return replace(self, frame=self.frame.compressed())


class _Untracked(NamedTuple):
    frame: Frame
    t_s: float
    next_s: float
    follows: bool


class Lookout:
    """One camera's proposer and tracker."""

    def __init__(
        self,
        proposer: Proposer,
        vocabulary: Vocabulary,
        lag_s: float,
        origin_ns: int,
        undeclared: Counter[str],
        may_spare: Callable[[], bool],
    ) -> None:
        self.proposer = proposer
        self.standing_s = math.inf
        """For how long the camera has stood still."""
        self._successor: tuple[Proposer, float] | None = None
        self._origin_ns = origin_ns
        self._sighter = Sighter(vocabulary, undeclared)
        self._tracker = Tracker(vocabulary)
        self._lead_s = min(proposer.lead_s, lag_s)
        self._previewing = self._lead_s > 0
        self._untracked: deque[_Untracked] = deque()
        self._now_s = -math.inf
        self._size = (0, 0)
        self._standstill = Standstill()
        self._may_spare, self._look_s = may_spare, -math.inf

    @property
    def behind(self) -> bool:
        """Whether frames wait for the proposer, which may first preview the start of the input."""
        return bool(self._untracked)

    def hand_over(self, proposer: Proposer) -> None:
        """The tracks carry on, and so does the old proposer while the new one previews."""
        self._successor = proposer, self._now_s

    def jumps_back(self, frame: Frame) -> bool:
        return self._seconds(frame) <= self._now_s - STAMP_JITTER_S

    def see(self, frame: Frame, most: float = math.inf) -> Iterator[Glimpse]:
        """Take a frame, and track at most so many of those that wait."""
        t_s, size = self._seconds(frame), (frame.lens.width, frame.lens.height)
        follows = -STAMP_JITTER_S < t_s - self._now_s < LONGEST_PAUSE_S and size == self._size
        if self.behind and not follows:
            yield from self.catch_up()
        before_s = self._now_s if follows else -math.inf
        self._now_s, self._size = max(t_s, before_s + 1e-3), size
        next_s = self._now_s + (self._now_s - before_s if follows else 1e-3)

        first_s = self._untracked[0].t_s if self._untracked else self._now_s
        if self._previewing and self._now_s - first_s < self._lead_s:
            self.proposer.preview(frame)
        self._previewing &= next_s - first_s <= self._lead_s + 1e-6
        latest = _Untracked(frame, self._now_s, next_s, follows)
        self._untracked.append(latest)
        if not self._previewing:
            yield from self.catch_up(most)
        if self.behind:
            self._untracked[-1] = latest._replace(frame=frame.compressed())

    def catch_up(self, most: float = math.inf) -> Iterator[Glimpse]:
        """End the preview, and track the frames that wait."""
        self._previewing = False
        for _ in range(int(min(len(self._untracked), most))):
            yield self._track(*self._untracked.popleft())

    def _seconds(self, frame: Frame) -> float:
        return (frame.stamp_ns - self._origin_ns) / 1e9

    def _track(self, frame: Frame, t_s: float, next_s: float, follows: bool) -> Glimpse:
        sighter, tracker, xyz = self._sighter, self._tracker, frame.world_from_camera[:3, 3].tolist()
        if not follows:
            tracker.drop_tracks()
        if self._successor:
            successor, since_s = self._successor
            if abs(t_s - since_s) < successor.lead_s:
                successor.preview(frame)
            else:
                self.proposer, self._successor = successor, None
        if veil := Veil.found_in(frame.picture, frame.lens):
            frame = replace(frame, masked=veil.share)
        sparing = follows and self.proposer.runtime and not veil and self._may_spare()
        if sparing and (t_s + next_s) / 2 < self._look_s:  # The frame nearest to that time is the key frame.
            step = tracker.step(t_s, frame, None)
        else:
            proposals = self.proposer.propose(frame)
            if veil:  # A mask that moves is nobody to label.
                proposals = detections_left_by(veil, proposals)
            step = tracker.step(t_s, frame, sighter.sight(proposals, frame.lens, tracker.usual_jitter))
            self._look_s = next_look_s(step) if sparing or not follows else t_s
        self.standing_s = self._standstill.add(t_s, xyz)
        site = Site(
            frame.camera,
            frame.lens.fy,
            frame.height_m,
            not self._standstill.has_moved,
            tracker.jitter,
            sighter.inflation,
            sighter.looseness,
        )
        return Glimpse(frame, step, site, self._origin_ns, next_s, follows)


class Lookouts:
    """All the cameras, on one clock, and the radios that they share."""

    def __init__(
        self,
        settings: FusionSettings,
        make_proposer: Callable[[str], Proposer],
        registry: Registry,
        pseudonyms: Pseudonyms,
    ) -> None:
        self.by_camera: dict[str, Lookout] = {}
        self.vocabulary = Vocabulary(registry.classes)
        self.may_spare = False
        """Whether a model may be run on key frames only."""
        self._settings = settings
        self._make_proposer = make_proposer
        self.carrier = lru_cache(4096)(registry.carrier)
        self._conceal = lru_cache(4096)(pseudonyms.conceal)
        self._screen = RangeScreen()
        self.undeclared: Counter[str] = Counter()
        self._origin_ns: int | None = None

    @property
    def problems(self) -> Counter[str]:
        """What was left out, by cause."""
        undeclared = self.undeclared.copy()  # Diagnostics ask from another thread.
        boxes = {f"boxes of class `{name}`, which no registry declares": n for name, n in undeclared.items()}
        return self._screen.counts.copy() + Counter(boxes)

    def hear(self, reading: Range) -> Heard | None:
        stamp_ns, anchor, device, *measures = reading
        carrier = self.carrier(device)
        reading = Range._make(
            (stamp_ns, self._conceal(anchor), carrier.name or self._conceal(device), *measures)
        )
        if not self._screen.accept(reading):
            return None
        for lookout in self.by_camera.values() if self._settings.use_radio else ():
            lookout.proposer.hear(reading, carrier)
        return Heard(reading, carrier)

    def see(self, frame: Frame, most: float = math.inf) -> Iterator[Glimpse]:
        if self._origin_ns is None:
            self._origin_ns = frame.stamp_ns
        if frame.camera not in self.by_camera:
            self.by_camera[frame.camera] = Lookout(
                self._make_proposer(frame.camera),
                self.vocabulary,
                self._settings.lag,
                self._origin_ns,
                self.undeclared,
                lambda: self.may_spare,
            )
        lookout = self.by_camera[frame.camera]
        if lookout.jumps_back(frame):
            self._screen.rewind()
        return lookout.see(frame, most)
