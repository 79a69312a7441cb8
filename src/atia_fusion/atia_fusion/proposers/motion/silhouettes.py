"""How an object of each class would look, at every place on the ground."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from atia_core.arrays import Floats, Ints, Mask
from atia_core.boxes import area
from atia_core.classes import ObjectClass
from atia_core.lens import Lens

FARTHEST_M = 80.0
LEAST_SIZE_PX = 5.0  # The root of the area. Anything smaller cannot be told from noise.
PLACES_PER_SIZE = 6  # So that a near object, which is large, has no more candidates than a far one.
LEAST_IN_VIEW = 0.3  # Less than this at the image's edge says nothing of class or size.
ELONGATED = 1.3  # Length over width. Below it, an object looks much the same from every side.

BAND_EDGES = np.array([0, 0.15, 0.5, 0.85, 1])
"""A silhouette is a stack of rectangles, cut at these fractions of its height from the top."""


class Build(NamedTuple):
    """How a class fills its bounding cuboid. By default, as a block with rounded edges does."""

    band_widths: tuple[float, ...] = (0.9, 0.95, 0.95, 0.9)
    """The share of its outline's width that is solid, in each band."""
    waist: float = 0.5
    """Above this share of its height it tapers,"""
    top_length: float = 1.0
    """to this share of its length."""
    headings_deg: tuple[int, ...] = (0, 20, 50, 90, 130, 160)
    """From the line of sight."""


BUILDS = {
    "person": Build((0.4, 0.8, 0.65, 0.5), headings_deg=(0,)),  # A stride is as wide as the shoulders.
    # From ahead or behind, a cyclist has a walker's outline, and only its speed tells.
    "cyclist": Build((0.5, 0.5, 0.85, 0.8), waist=0.4, top_length=0.15, headings_deg=(50, 90, 130)),
    "car": Build(waist=0.55, top_length=0.5),
}

