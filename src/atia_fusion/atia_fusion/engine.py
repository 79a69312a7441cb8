"""Frames and ranges in, labelled frames out. `live.engine` runs the same two halves side by side."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator

from atia_core.arrays import Floats
from atia_core.boxes import Boxes
from atia_core.privacy.policy import Policy
from atia_core.records import FinalFrame, Frame, Range
from atia_core.registry import Registry
from atia_fusion.brief import Brief
from atia_fusion.calibration.watch import as_problems
from atia_fusion.hindsight import Hindsight
from atia_fusion.key_frames import LEAST_LAG_S
from atia_fusion.lookout import Glimpse, Heard, Lookouts
from atia_fusion.proposers.base import Proposer


class Engine:
    """The lookouts propose and track. Hindsight associates, refines and decides."""

    def __init__(self, brief: Brief, make_proposer: Callable[[str], Proposer], registry: Registry) -> None:
        """`make_proposer` is given a camera's name."""
        self._lookouts = Lookouts(brief.settings, make_proposer, registry, brief.policy.pseudonyms)
        self._hindsight = Hindsight(brief, self._look_again)
        self._moved: set[str] = set()
        asked = brief.settings.key_frames
        self._key_frames = brief.settings.lag >= LEAST_LAG_S if asked is None else asked
        self._spare_unless_masking(brief.policy)

    def change_policy(self, policy: Policy) -> None:
        self._hindsight.change_policy(policy)
        self._spare_unless_masking(policy)

    def fuse(self, stream: Iterable[Frame | Range]) -> Iterator[FinalFrame]:
        return self.review(self.watch(stream))

    def watch(self, stream: Iterable[Frame | Range]) -> Generator[Glimpse | Heard, None, None]:
        """The first half. It may run ahead of the second, on a thread of its own."""
        for record in stream:
            if isinstance(record, Frame):
                yield from map(Glimpse.compressed, self._lookouts.see(record))
            elif heard := self._lookouts.hear(record):
                yield heard
        for lookout in self._lookouts.by_camera.values():
            yield from map(Glimpse.compressed, lookout.catch_up())

    def review(self, watched: Iterable[Glimpse | Heard]) -> Iterator[FinalFrame]:
        """The second half. At the end, every waiting frame is made final with the evidence that there is."""
        for news in watched:
            if isinstance(news, Heard):
                self._hindsight.hear(news)
            else:
                self._moved.update(self._hindsight.moved_anchors)
                yield from self._hindsight.add(news)
        self._moved.update(self._hindsight.moved_anchors)
        for camera in self._lookouts.by_camera:
            yield from self._hindsight.flush(camera)

    def offsets_m(self) -> dict[str, float]:
        """How much each anchor has been found to read long."""
        return self._hindsight.offsets_m()

    def withheld(self, camera: str) -> Counter[str]:
        return self._hindsight.withheld(camera)

    def problems(self, camera: str) -> Counter[str]:
        """What was left out or seemed wrong, by cause."""
        moved = as_problems(sorted(self._moved.union(self._hindsight.moved_anchors)))
        return self._lookouts.problems + moved + self.withheld(camera)

    def _spare_unless_masking(self, policy: Policy) -> None:
        """No mask may rest on a frame that nobody looked at."""
        self._lookouts.may_spare = self._key_frames and not policy.hides

    def _look_again(self, frame: Frame, expected_xyxy: Floats) -> Boxes:
        return self._lookouts.by_camera[frame.camera].proposer.look_again(frame, expected_xyxy)
