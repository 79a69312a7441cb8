"""Frames and ranges in, labelled frames out. The same engine serves recordings and live topics."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise

from atia_core.pseudonyms import Pseudonyms
from atia_core.records import FinalFrame, Frame, Range
from atia_core.registry import Registry
from atia_fusion.association import Associator
from atia_fusion.deciding import decide, look_again
from atia_fusion.drafting import Drafter
from atia_fusion.paths import smooth
from atia_fusion.pieces import Piece
from atia_fusion.proposers.base import Proposer
from atia_fusion.radio_log import RadioLog
from atia_fusion.scale import Site
from atia_fusion.settings import FusionSettings
from atia_fusion.sightings import Vocabulary
from atia_fusion.survey import Survey
from atia_fusion.view import View

HISTORY_S = 15.0  # Evidence from before a frame that still counts towards its labels.
ROUNDS_PER_LAG = 4  # So a frame waits between three quarters of the lag and all of it.
WEIGH_EVERY_S = 0.5  # However short the lag, ranges are weighed no more often than this.


class Engine:
    """Tracks belong to a camera's `View`. Devices, and what is learnt about the rig, belong here."""

    def __init__(
        self,
        settings: FusionSettings,
        make_proposer: Callable[[], Proposer],
        registry: Registry,
        pseudonyms: Pseudonyms,
        offsets_m: Mapping[str, float] | None = None,
    ) -> None:
        self._settings = settings
        self._make_proposer = make_proposer
        self._vocabulary = Vocabulary(registry.classes)
        self._radio = RadioLog(registry, pseudonyms, keep_s=settings.lag + HISTORY_S)
        survey = Survey({pseudonyms.conceal(anchor): m for anchor, m in (offsets_m or {}).items()})
        self._associator = Associator(self._vocabulary, survey, self._radio.carriers)
        self._views: dict[str, View] = {}
        self._undeclared: Counter[str] = Counter()

    def add_range(self, reading: Range) -> None:
        if (usable := self._radio.add(reading)) and self._settings.use_radio:
            for view in self._views.values():
                view.proposer.hear(usable, self._radio.carriers[usable.device])

    def add_frame(self, frame: Frame) -> list[FinalFrame]:
        """Take a frame, and return those that have become final."""
        if frame.camera not in self._views:
            proposer = self._make_proposer()
            self._views[frame.camera] = View(proposer, self._vocabulary, self._settings.lag, self._undeclared)
        view, t_s = self._views[frame.camera], self._radio.seconds(frame.stamp_ns)
        final = []
        if not view.continues_with(t_s, frame):
            final = self._finalise(view, math.inf)
            if t_s < view.now_s:
                self._radio.rewind()
            view.restart()
        view.add(t_s, frame)
        if view.next_s - view.waiting[0][0] > self._settings.lag + 1e-6:
            final += self._finalise(view, view.waiting[0][0] + self._settings.lag / ROUNDS_PER_LAG)
        return final

    def flush(self) -> list[FinalFrame]:
        """Make every waiting frame final, with the evidence that there is."""
        return [frame for view in self._views.values() for frame in self._finalise(view, math.inf)]

    def offsets_m(self) -> dict[str, float]:
        """How much each anchor has been found to read long."""
        return self._associator.survey.offsets_m()

    @property
    def problems(self) -> Counter[str]:
        """What was left out, by cause."""
        boxes = {
            f"boxes of class `{name}`, which no registry declares": n for name, n in self._undeclared.items()
        }
        return self._radio.rejected + Counter(boxes)

    def _associate(self, view: View, site: Site) -> list[Piece]:
        start_s = view.waiting[0][0] - HISTORY_S
        paths = smooth(view.steps_since(start_s))
        hurried = self._settings.lag / ROUNDS_PER_LAG < WEIGH_EVERY_S
        if hurried and view.now_s - view.weighed_s < WEIGH_EVERY_S:
            return self._associator.carry_on(paths, site, view.pieces)
        hearing = self._radio.hear(start_s, view.now_s) if self._settings.use_radio else None
        view.weighed_s, view.pieces = view.now_s, self._associator.associate(paths, site, hearing)
        return view.pieces

    def _finalise(self, view: View, until_s: float) -> list[FinalFrame]:
        if not view.waiting:
            return []
        view.end_preview()
        site = view.site()
        pieces = self._associate(view, site)
        due = view.release(until_s)
        drafts = Drafter(due.places, due.frames[0].lens, site, self._vocabulary).draft(pieces)
        final = []
        for place, frame, (since_s, t_s) in zip(due.places, due.frames, pairwise(due.t_s), strict=True):
            own = drafts[drafts["frame"] == place]
            look_again(own, pieces, partial(view.proposer.look_again, frame), self._vocabulary)
            carried = {pieces[number].path.id: pieces[number].named for number in own["piece"]}
            labels = view.numbering.renumber(t_s, decide(own, pieces, self._vocabulary), carried)
            final.append(self._radio.complete(frame, labels, since_s, t_s))
        return final
