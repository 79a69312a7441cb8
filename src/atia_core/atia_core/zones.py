"""A polygon on the ground, as people type it."""

from typing import Any

import cv2
import numpy as np
from pydantic import ConfigDict, FiniteFloat, RootModel, model_serializer, model_validator


class Zone(RootModel[tuple[tuple[FiniteFloat, FiniteFloat], ...]]):
    """`[[0, 0], [9, 0], [9, 5]]`, or `0 0, 9 0, 9 5` for options and ROS parameters, which nest no lists."""

    model_config = ConfigDict(frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _parse(cls, typed: Any) -> Any:
        corners = [corner.split() for corner in typed.split(",")] if isinstance(typed, str) else typed
        pairs = isinstance(corners, list | tuple) and all(np.shape(it) == (2,) for it in corners)
        if not pairs or len(corners) < 3:
            raise ValueError("give three or more corners as x and y, such as `0 0, 9.5 0, 9.5 5`")
        return corners

    @model_serializer
    def _as_text(self) -> str:
        return ", ".join(f"{x} {y}" for x, y in self.root)

    def holds(self, x: float, y: float) -> bool:
        around = (np.array(self.root) - (x, y)).astype(np.float32)  # Too coarse for UTM's own numbers.
        return cv2.pointPolygonTest(around, (0, 0), False) >= 0
