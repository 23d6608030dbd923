"""What sets the variance of a sample, apart from its weights."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .arrays import FloatArray, IntArray
from .replicates import Replication


@dataclass(frozen=True, eq=False)
class Design:
    """Codes from zero, with clusters nested in strata, and the share of each row's stratum that was
    `sampled`. For the rows that they cover, `replications` take the place of all three."""

    clusters: IntArray | None = None
    strata: IntArray | None = None
    sampled: FloatArray | None = None
    replications: tuple[Replication, ...] = ()

    @property
    def is_plain(self) -> bool:
        parts = self.clusters, self.strata, self.sampled
        return not self.replications and all(part is None for part in parts)

    def above(self, other: Design, ours: int, theirs: int) -> Design:
        """Two independent samples, of so many rows, in one table."""

        def stacked(name: str, default: Any, are_codes: bool) -> Any:
            first, second = getattr(self, name), getattr(other, name)
            if first is None and second is None:
                return None
            first = default(ours) if first is None else first
            second = default(theirs) if second is None else second
            return np.concatenate([first, second + (first.max() + 1) * are_codes])

        return Design(
            stacked("clusters", np.arange, True),
            stacked("strata", lambda size: np.zeros(size, dtype=int), True),
            stacked("sampled", np.zeros, False),
            (*self.replications, *(replace(each, start=ours) for each in other.replications)),
        )
