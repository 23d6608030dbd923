"""What an adapter's models say of one target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product
from typing import Any

from ...data.errors import InputError
from ...data.survey import SurveyColumns
from ...runtime.parallel import one_thread
from ..group_estimate import model_estimates
from ..observed import observed_figures, observed_sums
from ..outcome.sums import TargetSums, sum_target
from ..published.counts import Counts
from ..questions import MEAN, TOTAL, Statistic, check_statistics
from ..target import By, Extent, read_observed, read_target, without_table_labels
from ..target_result import (
    Finding,
    TargetResult,
    shares_adding_up,
    small_in_target,
    target_notes,
    target_result,
)
from ..weights_result import Weighing
from .partitions import sum_table
from .plain_data import Part


@dataclass(frozen=True, eq=False)
class Request:
    """The checked arguments of `Adapter.estimate`."""

    parts: Sequence[Part]
    by: By
    design: SurveyColumns
    statistic: Any
    level: float

    @cached_property
    def statistics(self) -> list[Statistic]:
        found = check_statistics(self.statistic)
        if not set(found) <= {MEAN, TOTAL}:
            raise InputError('statistic: an adapter holds models of means, for "mean" and "total".')
        return found

    @one_thread()
    def of(self, name: Any, table: Any) -> tuple[Weighing, list[TargetResult]]:
        first = self.parts[0].source
        table = without_table_labels(table, first)
        if isinstance(table, Counts) and self.design != SurveyColumns():
            raise InputError(f'Target "{name}" is a census table, and has no survey design.')
        needed = [part.source.outcome for part in self.parts] + [f.name for f in first.fields]
        needed += first.required
        needed += [column for _, column in self.design.named(table)]
        totals = sum_table(table, needed, lambda rows: self._sums(name, rows))
        everyone = totals[0].checked(name, first, self.parts[0].support).everyone.values.total
        extent = Extent.of(table, everyone.units, everyone.w)
        if TOTAL in self.statistics:
            extent.size(name)
        summed = list(zip(self.parts, totals, strict=True))
        notes = [*target_notes(sums, part.source, part.support) for part, sums in summed]
        asked = list(product(summed, self.statistics))
        results = [self._result(part, sums, statistic) for (part, sums), statistic in asked]
        about = [(part.source, statistic) for (part, _), statistic in asked]
        return Weighing(extent, notes), shares_adding_up(about, results)

    def _sums(self, name: Any, table: Any) -> list[TargetSums]:
        first, found = self.parts[0].source, []
        read = cache(
            lambda fields: read_target(
                table, name, replace(first, fields=fields), self.by, self.design
            )
        )
        for part in self.parts:
            target = read(part.source.fields)
            sums = sum_target(target, part.support, part.model, part.source.mean)
            y = read_observed(target, name, part.source)
            found.append(sums if y is None else replace(sums, observed=observed_sums(target, y)))
        return found

    def _result(self, part: Part, sums: TargetSums, statistic: Statistic) -> TargetResult:
        source, is_total = part.source, statistic == TOTAL
        estimates = model_estimates(sums, source, part.support, part.model, self.level, is_total)
        observed, hidden = observed_figures(sums.observed, statistic)
        small, is_alone = small_in_target(sums) | hidden, not self.parts[1:]
        return target_result({"mcboost": Finding(estimates)}, observed, small, source, is_alone)
