"""Where the variance comes from, and what more data would do to it."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ...crossfit.quantity import Metric
from ...data.arrays import FloatArray
from ...data.errors import InputError, listing
from ..analysis import Analysis

OPTIONS = ("target labels", "unlabelled target rows", "source rows")


def equivalent_rows(analysis: Analysis, metric: Metric) -> float:
    question = analysis.question
    labelled = float((question.labelled & question.sample.in_target).sum())
    reading = analysis.readings[metric, None]
    if not analysis.shares_rows:
        return labelled
    if analysis.baseline is not None:
        return labelled / (1 - reading.gain_over(analysis.baseline.readings[metric, None]))
    return float(gain_split(analysis, metric)["variance"].sum() / reading.se**2)


def gain_split(analysis: Analysis, metric: Metric) -> pd.DataFrame:
    """With features first, the parts of the variance that are due and not due to X."""
    fit = analysis.fit
    expansion = analysis.engine.expand(analysis.quantities[metric, None])
    steps = expansion.steps
    parts = list(zip(fit.shares, steps, strict=True))
    table = pd.DataFrame(
        {
            "block": fit.layout.names,
            "variance": fit.loss_variances(expansion.linear, steps),
            "remaining": [share**2 @ step**2 for share, step in parts],
        }
    )
    table.insert(2, "share", table["variance"] / table["variance"].sum())
    sizes = [fit.target_size * fit.own_share(block) or math.nan for block in range(len(parts))]
    table.insert(3, "target_only", table["variance"] / sizes)
    # The parts add up to the variances in the result's table, guards and allowances included.
    reading = analysis.readings[metric, None]
    is_own = np.array([block not in fit.shared_rows for block in range(len(parts))])
    exact = min((reading.exact or reading).se, reading.se) ** 2
    table["remaining"] = _adding_up_to(exact, table["remaining"])
    table.loc[~is_own, "remaining"] += (reading.se**2 - exact) / max(int((~is_own).sum()), 1)
    if analysis.baseline is not None:
        total = analysis.baseline.readings[metric, None].se ** 2
        own = table["remaining"].where(is_own, 0.0)
        if own.sum() < total and not is_own.all():
            own[~is_own] = _adding_up_to(total - own.sum(), table["target_only"][~is_own])
            table["target_only"] = own
        table["target_only"] = _adding_up_to(total, table["target_only"])
    table["gain"] = 1 - table["remaining"] / table["target_only"]
    return table


def _adding_up_to(total: float, parts: pd.Series) -> pd.Series:
    parts = parts if parts.sum() > 0 else parts.fillna(0) + 1
    return parts * (total / parts.sum())


def plan(
    analysis: Analysis, metric: Metric, added: Sequence[int] | Mapping[str, Sequence[int]] | None
) -> pd.DataFrame:
    """Block k adds the sum of a_k (L_k - L_{k-1})^2 / r_k over its rows, where r_k is the number
    of its rows for each unit of the target's distribution. New rows raise r_k."""
    fit, reading = analysis.fit, analysis.readings[metric, None]
    steps = analysis.engine.expand(analysis.quantities[metric, None]).steps
    target, layout = fit.in_target, fit.layout
    n_target = int(target.sum())
    n_sources = int((np.logical_or.reduce(layout.members) & ~target).sum())
    first_labelled = len(steps) - 1 if layout.outcome_block is None else layout.outcome_block
    blocks = []
    for block, (members, step) in enumerate(zip(layout.members, steps, strict=True)):
        mass = (fit.shares[block] * step**2)[members]
        if block:
            density = 1 / fit.weights[block][members].clip(1e-12)
        else:
            density = np.full(len(mass), fit.row_weights @ members / fit.target_size)
        from_sources = (density - fit.own_share(block)).clip(0) * (members & ~target).any()
        blocks.append((mass, density, from_sources))

    def variance(option: str, count: float) -> float:
        total = 0.0
        extra: FloatArray | float
        for block, (mass, density, from_sources) in enumerate(blocks):
            if option == "source rows":
                extra = from_sources * count / max(n_sources, 1)
            else:
                extra = (option == "target labels" or block < first_labelled) * count / n_target
            total += mass @ (1 / (density + extra))
        return total

    now = variance(OPTIONS[0], 0)
    # What a spread between sites adds, only the target's own labels can take away.
    spread = now * max((reading.se / reading.exact.se) ** 2 - 1, 0) if reading.exact else 0.0
    of_one_label = sum(fit.shares[block] @ steps[block] ** 2 for block in fit.shared_rows)

    def growth(option: str, count: float) -> float:
        labels = count if option == OPTIONS[0] and spread else 0
        left = spread / (1 + spread * labels / of_one_label) if labels else spread
        return math.sqrt((variance(option, count) + left) / (now + spread)) if now else math.nan

    width = reading.ci_high - reading.ci_low
    rows = [
        (option, count, width * growth(option, count))
        for option, counts in _amounts(added, n_target, n_sources).items()
        for count in counts
    ]
    return pd.DataFrame(rows, columns=["option", "added", "width"])


def _amounts(
    added: Sequence[int] | Mapping[str, Sequence[int]] | None, n_target: int, n_sources: int
) -> dict[str, list[int]]:
    if added is None:
        steps = np.geomspace(max(n_target / 10, 1), max(20 * n_target, 2 * n_sources), 16)
        added = [0, *np.unique([int(float(f"{step:.2g}")) for step in steps])]
    by_option = added if isinstance(added, Mapping) else dict.fromkeys(OPTIONS, added)
    amounts = {key: np.atleast_1d(counts).astype(int).tolist() for key, counts in by_option.items()}
    if not set(amounts) <= set(OPTIONS) or any(n < 0 for ns in amounts.values() for n in ns):
        raise InputError(f"added must be counts of rows, or a dict of them for {listing(OPTIONS)}.")
    return amounts
