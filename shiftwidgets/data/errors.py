"""What goes wrong with an input, and the checks that every entry point shares."""

from collections.abc import Iterable
from numbers import Integral, Real


class InputError(ValueError):
    """The table or an argument cannot be used; the message gives the cause and the remedy."""


class ShiftError(InputError):
    """The grid of assumptions is malformed, or does not fit the table."""


class ShiftWarning(UserWarning):
    """A result was computed, and must be read with the caution that the message gives."""


def listing(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items for a message."""
    quoted = [f'"{item}"' for item in items]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def check_fraction(name: str, value: object) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} must be a number between 0 and 1; got {value!r}.")
    return float(value)


def check_count(name: str, value: object, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}; got {value!r}.")
    return int(value)
