"""A grid as the estimator sees it."""

from collections.abc import Hashable
from dataclasses import dataclass

from ..data.arrays import BoolArray
from ..data.columns import Column


@dataclass(frozen=True, eq=False)
class Layout:
    """For each block that holds something: its name, its columns, and its rows R_k.

    `outcome_block` is the position of the block with the outcome. `derives` says that the loss
    is fixed by the earlier blocks and a binary outcome in the last. `first_columns` are the
    table's columns in the first block.
    """

    names: tuple[str, ...]
    columns: tuple[tuple[Column, ...], ...]
    members: tuple[BoolArray, ...]
    outcome_block: int | None
    derives: bool
    first_columns: frozenset[Hashable]

    def given(self, block: int) -> list[Column]:
        """The columns that a block is conditioned on."""
        return [column for columns in self.columns[:block] for column in columns]
