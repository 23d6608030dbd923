"""Skewed, dated, coded and dense features, under a covariate shift that is exactly true.

python benchmarks/awkward.py [coverage] [dense] [speed] [--draws 200] [--rows 2000] [--only REGEX]
"""

import argparse
import re
import warnings
from collections.abc import Iterator
from typing import Any

import joblib
import numpy as np
import pandas as pd
from awkward_data import DENSE, REAL, SIMULATED, population
from timing import show, timed

import shiftwidgets as sw
from shiftwidgets.data.notes import Topic

Row = dict[str, Any]


def by_mean(source: pd.DataFrame, target: pd.DataFrame, **options: Any) -> Any:
    return sw.estimate_mean(source, target, outcome="y", missing=[], progress=False, **options)


def by_risk(source: pd.DataFrame, target: pd.DataFrame, **options: Any) -> Any:
    both = pd.concat([source.assign(site="source"), target.assign(site="target")])
    options |= {"outcome": "y", "missing": [], "shift": "covariate", "progress": False}
    return sw.estimate_risk(both, population="site", target="target", **options)


FUNCTIONS = {"estimate_mean": by_mean, "estimate_risk": by_risk}


def _draws(name: str, rows: int, draws: int, function: str, **options: Any) -> pd.DataFrame:
    warnings.simplefilter("ignore")
    people, found = population(name), []
    for seed in range(draws):
        tables = people.draw(rows, np.random.default_rng(seed))
        result = FUNCTIONS[function](*tables, n_jobs=1, **options)
        row = result.table().iloc[-1]
        doubts = any(note.kind == Topic.MISFIT for note in result.notes)
        covers = row.ci_low <= people.truth <= row.ci_high
        found.append((row.estimate - people.truth, row.ci_high - row.ci_low, covers, doubts))
    return pd.DataFrame(found, columns=["error", "width", "covers", "doubts"])


def coverage(name: str, rows: int, draws: int) -> Iterator[Row]:
    oracle = population(name).oracle_width(rows)
    for function in FUNCTIONS:
        found = _draws(name, rows, draws, function)
        yield {
            "population": name,
            "function": function,
            "coverage": found.covers.mean(),
            "or warns": (found.covers | found.doubts).mean(),
            "in doubt": found.doubts.mean(),
            "bias in SD": found.error.mean() / found.error.std(),
            "width over oracle": found.width.mean() / oracle,
        }


def _rivals() -> dict[str, Any]:
    from lightgbm import LGBMClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    ridge = make_pipeline(StandardScaler(), LogisticRegression(alpha=50, max_iter=300))
    return {"default": None, "ridge": ridge, "LightGBM": LGBMClassifier(verbose=-1, max_bin=31)}


def dense(name: str, rows: int, draws: int) -> Iterator[Row]:
    """The root mean squared error with each kind of learner."""
    for function in FUNCTIONS:
        row = {"population": name, "function": function}
        for label, learner in _rivals().items():
            # On hundreds of features LightGBM takes half a minute a draw.
            if label == "LightGBM" and not name.endswith(", 64"):
                continue
            roles = ["outcome_learner", "propensity_learner"][: 1 + (function == "estimate_risk")]
            found = _draws(name, rows, draws, function, **dict.fromkeys(roles, learner))
            row[label] = np.sqrt(np.mean(found.error**2))
        yield row


def speed(name: str, rows: int, draws: int) -> Iterator[Row]:
    """DoubleML's time with LightGBM, over that of each function."""
    from risk_speed import doubleml_mean

    source, target = population(name).draw(rows, np.random.default_rng(0))
    both = pd.concat(
        [source.assign(site="source"), target.assign(site="target")], ignore_index=True
    )
    theirs, _ = timed(lambda: doubleml_mean(both, list(target)), 3)
    ours = {key: timed(lambda f=f: f(source, target), 3)[0] for key, f in FUNCTIONS.items()}
    yield {"population": name, "seconds": theirs} | {k: theirs / t for k, t in ours.items()}


PARTS = {
    "coverage": (coverage, (*SIMULATED, *REAL)),
    "dense": (dense, DENSE),
    "speed": (speed, (*SIMULATED[3:], "topics, 768", "storms, by place")),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in options.parts:
        run, names = PARTS[part]
        job = joblib.delayed(lambda name, run=run: list(run(name, options.rows, options.draws)))
        chosen = (name for name in names if re.search(options.only, name))
        found = joblib.Parallel(1 if part == "speed" else -1)(map(job, chosen))
        show(part, (row for rows in found for row in rows))


if __name__ == "__main__":
    main()
