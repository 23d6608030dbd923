"""Numbers as people read them, the same in charts, tables and sentences."""

import math
from collections.abc import Callable, Iterable
from typing import Any

MISSING = "–"


def is_number(value: Any) -> bool:
    return value is not None and math.isfinite(value)


def number(value: Any) -> str:
    """Three decimals near 1, and at least three significant digits elsewhere."""
    if not is_number(value):
        return MISSING
    size = abs(value)
    if size and not 1e-4 <= size < 1e9:
        return f"{value:.2e}"
    decimals = 3 if size == 0 else 2 - math.floor(math.log10(size))
    return f"{value:,.{3 if 1 <= size < 10 else min(max(decimals, 0), 5)}f}"


def alike(lows: Iterable[Any], highs: Iterable[Any]) -> Callable[[Any], str]:
    """One format for estimates that are read together, fine enough for their narrowest interval."""
    pairs = [pair for pair in zip(lows, highs, strict=True) if all(map(is_number, pair))]
    widths = [high - low for low, high in pairs if high > low]
    if not widths or not 1e-5 < min(widths) < 1e9:
        return number
    largest = max(abs(limit) for pair in pairs for limit in pair)
    decimals = max(1 - math.floor(math.log10(min(widths))), 3 if largest < 10 else 0)
    return lambda value: f"{value:,.{decimals}f}" if is_number(value) else MISSING


def count(value: Any) -> str:
    return f"{value:,.0f}" if is_number(value) else MISSING


def percent(value: Any) -> str:
    if not is_number(value):
        return MISSING
    return "< 1%" if 1e-9 < value < 0.005 else f"{round(100 * value):d}%"


def p_value(value: Any) -> str:
    if not is_number(value):
        return MISSING
    return "< 0.001" if value < 0.001 else f"{value:.{3 if value < 0.1 else 2}f}"


def p_phrase(value: Any) -> str:
    text = p_value(value)
    return f"p {text}" if text.startswith("<") else f"p = {text}"


def interval(low: Any, high: Any, show: Callable[[Any], str] | None = None) -> str:
    show = show or alike([low], [high])
    return f"{show(low)} to {show(high)}" if is_number(low) and is_number(high) else MISSING


def with_interval(value: float, low: float, high: float, level: float) -> str:
    """As in "0.152 (95% interval 0.130 to 0.177)"."""
    show = alike([low], [high])
    if not (is_number(low) and is_number(high)):
        return show(value)
    return f"{show(value)} ({100 * level:g}% interval {interval(low, high, show)})"
