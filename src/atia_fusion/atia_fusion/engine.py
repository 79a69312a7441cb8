"""Frames and ranges in, labelled frames out. `live.engine` runs the same two halves side by side."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping

from atia_core.arrays import Floats
from atia_core.boxes import Boxes
from atia_core.pseudonyms import Pseudonyms
from atia_core.records import FinalFrame, Frame, Range
from atia_core.registry import Registry
from atia_fusion.calibration.watch import as_problems
from atia_fusion.hindsight import Hindsight
from atia_fusion.lookout import Glimpse, Lookouts
from atia_fusion.proposers.base import Proposer
from atia_fusion.settings import FusionSettings


class Engine:
    """The lookouts propose and track. Hindsight associates, refines and decides."""

    def __init__(
        self,
        settings: FusionSettings,
        make_proposer: Callable[[], Proposer],
        registry: Registry,
        pseudonyms: Pseudonyms,
        offsets_m: Mapping[str, float] | None = None,
    ) -> None:
        self._lookouts = Lookouts(settings, lambda camera: make_proposer(), registry, pseudonyms)
        known_m = {pseudonyms.conceal(anchor): m for anchor, m in (offsets_m or {}).items()}
        self._hindsight = Hindsight(settings, self._lookouts.vocabulary, known_m, self._look_again)
        self._moved: set[str] = set()

    def add_range(self, reading: Range) -> None:
        if heard := self._lookouts.hear(reading):
            self._hindsight.hear(heard)

    def add_frame(self, frame: Frame) -> list[FinalFrame]:
        """Take a frame, and return those that have become final."""
        return self._review(self._lookouts.see(frame))

    def flush(self) -> list[FinalFrame]:
        """Make every waiting frame final, with the evidence that there is."""
        return [
            final
            for camera, lookout in self._lookouts.by_camera.items()
            for final in (*self._review(lookout.catch_up()), *self._hindsight.flush(camera))
        ]

    def offsets_m(self) -> dict[str, float]:
        """How much each anchor has been found to read long."""
        return self._hindsight.offsets_m()

    @property
    def problems(self) -> Counter[str]:
        """What was left out or seemed wrong, by cause."""
        return self._lookouts.problems + as_problems(sorted(self._moved.union(self._hindsight.moved_anchors)))

    def _review(self, glimpses: Iterable[Glimpse]) -> list[FinalFrame]:
        self._moved.update(self._hindsight.moved_anchors)
        return [final for glimpse in glimpses for final in self._hindsight.add(glimpse.compressed())]

    def _look_again(self, frame: Frame, expected_xyxy: Floats) -> Boxes:
        return self._lookouts.by_camera[frame.camera].proposer.look_again(frame, expected_xyxy)
