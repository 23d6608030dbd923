"""The designs that keep a saved page's grid clickable."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import chain, combinations
from typing import Any

from ...charts.tried import Tried
from ...data.errors import InputError
from ...data.notes import Note, Topic
from ...risk.result import RiskResult
from ...risk.shift import Shift
from ...runtime.progress import Progress
from ..core.blocks import Block, Code, Tab
from ..core.controls import Control
from ..core.presenter import Item, SavedView, build_tab, plain_headline
from . import risk as risk_tabs
from .grid import editable_cells, grid_json

# With this many cells or fewer, every design is on the page.
_FEW_CELLS = 6
# These refit, so a page holds them only for the reported design.
_SLOW_TABS = ("Calibration", "Decisions", "Sets", "Cells", "Backtest")
_MOST_CELL_TESTS, _MOST_BACKTESTS = 12, 40
_NEEDS_PYTHON = Note(Topic.UNDEFINED, "This tab was not computed for this design; it needs Python.")


def item_of(
    result: RiskResult,
    tried: Tried | None = None,
    code: Callable[[Shift], str] = lambda shift: f"shift = sw.{shift!r}",
    controls: Sequence[Control] = (),
    opened: Mapping[str, Sequence[Block]] | None = None,
    options: Mapping[str, Any] | None = None,
) -> Item:
    """An explorer passes its `code` for a grid, the tabs `opened` so far, and their `options`."""
    seen = Tried().and_also(result) if tried is None else tried
    reported = result.grid().shift
    others = _other_designs(result, reported, seen)
    refusals: dict[Any, str] = {}

    def design(shift: Shift, of: RiskResult) -> SavedView:
        grid = of.grid()
        cells = set(editable_cells(grid))
        long = {"Cells": len(cells) > _MOST_CELL_TESTS, "Backtest": len(of.sizes) > _MOST_BACKTESTS}
        skipped = [name for name in _SLOW_TABS if of is not result or long.get(name)]
        tabs = risk_tabs.tabs(of, seen.and_also(of))
        contents: dict[str, Sequence[Block]] = {
            name: [_NEEDS_PYTHON] if name in skipped else build_tab(tabs, name, Tab(options or {}))
            for name in tabs
        }
        if of is result and opened:
            contents |= {name: opened[name] for name in long if name in opened}
        contents["Code"] = [Code(code(shift))]
        leads_to = [
            [_key(shift.toggle(name, b)) if (name, b) in cells else None for b in shift.blocks]
            for name in grid.populations
        ]
        drawn = {**grid_json(grid, of.deviations()), "unused": []}
        return SavedView(plain_headline(of), contents, drawn, _key(shift), leads_to)

    def designs(progress: Callable[[Progress], None]) -> Iterator[SavedView]:
        yield design(reported, result)
        for done, shift in enumerate(others):
            progress(Progress("designs", done, len(others)))
            try:
                other = result.under(shift)
            except InputError as error:
                refusals[_key(shift)] = str(error)
            else:
                yield design(shift, other)

    return Item(designs, risk_tabs.PRESENTER.terms(result), controls, refusals, has_grid=True)


def _key(shift: Shift) -> Any:
    return shift.assumptions


def _other_designs(result: RiskResult, reported: Shift, tried: Tried) -> list[Shift]:
    """Those that clicks can reach, the likeliest to be wanted first."""
    cells = editable_cells(result.grid())

    def switched(shift: Shift, chosen: Sequence[tuple[str, str]]) -> Shift:
        return reduce(lambda s, cell: s.toggle(*cell), chosen, shift.replace(name="custom"))

    visited = [shift for shift in reversed(tried.shifts()) if shift.blocks == reported.blocks]
    visited = [shift for shift in visited if [*shift.blocks] == [*reported.blocks]]
    if len(cells) <= _FEW_CELLS:
        subsets = chain.from_iterable(combinations(cells, n + 1) for n in range(len(cells)))
        near = [switched(reported, subset) for subset in subsets]
    else:
        near = [switched(shift, [cell]) for shift in (reported, *visited) for cell in cells]
    distinct: dict[Any, Shift] = {}
    for shift in (reported, *visited, *near):
        distinct.setdefault(_key(shift), shift)
    return [*distinct.values()][1:]
