"""Tightens fitted silhouettes to their own pixels, and says how far to trust each."""

from math import exp

import numpy as np

from atia_core.arrays import Floats, Mask
from atia_fusion.proposers.motion.silhouettes import Silhouettes

REACH = (0.3, 0.12)  # Of its width and height, how far an object may stick out of its silhouette's box,
SLACK = (0.1, 0.15)  # and how far it may fall short. Beyond that, it is hidden or matches the background.
CLAIM = (0.04, 0.04)  # Pixels this near to another's box are not taken from it.
LEAST_THICKNESS = 0.07  # Of the box. A thinner row or column is a leash, a tape or noise.
WIDTH_TRUST = 0.6  # Arms and strides swing the pixels' width, so the class's own width keeps a say.

# A logistic model of whether a box is right, rounded from fits to a high and an eye-level camera.
LOG_ODDS_BASE = -2.2
LOG_ODDS_PER_OWN_SHARE = 8.0  # The share of the silhouette that is foreground, and under no other.
LOG_ODDS_PER_MISSING_HEIGHT = -15.0  # The share of its height by which its head or feet are not found.


def boxes_and_scores(foreground: Floats, fitted: Silhouettes) -> tuple[Floats, Floats]:
    solid = foreground == 1
    bodies = fitted.masks(range(len(fitted.kinds)), solid.shape)
    claims = np.zeros_like(bodies)
    for index, claim in enumerate(claims):
        claim[fitted.window(index, CLAIM)] = True
    layers, claimants = bodies.sum(axis=0, dtype=np.int8), claims.sum(axis=0, dtype=np.int8)

    boxes, scores = [], []
    for index, (left, top, right, bottom) in enumerate(fitted.xyxy.T.tolist()):
        rows, columns = window = fitted.window(index, REACH)
        body = bodies[index][window]
        own = solid[window] & (body | (claimants[window] == claims[index][window]))
        width, height = right - left, bottom - top
        x0, x1, _ = _extent(own.sum(axis=0) > LEAST_THICKNESS * height, columns.start, left, right, SLACK[0])
        y0, y1, missing = _extent(
            own.sum(axis=1) > LEAST_THICKNESS * width, rows.start, top, bottom, SLACK[1]
        )
        boxes.append((left + WIDTH_TRUST * (x0 - left), y0, right + WIDTH_TRUST * (x1 - right), y1))
        own_px = np.count_nonzero(own & body & (layers[window] == 1))
        own_share = float(own_px / fitted.areas[index] * fitted.in_view[index])
        log_odds = LOG_ODDS_BASE + LOG_ODDS_PER_OWN_SHARE * own_share + LOG_ODDS_PER_MISSING_HEIGHT * missing
        scores.append(1 / (1 + exp(-log_odds)))
    return np.reshape(boxes, (-1, 4)), np.array(scores)


def _extent(occupied: Mask, origin: int, low: float, high: float, slack: float) -> tuple[float, float, float]:
    """Where the pixels begin and end along one axis, and what share of the span had to be assumed."""
    found = np.flatnonzero(occupied).tolist()
    if not found:
        return low, high, 1.0
    first, last, size = origin + found[0], origin + found[-1] + 1, high - low
    begin, end = min(first, low + slack * size), max(last, high - slack * size)
    return begin, end, (first - begin + end - last) / size
