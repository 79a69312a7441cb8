import numpy as np
import pytest

from atia_core.range_model import CELL_S, multipath_covariance, summarise

T_S = np.arange(0, 20, 0.2)
CELLS_S = np.arange(42) * CELL_S


def errors_m(distance_m, noise_m):
    cells = summarise(np.zeros(len(T_S), dtype=int), T_S, distance_m(T_S) + noise_m, (1, len(CELLS_S)))
    heard = cells.weight[0] > 0
    return (cells.range_m[0] - distance_m(CELLS_S))[heard], cells.weight[0, heard], cells.noise_m[0]


def test_reflections_and_nonsense_get_little_weight():
    noise_m = np.random.default_rng(0).normal(0, 0.3, len(T_S))
    noise_m[::7] += 5
    noise_m[40:43] += 100
    error_m, weight, _ = errors_m(lambda t_s: 10 + t_s, noise_m)
    assert np.sqrt(np.average(error_m**2, weights=weight)) < 0.4


def test_a_device_that_passes_close_and_fast_is_followed_round_the_turn():
    noise_m = np.random.default_rng(0).normal(0, 0.2, len(T_S))
    error_m, _, _ = errors_m(lambda t_s: np.hypot(4, 10 * (t_s - 10)), noise_m)
    assert np.abs(error_m).max() < 1


@pytest.mark.parametrize("deviation_m", [0.1, 0.5, 2])
def test_a_links_noise_is_found(deviation_m):
    noise_m = np.random.default_rng(0).normal(0, deviation_m, len(T_S))
    assert errors_m(lambda t_s: 30 + t_s, noise_m)[2] == pytest.approx(deviation_m, rel=0.4)


@pytest.mark.parametrize("beside_a_fast_link", [False, True])
def test_sparse_readings_are_not_taken_to_be_exact(beside_a_fast_link):
    t_s = np.concatenate([T_S[::10], T_S[: len(T_S) * beside_a_fast_link]])
    links = (np.arange(len(t_s)) >= 10).astype(int)
    range_m = 20 + t_s + np.random.default_rng(0).normal(0, np.where(links, 0.05, 0.9))
    noise_m = summarise(links, t_s, range_m, (links.max() + 1, len(CELLS_S))).noise_m
    assert noise_m[0] == pytest.approx(0.9, rel=0.3)
    assert (noise_m[1:] < 0.15).all()


def test_errors_are_most_alike_on_one_link_and_close_in_time():
    t_s, anchors = np.array([0, 0.5, 30, 0]), np.array([0, 0, 0, 1])
    itself, soon, later, other_anchor = multipath_covariance(t_s, anchors, np.ones((1, 4)))[0, 0]
    assert itself > soon > later > other_anchor > 0
