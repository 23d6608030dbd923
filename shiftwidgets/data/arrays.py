"""Names for the array types used throughout, and ways to walk through and combine long ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

# Double precision, but for a few searches.
type FloatArray = NDArray[np.float64 | Any]
type IntArray = NDArray[np.integer]
type BoolArray = NDArray[np.bool_]

# glibc keeps freed memory up to twice the largest block that it has seen freed, and returns the
# rest. Without this one, which is never touched, a fit's arrays are paged in again at each step.
np.empty(30 * 2**20, dtype=np.uint8)


def chunks(n_rows: int, width: int = 64, least: int = 2048) -> list[slice]:
    """Slices of rows, each so short that `width` values a row stay in the processor's cache."""
    size = max(2**18 // width, least)
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def rows_where(mask: BoolArray) -> IntArray | slice:
    """A slice where that will do, since it copies nothing."""
    rows = np.flatnonzero(mask)
    return slice(rows[0], rows[-1] + 1) if len(rows) and np.ptp(rows) < len(rows) else rows


def combined(parts: Sequence[IntArray]) -> tuple[IntArray, int]:
    """A code from zero for each combination of these codes that some row has, and their number."""
    key, size = np.zeros(len(parts[0]), dtype=np.int64), 1
    for codes in parts:
        levels = int(codes.max(initial=0)) + 1
        if size * levels >= 2**62:
            key, size = combined([pd.factorize(key)[0]])  # type: ignore[assignment]
        key *= levels
        key += codes
        size *= levels
    if size > 8 * len(key):
        numbered, seen = pd.factorize(key)
        return numbered, len(seen)
    is_seen = np.zeros(size, dtype=bool)
    is_seen[key] = True
    seen, code_of = np.flatnonzero(is_seen), np.empty(size, dtype=np.intp)
    code_of[seen] = np.arange(len(seen))
    return code_of[key], len(seen)
