"""Simulated tables, and a short way to estimate on them."""

import numpy as np
import pandas as pd
from scipy.special import expit

import shiftwidgets as sw

FEATURES = ["age", "dose", "smoker", "area"]


def clinic(n_target=120, n_source=500, seed=0, drift=0.4):
    """Covariate shift is true between "town" and the sources "city" and "farm"."""
    rng = np.random.default_rng(seed)
    site = np.repeat(["town", "city", "farm"], [n_target, n_source, n_source])
    n = len(site)
    age = (rng.normal(size=n) + drift * (site == "city")).round(2)
    dose = rng.gamma(2, size=n).round(1)
    smoker = (rng.random(n) < 0.3).astype(int)
    area = rng.choice(["east", "north", "west"], n)
    signal = age + 0.3 * dose + smoker - 0.5 * (area == "west") - 1.2
    return pd.DataFrame(
        {
            "site": site,
            "age": age,
            "dose": dose,
            "smoker": smoker,
            "area": area,
            "score": expit(0.8 * age + smoker - 0.7).round(3),
            "old": expit(0.3 * dose - 1).round(3),
            "sick": (rng.random(n) < expit(signal)).astype(int),
            "cost": (signal + rng.normal(size=n)).round(3),
        }
    )


def fit(data, **arguments):
    defaults = {
        "population": "site",
        "target": "town",
        "outcome": "sick",
        "features": FEATURES,
        "model": "score",
        "shift": "covariate",
        "progress": False,
    }
    return sw.estimate_risk(data, **defaults | arguments)


def figures(result):
    return result.table()[["estimate", "se", "ci_low", "ci_high"]].to_numpy()


def assert_same(first, second, tolerance=1e-9):
    np.testing.assert_allclose(figures(first), figures(second), rtol=tolerance)


def town(data):
    return data[data["site"] == "town"]
