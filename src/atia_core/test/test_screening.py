import math
import pickle

from atia_core.records import Range
from atia_core.screening import RangeScreen


def reading(stamp_ns, range_m=5.0, device="tag"):
    return Range(stamp_ns, "pole", device, range_m, (0, 0, 0))


def test_impossible_and_repeated_readings_are_rejected_and_counted():
    screen = RangeScreen()
    readings = [reading(n, value) for n, value in enumerate([5, -1, 0, math.nan, math.inf, 8000, 60])]
    accepted = [screen.accept(it) for it in [*readings, readings[0], reading(0, device="other")]]
    assert accepted == [True, False, False, False, False, False, True, False, True]
    assert screen.counts == {
        "ranges that are negative or zero": 2,
        "ranges that are not a number": 2,
        "ranges beyond 1000 m": 1,
        "ranges repeated": 1,
    }


def test_late_reading_is_counted_and_used():
    screen = RangeScreen()
    assert all(screen.accept(reading(stamp_ns)) for stamp_ns in (1, 10**18, 2, 3, 4))
    assert screen.counts == {"ranges out of order (used)": 1}


def test_phones_that_keep_changing_address_do_not_fill_the_memory():
    screen, sizes = RangeScreen(), []
    for start in (100_000, 200_000, 300_000):
        assert all(screen.accept(reading(n, device=f"phone{n}")) for n in range(start, start + 10_000))
        sizes.append(len(pickle.dumps(screen)))
    assert sizes[0] == sizes[2]
