"""Several classes: a binary metric for each against the rest, and its plain mean over them."""

from collections.abc import Callable, Sequence

import numpy as np

from ...crossfit.quantity import Build, Loss, Pilot, Quantity, as_build, corrected, undefined
from .judged import Judged

Make = Callable[[Judged], Quantity | Build]


def macro(make: Make, is_called: bool) -> Make:
    """The mean over the classes that occur. One that is never predicted has a precision of 0."""

    def of_all(judged: Judged) -> Build:
        y = judged.outcome.values
        builds = {at: as_build(make(each)) for at, each in judged.classes(is_called).items()}

        def build(pilot: Pilot) -> Quantity:
            present = [each for at, each in builds.items() if pilot.weights @ (y == at)]
            return (
                _mean_of([each(pilot) for each in present], pilot) if present else undefined(len(y))
            )

        return build

    return of_all


def _mean_of(quantities: Sequence[Quantity], pilot: Pilot) -> Quantity:
    """Linearised at the pilot, so that one regression serves all the classes."""
    weights = pilot.weights / pilot.weights.sum()
    total, change = 0.0, np.zeros(len(weights))
    for each in quantities:
        values = np.array([loss.values for loss in each.losses])
        value, gradient = each.combine(means := values @ weights)
        total += np.nan_to_num(value)
        change += gradient @ (values - means[:, None])
    return corrected(total / len(quantities), Loss(change / len(quantities)), (0.0, 1.0))
