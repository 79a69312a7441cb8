"""ROS camera calibration, from a message or from a YAML file, as a Lens."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from atia_core.errors import InputError
from atia_core.lens import DistortionModel, Lens
from atia_core.limits import check_image_size
from atia_core.settings import Settings
from atia_core.yaml_files import load_yaml

_COEFFICIENTS: dict[DistortionModel, int] = {"plumb_bob": 5, "rational_polynomial": 8, "equidistant": 4}
_MODEL_SPELLINGS: dict[str, DistortionModel] = {
    **dict.fromkeys(("", "none", "plumb_bob", "radtan", "brown_conrady"), "plumb_bob"),
    **dict.fromkeys(("rational_polynomial", "rational"), "rational_polynomial"),
    **dict.fromkeys(("equidistant", "fisheye", "kannala_brandt"), "equidistant"),
}


def calibrated_lens(
    size: tuple[int, int],
    k: Sequence[float],
    p: Sequence[float],
    model: str,
    distortion: Sequence[float],
    *,
    rectified: bool = False,
) -> Lens:
    """K and the distortion describe the raw image, and P the rectified one. Drivers leave either zero."""
    check_image_size(*size)
    raw = _pinhole(size, k, columns=3)
    projected = _pinhole(size, p, columns=4)
    lens = (projected or raw) if rectified else (raw or projected)
    if lens is None:
        raise InputError("the camera is not calibrated (K and P are zero); run ROS's camera_calibration")
    if not (0 < lens.cx < lens.width and 0 < lens.cy < lens.height):
        raise InputError(
            f"the optical centre ({lens.cx:g}, {lens.cy:g}) is not inside the {lens.width} x {lens.height} "
            "image; the matrix must read fx 0 cx, 0 fy cy, 0 0 1, in pixels of that size"
        )
    return lens if rectified else _with_distortion(lens, model, [float(value) for value in distortion])


def _pinhole(size: tuple[int, int], matrix: Sequence[float], columns: int) -> Lens | None:
    if len(matrix) != 3 * columns or not np.isfinite(matrix).all():
        return None
    fx, cx, fy, cy = (float(matrix[at]) for at in (0, 2, columns + 1, columns + 2))
    return Lens(*size, fx, fy, cx, cy) if min(fx, fy) > 1 else None  # The identity is a placeholder too.


def _with_distortion(lens: Lens, spelling: str, coefficients: list[float]) -> Lens:
    model = _MODEL_SPELLINGS.get(spelling.strip().lower())
    if model != "equidistant" and not any(coefficients):
        return lens
    if model is None:
        raise InputError(f"the distortion model {spelling!r} is none of {', '.join(_COEFFICIENTS)}")
    if model == "plumb_bob" and any(coefficients[5:]):
        model = "rational_polynomial"
    count = _COEFFICIENTS[model]
    if any(coefficients[count:]) or not np.isfinite(coefficients).all():
        raise InputError(f"{model} takes {count} finite distortion coefficients, not {coefficients}")
    return replace(lens, model=model, distortion=(*coefficients, *[0.0] * count)[:count])


def cropped(lens: Lens, left: int, top: int, width: int, height: int) -> Lens:
    return replace(lens, width=width, height=height, cx=lens.cx - left, cy=lens.cy - top)


def resized(lens: Lens, width: int, height: int) -> Lens:
    """Pixel centres are at whole numbers, so the image's edge, which scaling keeps, is at -0.5."""
    if (width, height) == (lens.width, lens.height):
        return lens
    if not width or not height:
        raise InputError("its binning is larger than its image")
    across, down = width / lens.width, height / lens.height
    return replace(
        lens,
        width=width,
        height=height,
        fx=lens.fx * across,
        fy=lens.fy * down,
        cx=(lens.cx + 0.5) * across - 0.5,
        cy=(lens.cy + 0.5) * down - 0.5,
    )


def fitted(lens: Lens, width: int, height: int) -> Lens:
    """The lens for an image that may have been scaled since calibration, but not cropped."""
    if max(abs(width - lens.width), abs(height - lens.height)) <= 1:  # Video codecs round to even sizes.
        return lens if (width, height) == (lens.width, lens.height) else cropped(lens, 0, 0, width, height)
    if abs(width * lens.height / (height * lens.width) - 1) > 0.01:
        raise InputError(
            f"the images are {width} x {height}, but the camera was calibrated at {lens.width} x "
            f"{lens.height}, which is another shape; calibrate it at the size that it records"
        )
    return resized(lens, width, height)


class _Matrix(Settings):
    model_config = ConfigDict(extra="ignore")

    data: tuple[float, ...] = ()


class CameraFile(Settings):
    """The file that ROS's camera_calibration writes, with two keys of Atia's own."""

    model_config = ConfigDict(extra="allow")  # Calibration tools add keys of their own.

    image_width: int = Field(gt=0)
    image_height: int = Field(gt=0)
    camera_name: str | None = None
    camera_matrix: _Matrix
    distortion_model: str = "plumb_bob"
    distortion_coefficients: _Matrix = _Matrix()
    projection_matrix: _Matrix = _Matrix()
    fps: float | None = Field(default=None, gt=0, le=1000)
    """Frames per second. By default, the video's."""
    height_m: float | None = Field(default=None, gt=0, le=200)
    """The camera above the ground under it."""

    @model_validator(mode="after")
    def _has_no_slip(self) -> Self:
        extra: dict[str, Any] = self.model_extra or {}
        absent = type(self).model_fields.keys() - self.model_fields_set
        for key in extra:
            if alike := get_close_matches(key.lower(), absent, n=1, cutoff=0.8):
                raise ValueError(f"`{key}` is not a known key; did you mean `{alike[0]}`?")
        if len(self.camera_matrix.data) != 9:
            raise ValueError(f"`camera_matrix.data` has {len(self.camera_matrix.data)} numbers, not 9")
        return self

    def lens(self, *, rectified: bool = False) -> Lens:
        return calibrated_lens(
            (self.image_width, self.image_height),
            self.camera_matrix.data,
            self.projection_matrix.data,
            self.distortion_model,
            self.distortion_coefficients.data,
            rectified=rectified,
        )


def load_calibration(path: Path) -> CameraFile:
    calibration = load_yaml(path, CameraFile)
    try:
        calibration.lens()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return calibration
