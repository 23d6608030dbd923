"""Weights that make a source resemble each target, with their design effect and balance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..data import numbers
from ..data.arrays import FloatArray, IntArray
from ..data.errors import InputError, check_choice
from ..data.notes import Note
from ..data.survey import effective_size
from ..result import Result
from .respondents import Inputs
from .target import Extent

_NO_WEIGHTS = 'No method of this result weights the source. Add method "raking" or "ipsw".'


@dataclass(frozen=True, eq=False)
class Weighing:
    """What was found of one target, whatever the outcome."""

    extent: Extent
    notes: Sequence[Note]
    weights: Mapping[str, FloatArray] = field(default_factory=dict)
    balance: pd.DataFrame | None = None
    overlap: pd.DataFrame | None = None


@dataclass(frozen=True, eq=False, repr=False)
class WeightsResult(Result):
    """Weights for the source's rows, for each target and method."""

    weighings: Mapping[Any, Weighing]
    inputs: Inputs
    source_notes: Sequence[Note]
    source_index: pd.Index | tuple[()]
    source_rows: IntArray | None

    def _target_notes(self, name: Any) -> Sequence[Note]:
        return self.weighings[name].notes

    @property
    def notes(self) -> list[Note]:  # type: ignore[override]
        named = (replace(n, target=str(t)) for t in self.weighings for n in self._target_notes(t))
        return [*self.source_notes, *dict.fromkeys(named)]

    def weights(
        self, method: str | None = None, target: Any = None, *, population: bool = False
    ) -> pd.Series:
        """A weighting method's weights, on the source's own index.

        They average 1 over the rows that were used, and are 0 for a row that was left out.

        Parameters
        ----------
        method, target : optional
            Needed where the result holds more than one.
        population : bool, default False
            Make them add up to the size of the target.
        """
        name = self._target_named(target)
        return self._series(
            self.weighings[name].weights, self.source_rows, method, name, population
        )

    def _target_named(self, target: Any) -> Any:
        return check_choice(
            "target", target, self.weighings, 0 if len(self.weighings) == 1 else None
        )

    def _series(
        self, found: Mapping[str, FloatArray], rows: Any, method: Any, name: Any, population: bool
    ) -> pd.Series:
        if not found:
            raise InputError(_NO_WEIGHTS)
        method = check_choice("method", method, found, 0 if len(found) == 1 else None)
        total = self.weighings[name].extent.size(name) if population else len(rows)
        values = np.zeros(len(self.source_index))
        values[rows] = found[method] * (total / (found[method].sum() or 1))
        return pd.Series(values, self.source_index, name=method)

    def design_effects(self) -> pd.DataFrame:
        """How uneven each method's weights are.

        Returns
        -------
        DataFrame
            `target`, `method`, the source's `rows`, their `effective_n`, Kish's `design_effect`
            (the ratio of those two), and the `smallest` and `largest` weight over the mean.
        """
        rows = [
            (name, method, len(w), n, len(w) / n, w.min() / w.mean(), w.max() / w.mean())
            for name, weighing in self.weighings.items()
            for method, w in weighing.weights.items()
            if (n := effective_size(w))
        ]
        if not rows:
            raise InputError(_NO_WEIGHTS)
        figures = ["rows", "effective_n", "design_effect", "smallest", "largest"]
        return pd.DataFrame(rows, columns=["target", "method", *figures])

    def table(self) -> pd.DataFrame:
        """The `design_effects`."""
        return self.design_effects()

    def balance(self) -> pd.DataFrame:
        """Each feature's mean in source and target, before and under each method's weights.

        `difference` is source minus target, in standard deviations of the source. The method
        "unweighted" has the source's own weights, if it has any.
        """
        return self._stacked("balance", "Balance needs the source rows: use estimate_mean.")

    def overlap(self) -> pd.DataFrame:
        """The shares of source and target in bins of the propensity score."""
        return self._stacked("overlap", 'Overlap needs a propensity score: add method "ipsw".')

    def _stacked(self, part: str, lack: str) -> pd.DataFrame:
        found = {name: getattr(weighing, part) for name, weighing in self.weighings.items()}
        tables = {name: table for name, table in found.items() if table is not None}
        if not tables:
            raise InputError(lack)
        names = [name for name, table in tables.items() for _ in table.index]
        return pd.DataFrame({"target": names}).join(pd.concat(tables.values(), ignore_index=True))

    def summary(self) -> str:
        """The cost of the first weights, in a sentence."""
        row = self.design_effects().iloc[0]
        return (
            f"Weighted to {row.target} by {row.method}, the {row.rows:,} source rows are worth "
            f"{numbers.count(row.effective_n)}: a design effect of {row.design_effect:.2f}. The "
            f"weights run from {row.smallest:.2f} to {row.largest:.2f} times their mean."
        )
