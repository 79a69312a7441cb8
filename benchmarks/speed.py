"""Times every feature through each interface, and prints the tables of docs/speed.md.

    python benchmarks/speed.py SCENES WORK [PART...]

SCENES holds pets_a and pets_b. Models and long recordings stay in WORK, and are not made twice. It needs
ffmpeg, Chromium and all the extras, and nothing else may run meanwhile. All parts take about an hour.
"""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # As the `atia` command sets it.

import speed_commands
import speed_fusion
import speed_pipeline
import speed_scaling
from scenes import Scene

HERE = Path(__file__).parent


def page(home: Scene, _: Scene) -> None:
    for labels in (10_000, 100_000):
        subprocess.run(
            [sys.executable, HERE / "review_speed.py", home.work, home.folder, f"--labels={labels}"],
            check=True,
        )


def nodes(*_: Scene) -> None:
    if not find_spec("rclpy"):
        print("Not run: it needs a sourced ROS 2, with Atia built.")
        return
    for options in (
        ["--size", "640", "480", "--devices", "3"],
        ["--size", "1920", "1080", "--devices", "50"],
    ):
        subprocess.run([sys.executable, HERE / "live.py", "--seconds", "45", *options], check=True)


PARTS = {
    "commands": speed_commands.commands,
    "pipeline": speed_pipeline.pipeline,
    "fusion": speed_fusion.beside_bytetrack,
    "devices": speed_fusion.more_devices,
    "frames": speed_scaling.more_frames,
    "workers": speed_scaling.more_workers,
    "page": page,
    "nodes": nodes,
}

if __name__ == "__main__":
    if len(sys.argv) < 3 or not PARTS.keys() >= set(sys.argv[3:]):
        sys.exit(f"{__doc__}\nThe parts are {', '.join(PARTS)}.")
    scenes = [Scene(Path(sys.argv[1], name), Path(sys.argv[2]).absolute()) for name in ("pets_a", "pets_b")]
    for part in sys.argv[3:] or PARTS:
        print(f"\n## {part}\n", flush=True)
        PARTS[part](*scenes)
