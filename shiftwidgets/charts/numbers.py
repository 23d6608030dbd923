"""Numbers as people read them, the same in charts, tables and sentences."""

import math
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


def count(value: Any) -> str:
    return f"{value:,.0f}" if is_number(value) else MISSING


def percent(value: Any) -> str:
    return f"{round(100 * value):d}%" if is_number(value) else MISSING


def p_value(value: Any) -> str:
    if not is_number(value):
        return MISSING
    return "< 0.001" if value < 0.001 else f"{value:.{3 if value < 0.1 else 2}f}"


def p_phrase(value: Any) -> str:
    text = p_value(value)
    return f"p {text}" if text.startswith("<") else f"p = {text}"


def interval(low: Any, high: Any) -> str:
    return f"{number(low)} to {number(high)}" if is_number(low) and is_number(high) else MISSING
