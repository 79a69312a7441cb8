"""The past: frames wait here until later sightings and ranges have said all that they can about them."""

import math
from collections import Counter
from collections.abc import Iterator

from atia_core.privacy.policy import Policy
from atia_core.records import FinalFrame
from atia_fusion.association import Associator
from atia_fusion.brief import Brief
from atia_fusion.calibration.watch import AnchorWatch
from atia_fusion.conduct.ways import way_at
from atia_fusion.early import Belief, believe
from atia_fusion.finishing import Finisher
from atia_fusion.hearing import Hearing
from atia_fusion.lookout import Glimpse, Heard
from atia_fusion.paths import smooth
from atia_fusion.pieces import Piece
from atia_fusion.privacy.reach import GONE_S
from atia_fusion.radio_log import RadioLog
from atia_fusion.second_look import Search
from atia_fusion.sharing import Sharing
from atia_fusion.survey import Survey
from atia_fusion.tracking import Step
from atia_fusion.view import View

HISTORY_S = 15.0  # Evidence from before a frame that still counts towards its labels.
ROUNDS_PER_LAG = 4  # So a frame waits between three quarters of the lag and all of it.
WEIGH_EVERY_S = 0.5  # However short the lag, ranges are weighed no more often than this.


class Hindsight:
    """Tracks belong to a camera's `View`. Devices, and what is learnt about the rig, belong here."""

    def __init__(self, brief: Brief, search: Search | None = None) -> None:
        self._brief, self._settings, self._vocabulary = brief, brief.settings, brief.vocabulary
        self._radio = RadioLog(keep_s=brief.settings.lag + HISTORY_S)
        self._associator = Associator(brief.vocabulary, Survey(brief.offsets_m), self._radio.carriers)
        # Beliefs are formed whenever there is time, which must not sway the final labels' survey.
        self._early_associator = Associator(brief.vocabulary, Survey(brief.offsets_m), self._radio.carriers)
        self._watch = AnchorWatch(brief.vocabulary, brief.offsets_m)
        self._sharing = Sharing(brief.vocabulary)
        self._finisher = Finisher(brief, self._radio, search)
        self._views: dict[str, View] = {}

    def hear(self, heard: Heard) -> None:
        t_s = self._radio.add(heard)
        for view in self._views.values():
            if t_s <= view.released_s:
                view.late.append(heard.reading)

    def change_policy(self, policy: Policy) -> None:
        self._finisher.guard.change(policy, max((it.now_s for it in self._views.values()), default=-math.inf))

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
        hearing = self._radio.hear(view.now_s - HISTORY_S, view.now_s) if steps else None
        pieces = self._weigh(self._early_associator, view, steps, hearing) if steps else []
        return {piece.track: believe(piece, self._vocabulary) for piece in pieces if piece.is_latest}

    def offsets_m(self) -> dict[str, float]:
        """How much each anchor has been found to read long."""
        return self._associator.survey.offsets_m()

    def withheld(self, camera: str) -> Counter[str]:
        """How many of its frames the policy has left nothing of, by cause."""
        return self._finisher.withheld[camera]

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
        self._sharing.clear()
        self._finisher.placer.clear()
        self._finisher.guard.forget(math.inf)

    def _weigh(
        self, associator: Associator, view: View, steps: list[Step], hearing: Hearing | None
    ) -> list[Piece]:
        hearing = hearing if self._settings.use_radio else None
        pieces = associator.associate(smooth(steps), view.site, hearing)
        if pieces and hearing:
            self._watch.look(pieces, view.site, hearing)
        for piece in pieces if self._brief.site.pavements or self._brief.site.cycle_lanes else ():
            piece.way = way_at(self._brief.site, view.latest.map_from_world, piece.middle_xyz).kind
        return pieces

    def _associate(self, view: View, start_s: float) -> None:
        hurried = self._settings.lag / ROUNDS_PER_LAG < WEIGH_EVERY_S
        if hurried and view.now_s - view.weighed_s < WEIGH_EVERY_S:
            view.pieces = self._associator.carry_on(smooth(view.steps_since()), view.site, view.weighed)
            if self._finisher.guard.policy_since(start_s).hides:  # A device may just have come.
                view.hearing = self._radio.hear(start_s + HISTORY_S - GONE_S, view.now_s)
            return
        view.weighed_s, view.hearing = view.now_s, self._radio.hear(start_s, view.now_s)
        view.pieces = view.weighed = self._weigh(self._associator, view, view.steps_since(), view.hearing)
        if len(self._views) > 1:
            self._sharing.share(view.site.camera, view.pieces)

    def _finalise(self, view: View, until_s: float) -> Iterator[FinalFrame]:
        start_s = view.waiting[0].step.t_s - HISTORY_S
        view.forget(start_s)
        self._finisher.guard.forget(start_s - self._settings.lag)
        due = view.release(until_s)
        if not any(glimpse.wanted for glimpse in due.glimpses):
            return
        for other in self._views.values():  # Otherwise the first camera to be due would have no help.
            if other is not view and other.waiting and other.weighed_s < due.t_s[-1] - WEIGH_EVERY_S:
                self._associate(other, start_s)
        self._associate(view, start_s)
        yield from self._finisher.finish(view, due, self._associator.survey)
