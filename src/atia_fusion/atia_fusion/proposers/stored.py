"""Boxes that the recording already has."""

from atia_core.boxes import Boxes
from atia_core.records import Frame
from atia_fusion.proposers.base import Proposer


class StoredProposer(Proposer):
    def propose(self, frame: Frame) -> Boxes:
        return frame.detections or Boxes()
