"""From a round's pieces to final frames: draft, decide, hide, number, and watch for events."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np

from atia_core.privacy.leftovers import left_by
from atia_core.records import FinalFrame, Label
from atia_fusion.brief import Brief
from atia_fusion.conduct.events import EventWatch
from atia_fusion.deciding import decide
from atia_fusion.drafting import Drafter
from atia_fusion.numbering import Numbering, Ties
from atia_fusion.placing.placer import Placer
from atia_fusion.privacy.guard import Guard
from atia_fusion.privacy.reach import Reach
from atia_fusion.privacy.screen import Verdict
from atia_fusion.radio_log import RadioLog
from atia_fusion.second_look import Search, SecondLook
from atia_fusion.survey import Survey
from atia_fusion.view import Due, View


class Finisher:
    def __init__(self, brief: Brief, radio: RadioLog, search: Search | None) -> None:
        self._brief, self._vocabulary, self._radio, self._search = brief, brief.vocabulary, radio, search
        self.guard = Guard(brief.policy, brief.vocabulary, radio.carriers)
        self.placer = Placer(brief.vocabulary.classes, radio.carriers)
        self.withheld: dict[str, Counter[str]] = defaultdict(Counter)
        """By camera and cause."""
        self._numbering = Numbering(brief.tracks_before)
        self._events = EventWatch(brief.site, brief.routes)

    def finish(self, view: View, due: Due, survey: Survey) -> Iterator[FinalFrame]:
        pieces, first, offsets_m = view.pieces, due.glimpses[0].frame, self._brief.offsets_m
        drafts = Drafter(due.places, first.lens, view.site, self._vocabulary).draft(pieces)
        hearing = view.hearing if self._brief.settings.use_radio else None
        self.placer.follow(hearing, {**survey.offsets_m(), **offsets_m}, first, (due.t_s[1], due.t_s[-1]))
        policy, screen = self.guard.policy_since(due.t_s[1]), None
        if policy.hides:
            reach = Reach(view.hearing, survey, offsets_m) if view.hearing else None
            screen = self.guard.screen(policy, view.latest, pieces, reach)

        drafts = drafts.take(np.argsort(drafts["frame"], kind="stable"))
        by_frame = np.split(drafts, np.searchsorted(drafts["frame"], due.places[1:]))
        second_look = SecondLook(self._search, pieces, self._vocabulary) if self._search else None
        tied = [(piece.track, Ties(piece.named, piece.twins)) for piece in pieces]
        for own, glimpse, (since_s, t_s) in zip(by_frame, due.glimpses, pairwise(due.t_s), strict=True):
            frame = glimpse.frame
            late = [view.late.popleft() for _ in range(len(view.late))]
            if policy.shuts(frame):
                self.withheld[frame.camera]["frames that the policy closes"] += 1
                continue
            if second_look:
                second_look.mend(frame, t_s, own)
            labels = decide(own, pieces, self._vocabulary)
            placed = list(self.placer.labels(frame, t_s, labels))
            ties = {it.track: Ties(it.devices) for it in placed} | dict(
                map(tied.__getitem__, own["piece"].tolist())
            )
            labels, verdict = labels + placed, None
            if screen:
                heard = list(dict.fromkeys([*self.guard.devices(frame.camera), *(it.device for it in late)]))
                verdict = screen.judge(glimpse, own, labels, heard)
            if verdict and verdict.veil.cause:
                self.withheld[frame.camera][f"frames masked whole because {verdict.veil.cause}"] += 1
            shown, shut_in = self._number(frame.camera, t_s, labels, ties, verdict)
            events = self._events.add(frame, t_s, shown, shut_in, verdict.closed if verdict else {})
            if glimpse.wanted:
                final = self._radio.complete(frame, shown, events, late, since_s, t_s)
                yield self.guard.release(final, policy, verdict)

    def _number(
        self, camera: str, t_s: float, labels: list[Label], ties: Mapping[int, Ties], verdict: Verdict | None
    ) -> tuple[list[Label], list[Label]]:
        """Those to show, and those that only a closed zone hides. Whoever has opted out gets no number."""
        if not verdict:
            return self._numbering.renumber(camera, t_s, labels, ties), []
        labels = left_by(verdict.personal, [it for it in labels if it.track not in verdict.hidden])
        numbered = self._numbering.renumber(camera, t_s, labels, ties)
        if not verdict.closed:
            return numbered, []
        outside = [new for old, new in zip(labels, numbered, strict=True) if old.track not in verdict.shut_in]
        shown = left_by(verdict.veil, outside)
        return shown, [it for it in numbered if it not in shown]
