"""The designs that keep a saved page's grid clickable."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import combinations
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

    def with_code(view: SavedView, shift: Shift) -> SavedView:
        return replace(view, tabs={**view.tabs, "Code": [Code(code(shift))]})

    def designs(progress: Callable[[Progress], None]) -> Iterator[SavedView]:
        cells, sites = len(editable_cells(result.grid())), len(result.sizes)
        long = {"Cells": cells > _MOST_CELL_TESTS, "Backtest": sites > _MOST_BACKTESTS}
        given: dict[str, Sequence[Block]] = {name: [_NEEDS_PYTHON] for name in long if long[name]}
        given |= {name: opened[name] for name in long if opened and name in opened}
        yield with_code(_view(seen, options or {}, given, result), reported)
        view = partial(_view, seen, options or {}, {name: [_NEEDS_PYTHON] for name in _SLOW_TABS})
        for done, (shift, found) in enumerate(
            zip(others, result.under_each(others, view), strict=True)
        ):
            progress(Progress("designs", done, len(others)))
            if isinstance(found, InputError):
                refusals[_key(shift)] = str(found)
            else:
                yield with_code(found, shift)

    return Item(designs, risk_tabs.PRESENTER.terms(result), controls, refusals, has_grid=True)


def _view(
    seen: Tried,
    options: Mapping[str, Any],
    given: Mapping[str, Sequence[Block]],
    result: RiskResult,
) -> SavedView:
    """The tabs that are `given` are not computed."""
    grid, tabs = result.grid(), risk_tabs.tabs(result, seen.and_also(result))
    shift, cells = grid.shift, set(editable_cells(grid))
    contents = {name: given.get(name) or build_tab(tabs, name, Tab(options)) for name in tabs}
    leads_to = [
        [_key(shift.toggle(name, b)) if (name, b) in cells else None for b in shift.blocks]
        for name in grid.populations
    ]
    drawn = {**grid_json(grid, result.deviations()), "unused": []}
    return SavedView(plain_headline(result), contents, drawn, _key(shift), leads_to)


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
        subsets = (*combinations(cells, n + 1) for n in range(len(cells)))
        near = [switched(reported, subset) for subset in subsets]
    else:
        near = [switched(shift, [cell]) for shift in (reported, *visited) for cell in cells]
    distinct: dict[Any, Shift] = {}
    for shift in (reported, *visited, *near):
        distinct.setdefault(_key(shift), shift)
    return [*distinct.values()][1:]
