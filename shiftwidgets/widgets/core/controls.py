"""Pickers and sliders. The browser sees only labels; Python maps them back to values."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from ...data.errors import InputError


@dataclass(frozen=True)
class Control:
    """One setting.

    `options` is a list of values, shown by `str`, or a mapping from label to value. A present
    value that is not among them is offered too. `secondary` ones are folded under "Options".
    """

    name: str
    label: str
    options: Iterable[Any] | Mapping[str, Any]
    value: Any
    _: KW_ONLY
    help: str = ""
    secondary: bool = False

    kind: ClassVar[str]

    def _chosen(self) -> list[Any]:
        return [] if self.value is None else [self.value]

    def _labelled(self) -> dict[str, Any]:
        if isinstance(self.options, Mapping):
            labelled = dict(self.options)
        else:
            labelled = {str(option): option for option in self.options}
        for value in self._chosen():
            if _label_of(value, labelled) is None:
                labelled[str(value)] = value
        return labelled

    def json(self) -> dict[str, Any]:
        labelled = self._labelled()
        return {
            "type": self.kind,
            "name": self.name,
            "label": self.label,
            "help": self.help,
            "secondary": self.secondary,
            "options": list(labelled),
            "value": self._encode(labelled),
        }

    def _encode(self, labelled: dict[str, Any]) -> Any:
        return _label_of(self.value, labelled)

    def decode(self, label: Any) -> Any:
        """The value behind a label that the browser sent."""
        labelled = self._labelled()
        if label not in labelled:
            raise InputError(f'"{label}" is no longer a choice for {self.label}.')
        return labelled[label]


class Select(Control):
    """One of the options."""

    kind = "select"


class Multi(Control):
    """Any number of the options; the value is a list."""

    kind = "multi"

    def _chosen(self) -> list[Any]:
        return list(self.value or [])

    def _encode(self, labelled: dict[str, Any]) -> Any:
        return [_label_of(value, labelled) for value in self._chosen()]

    def decode(self, label: Any) -> Any:
        return [Control.decode(self, one) for one in label]


class Slider(Control):
    """One of a list of numbers, which need not be evenly spaced."""

    kind = "slider"

    def _labelled(self) -> dict[str, Any]:
        return {f"{stop:,.10g}": stop for stop in sorted({*self.options, self.value})}


class Number(Control):
    """Any number, typed in. It has no options."""

    kind = "number"

    def _encode(self, labelled: dict[str, Any]) -> Any:
        return f"{self.value:.10g}"

    def decode(self, label: Any) -> Any:
        # A number field sends a number, or nothing.
        if not label:
            raise InputError(f"{self.label} must be a number.")
        return float(label)


def same(first: Any, second: Any) -> bool:
    """Equality for settings, which may hold arrays and estimators; those match by identity."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(same(first[k], second[k]) for k in first)
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(same, first, second, strict=True))
    if getattr(first, "ndim", 0) or getattr(second, "ndim", 0):
        return first is second
    return first is second or bool(first == second)


def _label_of(value: Any, labelled: dict[str, Any]) -> str | None:
    return next((label for label, option in labelled.items() if same(option, value)), None)
