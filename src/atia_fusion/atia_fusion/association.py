"""Cuts tracks into pieces that are one object each, and finds the devices that they carry."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from atia_core.arrays import Floats, Mask
from atia_core.registry import Carrier
from atia_fusion.assignment import assign
from atia_fusion.confidence import track_log_odds
from atia_fusion.evidence import Evidence, Subject
from atia_fusion.hearing import Hearing
from atia_fusion.paths import Path
from atia_fusion.pieces import Piece, exclusive
from atia_fusion.priors import Priors
from atia_fusion.residuals import Misses
from atia_fusion.scale import Site, judge_scale
from atia_fusion.sightings import Vocabulary
from atia_fusion.survey import Survey

MOST_PASSES = 4
SETTLED = 1.0  # Standard deviations by which the survey may still move.
LEAST_SIGHTINGS = 3
LEAST_LOG_ODDS = -2.2  # Of a track, below which not even the radio makes it worth believing.
FEW_DOUBTS = 4  # On a track with more, only those that the sieve finds promising are weighed.
SWAP_LOG_ODDS = -3.0  # That a track did pass to another object at a doubtful moment.
NEIGHBOUR_LOG_ODDS = -2.7  # That a track has an unseen neighbour.
LEAST_CHANCE = 0.2  # A device that is less likely than this to be on a piece tells the survey nothing.
# Masks must not rest on the assignment's being right. A piece is suspected of a device on a small chance, or
# if it fits the ranges by itself and no other piece of its time fits them far better.
SUSPECT_CHANCE = 0.01
SUSPECT_LOG_ODDS = -1.0
SUSPECT_LEAD = 6.0

# Multipath is not quite Gaussian, so the more of it a rig has, the more its Bayes factors are discounted.
DISTRUST = 0.25
SHARPENING = 0.3  # Without any, the model is too cautious: names are right far more often than it says.
# They are inexact, too: by up to this much in log odds for a piece of a second, and more for a longer one.
BLUR = 0.38
BLUR_POWER = 0.3

# Some chips are off by many metres. That is believed only if it explains the devices so much better.
FAR_OFFSET_M = 3.0
FAR_OFFSET_LOG_ODDS = -8.0
FAR_OFFSET_FACTOR = 1.3
MOST_TRIED_FAR = 16  # Tracks. So many tell whether a whole trial is worth while.
TRY_FAR_EVERY_S = 3.0  # A trial costs several ordinary rounds.


@dataclass(frozen=True)
class _Candidate:
    piece: Piece
    evidence: Evidence | None
    log_odds: Floats
    """For each device of the hearing, against carrying nothing."""
    misses: Misses | None = None


class Associator:
    def __init__(self, vocabulary: Vocabulary, survey: Survey, carriers: Mapping[str, Carrier]) -> None:
        self._vocabulary, self.survey, self._carriers = vocabulary, survey, carriers
        self._priors = Priors(vocabulary, carriers)
        self._last_s: dict[str, float] = {}
        self._tried_far_s = -math.inf

    def associate(self, paths: list[Path], site: Site, hearing: Hearing | None) -> list[Piece]:
        if not paths:
            return []
        candidates = self._settle(paths, site, hearing)
        start_s, end_s = paths[0].window.t_s[[0, -1]]
        due = abs(end_s - self._tried_far_s) >= TRY_FAR_EVERY_S
        if hearing and due and self.survey.could_be_far_off(hearing.anchors):
            candidates, self._tried_far_s = self._try_far_offsets(paths, site, hearing, candidates), end_s
        self.survey.remember(end_s - np.clip(self._last_s.get(site.camera, -math.inf), start_s, end_s))
        self._last_s[site.camera] = end_s
        return [candidate.piece for candidate in candidates]

    def carry_on(self, paths: list[Path], site: Site, earlier: list[Piece]) -> list[Piece]:
        """Extend the pieces of a moment ago, with their names, without weighing any range."""
        latest, pieces = {piece.path.id: piece for piece in earlier}, []
        for path in paths:
            known = latest.get(path.id)
            scale = known.scale if known else judge_scale(path, site, self._vocabulary, self.survey, trust=0)
            piece = Piece(path, path, track_log_odds(path, site.inflation), scale)
            pieces += piece.continuing(known) if known else [piece]
        return pieces

    def _settle(
        self, paths: list[Path], site: Site, hearing: Hearing | None, passes: int = MOST_PASSES
    ) -> list[_Candidate]:
        """Names depend on the survey and the survey on names, so they alternate until they agree."""
        for _ in range(passes):
            candidates = self._weigh(paths, site, hearing)
            if hearing:
                self._name([candidate for candidate in candidates if candidate.evidence], hearing)
            if self.survey.update() < SETTLED:
                break
        return candidates

    def _try_far_offsets(
        self, paths: list[Path], site: Site, hearing: Hearing, usual: list[_Candidate]
    ) -> list[_Candidate]:
        """Start again with offsets of any size, and keep to that if it explains the devices much better."""
        trial = Associator(self._vocabulary, self.survey.with_far_offsets(), self._carriers)
        longest = sorted(sorted(paths, key=lambda it: -len(it.rows))[:MOST_TRIED_FAR], key=lambda it: it.id)
        trial._settle(longest, site, hearing, passes=1)
        if not _far_off(trial.survey):
            return usual
        trial._settle(paths, site, hearing)
        far = trial._settle(paths, site, hearing)
        better = _explained(far) + FAR_OFFSET_LOG_ODDS >= FAR_OFFSET_FACTOR * _explained(usual)
        if not (better or _far_off(self.survey)):
            return usual
        self.survey, self._priors = trial.survey, trial._priors
        return far

    def _weigh(self, paths: list[Path], site: Site, hearing: Hearing | None) -> list[_Candidate]:
        self.survey.start_window()
        self._priors.expect(hearing.devices if hearing else [])
        vocabulary, candidates = self._vocabulary, []
        for path in paths:
            log_odds = track_log_odds(path, site.inflation)
            trust = expit(log_odds) * min((path.t_s[-1] - path.t_s[0]) / 3, 1)
            scale = judge_scale(path, site, vocabulary, self.survey, trust)
            piece = Piece(path, path, log_odds, scale)
            subject = Subject.of(path, scale, site, vocabulary)
            if hearing and log_odds > LEAST_LOG_ODDS and len(path.sightings) >= LEAST_SIGHTINGS:
                whole, sifted = self._compare(piece, subject, hearing), len(path.doubts()) > FEW_DOUBTS
                candidates += self._divide(whole, subject, hearing, sifted)
            else:
                candidates.append(_Candidate(piece, None, self._priors.impossible()))
        return candidates

    def _compare(self, piece: Piece, subject: Subject, hearing: Hearing) -> _Candidate:
        family, log_odds = piece.path.family, self._priors.impossible()
        misses = Misses(
            piece.part, subject.tall_m, piece.scale, self._priors.taller[family], hearing, self.survey
        )
        if (near := misses.residuals()) is None:
            return _Candidate(piece, None, log_odds, misses)
        evidence = Evidence(subject, piece.part, near, hearing, self.survey)
        log_odds[near.devices] = self._priors.log_odds(family, near.crowd)[near.devices]
        log_odds[near.devices] += evidence.log_ratio / (1 + DISTRUST * self.survey.doubt)
        return _Candidate(piece, evidence, log_odds + np.log(expit(piece.log_odds)), misses)

    def _divide(
        self, whole: _Candidate, subject: Subject, hearing: Hearing, sifted: bool
    ) -> list[_Candidate]:
        """Cut a track at each doubtful moment where the ranges say that it passed to another object."""
        best, best_log_odds = None, np.logaddexp.reduce(whole.log_odds, initial=0)
        doubts = whole.piece.part.doubts()
        if sifted and len(doubts) and whole.misses:
            doubts = doubts[whole.misses.sieve.promising(whole.piece.part.t_s[doubts])]
        for row in doubts:
            before, after = halves = [
                self._compare(half, subject, hearing) for half in whole.piece.split(row)
            ]
            fitting = np.isfinite(before.log_odds) | np.isfinite(after.log_odds)
            pairs = np.append(before.log_odds[fitting], 0)[:, None] + np.append(after.log_odds[fitting], 0)
            np.fill_diagonal(pairs, -np.inf)
            log_odds = np.logaddexp.reduce(pairs.ravel()) + SWAP_LOG_ODDS
            if log_odds > best_log_odds:
                best, best_log_odds = halves, log_odds
        return (
            [part for half in best for part in self._divide(half, subject, hearing, sifted)]
            if best
            else [whole]
        )

    def _name(self, candidates: list[_Candidate], hearing: Hearing) -> None:
        if not candidates:
            return
        candidates.sort(key=lambda candidate: candidate.piece.part.first)
        pieces = [candidate.piece for candidate in candidates]
        log_odds = np.array([candidate.log_odds for candidate in candidates])
        blur = BLUR * np.array([np.ptp(piece.part.t_s) + 0.5 for piece in pieces]) ** BLUR_POWER
        blur *= math.sqrt(self.survey.doubt)
        sharpened = log_odds * (1 + SHARPENING * (1 - self.survey.doubt))
        posterior = assign(sharpened, exclusive(pieces, self._vocabulary), blur)
        for row, device in zip(*np.nonzero(_suspected(pieces, log_odds, posterior)), strict=True):
            pieces[row].suspected[hearing.devices[device]] = float(posterior[row, device])
        self._priors.count_carriers(pieces, posterior.sum(axis=1).clip(max=1))

        for candidate, chances in zip(candidates, posterior, strict=True):
            piece, evidence = candidate.piece, candidate.evidence
            assert evidence
            likely = np.flatnonzero(chances > LEAST_CHANCE)
            for device in likely[np.argsort(-chances[likely], kind="stable")]:
                row = int(np.searchsorted(evidence.residuals.devices, device))
                stretch = evidence.believe(row, trust=chances[device])
                if not piece.chances and chances[device] > 0.5:
                    piece.ranged = evidence.residuals.t_s, stretch
                    piece.blocked = hearing.t_s, hearing.blocked[device]
                neighbour = (
                    NEIGHBOUR_LOG_ODDS - self._priors.carrying_log_odds + evidence.neighbour_log_ratio(row)
                )
                piece.chances[hearing.devices[device]] = float(chances[device] * expit(-neighbour))
                piece.suspected[hearing.devices[device]] = piece.chances[hearing.devices[device]]
            piece.heard = min(float(chances.sum()), 1.0)
            piece.carrier = self._carriers[piece.named[0]] if piece.named else None


def _suspected(pieces: list[Piece], log_odds: Floats, posterior: Floats) -> Mask:
    first_s, last_s = np.array([piece.part.t_s[[0, -1]] for piece in pieces]).T
    together = (first_s[:, None] < last_s) & (first_s < last_s[:, None])
    best = np.array([log_odds[row].max(axis=0, initial=-np.inf) for row in together])
    return (posterior > SUSPECT_CHANCE) | (log_odds > np.maximum(best - SUSPECT_LEAD, SUSPECT_LOG_ODDS))


def _far_off(survey: Survey) -> bool:
    return any(abs(offset_m) > FAR_OFFSET_M for offset_m in survey.offsets_m().values())


def _explained(candidates: list[_Candidate]) -> float:
    """The log odds of each device on its best piece, summed."""
    return float(np.max([candidate.log_odds for candidate in candidates], axis=0, initial=0).sum())
