"""A stock Ultralytics network, with room for the dataset's classes beside those that it knows."""

import math
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Self

import torch

from atia_core.atomic import replacing
from atia_core.classes import BUILT_IN_CLASSES
from atia_core.detectors.quiet_ultralytics import ultralytics
from atia_core.detectors.yolo import explaining_load_faults, weights_file
from atia_core.errors import InputError

USUAL_IMAGE_PX = 640
FIRST_EDGE_FALL = 0.5  # The log odds that an edge loses for each stride from its anchor, before any training.


@dataclass
class Network:
    module: Any
    teacher: Any | None
    """The pretrained module as it came. Its classes are the first of `module`'s."""
    image_px: int
    """Images are scaled so that their longer side is this long."""
    channels: dict[str, int]
    """Of each of the dataset's classes."""

    @classmethod
    def load(cls, model: str, classes: Iterable[str], image_px: int | None) -> Self:
        """`model` is weights, or a YAML file for a start from random ones."""
        tasks, classes = ultralytics.nn.tasks, list(classes)
        with explaining_load_faults(model):
            if model.endswith((".yaml", ".yml")):
                module, teacher = tasks.DetectionModel(model, nc=len(classes), verbose=False), None
                module.names, trained_px = dict(enumerate(classes)), USUAL_IMAGE_PX
                _start_with_small_boxes(module.model[-1])
            else:
                module, _ = tasks.load_checkpoint(weights_file(model))
                teacher, trained_px = deepcopy(module), module.args["imgsz"]
        if type(module.model[-1]) is not ultralytics.nn.modules.Detect or module.is_fused():
            raise InputError(f"{model} cannot be trained: give the unfused .pt file of a YOLO for boxes")
        channels = {name: _channel_of(name, module) for name in classes}
        for name, parameter in module.named_parameters():
            parameter.requires_grad_(".dfl." not in name)  # That layer is a fixed sum.
        stride_px = int(module.stride.max())
        image_px = image_px or (max(trained_px) if isinstance(trained_px, list | tuple) else trained_px)
        return cls(module, teacher, math.ceil(image_px / stride_px) * stride_px, channels)

    @property
    def names(self) -> list[str]:
        return [name for _, name in sorted(self.module.names.items())]

    @property
    def known(self) -> int:
        """How many classes it came with."""
        return len(self.teacher.names) if self.teacher else 0

    @property
    def newcomers(self) -> list[torch.nn.Parameter]:
        """The parameters that hold the channels which were added to a pretrained network, if any were."""
        grown = 0 < self.known < len(self.names)
        return [it for last in _branches(self.module.model[-1], "cv3") for it in last.parameters() if grown]

    def save(self, path: Path) -> None:
        """As Ultralytics' own trainer leaves it, so that nothing of Atia is needed to load it."""
        module = deepcopy(self.module).cpu().to(memory_format=torch.contiguous_format).half().eval()
        module.requires_grad_(False)
        module.args = ultralytics.utils.DEFAULT_CFG_DICT | {"task": "detect", "imgsz": self.image_px}
        module.pt_path = None
        checkpoint = {
            "model": module,
            "train_args": module.args,
            "epoch": -1,
            "date": datetime.now().astimezone().isoformat(),
            "version": ultralytics.__version__,
            "license": "AGPL-3.0 License (https://ultralytics.com/license)",
        }
        with replacing(path) as draft, draft.open("wb") as file:
            torch.save(checkpoint, file)


def _branches(head: Any, name: str) -> list[Any]:
    """The last layers of the box branches, `cv2`, or of the class branches, `cv3`."""
    return [it[-1] for it in (*getattr(head, name), *(getattr(head, f"one2one_{name}", None) or ()))]


def _start_with_small_boxes(head: Any) -> None:
    """A label pulls as hard as its anchors' boxes overlap it, and Ultralytics' first ones are 120 px wide."""
    if type(head) is ultralytics.nn.modules.Detect and head.reg_max > 1:
        for last in _branches(head, "cv2"):
            last.bias.data -= FIRST_EDGE_FALL * torch.arange(head.reg_max).repeat(4)


def _channel_of(name: str, module: Any) -> int:
    """The class's own channel, or that of another name for it, or else a new one."""
    known = {theirs.lower(): channel for channel, theirs in module.names.items()}
    aliases = BUILT_IN_CLASSES[name].detected_as if name in BUILT_IN_CLASSES else ()
    if same := next((it for it in (name.lower(), *aliases) if it in known), None):
        return known[same]
    head = module.model[-1]
    for last in _branches(head, "cv3"):  # It starts from what all the known classes have in common.
        last.weight, last.bias = (
            torch.nn.Parameter(torch.cat([old, old.mean(dim=0, keepdim=True)]))
            for old in (last.weight, last.bias)
        )
        last.out_channels += 1
    module.names = {**module.names, head.nc: name}
    head.nc, head.no = head.nc + 1, head.no + 1
    module.nc = module.yaml["nc"] = head.nc
    return head.nc - 1
