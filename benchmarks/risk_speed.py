"""Speed and memory of the risk engine, as ratios from one run.

python benchmarks/risk_speed.py [--largest 1000000] [--only SECTION,...]
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from designs import simulated_features
from scipy.special import expit
from timing import peak_bytes, show, timed

import shiftwidgets as sw
from shiftwidgets.risk.study import Study

SIZES = (1_000, 10_000, 100_000, 1_000_000)
Row = dict[str, Any]


def make_table(kind: str, n: int, seed: int = 0) -> tuple[pd.DataFrame, list[str], np.ndarray]:
    """A table with a third of its rows in the target; its features; and each row's true mean."""
    rng = np.random.default_rng(seed)
    if kind == "real":
        frame = sw.datasets.health_insurance().drop(columns="insurance")
        frame = frame.take(rng.integers(len(frame), size=n)).reset_index(drop=True)
        known = ((frame["age"] - 39) / 15 + (frame["married"] == "yes") - 0.6).to_numpy()
        signal = known + 0.5 * (frame["education"] == "none") * (frame["family"] - 3).to_numpy()
    else:
        frame, signal, known = simulated_features(rng, n, 200 if kind == "wide" else 10)
    if kind == "strings":
        for name, levels in (("x8", 12), ("x9", 100), ("x10", 1000)):
            codes = rng.integers(levels, size=n)
            frame[name] = pd.Series(np.array([f"level {at}" for at in range(levels)])[codes])
            signal = signal + np.random.default_rng(levels).normal(0, 0.2, levels)[codes]
    features, signal = list(frame), np.asarray(signal)
    frame["site"] = np.where(rng.random(n) < expit(0.7 * known - 0.8), "target", "source")
    frame["y"] = signal + rng.normal(size=n)
    frame["event"] = (rng.random(n) < expit(signal)) * 1.0
    frame["score"] = expit(known)
    return frame, features, signal


def risk(frame: pd.DataFrame, features: list[str], **arguments: Any) -> sw.RiskResult:
    defaults = {"outcome": "event", "model": "score", "shift": "covariate", "progress": False}
    return sw.estimate_risk(
        frame, population="site", target="target", features=features, **defaults | arguments
    )


def our_mean(frame: pd.DataFrame, features: list[str], **learners: Any) -> float:
    result = risk(frame, features, outcome="y", model=None, loss="mean", **learners)
    return float(result.table()["estimate"].iloc[0])


def our_mean_of_two_tables(frame: pd.DataFrame, features: list[str]) -> float:
    source, target = (
        frame[frame["site"] == "source"],
        frame.loc[frame["site"] == "target", features],
    )
    result = sw.estimate_mean(
        source, target, outcome="y", features=features, method="doubly_robust", progress=False
    )
    return float(result.table()["estimate"].iloc[0])


def lightgbm_learners() -> tuple[Any, Any]:
    from lightgbm import LGBMClassifier, LGBMRegressor

    return LGBMRegressor(verbose=-1), LGBMClassifier(verbose=-1)


def doubleml_mean(frame: pd.DataFrame, features: list[str]) -> float:
    """With the target's outcome set to zero, the effect on the treated is minus its mean."""
    from doubleml import DoubleMLData, DoubleMLIRM

    coded = [c if c.dtype.kind in "fi" else c.factorize()[0] for _, c in frame[features].items()]
    treated = (frame["site"] == "target").to_numpy(float)
    data = DoubleMLData.from_arrays(
        np.column_stack(coded), frame["y"].fillna(0).to_numpy(), treated
    )
    return -float(DoubleMLIRM(data, *lightgbm_learners(), score="ATTE", n_folds=5).fit().coef[0])


def against_doubleml(largest: int) -> Iterator[Row]:
    jobs = [
        ("numeric", 6_000),
        *((k, n) for k in ("numeric", "strings", "real", "wide") for n in SIZES),
    ]
    sides = {"doubleml": doubleml_mean, "risk": our_mean, "mean": our_mean_of_two_tables}
    for kind, n in jobs:
        if n > largest or (kind == "wide" and n > 100_000):
            continue
        draws = {1_000: 10, 6_000: 5, 10_000: 5, 100_000: 5}.get(n, 1)
        draws = {1_000: 5}.get(n, 1) if kind == "wide" else draws
        runs = []
        for seed in range(draws):
            frame, features, signal = make_table(kind, n, seed)
            in_target = (frame["site"] == "target").to_numpy()
            frame.loc[in_target, "y"] = np.nan
            measured = [timed(partial(side, frame, features)) for side in sides.values()]
            runs.append([(took, value - signal[in_target].mean()) for took, value in measured])
        seconds = np.median(np.array(runs)[:, :, 0], axis=0)
        rmse = np.sqrt(np.mean(np.array(runs)[:, :, 1] ** 2, axis=0))
        yield {
            "table": kind,
            "rows": n,
            "doubleml_s": seconds[0],
            "estimate_risk_x": seconds[0] / seconds[1],
            "estimate_mean_x": seconds[0] / seconds[2],
            "draws": draws,
            "doubleml_rmse": rmse[0],
            "our_rmse": rmse[1],
        }


