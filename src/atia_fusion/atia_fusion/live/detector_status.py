"""Notices a detector that works, but not as its user thinks."""

from collections.abc import Collection
from pathlib import Path

from atia_core.health import Level, Status

# The device files of NVIDIA's desktop driver, of JetPack 6, and of earlier JetPacks.
_GPU_FILES = ("nvidia0", "nvgpu", "nvhost-gpu")


def detector_status(
    model_devices: Collection[str], undeclared: Collection[str], dev: Path = Path("/dev")
) -> Status:
    """`undeclared` are the classes whose boxes are left out."""
    has_gpu = any((dev / name).exists() for name in _GPU_FILES)
    values = {"GPU": "present" if has_gpu else "none", "model runs on": ", ".join(sorted(model_devices))}
    if numbers := sorted(filter(str.isdecimal, undeclared), key=int):
        fix = f"name {', '.join(numbers[:8])} in `class_names`, or their boxes are left out"
        return Status("detector", Level.WARN, f"classes come as numbers; {fix}", values)
    if has_gpu and "cpu" in model_devices:  # The usual result of `pip install torch` on a Jetson.
        fix = "install a torch that is built for it (docs/install.md), and check CUDA_VISIBLE_DEVICES"
        return Status("detector", Level.WARN, f"there is a GPU, but the model runs on the CPU; {fix}", values)
    where = f"the model runs on {values['model runs on']}" if model_devices else "no model runs here"
    return Status("detector", Level.OK, where, values)
