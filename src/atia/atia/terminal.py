"""Progress bars, plain output and Ctrl-C."""

import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from threading import Event

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table

MOST_NAMES = 8

OnProgress = Callable[[int, int | None], None]
"""Hears how many are done, and of how many."""


def console() -> Console:
    """Names and paths come from users and from radios, so nothing printed is read as markup."""
    return Console(markup=False, emoji=False, highlight=False)


def print_rows(rows: Iterable[tuple[str, str]]) -> None:
    """Each is a heading and its text."""
    table = Table(show_header=False, box=None, padding=(0, 0, 0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    for row in rows:
        table.add_row(*row)
    console().print(table)


def listed(names: Iterable[str]) -> str:
    every = list(names)
    rest = f" and {len(every) - MOST_NAMES:,} more" if len(every) > MOST_NAMES else ""
    return ", ".join(every[:MOST_NAMES]) + rest


@contextmanager
def progress_bar(description: str, unit: str = "frames") -> Iterator[OnProgress]:
    screen = Console(stderr=True)
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn(unit),
        TimeRemainingColumn(),
        console=screen,
        transient=True,
        disable=not screen.is_terminal,
        refresh_per_second=4,
    ) as progress:
        task = progress.add_task(description, total=None)
        yield lambda done, total: progress.update(task, completed=done, total=total)


@contextmanager
def stopping_gently() -> Iterator[Event]:
    """The first Ctrl-C or SIGTERM sets the event. A second one interrupts at once."""
    stop = Event()

    def on_signal(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    before = {number: signal.signal(number, on_signal) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
