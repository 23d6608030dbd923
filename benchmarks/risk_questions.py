"""Coverage of the metrics and designs, the cell tests, planning, and the test's power.

python benchmarks/risk_questions.py [--draws 500] [--only coverage,cells,planning,power,gain]
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import joblib
import numpy as np
import pandas as pd
from designs import simulated_features
from scipy.special import expit
from sklearn.metrics import f1_score, roc_auc_score

import shiftwidgets as sw
from shiftwidgets.simulation.resampling import Tilt

N_TARGET, N_SOURCE = 150, 1500
FEATURES = ["x1", "x2", "x3", "x4", "x5"]
Row = dict[str, Any]


@cache
def people() -> pd.DataFrame:
    rng = np.random.default_rng(0)
    frame, signal, known = simulated_features(rng, 400_000, 5)
    return frame.assign(
        signal=signal,
        y=(rng.random(len(frame)) < expit(1.5 * signal - 0.4)) * 1.0,
        cost=np.exp(0.5 * signal + 0.5 * rng.normal(size=len(frame))),
        new=expit(1.5 * known - 0.4),
        old=expit(frame["x1"] - 0.4),
        small=frame["x4"] > 1.1,
    )


@cache
def tilt(strength: float) -> Tilt:
    return Tilt(strength * people()["x1"].to_numpy())


def draw(
    rng: np.random.Generator, n_target: int = N_TARGET, n_source: int = N_SOURCE
) -> pd.DataFrame:
    rows = np.append(tilt(0).draw(rng, n_target), tilt(-0.6).draw(rng, n_source))
    return people().take(rows).assign(site=np.repeat(["target", "source"], [n_target, n_source]))


def draw_weighted(rng: np.random.Generator) -> pd.DataFrame:
    """Events and high x2 are oversampled in both populations, and weighted back."""
    rows = np.append(
        *(oversampled(strength).draw(rng, n) for strength, n in ((0, N_TARGET), (-0.6, N_SOURCE)))
    )
    table = people().take(rows).assign(site=np.repeat(["target", "source"], [N_TARGET, N_SOURCE]))
    return table.assign(weight=np.exp(-0.7 * table["y"] - 0.4 * table["x2"]))


@cache
def oversampled(strength: float) -> Tilt:
    everyone = people()
    return Tilt((strength * everyone["x1"] + 0.7 * everyone["y"] + 0.4 * everyone["x2"]).to_numpy())


def draw_clustered(rng: np.random.Generator) -> pd.DataFrame:
    """Clusters of ten, 15 in the target, that share a level of x1 and of the outcome."""
    table = draw(rng)
    cluster = np.arange(len(table)) // 10
    shared_x, shared_y = rng.normal(0, 0.5, (2, cluster.max() + 1))[:, cluster]
    level = table["signal"] + shared_x + shared_y + rng.normal(size=len(table))
    return table.assign(cluster=cluster, x1=table["x1"] + shared_x, level=level)


def run(table: pd.DataFrame, **arguments: Any) -> sw.RiskResult:
    defaults = {"outcome": "y", "features": FEATURES, "model": "new", "shift": "covariate"}
    with warnings.catch_warnings(action="ignore"):
        return sw.estimate_risk(
            table,
            population="site",
            target="target",
            n_jobs=1,
            progress=False,
            **defaults | arguments,
        )


@cache
def truths() -> dict[str, float]:
    everyone = people()
    y, new = everyone["y"], everyone["new"]
    brier = (y - new) ** 2
    return {
        "auc": roc_auc_score(y, new),
        "f1": f1_score(y, new >= 0.5),
        "median": everyone["cost"].median(),
        "paired difference": brier.mean() - ((y - everyone["old"]) ** 2).mean(),
        "ratio": brier.mean() / ((y - everyone["old"]) ** 2).mean(),
        "group of 14%": brier[everyone["small"]].mean(),
        "weighted": brier.mean(),
        "clustered": 0.0,
    }


def coverage_draw(seed: int) -> list[Row]:
    rng = np.random.default_rng([1, seed])
    table = draw(rng)
    metrics = run(table, loss=["auc", "f1"]).table()
    both = run(table, model=["new", "old"])
    unlabelled = table.assign(y=table["y"].where(table["site"] == "source"))
    blind = run(unlabelled, loss=["auc", "f1"]).table().assign(shift="covariate, no labels")
    found = {
        **{name: pd.concat([metrics, blind]).query(f"loss == '{name}'") for name in ("auc", "f1")},
        "median": run(table, outcome="cost", model=None, loss=sw.quantile(0.5)).table(),
        "paired difference": both.compare("new", "old"),
        "ratio": both.compare("new", "old", ratio=True),
        "group of 14%": run(table, by="small").table().query("group == 'small=True'"),
        "weighted": run(draw_weighted(rng), weights="weight").table(),
        "clustered": run(
            draw_clustered(rng), outcome="level", model=None, cluster="cluster"
        ).table(),
    }
    return [
        {
            "estimand": name,
            "shift": row.shift,
            "coverage": row.ci_low <= truths()[name] <= row.ci_high,
            "rejection": row.p_value < 0.05 if hasattr(row, "z") and row.z == row.z else np.nan,
        }
        for name, rows in found.items()
        for row in rows.itertuples()
    ]


def cells_draw(seed: int) -> list[Row]:
    """Three sources by two blocks; only C's outcomes are not distributed as the target's."""
    rng = np.random.default_rng([2, seed])
    sites = np.repeat(["target", "A", "B", "C"], [N_TARGET, 500, 500, 500])
    table = people().take(tilt(0).draw(rng, len(sites))).assign(site=sites)
    table["level"] = table["signal"] + rng.normal(size=len(sites)) + 0.4 * (sites == "C")
    tests = run(table, outcome="level", model=None).cell_tests()
    is_false = (tests["population"] == "C") & (tests["block"] == "outcome")
    return [
        {"event": "the false cell is flagged", "rate": tests["flagged"][is_false].all()},
        {"event": "some true cell is flagged", "rate": tests["flagged"][~is_false].any()},
    ]


def planning_draw(seed: int) -> list[Row]:
    rng = np.random.default_rng([3, seed])
    added = {"target labels": 450, "unlabelled target rows": 1000, "source rows": 4500}
    unlabelled = draw(rng, N_TARGET + 1000)
    unlabelled["y"] = unlabelled["y"].mask(np.arange(len(unlabelled)) < 1000)
    later = [draw(rng, N_TARGET + 450), unlabelled, draw(rng, n_source=N_SOURCE + 4500)]
    planned = run(draw(rng)).plan({option: [count] for option, count in added.items()})
    widths = [(row := run(table).table().iloc[-1])["ci_high"] - row["ci_low"] for table in later]
    return [
        {
            "option": option,
            "planned": plan,
            "obtained": width,
            "within_15%": abs(plan / width - 1) < 0.15,
        }
        for option, plan, width in zip(planned["option"], planned["width"], widths, strict=True)
    ]


def averaged(
    one: Callable[[int], list[Row]], keys: list[str], draws: int, jobs: int
) -> pd.DataFrame:
    rows = joblib.Parallel(jobs, batch_size=50)(joblib.delayed(one)(seed) for seed in range(draws))
    frame = pd.DataFrame([row for found in rows for row in found]).set_index(keys).astype(float)
    return frame.groupby(keys, sort=False).mean().reset_index()


def _scenario(name: str, draws: int, jobs: int, **settings: Any) -> pd.DataFrame:
    result = sw.simulate(name, replicates=draws, n_jobs=jobs, progress=False, **settings)
    return result.table().set_index("method")


def power(draws: int, jobs: int) -> Iterator[Row]:
    for name in ("covariate_E", "concept_E"):
        for n_target in (20, 50, 200):
            row = _scenario(name, draws, jobs, n_target=n_target, n_source=9 * n_target).loc[
                "efficient"
            ]
            yield {
                "scenario": name,
                "n_target": n_target,
                "bias": row["bias"],
                "power": row["rejection"],
            }


def gain(draws: int, jobs: int) -> Iterator[Row]:
    cases = [("covariate_B", 3000), ("covariate_D", 450), ("concept_A", 450)]
    for name, n_source in cases:
        table = _scenario(name, draws, jobs, n_source=n_source)
        ratio = table.loc["efficient", "rmse"] / table.loc["target only", "rmse"]
        coverage = table.loc["efficient", "coverage"]
        yield {"scenario": name, "n_source": n_source, "rmse_ratio": ratio, "coverage": coverage}


SECTIONS = {
    "coverage": partial(averaged, coverage_draw, ["estimand", "shift"]),
    "cells": partial(averaged, cells_draw, ["event"]),
    "planning": partial(averaged, planning_draw, ["option"]),
    "power": power,
    "gain": gain,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=500)
    parser.add_argument("--only", default=",".join(SECTIONS))
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    for name in options.only.split(","):
        table = pd.DataFrame(SECTIONS[name](options.draws, options.jobs))
        print(f"\n{name}\n{table.round(3).to_string(index=False)}", flush=True)


if __name__ == "__main__":
    # Imported by name, so that worker processes can find the cached functions.
    import risk_questions

    risk_questions.main()
