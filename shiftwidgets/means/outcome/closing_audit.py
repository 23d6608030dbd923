"""The closing audit: a linear correction whose covariance carries the source's noise to a target.

With basis b(x), the correction is slope(x) b(x)'theta. Its mean over a target is bbar'theta, with
variance bbar' V bbar, so an interval needs V and no source row.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...data.arrays import FloatArray, IntArray, chunks
from ...data.columns import Column, take
from ...data.design import Design
from ...inference.estimate import Estimate
from ...inference.variance import Sampling
from ...learning.glm.flexible import layer_width
from ...learning.glm.model import Model
from ...learning.glm.ridge import inverse
from ...learning.glm.term_values import TermValues, gram
from ...learning.sample import Sample
from .leverage import capped_weights
from .tables import (
    Leftover,
    LevelTable,
    ResidualCheck,
    pooled_levels,
    residual_checks,
    slope_of,
)
from .terms import Terms

# Prior variances, in squared logits or outcome variances. The first hardly shrinks: it only
# keeps the interval finite in a direction that the source does not explore.
_WEAK = 1.0
_UNEXPLORED = 0.1
_DOUBT_GRID = np.geomspace(3e-6, 3e-2, 9)
_ROWS_PER_TERM_FOR_LEVERAGE = 100
_FEW_CLUSTERS = 50
_MOST_JUMP = 3.0


@dataclass(frozen=True, eq=False)
class ClosingAudit:
    """`noise` is the residual variance of one row for each unit of slope.

    `most_jump` caps how many effective rows one more event may count for.
    """

    terms: Terms
    coef: FloatArray
    covariance: FloatArray
    tables: tuple[LevelTable, ...]
    noise: float
    df: float
    most_jump: float = _MOST_JUMP
    terms_used: float = 0.0
    checks: tuple[ResidualCheck, ...] = ()

    def correction(self, columns: Sequence[Column], rows: slice, design: TermValues) -> FloatArray:
        """On the scale of the link; multiply by the slope."""
        total = self.coef @ design
        for table, slots in zip(self.tables, self.terms.basis.slots(columns, rows), strict=True):
            total += table.effects[slots]
        return total


def fit_closing_audit(
    sample: Sample, model: Model, terms: Terms, prediction: FloatArray
) -> tuple[ClosingAudit, FloatArray]:
    """Audit `prediction`, which must not have memorised the sample; also the residuals left.

    The `terms` are those of `model`, which need not have had the sample's weights. On a large
    sample, single rows' leverage is checked only if it is publishable.
    """
    columns, weights, count = sample.columns, sample.weights, len(sample.y)
    slope, residual = slope_of(prediction, sample.binary), sample.y - prediction
    unit = 1.0 if sample.binary else float(sample.y[sample.order].var())
    noise = 1.0 if sample.binary else max(weights @ residual**2 / weights.sum(), 1e-12 * unit)
    # Patches follow the rows, so none of them rests on a stray one.
    risky_terms = terms.width - 0.85 * layer_width(terms.layers)
    parts, is_large = chunks(count, terms.width), count >= _ROWS_PER_TERM_FOR_LEVERAGE * risky_terms
    hessian, gradient = _sums(terms, columns, weights * slope, weights * residual)
    precision, unexplored = _prior(hessian / noise, gradient / noise, terms.fitted_width, unit)
    if sample.publishable or not is_large:
        information = hessian + np.diag(noise * precision)
        weights, leverage = capped_weights(sample, terms, slope, information)
    if len(capped := np.flatnonzero(weights < sample.weights)):
        lost = (sample.weights - weights)[capped]
        less = _sums(terms, take(columns, capped), lost * slope[capped], lost * residual[capped])
        hessian, gradient = hessian - less[0], gradient - less[1]
        precision, unexplored = _prior(hessian / noise, gradient / noise, terms.fitted_width, unit)
    curvature, bread = weights * slope, inverse(hessian + np.diag(noise * precision))
    used = float(np.sum(bread * hessian))
    leverage = np.full(count, used / count) if is_large else leverage
    coef = bread @ gradient
    meat: FloatArray = np.zeros_like(hessian)
    totals = _unit_totals(sample, terms.width)
    has_few_clusters = sample.clusters is not None and _units(sample).max() < _FEW_CLUSTERS
    leverage = 0 * leverage if has_few_clusters else leverage
    basis, slots = terms.basis, terms.basis.slots(columns, slice(None))
    by_level = [np.zeros((basis.table_size(columns, at), terms.width)) for at in basis.tabled]
    for rows in parts:
        design = terms.design(columns, rows)
        for sums, places in zip(by_level, slots, strict=True):
            sums += design.by_level(places[rows], len(sums), curvature[rows])
        residual[rows] -= slope[rows] * (coef @ design)
        adjusted = residual[rows] / np.sqrt(1 - np.minimum(leverage[rows], 0.9))
        if totals is not None:
            np.add.at(totals, _units(sample)[rows], (design.whole() * (weights[rows] * adjusted)).T)
        else:
            # A handful of rows may hold no event; the model's variance then speaks for them.
            squares = (adjusted**2 + slope[rows]) / 2 if sample.binary else adjusted**2
            meat += design.gram(weights[rows] ** 2 * squares)
    df = max(weights.sum() - used, 1.0)
    if totals is not None:
        spent = 0.0
        if has_few_clusters:
            totals, spent = _jackknifed(sample, terms, totals, curvature, bread)
        meat, df = _design_meat(sample, totals)
        df = max(df - spent, 1.0)
    covariance = bread @ (meat + np.diag(noise**2 * precision)) @ bread
    # With hardly more rows than terms, most directions are unexplored only by chance.
    covariance += unexplored * (count > 3 * terms.width)
    covariance = (covariance + covariance.T) / 2
    left, tables = Leftover(sample.weights, residual, slope, noise, bread), []
    parts_of_tables = (
        basis.tabled,
        slots,
        by_level,
        terms.spreads,
        pooled_levels(sample, model, noise, unit),
    )
    for at, places, sums, spread, pool in zip(*parts_of_tables, strict=True):
        # A number may be no code at all, so only the data give it a spread.
        least = unit * (_WEAK / 4 if at >= 0 else 1e-8)
        tables.append(left.table(places, sums, spread, least, pool))
        residual -= slope * tables[-1].effects[places]
    checks = residual_checks(sample, basis, residual, slope)
    audit = ClosingAudit(
        terms,
        coef,
        covariance,
        tuple(tables),
        float(noise),
        float(df),
        terms_used=used,
        checks=checks,
    )
    return audit, residual


def _sums(
    terms: Terms, columns: Sequence[Column], curvature: FloatArray, score: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The Hessian and the gradient."""
    hessian, gradient = np.zeros((terms.width, terms.width)), np.zeros(terms.width)
    for rows in chunks(len(score), terms.width):
        design = terms.design(columns, rows)
        hessian += design.gram(curvature[rows])
        gradient += design @ score[rows]
    return hessian, gradient


