"""Summaries of a fit that hold no rows: overlap, weights, deviations and the calibration curve."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import special

from ...crossfit.quantity import Loss, Metric, outcome_mean, ratio_of, zero_missing
from ...data.errors import InputError, check_count
from ...inference.multiplicity import holm
from ..analysis import Analysis, Reading
from ..metrics.judged import Judged
from .curves import read_all

_WEIGHT_BINS = 24
# In median distances; for normal deviations, about 1.7 standard deviations.
_ODD = 2.5


def overlap_table(analyses: Mapping[str, Analysis]) -> pd.DataFrame:
    rows = []
    for name, analysis in analyses.items():
        for block in analysis.engine.overlaps:
            whole = block.whole
            sizes = whole.source_rows, whole.effective_n, block.largest_share
            rows.append((name, block.name, *sizes, whole.uncovered.share, bool(whole.caution)))
    columns = ["shift", "block", "source_rows", "effective_n", "largest_share", "uncovered", "poor"]
    return pd.DataFrame(rows, columns=columns)


def deviation_table(analysis: Analysis, metric: Metric) -> pd.DataFrame:
    """A source is odd if it lies further from the median than both noise and the others do."""
    sites, names, rows = analysis.readings[metric, None].sites, analysis.question.sample.names, []
    for each in sites.blocks if sites else ():
        found, block = each.sources, analysis.fit.layout.names[each.block]
        if len(found.sites) < 2:
            continue
        sizes = analysis.question.sample.counts(analysis.fit.layout.members[each.block])[
            found.sites
        ]
        errors = np.sqrt(found.variances)
        centre = np.quantile(found.means, 0.5, weights=1 / errors, method="inverted_cdf")
        distances = np.abs(found.means - centre)
        p_values = 2 * special.ndtr(-distances / np.hypot(errors, errors.min()).clip(1e-300))
        is_odd = (holm(p_values) < 1 - analysis.level) & (distances > _ODD * np.median(distances))
        parts = zip(
            found.sites,
            sizes,
            found.means - found.shares @ found.means,
            errors,
            is_odd,
            strict=True,
        )
        rows += [(names[site], block, *figures) for site, *figures in parts]
    return pd.DataFrame(rows, columns=["population", "block", "rows", "deviation", "se", "odd"])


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


def class_shares(analysis: Analysis) -> pd.DataFrame:
    outcome, sample = analysis.question.outcome, analysis.question.sample
    if outcome is None or outcome.kind == "continuous":
        raise InputError("Class shares need an outcome of classes.")
    events = [outcome] if outcome.kind == "binary" else outcome.each_class()
    weights = sample.sampling.weights * (analysis.question.has_outcome & ~sample.in_target)
    readings = read_all(analysis, [outcome_mean(each) for each in events])
    return pd.DataFrame(
        {"class": each.event, **reading.figures}
        | {"source": weights @ (each.values == 1) / (weights.sum() or np.nan)}
        for each, reading in zip(events, readings, strict=True)
    )


def calibration(analysis: Analysis, judged: Judged, bins: int, fewest_rows: int) -> pd.DataFrame:
    question = analysis.question
    outcome, scores = judged.outcome, judged.prediction.values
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
    base, rows = analysis.baseline if analysis.shares_rows else None, []
    readings = read_all(analysis, list(quantities.values()))
    for (place, quantity), reading in zip(quantities.items(), readings, strict=True):
        inside = places[known] == place
        predicted = np.average(scores[known][inside], weights=weights[inside])
        observed = reading.estimate, reading.se, reading.ci_low, reading.ci_high
        alone = base.read(quantity) if base else Reading(np.nan)
        own = alone.estimate, alone.ci_low, alone.ci_high
        rows.append(
            (judged.prediction.name, weights @ inside / weights.sum(), predicted, *observed, *own)
        )
    columns = ["model", "share", "predicted", "observed", "se", "ci_low", "ci_high"]
    return pd.DataFrame(rows, columns=[*columns, "own", "own_low", "own_high"])
