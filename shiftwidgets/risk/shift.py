"""The grid of assumptions as a value."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from ..data.errors import ShiftError, listing
from ..data.table import as_list

PRESETS = ("covariate", "label", "feature_concept", "label_concept")
TARGET_ONLY = "none"
MAX_BLOCKS = 12


def _plain(values: Any) -> tuple[Any, ...]:
    items = [item.item() if isinstance(item, np.generic) else item for item in as_list(values)]
    try:
        return tuple(dict.fromkeys(items))
    except TypeError as error:
        raise ShiftError(f"Expected a list of names; got {values!r}.") from error


class Shift:
    """Which sources share which conditional distributions with the target.

    Parameters
    ----------
    blocks
        Each block's name and columns, in order.
    shared
        For each block, the sources in which it is distributed as in the target, given the
        earlier blocks. A block that is left out is shared with none.
    name
        The label in tables and charts.

    Examples
    --------
    >>> Shift({"x": ["age"], "y": ["hiv"]}, shared={"y": ["urban"]})
    Shift(blocks={'x': ['age'], 'y': ['hiv']}, shared={'y': ['urban']}, name='custom')
    """

    __slots__ = ("blocks", "name", "shared")
    blocks: Mapping[str, tuple[Hashable, ...]]
    shared: Mapping[str, tuple[Hashable, ...]]
    name: str

    def __init__(
        self,
        blocks: Mapping[str, Any],
        shared: Mapping[str, Any] | None = None,
        name: str = "custom",
    ) -> None:
        shared = {} if shared is None else shared
        if not isinstance(blocks, Mapping) or not isinstance(shared, Mapping):
            raise ShiftError("blocks and shared must be dicts, each with a block's name as key.")
        if not 1 <= len(blocks) <= MAX_BLOCKS:
            raise ShiftError(f"A Shift needs 1 to {MAX_BLOCKS} blocks; got {len(blocks)}.")
        if unknown := [block for block in shared if block not in blocks]:
            raise ShiftError(f"shared names {listing(unknown)}; the blocks are {listing(blocks)}.")
        columns = {block: _plain(names) for block, names in blocks.items()}
        home: dict[Hashable, str] = {}
        for block, names in columns.items():
            for column in names:
                if home.setdefault(column, block) != block:
                    raise ShiftError(
                        f'Column "{column}" is in both "{home[column]}" and "{block}". '
                        "Keep it in one block."
                    )
        sources = {block: _plain(shared.get(block)) for block in blocks}
        object.__setattr__(self, "blocks", frozendict(columns))
        object.__setattr__(self, "shared", frozendict(sources))
        object.__setattr__(self, "name", str(name))

    def replace(self, **changes: Any) -> Shift:
        """A copy with other `blocks`, `shared` or `name`."""
        return Shift(**{"blocks": self.blocks, "shared": self.shared, "name": self.name, **changes})

    def toggle(self, population: Hashable, block: str) -> Shift:
        """A copy in which one cell is switched between shared and not."""
        sources = self.shared[block]
        others = [source for source in sources if source != population]
        switched = others if population in sources else [*others, population]
        return self.replace(shared={**self.shared, block: switched})

    @property
    def assumptions(self) -> Hashable:
        """Equal for grids that assume the same, whatever they and their blocks are called."""
        return tuple(
            (frozenset(columns), frozenset(self.shared[block]))
            for block, columns in self.blocks.items()
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Shift) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> Hashable:
        return self.name, tuple(self.blocks), self.assumptions

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("A Shift cannot be changed; use .replace() or .toggle().")

    def __reduce__(self) -> tuple[Any, ...]:
        return Shift, (self.blocks, self.shared, self.name)

    def __repr__(self) -> str:
        blocks = {block: list(columns) for block, columns in self.blocks.items()}
        shared = {block: list(sources) for block, sources in self.shared.items() if sources}
        return f"Shift(blocks={blocks!r}, shared={shared!r}, name={self.name!r})"
