"""Which columns are features: those named, or else the one default rule."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import pandas as pd

from .errors import InputError, listing
from .notes import Note, Topic
from .suggest import is_identifier
from .table import find_columns

MAX_FEATURES = 2_000
# As features, these would give the answer or the population away.
_RESERVED = ("population", "weights", "outcome", "loss_column", "folds")


def refuse_reserved(names: Sequence[Hashable], roles: Mapping[Hashable, str], place: str) -> None:
    for name in names:
        if roles.get(name) in _RESERVED:
            raise InputError(
                f'Column "{name}" is the {roles[name]} column, and cannot be in {place} too. '
                f"Remove it from {place}."
            )


def choose_features(
    frame: pd.DataFrame,
    features: Any,
    roles: Mapping[Hashable, str],
    comparable: Callable[[list[Hashable]], list[Hashable]] = list,
) -> tuple[list[Hashable], list[Note]]:
    """The features, and a note on any that were chosen by default.

    The default is every column with no role that is neither an identifier nor constant, and that
    is `comparable` across the populations.
    """
    if features is not None:
        names = _within_limit(find_columns(frame, features, "features"))
        refuse_reserved(names, roles, "features")
        return names, []
    free = _within_limit([name for name in frame if name not in roles])
    reasons = {name: reason for name in free if (reason := _reason_to_leave_out(frame[name]))}
    names = comparable([name for name in free if name not in reasons])
    text = f"No features were named, so these are used: {listing(names, 30) or 'none'}."
    left_out: dict[str, list[Hashable]] = {}
    for name in free:
        if name not in names:
            left_out.setdefault(reasons.get(name, "empty in some population"), []).append(name)
    for reason, columns in left_out.items():
        text += f" Left out as {reason}: {listing(columns, 30)}."
    return names, [Note(Topic.FEATURES, text)]


def _reason_to_leave_out(series: pd.Series) -> str | None:
    if is_identifier(series):
        return "identifiers"
    varies = any(part.nunique(dropna=False) > 1 for part in (series.iloc[:100], series))
    return None if varies else "constant"


def _within_limit(names: list[Hashable]) -> list[Hashable]:
    if len(names) > MAX_FEATURES:
        raise InputError(f"There are {len(names):,} features, and the limit is {MAX_FEATURES:,}.")
    return names