def with_the_same_learners(largest: int) -> Iterator[Row]:
    learners = dict(
        zip(("outcome_learner", "propensity_learner"), lightgbm_learners(), strict=True)
    )
    for n in (n for n in SIZES[:3] if n <= largest):
        frame, features, _ = make_table("numeric", n)
        frame.loc[frame["site"] == "target", "y"] = np.nan
        theirs = timed(partial(doubleml_mean, frame, features), 3)[0]
        ours = timed(partial(our_mean, frame, features, **learners), 3)[0]
        yield {"rows": n, "doubleml_s": theirs, "times_as_fast": theirs / ours}


def many_models(largest: int) -> Iterator[Row]:
    for n in (n for n in SIZES[:3] if n <= largest):
        frame, features, signal = make_table("numeric", n)
        rng = np.random.default_rng(1)
        scores = {f"model {at}": expit(signal + rng.normal(0, 0.5, n)) for at in range(20)}
        frame = frame.assign(**scores)
        one = timed(partial(risk, frame, features, model="model 0"), 5)[0]
        losses = ["brier", "log_loss", "error"]
        job = partial(risk, frame, features, model=list(scores), loss=losses)
        yield {
            "rows": n,
            "one_s": one,
            "20_by_3_over_one": timed(job, 5)[0] / one,
        }


def returning_to_a_grid(largest: int) -> Iterator[Row]:
    for n in (n for n in (6_000, 100_000) if n <= largest):
        frame, features, _ = make_table("numeric", n)
        arguments = {"outcome": "event", "features": features, "model": "score"}
        study = Study(frame, population="site", target="target", **arguments)
        first = timed(lambda study=study: sw.RiskResult(study, "covariate").table())[0]
        sw.RiskResult(study, "label")
        again = timed(lambda study=study: sw.RiskResult(study, "covariate").table(), 5)[0]
        yield {"rows": n, "first_s": first, "times_as_fast": first / again}


def _features(frame: pd.DataFrame, features: list[str]) -> dict[str, Callable[[], Any]]:
    run = partial(risk, frame, features)
    blocks = {"first": features[:4], "second": features[4:], "outcome": ["event"]}
    three = sw.Shift(blocks, {"second": ["source"], "outcome": ["source"]})
    return {
        "covariate": run,
        "label": partial(run, shift="label"),
        "three blocks": partial(run, shift=three),
        "auc": partial(run, loss="auc"),
        "median": partial(run, outcome="y", model=None, loss=sw.quantile(0.5)),
        "by": partial(run, by="group"),
        "weights, clusters": partial(run, weights="weight", cluster="household"),
        "cell tests": lambda: run().cell_tests(),
        "calibration, plan": lambda: [(r.calibration(), r.plan(), r.gain_split()) for r in [run()]],
    }


def scaling(largest: int) -> Iterator[Row]:
    """Memory is the peak that NumPy and Python allocate, over the size of the table."""
    before: dict[tuple[str, str], tuple[float, int]] = {}
    for kind, n in ((k, n) for k in ("numeric", "strings", "wide") for n in SIZES if n <= largest):
        frame, features, _ = make_table(kind, n)
        rows = np.arange(n)
        frame = frame.assign(group=rows % 4, weight=1.0 + rows % 7, household=rows // 3)
        jobs = _features(frame, features)
        for name, job in jobs.items() if kind == "numeric" else [("covariate", jobs["covariate"])]:
            seconds = timed(job, 3)[0]
            peak = peak_bytes(job)
            last = before.get((kind, name), (np.nan, np.nan))
            before[kind, name] = seconds, peak
            yield {
                "table": kind,
                "feature": name,
                "rows": n,
                "seconds": seconds,
                "time_growth": seconds / last[0],
                "memory_growth": peak / last[1],
                "peak_over_table": peak / frame.memory_usage(deep=True).sum(),
            }


SECTIONS = {
    "doubleml": against_doubleml,
    "same": with_the_same_learners,
    "models": many_models,
    "cache": returning_to_a_grid,
    "scaling": scaling,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--largest", type=int, default=SIZES[-1])
    parser.add_argument("--only", default=",".join(SECTIONS))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    risk(*make_table("numeric", 1_000)[:2])
    for name in options.only.split(","):
        show(name, SECTIONS[name](options.largest))


if __name__ == "__main__":
    main()
