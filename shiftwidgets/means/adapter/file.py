"""The adapter's file: versioned JSON with a checksum, written whole or not at all."""

import hashlib
import json
import os
import uuid
from pathlib import Path
from typing import Any

import numpy as np

from ...data.columns import Column
from ...data.errors import InputError
from ...data.groups import MIN_CELL
from ...learning.glm.model import Model
from .migrations import VERSION, migrated
from .plain_data import Contents, Part, from_plain, to_plain

FORMAT = "shiftwidgets-adapter"
MAX_BYTES = 32 * 2**20


def _checksum(body: Any) -> str:
    return hashlib.sha256(json.dumps(body, sort_keys=True, allow_nan=False).encode()).hexdigest()


def _check_publishable(part: Part) -> None:
    corrections = [*fitted.corrections for fitted in part.model.rounds]
    for role, is_foreign in (
        ("outcome_learner", not isinstance(part.model.initial, Model)),
        ("auditor", any(each.learner is not None for each in corrections)),
    ):
        if is_foreign:
            raise InputError(
                f"This adapter cannot be saved: its {role} is a scikit-learn estimator, which "
                "only a pickle could store, and which may remember source rows. "
                f"Fit again with the default {role}."
            )
    if part.model.audit.terms_used * MIN_CELL > part.source.rows:
        raise InputError(
            f"This adapter cannot be saved: with {part.model.audit.terms_used:.0f} terms from "
            f"{part.source.rows:,} rows it could give single rows away, and each term needs "
            f"{MIN_CELL}. Fit it on fewer features."
        )
    source = part.source
    if source.level is not None and source.mean * source.rows < MIN_CELL - 1e-6:
        raise InputError(
            f'This adapter cannot be saved: class "{source.level}" of "{source.outcome}" rests on '
            f"fewer than {MIN_CELL} rows, and its model could give them away. Merge classes."
        )


def write_file(contents: Contents, path: Path) -> Path:
    for part in contents.parts:
        _check_publishable(part)
    body = to_plain(contents)
    document = {"format": FORMAT, "version": VERSION, "sha256": _checksum(body), "adapter": body}
    data = json.dumps(document, separators=(",", ":"), allow_nan=False).encode()
    if len(data) > MAX_BYTES:
        raise InputError(
            f"This adapter would take {len(data) / 2**20:.0f} MB, and the limit is "
            f"{MAX_BYTES // 2**20} MB. Fit it on fewer outcomes, features or levels."
        )
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return path


def read_file(path: Path) -> Contents:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(
            f"{path} is too large for an adapter: the limit is {MAX_BYTES // 2**20} MB."
        )
    damaged = f"{path} is damaged, or is not an adapter file. Ask for a new copy."
    try:
        document = json.loads(data)
        is_ours, version = document["format"] == FORMAT, document["version"]
        is_newer = is_ours and version > VERSION
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(damaged) from error
    if is_newer:
        raise InputError(
            f"{path} has format version {version}, and this shiftwidgets reads version {VERSION}. "
            "Upgrade shiftwidgets to read the newer file."
        )
    try:
        if (
            not is_ours
            or version not in range(1, VERSION + 1)
            or document["sha256"] != _checksum(document["adapter"])
        ):
            raise ValueError("its checksum or header is wrong")
        contents = from_plain(migrated(document["adapter"], version))
        for part in contents.parts:
            _rehearse(part)
    except (ValueError, LookupError, TypeError, ArithmeticError, RecursionError) as error:
        raise InputError(f"{damaged} ({error})") from error
    return contents


def _rehearse(part: Part) -> None:
    """Run the model on made-up rows, so that parts that do not fit fail now and not later."""
    source, audit = part.source, part.model.audit
    columns = [
        Column(field.name, np.array([-1, np.nan, len(field.levels or ()) - 1]), field.levels)
        for field in source.fields
    ]
    means = part.support.sums(columns, slice(None), np.ones((1, 3)))[0]
    part.support.uncovered(means / 3, 3, source.fields)
    width = audit.terms.width
    if audit.covariance.shape != (width, width) or audit.covariance.diagonal().min() <= 0:
        raise ValueError("its covariance does not fit its terms")
    for at, table in zip(audit.terms.basis.tabled, audit.tables, strict=True):
        size = audit.terms.basis.table_size(columns, at)
        if len(table.effects) != size:
            raise ValueError("a table does not fit its levels")
    if min(audit.noise, audit.df, source.spread) <= 0:
        raise ValueError("a variance is not positive")
    sums = part.model.sums(columns, slice(0, 3), np.ones((1, 3)), np.full(3, source.mean))
    if not np.isfinite(np.append(part.model.predict(columns), sums)).all():
        raise ValueError("its predictions are not finite")
