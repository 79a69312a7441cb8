"""Finds carriers and rig together: a search from nothing, and then fusion's naming and a fit by turns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from atia_core.arrays import Floats
from atia_core.errors import InputError
from atia_core.layout import CARRIED_M
from atia_core.range_model import CELL_S
from atia_core.registry import Carrier
from atia_fusion.association import FAR_OFFSET_M, Associator
from atia_fusion.calibration.adjustment import CLOCK, HELD, SCALE, Adjustment, Anchor, CameraDoubt, Fit
from atia_fusion.calibration.advice import lacking_way
from atia_fusion.calibration.footage import Tracks
from atia_fusion.calibration.grids import extent_m, grid_of, rings_m
from atia_fusion.calibration.legs import Leg, best_legs
from atia_fusion.calibration.rivals import Rivals, find_rivals
from atia_fusion.calibration.scene import Mounting
from atia_fusion.calibration.search import Grid, Guess, Search
from atia_fusion.hearing import Hearing
from atia_fusion.survey import Survey

WIDEST_CLOCK_S = 30.0
USUAL_CLOCK_S = 1.5  # Offsets up to this are always tried in full, and so many of the promising others:
PROMISING_CLOCKS = 14
SAME_CLOCK_S = 2.5
LEAST_LEAD = 10.0  # Log odds of the best guess over any at another offset of the clock, and over none.
MOST_LEGS = {"pole": 14, "vehicle": 60}  # A vehicle's anchors have one place each, so its legs cost little.
STAYED_CHANCE = 0.999  # That a placed anchor is where it is said to be.
NAMING_ROUNDS = 2
LEAST_WALK_M = 5.0

# Where an anchor is expected: somewhere beside the walk, or near a vehicle's camera. A walk on level ground
# hardly shows its height.
BESIDE_M = 8.0
USUAL_HEIGHT_M, HEIGHT_STD_M = 2.5, 1.5
RIDING_STD_M = np.array([1.0, 1.0, 0.5])


@dataclass(frozen=True)
class Start:
    fit: Fit
    moved: list[bool]
    """By anchor: whether the walk contradicts the place that it was given."""
    pairs: list[tuple[Leg, int]]
    log_odds_by_clock: dict[float, float]


@dataclass(frozen=True)
class Matching:
    tracks: Tracks
    hearing: Hearing
    mountings: Sequence[Mounting]
    offsets_m: Mapping[str, float]
    carriers: Mapping[str, Carrier]
    on_pole: bool

    @cached_property
    def _legs(self) -> list[Leg]:
        if legs := best_legs(self.tracks.subjects, MOST_LEGS["pole" if self.on_pole else "vehicle"]):
            return legs
        raise InputError("nobody stays wholly in view for a few seconds; walk about in view with a tag")

    @cached_property
    def _extent_m(self) -> tuple[Floats, float]:
        return extent_m(np.concatenate([leg.sketch[0] for leg in self._legs]))

    def search(self) -> Start:
        grids = [self._grid(mounting) for mounting in self.mountings]
        guesses = _guesses(Search(self._legs, self.hearing, grids))
        best = guesses[0]
        rival = next(guess for guess in guesses if abs(guess.clock_s - best.clock_s) > SAME_CLOCK_S)
        if best.log_odds - max(rival.log_odds, 0) < LEAST_LEAD:
            way = lacking_way(self._legs, self.tracks.frames[0])
            raise InputError(
                "the walk does not show whose ranges are whose, and when; with a tag on you, "
                + (f"also walk {way}" if way else "walk for longer, with stops, turns and changes of pace")
                + f". The radio's clock must be within {WIDEST_CLOCK_S:.0f} s of the camera's."
            )
        rows, moved = [], []
        for mounting, grid, belief in zip(self.mountings, grids, best.beliefs, strict=True):
            stayed = belief.moved_log_odds < 0
            likeliest = np.where((belief.places == 0) == stayed, belief.log_odds, -np.inf).argmax()
            rows.append((*grid.shifts_m[belief.places[likeliest]], belief.offset_m[likeliest]))
            moved.append(mounting.placed and not stayed)
        table = np.array(rows)
        far = np.abs(table[:, 3] - [self.offsets_m.get(it.name, 0) for it in self.mountings]) > FAR_OFFSET_M
        fit = Fit.first(best.clock_s, table, far, len(self.tracks.survey.mean))
        return Start(fit, moved, best.pairs, {guess.clock_s: guess.log_odds for guess in guesses})

    def refine(self, start: Start, camera: CameraDoubt) -> tuple[Rivals, Adjustment]:
        anchors = [self._anchor(*each) for each in zip(self.mountings, start.moved, strict=True)]
        fit, pairs, multipath = start.fit, start.pairs, 1.0

        def adjust() -> Adjustment:
            return Adjustment(pairs, self.hearing, anchors, camera, multipath, fit)

        if pairs:
            fit = find_rivals(adjust(), anchors, fit).best
        for _ in range(NAMING_ROUNDS):
            pairs, multipath = self._name(fit)
            fit = adjust().solve(fit)
        adjustment = adjust()
        return find_rivals(adjustment, anchors, fit), adjustment

    def _name(self, fit: Fit) -> tuple[list[tuple[Leg, int]], float]:
        """The carriers that fusion would name with this rig, and how much multipath it would find."""
        t_s, site = self.hearing.t_s + fit.values[CLOCK], self.tracks.site
        anchor_xyz = [
            it.trail.shifted(t_s, row[:3]) for it, row in zip(self.mountings, fit.anchors, strict=True)
        ]
        hearing = replace(self.hearing, t_s=t_s, anchor_xyz=np.array(anchor_xyz))
        site = replace(site, height_m=site.height_m and site.height_m * np.exp(fit.values[SCALE]))
        survey = Survey(dict(zip(hearing.anchors, fit.anchors[:, 3], strict=True)))
        associator = Associator(self.tracks.vocabulary, survey, self.carriers)
        subjects = {id(subject.path): subject for subject in self.tracks.subjects}
        pairs = [
            (leg, hearing.devices.index(device))
            for paths in self.tracks.windows
            for piece in associator.associate(paths, site, hearing)
            if id(piece.path) in subjects
            and np.ptp((leg := Leg(subjects[id(piece.path)], piece.part)).span_s) > 1
            for device in piece.named
        ]
        if not pairs:
            raise InputError(
                "no device stays with anybody in view; check the camera's calibration, and walk alone"
            )
        return pairs, associator.survey.multipath

    def _grid(self, mounting: Mounting) -> Grid:
        offset_m = self.offsets_m.get(mounting.name)
        if not self.on_pole:
            return grid_of(mounting.trail, np.empty((0, 3)), 1.0, offset_m)
        _, radius_m = self._extent_m
        elsewhere_m = self._anchor(mounting, moved=True).shift_m + rings_m(max(radius_m, LEAST_WALK_M))
        return grid_of(mounting.trail, elsewhere_m, STAYED_CHANCE * mounting.placed, offset_m)

    def _anchor(self, mounting: Mounting, moved: bool) -> Anchor:
        shift_m: Floats = np.zeros(3)
        std_m = RIDING_STD_M
        if mounting.measured and not moved:
            std_m = np.full(3, HELD)
        elif self.on_pole:
            middle, radius_m = self._extent_m
            shift_m = middle - mounting.trail.xyz[0]
            shift_m[2] = 0 if mounting.placed and not moved else shift_m[2] + USUAL_HEIGHT_M - CARRIED_M
            std_m = np.array([BESIDE_M + radius_m, BESIDE_M + radius_m, HEIGHT_STD_M])
        return Anchor(mounting.trail, self.offsets_m.get(mounting.name), shift_m, std_m)


def _guesses(search: Search) -> list[Guess]:
    """The best first. A smaller offset of the clock is likelier."""
    clocks_s = np.arange(-WIDEST_CLOCK_S, WIDEST_CLOCK_S + CELL_S, CELL_S)
    usual = np.abs(clocks_s) <= USUAL_CLOCK_S
    others_s = sorted(clocks_s[~usual], key=lambda clock_s: -search.promise(clock_s))[:PROMISING_CLOCKS]
    guesses = [search.guess(float(clock_s)) for clock_s in (*clocks_s[usual], *others_s)]
    guesses = [it._replace(log_odds=it.log_odds - np.log1p(it.clock_s**2)) for it in guesses]
    return sorted(guesses, key=lambda guess: -guess.log_odds)
