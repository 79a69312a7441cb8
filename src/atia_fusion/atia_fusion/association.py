"""Gives each piece of each track its distance, and the devices that it carries."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit

from atia_core.arrays import Floats, Mask
from atia_core.registry import Carrier
from atia_fusion.assignment import assign
from atia_fusion.confidence import track_log_odds
from atia_fusion.evidence import Evidence, Fit
from atia_fusion.hearing import Hearing
from atia_fusion.paths import Path
from atia_fusion.pieces import Piece
from atia_fusion.scale import Site, judge_scale
from atia_fusion.sightings import Vocabulary
from atia_fusion.survey import Survey

SPY = None
MOST_PASSES = 4
SETTLED = 1.0
TEMPER = 1.0
DIST = 0.0
CARRYING_LOG_ODDS = -2.5
SAME_TRACK = 0.01
JOIN = 0.5
JOIN_S = 3.0
REMEMBER_S = 30.0
CUT_COST = 0.5
CUT_LOG_ODDS = 2.0
ADAPT = 1.0
CROWD = 0.5
BESIDE_LOG_ODDS = -2.5
CARRYING_PRIOR = 2.0
LEARN_FROM = 0.2
TRUST_POWER = 1.0
OTHER_CLASS = -6.0
LEAST_SIGHTINGS = 3
LEAST_CREDIT = 0.1
REACH_M = 1.5
REACH_PER_M = 0.08


class Associator:
    def __init__(self, vocabulary: Vocabulary, survey: Survey, carriers: Mapping[str, Carrier]) -> None:
        self._vocabulary, self._survey, self._carriers = vocabulary, survey, carriers
        self._last_s = -math.inf
        self._carrying = np.zeros((2, 2))

    def associate(self, paths: list[Path], site: Site, hearing: Hearing | None) -> list[Piece]:
        """Names depend on the survey and the survey on names, so they alternate until they agree."""
        if not paths:
            return []
        for _ in range(MOST_PASSES):
            self._survey.start_window()
            pieces = self._pass(paths, site, hearing)
            if self._survey.update() < SETTLED:
                break
        t_s = paths[0].window.t_s
        self._survey.remember(t_s[-1] - np.clip(self._last_s, t_s[0], t_s[-1]), REMEMBER_S)
        self._last_s = t_s[-1]
        self._carrying[0] = 0.9 * self._carrying[0] + 0.1 * self._carrying[1]
        return pieces

    def _pass(self, paths: list[Path], site: Site, hearing: Hearing | None) -> list[Piece]:
        vocabulary, survey = self._vocabulary, self._survey
        pieces, candidates, evidence = [], [], []
        for path in paths:
            belief = track_log_odds(path, site.inflation)
            credit = expit(belief)
            lasting = min(path.t_s[-1] - path.t_s[0], 3.0) / 3
            scale = judge_scale(path, site, vocabulary, survey, trust=credit * lasting)
            by_camera = (path.t_s[:1], np.exp([scale.log(survey)]))
            if not (hearing and credit > LEAST_CREDIT and len(path.sightings) >= LEAST_SIGHTINGS):
                pieces.append(Piece(path, path, belief, np.log(scale.doubt), float(np.exp(survey.mean[scale.numbers[0]])), by_camera))
                continue
            weigh = lambda part: Evidence(path, part, scale, site.jitter[path.family], hearing, vocabulary, survey)
            for part, found in self._divide(path, weigh(path), weigh):
                pieces.append(Piece(path, part, belief, np.log(scale.doubt), float(np.exp(survey.mean[scale.numbers[0]])), by_camera))
                candidates.append(pieces[-1])
                evidence.append(found)
        if not hearing or not candidates:
            return pieces

        log_odds = np.full((len(candidates), len(hearing.devices)), -np.inf)
        for row, (piece, found) in enumerate(zip(candidates, evidence, strict=True)):
            log_odds[row, found.devices] = self._log_odds(found) + np.log(expit(piece.log_odds)) - CUT_COST * (piece.part is not piece.path)
        posterior = assign(log_odds, *_relations(candidates, vocabulary))
        if SPY: SPY(candidates, evidence, log_odds, posterior, hearing)
        solid = np.array([expit(p.log_odds) * min(len(p.part.sightings) / 20, 1) ** 2 for p in candidates])
        self._carrying[1] = solid @ posterior.sum(axis=1), solid @ (1 - posterior.sum(axis=1))

        for piece, found, chances in zip(candidates, evidence, posterior, strict=True):
            ranked = [device for device in np.argsort(-chances, kind="stable")[:3] if chances[device] > 0.05]
            carrying, bare = self._carrying.sum(axis=0) + CARRYING_PRIOR
            piece.chances = {hearing.devices[device]: float(chances[device] * expit(np.log(carrying / bare) - BESIDE_LOG_ODDS - found.beside[np.searchsorted(found.devices, device)])) for device in ranked}
            piece.x = ranked and (chances[ranked[0]], found.beside[np.searchsorted(found.devices, ranked[0])], found.log_ratio[np.searchsorted(found.devices, ranked[0])], np.log(carrying / bare), found.crowd, piece.part.t_s[-1] - piece.part.t_s[0], piece.log_odds, len(piece.part.doubts()), len(piece.part.sightings) / len(piece.part.rows), found.nearest_m, piece.part.family, len(piece.part.rows) / len(piece.path.rows))
            for device in ranked:
                if chances[device] > LEARN_FROM:
                    fit = found.fit(int(np.searchsorted(found.devices, device)), trust=chances[device] ** TRUST_POWER)
                    if device == ranked[0] and chances[device] > 0.5:
                        piece.stretch = fit.t_s, fit.stretch; piece.blocked = hearing.t_s, hearing.blocked[device]
        return pieces

    def _log_odds(self, found: Evidence) -> Floats:
        carrying, bare = self._carrying.sum(axis=0) + CARRYING_PRIOR
        return TEMPER * found.log_ratio + CARRYING_LOG_ODDS + ADAPT * np.log(carrying / bare) - DIST * np.log(found.nearest_m / 15) - CROWD * np.log((found.crowd + 1) / 12)

    def _divide(self, part, whole, weigh):
        """Cut a track at a doubtful moment if the ranges say that it passed to another object there."""
        best, best_odds = None, CUT_LOG_ODDS
        if len(part.doubts()):
            as_one = np.logaddexp.reduce(self._log_odds(whole), initial=0)
        for row in part.doubts():
            halves = part.split(row)
            if not all(len(half.sightings) for half in halves):
                continue
            a, b = found = [weigh(half) for half in halves]
            both = np.append(self._log_odds(a), 0)[:, None] + np.append(self._log_odds(b), 0)
            differ = np.append(a.devices, -1)[:, None] != np.append(b.devices, -1)
            odds = np.logaddexp.reduce(both[differ], initial=-np.inf) - as_one
            if odds > best_odds:
                best, best_odds = zip(halves, found), odds
        if best is None:
            return [(part, whole)]
        return [piece for half, found in best for piece in self._divide(half, found, weigh)]


def _relations(pieces: list[Piece], vocabulary: Vocabulary) -> tuple[Mask, Floats]:
    """Which pieces cannot be one object, and which probably are."""
    ends = np.array([(piece.part.t_s[0], piece.part.t_s[-1]) for piece in pieces])
    cameras = pieces[0].part.window.camera_at(ends.ravel()).reshape(-1, 2, 3)
    stretch = np.array([piece.stretch[1][0] for piece in pieces])[:, None, None]
    states = np.array([piece.part.rows["state"][[0, -1]] for piece in pieces])
    sight_m = (states[..., :2] - cameras[..., :2]) * stretch
    xy = cameras[..., :2] + sight_m
    families = np.array([piece.part.family for piece in pieces])
    tracks = np.array([piece.path.id for piece in pieces])

    # Row i ends, and column j starts.
    gap_s = ends[:, 0] - ends[:, 1, None]
    jump_m = np.linalg.norm(xy[:, 0] - xy[:, 1, None], axis=2)
    distance_m = np.linalg.norm(sight_m, axis=2)
    speed_mps = np.linalg.norm(states[..., 4:], axis=2)
    fastest_mps = np.maximum(speed_mps[:, 0], speed_mps[:, 1, None]) + 0.2 * vocabulary.top_speeds_mps[families]
    reach_m = REACH_M + REACH_PER_M * (distance_m[:, 0] + distance_m[:, 1, None]) + fastest_mps * gap_s
    exclusive = (gap_s <= 0) & (gap_s.T <= 0)
    exclusive |= (gap_s > 0) & (jump_m > reach_m) & (tracks[:, None] != tracks)
    exclusive |= families[:, None] != families
    exclusive |= exclusive.T
    np.fill_diagonal(exclusive, False)

    drift_m = np.linalg.norm(xy[:, 0] - xy[:, 1, None] - (states[:, 0, 4:] + states[:, 1, None, 4:]) / 2 * gap_s[..., None], axis=2)
    kinship = JOIN * ((gap_s > 0) & (gap_s < JOIN_S) & (drift_m < reach_m - fastest_mps * gap_s) & ~exclusive)
    return exclusive, kinship + kinship.T
