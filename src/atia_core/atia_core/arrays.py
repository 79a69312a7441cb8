"""Names for the array types that pass between stages."""

from typing import Any

from numpy.typing import NDArray

Floats = NDArray[Any]
Ints = NDArray[Any]
Mask = NDArray[Any]
Pixels = NDArray[Any]
"""Height x width x 3, 8-bit BGR."""
