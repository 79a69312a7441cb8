"""Tightens fitted silhouettes to their own pixels, and says how far to trust each."""

import numpy as np

from atia_core.arrays import Floats
from atia_fusion.proposers.motion.silhouettes import Silhouettes

REACH = np.array([0.35, 0.12, 0.35, 0.1])
SHRINK = np.array([0.2, 0.15, 0.2, 0.12])


def boxes_and_scores(foreground: Floats, fitted: Silhouettes) -> tuple[Floats, Floats]:
    solid = foreground == 1
    limits = foreground.shape[::-1] * 2
    bodies = np.zeros((len(fitted), *solid.shape), bool)
    for body, bands in zip(bodies, fitted.bands.tolist(), strict=True):
        for left, top, right, bottom in bands:
            body[top:bottom, left:right] = True
    outward = np.tile(fitted.xyxy[:, 2:] - fitted.xyxy[:, :2], 2) * (-1, -1, 1, 1)
    outer = (fitted.xyxy + REACH * outward).clip(0, limits).round().astype(int)
    inner = (fitted.xyxy - SHRINK * outward).clip(0, limits)
    boxes = fitted.xyxy.clip(0, limits)
    claims = np.zeros(solid.shape, np.int8)
    snug = (fitted.xyxy + 0.04 * outward).clip(0, limits).round().astype(int)
    for left, top, right, bottom in snug.tolist():
        claims[top:bottom, left:right] += 1
    layers = bodies.sum(axis=0, dtype=np.int8)
    scores = np.zeros(len(fitted))
    for i, (left, top, right, bottom) in enumerate(outer.tolist()):
        window = np.s_[top:bottom, left:right]
        others = claims.copy()
        l, t, r, b = snug[i]
        others[t:b, l:r] -= 1
        body = bodies[i][window]
        own = solid[window] & (body | (others[window] == 0))
        columns = np.flatnonzero(own.sum(axis=0) >= max(2, 0.04 * (bottom - top)))
        rows = np.flatnonzero(own.sum(axis=1) >= max(1, 0.06 * (right - left)))
        if len(columns) and len(rows):
            tight = np.array(
                [left + columns[0], top + rows[0], left + columns[-1] + 1, top + rows[-1] + 1], float
            )
            short = np.concatenate(
                [np.maximum(tight[:2] - inner[i, :2], 0), np.maximum(inner[i, 2:] - tight[2:], 0)]
            )
            boxes[i] = np.concatenate(
                [np.minimum(tight[:2], inner[i, :2]), np.maximum(tight[2:], inner[i, 2:])]
            )
        else:
            short = np.abs(outward[i])
        n = max(body.sum(), 1)
        fill = foreground[window][body].sum() / n
        alone = (solid[window] & body & (layers[window] == 1)).sum() / fitted.areas[i]
        spill = (solid[window] & ~body).sum() / max(body.size - n, 1)
        stray = (solid[window] & (layers[window] == 0)).sum() / n
        scores[i] = 1 / (1 + np.exp(-(10 * alone - 3.2)))
    return boxes, scores
