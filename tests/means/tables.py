"""Simulated tables with a known mean outcome."""

import numpy as np
import pandas as pd
from scipy.special import expit

FEATURES = ["age", "sex", "place"]
STUDY = {"outcome": "died", "features": FEATURES}


def risk(table):
    male, rural = table.sex == "male", table.place == "rural"
    return expit((table.age - 55) / 12 + 0.5 * male - 0.4 * rural - 0.6)


def people(rows, older=0.0, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.normal(50 + older, 10, rows),
            "sex": rng.choice(["female", "male"], rows),
            "place": rng.choice(["rural", "town", "urban"], rows),
            "weight": rng.uniform(50, 150, rows),
        }
    )
    return table.assign(died=(rng.random(rows) < risk(table)).astype(int))


def true_mean(older, **group):
    return risk(people(200_000, older, seed=99).assign(**group)).mean()


def figures(result):
    return result.table()[["estimate", "se", "ci_low", "ci_high", "effective_n"]].to_numpy(float)
