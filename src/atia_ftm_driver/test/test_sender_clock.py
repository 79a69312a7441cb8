import random

import pytest

from atia_ftm_driver.sender_clock import SenderClock


def errors_s(sender_time_s, delay_s, seconds):
    """Of packets sent five times a second, by our time of sending. None where one is refused."""
    clock, errors = None, {}
    for t_s in (step / 5 for step in range(5 * seconds)):
        sent_ns, arrival_ns = round(sender_time_s(t_s) * 1e9), round((t_s + delay_s(t_s)) * 1e9)
        clock = clock or SenderClock(sent_ns, arrival_ns)
        offset_ns = clock.offset_ns(sent_ns, arrival_ns)
        errors[t_s] = None if offset_ns is None else (sent_ns + offset_ns) / 1e9 - t_s
    return errors


@pytest.mark.parametrize("drift", [-1e-4, 1e-4])
def test_an_hour_of_drift_and_jitter_costs_milliseconds(drift):
    draw = random.Random(4)
    errors = errors_s(lambda t_s: 7e5 + t_s * (1 + drift), lambda _: 0.002 + draw.expovariate(1 / 0.05), 3600)
    assert max(abs(error) for t_s, error in errors.items() if t_s > 10) < 0.02


@pytest.mark.parametrize("step_s", [-7e5, -30, 30])
def test_a_reboot_or_a_sleep_gives_a_short_gap_and_no_wrong_stamp(step_s):
    errors = errors_s(lambda t_s: 7e5 + t_s + step_s * (t_s >= 20), lambda _: 0.005, 40)
    assert all(20 <= t_s <= 23.2 if error is None else abs(error) < 0.01 for t_s, error in errors.items())


def test_a_backlog_is_not_taken_for_a_restart():
    errors = errors_s(lambda t_s: t_s, lambda t_s: 50 - t_s if 10 < t_s < 50 else 0, 60)
    assert all(error is None or abs(error) < 0.01 for error in errors.values())
    assert None not in [errors[t_s] for t_s in errors if t_s > 48]
