"""Notices a GPU that the detector does not use, which is the usual result of `pip install` on a Jetson."""

from collections.abc import Collection
from pathlib import Path

from atia_core.health import Level, Status

# The device files of NVIDIA's desktop driver, of JetPack 6, and of earlier JetPacks.
_GPU_FILES = ("nvidia0", "nvgpu", "nvhost-gpu")


def gpu_status(model_devices: Collection[str], dev: Path = Path("/dev")) -> Status:
    has_gpu = any((dev / name).exists() for name in _GPU_FILES)
    values = {"GPU": "present" if has_gpu else "none", "model runs on": ", ".join(sorted(model_devices))}
    if has_gpu and "cpu" in model_devices:
        fix = "install a torch that is built for it (docs/install.md), and check CUDA_VISIBLE_DEVICES"
        return Status("detector", Level.WARN, f"there is a GPU, but the model runs on the CPU; {fix}", values)
    where = f"the model runs on {values['model runs on']}" if model_devices else "no model runs here"
    return Status("detector", Level.OK, where, values)
