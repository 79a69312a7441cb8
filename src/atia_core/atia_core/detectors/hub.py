"""Runs a Hugging Face detector, on the GPU where there is one."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from atia_core.arrays import Pixels
from atia_core.boxes import Boxes
from atia_core.detectors.quiet_transformers import transformers
from atia_core.errors import InputError


class HubDetector:
    runtime = "transformers"

    def __init__(self, model: str) -> None:
        source = Path(model).expanduser().as_posix()
        try:
            self._processor = transformers.AutoImageProcessor.from_pretrained(source, trust_remote_code=False)
            # Without hardware for them, half-precision types are many times slower on a CPU.
            self._model = transformers.AutoModelForObjectDetection.from_pretrained(
                source, trust_remote_code=False, dtype=torch.float32
            )
        except (OSError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise InputError(
                f"{model}: not a Hugging Face detector that can be loaded ({cause}): "
                "give the model as a folder, or a name such as facebook/detr-resnet-50"
            ) from error
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self._model.to(self.device).eval()

    def detect(self, images: Sequence[Pixels], least_score: float, side_px: int | None = None) -> list[Boxes]:
        rgb = [np.ascontiguousarray(image[..., ::-1]) for image in images]
        inputs = self._processor(images=rgb, input_data_format="channels_last", return_tensors="pt")
        with torch.inference_mode():
            outputs = self._model(**inputs.to(self._model.device))
        sizes = [image.shape[:2] for image in images]
        results = self._processor.post_process_object_detection(
            outputs, threshold=least_score, target_sizes=sizes
        )
        names = self._model.config.id2label
        return [
            Boxes(
                result["boxes"].double().cpu().numpy().clip(0, (width, height) * 2),
                result["scores"].double().cpu().numpy(),
                np.array([names[label].lower() for label in result["labels"].tolist()], dtype=object),
            )
            for result, (height, width) in zip(results, sizes, strict=True)
        ]
