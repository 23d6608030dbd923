"""A simulated HIV cohort in three blocks, with a known truth."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

from ..risk.shift import Shift

TARGET = "peri-urban"
# Mean age, share of women, mean partners, and how far the lab marker lies from the target's.
_SITES = {
    TARGET: (29.0, 0.62, 1.3, 0.0),
    "registry": (29.0, 0.62, 1.3, 0.0),
    "urban": (27.0, 0.52, 1.6, 0.0),
    "rural": (33.0, 0.66, 1.0, 0.5),
}


def _draw(site: str, n: int, rng: np.random.Generator) -> pd.DataFrame:
    mean_age, women, mean_partners, lab_shift = _SITES[site]
    age = (15 + rng.gamma(3, (mean_age - 15) / 3, n)).round()
    female = rng.random(n) < women
    partners = rng.poisson(mean_partners, n)
    young = np.exp(-(((age - 25) / 9) ** 2))
    marker = (0.25 * partners + 0.5 * young + lab_shift + rng.normal(0, 0.8, n)).round(2)
    log_odds = -3.3 + 1.1 * young * female + 0.35 * partners + 0.9 * marker
    risk = expit(log_odds)
    return pd.DataFrame(
        {
            "site": site,
            "age": age.astype(int),
            "sex": np.where(female, "female", "male"),
            "partners": partners,
            "marker": marker,
            "score": expit(-2.7 + 0.4 * female + 0.35 * partners + 0.8 * marker).round(4),
            "old_score": expit(-1.2 - 0.03 * (age - 30) + 0.2 * partners).round(4),
            "hiv": (rng.random(n) < risk).astype(float),
        }
    )


def cohort(n_target: int = 50, random_state: int = 0) -> pd.DataFrame:
    """Simulated people in four sites; `cohort_shift` is the true grid.

    "peri-urban" is the target, with `n_target` labelled rows. "registry" holds 1,400 more people
    of the same population, with baseline data only. "urban" (3,000) and "rural" (2,000) differ at
    baseline, and "rural" also in the lab `marker`. `score` and `old_score` are two fixed models
    of `hiv`.

    Examples
    --------
    >>> cohort()["site"].value_counts().to_dict()
    {'urban': 3000, 'rural': 2000, 'registry': 1400, 'peri-urban': 50}
    """
    rng = np.random.default_rng([1, random_state])
    sizes = {TARGET: n_target, "registry": 1400, "urban": 3000, "rural": 2000}
    data = pd.concat([_draw(site, n, rng) for site, n in sizes.items()], ignore_index=True)
    data.loc[data["site"] == "registry", ["marker", "score", "old_score", "hiv"]] = np.nan
    return data


def cohort_shift() -> Shift:
    """The grid that is true of `cohort`.

    >>> cohort_shift().shared["lab"]
    ('urban',)
    """
    return Shift(
        blocks={"baseline": ["age", "sex", "partners"], "lab": ["marker"], "outcome": ["hiv"]},
        shared={"baseline": ["registry"], "lab": ["urban"], "outcome": ["rural", "urban"]},
        name="three blocks",
    )


@cache
def _truth() -> tuple[tuple[str, float], ...]:
    people = _draw(TARGET, 1_000_000, np.random.default_rng(0))
    y, score = people["hiv"], people["score"]
    values = {"mean": y, "brier": (y - score) ** 2, "error": (score >= 0.5) != y}
    return tuple((name, float(each.mean())) for name, each in values.items())


def cohort_truth() -> dict[str, float]:
    """The target's prevalence ("mean"), and the "brier" and "error" of `score`, to about 0.0004.

    >>> list(cohort_truth())
    ['mean', 'brier', 'error']
    """
    return dict(_truth())
