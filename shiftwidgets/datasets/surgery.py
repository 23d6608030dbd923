"""A simulated validation of a prognostic model, with censoring and a competing event."""

import numpy as np
import pandas as pd

TARGET, HORIZON = "validation", 5.0
# Mean age, and the mean of the log tumour size.
_SITES = {TARGET: (62.0, 3.15), "development": (56.0, 3.0)}


def draw(site: str, n: int, rng: np.random.Generator) -> pd.DataFrame:
    """With `by_horizon`, which says what would have been seen with no censoring."""
    mean_age, log_size = _SITES[site]
    age = rng.normal(mean_age, 10, n).clip(25, 90).round()
    size = np.exp(rng.normal(log_size, 0.45, n)).round()
    nodes = rng.poisson(rng.gamma(0.8, size / 10))
    grade = np.where(rng.random(n) < 0.45, "high", "low")
    signal = 0.5 * np.log(size / 22) + 0.55 * np.log1p(nodes) + 0.45 * (grade == "high") - 0.7
    recurs = rng.exponential(1 / (0.085 * np.exp(signal)))
    dies = rng.exponential(1 / (0.015 * np.exp((age - 60) / 12)))
    # Patients with few nodes are lost sooner, and the study ends after eight years.
    leaves = np.minimum(rng.exponential(1 / (0.13 * np.exp(-0.6 * np.log1p(nodes)))), 8)
    times = np.array([leaves, recurs, dies])
    return pd.DataFrame(
        {
            "cohort": site,
            "age": age.astype(int),
            "size": size.astype(int),
            "nodes": nodes,
            "grade": grade,
            "risk": -np.expm1(-0.3 * np.exp(1.35 * signal)).round(4),
            "stage_risk": np.select([nodes > 3, nodes > 0], [0.55, 0.33], 0.2),
            "years": times.min(axis=0).round(3),
            "status": np.array(["censored", "recurrence", "death"])[times.argmin(axis=0)],
            "by_horizon": 1.0 * (recurs <= np.minimum(dies, HORIZON)),
        }
    )


def recurrence(n_target: int = 400, random_state: int = 0) -> pd.DataFrame:
    """Simulated patients after surgery, in a "validation" and a "development" cohort of 3,000.

    `status` says how each follow-up ended, after `years`. `risk` and `stage_risk` are two fixed
    models of recurrence within five years; the first is too extreme, and too low on average. The
    cohorts differ only in their patients, so covariate shift is true.

    Examples
    --------
    >>> sorted(recurrence()["status"].unique())
    ['censored', 'death', 'recurrence']
    """
    rng = np.random.default_rng([2, random_state])
    cohorts = [draw(site, n, rng) for site, n in ((TARGET, n_target), ("development", 3000))]
    return pd.concat(cohorts, ignore_index=True).drop(columns="by_horizon")
