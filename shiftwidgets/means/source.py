"""One thing to average in the source: a measurement, an event, or one class of several."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..data.outcome import Outcome
from ..data.schema import schema_of
from ..learning.sample import Sample
from .questions import Statistic
from .respondents import Inputs, Respondents
from .site_spread import SiteSpread


@dataclass(frozen=True, kw_only=True)
class Description(Inputs):
    """What may be said of a source without showing a row. `level` is one class of several."""

    outcome: Hashable
    classes: tuple[str, ...]
    bounds: tuple[float, float]
    rows: int
    mean: float
    spread: float
    words: tuple[str, ...] = ()
    events: int = 1
    level: str | None = None
    sites: SiteSpread | None = None

    @property
    def binary(self) -> bool:
        return bool(self.classes)

    @property
    def coding(self) -> Outcome:
        """How its labels are read."""
        kind = "binary" if self.binary else "continuous"
        return Outcome(self.outcome, np.empty(0), kind, self.classes, (), self.words, self.events)  # type: ignore[arg-type]

    def labels(self, keys: Sequence[str]) -> list[Any]:
        """Its "outcome" or its "level", for each key."""
        return [getattr(self, key) for key in keys]

    def jumps(self, effective_n: float) -> tuple[float, float]:
        """How far one event more or fewer among the source's effective rows moves a mean."""
        jump = self.binary / max(effective_n, 1.0)
        return jump, jump


def by_model(
    keys: Sequence[str], sources: Sequence[Description], tables: Sequence[pd.DataFrame]
) -> pd.DataFrame:
    """A table for each source as one, led by the `keys` that tell them apart."""
    labels = [
        each.labels(keys) for each, table in zip(sources, tables, strict=True) for _ in table.index
    ]
    stacked = pd.concat(tables, ignore_index=True)
    return pd.DataFrame(labels, columns=list(keys)).join(stacked) if keys else stacked


@dataclass(frozen=True, eq=False)
class Source:
    """The `rows` with this `outcome`. A model to be `published` has a sample of its own."""

    rows: Respondents
    outcome: Outcome
    statistics: tuple[Statistic, ...]
    level: str | None = None
    published: Sample | None = None

    @cached_property
    def sample(self) -> Sample:
        if self.published is not None:
            return self.published
        rows, outcome, survey = self.rows, self.outcome, self.rows.survey
        order, is_binary = rows.shuffled(outcome.column), outcome.kind == "binary"
        folds = rows.folds if survey.folds is None else survey.folds.codes
        return Sample(
            rows.columns, outcome.values, rows.weights, order, is_binary, survey.design, folds
        )

    @cached_property
    def description(self) -> Description:
        rows, outcome, published = self.rows, self.outcome, self.published
        y, weights = outcome.values, (published or rows).weights
        mean = float(weights @ y / weights.sum())
        is_binary = outcome.kind == "binary"
        variance = (
            mean * (1 - mean) + 1 / len(y)
            if is_binary
            else weights @ (y - mean) ** 2 / weights.sum()
        )
        fields = rows.inputs.fields
        if published is not None:
            optional = [each.name for each in fields if each.is_optional]
            fields = schema_of(published.columns, optional)
        has_sites = rows.sites is not None or rows.spread
        return Description(
            fields=fields,
            non_answers=rows.inputs.non_answers,
            pretrained=rows.inputs.pretrained,
            outcome=outcome.name,
            classes=outcome.classes,
            bounds=outcome.bounds,
            rows=len(rows if published is None else published.order),
            mean=mean,
            spread=math.sqrt(variance),
            words=outcome.words,
            events=outcome.events,
            level=self.level,
            sites=SiteSpread.of(self.sample, rows.sites, rows.spread) if has_sites else None,
        )
