"""A stretch of a track that is one object, and what camera and radio together conclude about it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from atia_core.arrays import Floats
from atia_core.registry import Carrier
from atia_fusion.paths import Path

NAMING_CHANCE = 0.8  # A wrong name is worse than none.
_SPEED_SPAN_S = 0.5


@dataclass
class Piece:
    path: Path
    """The whole track."""
    part: Path
    log_odds: float
    """The camera's belief that the track is a real object."""
    floating: float
    """How badly it misses the ground; 0 if it stands on it."""
    class_stretch: float
    """The `stretch` that is usual for its class with this proposer."""
    stretch: tuple[Floats, Floats]
    """Times, and the true distance over the nominal one at each."""
    blocked: tuple[Floats, Floats] | None = None
    """Times, and the chance that its device is behind something."""
    chances: dict[str, float] = field(default_factory=dict)
    """For each device that it may carry, the likeliest first."""
    carrier: Carrier | None = None

    @cached_property
    def named(self) -> list[str]:
        return [device for device, chance in self.chances.items() if chance >= NAMING_CHANCE]

    @property
    def heard(self) -> float:
        """The chance that it carries some device, even if it is unclear which."""
        return min(sum(self.chances.values()), 1.0)

    @cached_property
    def speed_mps(self) -> float:
        t_s = np.linspace(self.part.t_s[0], self.part.t_s[-1], 9)
        return float(np.median(np.hypot(*self.motion_at(t_s)[1].T)))

    def stretch_at(self, t_s: Floats) -> Floats:
        return np.interp(t_s, *self.stretch)

    def blocked_at(self, t_s: Floats) -> Floats:
        return np.interp(t_s, *self.blocked) if self.blocked else np.zeros(len(t_s))

    def motion_at(self, t_s: Floats) -> tuple[Floats, Floats]:
        """Its centre in the world (n x 3), and its velocity over the ground (n x 2)."""
        window = self.path.window
        before_s, after_s = ((t_s + step_s).clip(*window.t_s[[0, -1]]) for step_s in (-_SPEED_SPAN_S, _SPEED_SPAN_S))
        all_s = np.concatenate([before_s, t_s, after_s])
        camera = window.camera_at(all_s)
        xyz = camera + (self.path.state_at(all_s)[:, :3] - camera) * self.stretch_at(all_s)[:, None]
        before, now, after = np.split(xyz, 3)
        return now, (after - before)[:, :2] / (after_s - before_s).clip(1e-3)[:, None]
