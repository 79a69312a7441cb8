"""Live ranges on the screen: a table in a terminal, and otherwise plain lines."""

import math
import sys
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from rich.console import Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from atia.range_table import HEADER, Cells, line_of
from atia.terminal import console
from atia_core.health import Level, Status, gist
from atia_core.tables import printable

REFRESH_S = 0.25
SETTLING_S = 1.0  # Until then, a radio that has given nothing is no news.
RATE_WINDOW_S = 10.0
MOST_LINKS = 200
_COLOURS = {Level.OK: "green", Level.WARN: "yellow", Level.ERROR: "red"}

Statuses = Callable[[], list[Status]]


class RangeView(Protocol):
    def say(self, text: str) -> None: ...

    def add(self, readings: list[Cells]) -> None: ...

    def show(self, statuses: Statuses, *, at_once: bool = False) -> None: ...


@contextmanager
def range_view(*, lists_readings: bool) -> Iterator[RangeView]:
    screen = console()
    if not screen.is_terminal:
        yield _Lines(lists_readings)
        return
    with Live(console=screen, auto_refresh=False) as live:
        yield _Table(live)


def _status_line(status: Status) -> str:
    return printable(f"{status.part}: {status.message}")


class _Lines:
    """Readings go to the standard output, and each change of a status to the standard error."""

    def __init__(self, lists_readings: bool) -> None:
        self._lists_readings = lists_readings
        self._next_s = time.monotonic() + SETTLING_S
        self._told: dict[str, str] = {}
        if lists_readings:
            print(line_of(HEADER), flush=True)

    def say(self, text: str) -> None:
        print(text, file=sys.stderr, flush=True)

    def add(self, readings: list[Cells]) -> None:
        if self._lists_readings and readings:
            print("\n".join(map(line_of, readings)), flush=True)

    def show(self, statuses: Statuses, *, at_once: bool = False) -> None:
        if not at_once and time.monotonic() < self._next_s:
            return
        self._next_s = time.monotonic() + REFRESH_S
        for status in statuses():
            # A radio's message names those who give no range only after its semicolon.
            news = status.message if status.level is Level.WARN else gist(status.message)
            if self._told.get(status.part) != news:
                self._told[status.part] = news
                self.say(_status_line(status))


class _Table:
    def __init__(self, live: Live) -> None:
        self._live, self._next_s = live, -math.inf
        self._links: OrderedDict[Cells, tuple[Cells, deque[float]]] = OrderedDict()

    def say(self, text: str) -> None:
        self._live.console.print(text)

    def add(self, readings: list[Cells]) -> None:
        now_s = time.monotonic()
        for cells in readings:
            _, times_s = self._links.pop(cells[1:3], (cells, deque()))
            times_s.append(now_s)
            while times_s[0] < now_s - RATE_WINDOW_S:
                times_s.popleft()
            self._links[cells[1:3]] = cells, times_s
            if len(self._links) > MOST_LINKS:
                self._links.popitem(last=False)

    def show(self, statuses: Statuses, *, at_once: bool = False) -> None:
        now_s = time.monotonic()
        if not at_once and now_s < self._next_s:
            return
        self._next_s = now_s + REFRESH_S
        table = Table("anchor", "device", box=None, pad_edge=False)
        for heading in (*HEADER[3:], "rate_hz", "age_s"):
            table.add_column(heading, justify="right")
        for _, (cells, times_s) in sorted(self._links.items()):
            age_s, span_s = now_s - times_s[-1], times_s[-1] - times_s[0]
            is_stale = age_s > RATE_WINDOW_S
            rate = f"{(len(times_s) - 1) / span_s:.1f}" if span_s and not is_stale else ""
            table.add_row(*map(Text, (*cells[1:], rate, f"{age_s:.1f}")), style="dim" if is_stale else None)
        lines = [Text(_status_line(status), _COLOURS[status.level]) for status in statuses()]
        self._live.update(Group(*lines, table), refresh=True)
