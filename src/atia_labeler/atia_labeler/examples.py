"""An image, and all that a detector may be taught or tested about it."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self

import cv2
import numpy as np

from atia_core.arrays import Floats, Mask, Pixels
from atia_core.boxes import Boxes
from atia_core.errors import InputError
from atia_labeler.looks import Look, Restyle

HEIGHT_LEEWAY = 1.5


class Wanted(NamedTuple):
    """A weak label: one object of this class is in view, and nobody has said where."""

    class_name: str
    height_px: float | None = None
    """What its depth implies."""
    region_xyxy: tuple[float, float, float, float] | None = None
    """Where the middle of its box lies."""

    @property
    def reach_xyxy(self) -> Floats:
        """All that its box may cover, if it has a region."""
        return np.array(self.region_xyxy) + np.array([-1, -1, 1, 1]) * (self.height_px or 0) / 2

    def fits(self, xyxy: Floats) -> Mask:
        fits = np.ones(len(xyxy), dtype=bool)
        if self.height_px:
            ratios = (xyxy[:, 3] - xyxy[:, 1]) / self.height_px
            fits &= (ratios > 1 / HEIGHT_LEEWAY) & (ratios < HEIGHT_LEEWAY)
        if self.region_xyxy:
            middles = (xyxy[:, :2] + xyxy[:, 2:]) / 2
            fits &= ((middles >= self.region_xyxy[:2]) & (middles <= self.region_xyxy[2:])).all(axis=1)
        return fits


@dataclass(frozen=True, slots=True)
class Example:
    image: Path
    size: tuple[int, int]
    """Width and height."""
    labels: Boxes = field(default_factory=Boxes)
    """Their scores are their confidences, by which the loss is weighted."""
    ignore_xyxy: Floats = field(default_factory=lambda: np.empty((0, 4)))
    wanted: tuple[Wanted, ...] = ()
    complete: bool = True
    """False where the proposer was failing, so that what has no box is not known to be background."""
    unmarked: frozenset[str] = frozenset()
    """Classes that may be in the image without a box, since its labelling could not see them."""
    preference: float = 1.0
    """How often it is drawn, relative to others."""
    scene: str = ""
    """Shared by the images of one recording, or of one folder."""
    camera: str = ""
    t_s: float = 0.0
    look: Look | None = None
    restyle: Restyle | None = None
    by_exif: bool = False
    """A photograph is turned as its EXIF data says. A frame stays as its labels were drawn."""

    def preferred(self, times: float) -> Self:
        return replace(self, preference=self.preference * times)

    def pixels(self) -> Pixels:
        flags = cv2.IMREAD_COLOR | (0 if self.by_exif else cv2.IMREAD_IGNORE_ORIENTATION)
        encoded = np.fromfile(self.image, np.uint8)
        if not len(encoded) or (pixels := cv2.imdecode(encoded, flags)) is None:
            raise InputError(f"{self.image} is not an image that can be read")
        return self.restyle.apply(pixels) if self.restyle else pixels
