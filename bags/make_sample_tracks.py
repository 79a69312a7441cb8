"""Finds the sample's people with DETR and links them: python bags/make_sample_tracks.py vtest.avi"""

import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
from sample_video import FPS, LENS, TRACKS, WORLD_FROM_CAMERA, ground_xy, images
from scipy.optimize import linear_sum_assignment

from atia_core.arrays import Floats, Pixels
from atia_core.boxes import Boxes
from atia_core.detectors.loading import load_detector

LEAST_SCORE = 0.8
LEAST_HEIGHT_M = 1.45  # A shorter box holds half of someone, and its lower edge is not on the ground.
MOST_OVERLAP = 0.6  # Intersection over union. Above it, two boxes are of one person.
COLOUR_WEIGHT = 1.5  # Clothes decide where two people cross.
MOST_COST = 1.6
MOST_MISSED = 2 * FPS
LEAST_LENGTH = FPS


@dataclass
class Track:
    colours: Floats
    boxes: dict[int, Floats] = field(default_factory=dict)

    def cost(self, frame: int, xyxy: Floats, colours: Floats) -> float:
        """How far a box is from where the track was heading, in heights, and how unlike its clothes are."""
        frames = list(self.boxes)[-FPS:]
        first, last = self.boxes[frames[0]], self.boxes[frames[-1]]
        expected = last + (last - first) * (frame - frames[-1]) / max(frames[-1] - frames[0], 1)
        unlike = cv2.compareHist(self.colours, colours, cv2.HISTCMP_BHATTACHARYYA)
        return float(np.linalg.norm(xyxy - expected) / (last[3] - last[1]) + COLOUR_WEIGHT * unlike)


def clothes(pixels: Pixels, xyxy: Floats) -> Floats:
    """A histogram of the colours down the middle of a box."""
    left, top, right, bottom = xyxy.astype(int)
    margin = (right - left) // 4
    counts = cv2.calcHist(
        [pixels[top:bottom, left + margin : right - margin]], [0, 1, 2], None, [6] * 3, [0, 256] * 3
    )
    return (counts / counts.sum()).ravel()


def people(boxes: Boxes) -> Floats:
    distances_m = np.hypot(np.linalg.norm(ground_xy(boxes.xyxy), axis=1), WORLD_FROM_CAMERA.xyz[2])
    heights_m = (boxes.xyxy[:, 3] - boxes.xyxy[:, 1]) * distances_m / LENS.fy
    boxes = boxes[(boxes.names == "person") & (heights_m > LEAST_HEIGHT_M)]
    xywh = np.hstack([boxes.xyxy[:, :2], boxes.xyxy[:, 2:] - boxes.xyxy[:, :2]])
    return boxes.xyxy[list(cv2.dnn.NMSBoxes(xywh.tolist(), boxes.scores.tolist(), LEAST_SCORE, MOST_OVERLAP))]


def link(frames: Iterable[tuple[Pixels, Boxes]]) -> list[Track]:
    tracks: list[Track] = []
    for frame, (pixels, boxes) in enumerate(frames):
        found = [(xyxy, clothes(pixels, xyxy)) for xyxy in people(boxes)]
        live = [track for track in tracks if frame - max(track.boxes) <= MOST_MISSED]
        costs = np.reshape(
            [track.cost(frame, *one) for one in found for track in live], (len(found), len(live))
        )
        pairs = zip(*linear_sum_assignment(costs.clip(max=MOST_COST)), strict=True)
        matches = {i: live[j] for i, j in pairs if costs[i, j] < MOST_COST}
        for i, (xyxy, colours) in enumerate(found):
            if i not in matches:
                tracks.append(Track(colours))
            track = matches.get(i, tracks[-1])
            track.boxes[frame] = xyxy
            track.colours = track.colours + (colours - track.colours) / FPS
    return [track for track in tracks if len(track.boxes) >= LEAST_LENGTH]


def save(tracks: list[Track]) -> None:
    rows = [
        (frame, person, *xyxy) for person, track in enumerate(tracks) for frame, xyxy in track.boxes.items()
    ]
    np.savetxt(TRACKS, rows, "%.0f", ",", header="frame,person,left,top,right,bottom", comments="")


if __name__ == "__main__":
    detector = load_detector("hub", "facebook/detr-resnet-50")
    save(link((pixels, detector.detect([pixels], LEAST_SCORE)[0]) for pixels in images(Path(sys.argv[1]))))
