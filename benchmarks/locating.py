"""Prints the tables of docs/locating.md.

    python benchmarks/locating.py LOGS [SCENE...]

Each folder in LOGS holds an anchors.csv and logs with the true `x` and `y`, which only this script reads.
A SCENE is a recording folder with a truth.csv, and with ranges and carriers.csv under radio/field.
"""

import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from walks import place_at, simulate, wander

from atia_core.arrays import Floats
from atia_core.camera_info import load_calibration
from atia_core.rig import Rig
from atia_core.simulation import FIELD
from atia_core.tables import read_table
from atia_fusion.locating import detours, first_guess, offsets, smoother
from atia_fusion.locating.anchor_files import read_anchors
from atia_fusion.locating.doubt import INSIDE_95
from atia_fusion.locating.log import Log, read_log
from atia_fusion.locating.tracks import track

YARD = {"a": (-22, -14, 3), "b": (22, -14, 3), "c": (22, 14, 3), "d": (-22, 14, 3)}
ABLATIONS = {
    "a link's series": [(detours, "SHARES_WEIGHT", 1e6)],
    "any blocked path": [
        (detours, "FIRST_SHARES", np.eye(5)[0]),
        (smoother, "BLOCKED_PULL_PER_M", 0),
        (detours, "WALL_STRETCH", 0),
        (first_guess, "OUTSIDE_CAUTION", 0),
    ],
}
TUNED = [
    (detours, "SHARES_WEIGHT"), (detours, "WALL_STRETCH"), (detours, "FAR_M"), (detours, "LASTING_M"),
    (detours, "FADED_ODDS"),
    (first_guess, "OUTSIDE_CAUTION"), (first_guess, "JUMP_COST_PER_M"), (first_guess, "MISS_M"),
    (smoother, "BLOCKED_PULL_PER_M"), (offsets, "OWN_OFFSET_M"),
]  # fmt: skip
TRIALS = 30


class Case(NamedTuple):
    log: Log
    rig: Rig
    truth: dict[tuple[str, str], Floats]
    """Rows of t, x, y, by device and run."""


def score(case: Case, changes: Any = ()) -> Floats:
    """For each true place: the error, whether the 95% region holds it, and whether its cluster is bad."""
    with ExitStack() as patches:
        for change in changes:
            patches.enter_context(patch.object(*change))
        tracks = track(case.log, case.rig)
    located, rows = tracks.located, []
    for key, truth in case.truth.items():
        own = np.r_[tuple(knots for stretch, knots in tracks.spans() if stretch[:2] == key)]
        t_s = located.knots.t_s[own]
        miss_m = place_at(np.column_stack([t_s, located.xy[own]]), truth[:, 0]) - truth[:, 1:]
        near = own[np.interp(truth[:, 0], t_s, np.arange(len(own))).round().astype(int)]
        deviations = np.einsum("ni,nij,nj->n", miss_m, np.linalg.inv(located.covariance_m2[near]), miss_m)
        rows.append(np.column_stack([np.hypot(*miss_m.T), deviations < INSIDE_95, located.suspect[near]]))
    return np.concatenate(rows)


def report(name: str, scores: Floats, more: str = "") -> None:
    error_m, inside, bad = scores[:, 0], scores[:, 1], scores[:, 2] > 0
    flagged = (
        f"{bad.mean():.0%}: {error_m[bad].mean():.2f} against {error_m[~bad].mean():.2f}"
        if bad.any()
        else "-"
    )
    median_m, p95_m = np.quantile(error_m, [0.5, 0.95])
    print(f"| {name} | {median_m:.2f} | {p95_m:.2f} | {inside.mean():.0%} | {flagged} | {more}", flush=True)


def real_log(path: Path) -> Case:
    truth: dict[tuple[str, str], list[list[float]]] = {}
    for row in read_table(path, ("t", "device", "x", "y")):
        key = row.text("device"), row.optional_text("run") or ""
        truth.setdefault(key, []).append([row.number(column) for column in "txy"])
    rig = read_anchors(path.with_name("anchors.csv"), None, path.stem, str)
    return Case(read_log(path, str), rig, {key: np.array(rows) for key, rows in truth.items()})


def times_real_time(path: Path, case: Case) -> float:
    """Of the whole command. Devices of one run count once."""
    spans_s = {run: np.ptp(rows[:, 0]) for (_, run), rows in case.truth.items()}
    with tempfile.TemporaryDirectory() as folder:
        options = ["--anchors", path.with_name("anchors.csv"), "--out", Path(folder, "tracks.csv")]
        start_s = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "atia", "locate", path, *options], check=True, capture_output=True
        )
        return sum(spans_s.values()) / (time.perf_counter() - start_s)


