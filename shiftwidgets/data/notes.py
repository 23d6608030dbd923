"""What a reader must know beside a number."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum, auto

from .errors import ShiftWarning


class Topic(StrEnum):
    """What a note is about. Code reads this, and never the note's text."""

    SPELLING = auto()
    NEAR_MISS = auto()
    LEVELS = auto()
    LEFT_OUT = auto()
    MISSING = auto()
    FEATURES = auto()
    EVENT = auto()
    MODEL = auto()
    TRAINING = auto()
    CLIPPING = auto()
    FOLDS = auto()
    WEIGHTS = auto()
    OVERLAP = auto()
    MISFIT = auto()
    UNUSED = auto()
    UNDEFINED = auto()
    REJECTED = auto()
    DISAGREEMENT = auto()
    NO_TEST = auto()
    WITHHELD = auto()
    ADVICE = auto()
    ERROR = auto()


@dataclass(frozen=True)
class Note:
    """A remark on a result. `shift` or `target` names the part that it is about, if only one."""

    kind: Topic
    text: str
    shift: str | None = None
    serious: bool = False
    target: str | None = None

    def __str__(self) -> str:
        part = self.shift or self.target
        return f"{part}: {self.text}" if part else self.text


def warn_of(notes: Iterable[Note]) -> None:
    """Raise the serious notes as warnings, at the line that called the public function."""
    for note in notes:
        if note.serious:
            warnings.warn(str(note), ShiftWarning, stacklevel=3)
