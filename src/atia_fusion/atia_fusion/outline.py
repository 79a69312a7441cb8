"""The box that an upright object makes in the image, and the place that a box implies.

An object is a cuboid of its class's typical size, lengthwise to the camera. Its real size is unknown,
so every position here is *nominal*: right in bearing, and wrong in distance by one factor for the whole
track, which `scale.py` and the radio find. Its heading is unknown too; a free `girth` scales the
footprint to whatever width the box has.

Edges are left, top, right and bottom on the plane at a depth of 1, where the lens has no distortion.
"""

from itertools import product

import numpy as np

from atia_core.arrays import Floats
from atia_core.lens import Lens

_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))  # along, across, up
_EDGE_AXIS = np.array([0, 1, 0, 1])
_NEAREST_M = 0.3  # Corners beside or behind the camera count as this near, which puts them out of view.


def edges_from_pixels(lens: Lens, xyxy: Floats) -> Floats:
    return lens.rays(_side_middles(xyxy))[:, :2].reshape(-1, 4, 2)[:, range(4), _EDGE_AXIS]


def pixels_from_edges(lens: Lens, edges: Floats) -> Floats:
    middles = _side_middles(edges)
    pixels = lens.project(np.column_stack([middles, np.ones(len(middles))]))
    return pixels.reshape(-1, 4, 2)[:, range(4), _EDGE_AXIS]


def _side_middles(boxes: Floats) -> Floats:
    middles = np.repeat((boxes[:, None, :2] + boxes[:, None, 2:]) / 2, 4, axis=1)
    middles[:, range(4), _EDGE_AXIS] = boxes
    return middles.reshape(-1, 2)


def body_axes(world_from_camera: Floats) -> Floats:
    """Rows along, across and up, in the optical frame, for one pose or many."""
    x, y, z = world_from_camera[..., 2, :3].T
    # The optical axis made level. The small term keeps it defined for a camera that looks straight down.
    a, b, c = -x * (z + 1e-6 * y), 1e-6 * (1 - y * y) - z * y, 1 - z * z - 1e-6 * y * z
    length = np.sqrt(a * a + b * b + c * c)
    a, b, c = a / length, b / length, c / length
    return np.array([[a, y * c - z * b, x], [b, z * a - x * c, y], [c, x * b - y * a, z]]).T


def outline(placements: Floats, sizes_m: Floats, world_from_camera: Floats) -> tuple[Floats, Floats]:
    """The edges (n x 4) of objects placed at x, y, z, girth (n x 4), and their Jacobian (n x 4 x 4).

    `sizes_m` is length, width and height. The pose is one for all objects, or one for each.
    """
    rotation = world_from_camera[..., :3, :3]
    axes = body_axes(world_from_camera)
    centre = (placements[:, None, :3] - world_from_camera[..., None, :3, 3]) @ rotation
    footprint = (_CORNERS[:, :2] * sizes_m[..., None, :2]) @ axes[..., :2, :]
    upright = centre + (_CORNERS[:, 2:] * sizes_m[..., None, 2:]) @ axes[..., 2:, :]
    footprint = np.broadcast_to(footprint, upright.shape)

    # Girth widens the image axis that lies level. The other one keeps the typical size, and so gives depth.
    level = np.abs(axes[..., 2, :2]).argmin(axis=-1)[..., None] == np.arange(2)
    level = np.broadcast_to(level, (len(placements), 2))
    girth = np.where(level, placements[:, 3:], 1.0)[:, None]
    depth = np.maximum(upright[..., 2:] + footprint[..., 2:] * girth, _NEAREST_M)
    flat = (upright[..., :2] + footprint[..., :2] * girth) / depth

    row, corner = np.arange(len(placements))[:, None], np.hstack([flat.argmin(axis=1), flat.argmax(axis=1)])
    edges, depth = flat[row, corner, _EDGE_AXIS], depth[row, corner, _EDGE_AXIS]
    camera_axes = np.swapaxes(rotation, -1, -2)
    jacobian = np.empty((len(placements), 4, 4))
    jacobian[..., :3] = camera_axes[..., _EDGE_AXIS, :] - edges[..., None] * camera_axes[..., 2:, :]
    jacobian[..., 3] = (footprint[row, corner, _EDGE_AXIS] - edges * footprint[row, corner, 2]) * level[
        :, _EDGE_AXIS
    ]
    return edges, jacobian / depth[..., None]


def place(edges: Floats, sizes_m: Floats, world_from_camera: Floats) -> Floats:
    """The placements (n x 4) whose outlines are `edges`.

    Each edge is a plane through the camera that touches the object, so two opposite edges give its
    depth and its offset from the optical axis.
    """
    axes = body_axes(world_from_camera)
    normals = axes[:, _EDGE_AXIS].T - edges[..., None] * axes[:, 2]
    reach_m = np.abs(normals) * sizes_m[:, None] / 2
    footprint_m, upright_m = reach_m[..., :2].sum(axis=-1), reach_m[..., 2]
    level = int(np.abs(axes[2, :2]).argmin())
    wide, tall = [level, level + 2], [1 - level, 3 - level]
    spans = edges[:, 2:] - edges[:, :2]

    depth_m = (footprint_m + upright_m)[:, tall].sum(axis=1) / spans[:, 1 - level]
    girth = (spans[:, level] * depth_m - upright_m[:, wide].sum(axis=1)) / footprint_m[:, wide].sum(axis=1)
    girth = girth.clip(0.2, 4)
    footprint_m[:, wide] *= girth[:, None]
    touch_m = edges * depth_m[:, None] + (footprint_m + upright_m) * (1, 1, -1, -1)
    centre = np.column_stack([(touch_m[:, :2] + touch_m[:, 2:]) / 2, depth_m])
    return np.column_stack([centre @ world_from_camera[:3, :3].T + world_from_camera[:3, 3], girth])
