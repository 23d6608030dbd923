"""The cheap test for structure: cells in which a signal is not noise about zero."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ...data.arrays import FloatArray, IntArray
from ...data.columns import Column
from .basis import Basis
from .partitions import Boxes, Partition, Patches, Shells, lattice
from .views import Codes, possible_codes

SCREEN_ROWS = 20_000
_SINGLE, _CROSSED = 40, 10
_ROWS_A_CELL = 16
_MOST_CENTRES = 48
_ROWS_FOR_RADIUS = 4


@dataclass(frozen=True, eq=False)
class Signal:
    """Values with mean zero if there is no structure, and variances in proportion to `noise`."""

    values: FloatArray
    noise: FloatArray
    clusters: IntArray | None = None

    @cached_property
    def _paired(self) -> np.ndarray:
        """Each value with its variance as one complex number, so that one pass sums both."""
        variances = self.noise * (self.values @ self.values / self.noise.sum()) + 1e-300
        return self.values + 1j * variances

    def evidence(self, slots: IntArray, size: int, bar: float) -> float:
        """A normal score for the cells' sums S, with expected variances N.

        The statistic is the sum of (S^2 - Q) / N, where Q sums the squares of a cell's rows, or
        of its clusters' parts. So it has mean zero however skewed or small the cells are.
        Far below the `bar`, a rougher figure does.
        """
        both = np.zeros(size, dtype=complex)
        np.add.at(both, slots, self._paired)
        sums, variances = both.real, both.imag
        expected = variances + 1e-300
        total, filled = float(sums @ (sums / expected)), int(np.count_nonzero(variances))
        if (rough := _normal_score(total, filled)) < bar - 1:
            return rough
        units: np.ndarray = self.values
        if self.clusters is not None:
            pairs, places = np.unique(self.clusters * len(sums) + slots, return_inverse=True)
            units, slots = np.bincount(places, self.values), pairs % len(sums)
        squares = units * units / expected[slots]
        own, fourth = np.bincount(slots, squares), np.bincount(slots, squares * squares)
        cells = max(int(np.count_nonzero(np.bincount(slots) > 1)), 1)
        excess = total - own.sum()
        inflation = max((own @ own - fourth.sum()) / cells, 1.0)
        return _normal_score(cells + excess / math.sqrt(inflation), cells)


def _normal_score(chi_squared: float, df: int) -> float:
    """Wilson and Hilferty's."""
    variance = 2 / (9 * df)
    return (math.cbrt(chi_squared / df) - 1 + variance) / math.sqrt(variance)


class Lead(NamedTuple):
    """A partition whose `evidence` passed the `bar` of its family."""

    partition: Partition
    slots: IntArray
    evidence: float
    bar: float


Family = tuple[int, Iterable[tuple[Partition, IntArray]]]


@dataclass(frozen=True, eq=False)
class Screen:
    """Searches `rows`, which are in random order; `matrix` and `signal` follow them.

    `hints` are added to the evidence by which rows of the matrix are picked for crossing.
    """

    basis: Basis
    columns: Sequence[Column]
    rows: IntArray
    matrix: FloatArray
    signal: Signal
    hints: FloatArray | None = None

    def leads(
        self, false_rate: float, code_bar: Callable[[Codes], float], thorough: bool = False
    ) -> list[Lead]:
        """The strongest first. Noise gives a lead in each family at about `false_rate`.

        Codes have a bar of their own. A `thorough` search also tries what the default learner
        would have fitted in any case.
        """
        found = []
        for count, family in self._families(thorough):
            for partition, slots in family:
                bar = (
                    code_bar(partition)
                    if isinstance(partition, Codes)
                    else -float(ndtri(false_rate / count))
                )
                if (evidence := self.signal.evidence(slots, partition.size, bar)) > bar:
                    found.append(Lead(partition, slots, evidence, bar))
        return sorted(found, key=lambda lead: -lead.evidence)

    def _families(self, thorough: bool) -> Iterator[Family]:
        smooth, cells = np.array(self.basis.smooth, dtype=int), len(self.rows) / _ROWS_A_CELL
        codes = possible_codes(self.columns, self.rows, thorough)
        yield self._family(codes)
        yield self._crossed(self._leading(smooth, _SINGLE), 1, int(min(cells / 3, 32)))
        side = int(min(math.sqrt(cells), 12))
        yield self._crossed(self._leading(smooth), 2, side)
        lines = np.flatnonzero(np.append(False, ~self.basis.has_ranks))
        every = np.append(lines, np.arange(1 + len(self.basis.numeric), len(self.matrix)))
        if len(leading := self._leading(every)) > 2:
            triple = self._best_triple(leading)
            sides = (2, 4) if np.isin(triple, smooth).all() else (2,)
            yield self._family([Boxes(triple, n) for n in sides], math.comb(len(leading), 3))
        if len(smooth) > 2:
            count = int(min(cells / 2, _MOST_CENTRES))
            yield self._family([Patches.among(self.matrix, smooth, count, steps=1)])
        if len(smooth) >= _ROWS_FOR_RADIUS:
            yield self._family([Shells.around(self.matrix, smooth)])
        if thorough:
            yield self._crossed(self._leading(every, _SINGLE), 1, 6)
            yield self._crossed(leading, 2, 4)
            yield self._crossed(self._leading(smooth, 5), 2, int(1.7 * side))

    def _family(self, partitions: Sequence[Partition], count: int = 1) -> Family:
        return count, [(p, p.slots(self.columns, self.rows, self.matrix)) for p in partitions]

    def _crossed(self, rows: IntArray, ways: int, pieces: int) -> Family:
        cuts = lattice(self.matrix[rows], pieces)
        if ways == 1:
            return len(rows), ((Boxes(rows[[at]], pieces), own) for at, own in enumerate(cuts))
        strides, pairs = pieces * cuts, list(combinations(range(len(rows)), 2))
        # One at a time, so that each stays in the processor's cache.
        return len(pairs), ((Boxes(rows[[a, b]], pieces), cuts[a] + strides[b]) for a, b in pairs)

    @cached_property
    def _promise(self) -> FloatArray:
        """How far each row of the matrix, or its square, bears on the signal."""
        values, matrix = self.signal.values.astype(np.float32), self.matrix.astype(np.float32)
        bent = np.abs(matrix)
        bent -= bent.mean(axis=1, keepdims=True)
        found = (bent @ values) ** 2 / (np.square(bent, out=bent) @ values**2 + 1e-30)
        found += (matrix @ values) ** 2 / (np.square(matrix, out=bent) @ values**2 + 1e-30)
        return np.sqrt(found) + (0 if self.hints is None else self.hints)

    def _leading(self, rows: IntArray, count: int = _CROSSED) -> IntArray:
        return rows[np.argsort(-self._promise[rows], kind="stable")[:count]]

    def _best_triple(self, rows: IntArray) -> IntArray:
        """The three rows whose signs, multiplied, best follow the signal."""
        signs = (self.matrix[rows] >= 0).astype(np.float32)
        signs -= signs.mean(axis=1, keepdims=True)
        weighted, squares = signs * self.signal.values.astype(np.float32), signs * signs
        scores = np.full((len(rows),) * 3, -1.0)
        for middle in range(1, len(rows) - 1):
            pairs, later = signs[:middle] * weighted[middle], slice(middle + 1, None)
            sums = pairs @ signs[later].T
            noise = np.square(pairs, out=pairs) @ squares[later].T
            scores[:middle, middle, later] = sums**2 / (noise + 1e-30)
        return rows[list(np.unravel_index(scores.argmax(), scores.shape))]
