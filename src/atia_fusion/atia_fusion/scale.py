"""How much farther an object is than its nominal position says, judged by the camera alone.

Two things tell: its class's typical size, and that it stands on the ground. The ground counts for much
under a high, fixed camera, and for little on a vehicle, whose road rises and falls.
"""

from dataclasses import dataclass

import numpy as np

from atia_core.arrays import Floats, Ints
from atia_fusion.paths import Path
from atia_fusion.sightings import Vocabulary
from atia_fusion.survey import Survey, Unknown

# How far the ground strays from a plane: at the camera, and more for each metre from it.
FIXED_GROUND_M = (0.03, 0.004)
MOVING_GROUND_M = (0.08, 0.01)
SPREAD = 1.0
GIRTH = 0.1
CAR = 1.0
FG0, FG1, MG0, MG1 = 0.03, 0.004, 0.08, 0.01
BOX_BIAS_PX = 1.5  # A proposer's lasting error on one object's height, which matters when it is small.


@dataclass(frozen=True)
class Scale:
    """The logarithm of true over nominal distance: `constant + design @ survey.mean[numbers]`."""

    numbers: Ints
    design: Floats
    constant: float
    variance: float
    doubt: float = 1.0

    def log(self, survey: Survey) -> float:
        return self.constant + float(self.design @ survey.mean[self.numbers])


@dataclass(frozen=True)
class Site:
    """One camera, as far as distances go."""

    camera: str
    focal_px: float
    height_m: float | None
    fixed: bool
    jitter: Floats
    inflation: float


def judge_scale(path: Path, site: Site, vocabulary: Vocabulary, survey: Survey, trust: float) -> Scale:
    """Also tells the survey, with weight `trust`, how the path's size and footing agree."""
    rows = path.whole if len(path.whole) else np.arange(len(path.rows))
    offset_m = path.rows["state"][rows, :3] - path.window.world_from_camera[path.first + rows, :3, 3]
    distance_m = np.linalg.norm(offset_m, axis=1)
    nearness = distance_m**-2 / (distance_m**-2).sum()
    offset_m, distance_m = nearness @ offset_m, float(nearness @ distance_m)

    tall_m = vocabulary.sizes_m[path.family, 2]
    variance = ((CAR if path.family == 2 else SPREAD) * vocabulary.size_spreads[path.family]) ** 2 + (BOX_BIAS_PX * distance_m / site.focal_px / tall_m) ** 2
    variance += 0.2**2 * (not len(path.whole))
    numbers = survey.find(
        [
            Unknown("scale", (site.camera, vocabulary.names[path.family])),
            Unknown("slope", (site.camera, "x")),
            Unknown("slope", (site.camera, "y")),
        ]
    )
    shape = -GIRTH * float(np.clip(nearness @ np.log(path.rows["state"][rows, 3].clip(0.1)), -0.15, 0.15)) * (path.family == 2)
    drop_m = tall_m / 2 - offset_m[2]
    if site.height_m is None or not 0.4 < drop_m / site.height_m < 2.5:
        return Scale(numbers, np.array([1.0, 0, 0]), 0.0, variance, 1.0 if site.height_m is None else 5.0)

    footing = float(np.log(site.height_m / drop_m))
    lever = offset_m[:2] / drop_m * site.fixed
    near_m, per_m = (FG0, FG1) if site.fixed else (MG0, MG1)
    ground_variance = ((near_m + per_m * distance_m) / site.height_m) ** 2
    design = np.array([[1.0, *lever]])
    # What misses the ground by far stands on something else, such as a step or a bridge.
    miss2 = float(footing - design[0] @ survey.mean[numbers]) ** 2
    miss2 /= variance + ground_variance + float(design[0] @ survey.covariance[np.ix_(numbers, numbers)] @ design[0])
    doubt = max(1.0, miss2 / 4)
    if site.fixed and len(path.whole):
        survey.observe(numbers, design, np.array([footing]), np.array([[trust / doubt / (variance + ground_variance)]]))
    share = variance / (variance + ground_variance * doubt)
    return Scale(numbers, np.array([1 - share, *(-share * lever)]), share * footing + (1 - share) * shape, (1 - share) * variance, doubt)
