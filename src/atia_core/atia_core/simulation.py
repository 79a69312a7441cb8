"""Ranges as a radio would report them, for a device whose true position is known."""

from dataclasses import dataclass
from math import dist, exp, log10, sqrt

import numpy as np

from atia_core.records import Point, Range

RSSI_AT_1_M_DBM = -35.0
PATH_LOSS_DB_PER_DECADE = 20.0  # Free space.
FADING_DB = 3.0
BLOCKED_LOSS_DB = 8.0
RESTING_SPEED_MPS = 0.2  # Multipath changes even for a device at rest, as if it moved this fast.


@dataclass(frozen=True)
class RangeErrors:
    """A reading is the distance plus each of these errors. Sizes are standard deviations unless said."""

    noise_m: float
    """Independent from one reading to the next."""
    noise_dof: float = 5.0
    """Of the noise's Student t, above 2. Fewer give it longer tails."""
    mean_offset_m: float = 0.0
    anchor_offset_m: float = 0.0
    device_offset_m: float = 0.0
    multipath_m: float = 0.0
    """The mean of a detour that is never negative, and that lasts while the device stays near."""
    multipath_travel_m: float = 3.0
    """The travel over which a detour is forgotten."""
    blocked_m: float = 0.0
    """The mean further detour round an obstacle."""
    lost_share: float = 0.0
    wild_share: float = 0.0
    """Readings that are 30 to 100 m long."""

    def __post_init__(self) -> None:
        sizes_m = (self.noise_m, self.anchor_offset_m, self.device_offset_m, self.multipath_m, self.blocked_m)
        if not all(0 <= size_m <= 100 for size_m in sizes_m):
            raise ValueError("a spread or a detour is from 0 to 100 m")
        if not (0 <= self.lost_share <= 0.95 and 0 <= self.wild_share <= 0.5):
            raise ValueError("`lost_share` is from 0 to 0.95, and `wild_share` from 0 to 0.5")
        if not (self.noise_dof > 2 and self.multipath_travel_m > 0):
            raise ValueError("`noise_dof` is above 2, and `multipath_travel_m` above 0")


PAPER = RangeErrors(noise_m=0.54)
"""The independent Student t of Xiao et al. (arXiv 1809.10242)."""
FIELD = RangeErrors(
    noise_m=0.5,
    mean_offset_m=1.0,
    anchor_offset_m=0.5,
    device_offset_m=0.3,
    multipath_m=0.9,
    blocked_m=1.0,
    lost_share=0.08,
    wild_share=0.012,
)
"""Like WiFi FTM on phones: about 1.7 m long, spread by 0.9 m, and correlated for seconds."""


@dataclass
class _Link:
    offset_m: float
    scatter: complex
    """A unit complex Gaussian that wanders as the device does. Its power is exponential, as detours are."""
    stamp_ns: int
    device_xyz: Point


class SimulatedRadio:
    """The same seed and the same calls give the same readings."""

    def __init__(self, errors: RangeErrors, seed: int = 0) -> None:
        self._errors = errors
        self._random = np.random.default_rng(seed)
        self._anchor_offsets_m: dict[str, float] = {}
        self._device_offsets_m: dict[str, float] = {}
        self._links: dict[tuple[str, str], _Link] = {}

    def measure(
        self,
        stamp_ns: int,
        anchor: str,
        anchor_xyz: Point,
        device: str,
        device_xyz: Point,
        blocked: bool = False,
    ) -> Range | None:
        """One reading, or None if it was lost. `blocked` says that something stands between the two."""
        errors, random = self._errors, self._random
        link = self._moved(anchor, device, stamp_ns, device_xyz)
        if random.random() < errors.lost_share:
            return None
        distance_m = dist(anchor_xyz, device_xyz)
        detour_m = (errors.multipath_m + blocked * errors.blocked_m) * abs(link.scatter) ** 2
        noise_m = errors.noise_m * sqrt(1 - 2 / errors.noise_dof) * random.standard_t(errors.noise_dof)
        if random.random() < errors.wild_share:
            noise_m = random.uniform(30, 100)
        loss_db = PATH_LOSS_DB_PER_DECADE * log10(max(distance_m, 1)) + blocked * BLOCKED_LOSS_DB
        rssi_dbm = float(round(random.normal(RSSI_AT_1_M_DBM - loss_db, FADING_DB)))
        range_m = distance_m + link.offset_m + detour_m + noise_m
        return Range(stamp_ns, anchor, device, range_m, anchor_xyz, rssi_dbm)

    def _moved(self, anchor: str, device: str, stamp_ns: int, device_xyz: Point) -> _Link:
        errors, random = self._errors, self._random
        fresh = complex(*random.normal(0, sqrt(0.5), 2))
        link = self._links.get((anchor, device))
        if link is None:
            offset_m = (
                errors.mean_offset_m
                + self._anchor_offsets_m.setdefault(anchor, random.normal(0, errors.anchor_offset_m))
                + self._device_offsets_m.setdefault(device, random.normal(0, errors.device_offset_m))
            )
            link = self._links[anchor, device] = _Link(offset_m, fresh, stamp_ns, device_xyz)
        travel_m = dist(device_xyz, link.device_xyz) + RESTING_SPEED_MPS * abs(stamp_ns - link.stamp_ns) / 1e9
        kept = exp(-travel_m / errors.multipath_travel_m / 2)  # Halved, since the power is its square.
        link.scatter = kept * link.scatter + sqrt(1 - kept**2) * fresh
        link.stamp_ns, link.device_xyz = stamp_ns, device_xyz
        return link
