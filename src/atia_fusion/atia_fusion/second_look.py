"""Has the proposer look closely where the radio puts a carrier that it missed, or was not asked about."""

from collections.abc import Callable

import numpy as np

from atia_core.arrays import Floats
from atia_core.boxes import Boxes, iou
from atia_core.records import Frame
from atia_fusion.deciding import DUPLICATE_IOU
from atia_fusion.pieces import Piece
from atia_fusion.sightings import Vocabulary

LEAST_SCORE = 0.3
LEAST_IOU = 0.3
PATIENCE_S = 0.5  # Whatever hid a carrier from one look hides it for about so long.

Search = Callable[[Frame, Floats], Boxes]


class SecondLook:
    """For one round's frames, in order."""

    def __init__(self, search: Search, pieces: list[Piece], vocabulary: Vocabulary) -> None:
        self._search, self._pieces, self._vocabulary = search, pieces, vocabulary
        self._due_s = np.array([-np.inf if piece.named else np.inf for piece in pieces])

    def mend(self, frame: Frame, t_s: float, drafts: Floats) -> None:
        """What is found replaces the box in `drafts`, and counts as a sighting."""
        signs, xyxy = drafts["signs"], drafts["xyxy"]
        is_due = self._due_s[drafts["piece"]] <= t_s
        if not len(missed := np.flatnonzero(signs["filled"] * (signs["blocked"] < 0.5) * is_due)):
            return
        found = self._search(frame, xyxy[missed])
        families = np.array([self._vocabulary.family_of(name) for name in found.names], dtype=int)
        taken = iou(xyxy[signs["filled"] == 0], found.xyxy).max(axis=0, initial=0) > DUPLICATE_IOU
        usable = (found.scores >= LEAST_SCORE) & ~taken
        for row, overlap in zip(missed, iou(xyxy[missed], found.xyxy), strict=True):
            piece = drafts["piece"][row]
            fits = usable & (families == self._pieces[piece].path.family) & (overlap >= LEAST_IOU)
            if fits.any():
                xyxy[row] = found.xyxy[(fits * overlap * found.scores).argmax()]
                signs["filled"][row] = signs["beyond"][row] = signs["unseen_s"][row] = 0
                signs["steady"][row] = 1
            else:
                self._due_s[piece] = t_s + PATIENCE_S