def _prior(
    information: FloatArray, score: FloatArray, fitted: int, unit: float
) -> tuple[FloatArray, FloatArray]:
    """Each term's prior precision, and the covariance of what the source cannot show at all.

    The doubtful terms share one variance: its mean given the marginal likelihood. That says
    nothing of a combination of features that no source row has, whose effect may be large.
    """
    precision = np.full(len(score), 1 / (_WEAK * unit))
    precision[0] *= 1e-2
    if fitted == len(score):
        return precision, np.zeros_like(information)
    cross = information[fitted:, :fitted]
    absorbed = cross @ inverse(information[:fitted, :fitted] + np.diag(precision[:fitted]))
    sizes, axes = np.linalg.eigh(information[fitted:, fitted:] - absorbed @ cross.T)
    pulls = axes.T @ (score[fitted:] - absorbed @ score[:fitted])
    doubts = unit * _DOUBT_GRID[:, None]
    growth = 1 + doubts * sizes.clip(0)
    evidence = (doubts * pulls**2 / growth - np.log(growth)).sum(axis=1) / 2
    precision[fitted:] = 1 / np.average(doubts[:, 0], weights=np.exp(evidence - evidence.max()))
    directions = np.hstack([-axes.T @ absorbed, axes.T])
    # What the data say of each direction, apart from the penalty's own part in `sizes`.
    seen = np.einsum("ij,ij->i", directions @ information, directions) * unit
    return precision, gram(directions.T, _UNEXPLORED * unit * np.exp(-seen.clip(0)))


def _units(sample: Sample) -> IntArray:
    by_row = sample.clusters is None or sample.design.replications
    return np.arange(len(sample.y)) if by_row else sample.clusters  # type: ignore[return-value]


def _unit_totals(sample: Sample, width: int) -> FloatArray | None:
    if sample.design.is_plain:
        return None
    return np.zeros((_units(sample).max() + 1, width))


def _jackknifed(
    sample: Sample, terms: Terms, totals: FloatArray, curvature: FloatArray, bread: FloatArray
) -> tuple[FloatArray, float]:
    """Each cluster's score t, had it been left out: (I - H B)^-1 t, with H its own information.

    A fit follows each of a few clusters, above all along features that differ between them, and
    so hides their spread. The factor (G - 1) / G leaves the variance of a plain mean as it was.
    Also the degrees of freedom spent on such features: the clusters' means' leverages, less one.
    """
    left_out, count, spent = np.empty_like(totals), len(totals), -1.0
    for cluster, total in enumerate(totals):
        rows = np.flatnonzero(sample.clusters == cluster)
        columns, weights = take(sample.columns, rows), curvature[rows]
        parts = chunks(len(rows), terms.width)
        own: Any = sum(terms.design(columns, part).gram(weights[part]) for part in parts)
        left_out[cluster] = np.linalg.solve(np.eye(terms.width) - own @ bread, total)
        spent += own[0] @ bread @ own[0] / (own[0, 0] or 1)
    return left_out * (count - 1) / count, max(spent, 0.0)


def _design_meat(sample: Sample, totals: FloatArray) -> tuple[FloatArray, float]:
    """The covariance of the score under the survey design, and its degrees of freedom."""
    units = _units(sample)
    mass = np.bincount(units, sample.weights).astype(float)
    design, first = sample.design, np.unique(units, return_index=True)[1]
    strata = None if design.strata is None else design.strata[first]
    sampled = None if design.sampled is None else design.sampled[first]
    sampling = Sampling(mass, mass > 0, Design(None, strata, sampled, design.replications))
    scores = [Estimate(0.0, column) for column in totals.T]
    return sampling.covariance(scores), sampling.uncertainty(scores[0]).df
