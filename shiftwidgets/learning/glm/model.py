"""The default learner: a penalised GLM that grows the terms that the data ask for.

On 40 rows it shrinks to a constant or a line; on thousands it adds hinges, steps and products
of up to three of them, and a flexible layer where a test finds more. The model is plain arrays.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from ...data.arrays import FloatArray, IntArray, chunks
from ...data.columns import Column
from .basis import Basis, Term, evaluate, fit_basis
from .flexible import MIN_ROWS_TO_SCREEN, Training, add_structure, layer_terms
from .growth import Search
from .partitions import Layer, Patches
from .ridge import LevelEffects, Ridge, inverse, rough_gram, working

# Terms are chosen on this many rows, or a twelfth of them if more; all rows set the coefficients.
_SEARCH_ROWS = 20_000
_MIN_ROWS_TO_GROW = 60
_LEFT_OUT_ROWS = 2_000


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted model. `coef` follows the rows of `design`; `tables` follow `basis.tabled`.

    `left_out` holds leave-one-out predictions for the training rows, if asked for and few, and
    `spreads` the variance of each table's true effects.
    """

    basis: Basis
    terms: tuple[Term, ...]
    layers: tuple[Layer, ...]
    coef: FloatArray
    tables: tuple[FloatArray, ...]
    logistic: bool
    left_out: FloatArray | None = None
    spreads: tuple[float, ...] = ()

    def design(self, columns: Sequence[Column], rows: IntArray) -> FloatArray:
        return with_terms(self.basis.standardise(columns, rows, len(rows)), self.terms, self.layers)

    def link(self, columns: Sequence[Column], rows: IntArray) -> FloatArray:
        """The prediction on the scale of the link, without any offset."""
        link = np.zeros(len(rows))
        for table, slots in zip(self.tables, self.basis.slots(columns, rows), strict=True):
            link += table[slots]
        for chunk in chunks(len(rows), len(self.coef), 4096):
            link[chunk] += self.coef @ self.design(columns, rows[chunk])
        return link

    def predict(self, columns: Sequence[Column], rows: IntArray) -> FloatArray:
        link = self.link(columns, rows)
        return expit(link) if self.logistic else link


def with_terms(matrix: FloatArray, terms: Sequence[Term], layers: Sequence[Layer]) -> FloatArray:
    """The standardised matrix, then a row for each grown term and for each term of the layers."""
    if not terms and not layers:
        return matrix
    return np.concatenate([matrix, evaluate(terms, matrix), *layer_terms(layers, matrix)])


def fit_glm(
    columns: Sequence[Column],
    rows: IntArray,
    y: FloatArray,
    weights: FloatArray | None = None,
    *,
    logistic: bool,
    offset: FloatArray | None = None,
    rounds: int = 6,
    dependence: float = 1.0,
    clusters: IntArray | None = None,
    looseness: float = 1.0,
    left_out: bool = False,
    stands_alone: bool = False,
    publishable: bool = False,
) -> Model:
    """Fit on `rows`, which must be in random order; the other arrays follow them.

    Weights count as rows, so scale them to their effective size. `rounds=0` fits a line.
    `dependence` is how many clustered rows carry the information of one independent row.
    `looseness` above 1 shrinks less than would predict best, trading variance for bias.
    A model that `stands_alone` has no weights to correct it, and one that is `publishable` lists
    no code that only a few rows have.
    """
    weights = (np.ones(len(rows)) if weights is None else weights) / dependence
    total = weights.sum()
    if logistic:
        level = logit((weights @ y + 0.5) / (total + 1)) if offset is None else 0.0
        unit = 1.0
    else:
        y, offset = y if offset is None else y - offset, None
        level = weights @ y / total
        unit = np.sqrt(weights @ (y - level) ** 2 / total)
        unit = unit if unit > 1e-12 * abs(level) else 1.0
        y = (y - level) / unit
    start = np.full(len(rows), level if logistic else 0.0) if offset is None else offset
    sample, thinning = _search_sample(y, logistic)
    basis = fit_basis(columns, rows[sample], None if logistic else y[sample], plain=not rounds)
    tables = [
        LevelEffects(slots, basis.table_size(columns, at))
        for at, slots in zip(basis.tabled, basis.slots(columns, rows[sample]), strict=True)
    ]
    matrix = basis.standardise(columns, rows[sample], len(sample))
    favoured = favoured_rows(basis, columns)
    fit = Ridge(
        matrix, y[sample], weights[sample], start[sample] + thinning, logistic, tables, favoured
    )
    terms = _grow(fit, basis, rounds)
    layers: tuple[Layer, ...] = ()
    if rounds and len(rows) >= MIN_ROWS_TO_SCREEN:
        training = Training(columns, rows, weights, clusters, sample, publishable)
        basis, layers = add_structure(fit, basis, terms, training, stands_alone)
    if looseness != 1:
        fit.loosen(looseness)
    coef: FloatArray = fit.coef
    model = Model(basis, terms, layers, fit.coef, (), logistic)
    if len(sample) < len(rows):
        coef = _refit(model, fit, columns, rows, y, weights, start)
    own = None
    if left_out and len(rows) <= _LEFT_OUT_ROWS:
        link = fit.left_out_link(dependence)
        own = expit(link) if logistic else level + unit * link
    coef = coef * unit
    coef[0] += level
    effects = tuple(table.effects * unit for table in fit.tables)
    spreads = tuple(table.variance * unit**2 for table in fit.tables)
    return replace(model, coef=coef, tables=effects, left_out=own, spreads=spreads)


