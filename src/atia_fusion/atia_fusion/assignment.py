"""The chance that each piece carries each device, given that a device is in one place at a time.

The single best assignment is often barely better than a very different one, so this averages over many.
Parallel Markov chains each see slightly different likelihoods, since the likelihoods are not exact either.
"""

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax

from atia_core.arrays import Floats, Ints, Mask

CHAINS = 64
HEATS = (4.0, 2.5, 1.6, 1.0)  # One sweep at each, to cool from a start at which nobody is named.
SWEEPS = 5
HOPELESS = -4.0  # Log odds below which a pair is not worth a move.
SECOND_DEVICE_LOG_ODDS = -12.0  # Low, since an unseen companion's device looks much like a second one.
_NEVER = -1e4


def assign(log_odds: Floats, exclusive: Mask, blur: Floats) -> Floats:
    """Posterior probabilities in the shape of `log_odds`, which is pieces, by their start, x devices.

    Carrying nothing has log odds 0. Pieces that are `exclusive` cannot share a device. `blur` is the
    standard deviation of each piece's log odds.
    """
    # A piece that two devices fit very well gets a second slot, which competes like any other piece.
    doubled = (log_odds + SECOND_DEVICE_LOG_ODDS > 0).sum(axis=1) > 1
    owners = np.repeat(np.arange(len(log_odds)), 1 + doubled)
    scores = log_odds[owners] + SECOND_DEVICE_LOG_ODDS * (np.diff(owners, prepend=-1) == 0)[:, None]
    possible = scores > HOPELESS
    rivals = exclusive[np.ix_(owners, owners)] | (owners[:, None] == owners)
    rivals &= possible.astype(np.float32) @ possible.T.astype(np.float32) > 0
    np.fill_diagonal(rivals, False)

    random, chances = np.random.default_rng(0), np.zeros(scores.shape)
    groups = connected_components(rivals, directed=False)[1]
    for group in np.unique(groups[possible.any(axis=1)]):
        slots = np.flatnonzero(groups == group)
        block = np.ix_(slots, possible[slots].any(axis=0))
        noise = random.standard_normal((CHAINS // 2, *possible[block].shape)) * blur[owners[slots], None]
        blurred = np.where(possible[block], scores[block] + np.concatenate([noise, -noise]), _NEVER)
        blurred = np.concatenate([blurred, np.zeros((CHAINS, len(slots), 1))], axis=2)
        if len(slots) == 1:
            chances[block] = softmax(blurred, axis=2).mean(axis=0)[:, :-1]
        else:
            chances[block] = _Chains(blurred, rivals[np.ix_(slots, slots)], random).run()[:, :-1]
    return np.add.reduceat(chances, np.flatnonzero(np.diff(owners, prepend=-1))).clip(0, 1)


class _Chains:
    """`scores` is chains x slots x devices, with a last device that stands for carrying nothing."""

    def __init__(self, scores: Floats, rivals: Mask, random: np.random.Generator) -> None:
        self._scores, self._rivals, self._random = scores, rivals.astype(np.float32), random
        self._possible = scores[0, :, :-1] > _NEVER
        self._nothing = scores.shape[2] - 1
        self._states = np.full(scores.shape[:2], self._nothing)
        self._starts = np.arange(self._states.size).reshape(self._states.shape) * scores.shape[2]

    def run(self) -> Floats:
        slots_of = [np.flatnonzero(column) for column in self._possible.T]
        choosy = np.flatnonzero(self._possible.sum(axis=1) > 1)
        visits = np.zeros(self._scores.size)
        for sweep, heat in enumerate(HEATS + (1.0,) * SWEEPS):
            for device in self._random.permutation(self._nothing):
                self._route(device, slots_of[device], heat)
            for slot in choosy:
                self._trade(int(slot), heat)
            if sweep >= len(HEATS):
                visits[self._starts + self._states] += 1
        return visits.reshape(self._scores.shape).mean(axis=0) / SWEEPS

    def _route(self, device: int, slots: Ints, heat: float) -> None:
        """Draw afresh all the slots that one device is on, from those that have no other.

        A route is a sequence in time, so it is summed forwards and sampled backwards.
        """
        held, count = self._states[:, slots], len(slots)
        free = (held == device) | (held == self._nothing)
        rivals = self._rivals[slots][:, slots]
        # Column 0 is a route's start. A last row lets any slot be its end.
        follows = np.zeros((count + 1, count + 1))
        follows[:-1, 1:] = _NEVER * ((rivals > 0) | ~np.tri(count, k=-1, dtype=bool))
        ending_at = np.zeros((CHAINS, count + 1))
        ending_at[:, 1:] = np.where(free, self._scores[:, slots, device] / heat, _NEVER)
        for slot in np.flatnonzero((follows[:-1, 1:] == 0).any(axis=1)):
            ending_at[:, slot + 1] += np.logaddexp.reduce(
                ending_at[:, : slot + 1] + follows[slot, : slot + 1], axis=1
            )

        on_route, chains = np.zeros((CHAINS, count + 1), dtype=bool), np.arange(CHAINS)
        step = (ending_at + self._random.gumbel(size=ending_at.shape)).argmax(axis=1)
        while len(chains := chains[step > 0]):
            step = step[step > 0]
            on_route[chains, step] = True
            before = ending_at[chains] + follows[step - 1]
            step = (before + self._random.gumbel(size=before.shape)).argmax(axis=1)
        on_route = on_route[:, 1:]
        feasible = ~(on_route & (on_route @ rivals > 0)).any(axis=1, keepdims=True)
        self._states[:, slots] = np.where(free & feasible, np.where(on_route, device, self._nothing), held)

    def _trade(self, slot: int, heat: float) -> None:
        """Offer a slot another device, and trade the two among all the slots that compete for them."""
        states, choices = self._states, np.flatnonzero(self._possible[slot])
        draws = self._random.random((2, CHAINS))
        had, wants = states[:, slot, None], choices[(draws[0] * len(choices)).astype(int), None]
        involved = ((states == had) | (states == wants)) & (had != self._nothing) & (had != wants)
        traders = involved & (self._rivals[slot] > 0)
        traders[:, slot] = involved[:, slot]
        while (more := involved & ~traders & (traders @ self._rivals > 0)).any():
            traders |= more
        traded, flat = np.where(traders, had + wants - states, states), self._scores.ravel()
        accepted = np.log(draws[1]) * heat < (flat[self._starts + traded] - flat[self._starts + states]).sum(
            axis=1
        )
        states[accepted] = traded[accepted]
