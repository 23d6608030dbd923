"""What a reader must know beside a number."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass

from .errors import ShiftWarning


@dataclass(frozen=True)
class Note:
    """A remark on a result. `shift` names the grid that it is about, if only one."""

    kind: str
    text: str
    shift: str | None = None
    serious: bool = False

    def __str__(self) -> str:
        return self.text if self.shift is None else f"{self.shift}: {self.text}"


def warn_of(notes: Iterable[Note]) -> None:
    """Raise the serious notes as warnings, at the line that called the public function."""
    for note in notes:
        if note.serious:
            warnings.warn(str(note), ShiftWarning, stacklevel=3)
