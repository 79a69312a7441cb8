"""How far a track, and each of its boxes, can be believed."""

import numpy as np
from scipy.special import expit

from atia_core.arrays import Floats
from atia_fusion.paths import Path

SURE_LOG_ODDS = 3.0  # Detectors' scores say nothing more above this.
LENGTH_WEIGHT = 0.7

# Log odds that a box is right, for each unit of each sign. docs/results.md says how they were fitted.
BASE_LOG_ODDS = -1.4
WEIGHTS = {
    "track": 0.38,  # the whole track's log odds
    "score": 0.4,  # the proposer's log odds around this frame
    "steady": 3.0,  # the share of nearby frames with a sighting
    "heard": 0.45,  # the chance that it carries a device
    "rescued": 0.85,  # the same, times how weak the track is
    "filled": -0.2,  # no sighting in this frame
    "beyond": -0.7,  # before the first sighting, or after the last
    "unseen_s": -1.3,  # the time to the nearest sighting
    "misfit": -4.6,  # sightings that do not follow the track
    "misshapen": -1.4,  # too wide or too narrow for its class
    "floating": -0.77,  # off the ground
    "other_class": -3.0,  # its speed suggests another class
    "blocked": -2.9,  # its device's signal has faded
    "far": -1.0,  # beyond the working range
    "hidden": -1.5,  # nearly all of it is behind nearer objects
    "twin": -1.0,  # overlap with a surer box
}
SIGNS = np.dtype([(name, float) for name in (*WEIGHTS, "resized")])
_WEIGHTS = np.array([*WEIGHTS.values(), 0])
RESIZED_RIGHT = 0.85  # A box whose height comes from its distance is sometimes off with no sign of it.


def track_log_odds(path: Path, inflation: float) -> float:
    """The camera's belief that a track is a real object, from its better scores and its length."""
    scores = np.sort(path.sightings["log_odds"])
    # A sighting that stands for several frames counts for more than one, and for less than all of them.
    real = int((path.rows["seen"] & path.window.looked[path.first :][: len(path.rows)]).sum())
    return float(
        sighted_log_odds(scores[len(scores) * 3 // 4] - inflation, np.sqrt(max(real, 1) * len(scores)))
    )


def sighted_log_odds(score_log_odds: Floats, sightings: Floats | float) -> Floats:
    return np.minimum(score_log_odds, SURE_LOG_ODDS) + LENGTH_WEIGHT * np.log(np.minimum(sightings, 50) / 10)


def box_confidence(signs: Floats) -> Floats:
    """The chance that each box, given as a row of `SIGNS`, is on a visible object of its class."""
    log_odds = BASE_LOG_ODDS + signs[:, None].view(float) @ _WEIGHTS
    return expit(log_odds) * np.where(signs["resized"], RESIZED_RIGHT, 1)
