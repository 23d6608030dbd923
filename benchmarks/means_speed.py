"""Wall-clock and memory ratios for MCBoost, the adapter and estimate_mean. Run on a quiet machine.

    python benchmarks/means_speed.py [--parts mcgrad targets scaling memory] [--full]

The tables are simulated, but for `vote`. `--full` adds a million rows by 200 features, and
a million rows to the scaling of every method. The part "mcgrad" needs what means_mcgrad.py does.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from means_data import FOR_NUMBERS, simulated_table
from timing import peak_bytes, show, timed

import shiftwidgets as sw

SHAPES = {"10 features": (10, 5), "200 features": (200, 5), "1,000-level string": (10, 1000)}


def seconds(job: Callable[[], Any], budget: float = 1.0) -> float:
    return timed(job, 5, budget)[0]


def against_mcgrad(full: bool) -> None:
    from means_mcgrad import fit_mcboost, fit_mcgrad, quality, scored_split

    found = []
    cases = [(name, rows) for rows in (1000, 10_000) for name in ("simulated", "vote", "flights")]
    for name, rows in [*cases, ("simulated", 100_000)]:
        train, test = scored_split(name, rows, seed=10)
        measured = []
        for fit in (fit_mcboost, fit_mcgrad):
            fitted: list[Any] = []
            fitting = seconds(lambda: fitted.append(fit(train)))  # noqa: B023
            measured.append(
                (fitting, seconds(partial(fitted[0], test)), quality(test, fitted[0](test)))
            )
        (our_fit, our_predict, ours), (their_fit, their_predict, theirs) = measured
        found.append(
            {
                "table": name,
                "rows": rows,
                "fit_s": our_fit,
                "times_as_fast": their_fit / our_fit,
                "predict_times_as_fast": their_predict / our_predict,
                "log_loss_minus_theirs": ours["log_loss"] - theirs["log_loss"],
                "mce_over_theirs": ours["mce"] / theirs["mce"],
            }
        )
    show("MCBoostClassifier against MCGrad", found)


def shifted(rows: int, features: int, levels: int, seed: int = 1) -> pd.DataFrame:
    target = simulated_table(rows, features, levels, seed).drop(columns="y")
    return target.assign(x0=target.x0 + 0.5, weight=100.0)


def many_targets(full: bool) -> None:
    found = []
    for source_rows in (10_000, 100_000):
        source = simulated_table(source_rows)
        targets = {seed: shifted(1000, 10, 5, seed) for seed in range(1, 101)}
        adapter = sw.Adapter().fit(source, outcome="y")
        ipsw = partial(sw.estimate_mean, source, outcome="y", method="ipsw", progress=False)
        each = seconds(lambda: [ipsw(target).table() for target in targets.values()])  # noqa: B023
        estimating = seconds(lambda: adapter.estimate(targets).table())  # noqa: B023
        fitting = seconds(partial(sw.Adapter().fit, source, outcome="y"))
        found.append(
            {
                "source_rows": source_rows,
                "ipsw_s": each,
                "adapter_s": estimating,
                "times_as_fast": each / estimating,
                "with_the_fit": each / (estimating + fitting),
            }
        )
    show("100 targets of 1,000 rows: an adapter against IPSW for each", found)


def jobs(rows: int, shape: str, methods: Any) -> dict[str, tuple[Callable[[], Any], int]]:
    """Each job on `rows` rows a side, with the size of the tables that it is given."""
    source, target = simulated_table(rows, *SHAPES[shape]), shifted(rows, *SHAPES[shape])
    ours, theirs = (int(table.memory_usage(deep=True).sum()) for table in (source, target))
    adapter = sw.Adapter().fit(source[:10_000], outcome="y", progress=False)
    features, scored = source.drop(columns="y"), source.assign(score=source.y.mean())
    found = {
        "MCBoostClassifier": (partial(sw.MCBoostClassifier().fit, features, source.y), ours),
        "Adapter.fit": (partial(sw.Adapter().fit, source, outcome="y", progress=False), ours),
        "Adapter.estimate": (partial(adapter.estimate, target), theirs),
    }
    if len(methods) > 2:
        found["audit"] = partial(sw.audit, scored, outcome="y", score="score"), ours
    run = partial(
        sw.estimate_mean, source, target, outcome="y", target_weights="weight", progress=False
    )
    return found | {name: (partial(run, method=name), ours + theirs) for name in methods}


def scaling(full: bool) -> None:
    found = []
    for shape, sizes, methods in (
        ("10 features", (1000, 10_000, 100_000, 1_000_000)[: 3 + full], FOR_NUMBERS),
        ("200 features", (1000, 10_000, 100_000)[: 2 + full], ("ipsw", "mcboost")),
        ("1,000-level string", (1000, 10_000, 100_000), ("ipsw", "mcboost")),
    ):
        times = pd.DataFrame(
            {
                rows: {
                    name: seconds(job, 0.2) for name, (job, _) in jobs(rows, shape, methods).items()
                }
                for rows in sizes
            }
        )
        growth = np.max(times.to_numpy()[:, 1:] / times.to_numpy()[:, :-1], axis=1)
        table = times.assign(worst_growth=growth).rename_axis("job").reset_index()
        found += [{"table": shape, **row} for row in table.to_dict("records")]
    show("Seconds by rows", found)


def memory(full: bool) -> None:
    found = []
    for shape in SHAPES if full else ["10 features"]:
        methods = ("ipsw", "kernel", "doubly_robust") if shape == "10 features" else ("ipsw",)
        for name, (job, size) in jobs(1_000_000, shape, methods).items():
            if name != "audit" or full:
                peak = peak_bytes(job)
                found.append(
                    {
                        "table": shape,
                        "job": name,
                        "peak_mb": peak // 2**20,
                        "over_table": peak / size,
                    }
                )
    show("Peak memory at a million rows a side", found)


def main() -> None:
    parts = {
        "mcgrad": against_mcgrad,
        "targets": many_targets,
        "scaling": scaling,
        "memory": memory,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--full", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore", sw.ShiftWarning)
    for name in options.parts:
        parts[name](options.full)


if __name__ == "__main__":
    main()
