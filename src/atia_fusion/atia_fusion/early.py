"""Labels for the vehicle's own use, from the latest frame and from what was last believed of its tracks."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from atia_core.arrays import Floats
from atia_core.records import Label
from atia_fusion.classing import classify
from atia_fusion.conduct.activities import heading_mps
from atia_fusion.confidence import sighted_log_odds
from atia_fusion.deciding import decide
from atia_fusion.drafting import DRAFT, FARTHEST_M, make_room_for_bicycle
from atia_fusion.lookout import Glimpse
from atia_fusion.outline import outline, pixels_from_edges
from atia_fusion.pieces import Piece
from atia_fusion.sightings import SMALLEST_SIDE_PX, Vocabulary

STEADY_S = 0.4  # The memory of the share of frames with a sighting.
FIRST_STEADY = 0.6
BRIDGE_S = 0.3  # A steady track that the proposer misses is carried on for so long.
BRIDGE_SIGHTINGS = 5


class Belief(NamedTuple):
    """Hindsight's view of one track, some tenths of a second ago."""

    track: int
    chances: Mapping[str, float]
    """For each device that it may carry."""
    until_s: float = -math.inf
    stretch: float = 1.0
    heard: float = 0.0
    class_number: int = -1


def believe(piece: Piece, vocabulary: Vocabulary) -> Belief:
    until_s = piece.part.t_s[-1:]
    verdict = classify(piece, vocabulary)
    stretch = float(piece.stretch_at(until_s)[0])
    return Belief(piece.track, piece.chances, float(until_s[0]), stretch, piece.heard, verdict.class_number)


class EarlyLabeler:
    """For one camera. Everything that it sees gets a label, whether or not it carries a device."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.beliefs: Mapping[int, Belief] = {}
        self._vocabulary = vocabulary
        self._steady: dict[int, float] = {}
        self._last_s = -math.inf

    def label(self, glimpse: Glimpse) -> list[Label]:
        t_s, tracks = glimpse.step.t_s, glimpse.step.tracks
        steady = self._steadiness(t_s, tracks)
        shown = tracks["seen"] | (
            (t_s - tracks["seen_s"] <= BRIDGE_S) & (tracks["sightings"] >= BRIDGE_SIGHTINGS)
        )
        tracks, steady = tracks[shown], steady[shown]
        if not len(tracks):
            return []
        beliefs = [self._belief(*track) for track in tracks[["id", "doubted_s"]].tolist()]
        stretch, heard, believed_class = np.array([belief[3:] for belief in beliefs]).T

        # A bicycle that is seen now settles it: detectors miss bicycles, and seldom invent them.
        as_sighted = (believed_class < 0) | (tracks["class"] == self._vocabulary.cyclist)
        drafts = self._place(glimpse, tracks, stretch, np.where(as_sighted, tracks["class"], believed_class))
        drafts["piece"] = np.arange(len(tracks))
        signs, log_odds = drafts["signs"], tracks["log_odds"] - glimpse.site.inflation
        signs["track"] = sighted_log_odds(log_odds, tracks["sightings"])
        signs["score"], signs["steady"], signs["heard"] = log_odds.clip(-4, 3), steady, heard
        signs["filled"] = signs["beyond"] = ~tracks["seen"]
        signs["unseen_s"] = t_s - tracks["seen_s"]
        signs["far"] = (drafts["depth_m"] / FARTHEST_M - 1).clip(0, 1)
        in_view = (drafts["xyxy"][:, 2:] - drafts["xyxy"][:, :2] >= SMALLEST_SIDE_PX).all(axis=1)
        return decide(drafts[in_view], beliefs, self._vocabulary, keep_sighted=True)

    def _steadiness(self, t_s: float, tracks: Floats) -> Floats:
        ids, kept = tracks["id"].tolist(), math.exp(-abs(t_s - self._last_s) / STEADY_S)
        before = np.array([self._steady.get(track, FIRST_STEADY) for track in ids])
        steady = np.where(tracks["sightings"] > 1, kept * before + (1 - kept) * tracks["seen"], before)
        self._steady, self._last_s = dict(zip(ids, steady.tolist(), strict=True)), t_s
        return steady

    def _belief(self, track: int, doubted_s: float) -> Belief:
        """A track that may have passed to another object since then loses its names."""
        belief = self.beliefs.get(track) or Belief(track, {})
        return belief._replace(chances={}, heard=0.0) if doubted_s > belief.until_s else belief

    def _place(self, glimpse: Glimpse, tracks: Floats, stretch: Floats, classes: Floats) -> Floats:
        lens, pose, states = glimpse.frame.lens, glimpse.frame.world_from_camera, tracks["state"]
        drafts, sizes_m = np.zeros(len(tracks), DRAFT), self._vocabulary.sizes_m[tracks["family"]]
        drafts["xyxy"], drafts["class"] = tracks["xyxy"], classes
        if (missed := ~(tracks["seen"] & glimpse.step.looked)).any():
            edges, _ = outline(states[missed, :4], sizes_m[missed], pose)
            drafts["xyxy"][missed] = pixels_from_edges(lens, edges)
        sight_m = (states[:, :3] - pose[:3, 3]) * stretch[:, None]
        drafts["depth_m"] = sight_m @ pose[:3, 2]
        drafts["xyz"] = pose[:3, 3] + sight_m
        drafts["xyz"][:, 2] -= stretch * sizes_m[:, 2] / 2
        camera_mps = glimpse.step.camera_velocity[:2]
        velocity = camera_mps + (states[:, 4:] - camera_mps) * stretch[:, None]
        drafts["speed_mps"] = np.hypot(*velocity.T)
        names, pace_mps = self._vocabulary.names, math.hypot(*camera_mps)
        telling = drafts["speed_mps"] > [heading_mps(names[it], pace_mps) for it in drafts["class"].tolist()]
        drafts["heading_rad"] = np.where(telling, np.arctan2(*velocity.T[::-1]), np.nan)
        drafts["stretch"], drafts["camera_mps"] = stretch, pace_mps
        if (riding := classes == self._vocabulary.cyclist).any():
            xyxy, depth_m = drafts["xyxy"][riding], drafts["depth_m"][riding]
            make_room_for_bicycle(xyxy, velocity[riding], pose[None], depth_m, lens, self._vocabulary)
            drafts["xyxy"][riding] = xyxy
        drafts["xyxy"] = drafts["xyxy"].clip(0, [lens.width, lens.height] * 2)
        return drafts
