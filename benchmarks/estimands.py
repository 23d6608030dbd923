"""Coverage of a validation study's estimands, and coefficients against ppi_py's.

python benchmarks/estimands.py [coverage] [ppi] [--draws 400] [--only REGEX]

The data are simulated. The part "ppi" needs the package ppi-python.
"""

import argparse
import re
import warnings
from functools import cache
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy import special
from timing import show

import shiftwidgets as sw
from shiftwidgets.datasets.surgery import HORIZON, TARGET, draw
from shiftwidgets.risk.wording import labelled

OF_EVENTS = [
    *("mean", "brier", "auc", "calibration_slope", "calibration_intercept", "observed_expected"),
    *(
        "net_benefit",
        "npv",
        "average_precision",
        "macro_f1",
        "r2",
        sw.regression(["nodes", "grade"]),
    ),
]
OF_NUMBERS = [
    "rmse",
    "r2",
    "calibration_slope",
    "observed_expected",
    sw.regression(["nodes", "grade"]),
]
SETTINGS = ("event", "censored", "case-cohort", "number", "classes")
_PAIR = "grade=high", "grade=low"


def table(setting: str, sizes: dict[str, int], rng: np.random.Generator) -> pd.DataFrame:
    data = pd.concat([draw(site, n, rng) for site, n in sizes.items()], ignore_index=True)
    noise, lean = rng.normal(size=len(data)), special.logit(data.risk.clip(0.01, 0.99))
    if setting == "number":
        return data.assign(y=6 + lean / 1.5 + noise * np.exp(lean / 8), risk=6.2 + lean)
    if setting == "classes":
        edges = [-np.inf, -1.5, -0.3, np.inf]
        return data.assign(
            y=pd.cut(lean + 0.7 * noise, edges).astype(str), risk=pd.cut(lean, edges).astype(str)
        )
    return data.assign(y=data.by_horizon)


def figures(setting: str, data: pd.DataFrame, **arguments: Any) -> pd.DataFrame:
    losses = {"number": OF_NUMBERS, "classes": ["macro_f1"]}.get(setting, OF_EVENTS)
    arguments = {"outcome": "y", "model": "risk", "loss": losses, "missing": [], **arguments}
    arguments |= {"threshold": 0.3} if losses is OF_EVENTS else {}
    features = ["age", "size", "nodes", "grade"]
    result = sw.estimate_risk(
        data, **arguments, features=features, by="grade", n_jobs=1, progress=False
    )
    whole = labelled(result.table()).query("group == 'all'")
    contrast = result.contrast(group=_PAIR).query("loss == @result.losses[0]")
    return pd.concat([whole, contrast.assign(loss="contrast of groups")])


@cache
def truths(setting: str) -> pd.Series:
    people = table(setting, {TARGET: 400_000}, np.random.default_rng(0))
    return figures(setting, people).set_index("loss").estimate


def one_draw(setting: str, seed: int) -> pd.DataFrame:
    warnings.simplefilter("ignore")
    rng = np.random.default_rng([seed, SETTINGS.index(setting)])
    sizes = {TARGET: 300 if setting == "case-cohort" else 150, "development": 1500}
    data, arguments = table(setting, sizes, rng), {}
    if setting == "censored":
        arguments = {
            "outcome": "status",
            "positive": "recurrence",
            "time": "years",
            "horizon": HORIZON,
        }
    if setting == "case-cohort":
        # About 150 target rows are measured: every case, and more of the others with a high grade.
        chance = np.where(data.y == 1, 1, np.where(data.grade == "high", 0.35, 0.15))
        data["risk"] = data.risk.where((rng.random(len(data)) < chance) | (data.cohort != TARGET))
    return figures(
        setting, data, population="cohort", target=TARGET, shift="covariate", **arguments
    )


def coverage(draws: int, only: str) -> None:
    for setting in (each for each in SETTINGS if re.search(only, each)):
        found = pd.concat(
            joblib.Parallel(-1)(joblib.delayed(one_draw)(setting, s) for s in range(draws))
        )
        truth = found.loss.map(truths(setting))
        found = found.assign(
            covers=100 * truth.between(found.ci_low, found.ci_high),
            high=100 * (found.ci_low > truth),
        )
        wide = found.pivot_table(["covers", "high"], "loss", "shift", sort=False)
        print(
            f"\n{setting}: percent covered, and too high\n{wide.round(1).to_string()}", flush=True
        )


def against_ppi(draws: int) -> None:
    from ppi_py import ppi_logistic_ci

    rows = []
    proxies = {"calibrated": lambda link: link, "miscalibrated": lambda link: 2 * link + 8}
    for (name, bend), labels in ((item, n) for item in proxies.items() for n in (100, 300)):
        widths, covers = [], []
        rng = np.random.default_rng(0)
        x, hidden = rng.normal(size=(2, 500_000)), rng.normal(size=500_000)
        link = x[0] - x[1] / 2 + 4 * hidden - 0.5
        people = pd.DataFrame({"a": x[0], "b": x[1], "proxy": special.expit(bend(link))})
        people["y"] = 1.0 * (rng.random(len(link)) < special.expit(link))
        arguments = {
            "outcome": "y",
            "loss": sw.regression(["a", "b"]),
            "features": ["a", "b", "proxy"],
        }
        truth = sw.estimate_risk(people, **arguments).table().estimate.to_numpy()
        for seed in range(draws):
            data = people.sample(5000, random_state=seed).reset_index(drop=True)
            terms, known = data[["a", "b"]].assign(one=1.0).to_numpy(), data.index < labels
            y, proxy = data.y.to_numpy(), data.proxy.to_numpy()
            theirs = ppi_logistic_ci(
                terms[known], y[known], proxy[known], terms[~known], proxy[~known], alpha=0.05
            )
            ours = sw.estimate_risk(data.assign(y=data.y.where(known)), **arguments).table()
            limits = np.array([ours[["ci_low", "ci_high"]].to_numpy().T, theirs])
            widths.append(limits[:, 1] - limits[:, 0])
            covers.append((limits[:, 0] <= truth) & (truth <= limits[:, 1]))
        ratios, (we, they) = np.divide(*np.mean(widths, axis=0)), np.mean(covers, axis=(0, 2))
        rows.append(
            {
                "proxy": name,
                "labels": labels,
                "width over theirs": ratios.mean(),
                "worst term": ratios.max(),
                "our coverage": we,
                "theirs": they,
            }
        )
    show("Logistic coefficients, with 5,000 rows in all", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["coverage", "ppi"])
    parser.add_argument("--draws", type=int, default=400)
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if "coverage" in options.parts:
        coverage(options.draws, options.only)
    if "ppi" in options.parts:
        against_ppi(options.draws)


if __name__ == "__main__":
    main()
