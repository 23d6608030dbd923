"""What a tab is made of. `encode` turns blocks into the JSON of `js/src/types.ts`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import pandas as pd

from ...charts.figure import Figure, WholeChart
from ...data import numbers
from ...data.notes import Note
from ...runtime.progress import Listener, ignore
from .controls import Control, Select

MOST_TABLE_ROWS = 500


@dataclass(frozen=True)
class Text:
    text: str
    tone: Literal["lead", "plain", "muted", "heading"] = "plain"


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Tile:
    label: str
    value: str
    detail: str = ""


@dataclass(frozen=True)
class Tiles:
    """A few large figures in a row."""

    tiles: Sequence[Tile]


@dataclass(frozen=True, eq=False)
class Table:
    """A frame whose column names are the headings.

    `highlight` holds row positions. `figures` names text columns to align as numbers.
    """

    frame: pd.DataFrame
    caption: str
    formats: Mapping[str, Callable[[Any], str]] = field(default_factory=dict)
    highlight: Sequence[int] = ()
    figures: Sequence[str] = field(default=(), kw_only=True)

    def columns(self) -> list[dict[str, Any]]:
        return [
            {"label": str(name), "numeric": dtype.kind in "iuf" or name in self.figures}
            for name, dtype in self.frame.dtypes.items()
        ]

    def rows(self) -> list[list[str]]:
        by_kind = {"f": numbers.number, "i": numbers.count, "u": numbers.count}
        formats = [
            self.formats.get(name, by_kind.get(dtype.kind, str))
            for name, dtype in self.frame.dtypes.items()
        ]
        rows = [
            [
                numbers.MISSING if pd.isna(cell) else show(cell)
                for show, cell in zip(formats, row, strict=True)
            ]
            for row in self.frame.head(MOST_TABLE_ROWS).itertuples(index=False, name=None)
        ]
        if left_out := len(self.frame) - len(rows):
            rows.append([f"and {left_out:,} more rows, in Python"] + [""] * (len(formats) - 1))
        return rows


@dataclass(frozen=True)
class Choices:
    """Controls inside a tab. They refit nothing; their values arrive in `Tab.options`."""

    controls: Sequence[Control]


@dataclass(frozen=True)
class Row:
    """Blocks side by side, where there is room."""

    blocks: Sequence[Block]


@dataclass(frozen=True)
class Details:
    """Blocks folded under one line."""

    summary: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Frames:
    """A slider over precomputed content, one frame a stop; it needs no Python to move."""

    label: str
    labels: Sequence[str]
    frames: Sequence[Sequence[Block]]
    start: int = 0


type Block = (
    Text | Note | Code | Tiles | Table | Figure | WholeChart | Choices | Row | Details | Frames
)


@dataclass(frozen=True)
class Tab:
    """What the function behind a tab is given: the values of its `Choices`, and a listener."""

    options: Mapping[str, Any] = field(default_factory=dict)
    progress: Listener = ignore

    def select(
        self, name: str, label: str, options: Sequence[Any] | Mapping[str, Any], default: Any = None
    ) -> Select:
        """A picker for `Choices`. It keeps the user's value for as long as that is on offer."""
        values = list(options.values() if isinstance(options, Mapping) else options)
        chosen = self.options.get(name, default)
        return Select(name, label, options, chosen if chosen in values else values[0])


type Tabs = dict[str, Callable[[Tab], Sequence[Block]]]


def encode(blocks: Sequence[Block], specs: dict[str, Any]) -> list[dict[str, Any]]:
    """Strict JSON for the blocks. Chart specs go into `specs`, once each."""
    return [_encode(block, specs) for block in blocks]


def _encode(block: Block, specs: dict[str, Any]) -> dict[str, Any]:
    match block:
        case Text() | Code() | Tiles():
            return {"type": type(block).__name__.lower(), **asdict(block)}
        case Note():
            return {"type": "note", "text": str(block), "serious": bool(block.serious)}
        case Table():
            return {
                "type": "table",
                "caption": block.caption,
                "columns": block.columns(),
                "rows": block.rows(),
                "highlight": [int(row) for row in block.highlight],
            }
        case Figure() | WholeChart():
            key, specs[key] = block.spec()
            labels = {"title": block.title, "alt": block.alt}
            return {"type": "chart", "spec": key, "values": block.values(), **labels}
        case Choices():
            return {"type": "controls", "controls": [control.json() for control in block.controls]}
        case Row():
            return {"type": "row", "blocks": encode(block.blocks, specs)}
        case Details():
            inner = encode(block.blocks, specs)
            return {"type": "details", "summary": block.summary, "blocks": inner}
        case Frames():
            return {
                "type": "frames",
                "label": block.label,
                "labels": list(block.labels),
                "frames": [encode(frame, specs) for frame in block.frames],
                "start": int(block.start) % len(block.frames),
            }
