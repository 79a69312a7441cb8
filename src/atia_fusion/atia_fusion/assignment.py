"""The chance that each piece carries each device, given that a device is in one place at a time.

The single best assignment is often barely better than a very different one, so this averages over many:
parallel Markov chains, whose moves trade two devices between the pieces that compete for them.
"""

import numpy as np
from scipy.sparse.csgraph import connected_components

from atia_core.arrays import Floats, Mask

CHAINS = 48
SWEEPS = 12
WARM_UP_SWEEPS = 4
HEAT = 0.7
HOPELESS = -5.0  # Log odds against carrying nothing, below which a pair is not worth a move.


def assign(log_odds: Floats, exclusive: Mask, kinship: Floats) -> Floats:
    """Posterior probabilities, in the shape of `log_odds` (pieces x devices; nothing has log odds 0).

    Pieces that are `exclusive` cannot share a device. `kinship` is what the log probability gains when
    two pieces carry the same device.
    """
    possible = log_odds > HOPELESS
    related = (exclusive | (kinship != 0)) & (possible.astype(np.float32) @ possible.T.astype(np.float32) > 0)
    count, groups = connected_components(related, directed=False)
    posterior = np.zeros_like(log_odds)
    for group in range(count):
        pieces = np.flatnonzero(groups == group)
        devices = np.flatnonzero(possible[pieces].any(axis=0))
        block, pairs = np.ix_(pieces, devices), np.ix_(pieces, pieces)
        scores = np.column_stack([np.where(possible[block], log_odds[block], -1e3), np.zeros(len(pieces))])
        if len(pieces) == 1:
            posterior[block] = _softmax(scores)[:, :-1]
        else:
            posterior[block] = _sample(scores, (exclusive & related)[pairs], kinship[pairs])[:, :-1]
    return posterior


def _sample(scores: Floats, exclusive: Mask, kinship: Floats) -> Floats:
    random = np.random.default_rng(0)
    pieces, nothing = np.arange(len(scores)), scores.shape[1] - 1
    rivals, kin = exclusive.astype(np.float32), (kinship > 0).astype(np.float32)
    first, second = np.nonzero(np.triu(exclusive | (kinship != 0), 1))
    bond = np.where(exclusive, -1e3, kinship)[first, second]
    offers = _softmax(scores.clip(-1e2, 6) / 3 + np.where(scores > -1e2, 0, -1e3))
    cumulative, log_offers = offers.cumsum(axis=1), np.log(offers + 1e-300)

    def energy(states: Floats) -> Floats:
        mine, theirs = states[:, first], states[:, second]
        return scores[pieces, states].sum(axis=1) + ((mine == theirs) & (mine != nothing)) @ bond

    states = np.full((CHAINS, len(pieces)), nothing)
    current, visits = energy(states), np.zeros(scores.size)
    for sweep in range(SWEEPS):
        heat = 1 + max(WARM_UP_SWEEPS - 1 - sweep, 0) * HEAT
        for piece in random.permutation(pieces):
            draws = random.random((3, CHAINS))
            had = states[:, piece, None]
            wants = np.searchsorted(cumulative[piece], draws[0]).clip(max=nothing)[:, None]
            holders, wanted = (states == had) & (had != nothing), (states == wants) & (wants != nothing)
            # The pieces that must trade with it, and in half of the chains their kin as well.
            traders = np.zeros(states.shape, dtype=bool)
            traders[:, piece] = True
            with_kin = draws[1, :, None] < 0.5
            for _ in range(2):
                traders |= ((traders @ kin > 0) & with_kin) & ((states == had) | wanted)
                traders |= (traders @ rivals > 0) & (holders | wanted)
            offered = np.where(traders, had + wants - states, states)
            proposed = energy(offered)
            odds = (proposed - current) / heat + log_offers[piece, had[:, 0]] - log_offers[piece, wants[:, 0]]
            accepted = np.log(draws[2]) < odds
            states[accepted], current[accepted] = offered[accepted], proposed[accepted]
        if sweep >= WARM_UP_SWEEPS:
            visits += np.bincount((pieces * scores.shape[1] + states).ravel(), minlength=scores.size)
    return visits.reshape(scores.shape) / (CHAINS * (SWEEPS - WARM_UP_SWEEPS))


def _softmax(scores: Floats) -> Floats:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
