"""Prints the table of docs/planning.md: the paper's configurations S0 to S3, on simulated ranges."""

from pathlib import Path

import numpy as np
from walks import place_at, simulate, wander

from atia_core.error_models import BEACONS, MODELS
from atia_core.layout import lay_out
from atia_core.rig import load_rig
from atia_fusion.locating.tracks import track
from atia_fusion.planning.forecast import Spread, forecast
from atia_fusion.planning.ground import View
from atia_fusion.trilateration import trilaterate

STREET = (0.0, -2.5, 40.0, 2.5)
MIDDLE = (20.0, 0.0)
RATE_HZ = 10
WALKERS, SECONDS = 20, 120
PAPER = {"s0": (2, "132 / 463"), "s1": (4, "31.8 / 93.8"), "s2": (6, "24.6 / 63.8"), "s3": (6, "16.2 / 42.0")}


def main() -> None:
    paths = {str(seed): wander(1.4, np.reshape(STREET, (2, 2)), SECONDS, seed) for seed in range(WALKERS)}
    print("| | Anchors | Beacons | Noise | Paper | Single fixes | Tracked | Plan: single | Plan: tracked |")
    print("|---" * 9 + "|")
    for name, (count, paper) in PAPER.items():
        rig = load_rig(Path(__file__).parent / f"street/{count}_anchors.yaml")
        layout, errors = lay_out(rig), MODELS[name]
        log = simulate(paths, layout.anchors, errors, RATE_HZ, seed=1)
        tracks = track(log, rig, side_xy=MIDDLE if count == 2 else None)
        site, located, single_m, tracked_m = tracks.site, tracks.located, [], []
        for stretch, own in tracks.spans():
            t_s = located.knots.t_s[own]
            tracked_m.append(located.xy[own] - place_at(paths[stretch.device], t_s))
            # One reading from each anchor in a row, whichever comes first.
            rounds = np.reshape(np.arange(len(stretch.readings) // count * count), (-1, count))
            stamps_ns, _, _, range_m, xyz, *_ = map(np.array, zip(*stretch.readings, strict=True))
            start = np.tile(MIDDLE, (len(rounds), 1))
            fixes = trilaterate(xyz[rounds], range_m[rounds], site.device_z, start, steady=True)
            single_m.append(fixes - place_at(paths[stretch.device], stamps_ns[rounds].mean(axis=1) / 1e9))
        planned = forecast(site, View(layout, None, site.device_z), STREET, errors, RATE_HZ).positions
        assert planned
        found = [Spread.of(np.hypot(*np.concatenate(misses).T)) for misses in (single_m, tracked_m)]
        cells = [
            f"{100 * it.median_m:.1f} / {100 * it.p95_m:.1f}"
            for it in (*found, planned.single, planned.tracked)
        ]
        print(
            f"| {name.upper()} | {count} | {BEACONS[name]} | {100 * errors.noise_m:.0f} | {paper} |",
            " | ".join(cells),
            "|",
        )


if __name__ == "__main__":
    main()
