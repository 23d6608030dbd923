"""A result's table as a reader sees it."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ...data import numbers
from ..core.blocks import Table

FIGURES = {"estimate": "Estimate", "se": "SE", "ci_low": "Lower", "ci_high": "Upper"}
_FORMATS = {
    **dict.fromkeys(("p_value", "p_adjusted", "p_sources"), numbers.p_value),
    **dict.fromkeys(("gain", "largest_share", "uncovered", "share"), numbers.percent),
    "effective_n": numbers.count,
}


def figures_table(
    frame: pd.DataFrame, caption: str, headings: Mapping[str, str], **more: Any
) -> Table:
    """The columns named in `headings`, less those that are empty."""
    kept = {
        name: heading
        for name, heading in headings.items()
        if name in frame and any(cell == cell and cell != "" for cell in frame[name].tolist())
    }
    formats: dict[str, Any] = dict(_FORMATS)
    if "ci_low" in frame and len(set(frame.get("loss", ()))) < 2:
        show = numbers.alike(frame["ci_low"], frame["ci_high"])
        formats |= dict.fromkeys((*FIGURES, "predicted", "observed", "own", "spread"), show)
    shown = pd.DataFrame({heading: frame[name] for name, heading in kept.items()})
    return Table(shown, caption, {kept[n]: formats[n] for n in kept if n in formats}, **more)
