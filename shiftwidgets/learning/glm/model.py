"""The default learner: a penalised GLM that grows the terms that the data ask for.

On 40 rows it shrinks to a constant or a line; on thousands it adds hinges, steps and products
of up to three of them, and a flexible layer where a test finds more. The model is plain arrays.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from ...data.arrays import FloatArray, IntArray, chunks
from ...data.columns import Column
from ..folds import interleaved
from .basis import Basis, Term, evaluate, fit_basis
from .flexible import MIN_ROWS_TO_SCREEN, Training, add_structure, layer_terms
from .growth import Search
from .partitions import Layer, Patches
from .refit import AllRows, Prior, Refit
from .ridge import LevelEffects, Ridge
from .term_values import Sparse, TermValues

# Terms are chosen on this many rows, or a twelfth of them if more; all rows set the coefficients.
_SEARCH_ROWS = 20_000
# Beyond this many rows for each of the rarer class, more of the other add little to a search.
_ROWS_A_RARE_ONE, _FEWEST_THINNED = 8, 4_000
_MIN_ROWS_TO_GROW = 60
_LEFT_OUT_ROWS = 2_500
# With these, terms chosen on all rows make held-out errors look about 3% too small at most.
_UNITS_TO_SHARE, _UNITS_A_COLUMN, _RARER_TO_SHARE = 300, 7, 15

# Each row's fold, and their number.
Folds = tuple[IntArray, int]


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted model. `coef` follows the rows of `design`; `tables` follow `basis.tabled`.

    `left_out` holds leave-one-out predictions for the training rows, if asked for and few, and
    `spreads` the variance of each table's true effects. `without` holds the model for each fold,
    with the same terms and the other folds' coefficients. `penalties` are the coefficients' prior
    precisions, in units of the most that one row can tell.
    """

    basis: Basis
    terms: tuple[Term, ...]
    layers: tuple[Layer, ...]
    coef: FloatArray
    tables: tuple[FloatArray, ...]
    logistic: bool
    left_out: FloatArray | None = None
    spreads: tuple[float, ...] = ()
    without: tuple[Model, ...] = ()
    penalties: FloatArray | None = None

    def design(self, columns: Sequence[Column], rows: IntArray) -> TermValues:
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


class Draft(NamedTuple):
    """What a search chose, on the standardised outcome, and whether it saw every row."""

    model: Model
    prior: Prior
    is_whole: bool


Keep = Callable[[Callable[[], Draft], IntArray], Draft]


