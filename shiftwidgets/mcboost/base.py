"""What MCBoost's scikit-learn estimators share: reading X, fitting, and replaying rounds."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ..data.arrays import BoolArray, FloatArray
from ..data.columns import Column, read_column, read_numbers
from ..data.errors import InputError, check_count
from ..data.features import check_width
from ..data.missing import emptied, read_missing
from ..data.notes import warn_of
from ..data.schema import read_like, schema_of
from ..data.table import as_frame, as_list, find_column, find_columns
from ..learning.folds import as_seed
from ..learning.initial_model import fit_initial_model
from ..learning.learners import Predictor, check_learner
from ..learning.pretrained import input_columns, input_names
from ..learning.trees.conditions import Condition
from ..learning.trees.subgroups import named_groups
from ..runtime.parallel import one_thread, stream
from .boosting import Boosted, BoostSettings, boost
from .inputs import check_scores, counted_sample, one_per_row, read_mask
from .rounds import Round, replay
from .tilts import STRENGTHS, Tilts
from .trace import trace_table
from .updates import Update


class _Track(NamedTuple):
    """The fit of one measurement or event, or of one class against the rest."""

    initial: Predictor | None
    update: Update
    rounds: tuple[Round, ...]


class MCBoost(BaseEstimator):
    _binary: bool

    def __init__(
        self,
        estimator: Any = None,
        *,
        score_column: Any = None,
        auditor: Any = "auto",
        strength: float | None = None,
        groups: Any = None,
        update: str = "auto",
        buckets: int | str = "auto",
        alpha: float | None = None,
        eta: float = 1.0,
        max_iter: int = 30,
        folds: int | None = None,
        missing: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.score_column = score_column
        self.auditor = auditor
        self.strength = strength
        self.groups = groups
        self.update = update
        self.buckets = buckets
        self.alpha = alpha
        self.eta = eta
        self.max_iter = max_iter
        self.folds = folds
        self.missing = missing
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _read_outcome(self, y: np.ndarray) -> FloatArray:
        """A row for each track."""
        raise NotImplementedError

    def _frozen_scores(self, X: Any) -> Sequence[Any]:
        return [self.estimator.predict(X)]

    def _score_columns(self) -> list[Any]:
        return [] if self.score_column is None else [self.score_column]

    def _joined(self, tracks: Sequence[FloatArray]) -> FloatArray:
        """The prediction, from each track's."""
        return np.array(tracks[0])

    def _by_class(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        return tables[0]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on a table or an array. Rows of `X`, `y` and the weights match by position."""
        settings = BoostSettings.among(vars(self))
        check_learner(self.estimator, "estimator")
        if self.estimator is not None and self.score_column is not None:
            raise InputError("Give estimator or score_column as the initial model, not both.")
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        seed = as_seed(self.random_state)
        frame = self._frame(X, reset=True)
        check_width(list(frame))
        y = column_or_1d(y, warn=True)
        answered = self._answered(y)
        outcomes = _spread(self._read_outcome(y[answered]), answered)
        if not answered.all():
            sample_weight = answered * (1.0 if sample_weight is None else np.asarray(sample_weight))
        self._score_names = [_find_score(frame, name) for name in self._score_columns()]
        columns = [read_column(frame[name]) for name in frame if name not in self._score_names]
        self._schema = schema_of(columns)
        warn_of(*column.notes for column in columns)
        columns = self._with_masks(columns, X, frame)
        groups, given = self._conditions(columns, frame), self._given_scores(X, frame)
        folds = None if self.folds is None else check_count("folds", self.folds, 2, 100)

        def fit_track(at: int) -> tuple[Predictor | None, Boosted]:
            sample = counted_sample(columns, outcomes[at], sample_weight, self._binary, seed)
            sample = replace(sample, folds=folds)
            if given:
                return None, boost(sample, lambda _: given[at], settings, groups, seed)
            initial = fit_initial_model(sample, self.estimator, seed=seed, role="estimator")
            return initial.predict, boost(sample, initial.for_split, settings, groups, seed)

        fits = list(stream(fit_track, range(len(outcomes)), worthwhile=False))
        self._tracks = [_Track(initial, fit.update, fit.rounds) for initial, fit in fits]
        self.trace_ = self._by_class([trace_table(fit.records) for _, fit in fits])
        self.n_iter_ = max(len(fit.records) for _, fit in fits)
        self.train_prediction_ = self._joined([fit.prediction for _, fit in fits])
        warn_of(dict.fromkeys(*fit.notes for _, fit in fits))
        return self

    def remaining_bias(
        self, X: Any, y: Any, strength: Any = STRENGTHS, sample_weight: Any = None
    ) -> pd.DataFrame:
        """How far the mean prediction can be off in a population tilted from these rows.

        Use rows that the model was not fitted on. A tilt's `strength` is the standard deviation of
        its log odds. For each, `bias` is the worst mean of prediction minus outcome that a search
        finds, `noise` what it would find in a perfect model, and `toward` the tilt in words.
        """
        predictions, y = (
            np.atleast_2d(self._last_stage(X).T),
            one_per_row(y, "y", len(X)).to_numpy(),
        )
        answered, tables = self._answered(y), []
        weights = answered * (1.0 if sample_weight is None else np.asarray(sample_weight))
        features = read_like(self._frame(X, reset=False), self._schema)
        outcomes = _spread(self._known_outcome(y[answered]), answered)
        for outcome, prediction in zip(outcomes, predictions, strict=True):
            columns = features or [Column("score", prediction)]
            sample = counted_sample(columns, outcome, weights, self._binary, 0)
            with one_thread():
                tilts = Tilts.of(columns, sample.order, outcome - prediction, sample.weights)
                tables.append(tilts.table(strength))
        return self._by_class(tables)

    def _known_outcome(self, y: np.ndarray) -> FloatArray:
        return self._read_outcome(y)

    def _answered(self, y: np.ndarray) -> BoolArray:
        if self.missing is None or isinstance(self.missing, Mapping):
            return np.ones(len(y), dtype=bool)
        frame = pd.DataFrame({"y": y})
        return emptied(
            frame, read_missing(frame, self.missing, "y")
        ).y.notna().to_numpy() | pd.isna(y)

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        frame = self._table(X, reset)
        by_column = self.missing if isinstance(self.missing, Mapping) else None
        return emptied(frame, read_missing(frame, by_column, None))

    def _table(self, X: Any, reset: bool) -> pd.DataFrame:
        """A table is read by its column names, and an array by position."""
        if hasattr(X, "columns"):
            frame = as_frame(X, "X")
            if reset:
                self._names = list(frame.columns)
                named = all(isinstance(name, str) for name in self._names)
                validate_data(
                    self, frame if named else frame.rename(columns=str), skip_check_array=True
                )
            if reset or self._names != list(range(len(self._names))):
                return frame
            X = frame.to_numpy()
        has_text = getattr(X, "dtype", np.dtype(float)).kind in "OU" and any(
            isinstance(value, str) for value in np.ravel(X)
        )
        dtype = object if has_text else float
        finite = not has_text and "allow-nan"
        values = validate_data(
            self, X, reset=reset, dtype=dtype, order="F", ensure_all_finite=finite
        )
        if reset:
            self._names = list(range(values.shape[1]))
        return pd.DataFrame(values, columns=self._names, copy=False)

    def _given_scores(self, X: Any, frame: pd.DataFrame) -> list[FloatArray]:
        """Each track's start, unless a model must be fitted for it."""
        if isinstance(self.estimator, FrozenEstimator):
            if (columns := input_columns(frame, self.estimator, "estimator")) is not None:
                X = frame[columns].set_axis(input_names(self.estimator), axis=1)
            return [
                check_scores(each, self._binary, "estimator") for each in self._frozen_scores(X)
            ]
        return [
            check_scores(
                read_numbers(frame[find_column(frame, name, "score_column")], "score_column"),
                self._binary,
                f'score_column "{name}"',
            )
            for name in self._score_names
        ]

    def _with_masks(self, columns: list[Column], X: Any, frame: pd.DataFrame) -> list[Column]:
        """The features, then a 0/1 column for each group of a dict."""
        groups = self.groups if isinstance(self.groups, Mapping) else {}
        masks = [read_mask(name, rule, X, frame) for name, rule in groups.items()]
        return [*columns, *masks] or [Column("constant", np.zeros(len(frame)))]

    def _conditions(self, columns: list[Column], frame: pd.DataFrame) -> dict[str, Condition]:
        if isinstance(self.groups, Mapping):
            first = len(self._schema)
            return {str(name): Condition(at, 0.5) for at, name in enumerate(self.groups, first)}
        names = [column.name for column in columns]
        wanted = find_columns(frame, as_list(self.groups), "groups")
        if set(self._score_names) & set(wanted):
            raise InputError("groups: the score column cannot define groups. Use buckets.")
        return named_groups(columns, map(names.index, wanted))

    def _stages(self, X: Any) -> Iterator[FloatArray]:
        check_is_fitted(self)
        frame = self._frame(X, reset=False)
        columns = read_like(frame, self._schema)
        warn_of(*column.notes for column in columns)
        columns = self._with_masks(columns, X, frame)
        starts = self._given_scores(X, frame) or [
            track.initial(columns, np.arange(len(frame))) for track in self._tracks if track.initial
        ]
        stages = [
            replay(track.rounds, columns, start.clip(0, 1) if self._binary else start, track.update)
            for track, start in zip(self._tracks, starts, strict=True)
        ]
        return map(self._joined, _in_step(stages))

    def _last_stage(self, X: Any) -> FloatArray:
        return deque(self._stages(X), maxlen=1)[0]


def _spread(outcomes: FloatArray, answered: BoolArray) -> FloatArray:
    whole = np.zeros((len(outcomes), len(answered)))
    whole[:, answered] = outcomes
    return whole


def _find_score(frame: pd.DataFrame, name: Any) -> Any:
    if isinstance(name, int) and name not in frame.columns and abs(name) <= frame.shape[1]:
        return frame.columns[name % frame.shape[1]]
    return find_column(frame, name, "score_column")


def _in_step(tracks: Sequence[Iterator[FloatArray]]) -> Iterator[list[FloatArray]]:
    """Each round's predictions; a track that has ended stays where it is."""
    last: list[Any] = [None] * len(tracks)
    for stage in zip_longest(*tracks):
        last = [old if new is None else new for old, new in zip(last, stage, strict=True)]
        yield last
