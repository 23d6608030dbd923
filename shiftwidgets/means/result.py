"""Estimates of target means, with their diagnostics."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ..data import numbers
from ..data.arrays import IntArray
from ..data.errors import InputError, check_choice
from ..data.groups import OVERALL, find_pair, withheld_note
from ..data.notes import Note
from ..inference.contrasts import FIGURES, contrast_of
from ..learning.misfit import MISFIT_SENTENCE
from ..mcboost.tilts import STRENGTHS
from ..mcboost.trace import RoundRecord, trace_table
from ..result import Result
from ..runtime.parallel import one_thread
from .group_estimate import GroupEstimate
from .source import Description
from .target_result import Finding, TargetResult

_COLUMNS = ["target", "group", "method", "estimate", "se", "ci_low", "ci_high", "effective_n"]
_COLUMNS += ["observed", "error", "note"]


@dataclass(frozen=True, eq=False, repr=False)
class MeanResult(Result):
    """The mean outcome of each target and group, by each method.

    Attributes
    ----------
    source : Description
        The outcome, the features and the size of the source.
    level : float
        The confidence level of the intervals.
    """

    source: Description
    targets: Mapping[Any, TargetResult]
    level: float
    seed: int
    source_notes: Sequence[Note]
    source_index: pd.Index | tuple[()] = ()
    source_rows: IntArray | None = None
    _with_noise: Callable[[Any, str, list[str]], Finding] | None = None

    @property
    def notes(self) -> list[Note]:  # type: ignore[override]
        return [*self.source_notes, *(n for target in self.targets.values() for n in target.notes)]

    @property
    def methods(self) -> list[str]:
        return list(next(iter(self.targets.values())).findings)

    @property
    def main_method(self) -> str:
        return "mcboost" if "mcboost" in self.methods else self.methods[0]

    @property
    def records(self) -> tuple[RoundRecord, ...]:
        """MCBoost's rounds, if it ran."""
        return next(iter(self.targets.values())).findings[self.main_method].records

    def for_publication(self) -> "MeanResult":
        targets = {name: target.for_publication() for name, target in self.targets.items()}
        count = sum(len(target.small_groups) for target in self.targets.values())
        notes = [*self.source_notes, *([withheld_note(count)] if count else [])]
        return replace(self, targets=targets, source_notes=notes)

    def estimates(self) -> Iterator[tuple[Any, str, GroupEstimate]]:
        """The target, method and estimate behind each row of the table."""
        for name, target in self.targets.items():
            for group in zip(*(each.estimates for each in target.findings.values()), strict=True):
                for method, estimate in zip(target.findings, group, strict=True):
                    yield name, method, estimate

    def table(self) -> pd.DataFrame:
        """One row for each target, group and method.

        Returns
        -------
        DataFrame
            `target`, `group`, `method`, `estimate`, `se`, `ci_low`, `ci_high`, `effective_n`
            (the source rows that the estimate is worth), `observed` and `error` where a target
            holds the outcome, and `note`, which says where the source does not cover the group.
            With `sites` or `spread`, also `spread` and `p_sources`, the test that the sites agree.
        """
        rows = []
        for name, method, each in self.estimates():
            known, observed = each.uncertainty, self.targets[name].observed.get(each.group, np.nan)
            figures = (np.nan,) * 4 if known is None else known.figures(self.level)
            rest = (
                each.overlap.effective_n,
                observed,
                figures[0] - observed,
                str(each.caution or ""),
            )
            rows.append((name, each.group, method, *figures, *rest))
        columns = dict(zip(_COLUMNS, zip(*rows, strict=True), strict=True))
        if self.source.sites is not None:
            columns["spread"] = tuple(each.spread for *_, each in self.estimates())
            columns["p_sources"] = (self.source.sites.p_value,) * len(rows)
        if not any(target.observed for target in self.targets.values()):
            del columns["observed"], columns["error"]
        return pd.DataFrame(columns)

    def contrast(
        self, *, group: Any = None, target: Any = None, ratio: bool = False
    ) -> pd.DataFrame:
        """The first of two groups or targets minus, or divided by, the second.

        Noise that they share, such as the source's, is counted once. Two groups are contrasted in
        each target, and two targets in each group.

        Returns
        -------
        DataFrame
            `target` or `group`, `method`, `estimate`, `se`, `ci_low`, `ci_high`, and `p_value` for
            no difference.
        """
        if (group is None) == (target is None):
            raise InputError("Pass either group= or target=, with the two to contrast.")
        if ratio and self.source.bounds[0] < 0:
            raise InputError(f'"{self.source.outcome}" can be negative, so a ratio has no meaning.')
        cells = dict.fromkeys((name, each.group) for name, _, each in self.estimates())
        groups = list(dict.fromkeys(label for _, label in cells))
        if group is None:
            names = find_pair(list(self.targets), target, "target")
            pairs = {label: [(name, label) for name in names] for label in groups}
        else:
            labels = find_pair(groups, group, "group")
            pairs = {name: [(name, label) for label in labels] for name in self.targets}
        pairs = {key: pair for key, pair in pairs.items() if all(cell in cells for cell in pair)}
        wanted = [cell for pair in pairs.values() for cell in pair]
        found = {method: self._with_their_noise(method, wanted) for method in self.methods}
        rows = []
        for (key, (one, other)), method in product(pairs.items(), self.methods):
            first, second = found[method][one], found[method][other]
            noises: Any = first.noise, second.noise
            shared = noises[0].covariance(noises[1], one[0] == other[0]) if all(noises) else 0.0
            figures = contrast_of(first.uncertainty, second.uncertainty, shared, self.level, ratio)
            rows.append((key, method, *figures.values()))
        return pd.DataFrame(
            rows, columns=["group" if group is None else "target", "method", *FIGURES]
        )

    def _with_their_noise(
        self, method: str, cells: list[tuple[Any, str]]
    ) -> dict[tuple[Any, str], GroupEstimate]:
        """A method that weights rows is run again, since every row's part is too much to keep."""
        found: dict[tuple[Any, str], GroupEstimate] = {}
        for name in dict.fromkeys(name for name, _ in cells):
            finding = self.targets[name].findings[method]
            if self._with_noise and not any(each.noise for each in finding.estimates):
                finding = self._with_noise(
                    name, method, [label for of, label in cells if of == name]
                )
            found |= {(name, each.group): each for each in finding.estimates}
        return found

    def errors(self) -> pd.DataFrame:
        """Estimate minus observed mean, with a row for each group and a column for each method."""
        table = self.table()
        if "error" not in table:
            raise InputError(
                f'No target holds the outcome "{self.source.outcome}" to compare with.'
            )
        table = table.dropna(subset="observed")
        keys = table[["target", "group", "observed"]][:: len(self.methods)].reset_index(drop=True)
        errors = table["error"].to_numpy().reshape(len(keys), -1)
        return keys.join(pd.DataFrame(errors, columns=self.methods))

    def trace(self) -> pd.DataFrame:
        """MCBoost's rounds on the source, as in `MCBoostClassifier.trace_`."""
        if not self.records:
            raise InputError(
                'There is no trace: it comes from estimate_mean with method "mcboost".'
            )
        return trace_table(self.records)

    def remaining_bias(self, strength: Any = STRENGTHS) -> pd.DataFrame:
        """The bias that MCBoost's model still allows, over tilts of the source of each `strength`.

        The columns are those of `MCBoostClassifier.remaining_bias`.
        """
        tilts = next(iter(self.targets.values())).findings[self.main_method].tilts
        if tilts is None:
            raise InputError('This needs the source rows: use estimate_mean with method "mcboost".')
        with one_thread():
            return tilts.table(strength)

    def balance(self) -> pd.DataFrame:
        """Each feature's mean in source and target, unweighted and under each method's weights.

        `difference` is source minus target, in standard deviations of the source.
        """
        return self._stacked("balance", "Balance needs the source rows: use estimate_mean.")

    def overlap(self) -> pd.DataFrame:
        """The shares of source and target in bins of the propensity score."""
        return self._stacked("overlap", 'Overlap needs a propensity score: add method "ipsw".')

    def _stacked(self, part: str, lack: str) -> pd.DataFrame:
        tables = [getattr(target, part) for target in self.targets.values()]
        if tables[0] is None:
            raise InputError(lack)
        names = [
            name for name, table in zip(self.targets, tables, strict=True) for _ in table.index
        ]
        return pd.DataFrame({"target": names}).join(pd.concat(tables, ignore_index=True))

    def weights(self, method: str | None = None, target: Any = None) -> pd.Series:
        """A weighting method's weights, on the source's own index.

        They average 1 over the rows that were used, and are 0 for a row that was left out.

        Parameters
        ----------
        method, target : optional
            Needed where the result holds more than one.
        """
        name = check_choice("target", target, self.targets, 0 if len(self.targets) == 1 else None)
        findings = self.targets[name].findings
        found = {name: each.weights for name, each in findings.items() if each.weights is not None}
        if not found:
            raise InputError('No method of this result weights the source. Add method "ipsw".')
        method = check_choice("method", method, found, 0 if len(found) == 1 else None)
        values = np.zeros(len(self.source_index))
        values[self.source_rows] = found[method] / (found[method].mean() or 1)
        return pd.Series(values, self.source_index, name=method)

    def summary(self) -> str:
        """The main result in a sentence."""
        table = self.table()
        method = self.main_method
        overall = table[(table.group == OVERALL) & (table.method == method)].dropna(
            subset="estimate"
        )
        subject = f"By {method}, the mean of {self.source.outcome}"
        if overall.empty:
            return f"{subject} cannot be estimated."
        ordered = overall.sort_values("estimate")
        low, high = ordered.iloc[0], ordered.iloc[-1]
        show = numbers.alike(overall.ci_low, overall.ci_high)
        ends = [f"{show(row.estimate)} in {row.target}" for row in (low, high)]
        found = f"runs from {ends[0]} to {ends[1]}"
        if len(overall) == 1:
            figures = numbers.with_interval(low.estimate, low.ci_low, low.ci_high, self.level)
            found = f"in {low.target} is {figures}"
        sentences = [f"{subject} {found}; it is {show(self.source.mean)} in the source."]
        if any(self.targets[name].findings[method].estimates[0].misfit for name in self.targets):
            sentences.append(MISFIT_SENTENCE)
        return " ".join([*sentences, self._on_sites()])

    def _on_sites(self) -> str:
        sites = self.source.sites
        if sites is None or (sites.spread is None and sites.count < 2):
            return "Nothing in the source shows how far sites differ, so no interval allows for it."
        text = f"The intervals allow for {'a' if sites.spread else 'no'} spread between sites."
        if math.isnan(sites.p_value):
            return text
        verdict = "disagree" if sites.p_value < 1 - self.level else "do not clearly differ"
        p = numbers.p_phrase(sites.p_value)
        return f"The source's {sites.count:,} sites {verdict} ({p}). {text}"
