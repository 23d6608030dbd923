"""A Shift laid over a table: what each block holds and what each population observes."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ..data.arrays import BoolArray, FloatArray
from ..data.errors import InputError, ShiftError, listing
from ..data.features import refuse_reserved
from ..data.table import find_column
from .models import Prediction
from .question import Question
from .shift import PRESETS, TARGET_ONLY, Shift

CellState = Literal["target", "shared", "free", "unobserved"]


@dataclass(frozen=True)
class Cell:
    """`lacks` names what is empty in all `rows` of a population that does not observe a block."""

    state: CellState
    rows: int
    lacks: str | None = None

    @property
    def reason(self) -> str:
        if self.lacks is None:
            return ""
        return f'column "{self.lacks}" is empty in all its {self.rows:,} rows'

    @property
    def is_editable(self) -> bool:
        return self.state in ("shared", "free")


@dataclass(frozen=True, eq=False)
class Block:
    """`joined` are the columns of `by` and of a regression that the Shift did not list."""

    name: str
    columns: tuple[Hashable, ...]
    predictions: tuple[Prediction, ...]
    joined: tuple[Hashable, ...]
    loss: Hashable | None
    holds_outcome: bool

    @property
    def chips(self) -> tuple[str, ...]:
        """What belongs to the block without being listed in it."""
        implied = [p.name for p in self.predictions if not _is_listed(p, self.columns)]
        loss = [] if self.loss is None or self.loss in self.columns else [self.loss]
        return tuple(map(str, (*implied, *self.joined, *loss)))

    @property
    def is_empty(self) -> bool:
        return not self.columns and not self.chips


def _is_listed(prediction: Prediction, columns: Sequence[Hashable]) -> bool:
    return any(name in columns for name in prediction.stored_in or (prediction.name,))


class Grid:
    """`cells[population][block]` describes each cell; the target comes first in `populations`."""

    def __init__(self, question: Question, shift: Shift) -> None:
        sample = question.sample
        self.question, self.shift = question, shift
        self.blocks = _place(question, shift)
        others = [name for name in sample.names if name != sample.target_name]
        self.populations = (sample.target_name, *others)
        self.sizes = dict(zip(sample.names, sample.counts().tolist(), strict=True))
        self.cells: dict[str, dict[str, Cell]] = {name: {} for name in self.populations}
        lacks: dict[str, str] = {}
        for block in self.blocks:
            for column, values in self._contents(block):
                for code in np.flatnonzero(~sample.observes(values)):
                    lacks.setdefault(sample.names[code], str(column))
            for name in self.populations:
                state: CellState = "shared" if name in shift.shared[block.name] else "free"
                state = "target" if name == sample.target_name else state
                self.cells[name][block.name] = Cell(
                    "unobserved" if name in lacks else state, self.sizes[name], lacks.get(name)
                )
            if block.holds_outcome and not question.has_outcome[sample.in_target].any():
                # The target's features still speak of its classes.
                lacks.pop(sample.target_name, None)

    def check_sharers(self, block: Block) -> None:
        for source in self.shift.shared[block.name]:
            if reason := self.cells[str(source)][block.name].reason:
                able = [name for name, cell in self.cells[str(source)].items() if not cell.reason]
                rest = f"; it can still share {listing(able)}" if able else ""
                raise ShiftError(
                    f'"{source}" cannot share block "{block.name}": {reason}. Remove it from '
                    f'shared["{block.name}"]{rest}.'
                )

    def _contents(self, block: Block) -> list[tuple[Hashable, FloatArray]]:
        question = self.question
        columns = [question.sample.column(name) for name in self.features_of(block)]
        if block.holds_outcome and question.outcome is not None:
            columns.insert(0, question.outcome.column)
        if block.loss is not None and question.stored_loss is not None:
            columns.append(question.stored_loss)
        contents = [(column.name, column.values) for column in columns]
        return contents + [(p.name, p.presence) for p in block.predictions]

    def features_of(self, block: Block) -> list[Hashable]:
        """The block's columns other than the outcome, the loss and the predictions."""
        special = _special_names(self.question)
        return [name for name in (*block.columns, *block.joined) if name not in special]

    def observers(self, block: Block) -> BoolArray:
        names = self.question.sample.names
        return np.array([self.cells[name][block.name].state != "unobserved" for name in names])

    @property
    def unused(self) -> list[Hashable]:
        placed = {name for block in self.blocks for name in (*block.columns, *block.joined)}
        return [name for name in self.question.candidates if name not in placed]

    @property
    def sentence(self) -> str:
        """What the grid assumes, in plain words."""
        target = self.question.sample.target_name
        claims: list[str] = []
        earlier: list[str] = []
        for block in self.blocks:
            if block.is_empty:
                continue
            words = _describe(block)
            if sources := self.shift.shared[block.name]:
                given = f"Given {_join(earlier)}, " if earlier else "The distribution of "
                verb = "is distributed" if earlier else "is the same"
                claims.append(f"{given}{words} {verb} in {_join(sources, 4)} as in {target}.")
            earlier.append(words)
        return " ".join(claims) or f"Nothing is assumed: only the rows of {target} are used."


