"""What the live engine keeps for each camera, and what it says of it."""

import math
import time
from collections import Counter, deque
from dataclasses import dataclass, field
from pathlib import Path
from statistics import quantiles

from atia_core.health import Level, Setbacks, Status
from atia_core.records import RunNotice
from atia_fusion.early import EarlyLabeler

FLOWING_S = 2.0
LATELY_S = 5.0


@dataclass
class Channel:
    camera: str
    early: EarlyLabeler
    skipped: Setbacks = field(default_factory=Setbacks)
    unfinished: Setbacks = field(default_factory=Setbacks)
    """Frames that had early labels, and will have no final ones."""
    run: RunNotice | None = None
    problems_before: Counter[str] = field(default_factory=Counter)
    """Of the runs before this one."""
    fixed: bool = False
    size: tuple[int, int] | None = None
    """Of its latest frame."""
    promoted: Path | None = None
    """What its proposer was made for."""
    activity: str | None = None
    """What holds up its labels for a while, and is no fault."""
    unflushed_since_s: float = math.inf
    """When its latest frame came, if hindsight still holds that."""
    broken: bool = False
    """Hindsight has missed some of its frames."""
    tracked: int = 0
    labelled: int = 0
    labelled_s: float = -math.inf
    latencies_s: deque[float] = field(default_factory=lambda: deque(maxlen=300))

    def count(self, arrived_s: float) -> None:
        self.labelled += 1
        self.labelled_s = time.monotonic()
        self.latencies_s.append(self.labelled_s - arrived_s)

    def problems(self) -> Counter[str]:
        return self.skipped.counts("frames skipped") + self.unfinished.counts("frames not made final")

    def status(self, obstacle: str | None) -> Status:
        """`obstacle` is what keeps its frames from reaching the engine, if anything does."""
        latencies_s = list(self.latencies_s)
        values: dict[str, object] = {"frames labelled": self.labelled}
        values["frames skipped"] = self.skipped.counts("").total()
        if len(latencies_s) > 1:
            values["latency, 95th percentile (ms)"] = f"{1000 * quantiles(latencies_s, n=20)[-1]:.1f}"
        values.update(self.problems())

        skipping = self.skipped.latest(LATELY_S)
        if time.monotonic() - self.labelled_s > FLOWING_S:
            if self.activity and not obstacle:
                return Status(self.camera, Level.WARN, f"no labels yet: {self.activity}", values)
            cause = obstacle or skipping or "waiting for the first frame"
            return Status(self.camera, Level.ERROR, f"no labels: {cause}", values)
        if skipping:
            return Status(self.camera, Level.WARN, f"frames are skipped: {skipping}", values)
        if loss := self.unfinished.latest(LATELY_S):
            return Status(self.camera, Level.WARN, f"final frames are lost: {loss}", values)
        return Status(self.camera, Level.OK, "labelling", values)
