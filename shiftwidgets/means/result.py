"""Estimates of target means, with their diagnostics."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from ..data import numbers
from ..data.errors import InputError, first_few, listing
from ..data.groups import withheld_note
from ..data.notes import Note
from ..data.text import label_key
from ..inference.contrasts import FIGURES
from ..learning.misfit import MISFIT_SENTENCE
from ..mcboost.tilts import STRENGTHS
from ..mcboost.trace import RoundRecord, trace_table
from ..runtime.parallel import one_thread
from .answers import Again, Answer, contrast_rows
from .group_estimate import GroupEstimate
from .questions import check_statistics, statistic_name
from .source import Description, by_model
from .target_result import Finding, TargetResult
from .weights_result import WeightsResult

_COLUMNS = ["group", "method", "estimate", "se", "ci_low", "ci_high", "effective_n"]
_COLUMNS += ["observed", "error", "note"]
_CLASSES_IN_A_SENTENCE = 6


@dataclass(frozen=True, eq=False, repr=False)
class MeanResult(WeightsResult):
    """The mean of each outcome in each target and group, by each method.

    Attributes
    ----------
    source : Description
        The first outcome, the features and the size of the source.
    keys : tuple of str
        Which of the columns `outcome`, `level` and `statistic` the table has.
    level : float
        The confidence level of the intervals.
    """

    answers: Sequence[Answer]
    keys: tuple[str, ...]
    level: float
    seed: int
    _again: Again | None = None

    @property
    def source(self) -> Description:
        return self.answers[0].source

    @property
    def targets(self) -> Mapping[Any, TargetResult]:
        return self.answers[0].targets

    def _target_notes(self, name: Any) -> list[Note]:
        own = (*answer.targets[name].notes for answer in self.answers)
        return [*self.weighings[name].notes, *own]

    @property
    def methods(self) -> list[str]:
        return list(next(iter(self.targets.values())).findings)

    @property
    def main_method(self) -> str:
        """MCBoost, or else the first that adjusts, among those that gave an estimate."""
        findings = next(iter(self.targets.values())).findings
        return min(
            findings,
            key=lambda x: (not findings[x].estimates[0].uncertainty, x != "mcboost", x == "naive"),
        )

    @property
    def _boosted(self) -> Finding:
        findings = next(iter(self.targets.values())).findings
        return findings.get("mcboost", Finding(()))

    @property
    def records(self) -> tuple[RoundRecord, ...]:
        """MCBoost's rounds for the first outcome, if it ran."""
        return self._boosted.records

    def of(self, outcome: Any = None, level: Any = None, statistic: Any = None) -> MeanResult:
        """The part of this result for one outcome, class or statistic."""
        if statistic is not None and statistic not in [each.statistic for each in self.answers]:
            statistic = statistic_name(check_statistics(statistic)[0])
        answers = self.answers
        for key, wanted in {"outcome": outcome, "level": level, "statistic": statistic}.items():
            labels = [each.labels([key])[0] for each in answers]
            is_kept = [x == wanted for x in labels]
            if not any(is_kept):
                is_kept = [label_key(x) == label_key(wanted) for x in labels]
            if wanted is not None and not any(is_kept):
                raise InputError(f"{key} must be one of {listing(dict.fromkeys(labels), 20)}.")
            answers = answers if wanted is None else list(compress(answers, is_kept))
        return replace(self, answers=answers)

    def for_publication(self) -> MeanResult:
        answers = [
            replace(each, targets={name: t.for_publication() for name, t in each.targets.items()})
            for each in self.answers
        ]
        targets = (*each.targets.items() for each in self.answers)
        count = len({(name, group) for name, target in targets for group in target.small_groups})
        notes = [*self.source_notes, *([withheld_note(count)] if count else [])]
        return replace(self, answers=answers, source_notes=notes)

    def estimates(self) -> Iterator[tuple[Any, Answer, str, GroupEstimate]]:
        """The target, answer, method and estimate behind each row of the table."""
        for name in self.targets:
            for answer in self.answers:
                for method, estimate in answer.estimates(name):
                    yield name, answer, method, estimate

    def table(self) -> pd.DataFrame:
        """One row for each target, outcome, group and method.

        Returns
        -------
        DataFrame
            `target`, `group`, `method`, `estimate`, `se`, `ci_low`, `ci_high`, `effective_n`
            (the source rows that the estimate is worth), `observed` and `error` where a target
            holds the outcome, and `note`, which says where the source does not cover the group.
            A list of outcomes adds `outcome`, one of several classes `level`, and `statistic` its
            own column. With `sites` or `spread`, also `spread` and `p_sources`, the test that the
            sites agree.
        """
        rows, has_sites = [], self.source.sites is not None
        for name, answer, method, each in self.estimates():
            known, observed = (
                each.uncertainty,
                answer.targets[name].observed.get(each.group, np.nan),
            )
            figures = (np.nan,) * 4 if known is None else known.figures(self.level)
            rest = (
                each.overlap.effective_n,
                observed,
                figures[0] - observed,
                str(each.caution or ""),
            )
            sites = (each.spread, answer.source.sites.p_value) if answer.source.sites else ()
            rows.append(
                (name, *answer.labels(self.keys), each.group, method, *figures, *rest, *sites)
            )
        names = ["target", *self.keys, *_COLUMNS, *(["spread", "p_sources"] if has_sites else [])]
        columns = dict(zip(names, zip(*rows, strict=True), strict=True))
        if not self.has_observed:
            del columns["observed"], columns["error"]
        return pd.DataFrame(columns)

    @property
    def has_observed(self) -> bool:
        return any(target.observed for each in self.answers for target in each.targets.values())

    def contrast(
        self, *, group: Any = None, target: Any = None, ratio: bool = False
    ) -> pd.DataFrame:
        """The first of two groups or targets minus, or divided by, the second.

        Noise that they share, such as the source's, is counted once. Two groups are contrasted in
        each target, and two targets in each group.

        Returns
        -------
        DataFrame
            `target` or `group`, the table's `keys`, `method`, `estimate`, `se`, `ci_low`,
            `ci_high`, and `p_value` for no difference.
        """
        if (group is None) == (target is None):
            raise InputError("Pass either group= or target=, with the two to contrast.")
        for source in (each.source for each in self.answers if ratio and each.source.bounds[0] < 0):
            raise InputError(f'"{source.outcome}" can be negative, so a ratio has no meaning.')
        found = contrast_rows(self.answers, self._again, group, target, self.level, ratio)
        with one_thread():
            rows = [(key, *a.labels(self.keys), method, *x.values()) for key, a, method, x in found]
        within = "group" if group is None else "target"
        return pd.DataFrame(rows, columns=[within, *self.keys, "method", *FIGURES])

    def errors(self) -> pd.DataFrame:
        """Estimate minus observed mean, with a row for each group and a column for each method."""
        table = self.table()
        if "error" not in table:
            raise InputError(
                f'No target holds the outcome "{self.source.outcome}" to compare with.'
            )
        table = table.dropna(subset="observed")
        keys = table[["target", *self.keys, "group", "observed"]][:: len(self.methods)].reset_index(
            drop=True
        )
        errors = table["error"].to_numpy().reshape(len(keys), -1)
        return keys.join(pd.DataFrame(errors, columns=self.methods))

    def trace(self) -> pd.DataFrame:
        """MCBoost's rounds on the source, as in `MCBoostClassifier.trace_`."""
        if not self.records:
            raise InputError(
                'There is no trace: it comes from estimate_mean with method "mcboost".'
            )
        return self._of_each_model(lambda part: trace_table(part.records))

    def _of_each_model(self, table: Callable[[MeanResult], pd.DataFrame]) -> pd.DataFrame:
        keys = [key for key in self.keys if key != "statistic"]
        models = {id(each.source): each for each in self.answers}.values()
        tables = [table(replace(self, answers=[each])) for each in models]
        return by_model(keys, [each.source for each in models], tables)

    def remaining_bias(self, strength: Any = STRENGTHS) -> pd.DataFrame:
        """The bias that MCBoost's model still allows, over tilts of the source of each `strength`.

        The columns are those of `MCBoostClassifier.remaining_bias`.
        """
        if self._boosted.tilts is None:
            raise InputError('This needs the source rows: use estimate_mean with method "mcboost".')
        with one_thread():
            return self._of_each_model(lambda part: part._boosted.tilts.table(strength))  # type: ignore[union-attr]

    def weights(
        self,
        method: str | None = None,
        target: Any = None,
        *,
        population: bool = False,
        outcome: Any = None,
    ) -> pd.Series:
        """As for `WeightsResult`. With an `outcome`, those of the rows that answered it."""
        if outcome is None:
            return super().weights(method, target, population=population)
        answer, name = self.of(outcome).answers[0], self._target_named(target)
        findings = answer.targets[name].findings.items()
        found = {key: each.weights for key, each in findings if each.weights is not None}
        return self._series(found, answer.rows, method, name, population)

    def summary(self) -> str:
        """The main result in a sentence."""
        first, method = self.answers[0], self.main_method
        alike = [
            each
            for each in self.answers
            if each.labels(["outcome", "statistic"]) == first.labels(["outcome", "statistic"])
        ]
        is_list = alike[1:] and len(self.targets) == 1 and first.is_share
        sentences = [f"By {method}, {self._on_classes(alike) if is_list else self._on(first)}."]
        if others := len({each.source.outcome for each in self.answers}) - 1:
            sentences.append(f"The table has {others:,} more outcome{'s' * (others > 1)}.")
        findings = (t.findings[method] for each in self.answers for t in each.targets.values())
        if any(finding.estimates[0].misfit for finding in findings):
            sentences.append(MISFIT_SENTENCE)
        return " ".join([*sentences, self._on_sites()]).strip()

    def _overall(self, answer: Answer) -> dict[Any, tuple[float, float, float, float]]:
        """The main method's figures for each whole target that has any."""
        method = self.main_method
        found = {n: t.findings[method].estimates[0].uncertainty for n, t in answer.targets.items()}
        return {name: each.figures(self.level) for name, each in found.items() if each}

    def _on(self, answer: Answer) -> str:
        overall = sorted(self._overall(answer).items(), key=lambda item: item[1])
        if not overall:
            return f"the {answer.subject} cannot be estimated"
        show = numbers.alike(*zip(*(figures[2:] for _, figures in overall), strict=True))
        ends = [f"{show(figures[0])} in {name}" for name, figures in (overall[0], overall[-1])]
        found = f"runs from {ends[0]} to {ends[1]}"
        if len(overall) == 1:
            name, (value, _, low, high) = overall[0]
            found = f"in {name} is {numbers.with_interval(value, low, high, self.level)}"
        own = f"; it is {show(answer.source.mean)} in the source" if answer.is_mean else ""
        return f"the {answer.subject} {found}{own}"

    def _on_classes(self, classes: Sequence[Answer]) -> str:
        (name,) = self.targets
        shares = [
            (x[0], each.source.level) for each in classes for x in self._overall(each).values()
        ]
        if not shares:
            return self._on(classes[0])
        said = [f"{level} {share:.1%}" for share, level in sorted(shares, reverse=True)]
        listed = first_few(said, _CLASSES_IN_A_SENTENCE)
        return f"the shares of {self.source.outcome} in {name} are: {listed}"

    def _on_sites(self) -> str:
        sites = self.source.sites
        if sites is None and all(each.extent.is_published for each in self.weighings.values()):
            return (
                "The intervals allow for sampling error, not for differences beyond the features."
            )
        if sites is None or (sites.spread is None and sites.count < 2):
            return "Nothing in the source shows how far sites differ, so no interval allows for it."
        text = f"The intervals allow for {'a' if sites.spread else 'no'} spread between sites."
        if math.isnan(sites.p_value):
            return text
        verdict = "disagree" if sites.p_value < 1 - self.level else "do not clearly differ"
        p = numbers.p_phrase(sites.p_value)
        return f"The source's {sites.count:,} sites {verdict} ({p}). {text}"
