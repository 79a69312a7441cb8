"""Plays what was recorded at the pace of the system's clock."""

import time
from threading import Event


def wait_until(stamp_ns: int, stop: Event) -> bool:
    """False if it was stopped first."""
    return not stop.wait(max(stamp_ns - time.time_ns(), 0) / 1e9)
