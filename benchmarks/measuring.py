"""The time and the memory that a command takes."""

import os
import select
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

SAMPLE_EVERY_S = 0.25


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """The peak of what is resident, summed over the process and its children."""
    said: str

    def __str__(self) -> str:
        return f"{self.seconds:.{2 if self.seconds < 1 else 1}f} s, {self.megabytes:.0f} MB"


def measure(*command: object) -> Cost:
    """A command that fails ends the benchmark, with what it said."""
    with tempfile.TemporaryFile("w+") as said:
        started_s, peak = time.monotonic(), 0
        process = subprocess.Popen(list(map(str, command)), stdout=said, stderr=said)
        ended = os.pidfd_open(process.pid)
        while not select.select([ended], [], [], min(SAMPLE_EVERY_S, (time.monotonic() - started_s) / 10))[0]:
            with suppress(psutil.Error):
                parent = psutil.Process(process.pid)
                peak = max(
                    peak, sum(it.memory_info().rss for it in (parent, *parent.children(recursive=True)))
                )
        os.close(ended)
        seconds = time.monotonic() - started_s
        said.seek(0)
        if process.wait():
            sys.exit(f"{' '.join(map(str, command))} failed:\n{said.read()}")
        return Cost(seconds, peak / 1e6, said.read())


def atia(*arguments: object, before: tuple[object, ...] = ()) -> Cost:
    return measure(*before, sys.executable, "-m", "atia", *arguments)


def show(*cells: object) -> None:
    print("|", " | ".join(f"{it:.1f}" if isinstance(it, float) else str(it) for it in cells), "|", flush=True)
