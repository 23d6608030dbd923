"""Coverage, test size and precision of `estimate_risk` with its defaults, where the grid is true.

python benchmarks/risk_validation.py [--draws 1000] [--only REGEX] [--jobs 2] [--out FILE.csv]
"""

import argparse
import re
import zlib
from itertools import product
from typing import NamedTuple

import joblib
import numpy as np
import pandas as pd
from designs import design, world

from shiftwidgets.risk.study import Study
from shiftwidgets.simulation.experiment import POPULATION, TARGET

GRIDS = ("covariate", "label", "feature_concept", "label_concept", "three_blocks")
LOSSES = ("common", "rare", "skewed")
SIZES = (20, 50, 200, 2000)
REAL = (("common", "insurance"), ("rare", "insurance"), ("skewed", "wages"))


class Cell(NamedTuple):
    grid: str
    loss: str
    table: str
    strength: str
    n_target: int

    def __str__(self) -> str:
        return " ".join(map(str, self))


def cells() -> list[Cell]:
    """Every grid, loss and size with 5 features; wide and real tables at the small sizes."""
    found = []
    for grid in GRIDS:
        # Concept shift shares the first block itself, so there is no shift to strengthen.
        mild, strong = ("-", "-") if grid.endswith("concept") else ("mild", "strong")
        for loss, n in product(LOSSES, SIZES):
            found += [Cell(grid, loss, "5", strength, n) for strength in (mild, strong)]
        found += [Cell(grid, loss, "50", strong, 50) for loss in LOSSES]
        found += [Cell(grid, loss, "50", mild, 200) for loss in LOSSES]
        found += [Cell(grid, loss, table, strong, 50) for loss, table in REAL]
        found += [Cell(grid, loss, table, mild, 200) for loss, table in REAL]
    return [cell for cell in dict.fromkeys(found) if cell.grid != "three_blocks" or _is_kept(cell)]


def _is_kept(cell: Cell) -> bool:
    """Three blocks cost the most, so each size but 50 gets one strength."""
    one_strength = {20: "mild", 200: "mild", 2000: "strong"}
    return cell.n_target == 50 or (
        cell.table == "5" and cell.strength == one_strength[cell.n_target]
    )


def run_cell(cell: Cell, draws: int, seed: int = 0) -> dict[str, object]:
    place = world(cell.loss, cell.table)
    plan = design(place, cell.grid, cell.strength, cell.n_target, max(1000, 2 * cell.n_target))
    rows = []
    for draw in range(draws):
        table = plan.draw(np.random.default_rng([seed, zlib.crc32(str(cell).encode()), draw]))
        arguments = {**place.universe.arguments, "random_state": draw, "n_jobs": 1}
        study = Study(table, population=POPULATION, target=TARGET, **arguments)
        analyses = study.analyse(study.grids(plan.shift))
        alone, shared = (next(iter(each.readings.values())) for each in analyses)
        rows.append(
            (
                *((each.estimate, each.ci_low, each.ci_high) for each in (alone, shared)),
                (shared.test.p_value, plan.oracle(table) if plan.oracle else np.nan, shared.se),
            )
        )
    (alone, shared, (p_value, oracle, se)), truth = (
        np.array(rows).transpose(1, 2, 0),
        place.universe.truth,
    )
    return {
        **cell._asdict(),
        "coverage": np.mean((shared[1] <= truth) & (truth <= shared[2])),
        "too_low": np.mean(shared[2] < truth),
        "too_low_alone": np.mean(alone[2] < truth),
        "coverage_alone": np.mean((alone[1] <= truth) & (truth <= alone[2])),
        "rejection": np.mean(p_value < 0.05),
        "undefined": int(np.isnan(p_value).sum()),
        "rmse_ratio": np.sqrt(np.mean((shared[0] - truth) ** 2) / np.mean((alone[0] - truth) ** 2)),
        "oracle_ratio": shared[0].var() / oracle.var(),
        "bias_in_sd": (shared[0].mean() - truth) / shared[0].std(),
        "se_in_sd": np.sqrt(np.mean(se**2)) / shared[0].std(),
        "degenerate": int(sum(((e[2] <= e[1]) | (e[1] < 0)).sum() for e in (alone, shared))),
    }


def misses(table: pd.DataFrame, draws: int) -> pd.Series:
    """What each cell misses, allowing two Monte Carlo standard errors."""

    def slack(rate: float | np.ndarray) -> float | np.ndarray:
        return 2 * np.sqrt(rate * (1 - rate) / draws)

    small = table["n_target"] < 50
    floor = np.where(small, 0.90, 0.93)
    failed = {"rejection": (table["rejection"] > 0.07 + slack(0.07)) | (table["undefined"] > 0)}
    for name in ("coverage", "coverage_alone"):
        too_high = ~small & (table[name] > 0.98 + slack(0.98))
        failed[name] = (table[name] < floor - slack(floor)) | too_high
    failed["rmse"] = table["rmse_ratio"] > 1.05
    failed["oracle"] = (table["n_target"] == 2000) & (table["oracle_ratio"] > 1.10)
    failed["degenerate"] = table["degenerate"] > 0
    return pd.DataFrame(failed).apply(lambda row: " ".join(row.index[row]), axis=1)


def markdown(table: pd.DataFrame) -> str:
    """A table for each grid, with a column for each size of target."""
    entry = table.apply(
        lambda row: (
            f"{100 * row.coverage:.1f} ({100 * row.coverage_alone:.1f}) · "
            f"{100 * row.rejection:.1f} · {row.rmse_ratio:.2f}"
            + (f" · {row.oracle_ratio:.2f}" if row.n_target == max(SIZES) else "")
        ),
        axis=1,
    )
    table = table.assign(entry=entry.where(table["misses"] == "", "**" + entry + "**"))
    lines = []
    for grid, part in table.groupby("grid", sort=False):
        wide = part.pivot(index=["table", "loss", "strength"], columns="n_target", values="entry")
        sizes = [f"{size:,} rows" for size in wide.columns]
        lines += [f"\n### `{grid}`\n", f"| Table | Loss | Shift | {' | '.join(sizes)} |"]
        lines.append("|---" * (3 + len(sizes)) + "|")
        lines += [f"| {' | '.join([*key, *row])} |" for key, row in wide.fillna("").iterrows()]
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--only", default="")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out")
    options = parser.parse_args()
    chosen = [cell for cell in cells() if re.search(options.only, str(cell))]
    rows = []
    for row in joblib.Parallel(options.jobs, return_as="generator")(
        joblib.delayed(run_cell)(cell, options.draws, options.seed) for cell in chosen
    ):
        rows.append(row)
        table = pd.DataFrame(rows).round(3)
        table["misses"] = misses(table, options.draws)
        if options.out:
            table.to_csv(options.out, index=False)
    print(markdown(table))
    print(f"\nMisses:\n{table[table['misses'] != ''].to_string(index=False)}")


if __name__ == "__main__":
    main()
