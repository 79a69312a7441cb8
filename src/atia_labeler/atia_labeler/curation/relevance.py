"""Frames that were taken where, or while, the detector's work does not matter."""

import math
from collections.abc import Sequence

from atia_core.records import Frame, Label
from atia_core.standstill import Standstill
from atia_labeler.settings import CurationSettings

STIRRING_MPS = 0.5


class Relevance:
    """Takes one run's frames, in order."""

    def __init__(self, settings: CurationSettings) -> None:
        self._settings, self._standstill = settings, Standstill()
        self._stirred_s = -math.inf

    def objection(self, frame: Frame, labels: Sequence[Label]) -> str | None:
        settings, xyz = self._settings, frame.world_from_camera[:3, 3]
        standing_s = self._standstill.add(frame.t_s, xyz)
        if any(label.speed_mps > STIRRING_MPS for label in labels):
            self._stirred_s = frame.t_s
        if settings.zones and not any(zone.holds(*xyz[:2]) for zone in settings.zones.values()):
            return "outside the zones"
        in_a_dock = any(dock.holds(*xyz[:2]) for dock in settings.docks.values())
        idle_s = min(standing_s, frame.t_s - self._stirred_s)
        return (
            "docked"
            if in_a_dock or (self._standstill.has_moved and idle_s > settings.docked_after_s)
            else None
        )
