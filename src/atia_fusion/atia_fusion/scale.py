"""How much farther an object is than its nominal position says, judged by the camera alone.

Two things tell: its class's typical size, and that it stands on the ground. The ground counts for much
under a high, fixed camera, and for little on a vehicle, whose road rises and falls.
"""

from dataclasses import dataclass, replace

import numpy as np

from atia_core.arrays import Floats, Ints
from atia_fusion.paths import Path
from atia_fusion.sightings import Vocabulary
from atia_fusion.survey import Survey, Unknown

# How far the ground strays from a plane: at the camera, and more for each metre from it.
FIXED_GROUND_M = (0.023, 0.004)
MOVING_GROUND_M = (0.06, 0.009)
BOX_BIAS_PX = 1.7  # A proposer's lasting error on one object's height, which matters when it is small.
GIRTH_SHARE = 0.22  # How much of a vehicle's seeming width is really a lack of height.
LOOSE = 0.5  # See `Site.loose`.
# From moment to moment, a box's height and its foot wander by these shares of the height, and the ground
# under one track by a part of its variance over the site.
HEIGHT_WANDER = 0.08
FOOT_WANDER = 0.02
ROUGHNESS = 0.2
NEVER_WHOLE = 0.2  # The error in the distance of an object that the image's edge always cuts.
FLOATING_DEVIATIONS = 2.0  # What misses the ground by more stands on something else, or is not real.


@dataclass(frozen=True)
class Scale:
    stretch: float
    """The true distance over the nominal one."""
    variance: float
    """Of its logarithm, apart from what the survey is unsure of."""
    numbers: Ints
    design: Floats
    """What the logarithm gains for a unit of each of these unknowns of the survey."""
    class_stretch: float
    """The `stretch` that is usual for its class with this proposer."""
    floating: float
    """How badly it misses the ground; 0 if it stands on it."""
    steadying: tuple[Floats, Floats] | None = None
    """Times, and the factor on `stretch` that keeps the object's feet on the ground."""
    wander: float = 1.0
    """The share of the nominal distance's wander that is left after that."""

    def stretch_at(self, t_s: Floats) -> Floats:
        return self.stretch * (np.interp(t_s, *self.steadying) if self.steadying else np.ones(len(t_s)))

    @property
    def by_size(self) -> float:
        """The share of the judgement that rests on size, and not on the ground."""
        return float(self.design[0])


@dataclass(frozen=True)
class Site:
    """One camera and its proposer, as they have turned out to be."""

    camera: str
    focal_px: float
    height_m: float | None
    fixed: bool
    jitter: Floats
    """By family; see `Tracker`."""
    inflation: float
    looseness: float
    """See `Sighter`."""

    @property
    def loose(self) -> bool:
        """Whether the proposer is so poor that it may draw a whole class at the wrong height."""
        return self.looseness > LOOSE


class _Sight:
    """A path from the camera, in the rows that show its full height. Its nearer rows count for more."""

    def __init__(self, path: Path) -> None:
        rows = path.whole if len(path.whole) else np.arange(len(path.rows))
        states = path.rows["state"][rows]
        self.t_s = path.t_s[rows]
        self.offsets_m = states[:, :3] - path.window.world_from_camera[path.first + rows, :3, 3]
        distance2 = (self.offsets_m**2).sum(axis=1).clip(1)
        self.weights = 1 / distance2 / (1 / distance2).sum()
        self.distance_m = float(self.weights @ np.sqrt(distance2))
        self.log_girth = float(self.weights @ np.log(states[:, 3].clip(0.1)))


def judge_scale(path: Path, site: Site, vocabulary: Vocabulary, survey: Survey, trust: float) -> Scale:
    """Also tells the survey, with weight `trust`, how the path's size and footing agree."""
    sight, (length_m, width_m, tall_m) = _Sight(path), vocabulary.sizes_m[path.family]
    drawn = Unknown("loose scale" if site.loose else "scale", (site.camera, vocabulary.names[path.family]))
    numbers = survey.find([drawn, *(Unknown("slope", (site.camera, axis)) for axis in "xy")])
    by_size, slope = survey.mean[numbers[0]], survey.mean[numbers[1:]]
    class_stretch = np.exp(by_size)
    if length_m > 2 * width_m:  # Vehicles differ more in height than in width, so a wide box is a low one.
        by_size -= GIRTH_SHARE * np.clip(sight.log_girth, -0.15, 0.15)
    box_bias = BOX_BIAS_PX * sight.distance_m / site.focal_px / tall_m
    variance = (
        vocabulary.size_spreads[path.family] ** 2 + box_bias**2 + NEVER_WHOLE**2 * (not len(path.whole))
    )

    # How high the camera would stand if the nominal positions were true.
    gradient = slope if site.fixed else path.window.gradient_at(float(sight.weights @ sight.t_s))
    drops_m = tall_m / 2 + sight.offsets_m @ (*gradient, -1)
    drop_m = sight.weights @ drops_m
    if not site.height_m or not 0.4 < drop_m / site.height_m < 2.5:
        floating = 1.5 if site.height_m else 0.0
        return Scale(np.exp(by_size), variance, numbers, np.array([1.0, 0, 0]), class_stretch, floating)

    by_ground = np.log(site.height_m / drop_m)
    near_m, per_m = FIXED_GROUND_M if site.fixed else MOVING_GROUND_M
    ground_variance = ((near_m + per_m * sight.distance_m) / site.height_m) ** 2
    lever = sight.weights @ sight.offsets_m[:, :2] / drop_m * site.fixed  # of the slope on `by_ground`
    design = np.array([1.0, *lever])
    expected = variance + ground_variance + design @ survey.covariance[np.ix_(numbers, numbers)] @ design
    doubt = max(1.0, (by_ground - by_size) ** 2 / expected / FLOATING_DEVIATIONS**2)

    share = variance / (variance + ground_variance * doubt)
    stretch = np.exp((1 - share) * by_size + share * by_ground)
    scale = Scale(
        stretch,
        (1 - share) * variance,
        numbers,
        np.array([1 - share, *(-share * lever)]),
        class_stretch,
        np.log(doubt),
    )
    if not site.fixed or not len(path.whole):
        return scale
    precision = trust / doubt / (variance + ground_variance)
    survey.observe(numbers, design[None], np.array([by_ground + lever @ slope]), np.array([[precision]]))
    foot_variance = (FOOT_WANDER * tall_m / site.height_m) ** 2 + ROUGHNESS * ground_variance * doubt
    return _steadied(scale, sight, drops_m.clip(drop_m / 2, drop_m * 2), foot_variance)


def _steadied(scale: Scale, sight: _Sight, drops_m: Floats, foot_variance: float) -> Scale:
    """A box's height wanders from moment to moment. Seen from above, its foot tells the distance better."""
    share = HEIGHT_WANDER**2 / (HEIGHT_WANDER**2 + foot_variance)
    by_foot = sight.weights @ np.log(drops_m) - np.log(drops_m)
    return replace(scale, steadying=(sight.t_s, np.exp(share * by_foot)), wander=np.sqrt(1 - share))
