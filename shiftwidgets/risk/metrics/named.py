"""A user's own metric, with a name and a direction."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...data.errors import InputError


@dataclass(frozen=True)
class NamedMetric:
    function: Callable[[Any, Any], Any]
    name: str
    larger_is_better: bool

    @property
    def __name__(self) -> str:
        return self.name

    def __call__(self, y: Any, prediction: Any) -> Any:
        return self.function(y, prediction)


def metric(
    function: Callable[[Any, Any], Any], name: str | None = None, larger_is_better: bool = False
) -> NamedMetric:
    """A function of `(y, prediction)` that gives a number for each row, to pass as `loss=`.

    Parameters
    ----------
    function
        Its mean in the target is estimated.
    name
        The label in tables and charts; by default the function's own.
    larger_is_better
        Which end the leaderboard puts first.

    Examples
    --------
    >>> metric(lambda y, p: (p > 0.2) * (5 * y - 1), name="profit", larger_is_better=True).name
    'profit'
    """
    if not callable(function):
        raise InputError(f"metric needs a function of (y, prediction); got {function!r}.")
    if larger_is_better not in (True, False):
        raise InputError(f"larger_is_better must be True or False; got {larger_is_better!r}.")
    own = str(getattr(function, "__name__", type(function).__name__)).strip("<>")
    return NamedMetric(function, own if name is None else str(name), bool(larger_is_better))
