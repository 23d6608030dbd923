"""What a risk fit reports as it goes."""

from dataclasses import dataclass

from ..learning.progress import Progress


@dataclass(frozen=True)
class FoldDone(Progress):
    """A fold of the grid `shift` is fitted. Folds and repeats count from 1.

    `estimate` comes from this fold's rows alone and `running` from all folds so far, both for the
    first model and loss. Either is None where it is not defined.
    """

    shift: str
    repeat: int
    fold: int
    folds: int
    estimate: float | None
    running: float | None
