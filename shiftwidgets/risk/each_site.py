"""Several targets in one call: each in turn, and what they say together."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..data import numbers
from ..data.errors import InputError, check_choice, first_few, listing
from ..data.groups import MIN_CELL, OVERALL, find_pair, withheld_note
from ..data.labels import MAX_POPULATIONS, Labels, is_in_order, read_labels
from ..data.notes import Note, Topic
from ..data.table import as_list, find_column
from ..inference.deviations import Deviations
from ..inference.intervals import Uncertainty
from ..inference.spread import AcrossSites, Spread
from ..learning.folds import as_seed
from ..result import Result
from ..runtime.cache import TableCache
from ..runtime.parallel import pool_for, stream
from ..runtime.progress import Listener, Progress, ignore
from .result import RiskResult
from .sample import TooFewRows
from .shift import TARGET_ONLY
from .study import Study
from .wording import labelled, subject_of

EACH = "each"
_POOLED = ["estimate", "ci_low", "ci_high", "spread", "new_low", "new_high"]
_NOTES_ON_A_SITE = {
    Topic.REJECTED: "The test rejects exact sharing",
    Topic.DISAGREEMENT: "The sources disagree among themselves",
    Topic.OVERLAP: "The overlap is poor",
    Topic.MISFIT: "The fit, not the assumption, is in doubt",
    Topic.UNDEFINED: "There are too few rows or events for a full interval",
}


def _populations(frame: pd.DataFrame, population: Any) -> Labels:
    return read_labels(
        frame[find_column(frame, population, "population")], MAX_POPULATIONS, "populations"
    )


def is_several(frame: pd.DataFrame, population: Any, target: Any) -> bool:
    """Whether `target` is a list, or "each" where no population has that name."""
    if isinstance(target, str):
        return target == EACH and EACH not in _populations(frame, population).keys
    return isinstance(target, Iterable) and not isinstance(target, bytes | Mapping)


@dataclass(frozen=True, eq=False)
class _Site:
    """What is kept of one target's result; its fits are let go."""

    table: pd.DataFrame
    public: pd.DataFrame
    notes: list[Note]
    labelled: int
    subject: str
    bounds: dict[tuple[str, str], tuple[float, float]]


def _result(frame: pd.DataFrame, shifts: Any, keywords: dict[str, Any], target: Any) -> RiskResult:
    return RiskResult(Study(frame, **keywords | {"target": target}), shifts)


def _fit(frame: pd.DataFrame, shifts: Any, keywords: dict[str, Any], name: str) -> _Site | None:
    try:
        result = _result(frame, shifts, keywords, name)
    except TooFewRows:
        return None
    analysis = [*result.analyses.values()][-1]
    table = result.table()
    return _Site(
        table,
        result.for_publication().table() if result.groups else table,
        result.notes,
        result.labelled_sizes[name],
        subject_of(analysis, analysis.question.metrics[0]),
        {(m.model, m.label): quantity.bounds for (m, _), quantity in analysis.quantities.items()},
    )


