"""Arrays as JSON values, and back. A value of the wrong kind or size raises a built-in error."""

from typing import Any

import numpy as np

from ...data.arrays import FloatArray, IntArray

MAX_TERMS = 4000
Plain = dict[str, Any]


def lists_of(holder: Any, *names: str) -> Plain:
    return {name: getattr(holder, name).tolist() for name in names}


def triangle_of(matrix: FloatArray) -> list[float]:
    return matrix[np.tril_indices(len(matrix))].tolist()


def optional(value: Any) -> float | None:
    return None if value is None else float(value)


def as_numbers(values: Any) -> FloatArray:
    array = np.array(values, dtype=float)
    if array.ndim != 1 or not np.isfinite(array).all():
        raise ValueError("a list of numbers holds something else")
    return array


def as_indices(values: Any) -> IntArray:
    return np.array(list(values), dtype=np.intp)


def as_symmetric(triangle: Any, size: int) -> FloatArray:
    if size > MAX_TERMS or len(triangle) != size * (size + 1) // 2:
        raise ValueError("a matrix has the wrong size")
    matrix, (rows, columns) = np.empty((size, size)), np.tril_indices(size)
    matrix[rows, columns] = matrix[columns, rows] = as_numbers(triangle)
    return matrix
