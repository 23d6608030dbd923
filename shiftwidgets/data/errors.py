"""What goes wrong with an input, and the checks that every entry point shares."""

from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any


class InputError(ValueError):
    """The table or an argument cannot be used; the message gives the cause and the remedy."""


class ShiftError(InputError):
    """The grid of assumptions is malformed, or does not fit the table."""


class NotApplicable(InputError):
    """A method cannot be used on this target, though others may be."""


class ShiftWarning(UserWarning):
    """A result was computed, and must be read with the caution that the message gives."""


def first_few(texts: Sequence[str], most: int, separator: str = ", ") -> str:
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return separator.join(texts[:most]) + rest


def listing(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items for a message."""
    return first_few([f'"{item}"' for item in items], most)


def check_choice(name: str, value: Any, choices: Iterable[Any], default: int | None = None) -> Any:
    """`value`, which must be among the choices. None gives the one at `default`, if any."""
    options = list(choices)
    if value is None and default is not None:
        return options[default]
    if value not in options:
        raise InputError(f"{name} must be one of {listing(options, 20)}; got {value!r}.")
    return value


def check_fraction(name: str, value: object) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} must be a number between 0 and 1; got {value!r}.")
    return float(value)


def check_count(name: str, value: object, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}; got {value!r}.")
    return int(value)
