"""How alike a source and a target are, before and after weighting."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from ...data.arrays import FloatArray
from ...data.schema import Field
from ...learning.glm.basis import Basis
from .constraints import Constraint
from .propensity import Pair, Propensity

_SCORE_BINS = 24


def balance_table(
    basis: Basis,
    fields: Sequence[Field],
    pair: Pair,
    source_squares: FloatArray,
    weights: Mapping[str, FloatArray],
) -> pd.DataFrame:
    """Each term's mean on both sides, for no weighting and for each method's weights."""
    terms = [(fields[at].name, "") for at in basis.numeric]
    for at, level in basis.indicators.tolist():
        terms.append((fields[at].name, (*(fields[at].levels or ()), "(missing)")[level]))
    centre = np.append(basis.centre, basis.share)
    scale = np.append(basis.scale, np.full(len(basis.share), 0.5))
    target = pair.target.sum(pair.target_weights)[1:] / pair.target_weights.sum()
    means = {
        method: pair.source.sum(values)[1:] / values.sum()
        for method, values in {"unweighted": pair.source_weights, **weights}.items()
        if values.any()
    }
    spread = np.sqrt((source_squares[1:] - means["unweighted"] ** 2).clip(1e-12))
    in_units = {method: centre + scale * mean for method, mean in means.items()}
    return _table(terms, in_units, centre + scale * target, scale * spread)


def margin_balance(
    constraints: Sequence[Constraint], base: FloatArray, weights: Mapping[str, FloatArray]
) -> pd.DataFrame:
    """The same for each share and mean that was published."""
    terms = [
        (c.name, c.label(at) if c.label else "") for c in constraints for at in range(len(c.goal))
    ]
    means = {
        method: [each.means(values) for each in constraints]
        for method, values in {"unweighted": base, **weights}.items()
    }
    variances = [
        mean * (1 - mean) if c.label else replace(c, values=(c.values - mean) ** 2).means(base)
        for c, mean in zip(constraints, means["unweighted"], strict=True)
    ]
    return _table(
        terms,
        {method: np.concatenate(parts) for method, parts in means.items()},
        np.concatenate([each.goal for each in constraints]),
        np.sqrt(np.concatenate(variances).clip(1e-12)),
    )


def _table(
    terms: Sequence[tuple[Any, str]],
    means: Mapping[str, FloatArray],
    target: FloatArray,
    spread: FloatArray,
) -> pd.DataFrame:
    source = np.array(list(means.values()))
    return pd.DataFrame(
        {
            "method": np.repeat(list(means), len(terms)),
            "feature": [name for name, _ in terms] * len(means),
            "level": [level for _, level in terms] * len(means),
            "source_mean": source.ravel(),
            "target_mean": np.tile(target, len(means)),
            "difference": ((source - target) / spread).ravel(),
        }
    )


def overlap_table(propensity: Propensity) -> pd.DataFrame:
    """Each side's share in bins of the score, which is rescaled to samples of equal size."""
    pair = propensity.pair
    offset = np.log(pair.source_weights.sum() / pair.target_weights.sum())
    edges = np.linspace(0, 1, _SCORE_BINS + 1)
    shares = [
        np.histogram(expit(link - offset), _SCORE_BINS, (0, 1), weights=weights)[0] / weights.sum()
        for link, weights in (
            (propensity.source_link, pair.source_weights),
            (propensity.target_link, pair.target_weights),
        )
    ]
    return pd.DataFrame(
        {
            "sample": np.repeat(["source", "target"], _SCORE_BINS),
            "low": np.tile(edges[:-1], 2),
            "high": np.tile(edges[1:], 2),
            "share": np.concatenate(shares),
        }
    )
