"""Whatever moves and is about as slim as a person, with no knowledge of the camera's pose.

Its boxes are cruder than silhouettes, but they owe nothing to a tilt and a height, and so can measure them.
"""

import cv2
import numpy as np

from atia_core.arrays import Pixels
from atia_core.boxes import Boxes
from atia_core.records import Frame
from atia_fusion.proposers.base import Proposer
from atia_fusion.proposers.motion.background import LEARN_EVERY_S, Background
from atia_fusion.proposers.motion.patches import patches, shrunk

SLIMNESS = (1.7, 5.0)  # Height over width. Two people side by side are broader.
LEAST_FILL = 0.3
LEAST_HEIGHT_PX = 12
SCORE = 0.9


class BlobProposer(Proposer):
    def __init__(self, lead_s: float) -> None:
        self.lead_s = lead_s
        self._previews: dict[int, Pixels] = {}
        self._background: Background | None = None

    def preview(self, frame: Frame) -> None:
        if frame.picture and (moment := int(frame.t_s / LEARN_EVERY_S)) not in self._previews:
            self._previews[moment] = shrunk(frame.picture.pixels(), frame.lens)

    def propose(self, frame: Frame) -> Boxes:
        if frame.picture is None:
            return Boxes()
        image = shrunk(frame.picture.pixels(), frame.lens)
        self._background = self._background or Background([*self._previews.values(), image], frame.t_s)
        moving, slim = [], []
        for left, top, patch in patches(self._background.foreground(image)):
            solid = (patch == 1).view(np.uint8)
            x, y, width, height = cv2.boundingRect(solid)
            moving.append((left + x, top + y, left + x + width, top + y + height))
            shaped = SLIMNESS[0] * width < height < SLIMNESS[1] * width and height >= LEAST_HEIGHT_PX
            slim.append(shaped and solid.sum() > LEAST_FILL * width * height)
        xyxy = np.array(moving, dtype=float).reshape(-1, 4)
        self._background.learn(image, frame.t_s, xyxy)
        xyxy = xyxy[np.array(slim, dtype=bool)] * frame.lens.width / image.shape[1]
        return Boxes(xyxy, np.full(len(xyxy), SCORE), np.full(len(xyxy), "person", dtype=object))