def with_terms(matrix: FloatArray, terms: Sequence[Term], layers: Sequence[Layer]) -> TermValues:
    """The standardised matrix, then a row for each grown term and for each term of the layers."""
    dense = np.concatenate([matrix, evaluate(terms, matrix)]) if terms else matrix
    return TermValues(dense, layer_terms(layers, matrix) if layers else None)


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
    folds: Folds | None = None,
    keep: Keep | None = None,
) -> Model:
    """Fit on `rows`, which must be in random order; the other arrays follow them.

    Weights count as rows, so scale them to their effective size. `rounds=0` fits a line.
    `dependence` is how many clustered rows carry the information of one independent row.
    `looseness` above 1 shrinks less than would predict best, trading variance for bias.
    A model that `stands_alone` has no weights to correct it, and one that is `publishable` lists
    no code that only a few rows have. `keep` is handed the search, which owes nothing to the
    `folds`, and the rows that it reads; it may answer with an earlier one.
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

    def search() -> Draft:
        basis = fit_basis(columns, rows[sample], None if logistic else y[sample], plain=not rounds)
        tables = [
            LevelEffects(slots, basis.table_size(columns, at))
            for at, slots in zip(basis.tabled, basis.slots(columns, rows[sample]), strict=True)
        ]
        matrix = basis.standardise(columns, rows[sample], len(sample))
        by_row = y[sample], weights[sample], start[sample] + thinning
        fit = Ridge(matrix, *by_row, logistic, tables, favoured_rows(basis, columns))
        terms = _grow(fit, basis, rounds)
        layers: tuple[Layer, ...] = ()
        if rounds and len(rows) >= MIN_ROWS_TO_SCREEN:
            training = Training(columns, rows, weights, clusters, sample, publishable)
            basis, layers = add_structure(fit, basis, terms, training, stands_alone)
        if looseness != 1:
            fit.loosen(looseness)
        own = None
        if left_out and len(rows) <= _LEFT_OUT_ROWS:
            link = fit.left_out_link(dependence)
            own = expit(link) if logistic else level + unit * link
        model = Model(basis, terms, layers, fit.coef, (), logistic, own)
        return Draft(model, Prior.of(fit), len(sample) == len(rows))

    model, prior, is_whole = keep(search, rows[sample]) if keep else search()

    def scaled(coef: FloatArray, tables: Sequence[FloatArray]) -> Model:
        coef, effects = coef * unit, tuple(each * unit for each in tables)
        coef[0] += level
        return replace(model, coef=coef, tables=effects, left_out=None)

    coef, tables, without = model.coef, prior.tables, []
    if folds or not is_whole:
        refit = Refit(coef, prior, _all_rows(model, columns, rows, (y, weights, start), folds))
        if not folds and any(isinstance(layer, Patches) for layer in model.layers):
            # Patches cost too much for a pass that would only refine them.
            refit.move_tables()
        else:
            refit.converge(is_near=is_whole)
        coef, tables = refit.coef, refit.tables
        without = [refit.without(fold) for fold in range(folds[1] if folds else 0)]
    return replace(
        scaled(coef, [table.effects for table in tables]),
        left_out=model.left_out,
        spreads=tuple(table.variance * unit**2 for table in tables),
        without=tuple(scaled(*each) for each in without),
        penalties=(4 if logistic else prior.dispersion) / prior.variance,
    )


def can_share_search(y: FloatArray, binary: bool, units: int, columns: int) -> bool:
    """Whether one choice of terms may serve all folds, with no fold's own rows swaying it."""
    is_rare = binary and min(y.sum(), len(y) - y.sum()) < _RARER_TO_SHARE
    return units >= _UNITS_TO_SHARE + _UNITS_A_COLUMN * columns and not is_rare


def favoured_rows(basis: Basis, columns: Sequence[Column]) -> list[int]:
    """The m predictions among the columns, which each get the wide prior variance 1 / m.

    Shrinking a model's prediction in both nuisance fits would bias the estimate of its risk.
    """
    numeric = enumerate(basis.numeric, start=1)
    return [row for row, at in numeric if at >= 0 and columns[at].is_prediction]


def _search_sample(y: FloatArray, logistic: bool) -> tuple[IntArray, float]:
    """The rows on which terms are chosen, and the shift in log odds that choosing them causes."""
    size = max(_SEARCH_ROWS, len(y) // 12)
    events, others = np.flatnonzero(y == 1), np.flatnonzero(y == 0)
    if not (logistic and len(events) and len(others)) or len(events) + len(others) < len(y):
        return np.arange(min(size, len(y))), 0.0
    enough = max(_FEWEST_THINNED, _ROWS_A_RARE_ONE * min(len(events), len(others)))
    size = min(size, enough) if len(y) > 1.5 * enough else size
    if len(y) <= size:
        return np.arange(len(y)), 0.0
    n_events = min(len(events), max(size // 2, size - len(others)))
    n_others = size - n_events
    thinning = np.log(n_events / len(events)) - np.log(n_others / len(others))
    # The screen reads the first rows alone, so they must have the classes in the same shares.
    return interleaved([events[:n_events], others[:n_others]]), float(thinning)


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


def _all_rows(
    model: Model,
    columns: Sequence[Column],
    rows: IntArray,
    by_row: Sequence[FloatArray],
    folds: Folds | None,
) -> AllRows:
    """In memory order within each fold."""
    labels, count = folds or (np.zeros(len(rows), dtype=np.int16), 1)
    order = np.argsort(rows)
    order = order[np.argsort(labels[order], kind="stable")]
    rows, (y, weights, offset) = rows[order], (values[order] for values in by_row)

    # Layers are slow to work out and small to keep.
    kept: dict[int, Sparse | None] = {}
    plain = replace(model, layers=())

    def design(chunk: slice) -> TermValues:
        values = (plain if chunk.start in kept else model).design(columns, rows[chunk])
        return replace(values, layers=kept.setdefault(chunk.start, values.layers))

    edges = [0, *np.bincount(labels, minlength=count).cumsum().tolist()]
    return AllRows(design, model.basis.slots(columns, rows), y, weights, offset, edges)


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
