"""What the risk explorer, a saved page and a notebook show of a `RiskResult`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from ...charts import risk as charts
from ...charts import risk_questions as questions
from ...charts import sites as site_charts
from ...charts.tried import MOST_GRIDS, Tried, lines_of
from ...data import numbers
from ...data.errors import InputError, listing
from ...data.notes import Note, Topic
from ...data.table import as_list
from ...risk.metrics.catalogue import THRESHOLDED
from ...risk.result import RiskResult
from ...risk.shift import TARGET_ONLY
from ..core.blocks import Block, Choices, Details, Frames, Row, Tab, Table, Tabs, Text, Tile, Tiles
from ..core.controls import Number
from ..core.presenter import Presenter, plain_headline
from . import labels, validation
from .sites import backtest_blocks
from .tables import TESTED, figures_table, last_shift, varying

_BETWEEN = {"spread": "Spread", "p_sources": "Sources p"}
_OF_SOURCES = ("Test", "Sites", "Backtest", "Overlap", "Cells")
_EXAMPLE = "{:g} is only an example, a round number outside the interval. Nobody chose it."
_CHOOSE_FIRST = (
    "An interval holds for a grid chosen on subject knowledge, before looking at estimates or "
    "tests. Picking the grid that passes, or that gives the best figure, spoils it."
)


def _estimates(result: RiskResult, tried: Tried | None, invite: bool, tab: Tab) -> list[Block]:
    lines = lines_of(result, tried)
    lines["spread"] = lines["spread"].where(lines["spread"] > 0)
    lines["gain"] = lines["gain"] if len(result.sizes) > 1 else None
    headings = {
        "label": "Assumption",
        **varying(result),
        **TESTED,
        **_BETWEEN,
        "warning": "Warning",
    }
    marked = lines.index[lines["is_last"]] if lines["label"].nunique() > 1 else []
    blocks: list[Block] = [
        *charts.forests(result, lines),
        figures_table(lines, "Estimates", headings, highlight=list(marked)),
    ]
    if result.analyses[last_shift(result)].fit.layout.is_mixture and "mean" not in result.losses:
        blocks += labels.class_shares(result)
    if invite and len(result.sizes) > 1 and last_shift(result) == TARGET_ONLY:
        text = (
            "Click a ∗ in the grid, or pick a preset, to say what a source shares with the target."
        )
        blocks.insert(0, Note(Topic.ADVICE, text))
    remarks = [note for note in result.notes if not note.serious]
    beside = (Topic.EVENT, Topic.TRAINING, Topic.NO_TEST)
    blocks += [Text(note.text, "muted") for note in remarks if note.kind in beside]
    if tried is not None and tried.count > 2:
        dropped = f" The last {MOST_GRIDS} are shown." if tried.count > len(tried.entries) else ""
        blocks.append(Text(f"{tried.count} grids so far.{dropped} {_CHOOSE_FIRST}", "muted"))
    if rest := [Text(str(note), "muted") for note in remarks if note.kind not in beside]:
        blocks.append(Details(f"Notes on the data ({len(rest)})", rest))
    return blocks


def _bias_tiles(row: Any, level: float) -> list[Tile]:
    spread = f"{100 * level:g}% interval {numbers.interval(row['bias_low'], row['bias_high'])}"
    return [
        Tile("Estimated bias", numbers.number(row["bias"]), spread),
        Tile(
            "Smallest bias it would find", numbers.number(row["detectable"]), "four times in five"
        ),
    ]


def _test(result: RiskResult, tab: Tab) -> list[Block]:
    analysis = result.analyses[last_shift(result)]
    of_features = []
    if numbers.is_number(p_mixture := analysis.fit.p_mixture):
        detail = "are they a mix of the sources' classes?"
        of_features = [
            Tile("p-value for the target's features", numbers.p_value(p_mixture), detail)
        ]
    if analysis.fit.layout.is_mixture and analysis.baseline is None and not of_features:
        raise InputError(
            "There is no test: it needs target labels, or more target rows and features."
        )
    if of_features and analysis.baseline is None:
        text = (
            "Under label shift, one set of class shares must explain every feature of the target. "
            "That needs no labels. But a change within the classes can look just like a change in "
            "their shares, and only labels can show it."
        )
        return [Tiles(of_features), Text(text, "muted")]
    figure = charts.test(result)
    table = result.table()
    table = table[table["shift"] == last_shift(result)]
    p_value = Tile("p-value", numbers.p_value(table["p_value"].iloc[0]), "against target-only")
    headings = {**varying(result), "group": "Group", "z": "z", "p_value": "p"}
    mean = analysis.outcome_reading
    of_mean = (
        [Tile("p-value for the outcome's mean", numbers.p_value(mean.p_value), "whatever the loss")]
        if mean and mean.test and result.labels[0] != "mean"
        else []
    )
    return [
        Tiles(
            [
                p_value,
                *of_mean,
                *of_features,
                *_bias_tiles(result.sensitivity().iloc[0], result.level),
            ]
        ),
        figure,
        *([figures_table(table, "Tests", headings)] if len(table) > 1 else []),
        Text(
            "Target-only assumes nothing of the sources, so the difference from it estimates the "
            "bias. The test rejects in the shaded tails. With few target labels it finds only "
            "large biases, so passing it does not show that the assumption is true.",
            "muted",
        ),
    ]


def _overlap(result: RiskResult, tab: Tab) -> list[Block]:
    table = result.overlap()
    headings = {
        "block": "Block",
        "source_rows": "Source rows",
        "effective_n": "Effective size",
        "largest_share": "Largest weight",
        "uncovered": "Target not covered",
    }
    return [
        Row(charts.overlap(result)),
        figures_table(table[table["shift"] == last_shift(result)], "Overlap", headings),
        Text(
            "A row's weight is high where the target is common and the sources are rare. Target "
            "rows to the right of all the sources have nothing similar to borrow from.",
            "muted",
        ),
    ]


def _folds(result: RiskResult, tab: Tab) -> list[Block]:
    text = (
        "Each fold is judged with functions fitted on the others. A fold holds only part of the "
        "target, so folds scatter more widely than the final interval."
    )
    if result.table()["spread"].iloc[-1] > 0:
        text += " Here they allow for the spread; as they stream in, they take sharing as exact."
    return [charts.folds(result), Text(text, "muted")]


@dataclass(frozen=True, eq=False)
class _CellTable(Table):
    """Keeps the tests behind the table, for the grid to show in its cells."""

    tests: pd.DataFrame | None = None


def cell_tests_in(opened: Mapping[str, Sequence[Block]]) -> pd.DataFrame | None:
    return next((b.tests for b in opened.get("Cells", []) if isinstance(b, _CellTable)), None)


def _cells(result: RiskResult, tab: Tab) -> list[Block]:
    tests = result.cell_tests(progress=tab.progress)
    figure = questions.cells(tests)
    ranked = tests.sort_values("p_value").reset_index(drop=True)
    headings = {"population": "Population", "block": "Block", "bias": "Bias", "se": "SE"}
    table = figures_table(ranked, "", headings | {"p_adjusted": "Adjusted p", "gain": "Gain"})
    flagged = list(ranked.index[ranked["flagged"]])
    return [
        Note(Topic.ADVICE, f"Each cell is tested as the only one shared. {_CHOOSE_FIRST}"),
        figure,
        _CellTable(table.frame, "Tests of single cells", table.formats, flagged, tests),
    ]


def _sensitivity(result: RiskResult, tab: Tab) -> list[Block]:
    # A value belongs to one quantity, and must not outlive a change of it.
    option = f"reference for the {result.labels[0]} of {result.outcome}"
    reference, is_example = tab.options.get(option), option not in tab.options
    if reference is None:
        reference = questions.round_reference(result.sensitivity().iloc[0])
    first = result.sensitivity(reference=reference).iloc[0]
    table = result.sensitivity(questions.violations(first), reference=reference)
    side = "below" if first["estimate"] < reference else "above"
    claim = f"“the {questions.spoken(result.labels[0])} is {side} {reference:g}”"

    figures = questions.sensitivity(table, reference, result.labels[0])

    def frame(index: int, row: Any) -> list[Block]:
        stands = not row.ci_low <= reference <= row.ci_high
        text = (
            f"Allowing for a bias of up to {row.violation:.3g}, the interval is "
            f"{numbers.interval(row.ci_low, row.ci_high)}, and {claim} "
            f"{'stands' if stands else 'cannot be claimed'}."
        )
        return [Text(text), figures[index]]

    tiles = [Tile("Tipping point", numbers.number(first["tipping_point"]), f"for {claim}")]
    tiles += _bias_tiles(first, result.level) if numbers.is_number(first["bias"]) else []
    return [
        Tiles(tiles),
        Choices([Number(option, "Value to compare with", (), reference)]),
        *([Text(_EXAMPLE.format(reference), "muted")] if is_example else []),
        Frames(
            "Bias allowed for",
            [f"{violation:.3g}" for violation in table["violation"]],
            [frame(index, row) for index, row in enumerate(table.itertuples())],
        ),
    ]


def _plan(result: RiskResult, tab: Tab) -> list[Block]:
    split, plan = result.gain_split(), result.plan()
    labelled = result.labelled_sizes[result.target]
    first = split.iloc[0]
    tiles = [
        Tile(
            "As precise as",
            numbers.count(result.equivalent_rows()),
            f"labelled target rows; you have {labelled:,}",
        ),
        Tile(
            "Width of the interval", numbers.number(plan["width"].iloc[0]), "with the present rows"
        ),
    ]
    if len(split) > 1:
        rest = f"of the loss in one row; {numbers.percent(1 - first['share'])} is not"
        tiles.append(
            Tile(f"Variance due to {first['block']}", numbers.percent(first["share"]), rest)
        )
    return [
        Tiles(tiles),
        Row([questions.gain(split), questions.plan(plan)]),
        Text(
            "Sharing a block shrinks only that block's part of the variance. The expected widths "
            "take the assumption to be true, and new rows to be like the present ones.",
            "muted",
        ),
        *(labels.labelling(result, tab) if result.unlabelled else []),
    ]


def _sites(result: RiskResult, tab: Tab) -> list[Block]:
    figures = site_charts.deviations(result.deviations(), result.level)
    row = result.table().query("shift == @last", local_dict={"last": last_shift(result)}).iloc[0]
    return [
        Tiles(
            [
                Tile("Spread allowed for", numbers.number(row["spread"]), "a standard deviation"),
                Tile(
                    "Do the sources agree?",
                    numbers.p_phrase(row["p_sources"]),
                    "needs no target labels",
                ),
            ]
        ),
        *figures,
        Text(
            "The target is taken for one more site like these. The interval then holds on average "
            "over such sites, and not at every possible one.",
            "muted",
        ),
    ]


def _backtest(result: RiskResult, tab: Tab) -> list[Block]:
    return backtest_blocks(result.backtest(progress=tab.progress), result.labels[0])


def _with_caveat(make: Any, result: RiskResult, tab: Tab) -> list[Block]:
    caveat = result.caveat()
    return [*([Note(Topic.REJECTED, caveat)] if caveat else []), *make(result, tab)]


def tabs(result: RiskResult, tried: Tried | None = None, invite: bool = False) -> Tabs:
    """`invite` tells a user who has shared nothing yet how to go on."""
    makers = {
        "Test": _test,
        "Sites": _sites,
        "Backtest": _backtest,
        "Overlap": _overlap,
        "Folds": _folds,
        **({"Groups": validation.groups} if result.groups else {}),
        **({"Models": validation.models} if result.models[1:] else {}),
        **({"Calibration": validation.calibration} if result.models else {}),
        **({"Decisions": validation.decisions} if result.models and result.is_event else {}),
        **({"Sets": labels.sets} if result.models else {}),
        "Cells": _cells,
        "Sensitivity": _sensitivity,
        "Plan": _plan,
    }
    if len(result.sizes) == 1:
        makers = {name: make for name, make in makers.items() if name not in _OF_SOURCES}
    first: Tabs = {"Estimates": partial(_estimates, result, tried, invite)}
    return first | {name: partial(_with_caveat, make, result) for name, make in makers.items()}


def _design(result: RiskResult) -> dict[str, str]:
    question = result.grid().question
    outcome, terms = question.outcome, {}
    if outcome is not None:
        event = f", with the event {outcome.event}" if result.is_event else ""
        terms["Outcome"] = f"{outcome.name}{event}"
    if result.is_event and any(loss in THRESHOLDED for loss in result.losses):
        terms["Threshold"] = ", ".join(f"{cut:g}" for cut in as_list(question.threshold))
    terms["Features"] = listing(question.features, 100) or "none"
    return terms | {role.replace("_", " ").capitalize(): x for role, x in result.design.items()}


def about(result: RiskResult) -> dict[str, str]:
    sizes = (
        f"{name} {size:,} ({result.labelled_sizes[name]:,} labelled)"
        for name, size in result.sizes.items()
    )
    left_out = "; ".join(f"{count:,} ({reason})" for reason, count in result.left_out.items())
    repeated = f" repeated {result.repeats} times" if result.repeats > 1 else ""
    return {
        "Target": result.target,
        "Sample sizes": ", ".join(sizes),
        **({"Rows left out": left_out} if left_out else {}),
        **({"Models": listing(result.models, 100)} if result.models else {}),
        **({} if result.horizon is None else {"Horizon": f"{result.horizon:g}"}),
        **_design(result),
        "Method": f"{result.n_folds}-fold cross-fitting{repeated}",
        "Level": f"{100 * result.level:g}%",
        "Seed": str(result.seed),
    }


def assumptions(result: RiskResult) -> dict[str, str]:
    grids = {name: text for name, text in result.assumptions.items() if name != TARGET_ONLY}
    return {f"Assumption ({name})": text for name, text in (grids or result.assumptions).items()}


PRESENTER = Presenter(charts.CHARTS, plain_headline, tabs, about, assumptions, RiskResult.caveat)
