from itertools import combinations, product

import numpy as np
import pytest

from atia_fusion.assignment import assign


def exact(log_odds, exclusive):
    pieces, devices = log_odds.shape
    scores, posterior = np.column_stack([log_odds, np.zeros(pieces)]), np.zeros((pieces, devices + 1))
    for state in product(range(devices + 1), repeat=pieces):
        if not any(
            state[a] == state[b] < devices and exclusive[a, b] for a, b in combinations(range(pieces), 2)
        ):
            posterior[range(pieces), state] += np.exp(scores[range(pieces), state].sum())
    return (posterior / posterior.sum(axis=1, keepdims=True))[:, :-1]


@pytest.mark.parametrize("seed", range(8))
def test_the_chains_agree_with_counting_every_assignment(seed):
    random = np.random.default_rng(seed)
    log_odds, start_s = random.uniform(-3, 6, (5, 3)), np.sort(random.uniform(0, 10, 5))
    exclusive = np.abs(start_s[:, None] - start_s) < 4
    assert assign(log_odds, exclusive, np.zeros(5)) == pytest.approx(exact(log_odds, exclusive), abs=0.12)


def test_two_equal_rivals_get_half_each_however_well_they_fit():
    posterior = assign(np.full((2, 2), 10.0), np.ones((2, 2), dtype=bool), np.zeros(2))
    assert posterior == pytest.approx(np.full((2, 2), 0.5), abs=0.15)


def test_a_device_that_is_needed_elsewhere_leaves_no_doubt():
    posterior = assign(np.array([[9, 9], [9, -np.inf]]), np.ones((2, 2), dtype=bool), np.zeros(2))
    assert posterior == pytest.approx(np.array([[0, 1], [1, 0]]), abs=0.02)
