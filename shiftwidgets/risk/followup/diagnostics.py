"""Summaries of a fit that hold no rows: overlap, weights and the calibration curve."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ...crossfit.quantity import Loss, outcome_mean, ratio_of, zero_missing
from ...data.errors import InputError, check_count
from ..analysis import Analysis

_WEIGHT_BINS = 24


def overlap_table(analyses: Mapping[str, Analysis]) -> pd.DataFrame:
    rows = []
    for name, analysis in analyses.items():
        for block in analysis.engine.overlaps:
            whole = block.whole
            sizes = whole.source_rows, whole.effective_n, block.largest_share
            rows.append((name, block.name, *sizes, whole.uncovered.share, bool(whole.caution)))
    columns = ["shift", "block", "source_rows", "effective_n", "largest_share", "uncovered", "poor"]
    return pd.DataFrame(rows, columns=columns)


def weight_bins(analysis: Analysis) -> pd.DataFrame:
    """Bins are equal on the logarithmic scale."""
    fit, rows = analysis.fit, []
    for overlap in analysis.engine.overlaps:
        target = fit.in_target
        sources = fit.layout.members[overlap.block] & ~target
        logs = np.log10(fit.mean_weight(overlap.block).clip(1e-6))
        low, high = np.quantile(logs[target | sources], [0.001, 1])
        edges = np.linspace(low - 0.01, high + 0.01, _WEIGHT_BINS + 1)
        for side, mask in (("target", target), ("sources", sources)):
            mass = np.histogram(logs[mask].clip(low), edges, weights=fit.row_weights[mask])[0]
            rows += [
                (overlap.name, side, 10 ** edges[at], 10 ** edges[at + 1], part / mass.sum())
                for at, part in enumerate(mass)
                if mask.any()
            ]
    return pd.DataFrame(rows, columns=["block", "side", "low", "high", "share"])


def calibration(analysis: Analysis, model: str | None, bins: int, fewest_rows: int) -> pd.DataFrame:
    question = analysis.question
    outcome = question.outcome
    scored = [p for p in question.predictions if p.kind == "value" and model in (None, p.name)]
    if not scored or outcome is None:
        raise InputError("A calibration curve needs a model that predicts a number or probability.")
    scores = scored[0].values
    # Bins hold equal shares of the target; its scores alone say where, without its outcomes.
    known = analysis.fit.in_target & ~np.isnan(scores)
    shares = np.arange(1, check_count("bins", bins, 1, 50)) / bins
    weights = analysis.fit.row_weights[known]
    cuts = np.quantile(scores[known], shares, weights=weights, method="inverted_cdf")
    # Where many rows tie at the top score, a cut just below it keeps them apart from the rest.
    highest = scores[known].max()
    cuts = np.where(cuts < highest, cuts, np.nextafter(highest, -np.inf))
    places = np.searchsorted(np.unique(cuts), scores)
    mean = outcome_mean(outcome)
    quantities = {}
    for place in np.unique(places[known]):
        inside = ((places == place) & ~np.isnan(scores)).astype(float)
        own = inside @ (analysis.fit.in_target & question.labelled)
        if 0 < own < fewest_rows or inside @ question.labelled < fewest_rows:
            continue
        if outcome.kind == "binary":
            part = Loss.of_event(outcome.values, 0 * inside, inside)
            whole = Loss.of_event(outcome.values, inside, inside)
        else:
            part, whole = Loss(inside * zero_missing(outcome.values)), Loss(inside)
        quantities[place] = ratio_of(part, whole, mean.bounds)
    if not quantities:
        raise InputError(f"Every bin has fewer than {fewest_rows} labelled rows, and is withheld.")
    fit = analysis.fit
    fit.fit([term for quantity in quantities.values() for term in fit.terms(quantity)])
    rows = []
    for place, quantity in quantities.items():
        reading, inside = analysis.read(quantity, test=False), places[known] == place
        predicted = np.average(scores[known][inside], weights=weights[inside])
        observed = reading.estimate, reading.se, reading.ci_low, reading.ci_high
        rows.append((scored[0].name, weights @ inside / weights.sum(), predicted, *observed))
    columns = ["model", "share", "predicted", "observed", "se", "ci_low", "ci_high"]
    return pd.DataFrame(rows, columns=columns)
