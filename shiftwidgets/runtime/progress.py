"""Progress as typed events, and the text bar that listens to them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from tqdm import tqdm

from ..data.errors import InputError

_SECONDS_BEFORE_BAR = 2.0


@dataclass(frozen=True)
class Progress:
    """`done` of `total` steps are finished. Subclasses add what the step found."""

    stage: str
    done: int
    total: int


Listener = Callable[[Progress], None]


class Cancelled(Exception):
    """Raised by a listener to stop the fit that it listens to."""


def ignore(event: Progress) -> None:
    """The listener for a silent fit."""


@contextmanager
def listening(progress: bool | Listener | None) -> Iterator[Listener]:
    """The listener for a `progress` argument. None shows a bar once the fit has proved long."""
    if callable(progress):
        yield progress
    elif progress is False:
        yield ignore
    elif progress is None or progress is True:
        with tqdm(delay=0 if progress else _SECONDS_BEFORE_BAR, unit="step") as bar:

            def advance(event: Progress) -> None:
                bar.set_description(event.stage, refresh=False)
                bar.total = event.total
                bar.update(event.done - bar.n)

            yield advance
    else:
        raise InputError(f"progress must be True, False, None or a function; got {progress!r}.")
