"""Symmetric banded matrices, stored as LAPACK's lower bands."""

import numpy as np

from atia_core.arrays import Floats

_BLOCK = 16  # Larger blocks mean fewer steps in Python, and more arithmetic in each.


def inverse_bands(factor: Floats) -> Floats:
    """From the lower bands of a Cholesky factor, those of the inverse, by Takahashi's recursion on blocks."""
    width, size = factor.shape
    blocks = -(-size // _BLOCK)
    padded = np.zeros((width, blocks * _BLOCK))
    padded[:, :size], padded[0, size:] = factor, 1
    band, column = np.indices((width, _BLOCK))
    # Each block of columns, down to where its bands end.
    panels = np.zeros((blocks, _BLOCK + width, _BLOCK))
    panels[:, band + column, column] = padded.reshape(width, blocks, _BLOCK).swapaxes(0, 1)
    inverse = np.linalg.inv(panels[:, :_BLOCK])
    own, gain = inverse.swapaxes(1, 2) @ inverse, -panels[:, _BLOCK:] @ inverse

    corners = np.zeros((blocks + 1, width, width))
    own_corner, gain_corner = own[:, :width, :width], np.ascontiguousarray(gain[..., :width])
    for block in range(blocks - 1, -1, -1):
        corners[block] = own_corner[block] + gain_corner[block].T @ corners[block + 1] @ gain_corner[block]
    below = corners[1:] @ gain
    panels = np.concatenate([own + gain.swapaxes(1, 2) @ below, below], axis=1)
    return panels[:, band + column, column].swapaxes(0, 1).reshape(width, -1)[:, :size]


def times(bands: Floats, vector: Floats) -> Floats:
    product = bands[0] * vector
    for band in range(1, len(bands)):
        product[band:] += bands[band, :-band] * vector[:-band]
        product[:-band] += bands[band, :-band] * vector[band:]
    return product
