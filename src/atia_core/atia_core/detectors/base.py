"""What Atia asks of a trained detector."""

from collections.abc import Sequence
from typing import Protocol

from atia_core.arrays import Pixels
from atia_core.boxes import Boxes


class Detector(Protocol):
    device: str
    """Where it runs, as torch names it."""
    runtime: str

    def detect(self, images: Sequence[Pixels], least_score: float, side_px: int | None = None) -> list[Boxes]:
        """Each image's boxes, clipped to it, under the model's own class names in lower case.

        `side_px` asks for a smaller input than the model's own, where it can take one. One thread may ask for
        that while another does not.
        """
        ...
