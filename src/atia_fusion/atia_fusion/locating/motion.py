"""How devices move: with a velocity that wanders, as briskly as the ranges show that it does."""

import numpy as np

from atia_core.arrays import Floats
from atia_core.range_model import CELL_S
from atia_fusion.locating.knots import Knots

BANDS = 6
"""Of the normal equations, whose unknowns are x and y of each knot in turn."""
COASTING_S = 20.0  # How long a velocity lasts.
FIRST_SPEED_MPS = 10.0
FIRST_AGILITY = 0.5
AGILITY_LIMITS = (1e-4, 30.0)  # From a survey trolley to a car in a tight turn.
MOOD_S = 3.0  # People stand, walk and turn, so agility is judged over this long to either side.
MOOD_CAUTION = 3.0  # That many degrees of freedom hold it to the rest of the stretch.
USUAL_CAUTION = 0.5  # And that many hold a stretch to the first agility.
_KEPT = np.exp(-CELL_S / COASTING_S)
_CHANGE = np.array([_KEPT, -1 - _KEPT, 1]) / CELL_S
"""From three positions in a row, the velocity's unforeseen change."""


class Motion:
    """*Agility* is the variance that a velocity gains in a second, in m²/s³."""

    def __init__(self, knots: Knots) -> None:
        self._knots = knots
        self._starts = np.flatnonzero(knots.stretch[:-2] == knots.stretch[2:])
        self._agility = np.full(len(self._starts), FIRST_AGILITY)

    def information(self) -> Floats:
        """The prior's share of the normal equations, as lower bands."""
        bands = np.zeros((BANDS // 2, len(self._knots.t_s)))
        for earlier, later in zip(*np.triu_indices(3), strict=True):
            stiffness = _CHANGE[earlier] * _CHANGE[later] / (self._agility * CELL_S)
            bands[later - earlier, self._starts + earlier] += stiffness
        first, stiffness = self._knots.bounds[:-1], (FIRST_SPEED_MPS * CELL_S) ** -2
        bands[0, first] += stiffness
        bands[0, first + 1] += stiffness
        bands[1, first] -= stiffness
        both_axes = np.zeros((BANDS, 2 * bands.shape[1]))
        both_axes[::2] = bands.repeat(2, axis=1)
        return both_axes

    def learn(self, xy: Floats, covariance_bands: Floats) -> None:
        """MacKay's step toward the agility with the greatest evidence."""
        knots, starts = self._knots, self._starts
        change_mps = sum(weight * xy[starts + step] for step, weight in enumerate(_CHANGE))
        traces = covariance_bands[::2, ::2] + covariance_bands[::2, 1::2]
        unsure = sum(
            _CHANGE[one] * _CHANGE[other] * traces[abs(one - other), starts + min(one, other)]
            for one, other in np.ndindex(3, 3)
        )
        seen = np.zeros((len(xy), 2))
        seen[starts, 0] = np.square(change_mps).sum(axis=1) / CELL_S
        seen[starts, 1] = (2 - unsure / (self._agility * CELL_S)).clip(0)
        energy, freedom = np.add.reduceat(seen, knots.bounds[:-1]).T
        usual = (energy / (freedom + 1e-9)).clip(*AGILITY_LIMITS)
        usual = usual * (FIRST_AGILITY / usual) ** (USUAL_CAUTION / (USUAL_CAUTION + freedom))
        energy, freedom = knots.sum_around(seen, MOOD_S)[starts].T
        agility = (energy + MOOD_CAUTION * usual[knots.stretch[starts]]) / (freedom + MOOD_CAUTION)
        self._agility = agility.clip(*AGILITY_LIMITS)
