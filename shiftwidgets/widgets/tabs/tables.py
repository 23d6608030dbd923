"""A result's table as a reader sees it."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ...data import numbers
from ...risk.result import RiskResult
from ..core.blocks import Table

FIGURES = {"estimate": "Estimate", "se": "SE", "ci_low": "Lower", "ci_high": "Upper"}
KEYS = {"outcome": "Outcome", "level": "Level", "statistic": "Statistic"}
TESTED = {**FIGURES, "gain": "Gain", "p_value": "Test p"}
_FORMATS = {
    "threshold": "{:g}".format,
    **dict.fromkeys(("p_value", "p_adjusted", "p_sources"), numbers.p_value),
    **dict.fromkeys(("gain", "largest_share", "uncovered", "share"), numbers.percent),
    "effective_n": numbers.count,
    **dict.fromkeys(("design_effect", "smallest", "largest"), "{:.2f}".format),
}


def last_shift(result: RiskResult) -> str:
    return [*result.shifts][-1]


def varying(result: RiskResult) -> dict[str, str]:
    """The headings of what tells a grid's rows apart."""
    both = {"model": ("Model", result.models), "loss": ("Loss", result.losses)}
    several = {name: heading for name, (heading, values) in both.items() if values[1:]}
    return several | {"threshold": "Threshold", "term": "Class" if result.classes else "Term"}


def figures_table(
    frame: pd.DataFrame, caption: str, headings: Mapping[str, str], **more: Any
) -> Table:
    """The columns named in `headings`, less those that are empty."""
    kept = {
        name: heading
        for name, heading in headings.items()
        if name in frame
        and any(cell == cell and cell not in ("", None) for cell in frame[name].tolist())
    }
    formats: dict[str, Any] = dict(_FORMATS)
    scales = (len(set(frame.get(name, ()))) for name in ("loss", "outcome", "statistic"))
    if "ci_low" in frame and max(scales) < 2 and "term" not in kept:
        show = numbers.alike(frame["ci_low"], frame["ci_high"])
        formats |= dict.fromkeys((*FIGURES, "predicted", "observed", "own", "spread"), show)
    shown = pd.DataFrame({heading: frame[name] for name, heading in kept.items()})
    return Table(shown, caption, {kept[n]: formats[n] for n in kept if n in formats}, **more)
