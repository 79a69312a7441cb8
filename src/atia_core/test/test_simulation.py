from dataclasses import replace
from math import dist

import numpy as np
import pytest

from atia_core.simulation import FIELD, PAPER, SimulatedRadio

ANCHOR = (0.0, 0.0, 3.0)


def walk(radio, *, readings=6000, speed_mps=1.2, anchor="a", device="d", blocked=False):
    """The errors and RSSI of a device that circles the anchor at 20 m, read at 3 Hz. Lost ones are NaN."""
    rows = []
    for step in range(readings):
        angle = speed_mps * step / 3 / 20
        xyz = (20 * np.cos(angle), 20 * np.sin(angle), 1.0)
        reading = radio.measure(step * 10**9 // 3, anchor, ANCHOR, device, xyz, blocked)
        rows.append((reading.range_m - dist(ANCHOR, xyz), reading.rssi_dbm) if reading else (np.nan, np.nan))
    return np.array(rows).T


def correlation_with_next(errors_m):
    errors_m = errors_m[errors_m < 20]
    return np.corrcoef(errors_m[:-1], errors_m[1:])[0, 1]


def test_a_seed_gives_the_same_readings_again():
    first, again, other = (walk(SimulatedRadio(FIELD, seed), readings=50) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other, equal_nan=True)


def test_the_papers_errors_are_centred_independent_and_never_lost():
    errors_m, _ = walk(SimulatedRadio(PAPER))
    assert errors_m.mean() == pytest.approx(0, abs=0.03)
    assert errors_m.std() == pytest.approx(0.54, abs=0.03)
    assert correlation_with_next(errors_m) == pytest.approx(0, abs=0.05)


def test_field_errors_read_long_last_and_go_missing():
    errors_m, _ = walk(SimulatedRadio(replace(FIELD, anchor_offset_m=0, device_offset_m=0)))
    low, median, high = np.nanpercentile(errors_m, [5, 50, 95])
    assert median == pytest.approx(1.7, abs=0.2)
    assert 1.48 * np.nanmedian(np.abs(errors_m - median)) == pytest.approx(0.9, abs=0.15)
    assert high - median > 1.5 * (median - low)
    assert correlation_with_next(errors_m) == pytest.approx(0.65, abs=0.1)
    assert np.isnan(errors_m).mean() == pytest.approx(0.08, abs=0.015)
    assert (errors_m > 30).mean() == pytest.approx(0.012, abs=0.005)


def test_an_anchors_offset_is_the_same_for_every_device():
    radio = SimulatedRadio(replace(PAPER, noise_m=0, anchor_offset_m=1))
    offsets_m = [[walk(radio, readings=1, anchor=a, device=d)[0, 0] for d in "xy"] for a in "ab"]
    assert offsets_m[0][0] == offsets_m[0][1] != offsets_m[1][0] == offsets_m[1][1]


def test_multipath_lasts_longer_for_a_device_at_rest():
    resting, walking = (walk(SimulatedRadio(replace(FIELD, noise_m=0)), speed_mps=v)[0] for v in (0, 1.2))
    assert correlation_with_next(resting) > 0.95 > correlation_with_next(walking)


def test_a_blocked_device_reads_longer_and_weaker():
    clear, blocked = (np.nanmedian(walk(SimulatedRadio(FIELD), blocked=b), axis=1) for b in (False, True))
    assert clear[1] == pytest.approx(-61, abs=1)
    assert blocked - clear == pytest.approx([0.7, -8], abs=0.2)
