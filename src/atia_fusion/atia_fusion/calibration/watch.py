"""Notices, while fusion runs, an anchor that is no longer where the rig has it.

Fusion's own names cannot show that: once an anchor is wrong, few devices are named, and only where it hardly
matters. So calibration's search is run on the latest tracks, with each anchor free to be elsewhere.
"""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from atia_core.arrays import Floats
from atia_fusion.calibration.grids import grid_of, rings_m
from atia_fusion.calibration.legs import Trail, best_legs, turns
from atia_fusion.calibration.search import Grid, Search
from atia_fusion.confidence import track_log_odds
from atia_fusion.evidence import Subject
from atia_fusion.hearing import STILL_M, Hearing
from atia_fusion.paths import Window
from atia_fusion.pieces import Piece
from atia_fusion.scale import Site
from atia_fusion.sightings import Vocabulary

EVERY_S = 15.0
MOST_LEGS = 10
MOST_DEVICES, MOST_ANCHORS = 64, 12  # The search takes time and memory for each pair of them.
STAYED_CHANCE = 0.9
LEAST_MOVE_M = 1.5  # Less is lost in the camera's errors, and the survey takes it up as an offset.
NEAR_M, FARTHEST_M = 6.0, 30.0
VEHICLE_M = 4.5
LEAST_LOG_ODDS = 5.0  # For each anchor, of a guess at who carries what, for it to have a say.
MOVED_LOG_ODDS = 5.0
LOOKS = 3  # An anchor seems to have moved if most of so many looks that had a say find so.


def as_problems(moved: Iterable[str]) -> Counter[str]:
    return Counter(f"anchor that seems to have moved ({anchor}; run `atia calibrate`)" for anchor in moved)


class AnchorWatch:
    def __init__(self, vocabulary: Vocabulary, offsets_m: Mapping[str, float]) -> None:
        self._vocabulary, self._offsets_m = vocabulary, offsets_m
        self._shifts_m = rings_m(NEAR_M, FARTHEST_M)
        self._looked_s: dict[str, float] = {}
        self._verdicts: dict[str, deque[bool]] = defaultdict(lambda: deque(maxlen=LOOKS))

    @property
    def moved(self) -> list[str]:
        return sorted(anchor for anchor, verdicts in self._verdicts.items() if sum(verdicts) > LOOKS / 2)

    def look(self, pieces: Sequence[Piece], site: Site, hearing: Hearing) -> None:
        """It does nothing until `EVERY_S` have passed for this camera."""
        window = pieces[0].path.window
        if abs(window.t_s[-1] - self._looked_s.get(site.camera, -math.inf)) < EVERY_S:
            return
        self._looked_s[site.camera] = window.t_s[-1]
        subjects = [
            Subject.of(piece.path, piece.scale, site, self._vocabulary)
            for piece in pieces
            if piece.is_latest and track_log_odds(piece.path, site.inflation) > 0
        ]
        if not (legs := best_legs(subjects, MOST_LEGS)):
            return
        hearing = hearing.nearest(MOST_DEVICES, MOST_ANCHORS)
        grids = [
            self._grid(anchor, hearing.t_s, xyz, window)
            for anchor, xyz in zip(hearing.anchors, hearing.anchor_xyz, strict=True)
        ]
        guess = Search(legs, hearing, grids).guess(clock_s=0.0)
        moved = [belief.moved_log_odds > MOVED_LOG_ODDS for belief in guess.beliefs]
        # In a queue, other carriers fit too if all the anchors are shifted along it.
        if guess.log_odds > LEAST_LOG_ODDS * len(grids) and sum(moved) <= 1:
            for anchor, grid, belief, verdict in zip(
                hearing.anchors, grids, guess.beliefs, moved, strict=True
            ):
                if belief is not grid.prior:
                    self._verdicts[anchor].append(verdict)

    def _grid(self, anchor: str, t_s: Floats, xyz: Floats, window: Window) -> Grid:
        riding = np.ptp(xyz, axis=0).max() > STILL_M
        turn, moves_m = turns(window.world_from_camera, riding), np.linalg.norm(self._shifts_m, axis=1)
        possible = (moves_m > LEAST_MOVE_M) & (moves_m < (VEHICLE_M if riding else math.inf))
        trail = Trail(t_s, xyz, turn[np.searchsorted(window.t_s[:-1], t_s)])
        offset_m = self._offsets_m.get(anchor)
        # A move along the line of sight looks like another offset, so a known offset is held to.
        return grid_of(trail, self._shifts_m[possible], STAYED_CHANCE, offset_m, maybe_far=offset_m is None)
