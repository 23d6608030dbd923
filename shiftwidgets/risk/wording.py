"""A result in plain words."""

import math

from ..crossfit.quantity import Metric
from ..data import numbers
from .analysis import Analysis, describe
from .followup.planning import equivalent_rows


def summary_of(analysis: Analysis, metric: Metric) -> str:
    reading, question = analysis.readings[metric, None], analysis.question
    what = describe((metric, None))
    if not metric.model and question.outcome is not None and question.stored_loss is None:
        what += f" of {question.outcome.name}"
    target = question.sample.target_name
    if math.isnan(reading.estimate):
        return f"In {target}, the {what} cannot be estimated from these rows."
    opening = "If the assumption is true" if analysis.shares_rows else "From its own rows alone"
    limits = reading.ci_low, reading.ci_high
    value = numbers.with_interval(reading.estimate, *limits, analysis.level)
    text = f"{opening}, the {what} in {target} is {value}"
    if reading.test is None:
        return f"{text}."
    rows = equivalent_rows(analysis, metric)
    text += f", as precise as {rows:,.0f} labelled target rows." if math.isfinite(rows) else "."
    p_value = reading.test.p_value
    evidence = numbers.p_phrase(p_value)
    if p_value < 1 - analysis.level:
        return f"{text} But the test rejects the assumption ({evidence})."
    missed = reading.test.detectable(analysis.level)
    if not missed:
        return f"{text} The sources do not move this estimate, so the test says nothing of them."
    return (
        f"{text} The test does not reject the assumption ({evidence}), though it could miss a "
        f"bias below {numbers.number(missed)}."
    )
