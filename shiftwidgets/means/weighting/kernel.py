"""Kernel weights from propensity scores, by sorting and prefix sums instead of an n-by-m matrix."""

from dataclasses import dataclass

import numpy as np

from ...data.arrays import FloatArray

_HALF_WIDTH = 3.0
_TRIANGULAR_CONSTANT = 0.8586768
# Below this, a window's total is rounding error from the prefix sums and not a neighbour.
_LEAST_MASS = 1e-7


def silverman_bandwidth(scores: FloatArray) -> float:
    """Silverman's rule for the triangular kernel on [-3, 3]."""
    deviation = float(np.std(scores, ddof=1))
    lower, upper = np.quantile(scores, [0.25, 0.75])
    # With one common value the quartiles meet; with constant scores any width serves.
    spread = min(deviation, (upper - lower) / 1.34) or deviation
    return _TRIANGULAR_CONSTANT * max(spread, 1e-6) * len(scores) ** -0.2


class _Windows:
    """Sums of a triangular kernel, centred on each of `centres`, over values held at `points`."""

    def __init__(self, points: FloatArray, centres: FloatArray, reach: float) -> None:
        self._order = np.argsort(points, kind="stable")
        origin = np.median(points)
        self._points = (points[self._order] - origin) / reach
        self._centres = (centres - origin) / reach
        self._left, self._middle, self._right = (
            np.searchsorted(self._points, self._centres + offset) for offset in (-1.0, 0.0, 1.0)
        )

    def sum(self, values: FloatArray) -> FloatArray:
        ordered = values[self._order]
        # Extended precision, because a window is a small difference of two long sums.
        mass, moment = (
            np.concatenate([[0], np.cumsum(terms, dtype=np.longdouble)])
            for terms in (ordered, ordered * self._points)
        )
        left, middle, right = self._left, self._middle, self._right
        below = (1 - self._centres) * (mass[middle] - mass[left]) + moment[middle] - moment[left]
        above = (1 + self._centres) * (mass[right] - mass[middle]) - moment[right] + moment[middle]
        return (below + above).astype(float)


@dataclass(frozen=True)
class KernelMatch:
    """Each target row's weight, shared among the source rows with a similar score."""

    weights: FloatArray
    bandwidth: float
    matched: np.ndarray
    _around_target: _Windows
    _around_source: _Windows
    _source_weights: FloatArray

    def smooth(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The kernel average of the source's `values` at each source and each target score."""
        source, target = (
            windows.sum(self._source_weights * values)
            / np.maximum(windows.sum(self._source_weights), _LEAST_MASS)
            for windows in (self._around_source, self._around_target)
        )
        return source, target


def kernel_match(
    source_scores: FloatArray,
    target_scores: FloatArray,
    source_weights: FloatArray,
    target_weights: FloatArray,
    bandwidth: float | None = None,
) -> KernelMatch:
    """Weight the source; the weights add up to those of the target rows that have a neighbour."""
    bandwidth = silverman_bandwidth(source_scores) if bandwidth is None else bandwidth
    reach = _HALF_WIDTH * bandwidth
    source_weights = source_weights / source_weights.mean()
    around_target = _Windows(source_scores, target_scores, reach)
    mass = around_target.sum(source_weights)
    matched = mass > _LEAST_MASS
    shares = np.divide(target_weights, mass, out=np.zeros_like(mass), where=matched)
    received = _Windows(target_scores, source_scores, reach).sum(shares)
    return KernelMatch(
        source_weights * np.maximum(received, 0),
        bandwidth,
        matched,
        around_target,
        _Windows(source_scores, source_scores, reach),
        source_weights,
    )
