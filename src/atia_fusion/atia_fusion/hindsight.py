"""The past: frames wait here until later sightings and ranges have said all that they can about them."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import pairwise

from atia_core.arrays import Floats
from atia_core.boxes import Boxes
from atia_core.records import FinalFrame, Frame
from atia_fusion.association import Associator
from atia_fusion.calibration.watch import AnchorWatch
from atia_fusion.deciding import decide, look_again
from atia_fusion.drafting import Drafter
from atia_fusion.early import Belief, believe
from atia_fusion.lookout import Glimpse, Heard
from atia_fusion.paths import smooth
from atia_fusion.pieces import Piece
from atia_fusion.radio_log import RadioLog
from atia_fusion.settings import FusionSettings
from atia_fusion.sightings import Vocabulary
from atia_fusion.survey import Survey
from atia_fusion.tracking import Step
from atia_fusion.view import View

HISTORY_S = 15.0  # Evidence from before a frame that still counts towards its labels.
ROUNDS_PER_LAG = 4  # So a frame waits between three quarters of the lag and all of it.
WEIGH_EVERY_S = 0.5  # However short the lag, ranges are weighed no more often than this.


class Hindsight:
    """Tracks belong to a camera's `View`. Devices, and what is learnt about the rig, belong here."""

    def __init__(
        self,
        settings: FusionSettings,
        vocabulary: Vocabulary,
        offsets_m: Mapping[str, float],
        search: Callable[[Frame, Floats], Boxes] | None = None,
    ) -> None:
        self._settings = settings
        self._vocabulary = vocabulary
        self._search = search
        self._radio = RadioLog(keep_s=settings.lag + HISTORY_S)
        self._associator = Associator(vocabulary, Survey(offsets_m), self._radio.carriers)
        # Beliefs are formed whenever there is time, which must not sway the final labels' survey.
        self._early_associator = Associator(vocabulary, Survey(offsets_m), self._radio.carriers)
        self._watch = AnchorWatch(vocabulary, offsets_m)
        self._views: dict[str, View] = {}

    def hear(self, heard: Heard) -> None:
        t_s = self._radio.add(heard)
        for view in self._views.values():
            if t_s <= view.released_s:
                view.late.append(heard.reading)

    def add(self, glimpse: Glimpse) -> Iterator[FinalFrame]:
        """Take a frame, and give those that have become final."""
        camera, lag_s = glimpse.frame.camera, self._settings.lag
        view = self._views.get(camera) or self._views.setdefault(camera, View(glimpse))
        if glimpse.step.t_s < view.now_s:
            yield from self._rewind()
        elif not glimpse.follows:
            yield from self.flush(camera)
            view.restart()
        self._radio.follow(glimpse.origin_ns, glimpse.frame.stamp_ns)
        view.add(glimpse)
        oldest_s = view.waiting[0].step.t_s
        if glimpse.next_s - oldest_s > lag_s + 1e-6:
            yield from self._finalise(view, oldest_s + lag_s / ROUNDS_PER_LAG)

    def flush(self, camera: str) -> Iterator[FinalFrame]:
        """Make a camera's waiting frames final, with the evidence that there is."""
        if (view := self._views.get(camera)) and view.waiting:
            yield from self._finalise(view, math.inf)

    def beliefs(self, camera: str) -> dict[int, Belief]:
        """What can be said by now of the tracks that a camera follows."""
        view = self._views[camera]
        steps = view.steps_since(view.now_s - HISTORY_S)
        pieces = self._weigh(self._early_associator, view, steps, view.now_s - HISTORY_S) if steps else []
        return {piece.track: believe(piece, self._vocabulary) for piece in pieces if piece.is_latest}

    def offsets_m(self) -> dict[str, float]:
        """How much each anchor has been found to read long."""
        return self._associator.survey.offsets_m()

    @property
    def moved_anchors(self) -> list[str]:
        """Those that lately seem not to be where the rig has them."""
        return self._watch.moved

    def _rewind(self) -> Iterator[FinalFrame]:
        """Time has jumped back, as in a looping bag, and the other cameras' time is about to."""
        for camera, view in self._views.items():
            yield from self.flush(camera)
            view.restart()
            view.late.clear()
        self._radio.clear()

    def _weigh(self, associator: Associator, view: View, steps: list[Step], start_s: float) -> list[Piece]:
        hearing = self._radio.hear(start_s, view.now_s) if self._settings.use_radio else None
        pieces = associator.associate(smooth(steps), view.site, hearing)
        if pieces and hearing:
            self._watch.look(pieces, view.site, hearing)
        return pieces

    def _associate(self, view: View, start_s: float) -> list[Piece]:
        hurried = self._settings.lag / ROUNDS_PER_LAG < WEIGH_EVERY_S
        if hurried and view.now_s - view.weighed_s < WEIGH_EVERY_S:
            return self._associator.carry_on(smooth(view.steps_since()), view.site, view.pieces)
        view.weighed_s = view.now_s
        view.pieces = self._weigh(self._associator, view, view.steps_since(), start_s)
        return view.pieces

    def _finalise(self, view: View, until_s: float) -> Iterator[FinalFrame]:
        start_s = view.waiting[0].step.t_s - HISTORY_S
        view.forget(start_s)
        due = view.release(until_s)
        if not any(glimpse.wanted for glimpse in due.glimpses):
            return
        pieces = self._associate(view, start_s)
        drafts = Drafter(due.places, due.glimpses[0].frame.lens, view.site, self._vocabulary).draft(pieces)
        for place, glimpse, (since_s, t_s) in zip(due.places, due.glimpses, pairwise(due.t_s), strict=True):
            own = drafts[drafts["frame"] == place]
            if self._search:
                look_again(own, pieces, partial(self._search, glimpse.frame), self._vocabulary)
            carried = {pieces[number].track: pieces[number].named for number in own["piece"]}
            labels = view.numbering.renumber(t_s, decide(own, pieces, self._vocabulary), carried)
            if glimpse.wanted:
                yield self._radio.complete(glimpse.frame, labels, view.late, since_s, t_s)
            view.late.clear()
