"""How a result is shown, and the stored views of it that a saved page holds."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...data.errors import InputError
from ...data.notes import Note, Topic
from ...result import Result
from ...runtime.progress import Listener
from .blocks import Block, Details, Tab, Tabs, Text
from .controls import Control

_MOST_WARNINGS, _MOST_FOLDED = 4, 50
_FEW_TABS = 6
_SECTIONS = {
    "Results": ("Estimates", "Groups", "Models"),
    "The model": ("Calibration", "Decisions", "Sets"),
    "The assumption": ("Test", "Sites", "Backtest", "Cells", "Sensitivity"),
    "The fit": ("Overlap", "Folds"),
}


def sections_of(tabs: Sequence[str]) -> list[dict[str, Any]]:
    """Many tabs, grouped by the reader's question. One that is alone keeps its own name."""
    homes = {tab: name for name, own in _SECTIONS.items() for tab in own}
    found: dict[str, list[str]] = {name: [] for name in _SECTIONS}
    for tab in tabs:
        found.setdefault(homes.get(tab, tab), []).append(tab)
    if len(tabs) <= _FEW_TABS:
        found = {tab: [tab] for tab in tabs}
    return [{"name": k if own[1:] else own[0], "tabs": own} for k, own in found.items() if own]


def plain_headline(result: Result) -> list[Block]:
    """The meaning of a result, and its first warnings."""
    serious = [note for note in result.notes if note.serious or note.kind == Topic.WITHHELD]
    blocks: list[Block] = [Text(result.summary(), "lead"), *serious[:_MOST_WARNINGS]]
    if more := serious[_MOST_WARNINGS:]:
        blocks.append(Details(f"More warnings ({len(more)})", more[:_MOST_FOLDED]))
    return blocks


def build_tab(tabs: Tabs, name: str, tab: Tab) -> Sequence[Block]:
    """A tab's content; where its analysis does not apply, the reason."""
    try:
        return tabs[name](tab)
    except InputError as error:
        return [Note(Topic.UNDEFINED, str(error))]


@dataclass(frozen=True)
class SavedView:
    """One precomputed state. `key` names it; `leads_to[row][block]` names what a click gives."""

    headline: Sequence[Block]
    tabs: Mapping[str, Sequence[Block]]
    grid: dict[str, Any] | None = None
    key: Any = None
    leads_to: Sequence[Sequence[Any]] = ()


@dataclass(frozen=True)
class Item:
    """One explorer or result on a page.

    `designs`, given a listener, yields the reported design and then any others. `refusals` gives
    the reason, by key, for each design that turned out to be impossible.
    """

    designs: Callable[[Listener], Iterable[SavedView]]
    about: Mapping[str, str] = field(default_factory=dict)
    controls: Sequence[Control] = ()
    refusals: Mapping[Any, str] = field(default_factory=dict)
    has_grid: bool = False


@dataclass(frozen=True)
class Presenter:
    """The views of one kind of result. The first chart and the first tab are the main ones.

    `assumptions` and `about` give terms and their descriptions, for a reader without the code.
    `caveat` gives the warning that goes on every chart of a grid.
    """

    charts: Mapping[str, Callable[..., Any]]
    headline: Callable[[Any], list[Block]]
    tabs: Callable[[Any], Tabs]
    about: Callable[[Any], dict[str, str]]
    assumptions: Callable[[Any], dict[str, str]] = lambda result: {}
    caveat: Callable[..., str] = lambda result, shift: ""

    def terms(self, result: Result) -> dict[str, str]:
        return self.assumptions(result) | self.about(result)

    def item(self, result: Result) -> Item:
        tabs = self.tabs(result)
        contents = {name: build_tab(tabs, name, Tab()) for name in tabs}
        return Item(lambda _: [SavedView(self.headline(result), contents)], self.terms(result))
