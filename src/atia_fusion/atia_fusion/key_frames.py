"""When a costly proposer must look again, by how far the tracks can be trusted to carry its boxes."""

import math

import numpy as np

from atia_core.boxes import iou
from atia_fusion.tracking import Step

# The time to the next key frame.
NEWCOMER_S = 0.15  # A new track has no velocity yet.
MOVING_S = 0.2  # From a vehicle, things come into view and change shape quickly.
MEETING_S = 0.28  # Tracks that meet may swap.
CALM_S = (
    0.55  # Within `boxing.EXTEND_S`, so that whoever has just come is drawn back to the key frame before.
)

LEAST_LAG_S = 1.0  # With less, a frame could become final before the next key frame has shown who was in it.
MOVING_MPS = 0.5
ELBOW_ROOM = 0.2  # Of a box's width, on either side.
MEETING_IOU = 0.15


def next_look_s(step: Step) -> float:
    """Given a key frame's tracks. Faint ones do not count, or clutter would keep the proposer busy."""
    seen = step.tracks[step.tracks["seen"] & (step.tracks["log_odds"] > 0)]
    if (seen["sightings"] == 1).any():
        return step.t_s + NEWCOMER_S
    if math.hypot(*step.camera_velocity) > MOVING_MPS:
        return step.t_s + MOVING_S
    xyxy = seen["xyxy"]
    room = xyxy + ELBOW_ROOM * np.outer(xyxy[:, 2] - xyxy[:, 0], (-1, 0, 1, 0))
    return step.t_s + (MEETING_S if np.triu(iou(room, room) > MEETING_IOU, 1).any() else CALM_S)
