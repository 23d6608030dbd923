"""The contrast of two targets, whose estimates borrow from the same rows."""

from collections.abc import Iterator

from ...data.groups import OVERALL
from ...inference.contrasts import contrast_of
from ...inference.estimate import Estimate
from ..analysis import Analysis, Key


def between_targets(
    first: Analysis, second: Analysis, ratio: bool
) -> Iterator[tuple[Key, dict[str, float]]]:
    """For each metric and group that both have, under the first one's key."""

    def name(key: Key) -> tuple[str, str, str]:
        return key[0].model, key[0].label, key[1].name if key[1] else OVERALL

    theirs = {name(key): key for key in second.readings}
    for key in first.readings:
        if name(key) not in theirs:
            continue
        pair = (first, key), (second, theirs[name(key)])
        errors = [analysis.readings[at].uncertainty for analysis, at in pair]
        covariance = 0.0
        if all(errors):
            parts = [Estimate(0.0, a.influence(a.quantities[at], a.readings[at])) for a, at in pair]
            covariance = float(first.engine.sampling.covariance(parts)[0, 1])
        is_signed = ratio and first.quantities[key].bounds[0] < 0
        yield (
            key,
            contrast_of(
                None if is_signed else errors[0], errors[1], covariance, first.level, ratio
            ),
        )
