"""The camera's side of a walk: its boxes, found once, and their tracks under any pose of the camera."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile

import numpy as np

from atia_core.arrays import Floats, Ints
from atia_core.pseudonyms import Pseudonyms
from atia_core.records import Frame
from atia_core.registry import Registry
from atia_fusion.calibration.legs import even_parts
from atia_fusion.confidence import track_log_odds
from atia_fusion.evidence import Subject
from atia_fusion.lookout import Glimpse, Lookouts
from atia_fusion.outline import edges_from_pixels
from atia_fusion.paths import Path, smooth
from atia_fusion.proposers.base import Proposer
from atia_fusion.proposers.stored import StoredProposer
from atia_fusion.scale import Site, judge_scale
from atia_fusion.settings import FusionSettings
from atia_fusion.sightings import Sighter, Vocabulary
from atia_fusion.survey import Survey

LONGEST_S = 300.0
FRAME_GAP_S = 0.09  # Ten frames a second follow anybody.
WINDOW_S = 30.0  # As in fusion, whose constants are made for that.
MOST_BOXES = 2000
SOLID_SIGHTINGS = 10


def propose(frames: Callable[[], Iterator[Frame]], proposer: Proposer) -> list[Frame]:
    """Frames with the proposer's boxes as their detections, and without their pictures."""
    if proposer.lead_s:
        for frame in _thinned(frames(), proposer.lead_s):
            proposer.preview(frame)
    return [
        replace(frame, picture=None, detections=proposer.propose(frame))
        for frame in _thinned(frames(), LONGEST_S)
    ]


def people_in(frames: Sequence[Frame], vocabulary: Vocabulary) -> Floats:
    """The edges of boxes that surely show a whole person. They need no pose."""
    sighter, edges = Sighter(vocabulary, Counter()), []
    for frame in frames:
        seen = sighter.sight(StoredProposer().propose(frame), frame.lens, jitter=0.0)
        sure = (seen.classes == vocabulary.person) & (seen.log_odds > seen.inflation) & ~seen.cut.any(axis=1)
        edges.append(edges_from_pixels(frame.lens, seen.xyxy[sure]))
    every = np.concatenate(edges)
    return every[:: len(every) // MOST_BOXES + 1]


@dataclass(frozen=True)
class Tracks:
    """Times are seconds from the first frame."""

    frames: Sequence[Frame]
    windows: list[list[Path]]
    site: Site
    vocabulary: Vocabulary

    @classmethod
    def of(cls, frames: Sequence[Frame], registry: Registry) -> "Tracks":
        lookouts = Lookouts(FusionSettings(), lambda _: StoredProposer(), registry, Pseudonyms(b""))
        glimpses = [glimpse for frame in frames for glimpse in lookouts.see(frame)]
        windows = [smooth([glimpse.step for glimpse in window]) for window in _windows(glimpses)]
        return cls(frames, windows, glimpses[-1].site, lookouts.vocabulary)

    @property
    def paths(self) -> list[Path]:
        return [path for paths in self.windows for path in paths]

    @cached_property
    def survey(self) -> Survey:
        """What the camera alone learns of its proposer and its ground."""
        survey = Survey({})
        for _ in range(2):
            survey.start_window()
            for path in self._probably_real:
                judge_scale(path, self.site, self.vocabulary, survey, trust=min(np.ptp(path.t_s) / 3, 1))
            survey.update()
        return survey

    @cached_property
    def subjects(self) -> list[Subject]:
        site, vocabulary = self.site, self.vocabulary
        return [
            Subject.of(path, judge_scale(path, site, vocabulary, self.survey, trust=0), site, vocabulary)
            for path in self._probably_real
        ]

    @cached_property
    def _probably_real(self) -> list[Path]:
        return [path for path in self.paths if track_log_odds(path, self.site.inflation) > 0]

    def people(self) -> tuple[Floats, Ints]:
        """The edges of each person's median box in each second, and the track that each belongs to."""
        edges, tracks = [np.empty((0, 4))], list[int]()
        for path in (subject.path for subject in self.subjects):
            rows = path.whole[path.rows["class"][path.whole] == self.vocabulary.person]
            if len(rows) >= SOLID_SIGHTINGS:
                own = edges_from_pixels(self.frames[0].lens, path.rows["xyxy"][rows])
                seconds = np.split(own, np.flatnonzero(np.diff(path.t_s[rows] // 1)) + 1)
                edges += [np.median(second, axis=0)[None] for second in seconds]
                tracks += [path.id] * len(seconds)
        return np.concatenate(edges), np.array(tracks, dtype=int)


def _thinned(frames: Iterable[Frame], longest_s: float) -> Iterator[Frame]:
    last_s = -np.inf
    for frame in takewhile(lambda frame: frame.t_s < longest_s, frames):
        if frame.t_s - last_s >= FRAME_GAP_S:
            last_s = frame.t_s
            yield frame


def _windows(glimpses: Sequence[Glimpse]) -> Iterator[Sequence[Glimpse]]:
    breaks = [place for place, glimpse in enumerate(glimpses) if not glimpse.follows]
    t_s = np.array([glimpse.step.t_s for glimpse in glimpses])
    return (glimpses[part] for part in even_parts(t_s, breaks, WINDOW_S))
