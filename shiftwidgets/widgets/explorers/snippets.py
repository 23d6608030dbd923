"""Python source that repeats a call, for the Code tab."""

import keyword
import math
import re
import sys
from collections.abc import Mapping
from inspect import signature
from typing import Any, Self

import numpy as np

from ..core.controls import same

_LINE = 80


class Expression(str):
    """Text that is already Python, such as the name of a variable, and a line that defines it."""

    definition: str

    def __new__(cls, text: str, definition: str = "") -> Self:
        self = super().__new__(cls, text)
        self.definition = definition
        return self


def variable_name(value: Any) -> Expression | None:
    """The name under which the notebook or script knows this very object."""
    names = (
        name
        for name, candidate in list(vars(sys.modules["__main__"]).items())
        if candidate is value and not name.startswith("_")
    )
    return next(map(Expression, names), None)


def call(function: Any, positional: Mapping[str, Any], keywords: Mapping[str, Any]) -> str:
    """A cell that calls the public `function` and shows the table; defaults are left out.

    `positional` maps a stand-in name, used if the object has no name of its own, to the object.
    """
    writer = _Writer()
    defaults = signature(function).parameters
    arguments = [writer.source(value, name, 1) for name, value in positional.items()]
    arguments += [
        f"{name}={writer.source(value, name, 1)}"
        for name, value in keywords.items()
        if name not in defaults or not same(value, defaults[name].default)
    ]
    lines = [
        *sorted(writer.imports),
        "import shiftwidgets as sw",
        "",
        *sorted(writer.definitions - {""}),
        *(f"# {name}: the {kind} that the explorer was given" for name, kind in writer.unnamed),
        f"result = sw.{function.__name__}(",
        *(f"    {argument}," for argument in arguments),
        ")",
        "result.table()",
    ]
    return "\n".join(lines)


def _wrap(opening: str, items: list[str], closing: str, depth: int) -> str:
    flat = f"{opening}{', '.join(items)}{closing}"
    if len(flat) + 4 * depth + 12 <= _LINE and "\n" not in flat:
        return flat
    indent = "    " * (depth + 1)
    lines = [""]
    for item in items:
        # Only lists run on; each argument or pair gets a line of its own.
        if lines[-1] and (opening != "[" or len(indent + lines[-1] + item) + 2 > _LINE):
            lines.append("")
        lines[-1] += f"{item}, "
    body = "".join(f"{indent}{line.rstrip()}\n" for line in lines)
    return f"{opening}\n{body}{'    ' * depth}{closing}"


class _Writer:
    def __init__(self) -> None:
        self.imports: set[str] = set()
        self.definitions: set[str] = set()
        self.unnamed: list[tuple[str, str]] = []

    def source(self, value: Any, role: str, depth: int) -> str:
        def inner(item: Any, name: Any = role) -> str:
            return self.source(item, str(name), depth + 1)

        match value:
            case Expression():
                self.definitions.add(value.definition)
                return value
            case np.generic():
                return inner(value.item())
            case str():
                text = repr(value)
                return text if '"' in value or "'" in value else f'"{text[1:-1]}"'
            case float() if not math.isfinite(value):
                return f'float("{value}")'
            case None | int() | float():
                return repr(value)
            case list():
                return _wrap("[", [inner(item) for item in value], "]", depth)
            case tuple():
                return _wrap(
                    "(", [inner(item) for item in value], ")" if value[1:] else ",)", depth
                )
            case Mapping():
                pairs = [f"{inner(key)}: {inner(item, key)}" for key, item in value.items()]
                return _wrap("{", pairs, "}", depth)
        return self._object(value, role, depth)

    def _object(self, value: Any, role: str, depth: int) -> str:
        kind = type(value).__name__
        if kind == "Shift":
            parts = {
                "blocks": {name: list(columns) for name, columns in value.blocks.items()},
                "shared": {name: list(names) for name, names in value.shared.items() if names},
                "name": value.name,
            }
            return self._constructor("sw.Shift", parts, depth)
        if kind == "Quantile":
            given = [value.q] if value.loss is None else [value.q, value.loss]
            return f"sw.quantile({', '.join(self.source(part, 'loss', depth) for part in given)})"
        if kind == "Regression":
            return f"sw.regression({self.source(list(value.columns), role, depth)})"
        if name := variable_name(value):
            return name
        if kind == "Margins":
            size = [f"size={value.size:.10g}"] if value.size else []
            return _wrap(
                "sw.Margins(", [self.source(value.to_dict(), role, depth + 1), *size], ")", depth
            )
        if kind == "Replicates":
            return f"sw.{value!r}"
        if kind == "Interval":
            self.imports.add("from pandas import Interval")
            return repr(value)
        if kind == "NamedMetric":
            return self._constructor("sw.metric", vars(value), depth)
        if kind in ("Timestamp", "Timedelta"):
            self.imports.add(f"from pandas import {kind}")
            return repr(value)
        if hasattr(type(value), "__sklearn_tags__") and not _may_be_fitted(value):
            if kind == "Pipeline" and all(n == type(s).__name__.lower() for n, s in value.steps):
                self.imports.add("from sklearn.pipeline import make_pipeline")
                steps = [self.source(step, name, depth + 1) for name, step in value.steps]
                return _wrap("make_pipeline(", steps, ")", depth)
            module = type(value).__module__.split("._")[0]
            self.imports.add(f"from {module} import {kind}")
            defaults = signature(type(value)).parameters
            changed = {
                name: setting
                for name, setting in value.get_params(deep=False).items()
                if name not in defaults or repr(setting) != repr(defaults[name].default)
            }
            return self._constructor(kind, changed, depth)
        stand_in = re.sub(r"\W", "_", role)
        if not stand_in.isidentifier() or keyword.iskeyword(stand_in):
            stand_in = f"my_{stand_in}"
        while stand_in in dict(self.unnamed):
            stand_in += "_"
        self.unnamed.append((stand_in, kind))
        return stand_in

    def _constructor(self, name: str, parts: Mapping[str, Any], depth: int) -> str:
        items = [f"{key}={self.source(part, key, depth + 1)}" for key, part in parts.items()]
        return _wrap(f"{name}(", items, ")", depth)


def _may_be_fitted(estimator: Any) -> bool:
    fitted = hasattr(estimator, "n_features_in_")
    return fitted or any(name.endswith("_") and name[0] != "_" for name in vars(estimator))
