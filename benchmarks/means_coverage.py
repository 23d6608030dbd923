"""Coverage of the 95% intervals of every method of estimate_mean.

    python benchmarks/means_coverage.py [--draws 1000] [--cells 0 1 2] [--methods ipsw mcboost]

Simulated targets are normal shifts, so the logistic propensity is right, and the outcome is a
GLM, so the outcome model is. The "real" cells resample the built-in survey, with a logistic
propensity. "naive" assumes no shift, and is judged against the source's mean.
The logistic propensity is wrong in the lognormal cell.
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from means_data import FOR_NUMBERS
from scipy import special

from shiftwidgets.data.errors import NotApplicable
from shiftwidgets.datasets import health_insurance
from shiftwidgets.means.study import MeanStudy

CLUSTER_ROWS = 5


@dataclass(frozen=True)
class Cell:
    target_rows: int
    outcome: str
    shift: float
    features: int = 5
    design: str = "simple"
    source_rows: int = 1000

    def __str__(self) -> str:
        extras = [f"{self.features} features"] * (self.features != 5) + [self.design] * (
            self.design != "simple"
        )
        extras += [f"{self.source_rows:,} source rows"] * (self.source_rows != 1000)
        return ", ".join([str(self.target_rows), self.outcome, f"shift {self.shift:g}", *extras])


# Both ends of a refused draw, which must not pass for a missing interval.
REFUSED = np.inf
CELLS = (
    Cell(20, "common", 0.5),
    Cell(20, "rare", 1.0),
    Cell(20, "skewed", 0.5),
    Cell(50, "common", 1.0),
    Cell(50, "rare", 0.5),
    Cell(50, "skewed", 1.0),
    Cell(200, "common", 0.5, features=50),
    Cell(200, "rare", 1.0),
    Cell(2000, "common", 1.0),
    Cell(2000, "skewed", 0.5),
    Cell(150, "common", 0.5, design="weighted"),
    Cell(150, "common", 0.5, design="clustered"),
    Cell(100, "common", 0.5, design="one of two groups"),
    Cell(50, "insurance", 0.7, design="real"),
    Cell(2000, "insurance", 0.7, design="real"),
    Cell(200, "common", 0.5, design="four clusters"),
    Cell(2000, "very rare", 0.5, source_rows=2000),
    Cell(2000, "lognormal", 0.5),
    Cell(200, "skewed", 3.0),
    # One cell beyond each size at which the learner or MCBoost changes course.
    *(Cell(5000, "common", 0.5, source_rows=rows) for rows in (30, 8000, 25_000, 70_000)),
)


def resample(rows: int, shift: float, rng: np.random.Generator) -> pd.DataFrame:
    """People of the insurance survey, drawn with log odds linear in age and marriage."""
    people = _survey()
    odds = np.exp(-shift * ((people.age - 39) / 13 + (people.married == "yes")))
    drawn = people.iloc[rng.choice(len(people), rows, p=odds / odds.sum())]
    return drawn.assign(mean=drawn.y, weight=1e4, unit=0)


def _survey() -> pd.DataFrame:
    people = health_insurance()
    return people.drop(columns="insurance").assign(y=people.insurance.eq("yes") * 1.0)


def draw(cell: Cell, rows: int, shift: float, rng: np.random.Generator) -> pd.DataFrame:
    """Rows with their conditional `mean`. The shift is a distance in standard deviations."""
    if cell.design == "real":
        return resample(rows, shift, rng)
    x, unit = rng.normal(size=(rows, cell.features)), np.arange(rows) // CLUSTER_ROWS
    effect, weight = np.zeros(rows), np.full(rows, 1e4)
    if cell.design == "clustered":
        x = np.sqrt(0.6) * x + np.sqrt(0.4) * rng.normal(size=x.shape)[unit]
        effect = rng.normal(0, 0.7, rows)[unit]
    if cell.design == "four clusters" and rows == cell.source_rows:
        unit = np.arange(rows) % 4
        x[:, 3] += rng.normal(size=4)[unit]
        effect = rng.normal(0, 0.7, 4)[unit]
    elif cell.design == "four clusters":
        effect = rng.normal(0, 0.7, rows)
    if cell.design == "weighted":
        # Rows high in x0 are oversampled; the weights undo that.
        x[:, 0] += 0.6
        weight *= np.exp(-0.6 * x[:, 0])
    x[:, :4] += shift / 2
    if cell.design == "one of two groups":
        x[:, 4] = rng.integers(2, size=rows)
        effect = 0.7 * x[:, 4]
    link = x[:, :3] @ [0.8, 0.5, -0.3] + effect
    if cell.outcome == "skewed":
        mean = 6 + link
        y = mean - 2 + rng.gamma(1.0, 2.0, rows)
    elif cell.outcome == "lognormal":
        mean = x[:, 0] = np.exp(1.5 * x[:, 0])
        y = mean + rng.normal(size=rows)
    else:
        mean = special.expit(link - {"common": 0.5, "rare": 3.5, "very rare": 6.3}[cell.outcome])
        y = (rng.random(rows) < mean).astype(float)
    return pd.DataFrame(x).add_prefix("x").assign(y=y, mean=mean, weight=weight, unit=unit)


def truth(cell: Cell, shift: float) -> float:
    simple = Cell(0, cell.outcome, 0, design=cell.design)
    table = draw(simple, 2_000_000, shift, np.random.default_rng(0))
    table = table[table.x4 == 1] if cell.design == "one of two groups" else table
    return float(np.average(table["mean"], weights=table.weight))


def intervals(cell: Cell, methods: Sequence[str], seed: int) -> np.ndarray:
    rng = np.random.default_rng([seed, CELLS.index(cell)])
    source = draw(cell, cell.source_rows, 0.0, rng)
    target = draw(cell, cell.target_rows, cell.shift, rng).drop(columns="y")
    study = MeanStudy(
        source,
        outcome="y",
        features=source.columns.drop(["y", "mean", "weight", "unit"]),
        by="x4" if cell.design == "one of two groups" else None,
        source_weights="weight",
        target_weights="weight",
        cluster="unit" if "cluster" in cell.design else None,
        n_jobs=1,
    )
    try:
        table = study.estimate(target, methods).table()
    except NotApplicable:
        if len(methods) == 1:
            return np.full((1, 2), REFUSED)
        return np.concatenate([intervals(cell, [method], seed) for method in methods])
    return table[["ci_low", "ci_high"]].to_numpy()[-len(methods) :]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--cells", type=int, nargs="+", default=range(len(CELLS)))
    parser.add_argument("--methods", nargs="+", default=FOR_NUMBERS)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    print("| Target rows, outcome |", " | ".join(options.methods), "| faulty |")
    print("|---" * (len(options.methods) + 2) + "|")
    for cell in (CELLS[at] for at in options.cells):
        tasks = (delayed(intervals)(cell, options.methods, seed) for seed in range(options.draws))
        low, high = np.moveaxis(Parallel(options.jobs)(tasks), 2, 0)
        shifted, unshifted = truth(cell, cell.shift), truth(cell, 0.0)
        means = np.array([unshifted if name == "naive" else shifted for name in options.methods])
        covered = ((low <= means) & (means <= high)).mean(axis=0)
        # An interval is faulty if it is missing, has no width, or leaves the outcome's range.
        is_binary = cell.outcome not in ("skewed", "lognormal")
        faulty = ~(low < high) | is_binary & ((low < 0) | (high > 1))
        is_refused = low == REFUSED
        shares = np.where(is_refused.any(axis=0), "refused", [f"{100 * x:.1f}" for x in covered])
        print(f"| {cell} | {' | '.join(shares)} | {faulty[~is_refused].sum()} |", flush=True)


if __name__ == "__main__":
    main()