def hurried(case: Case, factor: int, every: int = 1) -> Case:
    """The same log, played faster, with a random one in `every` readings."""
    random = np.random.default_rng(0)
    runs = {
        key: [it._replace(stamp_ns=it.stamp_ns // factor) for it in run if random.random() < 1 / every]
        for key, run in case.log.runs.items()
    }
    return Case(Log(runs, Counter()), case.rig, {key: it / (factor, 1, 1) for key, it in case.truth.items()})


def without_signal(case: Case) -> Case:
    runs = {key: [it._replace(rssi_dbm=None) for it in run] for key, run in case.log.runs.items()}
    return case._replace(log=Log(runs, Counter()))


def simulated(speed_mps: float, rate_hz: float) -> Iterator[Case]:
    rig = Rig(anchors={name: {"parent": "world", "xyz": xyz} for name, xyz in YARD.items()})
    for seed in range(1000, 1100, 10):
        paths = {str(n): wander(speed_mps, np.array([[-20, -12], [20, 12]]), 120, seed + n) for n in range(3)}
        yield Case(simulate(paths, YARD, FIELD, rate_hz, seed), rig, {(n, ""): it for n, it in paths.items()})


def scene(folder: Path) -> Case:
    radio, fps = folder / "radio/field", load_calibration(folder / "camera.yaml").fps or 1
    devices = {row.text("id"): row.text("device") for row in read_table(radio / "carriers.csv", ("id",))}
    truth: dict[tuple[str, str], list[list[float]]] = {}
    for row in read_table(folder / "truth.csv", ("frame", "id", "x", "y")):
        if device := devices.get(row.text("id")):
            truth.setdefault((device, ""), []).append([row.number("frame") / fps, *map(row.number, "xy")])
    rig = read_anchors(radio / "anchors.csv", None, "", str)
    return Case(read_log(radio / "ranges.csv", str), rig, {key: np.array(it) for key, it in truth.items()})


def left_out(cases: list[Case]) -> Floats:
    """Score each log with the constants that do best on the others, of random ones within a factor of 2."""
    factors = 2 ** np.random.default_rng(0).uniform(-1, 1, (TRIALS, len(TUNED)))
    settings = [[(*it, getattr(*it) * by) for it, by in zip(TUNED, row, strict=True)] for row in factors]
    scores = [[score(case, changes) for case in cases] for changes in settings]
    costs = np.array([[np.log(np.quantile(it[:, 0], [0.5, 0.95])).sum() for it in row] for row in scores])
    best = (costs.sum(axis=1, keepdims=True) - costs).argmin(axis=0)
    return np.concatenate([scores[trial][held] for held, trial in enumerate(best)])


def main(logs: Path, *scenes: Path) -> None:
    print("| Ranges | Median | 95% | In the region | In bad clusters: mean error | Times real time |")
    for folder in sorted(path.parent for path in logs.glob("*/anchors.csv")):
        paths = sorted(set(folder.glob("*.csv")) - {folder / "anchors.csv"})
        cases = [real_log(path) for path in paths]
        scores = [score(case) for case in cases]
        for path, case, own in zip(paths, cases, scores, strict=True):
            report(path.stem, own, f"{times_real_time(path, case):.0f} |")
        report(f"all of {folder.name}", np.concatenate(scores))
        report("each left out of the tuning", left_out(cases))
        report("without RSSI", np.concatenate([score(without_signal(case)) for case in cases]))
        for name, changes in ABLATIONS.items():
            report(f"without {name}", np.concatenate([score(case, changes) for case in cases]))
        for factor, every in ((5, 1), (20, 1), (20, 5)):
            scores = [score(hurried(case, factor, every)) for case in cases]
            report(f"{factor} times as fast, one reading in {every}", np.concatenate(scores))
    for speed_mps, rate_hz in ((1.4, 3), (1.4, 1), (6, 3), (6, 1)):
        scores = [score(case) for case in simulated(speed_mps, rate_hz)]
        report(f"simulated, {speed_mps} m/s, {rate_hz} Hz", np.concatenate(scores))
    for folder in scenes:
        report(folder.name, score(scene(folder)))
        report("without RSSI", score(without_signal(scene(folder))))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
