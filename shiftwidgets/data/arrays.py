"""Names for the array types used throughout, and the way to walk through long ones."""

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.floating]
IntArray = NDArray[np.integer]
BoolArray = NDArray[np.bool_]


def chunks(n_rows: int, width: int = 64, least: int = 2048) -> list[slice]:
    """Slices of rows, each so short that `width` values a row stay in the processor's cache."""
    size = max(2**18 // width, least)
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]
