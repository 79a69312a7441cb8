"""Prints what a radio's saved log holds, and writes it as a ranges.csv."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path

import typer

from atia.outputs import prepare_output
from atia.range_table import HEADER, cells_of, converting_into, line_of
from atia_core.health import gist
from atia_core.tables import printable
from atia_ftm_driver.backends.base import Miss
from atia_ftm_driver.logs import RANGES_CSV, LogKind, LogTimes
from atia_ftm_driver.roster import Roster

MOST_LISTED = 100


def read_log(
    path: Path,
    kind: LogKind,
    roster: Roster,
    times: LogTimes,
    conceal: Callable[[str], str],
    out: Path | None,
) -> None:
    if out:
        prepare_output(out, path)
    lines: list[str] = []
    notes: list[str] = []
    readings = 0
    misses: Counter[tuple[str, str | None]] = Counter()
    causes: dict[str, str] = {}
    with converting_into(out, notes.append) if out else nullcontext() as table:
        for t_ns, result in (timed for batch in kind.read(path) for timed in times.timed(batch)):
            event = roster.admit(result, t_ns)
            if isinstance(event, Miss):
                misses[gist(event.cause), event.peer] += 1
                if "the first is" not in causes.get(gist(event.cause), ""):
                    causes[gist(event.cause)] = event.cause
                continue
            readings += 1
            cells = cells_of(event, 0, conceal)
            if readings <= MOST_LISTED:
                lines.append(line_of(cells))
            if table:
                table.add(cells)

    typer.echo(f"This is {kind.description}, with {readings or 'no'} range{'s' * (readings != 1)}.")
    if lines:
        typer.echo("\n".join([line_of(HEADER), *lines]))
    if readings > MOST_LISTED:
        typer.echo(
            f"... and {readings - MOST_LISTED} more." + ("" if out else " --out FILE writes them all.")
        )
    for (cause, peer), times_missed in misses.most_common(MOST_LISTED):
        source = f" from {peer}" if peer else ""
        repeats = f" ({times_missed} times)" if times_missed > 1 else ""
        typer.echo(printable(conceal(f"No range{source}{repeats}: {causes[cause]}.")))
    for note in [
        *(_assumptions(kind, times) if readings else ()),
        *notes,
        *([f"Wrote {out}."] if out else ()),
    ]:
        typer.echo(note)


def _assumptions(kind: LogKind, times: LogTimes) -> Iterator[str]:
    if times.untimed:
        yield (
            f"The log has no times for {times.untimed} of them. Their t only counts the results, "
            f"{times.period_s:g} s apart: give the true spacing with --period, or record live."
        )
    if times.first_ns is not None and kind is not RANGES_CSV:
        yield f"The first result is at {times.first_ns / 1e9:.3f} s by the log's clock; --zero sets t = 0."
    if times.clocks > 1:
        yield f"Its {times.clocks} senders have a clock each, and nothing in the log lines these up."
    if times.restarts:
        yield f"Its clock starts again {times.restarts} times. t carries on, without the unknown pauses."
