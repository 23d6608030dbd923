"""What a risk fit reports as it goes."""

from dataclasses import dataclass

from ..runtime.progress import Listener, Progress

# Repeat and fold, from zero; that fold's estimate; and the estimate from all folds so far.
FoldRecord = tuple[int, int, float | None, float | None]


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


@dataclass(frozen=True)
class FoldReporter:
    """Tells a listener of one grid's folds, after `done` of a run's `total` steps."""

    listener: Listener
    shift: str
    folds: int
    done: int
    total: int

    def fold(self, record: FoldRecord) -> None:
        repeat, fold, estimate, running = record
        done = self.done + repeat * self.folds + fold + 1
        place = self.shift, repeat + 1, fold + 1, self.folds
        self.listener(FoldDone(self.shift, done, self.total, *place, estimate, running))

    def waiting(self) -> None:
        """A fold of the earlier pass that a metric of ranks needs; a chance to cancel."""
        self.listener(Progress("weights", self.done, self.total))
