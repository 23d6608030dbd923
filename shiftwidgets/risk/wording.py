"""A result in plain words."""

import math

from .analysis import Analysis, describe
from .planning import equivalent_rows
from .quantity import Metric


def summary_of(analysis: Analysis, metric: Metric) -> str:
    reading, question = analysis.readings[metric, None], analysis.question
    what = describe((metric, None))
    if not metric.model and question.outcome is not None and question.stored_loss is None:
        what += f" of {question.outcome.name}"
    target = question.sample.target_name
    if math.isnan(reading.estimate):
        return f"In {target}, the {what} cannot be estimated from these rows."
    digits = min(max(1 - math.floor(math.log10(reading.se)), 0), 10) if reading.se > 0 else 3
    value, low, high = (
        f"{x:,.{digits}f}" for x in (reading.estimate, reading.ci_low, reading.ci_high)
    )
    opening = "If the assumption is true" if analysis.shares_rows else "From its own rows alone"
    interval = f"{analysis.level * 100:g}% interval {low} to {high}"
    text = f"{opening}, the {what} in {target} is {value}"
    text += "" if math.isnan(reading.ci_high - reading.ci_low) else f" ({interval})"
    if reading.test is None:
        return f"{text}."
    rows = equivalent_rows(analysis, metric)
    text += f", as precise as {rows:,.0f} labelled target rows." if math.isfinite(rows) else "."
    p_value = reading.test.p_value
    evidence = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"
    if p_value < 1 - analysis.level:
        return f"{text} But the test rejects the assumption ({evidence})."
    missed = reading.test.detectable(analysis.level)
    if not missed:
        return f"{text} The sources do not move this estimate, so the test says nothing of them."
    return (
        f"{text} The test does not reject the assumption ({evidence}), though it could miss a "
        f"bias below {missed:,.{digits}f}."
    )
