"""Every grid that was tried on one question, so that a reader sees them all."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..data.errors import first_few
from ..data.groups import OVERALL
from ..data.notes import Topic
from ..risk.result import RiskResult
from ..risk.shift import TARGET_ONLY, Shift

MOST_GRIDS = 40


@dataclass(frozen=True)
class _Entry:
    shift: Shift
    label: str
    rows: list[dict[Any, Any]]


def _key(shift: Shift) -> Any:
    """An empty block assumes nothing, unless it is the last, where a precomputed loss lies."""
    parts: Any = shift.assumptions
    return *(part for part in parts[:-1] if any(part)), parts[-1]


def _sharing(shift: Shift, sources: list[str]) -> str:
    def who(names: Any) -> str:
        absent = [name for name in sources if name not in names]
        if len(absent) < min(len(names), 3) and len(sources) > 2:
            return f"all but {', '.join(absent)}" if absent else "all"
        return ", ".join(names) if len(names) <= 3 else f"{len(names)} sources"

    parts = [f"{block}: {who(names)}" for block, names in shift.shared.items() if names]
    return "; ".join(parts) or "nothing shared"


def _difference(shift: Shift, twin: Shift) -> str:
    """What sets a grid apart from one whose sharing reads the same."""
    ours, theirs = (
        {name: block for block, names in each.blocks.items() for name in names}
        for each in (shift, twin)
    )
    changes = [f"no {name}" for name in theirs if name not in ours]
    changes += [f"{name} in {block}" for name, block in ours.items() if theirs.get(name) != block]
    for block, names in shift.shared.items():
        others = twin.shared.get(block, ())
        changes += [f"with {name}" for name in names if name not in others]
        changes += [f"not {name}" for name in others if name not in names]
    return first_few(changes, 3) or " before ".join(shift.blocks)


class Tried:
    """The figures of each grid, in the order first seen. `count` includes those dropped since."""

    def __init__(self) -> None:
        self.entries: dict[Any, _Entry] = {}
        self.count = 0

    def shifts(self) -> list[Shift]:
        return [entry.shift for entry in self.entries.values()]

    def add(self, result: RiskResult) -> None:
        table, exact = result.table(), result.table(exact=True)
        for end in ("low", "high"):
            table[f"exact_{end}"] = exact[f"ci_{end}"].where(table["spread"] > 0)
        rows = [row for row in table.to_dict("records") if row.get("group", OVERALL) == OVERALL]
        sources = [name for name in result.sizes if name != result.target]
        for name, shift in result.shifts.items():
            key = TARGET_ONLY if name == TARGET_ONLY else _key(shift)
            known = self.entries.get(key)
            self.count += known is None and name != TARGET_ONLY
            label = "target only" if name == TARGET_ONLY else name
            if known is not None and (name == "custom" or name == known.shift.name):
                label = known.label
            elif name == "custom":
                label = _sharing(shift, sources)
                alike = (
                    e.shift for e in self.entries.values() if _sharing(e.shift, sources) == label
                )
                if (twin := next(alike, None)) is not None:
                    label = f"{_difference(shift, twin)}; {label}"
                label = f"{self.count}. {label}"
            if any(e.label == label for other, e in self.entries.items() if other != key):
                label = f"{self.count}. {label}"
            kinds = {note.kind for note in result.notes if note.shift == name}
            serious = any(
                note.serious and note.kind in _WARNINGS
                for note in result.notes
                if note.shift == name
            )
            shared = {
                "label": label,
                "detail": result.assumptions[name],
                "key": key,
                "serious": serious,
            }
            shared["warning"] = ", ".join(_WARNINGS[kind] for kind in _WARNINGS if kind in kinds)
            own = [{**row, **shared} for row in rows if row["shift"] == name]
            self.entries[key] = _Entry(shift, label, own)
        present = {TARGET_ONLY, *map(_key, result.shifts.values())}
        for key in [key for key in self.entries if key not in present][:-MOST_GRIDS]:
            del self.entries[key]

    def and_also(self, result: RiskResult) -> Tried:
        """A copy that has this result too."""
        both = Tried()
        both.entries, both.count = dict(self.entries), self.count
        both.add(result)
        return both


_WARNINGS = {
    Topic.REJECTED: "rejected",
    Topic.DISAGREEMENT: "sources differ",
    Topic.OVERLAP: "poor overlap",
    Topic.MISFIT: "fit in doubt",
}


def lines_of(result: RiskResult, tried: Tried | None) -> pd.DataFrame:
    """A row for each line of the forest plots. Earlier grids show only the first model."""
    tried = Tried().and_also(result) if tried is None else tried
    keys = [TARGET_ONLY if name == TARGET_ONLY else _key(s) for name, s in result.shifts.items()]
    lines = []
    for key, entry in tried.entries.items():
        for row in entry.rows:
            if key in keys or row["model"] in ("", *result.models[:1]):
                role = "alarm" if row["serious"] else "current"
                role = "reference" if key == TARGET_ONLY else role if key in keys else "other"
                lines.append({**row, "role": role, "is_last": key == keys[-1]})
    return pd.DataFrame(lines).drop(columns="key")
