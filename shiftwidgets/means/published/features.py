"""The features that published targets allow, and the source in their terms."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...data.errors import InputError, listing
from ...data.features import varies
from ...data.notes import Note, Topic
from ...data.table import as_frame, column_if_present, find_columns
from ...data.text import label_key, parse_numbers
from ..questions import outcome_names
from .bands import band_of_each
from .counts import Counts
from .margins import Margins


def published_features(
    source: Any, targets: Mapping[Any, Any], keywords: Mapping[str, Any]
) -> tuple[Any, list[Note]]:
    """The `features` of a call: by default, those that its census tables and margins have."""
    features = keywords["features"]
    margins = [each for each in targets.values() if isinstance(each, Margins)]
    tables = [each for each in targets.values() if isinstance(each, Counts)]
    if not margins and not tables:
        return features, []
    frame = as_frame(source.head(1) if hasattr(source, "head") else source, "source")
    listed = [*each.columns for each in margins]
    if features is not None:
        known = {column_if_present(frame, name) for name in listed}
        idle = [name for name in find_columns(frame, features, "features") if name not in known]
        if idle and len(margins) == len(targets):
            raise InputError(f"features: there is no margin of {listing(idle)}. Leave it out.")
        return features, []
    names, notes = find_columns(frame, listed, "Margins"), []
    if not tables and len(margins) < len(targets):
        return None, []
    if tables:
        roles = ("source_weights", "sites")
        taken = {column_if_present(frame, keywords.get(role)) for role in roles}
        taken = {*taken, *outcome_names(frame, keywords["outcome"])} - {None}
        own = [[column_if_present(frame, name) for name in each.columns] for each in tables]
        names += [
            name for name in own[0] if name not in (None, *taken) and all(name in x for x in own)
        ]
        lacking = dict.fromkeys(
            name
            for each in tables
            for name in each.columns
            if column_if_present(frame, name) not in (*names, *taken) and varies(each.cells[name])
        )
        if lacking:
            text = (
                f"The counts were added up over {listing(lacking)}, which the source or another "
                "target lacks. Rename it, if they have it under another name; or name the features."
            )
            notes.append(Note(Topic.FEATURES, text, serious=True))
    return list(dict.fromkeys(names)), notes


def in_bands(source: Any, targets: Mapping[Any, Any]) -> Any:
    """The source with each number cut into the bands in which all the census tables count it."""
    if not all(isinstance(each, Counts) for each in targets.values()):
        return source
    frame, cut = as_frame(source, "source"), {}
    for column in next(iter(targets.values())).columns:
        name = column_if_present(frame, column)
        own = [x.cells.get(column_if_present(x.cells, column)) for x in targets.values()]
        if name is None or frame[name].dtype.kind not in "iuf" or any(x is None for x in own):
            continue
        labels = list(dict.fromkeys(*each.dropna().unique() for each in own))
        if np.isnan(parse_numbers(list(map(label_key, labels)), column)).any():
            values = frame[name].to_numpy(dtype=float, na_value=np.nan)
            if (bands := band_of_each(values, labels)) is not None:
                names = np.array([*map(str, labels), "(in no band)"], dtype=object)[bands]
                cut[name] = np.where(np.isnan(values), np.array(None), names)
    if not cut:
        return source
    banded = (source if isinstance(source, pd.DataFrame) else frame).copy(deep=False)
    for name, values in cut.items():
        banded[name] = values
    return banded
