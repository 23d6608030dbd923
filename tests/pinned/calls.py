"""Seeded calls whose results are pinned in results.json.

A change that is meant to move them renews the file: python -m tests.pinned.calls
"""

import json
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import shiftwidgets as sw

from ..means.tables import STUDY, people
from ..risk.tables import clinic, fit

RESULTS = Path(__file__).with_name("results.json")
FIGURES = ["estimate", "se", "ci_low", "ci_high", "p_value", "effective_n", "width", "sigmas"]
DESIGN = {"weights": "w", "cluster": "ward", "strata": "layer"}


def surveyed(table):
    rows = np.arange(len(table))
    return table.assign(w=1 + rows % 7, ward=rows // 4, layer=rows // 40 % 3)


def risk(data=None, **arguments):
    return fit(clinic() if data is None else data, **arguments)


def unlabelled(drift=0.4):
    data = clinic()
    data.loc[data["site"] == "town", ["sick", "cost"]] = np.nan
    data.loc[data["site"] == "town", "age"] += drift
    return data


def partly_labelled():
    data = clinic()
    return data.assign(sick=data["sick"].mask(data.index % 3 == 0))


def cohort():
    study = {"population": "site", "target": "peri-urban", "outcome": "hiv", "model": "score"}
    return sw.estimate_risk(sw.datasets.cohort(), **study, shift=sw.datasets.cohort_shift())


def demo():
    data, arguments = sw.datasets.demo()
    return sw.estimate_risk(data, **arguments)


def mean(rows=1500, older=6, target_rows=600, **arguments):
    source, target = surveyed(people(rows)), surveyed(people(target_rows, older, 1))
    source["cost"] = np.exp(source.age / 25 + np.random.default_rng(2).normal(size=rows) / 2)
    defaults = {**STUDY, "method": "all", "target_weights": "weight"}
    return sw.estimate_mean(source, target, **defaults | arguments).table()


def adapter():
    fitted = sw.Adapter().fit(surveyed(people(1500)), **STUDY, **DESIGN, by="sex")
    return fitted.estimate(surveyed(people(600, 6, 1)), **DESIGN, by="sex").table()


def boosted(estimator, outcome):
    data = clinic(n_source=1500)
    inputs = data[["age", "dose", "smoker", "area", "old"]]
    model = estimator(score_column="old").fit(inputs, data[outcome])
    return pd.DataFrame({"estimate": model.train_prediction_[:20]})


def table_of(call, **arguments):
    return lambda: call(**arguments).table()


def two_models():
    return risk(model=["score", "old"], loss=["brier", "auc"])


CALLS = {
    "covariate": table_of(risk, loss=["brier", "log_loss", "error", "mean"]),
    "exact sharing": table_of(risk, loss=["brier", "log_loss", "error", "mean"], spread=0),
    "stated spread": table_of(risk, spread=0.02),
    "each target": table_of(risk, target="each"),
    "backtest": lambda: risk().backtest(),
    "label": table_of(risk, shift="label"),
    "feature concept": table_of(risk, shift="feature_concept"),
    "label concept": table_of(risk, shift="label_concept"),
    "ranks and ratios": table_of(risk, loss=["auc", "f1", "recall", "precision"]),
    "squared error": table_of(risk, outcome="cost", loss=["squared_error", "absolute_error"]),
    "median": table_of(risk, outcome="cost", model=None, loss=sw.quantile(0.5)),
    "groups": table_of(risk, by="area"),
    "repeats": table_of(risk, repeats=3),
    "small target": lambda: risk(clinic(n_target=15)).table(),
    "large table": lambda: risk(clinic(2000, 14_000)).table(),
    "survey design": lambda: risk(surveyed(clinic()), **DESIGN).table(),
    "some labels": lambda: risk(partly_labelled()).table(),
    "no labels": lambda: risk(unlabelled(), loss=["brier", "auc"]).table(),
    "poor overlap": lambda: risk(unlabelled(2.5), outcome="cost", model=None).table(),
    "three blocks": table_of(cohort),
    "demo": table_of(demo),
    "compare": lambda: two_models().compare("score", "old"),
    "leaderboard": lambda: two_models().leaderboard(),
    "calibration": lambda: risk().calibration().rename(columns={"observed": "estimate"}),
    "cell tests": lambda: risk().cell_tests(),
    "plan": lambda: risk().plan([0, 200]),
    "means": mean,
    "means by group": partial(mean, by="sex"),
    "means of a skewed outcome": partial(mean, outcome="cost"),
    "means of a small target": partial(mean, target_rows=25),
    "means with poor overlap": partial(mean, older=22),
    "means of surveys": partial(mean, source_weights="w", cluster="ward", strata="layer"),
    "means of sites": partial(mean, sites="layer"),
    "means of a large source": partial(mean, rows=8000, method="mcboost"),
    "adapter": adapter,
    "classifier": partial(boosted, sw.MCBoostClassifier, "sick"),
    "regressor": partial(boosted, sw.MCBoostRegressor, "cost"),
    "audit": lambda: sw.audit(clinic(), outcome="sick", score="old", features="age").table()[:5],
    "simulation": lambda: sw.simulate("covariate_B", replicates=2).draws(),
}


def figures_of(name):
    table = CALLS[name]()
    return {column: table[column].astype(float).tolist() for column in FIGURES if column in table}


if __name__ == "__main__":
    warnings.simplefilter("ignore", sw.ShiftWarning)
    lines = []
    for name in CALLS:
        found = {k: [float(f"{x:.9g}") for x in v] for k, v in figures_of(name).items()}
        lines.append(f"{json.dumps(name)}: {json.dumps(found)}")
    RESULTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
