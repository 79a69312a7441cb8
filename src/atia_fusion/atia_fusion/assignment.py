"""The chance that each piece carries each device, given that a device is in one place at a time.

The single best assignment is often barely better than a very different one, so this averages over many.
Parallel Markov chains each see slightly different likelihoods, since the likelihoods are not exact either.
"""

from typing import NamedTuple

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
_SUREST, _GREATEST_ODDS = 230.0, 1e200  # The product of such odds still fits a float.
_CHAIN = np.arange(CHAINS)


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
        self._states = np.full(scores.shape[1::-1], self._nothing, np.int16)
        """Slots x chains."""
        self._starts = np.arange(self._states.size).reshape(scores.shape[:2]).T * scores.shape[2]

    def run(self) -> Floats:
        routes = [_Routes(self._scores, self._rivals, device) for device in range(self._nothing)]
        choosy = np.flatnonzero(self._possible.sum(axis=1) > 1)
        markets = [self._market(int(slot)) for slot in choosy]
        visits = np.zeros(self._scores.size)
        for sweep, heat in enumerate(HEATS + (1.0,) * SWEEPS):
            for device in self._random.permutation(self._nothing):
                self._reroute(device, routes[device], heat)
            for market in markets:
                self._trade(market, heat)
            if sweep >= len(HEATS):
                visits[self._starts + self._states] += 1
        return visits.reshape(self._scores.shape).mean(axis=0) / SWEEPS

    def _reroute(self, device: int, routes: "_Routes", heat: float) -> None:
        """Draw afresh all the slots that one device is on, from those that have no other."""
        held = self._states[routes.slots]
        free = (held == device) | (held == self._nothing)
        on_route = routes.draw(free, heat, self._random)
        free &= ~(on_route & (routes.rivals @ on_route > 0)).any(axis=0)
        self._states[routes.slots] = np.where(free, np.where(on_route, device, self._nothing), held)

    def _market(self, slot: int) -> "_Market":
        choices = np.flatnonzero(self._possible[slot])
        slots = np.flatnonzero(self._possible[:, choices].any(axis=1))
        rivals, own = self._rivals[slots[:, None], slots], int(slots.searchsorted(slot))
        circle = (rivals[own] > 0) | (slots == slot)
        return _Market(own, choices.astype(np.int16), slots, rivals, circle[:, None], self._starts[slots])

    def _trade(self, market: "_Market", heat: float) -> None:
        """Offer a slot another device, and trade the two among all the slots that compete for them."""
        states, draws = self._states[market.slots], self._random.random((2, CHAINS))
        had, wants = states[market.own], market.choices[(draws[0] * len(market.choices)).astype(int)]
        involved = ((states == had) | (states == wants)) & ((had != self._nothing) & (had != wants))
        traders = involved & market.circle
        while (others := involved ^ traders).any() and (more := others & (market.rivals @ traders > 0)).any():
            traders |= more
        rows, chains = traders.nonzero()
        before, starts, flat = states[rows, chains], market.starts[rows, chains], self._scores.ravel()
        after = (had + wants)[chains] - before
        gain = np.bincount(chains, flat[starts + after] - flat[starts + before], CHAINS)
        accepted = (np.log(draws[1]) * heat < gain)[chains]
        self._states[market.slots[rows], chains] = np.where(accepted, after, before)


class _Market(NamedTuple):
    """One slot's choices of device, and all the slots that may hold one of those."""

    own: int
    choices: Ints
    slots: Ints
    rivals: Floats
    circle: Mask
    """Itself and its rivals."""
    starts: Ints


class _Routes:
    """The slots that one device may be on. A route through them is a sequence in time."""

    def __init__(self, scores: Floats, rivals: Floats, device: int) -> None:
        self.slots = slots = np.flatnonzero(scores[0, :, device] > _NEVER)
        self.rivals, self._scores = (
            rivals[slots[:, None], slots],
            scores[:, slots, device].T.clip(max=_SUREST),
        )
        # Which may come before which. Column 0 is a route's start, and the last row its end.
        self._follows = np.ones((len(slots) + 1, len(slots) + 1))
        self._follows[:-1, 1:] = (self.rivals == 0) & np.tri(len(slots), k=-1, dtype=bool)
        self._later = np.flatnonzero(self._follows[:-1, 1:].any(axis=1)).tolist()

    def draw(self, free: Mask, heat: float, random: np.random.Generator) -> Mask:
        """Slots x chains. The routes' odds are summed forwards, and one is sampled backwards."""
        ending_at = np.ones((len(free) + 1, CHAINS))
        ending_at[1:] = np.exp(self._scores / heat) * free
        for slot in self._later:
            ending_at[slot + 1] *= np.minimum(self._follows[slot] @ ending_at, _GREATEST_ODDS)
        on_route, odds = np.zeros(ending_at.shape, dtype=bool), ending_at
        while True:
            total = odds.cumsum(axis=0)
            step = (total >= (1 - random.random(CHAINS)) * total[-1]).argmax(axis=0)
            on_route[step, _CHAIN] = True
            if not (self._later and step.any()):
                return on_route[1:]
            odds = ending_at * self._follows[step - 1].T * (step > 0)