def _stacked(tables: Mapping[Any, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["target"]).reset_index(level=0).reset_index(drop=True)


class SitesResult(Result):
    """Each target's estimate, as `estimate_risk` gives it for that target alone.

    Attributes
    ----------
    targets : list of str
        Those with enough rows for an estimate.
    is_ordered : bool
        Whether their order means something, as that of months does.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        shifts: Any,
        keywords: dict[str, Any],
        progress: Listener = ignore,
    ) -> None:
        labels = _populations(frame, keywords["population"])
        asked = labels.names if isinstance(keywords["target"], str) else as_list(keywords["target"])
        codes = list(dict.fromkeys(labels.find(name, "target") for name in asked))
        if not codes:
            raise InputError('target: the list is empty. Name some populations, or pass "each".')
        self.is_ordered = is_in_order(frame[labels.column], labels)
        names = [labels.names[code] for code in (sorted(codes) if self.is_ordered else codes)]
        self._frame, self._shifts, self.level = frame, shifts, keywords["level"]
        self._keywords, self._is_public = dict(keywords), False
        self._keywords["random_state"] = as_seed(keywords["random_state"])
        self._sites: dict[str, _Site] = {}
        fit = partial(_fit, frame, shifts, self._keywords | {"n_jobs": 1, "cache": TableCache()})
        fitted = stream(fit, names, keywords.get("n_jobs"), pool_for(keywords), worthwhile=False)
        for done, (name, site) in enumerate(zip(names, fitted, strict=True), 1):
            self._sites |= {name: site} if site else {}
            progress(Progress("targets", done, len(names)))
        if not self._sites:
            raise InputError("target: none of the targets has the 3 rows that an interval needs.")
        self.targets, self._skipped = list(self._sites), [n for n in names if n not in self._sites]
        self.notes = self._gathered_notes()

    def of(self, target: Any) -> RiskResult:
        """One target's whole result, fitted again."""
        result = _result(self._frame, self._shifts, self._keywords, target)
        return result.for_publication() if self._is_public else result

    def contrast(
        self, *, group: Any = None, target: Any = None, ratio: bool = False
    ) -> pd.DataFrame:
        """The first of two targets minus, or divided by, the second; or two groups, in each target.

        The columns are those of `RiskResult.compare`. Rows that both borrow from count once.
        """
        if (group is None) == (target is None):
            raise InputError("Pass either group= or target=, with the two to contrast.")
        if group is None:
            first, second = map(self.of, find_pair(self.targets, target, "target"))
            return first.against(second, ratio)
        table = self.table().reindex(columns=["target", "group"]).dropna()
        pair = find_pair(table["group"].unique().tolist(), group, "group")
        holding = [
            name for name, own in table.groupby("target", sort=False) if {*pair} <= {*own["group"]}
        ]
        if not holding:
            raise InputError(f"No target has both groups, {listing(pair)}.")
        return _stacked({name: self.of(name).contrast(group=pair, ratio=ratio) for name in holding})

    def _gathered_notes(self) -> list[Note]:
        """The notes on the table once, and one for each kind of trouble, with its targets."""
        sites = self._sites.items()
        general = [
            n
            for _, site in sites
            for n in site.notes
            if n.shift is None and n.kind != Topic.MISSING
        ]
        notes = list(dict.fromkeys(general))
        for kind, words in _NOTES_ON_A_SITE.items():
            found = {name: n.serious for name, site in sites for n in site.notes if n.kind == kind}
            if found:
                names = first_few(list(found), 8)
                text = f"{words} for {len(found)} of {len(sites)} targets: {names}."
                notes.append(Note(kind, text, serious=any(found.values())))
        if self._skipped:
            text = f"Too few rows for an estimate: {first_few(self._skipped, 8)}."
            notes.append(Note(Topic.UNDEFINED, text, serious=True))
        return notes

    def for_publication(self) -> SitesResult:
        public = object.__new__(SitesResult)
        kept = {
            n: replace(s, table=s.public)
            for n, s in self._sites.items()
            if not 0 < s.labelled < MIN_CELL
        }
        vars(public).update(vars(self), _sites=kept, targets=list(kept), _is_public=True)
        if len(public.table()) < len(self.table()):
            public.notes = [*self.notes, withheld_note(len(self.table()) - len(public.table()))]
        return public

    def table(self) -> pd.DataFrame:
        """The rows of each target's table, after a column `target`."""
        return _stacked({name: site.table for name, site in self._sites.items()})

    def overall(
        self, shift: Any = None, model: Any = None, loss: str | None = None
    ) -> pd.DataFrame:
        """A row for each target, for one grid, model and loss; `own` is from its labels alone."""
        table = self.table()
        table = table[table["group"] == OVERALL] if "group" in table else table
        # A loss with several thresholds or terms stands for the first of them.
        named, table = table["loss"], labelled(table)
        loss = next(iter(table["loss"][named == loss]), loss)
        for name, value in (("loss", loss), ("model", model)):
            table = table[table[name] == check_choice(name, value, table[name].unique(), 0)]
        grids = sorted(table["shift"].unique(), key=lambda name: name != TARGET_ONLY)
        chosen = table[
            table["shift"] == check_choice("shift", getattr(shift, "name", shift), grids, -1)
        ]
        own = table[table["shift"] == TARGET_ONLY].set_index("target")
        return chosen.assign(
            own=chosen["target"].map(own["estimate"]), own_se=chosen["target"].map(own["se"])
        ).reset_index(drop=True)

    def pooled(self, shift: Any = None, model: Any = None, loss: str | None = None) -> pd.Series:
        """The typical target's value with its interval, their spread, and the range for a new one.

        Borrowed estimates lean on each other, so this pools the targets' own, where two have them.
        """
        rows = self.overall(shift, model, loss)
        own = rows.dropna(subset=["own", "own_se"])
        if len(own) > 1:
            sizes = np.array([self._sites[name].labelled for name in own["target"]])
            # A small site with few events understates its own variance.
            row_variance = float(sizes**2 @ own["own_se"] ** 2 / sizes.sum())
            values, variances = (
                own["own"].to_numpy(),
                np.maximum(own["own_se"].to_numpy() ** 2, row_variance / sizes),
            )
        else:
            known = rows.dropna(subset=["estimate", "se"])
            values, variances = known["estimate"].to_numpy(), known["se"].to_numpy() ** 2
            row_variance, sizes = 0.0, 1 / variances
        if len(values) < 2 or not variances.all():
            return pd.Series(math.nan, _POOLED)
        shares = sizes / sizes.sum()
        spread = Spread.of(
            Deviations(np.arange(len(values)), values, variances, shares, row_variance, 0.0), None
        )
        bounds = self._sites[rows["target"][0]].bounds[rows["model"][0], rows["loss"][0]]
        exact = Uncertainty(
            float(shares @ values), float(shares**2 @ variances), math.inf, bounds=bounds
        )
        centre, new = (
            AcrossSites.of(exact, [each]) for each in (spread.of_centre(), spread.of_new_site())
        )
        figures = (
            centre.value,
            *centre.interval(self.level),
            spread.median,
            *new.interval(self.level),
        )
        return pd.Series(figures, _POOLED)

    def backtest(self, *arguments: Any, **keywords: Any) -> pd.DataFrame:
        """As `RiskResult.backtest`, with a row for each labelled target."""
        first = self.of(self.targets[0])
        return first.backtest(*arguments, **keywords, sources=self.targets)

    @property
    def subject(self) -> str:
        return next(iter(self._sites.values())).subject

    def summary(self) -> str:
        """The lowest and highest targets, and the range for a new one."""
        rows, pooled = (
            self.overall().dropna(subset="estimate").sort_values("estimate"),
            self.pooled(),
        )
        if rows.empty:
            return f"The {self.subject} cannot be estimated in these targets."
        show = numbers.alike(rows["ci_low"], rows["ci_high"])
        low, high = (
            f"{show(row['estimate'])} in {row['target']}" for row in (rows.iloc[0], rows.iloc[-1])
        )
        if len(rows) == 1:
            return f"The {self.subject} is {low}."
        text = f"Over {len(rows):,} targets, the {self.subject} runs from {low} to {high}."
        if math.isnan(pooled["estimate"]):
            return text
        typical = numbers.with_interval(
            pooled["estimate"], pooled["ci_low"], pooled["ci_high"], self.level
        )
        new = numbers.interval(pooled["new_low"], pooled["new_high"], show)
        return f"{text} Pooled, it is {typical}; a new site like these would lie from {new}."