_RING = np.array([(-0.5, -0.5), (-0.5, 0.5), (0.5, 0.5), (0.5, -0.5)])
"""A body's corners are three of these: on the ground, at the waist and at the top."""
_EDGES = np.array([(i, i // 4 * 4 + (i + 1) % 4) for i in range(12)] + [(i, i + 4) for i in range(8)])


class Silhouettes(NamedTuple):
    """Parallel arrays in pixels, with one silhouette to each index of their last axis."""

    kinds: Ints
    """The index of each one's class."""
    xyxy: Floats
    """4 x n: around the whole object, also where that is out of the image."""
    bands: Ints
    """4 x bands x n: left, top, right and bottom of the rectangles that it covers in the image."""
    areas: Floats
    """How many pixels those cover."""
    in_view: Floats
    """The share of it that is in the image."""

    def take(self, which: Ints) -> "Silhouettes":
        return Silhouettes(*(array.take(which, axis=-1) for array in self))

    def from_origin(self, x: int, y: int) -> "Silhouettes":
        origin = np.array([[x], [y], [x], [y]], np.int32)
        return self._replace(xyxy=self.xyxy - origin, bands=self.bands - origin[..., None])

    def rectangles(self, index: int) -> list[tuple[slice, slice]]:
        """The parts of an image that one silhouette covers."""
        return [
            np.s_[top:bottom, left:right] for left, top, right, bottom in self.bands[..., index].T.tolist()
        ]

    def masks(self, indices: Sequence[int], shape: tuple[int, ...]) -> Mask:
        """An image of what each of some silhouettes covers."""
        masks = np.zeros((len(indices), *shape), bool)
        for mask, index in zip(masks, indices, strict=True):
            for rectangle in self.rectangles(index):
                mask[rectangle] = True
        return masks

    def window(self, index: int, margins: tuple[float, float]) -> tuple[slice, slice]:
        """The part of an image around one silhouette. The margins are shares of its width and height."""
        left, top, right, bottom = self.xyxy[:, index].tolist()
        across, down = margins[0] * (right - left), margins[1] * (bottom - top)
        rows = slice(max(round(top - down), 0), round(bottom + down))
        return rows, slice(max(round(left - across), 0), round(right + across))


@dataclass(frozen=True)
class Catalogue:
    """Every silhouette that a camera could see, in order of their centres' rows."""

    silhouettes: Silhouettes
    centres: Ints

    def centred_in(self, left: int, top: int, right: int, bottom: int, most_areas: Floats) -> Silhouettes:
        """Those whose centres are in a box, up to an area for each class."""
        first, last = self.centres[1].searchsorted(np.array([top, bottom], self.centres.dtype))
        x = self.centres[0, first:last]
        near = first + np.flatnonzero((x >= left) & (x < right))
        small = self.silhouettes.areas.take(near) < most_areas.take(self.silhouettes.kinds.take(near))
        return self.silhouettes.take(near[small])


def catalogue(classes: dict[str, ObjectClass], lens: Lens, up: Floats, height_m: float) -> Catalogue:
    """Silhouettes of every class and heading. `up` is the ground's normal in the optical frame."""
    (columns, rows), ground = _ground_points(lens, up, height_m)
    distances_m = np.linalg.norm(ground, axis=1)
    parts = []
    for kind, (name, size) in enumerate(classes.items()):
        build = BUILDS.get(name, Build())
        size_px = lens.fy * np.sqrt(size.height_m * (size.width_m + size.length_m) / 2) / distances_m
        spacing = 2 ** np.log2(np.maximum(size_px / PLACES_PER_SIZE, 1)).astype(int)
        on_grid = (columns | rows) & (spacing - 1) == 0  # Both are multiples of that power of two.
        places = ground[(size_px > LEAST_SIZE_PX) & on_grid]
        axes = _axes_at(places, up)
        for body_m in _bodies(size, build):
            corners = lens.project((places[:, None] + body_m @ axes).reshape(-1, 3))
            parts.append(_outlined(corners.reshape(-1, len(body_m), 2), kind, build.band_widths, lens))
    every = Silhouettes(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))
    centres = (every.bands[:2].min(axis=1) + every.bands[2:].max(axis=1)) // 2
    order = np.argsort(centres[1], kind="stable")
    return Catalogue(every.take(order), centres.take(order, axis=1))


def _ground_points(lens: Lens, up: Floats, height_m: float) -> tuple[Ints, Floats]:
    """Every second pixel that shows the ground, and that point. Feet may be a little out of the image."""
    side, below = lens.width // 16 * 2, lens.height // 2
    pixels = np.mgrid[-side : lens.width + side : 2, 0 : lens.height + below : 2].reshape(2, -1).T
    rays = lens.rays(pixels.astype(float))
    descent = -rays @ up
    near = descent * FARTHEST_M > height_m * np.linalg.norm(rays, axis=1)
    return pixels[near].T, rays[near] * (height_m / descent[near, None])


def _axes_at(places: Floats, up: Floats) -> Floats:
    """For each place, the directions (3 x 3) away from the camera, across and up."""
    across = np.cross(places + 1e-6, up)  # Nudged, because straight down has no bearing.
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    return np.stack([np.cross(up, across), across, np.broadcast_to(up, across.shape)], axis=1)


def _bodies(size: ObjectClass, build: Build) -> Iterator[Floats]:
    """Its corners (12 x 3) at each heading that is worth trying."""
    plan = np.vstack([_RING, _RING, _RING * (build.top_length, 1)]) * (size.length_m, size.width_m)
    heights_m = np.repeat([0, build.waist, 1], 4) * size.height_m
    elongated = max(size.length_m, size.width_m) > ELONGATED * min(size.length_m, size.width_m)
    for heading in np.radians(build.headings_deg if elongated else (0,)):
        cos, sin = np.cos(heading), np.sin(heading)
        yield np.column_stack([plan @ [[cos, sin], [-sin, cos]], heights_m])


def _outlined(corners: Floats, kind: int, fill: tuple[float, ...], lens: Lens) -> Silhouettes:
    """Silhouettes within projected bodies (n x 12 x 2), for those that are enough in view."""
    x, y = np.ascontiguousarray(corners.T, np.float32)
    top, bottom = y.min(axis=0), y.max(axis=0)
    cuts = top + BAND_EDGES[:, None].astype(np.float32) * (bottom - top)
    (x0, x1), (y0, y1) = x[_EDGES.T], y[_EDGES.T]
    bands = np.empty((4, len(fill), len(corners)), np.float32)
    for band, share in enumerate(fill):  # Its width is where the body's edges cross its middle row.
        along = ((cuts[band] + cuts[band + 1]) / 2 - y0) / (y1 - y0 + 1e-6)
        crossings = np.where((along >= 0) & (along <= 1), x0 + along * (x1 - x0), np.nan)
        left, right = np.fmin.reduce(crossings), np.fmax.reduce(crossings)
        inset = (1 - share) / 2 * (right - left)
        bands[:, band] = np.nan_to_num([left + inset, cuts[band], right - inset, cuts[band + 1]]).round()
    clipped = bands.clip(0, np.reshape((lens.width, lens.height) * 2, (4, 1, 1))).astype(np.int32)
    areas = area(clipped.T).sum(axis=1).astype(np.float32)
    in_view = areas / np.maximum(area(bands.T).sum(axis=1), 1)
    xyxy = np.array([x.min(axis=0), top, x.max(axis=0), bottom])
    every = Silhouettes(np.full(len(corners), kind, np.int16), xyxy, clipped, areas, in_view)
    return every.take(np.flatnonzero(in_view > LEAST_IN_VIEW))
