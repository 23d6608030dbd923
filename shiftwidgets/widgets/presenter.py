"""A result's headline and tabs, each computed when first asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module
from types import ModuleType
from typing import Any

from ..data.errors import InputError
from ..data.notes import Note
from .blocks import Block, Tab, Tabs
from .history import Settings


def presenter_of(result: Any) -> ModuleType:
    """The module with `headline`, `tabs` and `about` for this kind of result."""
    return import_module(f"{__package__}.{result._subject}_tabs")


def build_tab(tabs: Tabs, name: str, tab: Tab) -> Sequence[Block]:
    """A tab's content; where its analysis does not apply, the reason."""
    try:
        return tabs[name](tab)
    except InputError as error:
        return [Note("unavailable", str(error))]


@dataclass(eq=False)
class Fitted:
    """A finished fit, with the tabs that have been opened on it."""

    settings: Settings
    result: Any
    seconds: float
    warnings: list[Note]
    status: dict[str, Any]
    headline: Sequence[Block] = ()
    opened: dict[str, Sequence[Block]] = field(default_factory=dict)
