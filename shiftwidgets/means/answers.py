"""One statistic of one outcome, or of one of its classes, in every target."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Any

from ..data.arrays import IntArray
from ..data.groups import find_pair
from ..inference.contrasts import contrast_of
from .group_estimate import GroupEstimate
from .questions import MEAN, SHARE, TOTAL
from .source import Description
from .target_result import Finding, TargetResult

# Given a target: runs the method of one answer again, and keeps the noise of some groups.
Again = Callable[[Any], Callable[[int, str, list[str]], Finding]]
Cell = tuple[Any, str]


@dataclass(frozen=True, eq=False)
class Answer:
    """`rows` are the source's that have the outcome, and `at` its place in the study."""

    source: Description
    statistic: str
    targets: Mapping[Any, TargetResult]
    rows: IntArray | None = None
    at: int = 0

    def labels(self, keys: Sequence[str]) -> list[Any]:
        return [getattr(self if key == "statistic" else self.source, key) for key in keys]

    @property
    def is_mean(self) -> bool:
        return self.statistic in (MEAN, SHARE)

    @property
    def is_share(self) -> bool:
        return self.source.binary and self.is_mean

    @property
    def subject(self) -> str:
        """Such as "mean of income", or "share with vote = yes"."""
        source = self.source
        if not source.binary:
            return f"{self.statistic} of {source.outcome}"
        event = source.coding.event
        what = "number" if self.statistic == TOTAL else "share"
        return f"{what} with {source.outcome} = {event}"

    def estimates(self, name: Any) -> Iterator[tuple[str, GroupEstimate]]:
        """The methods and their estimates for one target, group by group."""
        findings = self.targets[name].findings
        for group in zip(*(each.estimates for each in findings.values()), strict=True):
            yield from zip(findings, group, strict=True)


def contrast_rows(
    answers: Sequence[Answer],
    again: Again | None,
    group: Any,
    target: Any,
    level: float,
    ratio: bool,
) -> Iterator[tuple[Any, Answer, str, dict[str, float]]]:
    """The target or group, answer, method and figures of each contrast."""
    names = list(answers[0].targets)
    cells = dict.fromkeys(
        (name, each.group)
        for answer in answers
        for name in names
        for _, each in answer.estimates(name)
    )
    groups = list(dict.fromkeys(label for _, label in cells))
    if group is None:
        two = find_pair(names, target, "target")
        batches = [{label: [(name, label) for name in two] for label in groups}]
    else:
        two = find_pair(groups, group, "group")
        batches = [{name: [(name, label) for label in two]} for name in names]
    again = again and lru_cache(maxsize=2)(again)
    for batch, answer in product(batches, answers):
        wanted = [*pair for pair in batch.values()]
        methods = answer.targets[names[0]].findings
        found = {method: _with_noise(answer, again, method, wanted) for method in methods}
        for (key, (one, other)), method in product(batch.items(), methods):
            if one in found[method] and other in found[method]:
                (first, ours), (second, theirs) = found[method][one], found[method][other]
                shared = ours.covariance(theirs, one[0] == other[0]) if ours and theirs else 0.0
                yield key, answer, method, contrast_of(first, second, shared, level, ratio)


def _with_noise(
    answer: Answer, again: Again | None, method: str, cells: list[Cell]
) -> dict[Cell, tuple[Any, Any]]:
    """A method that weights rows is run again, since every row's part is too much to keep."""
    found: dict[Cell, tuple[Any, Any]] = {}
    for name in dict.fromkeys(name for name, _ in cells):
        estimates = answer.targets[name].findings[method].estimates
        noisy = estimates
        if (
            again
            and not any(each.noise for each in estimates)
            and any(e.uncertainty for e in estimates)
        ):
            labels = [label for of, label in cells if of == name]
            noisy = again(name)(answer.at, method, labels).estimates
        noises = {each.group: each.noise for each in noisy}
        found |= {(name, each.group): (each.uncertainty, noises[each.group]) for each in estimates}
    return found
