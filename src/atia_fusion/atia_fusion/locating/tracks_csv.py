"""Tracks as a table, at a steady rate."""

import csv
from pathlib import Path

import numpy as np

from atia_core.arrays import Floats
from atia_core.atomic import replacing
from atia_core.range_model import CELL_S
from atia_core.tables import spreadsheet_text
from atia_fusion.locating.knots import RECENT_S
from atia_fusion.locating.tracks import Tracks

COLUMNS = (
    "t", "device", "x", "y", "z", "std_x", "std_y", "corr_xy", "speed", "anchors", "blocked", "doubt", "run",
)  # fmt: skip
_ROWS_AT_ONCE = 50_000


def write_tracks(tracks: Tracks, path: Path, rate_hz: float) -> int:
    """Returns the number of rows."""
    located, knots, rows = tracks.located, tracks.located.knots, 0
    (xx, across), (_, yy) = located.covariance_m2.transpose(1, 2, 0)
    shape = np.column_stack([located.xy, np.sqrt(xx), np.sqrt(yy), across / np.sqrt(xx * yy)])
    votes = knots.sum_around(knots.spread(located.blocked - 0.5).round(3), RECENT_S)
    counts = np.column_stack([knots.anchors_heard, (votes > 1e-4).sum(axis=1)])
    doubts = np.select([located.mirrored, located.suspect], ["mirror", "cluster"], "")
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(COLUMNS)
        for stretch, own in tracks.spans():
            device, run = spreadsheet_text(stretch.device), spreadsheet_text(stretch.run)
            first, last = (stretch.readings[end].stamp_ns / 1e9 * rate_hz for end in (0, -1))
            times_s = np.arange(np.floor(first), np.ceil(last) + 1) / rate_hz
            speed_mps = np.linalg.norm(np.gradient(located.xy[own], CELL_S, axis=0), axis=1)
            by_knot = np.column_stack([shape[own], speed_mps])
            for t_s in np.split(times_s, range(_ROWS_AT_ONCE, len(times_s), _ROWS_AT_ONCE)):
                place = ((t_s - knots.t_s[own.start]) / CELL_S).clip(0, len(by_knot) - 1)
                before, nearest = place.astype(int).clip(max=len(by_knot) - 2), place.round().astype(int)
                share = (place - before)[:, None]
                x, y, *rest = map(_plain, ((1 - share) * by_knot[before] + share * by_knot[before + 1]).T)
                devices, z, runs = ([it] * len(t_s) for it in (device, round(tracks.site.device_z, 3), run))
                told = (*counts[own][nearest].T.tolist(), doubts[own][nearest].tolist())
                table.writerows(zip(_plain(t_s), devices, x, y, z, *rest, *told, runs, strict=True))
            rows += len(times_s)
    return rows


def _plain(values: Floats) -> list[str]:
    return [f"{value:z.3f}" for value in values.tolist()]
