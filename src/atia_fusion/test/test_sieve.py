"""The rough fit that chooses what is compared exactly."""

import numpy as np

from atia_fusion.sieve import MOST_DEVICES, Sieve

T_S = np.arange(0, 20, 0.5)


def sieve_of(change):
    """Forty devices and three anchors. Each device wanders by metres against the piece, unless changed."""
    random = np.random.default_rng(0)
    error_m = 3 * np.sin(T_S * random.uniform(0.3, 0.8, (40, 1, 1)) + random.uniform(0, 7, (40, 3, 1)))
    change(error_m)
    return Sieve(
        T_S, error_m + random.normal(0, 0.3, error_m.shape), np.full(error_m.shape, 4.0), np.zeros(3)
    )


def test_a_device_with_a_steady_bias_is_among_the_likeliest_unless_it_is_ruled_out():
    sieve, allowed = sieve_of(lambda error_m: error_m[17].fill(1.2)), np.ones(40, dtype=bool)
    assert 17 in sieve.likeliest(allowed) and len(sieve.likeliest(allowed)) == MOST_DEVICES
    allowed[17] = False
    assert 17 not in sieve.likeliest(allowed)


def test_only_the_moment_of_a_swap_is_worth_a_cut():
    def swap(error_m):
        error_m[3, :, T_S < 12] = error_m[9, :, T_S >= 12] = 0

    cuts_s = np.array([2, 5, 8, 12, 15, 18])
    assert 3 in sieve_of(swap).promising(cuts_s)
    assert not len(sieve_of(lambda error_m: error_m[3].fill(0)).promising(cuts_s))


def test_carriers_are_named_among_many_devices_at_their_distance(yard):
    for number in range(30):
        yard.add(lambda t, n=number: (-12 - n / 2 - np.sin(t / 2 + n), np.cos(n)), f"unseen{number}")
    yard.label()
    assert min(yard.named(yard.ann), yard.named(yard.bob)) > 0.9
    assert yard.share(yard.stranger, lambda label: label.devices) == 0
