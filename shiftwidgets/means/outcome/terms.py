"""The basis b(x) of the closing audit."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ...data.arrays import FloatArray, IntArray
from ...data.columns import Column
from ...data.groups import MIN_CELL
from ...learning.glm.basis import ABOVE, Basis, Term, bend
from ...learning.glm.flexible import layer_width
from ...learning.glm.model import Model, with_terms
from ...learning.glm.partitions import Layer
from ...learning.glm.term_values import TermValues
from ...learning.sample import Sample

_LEADING = 12
_GROUP_ROWS = 12
_KNOTS = np.array([-1.0, 0.0, 1.0])[:, None, None]
# In standard deviations of the prediction; a hinge needs this many rows beyond it.
_TAIL_KNOTS = (1.0, 1.75)
_TAIL_ROWS = 15
_TAIL_SAMPLE = 10_000


@dataclass(frozen=True, eq=False)
class Terms:
    """The default learner's terms, then hinges and products that it did not find worth fitting.

    Those are too small to see one by one, and together can still bias a shifted mean. Each row of
    `tails` combines the learner's terms into a hinge in its own prediction: a target of high or
    low risk leans on the source's few rows there, where a fitted trend may not go on.
    """

    basis: Basis
    grown: tuple[Term, ...]
    layers: tuple[Layer, ...]
    tails: FloatArray
    bent: IntArray
    pairs: IntArray
    spreads: tuple[float, ...] = ()

    @property
    def fitted_width(self) -> int:
        return 1 + self.basis.width + len(self.grown) + layer_width(self.layers) + len(self.tails)

    @property
    def width(self) -> int:
        return self.fitted_width + len(_KNOTS) * len(self.bent) + len(self.pairs)

    def design(self, columns: Sequence[Column], rows: slice) -> TermValues:
        count = rows.stop - rows.start
        linear = self.basis.standardise(columns, rows, count)
        hinges = bend(linear[self.bent], ABOVE, _KNOTS).reshape(-1, count)
        products = linear[self.pairs[:, 0]]
        products *= linear[self.pairs[:, 1]]
        learned = with_terms(linear, self.grown, self.layers)
        return learned.followed_by(np.maximum(self.tails @ learned, 0), hinges, products)


def terms_of(model: Model, sample: Sample, by: Sequence[int]) -> Terms:
    basis, owner = model.basis, model.basis.owners
    some = sample.order[:2000]
    linear = basis.standardise(sample.columns, some, len(some))
    strength = np.abs(model.coef[: len(owner)]) * linear.std(axis=1)
    leading = (1 + np.argsort(-strength[1:], kind="stable")[:_LEADING]).tolist()
    grouping = np.flatnonzero(np.isin(owner, by))[:_GROUP_ROWS].tolist()
    pairs = {*combinations(leading, 2), *((a, b) for a in grouping for b in (*leading, *grouping))}
    distinct = sorted({(min(a, b), max(a, b)) for a, b in pairs if owner[a] != owner[b]})
    bent = [
        row
        for row in sorted({*leading, *grouping})
        if row <= len(basis.numeric) and len(np.unique(linear[row])) > 2
    ]
    distinct = [pair for pair in distinct if not _has_rare_cell(basis, sample, pair)]
    products = np.array(distinct, dtype=int).reshape(-1, 2)
    tails, hinged = _tails(model, sample), np.array(bent, dtype=int)
    return Terms(basis, model.terms, model.layers, tails, hinged, products, model.spreads)


def _has_rare_cell(basis: Basis, sample: Sample, pair: tuple[int, int]) -> bool:
    """Whether the product of two yes-or-no terms would single out a few rows."""
    flags = []
    for row in pair:
        if row <= len(basis.numeric):
            values = basis.read(sample.columns, basis.numeric[row - 1], sample.order[:200])
            if len(np.unique(values)) > 2:
                return False
            values = basis.read(sample.columns, basis.numeric[row - 1], slice(None))
            flags.append(values == values[sample.order[0]])
        else:
            at, level = basis.indicators[row - 1 - len(basis.numeric)]
            values = basis.read(sample.columns, at, slice(None))
            flags.append(np.isnan(values) if level < 0 else values == level)
    first, second, both = map(np.count_nonzero, (*flags, flags[0] & flags[1]))
    cells = both, first - both, second - both, len(values) - first - second + both
    return any(0 < count < MIN_CELL for count in cells)


def _tails(model: Model, sample: Sample) -> FloatArray:
    design = model.design(sample.columns, sample.order[:_TAIL_SAMPLE])
    link = model.coef @ design
    constant = np.eye(1, len(design))[0]
    if not link.std():
        return np.zeros((0, len(design)))
    standard = (model.coef - link.mean() * constant) / link.std()
    tails = np.array(
        [side * standard - knot * constant for side in (-1, 1) for knot in _TAIL_KNOTS]
    )
    return tails[(tails @ design > 0).sum(axis=1) >= _TAIL_ROWS]
