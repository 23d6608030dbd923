"""The closing check: can the residuals still be predicted where the target differs?

Cut the rows into cells. With d_c the target's share of a cell less the weighted source's, and r_c
the source's mean residual there, the estimate is off by about the sum of d_c r_c. The cuts are
picked by one side alone: by the imbalance where there are weights, and else by the residuals.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..data import numbers
from ..data.arrays import FloatArray, IntArray, chunks
from ..data.columns import Column
from ..data.errors import first_few
from ..data.notes import Note, Topic
from .glm.basis import Basis, fit_basis
from .glm.flexible import MIN_ROWS_TO_SCREEN
from .glm.partitions import Partition
from .glm.screen import SCREEN_ROWS, Screen, Signal
from .glm.views import Codes

MISFIT_SENTENCE = "The fit, not the assumption, is in doubt, and the interval is widened for that."
_NOISE_ALLOWED = 5.0
_MOST_SUSPECTS = 4
_FALSE_RATE = 0.1
_TIMES_THE_SMALLER, _FEWEST_DRAWN = 7, 3_000


@dataclass(frozen=True, eq=False)
class CellMeans:
    """Each cell's mean residual, and the variance of that mean."""

    means: FloatArray
    variances: FloatArray

    @classmethod
    def of(
        cls,
        slots: IntArray,
        size: int,
        residuals: FloatArray,
        weights: FloatArray,
        clusters: IntArray | None,
    ) -> CellMeans:
        mass, weighted = np.bincount(slots, weights, size) + 1e-300, weights * residuals
        # A cell with no event shows no variance, so half of it is the pooled one.
        pooled = weighted @ residuals / weights.sum()
        squares = np.bincount(slots, weighted**2 + weights**2 * pooled, size) / 2
        squares *= design_effect(weighted - weights * weighted.sum() / weights.sum(), clusters)
        return cls(np.bincount(slots, weighted, size) / mass, squares / mass / mass)

    def bias(self, imbalance: FloatArray, noise: FloatArray) -> float:
        """What the fit misses, as far as it exceeds noise. `noise` is the imbalance's variance."""
        of_means, of_shares = imbalance**2 @ self.variances, self.means**2 @ noise
        variance = max(of_means + of_shares - noise @ self.variances, of_means, of_shares)
        missed = float(imbalance @ self.means)
        return beyond_noise(missed, float(variance))


def beyond_noise(bias: float, variance: float) -> float:
    """The root of b^2 - 5 var(b), or zero: noise seldom leaves any; a large bias stays whole."""
    return math.copysign(math.sqrt(max(bias**2 - _NOISE_ALLOWED * variance, 0)), bias) + 0.0


def design_effect(values: FloatArray, clusters: IntArray | None) -> float:
    if clusters is None or not values.any():
        return 1.0
    totals = np.bincount(clusters, values)
    return max(float(totals @ totals / (values @ values)), 1.0)


def largest(biases: Iterable[float]) -> float:
    return max(biases, key=abs, default=0.0)


def suspects(
    basis: Basis,
    columns: Sequence[Column],
    rows: IntArray,
    signal: Signal,
    every_code: bool = False,
) -> list[Partition]:
    """The few partitions in which the signal is least like noise, and perhaps some codes too."""
    if len(rows) < MIN_ROWS_TO_SCREEN or not signal.values.any() or not basis.width:
        return []
    screen = Screen(basis, columns, rows, basis.standardise(columns, rows, len(rows)), signal)
    leads = screen.leads(_FALSE_RATE, lambda _: -2.0 if every_code else 2.0, thorough=True)
    codes = [lead.partition for lead in leads if isinstance(lead.partition, Codes)]
    others = [lead.partition for lead in leads if not isinstance(lead.partition, Codes)]
    return [*codes[: 2 * _MOST_SUSPECTS], *others[:_MOST_SUSPECTS]]


def cells_in(
    partitions: Sequence[Partition], basis: Basis, columns: Sequence[Column]
) -> list[IntArray]:
    """Each row's cell in each partition."""
    count = len(columns[0].values)
    slots = np.empty((len(partitions), count), dtype=np.intp)
    for rows in chunks(count, basis.width + 1) if partitions else ():
        matrix = basis.standardise(columns, rows, rows.stop - rows.start)
        slots[:, rows] = [partition.slots(columns, rows, matrix) for partition in partitions]
    return list(slots)


class Imbalance:
    """Where weighted rows still differ from a target.

    `excess` is each row's share of the target, less its weight. `order` lists the rows at random.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        order: IntArray,
        excess: FloatArray,
        clusters: IntArray | None,
    ) -> None:
        self._clusters, self._cells = clusters, []
        is_drawn, scale = np.zeros(len(order), dtype=bool), np.ones(len(excess))
        sides = np.flatnonzero(excess[order] > 0), np.flatnonzero(excess[order] < 0)
        # The smaller side's noise is most of it.
        enough = max(_TIMES_THE_SMALLER * min(map(len, sides)), _FEWEST_DRAWN)
        for side in sides:
            drawn = side[: min(max(SCREEN_ROWS // 2, len(side) // 24), enough)]
            is_drawn[drawn], scale[order[drawn]] = True, len(side) / max(len(drawn), 1)
        rows = order[is_drawn]
        if columns and len(rows) >= MIN_ROWS_TO_SCREEN:
            values, basis = (excess * scale)[rows], fit_basis(columns, rows)
            values = values / np.abs(values).mean()
            signal = Signal(values, _noise(values), None if clusters is None else clusters[rows])
            found = suspects(basis, columns, rows, signal)
            found = [p.listing(columns, order) if isinstance(p, Codes) else p for p in found]
            self._cells = cells_in(found, basis, columns)

    def __bool__(self) -> bool:
        return bool(self._cells)

    def bias(self, excess: FloatArray, residuals: FloatArray, weights: FloatArray) -> float:
        """How far the truth lies above the estimate. `weights` are 0 for a row with no residual."""
        if not self._cells or not weights.any():
            return 0.0
        found, by_row = [], _noise(excess)
        for slots in self._cells:
            cells = CellMeans.of(slots, slots.max() + 1, residuals, weights, self._clusters)
            repeats = design_effect(excess * cells.means[slots], self._clusters)
            noise = np.bincount(slots, by_row) * repeats
            found.append(cells.bias(np.bincount(slots, excess).astype(float), noise))
        return largest(found)


def _noise(excess: FloatArray) -> FloatArray:
    """Half what each row shows, and half what the other side would show in its place."""
    over, under = np.maximum(excess, 0), np.maximum(-excess, 0)
    typical_over, typical_under = (x @ x / (x.sum() or 1.0) for x in (over, under))
    return (excess**2 + under * typical_over + over * typical_under) / 2


def misfit_notes(misfits: Mapping[str, float]) -> list[Note]:
    """One note for the estimates, by name, that have a misfit."""
    names = [name for name, misfit in misfits.items() if misfit]
    if not names:
        return []
    bias = misfits[names[0]]
    which, side = "The first" if names[1:] else "The estimate", "low" if bias > 0 else "high"
    text = (
        f"The fit, not the assumption, is in doubt for {first_few(names, 3, '; ')}: its residuals "
        f"can still be predicted where the target differs. {which} may be too {side} by "
        f"{numbers.number(abs(bias))} or more, and its interval is widened for that. A feature "
        "that names the structure, or another learner, may help."
    )
    return [Note(Topic.MISFIT, text, serious=True)]