def favoured_rows(basis: Basis, columns: Sequence[Column]) -> list[int]:
    """The m predictions among the columns, which each get the wide prior variance 1 / m.

    Shrinking a model's prediction in both nuisance fits would bias the estimate of its risk.
    """
    numeric = enumerate(basis.numeric, start=1)
    return [row for row, at in numeric if at >= 0 and columns[at].is_prediction]


def _search_sample(y: FloatArray, logistic: bool) -> tuple[IntArray, float]:
    """The rows on which terms are chosen, and the shift in log odds that choosing them causes."""
    size = max(_SEARCH_ROWS, len(y) // 12)
    if len(y) <= size or not logistic:
        return np.arange(min(size, len(y))), 0.0
    events, others = np.flatnonzero(y == 1), np.flatnonzero(y == 0)
    if not len(events) or not len(others) or len(events) + len(others) < len(y):
        return np.arange(size), 0.0
    n_events = min(len(events), max(size // 2, size - len(others)))
    n_others = size - n_events
    thinning = np.log(n_events / len(events)) - np.log(n_others / len(others))
    return np.sort(np.concatenate([events[:n_events], others[:n_others]])), float(thinning)


def _grow(fit: Ridge, basis: Basis, rounds: int) -> tuple[Term, ...]:
    fit.solve()
    if not rounds or len(fit.y) < _MIN_ROWS_TO_GROW or len(fit.design) == 1:
        return ()
    search = Search(fit, ~basis.has_ranks)
    terms: list[Term] = []
    for _ in range(rounds):
        found, values = search.next_terms(fit, terms)
        if not found:
            break
        terms += found
        fit.extend(values)
        fit.solve()
    return tuple(terms)


def _refit(
    model: Model,
    fit: Ridge,
    columns: Sequence[Column],
    rows: IntArray,
    y: FloatArray,
    weights: FloatArray,
    offset: FloatArray,
) -> FloatArray:
    """Newton steps on all rows, a chunk at a time, from the fit on the search sample.

    The fit's tables are moved in place. Patches cost too much for more, so with them only the
    tables move.
    """
    in_memory_order = np.argsort(rows)
    rows = rows[in_memory_order]
    y, weights, offset = (values[in_memory_order] for values in (y, weights, offset))
    for table, slots in zip(fit.tables, model.basis.slots(columns, rows), strict=True):
        table.slots = slots
    coef, parts = model.coef, chunks(len(rows), len(model.coef), 4096)
    for _ in range(4):
        fixed = offset + sum(table.effects[table.slots] for table in fit.tables)
        if fit.tables:
            line = np.concatenate([coef @ model.design(columns, rows[chunk]) for chunk in parts])
            for table in fit.tables:
                fixed += table.update(
                    *working(fixed + line, y, weights, fit.logistic), fit.dispersion
                )
        if any(isinstance(layer, Patches) for layer in model.layers):
            break
        hessian = np.diag(fit.dispersion / fit.variance)
        gradient = -hessian @ coef
        information = 0.0
        for chunk in parts:
            design = model.design(columns, rows[chunk])
            link = fixed[chunk] + coef @ design
            score, curvature = working(link, y[chunk], weights[chunk], fit.logistic)
            hessian += rough_gram(design, curvature)
            gradient += design @ score
            information += curvature.sum()
        step = inverse(hessian) @ gradient
        if fit.logistic:
            step /= max(np.abs(step).max(), 1.0)
        coef = coef + step
        if not fit.logistic or step @ gradient < 0.02 * information:
            break
    return coef


def coarsened(model: Model) -> Model:
    """The model with its bounds and knots, which come from single rows, moved to a grid."""
    basis = model.basis
    low, high = (
        basis.centre + basis.scale * outward((bound - basis.centre) / basis.scale * 4) / 4
        for bound, outward in ((basis.low, np.floor), (basis.high, np.ceil))
    )
    terms = tuple(
        tuple(factor._replace(cut=round(factor.cut, 2)) for factor in term) for term in model.terms
    )
    return replace(model, basis=replace(basis, low=low, high=high), terms=terms, left_out=None)
