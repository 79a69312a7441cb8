"""What Atia asks of a trained detector."""

from collections.abc import Sequence
from typing import Protocol

from atia_core.arrays import Pixels
from atia_core.boxes import Boxes


class Detector(Protocol):
    device: str
    """Where it runs, as torch names it."""

    def detect(self, images: Sequence[Pixels], least_score: float) -> list[Boxes]:
        """Each image's boxes, clipped to it, under the model's own class names in lower case."""
        ...
