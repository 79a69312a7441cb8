"""How much of the machine this process may use."""

import os


def cores() -> int:
    """Ray gives a worker its share through `OMP_NUM_THREADS`, and so does `atia label`."""
    share = os.environ.get("OMP_NUM_THREADS", "")
    available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(int(share), available) if share.isdecimal() and int(share) else available
