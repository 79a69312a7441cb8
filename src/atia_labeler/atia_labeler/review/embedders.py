"""Networks that turn pictures into vectors, in which like objects lie near each other."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from atia_core.arrays import Floats, Pixels
from atia_core.errors import InputError

Embedder = Callable[[Sequence[Pixels]], Floats]

IMAGENET_MEAN, IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
DETECTOR_PX = 128
_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def dinov2(name: str, *, offline: bool) -> Embedder:
    """Unless `offline`, the hub is asked for the latest version even of a model that is here."""
    from atia_core.detectors.quiet_transformers import transformers

    try:
        model = (
            transformers.Dinov2Model.from_pretrained(name, dtype=torch.float32, local_files_only=offline)
            .to(_DEVICE)
            .eval()
            .requires_grad_(False)
        )
    except OSError as error:
        raise InputError(f"{name} cannot be loaded: {str(error).splitlines()[0]}") from error
    mean, spread = (
        torch.tensor(it, device=_DEVICE)[:, None, None] for it in (IMAGENET_MEAN, IMAGENET_SPREAD)
    )

    def embed(pictures: Sequence[Pixels]) -> Floats:
        return model(pixel_values=(_batch(pictures) - mean) / spread).pooler_output.cpu().numpy()

    return embed


def detector(weights: str) -> Embedder:
    """The pooled features that an Ultralytics model's head would be given."""
    from atia_core.detectors.quiet_ultralytics import YOLO
    from atia_core.detectors.yolo import explaining_load_faults, weights_file

    with explaining_load_faults(weights):
        network = YOLO(weights_file(weights)).model.float().to(_DEVICE).eval().requires_grad_(False)

    def embed(pictures: Sequence[Pixels]) -> Floats:
        batch = torch.nn.functional.interpolate(_batch(pictures), size=DETECTOR_PX, mode="bilinear")
        return np.array([it.cpu().numpy() for it in network(batch, embed=network.model[-1].f)])

    return embed


def _batch(pictures: Sequence[Pixels]) -> torch.Tensor:
    return torch.from_numpy(np.stack(pictures)).to(_DEVICE).flip(-1).permute(0, 3, 1, 2) / 255
