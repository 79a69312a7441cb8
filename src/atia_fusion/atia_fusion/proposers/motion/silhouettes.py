"""How an object of each class would look, at every place on the ground."""

from dataclasses import dataclass, fields
from itertools import combinations, product
from typing import Self

import numpy as np

from atia_core.arrays import Floats, Ints, Mask
from atia_core.boxes import area
from atia_core.classes import ObjectClass
from atia_core.lens import Lens

FARTHEST_M = 80.0
LEAST_SIZE_PX = 5.0  # The root of the area. Anything smaller cannot be told from noise.
PLACES_PER_SIZE = 8  # Neighbouring silhouettes are at most this fraction of their size apart.
LEAST_IN_VIEW = 0.3

BAND_EDGES = np.array([0, 0.15, 0.5, 0.85, 1])
"""A silhouette is a stack of rectangles, cut at these fractions of its height from the top."""
BAND_FILL = {
    "person": (0.4, 0.8, 0.65, 0.5),
    "cyclist": (0.2, 0.45, 0.9, 0.8),
    "car": (0.65, 0.9, 0.95, 0.85),
}
"""How much of its bounding cuboid's width a class fills in each band."""
BLOCK_FILL = (0.9, 0.95, 0.95, 0.9)  # A class that the user declares is taken for a rounded block.

_CORNERS = np.array(list(product((-0.5, 0.5), (-0.5, 0.5), (0, 1))))
_EDGES = np.array([(a, b) for a, b in combinations(range(8), 2) if (a ^ b).bit_count() == 1])


@dataclass(frozen=True, slots=True)
class Silhouettes:
    """Parallel arrays, in pixels."""

    kinds: Ints
    """The index of each one's class."""
    xyxy: Floats
    """Around the whole object, also where it is out of the image."""
    bands: Ints
    """n x bands x 4: the rectangles that it covers, clipped to the image."""
    areas: Floats
    """What it would cover if the image had no edge."""

    def __len__(self) -> int:
        return len(self.kinds)

    def __getitem__(self, rows: Ints | Mask) -> Self:
        return type(self)(self.kinds[rows], self.xyxy[rows], self.bands[rows], self.areas[rows])


def silhouettes_on_ground(
    classes: dict[str, ObjectClass], lens: Lens, up: Floats, height_m: float
) -> Silhouettes:
    """Silhouettes of every class and heading. `up` is the ground's normal in the optical frame."""
    pixels, ground = _ground_points(lens, up, height_m)
    distances_m = np.linalg.norm(ground, axis=1)
    parts = []
    for kind, (name, size) in enumerate(classes.items()):
        size_px = lens.fy * np.sqrt(size.height_m * (size.width_m + size.length_m) / 2) / distances_m
        spacing = 2 ** np.log2(np.maximum(size_px / PLACES_PER_SIZE, 1)).astype(int)
        places = ground[(size_px > LEAST_SIZE_PX) & ((pixels[:, 0] | pixels[:, 1]) & (spacing - 1) == 0)]
        for heading in _headings(name, size):
            corners = lens.project(_cuboids(places, up, size, heading).reshape(-1, 3)).reshape(-1, 8, 2)
            parts.append(_outlined(corners, kind, BAND_FILL.get(name, BLOCK_FILL), lens))
    return Silhouettes(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(Silhouettes)))


def _ground_points(lens: Lens, up: Floats, height_m: float) -> tuple[Ints, Floats]:
    """Every second pixel that shows the ground, and that point. Feet may be a little out of the image."""
    side, below = lens.width // 16 * 2, lens.height // 2
    grid = np.mgrid[-side : lens.width + side : 2, 0 : lens.height + below : 2]
    pixels = grid.reshape(2, -1).T
    rays = lens.rays(pixels.astype(float))
    descent = -rays @ up
    near = descent * FARTHEST_M > height_m * np.linalg.norm(rays, axis=1)
    return pixels[near], rays[near] * (height_m / descent[near, None])


def _headings(name: str, size: ObjectClass) -> Floats:
    """Angles from the line of sight. One is enough for an object that is about as long as it is wide."""
    if name == "cyclist":  # From ahead or behind it has a walker's outline, and only its speed tells.
        return np.radians([50, 90, 130])
    elongated = max(size.length_m, size.width_m) > 1.3 * min(size.length_m, size.width_m)
    return np.radians([0, 25, 55, 90, 125, 155] if elongated else [0])


def _cuboids(places: Floats, up: Floats, size: ObjectClass, heading: float) -> Floats:
    """The corners (n x 8 x 3) of an object standing at each place."""
    across = np.cross(places + 1e-6, up)  # Nudged, because straight down has no line of sight on the ground.
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    axes = np.stack([np.cross(up, across), across, np.broadcast_to(up, across.shape)], axis=1)
    cos, sin = np.cos(heading), np.sin(heading)
    corners_m = (
        _CORNERS * (size.length_m, size.width_m, size.height_m) @ [[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]
    )
    return places[:, None] + corners_m @ axes


def _outlined(corners: Floats, kind: int, fill: tuple[float, ...], lens: Lens) -> Silhouettes:
    """Silhouettes within projected cuboids (n x 8 x 2), for those that are enough in view."""
    x, y = np.ascontiguousarray(corners.T, np.float32)
    xyxy = np.column_stack([x.min(axis=0), y.min(axis=0), x.max(axis=0), y.max(axis=0)])
    cuts = xyxy[:, 1] + BAND_EDGES[:, None] * (xyxy[:, 3] - xyxy[:, 1])
    (x0, x1), (y0, y1) = x[_EDGES.T], y[_EDGES.T]
    bands = np.empty((len(xyxy), len(fill), 4))
    for band, share in enumerate(fill):
        along = ((cuts[band] + cuts[band + 1]) / 2 - y0) / (y1 - y0 + 1e-6)
        crossings = np.where((along >= 0) & (along <= 1), x0 + along * (x1 - x0), np.nan)
        left, right = np.fmin.reduce(crossings), np.fmax.reduce(crossings)
        inset = (1 - share) / 2 * (right - left)
        bands[:, band] = np.column_stack([left + inset, cuts[band], right - inset, cuts[band + 1]])
    areas = area(bands.round()).sum(axis=1)
    bands = np.nan_to_num(bands).round().clip(0, (lens.width, lens.height) * 2).astype(np.int32)
    in_view = area(bands).sum(axis=1) > LEAST_IN_VIEW * areas
    return Silhouettes(np.full(len(xyxy), kind), xyxy, bands, areas)[in_view]
