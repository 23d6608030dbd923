"""What the simulation explorer, a saved page and a notebook show of a `SimulationResult`."""

from functools import partial

import pandas as pd

from ...charts import simulation as charts
from ...data import numbers
from ...simulation.experiment import EFFICIENT, TARGET_ONLY_METHOD
from ...simulation.result import SimulationResult
from ..core.blocks import Block, Choices, Tab, Table, Tabs, Text, Tile, Tiles
from ..core.presenter import Presenter, plain_headline


def _share(value: float) -> str:
    return f"{value:.1%}"


def _tiles(result: SimulationResult, table: pd.DataFrame) -> Tiles:
    rows = table.set_index("method")
    main, alone = rows.loc[EFFICIENT], rows.loc[TARGET_ONLY_METHOD]
    count, lacking = main["intervals"], main["replicates"] - main["intervals"]
    counted = f"{main['coverage'] * count if count else 0:,.0f} of {count:,.0f} intervals"
    counted += f", and {lacking:,.0f} draws gave none" if lacking else ""
    predicted = main["predicted_gain"]
    theory = f"theory gives {numbers.percent(predicted)}" if numbers.is_number(predicted) else ""
    is_false = result.settings.get("violation") or result.settings.get("spread")
    rejected = "a false assumption" if is_false else "a true assumption"
    return Tiles(
        [
            Tile(
                "Coverage, efficient",
                _share(main["coverage"]),
                f"{counted}; aim {result.level:.0%}",
            ),
            Tile("Gain", numbers.percent(main["gain"]), theory),
            Tile(
                "RMSE",
                numbers.number(main["rmse"]),
                f"target only: {numbers.number(alone['rmse'])}",
            ),
            Tile("The test rejects", numbers.percent(main["rejection"]), rejected),
        ]
    )


def _figures(table: pd.DataFrame) -> Table:
    """Each figure has its Monte Carlo error beside it."""
    shown = pd.DataFrame(
        {
            name.title(): table[name]
            for name in ("propensity", "intensity", "method")
            if name in table
        }
    )
    errors = numbers.alike(-table["rmse"] / 20, table["rmse"] / 20)
    kinds = {
        "bias": ("Bias", errors),
        "rmse": ("RMSE", errors),
        "coverage": ("Coverage", _share),
        "rejection": ("Test rejects", _share),
    }
    for name, (heading, show) in kinds.items():
        if table[name].notna().any():
            shown[heading] = [
                f"{show(value)} ± {show(error)}" if numbers.is_number(error) else numbers.MISSING
                for value, error in zip(table[name], table[f"{name}_se"], strict=True)
            ]
    if "gain" in table:
        shown["Gain"] = table["gain"]
    return Table(
        shown,
        "Results, with Monte Carlo standard errors",
        {"Gain": numbers.percent, "Intensity": "{:g}".format},
        [at for at, method in enumerate(table["method"]) if method in (EFFICIENT, "MCBoost")],
        figures=[heading for heading, _ in kinds.values()],
    )


def _estimates(result: SimulationResult, tab: Tab) -> list[Block]:
    table = result.table()
    return [
        *([] if charts.has_shift_axis(result) else [_tiles(result, table)]),
        charts.main(result),
        _figures(table),
        Text("± is the Monte Carlo standard error; more replicates shrink it.", "muted"),
    ]


def _coverage(result: SimulationResult, tab: Tab) -> list[Block]:
    method = tab.select("method", "Method", charts.methods_of(result))
    return [Choices([method]), charts.coverage(result, method.value)]


def tabs(result: SimulationResult) -> Tabs:
    found: Tabs = {"Estimates": partial(_estimates, result), "Coverage": partial(_coverage, result)}
    if charts.has_shift_axis(result):
        found["Distributions"] = lambda tab: [charts.distributions(result)]
    return found


def about(result: SimulationResult) -> dict[str, str]:
    settings = (f"{name} = {value}" for name, value in result.settings.items())
    return {
        "Scenario": f"{result.scenario}. {result.description}",
        "Truth": numbers.number(result.truth),
        "Sample sizes and settings": ", ".join(settings),
        "Seed": str(result.seed),
    }


PRESENTER = Presenter(charts.CHARTS, plain_headline, tabs, about)