def _join(items: Sequence[Any], most: int = 12) -> str:
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _describe(block: Block) -> str:
    members = [*block.columns, *block.chips]
    if len(members) == 1:
        return str(members[0])
    return f"{block.name} (with {_join(block.chips, 3)})" if block.chips else str(block.name)


def _special_names(question: Question) -> set[Hashable]:
    names = {part.name for part in (question.outcome, question.stored_loss) if part is not None}
    computed = {p.name for p in question.predictions if p.name not in question.sample.frame}
    return names | computed | set(question.stored)


def _place(question: Question, shift: Shift) -> tuple[Block, ...]:
    outcome = question.outcome.name if question.outcome else None
    names = list(shift.blocks)
    holds = {name: outcome is not None and outcome in shift.blocks[name] for name in names}
    others = [name for name in names if not holds[name]] or names
    hosts = [name for name in others if shift.blocks[name]] or others
    listed = {*columns for columns in shift.blocks.values()}
    home = {
        p: next((n for n in reversed(names) if _is_listed(p, shift.blocks[n])), hosts[-1])
        for p in question.predictions
    }
    loss = question.stored_loss.name if question.stored_loss else None
    return tuple(
        Block(
            name,
            shift.blocks[name],
            tuple(p for p in question.predictions if home[p] == name),
            tuple(c for c in question.joined if c not in listed) if name == hosts[0] else (),
            loss if name == names[-1] else None,
            holds[name],
        )
        for name in names
    )


def two_blocks(question: Question, name: str, features: Sequence[Hashable]) -> Shift:
    """The blocks of a preset, with nothing shared yet."""
    outcome = [question.outcome.name] if question.outcome else []
    if name not in ("label", "label_concept"):
        return Shift({"features": features, "outcome": outcome}, name=name)
    if not outcome:
        raise ShiftError(f'The preset "{name}" conditions on the outcome: pass outcome= too.')
    return Shift({"outcome": outcome, "features": features}, name=name)


def resolve(question: Question, shift: Any) -> Shift:
    """A preset, or a Shift, in the table's own spelling of each column and population."""
    if isinstance(shift, Shift):
        return _respell(question, shift)
    if not isinstance(shift, str) or shift not in (*PRESETS, TARGET_ONLY):
        raise ShiftError(
            f"shift must be a Shift or one of {listing((*PRESETS, TARGET_ONLY))}; got {shift!r}. "
            "It has no default, since it is an assumption."
        )
    bare = two_blocks(question, shift, question.features)
    if shift == TARGET_ONLY:
        return bare
    block = list(bare.blocks)[0 if shift.endswith("concept") else 1]
    cells = Grid(question, bare).cells
    able = [name for name, row in cells.items() if row[block].state == "free"]
    return bare.replace(shared={block: able})


def _respell(question: Question, shift: Shift) -> Shift:
    sample, special = question.sample, _special_names(question)
    blocks, shared = {}, {}
    try:
        for block, columns in shift.blocks.items():
            role = f'block "{block}"'
            blocks[block] = [
                name if name in special else find_column(sample.frame, name, role)
                for name in columns
            ]
            refuse_reserved([c for c in blocks[block] if c not in special], question.roles, role)
            codes = {sample.labels.find(name, f'shared["{block}"]') for name in shift.shared[block]}
            shared[block] = [sample.names[code] for code in sorted(codes - {sample.target})]
    except InputError as error:
        raise ShiftError(str(error)) from None
    return Shift(blocks, shared, shift.name)
