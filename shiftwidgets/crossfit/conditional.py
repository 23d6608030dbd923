"""A conditional mean, learnt without one fold: the one way from the engine to a learner."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..data.arrays import BoolArray, FloatArray, IntArray
from ..data.columns import FEW_LEVELS, Column, fingerprint
from ..data.errors import InputError
from ..learning.glm.model import Draft, can_share_search
from ..learning.learners import ColumnLearner, Fitted, fit_learner
from .problem import Learner, Problem


@dataclass(frozen=True, eq=False)
class Response:
    """The mean of `values` among some rows, given the blocks before `block`.

    One that `is_common` is the same in every fold; another need only be known outside the fold.
    """

    learner: Learner
    block: int
    among: BoolArray
    values: FloatArray
    binary: bool
    is_common: bool = True
    left_out: bool = False


def cells_of(columns: list[Column]) -> IntArray | None:
    """Cell numbers, if the columns are so coarse that cell means are the complete model."""
    if len(columns) != 1:
        return None
    values, levels = columns[0].values, columns[0].levels
    is_flag = levels is None and ((values == 0) | (values == 1) | np.isnan(values)).all()
    if not is_flag and (levels is None or len(levels) > FEW_LEVELS):
        return None
    return np.fmax(values + 1, 0).astype(np.intp)


class Conditionals:
    """For one fold of a split, whose `order` lists the rows at random."""

    def __init__(self, problem: Problem, order: IntArray, folds: IntArray, fold: int) -> None:
        self._problem, self._layout = problem, problem.layout
        self._order, self._folds, self._fold = order, folds, fold
        self.held_out: BoolArray = folds == fold
        self.given = [self._layout.given(block) for block in range(len(self._layout.members))]
        self.cells = [cells_of(columns) for columns in self.given]

    def training(self, among: BoolArray, block: int) -> BoolArray:
        if not (found := among & ~self.held_out).any():
            raise InputError(
                f'One fold holds every row that can estimate block "{self._layout.names[block]}", '
                "so none is left to learn from. Spread each population over at least two folds."
            )
        return found

    def mean(self, response: Response, at: IntArray) -> tuple[FloatArray, FloatArray | None]:
        """At the rows `at`; and if asked for, leave-one-out predictions by table row."""
        columns, cells = self.given[response.block], self.cells[response.block]
        train, is_default = self.training(response.among, response.block), _is_default(response)
        first = response.values[train.argmax()]
        if not (train & (response.values != first)).any():
            return np.full(len(at), first), response.values if is_default else None
        if not columns or (cells is not None and is_default):
            y, weights = response.values[train], self._problem.weights[train]
            overall = weights @ y / weights.sum()
            if cells is None:
                return np.full(len(at), overall), None
            sums, sizes = (
                np.bincount(cells[train], w, FEW_LEVELS + 1) for w in (weights * y, weights)
            )
            return np.where(sizes > 0, sums / sizes.clip(1e-300), overall)[cells[at]], None
        is_shared = self.shares_search(response)
        rows, fitted = self._fitted(response, response.among if is_shared else train, is_shared)
        predict = fitted.without[self._fold] if is_shared else fitted.predict
        return predict(columns, at), self._placed(rows, fitted.left_out if is_default else None)

    def on_own_rows(self, response: Response) -> FloatArray:
        """Where the folds share a search, one prediction of its rows that serves them all."""
        rows, fitted = self._fitted(response, response.among, is_shared=True)
        own = fitted.left_out
        if own is None:
            rows = np.flatnonzero(response.among)
            make = partial(fitted.predict, self.given[response.block], rows)
            own = self._problem.fitting.cache.once(fitted, make)
        return self._placed(rows, own)  # type: ignore[return-value]

    def shares_search(self, response: Response) -> bool:
        columns, among = self.given[response.block], response.among
        is_ours = isinstance(response.learner.estimator, ColumnLearner | None)
        if not (response.is_common and is_ours and columns):
            return False
        units = self._problem.sampling.count_units(among)
        is_enough = can_share_search(response.values[among], response.binary, units, len(columns))
        return is_enough and (self.cells[response.block] is None or not _is_default(response))

    def _placed(self, rows: IntArray, values: FloatArray | None) -> FloatArray | None:
        if values is None:
            return None
        placed = np.zeros(len(self._folds))
        placed[rows] = values
        return placed

    @cached_property
    def _sources_end(self) -> int:
        return len(self._layout.in_target) - int(self._layout.in_target[::-1].argmin())

    def _fitted(
        self, response: Response, among: BoolArray, is_shared: bool
    ) -> tuple[IntArray, Fitted]:
        problem, learner, columns = self._problem, response.learner, self.given[response.block]
        rows, clusters = self._order[among[self._order]], problem.sampling.clusters
        cache = problem.fitting.cache
        # A fit on the sources alone is the same whatever target follows them in the table.
        stop = len(among) if (among & self._layout.in_target).any() else self._sources_end
        by_row: list[Any] = [response.values, problem.weights, clusters]
        key = fingerprint(
            learner.fingerprint,
            problem.fitting.seed,
            response.binary,
            response.left_out,
            among[:stop],
            *(column.fingerprint(stop) for column in columns),
            *(None if values is None else values[:stop] for values in by_row),
        )

        def keep(search: Callable[[], Draft], seen: IntArray) -> Draft:
            """By the rows' values, since equal rows change places from one target to the next."""
            arrays = *by_row, *(column.values for column in columns)
            # Adding zero turns the -0.0 that rounding leaves into the 0.0 that it is tied with.
            held = fingerprint(*(x[seen] + 0 for x in arrays if x is not None))
            return cache.once((key, held), search)

        def fit() -> Fitted:
            y, weights, units = (None if x is None else x[rows] for x in by_row)
            assert y is not None
            return fit_learner(
                learner.estimator,
                columns,
                rows,
                y,
                weights,
                binary=response.binary,
                seed=problem.fitting.seed,
                role=learner.role,
                clusters=units,
                looseness=learner.looseness,
                left_out=response.left_out,
                folds=(self._folds[rows], problem.n_folds) if is_shared else None,
                keep=keep if is_shared else None,
            )

        # To measure a small fit would add a tenth to its time.
        size = 8 * len(rows) * len(columns) if _is_default(response) and len(rows) < 1000 else None
        split = self._folds[:stop] if is_shared else None
        return rows, cache.once(fingerprint(key, rows, split), fit, size)


def _is_default(response: Response) -> bool:
    return response.learner.estimator is None
