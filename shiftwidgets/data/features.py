"""Which columns are features: those named, or else the one default rule."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from .columns import Column, read_column
from .errors import InputError, listing
from .leaks import reveals
from .notes import Note, Topic
from .outcome import Outcome
from .suggest import is_identifier
from .table import find_columns

MAX_FEATURES = 2_000
# As features, these would give the answer or the population away.
_RESERVED = (
    "population",
    "weights",
    "outcome",
    "loss_column",
    "folds",
    "replicates",
    "time",
    "label_probability",
)
_IDENTIFIERS, _CONSTANT = "identifiers", "constant"


def refuse_reserved(names: Sequence[Hashable], roles: Mapping[Hashable, str], place: str) -> None:
    for name in names:
        if roles.get(name) in _RESERVED:
            raise InputError(
                f'Column "{name}" is the {roles[name]} column, and cannot be in {place} too. '
                f"Remove it from {place}."
            )


class Features(NamedTuple):
    """`constants` were left out for not varying, but would matter if another table did."""

    names: list[Hashable]
    constants: list[Hashable]
    notes: list[Note]


def choose_features(
    frame: pd.DataFrame,
    features: Any,
    roles: Mapping[Hashable, str],
    outcomes: Sequence[Outcome | None] = (),
    read: Callable[[Hashable], Column] | None = None,
    lacking: Callable[[list[Hashable]], Mapping[Hashable, str]] = lambda names: {},
) -> Features:
    """The features named, or else the default, with notes on it.

    The default is every column with no role, less identifiers, constants, those that all but
    reveal one of the `outcomes`, and those that the caller finds `lacking`, each with its reason.
    """
    if features is not None:
        names = check_width(find_columns(frame, features, "features"))
        refuse_reserved(names, roles, "features")
        return Features(names, [], [])
    free = check_width([name for name in frame if name not in roles])
    reasons = {name: reason for name in free if (reason := _reason_to_leave_out(frame[name]))}
    reasons |= lacking([name for name in free if name not in reasons])
    names, notes = [name for name in free if name not in reasons], []
    read = read or (lambda name: read_column(frame[name]))
    leaks = [name for name in names if any(y and reveals(read(name), y) for y in outcomes)]
    if leaks and len(leaks) < len(names):
        reasons |= dict.fromkeys(leaks, "all but revealing the outcome")
        names = [name for name in names if name not in leaks]
        text = (
            f"{listing(leaks)} all but reveals the outcome, and was left out of the features. If "
            "it is known before the outcome, name the features, with it among them."
        )
        notes.append(Note(Topic.FEATURES, text, serious=True))
    for name in (name for name, reason in reasons.items() if reason == _IDENTIFIERS):
        if frame[name].nunique() < 0.9 * frame[name].count() and "cluster" not in roles.values():
            text = (
                f'The id "{name}" repeats. If it names people or places with several rows each, '
                f"pass cluster={name!r}; else the intervals may be too narrow."
            )
            notes.append(Note(Topic.FEATURES, text, serious=True))
    text = f"No features were named, so these are used: {listing(names, 30) or 'none'}."
    for reason in dict.fromkeys(reasons.values()):
        columns = [name for name in reasons if reasons[name] == reason]
        text += f" Left out as {reason}: {listing(columns, 30)}."
    constants = [name for name in reasons if reasons[name] == _CONSTANT]
    return Features(names, constants, [Note(Topic.FEATURES, text), *notes])


def varies(series: pd.Series) -> bool:
    return any(part.nunique(dropna=False) > 1 for part in (series.iloc[:100], series))


def _reason_to_leave_out(series: pd.Series) -> str | None:
    try:
        if not varies(series):
            return _CONSTANT if series.notna().any() else "empty"
    except TypeError:
        return "holding lists or records"
    return _IDENTIFIERS if is_identifier(series) else None


def check_width(names: list[Hashable]) -> list[Hashable]:
    if len(names) > MAX_FEATURES:
        raise InputError(f"There are {len(names):,} features, and the limit is {MAX_FEATURES:,}.")
    return names
