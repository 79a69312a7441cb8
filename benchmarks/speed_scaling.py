"""How `atia label` grows with a recording's length, and what more workers gain."""

import filecmp
import os
import shutil
from pathlib import Path

from measuring import Cost, atia, show
from repeats import repeated
from scenes import Scene
from speed_pipeline import MODELS, trained

BAGS, LAPS_A_BAG = 8, 2


def label(out: Path, *arguments: object, before: tuple[object, ...] = ()) -> Cost:
    shutil.rmtree(out, ignore_errors=True)
    return atia("label", *arguments, "--out", out, before=before)


def more_frames(home: Scene, unseen: Scene) -> None:
    """The shorter is long enough to fill the engine's window, or its memory would flatter it."""
    weights, out = trained(home, *MODELS[0]), home.work / "scaled"
    label(out, unseen.recording(), "--model", weights)
    show("Boxes from", "360 frames", "3,600 frames", "Times the time")
    for name, options in {"A model": ("--model", weights), "`motion`": ()}.items():
        short, long = (label(out, repeated(unseen.recording(), laps), *options) for laps in (2, 20))
        show(name, short, long, long.seconds / short.seconds)


def more_workers(home: Scene, unseen: Scene) -> None:
    weights, bags = trained(home, *MODELS[0]), [home.work / f"bag_{number}" for number in range(BAGS)]
    for number, bag in enumerate(bags):
        if not bag.exists():
            atia("convert", repeated(unseen.recording(), LAPS_A_BAG, skip=number), bag)
    two_cores, common = sorted(os.sched_getaffinity(0))[:2], (*bags, "--model", weights)
    label(home.work / "scaled", bags[0], "--model", weights)
    hours = BAGS * LAPS_A_BAG * unseen.frames[-1].t_s / 3600
    show("Workers", "Eight bags", "Times as fast", "Same labels", "Core-hours an hour of video", "GB an hour")
    one = None
    for name, cores, options in (
        ("One, on one core", two_cores[:1], ()),
        ("Two", two_cores, ()),
        ("Two, on Ray", two_cores, ("--ray=local",)),
    ):
        out = home.work / ("workers_other" if one else "workers_one")
        cost = label(out, *common, *options, before=("taskset", "--cpu-list", ",".join(map(str, cores))))
        one = one or cost
        same = filecmp.cmp(out / "labels.csv", home.work / "workers_one/labels.csv", shallow=False)
        gigabytes = sum(it.stat().st_size for it in out.rglob("*")) / 1e9
        core_hours = cost.seconds * len(cores) / 3600
        show(
            name,
            cost,
            f"{one.seconds / cost.seconds:.2f}",
            same,
            f"{core_hours / hours:.3f}",
            gigabytes / hours,
        )
