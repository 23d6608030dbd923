"""A result in plain words."""

import math

import pandas as pd

from ..crossfit.quantity import Metric, loss_label
from ..data import numbers
from ..data.text import TRUTH, label_key
from ..learning.misfit import MISFIT_SENTENCE
from .analysis import Analysis, Reading, describe
from .followup.planning import equivalent_rows


def labelled(table: pd.DataFrame) -> pd.DataFrame:
    """A result's table with any threshold or term written into `loss`."""
    if "threshold" not in table and "term" not in table:
        return table
    parts = table.reindex(columns=["loss", "threshold", "term"]).itertuples(index=False)
    return table.assign(loss=[loss_label(*row) for row in parts])


def subject_of(analysis: Analysis, metric: Metric) -> str:
    question, what = analysis.question, describe((metric, None))
    if not metric.model and question.outcome is not None and question.stored_loss is None:
        joint = (
            "of"
            if metric.term is None
            else "in"
            if metric.name == "mean"
            else "in the regression of"
        )
        what += f" {joint} {question.outcome.name}"
    if question.follow_up is not None and question.outcome is not None:
        event = question.outcome.event
        named = question.outcome.name if label_key(event) in TRUTH or event.isdecimal() else event
        what = f"risk of {named}" if metric.name == "mean" else what
        what += f" by time {question.follow_up.horizon:g}"
    return what


def summary_of(analysis: Analysis, metric: Metric) -> str:
    reading, what = analysis.readings[metric, None], subject_of(analysis, metric)
    target = analysis.question.sample.target_name
    if math.isnan(reading.estimate):
        return f"In {target}, the {what} cannot be estimated from these rows."

    def figures(of: Reading) -> str:
        return numbers.with_interval(of.estimate, of.ci_low, of.ci_high, analysis.level)

    opening = "If the assumption is true" if analysis.shares_rows else "From its own rows alone"
    opening = "Over all its rows" if analysis.question.sample.is_single else opening
    if reading.exact and reading.sites:
        cause = "as much as the sources do" if analysis.fit.problem.spread is None else "as stated"
        opening = f"If sites differ {cause} (SD {numbers.number(reading.sites.spread)})"
    rows = equivalent_rows(analysis, metric) if reading.test else math.nan
    precision = f", as precise as {rows:,.0f} labelled target rows" if math.isfinite(rows) else ""
    sentences = [f"{opening}, the {what} in {target} is {figures(reading)}{precision}."]
    if reading.exact:
        sentences.append(f"If they were all alike, it would be {figures(reading.exact)}.")
    if reading.misfit:
        sentences.append(MISFIT_SENTENCE)
    sentences += _tests(analysis, reading)
    if analysis.fit.problem.spread is None and set(analysis.fit.source_counts.values()) == {1}:
        sentences.append("With one source, nothing in the table shows how far sites differ.")
    return " ".join(sentences)


def _tests(analysis: Analysis, reading: Reading) -> list[str]:
    alpha, mean, found = 1 - analysis.level, analysis.outcome_reading, []
    if reading.p_value < alpha:
        found.append(f"But the test rejects the assumption ({numbers.p_phrase(reading.p_value)}).")
    elif mean is not None and mean.p_value < alpha / 2:
        evidence = numbers.p_phrase(mean.p_value)
        found.append(f"But the outcome's mean rejects the assumption ({evidence}).")
    if (p_mixture := analysis.fit.p_mixture) < alpha:
        evidence = numbers.p_phrase(p_mixture)
        found.append(f"But the target's features reject the assumption ({evidence}).")
    if (p_sources := analysis.p_sources(reading)) < alpha:
        evidence = numbers.p_phrase(p_sources)
        found.append(
            f"The sources disagree among themselves, which rejects exact sharing ({evidence})."
        )
    if not found and reading.test is None and p_mixture >= alpha:
        return [f"The target's features fit the assumption ({numbers.p_phrase(p_mixture)})."]
    if found or reading.test is None:
        return found
    if not (missed := reading.test.detectable(analysis.level)):
        return ["The sources do not move this estimate, so the test says nothing of them."]
    return [
        f"The test does not reject the assumption ({numbers.p_phrase(reading.p_value)}), though it "
        f"could miss a bias below {numbers.number(missed)}."
    ]
