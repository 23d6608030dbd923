"""MCBoost as scikit-learn estimators."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ..data.arrays import BoolArray, FloatArray
from ..data.columns import Column, read_column, read_numbers
from ..data.errors import InputError, check_count, listing
from ..data.features import check_width
from ..data.missing import emptied, read_missing, refuse_suspects, suspect_numbers
from ..data.notes import warn_of
from ..data.schema import read_like, schema_of
from ..data.table import as_frame, as_list, find_column, find_columns
from ..learning.folds import as_seed
from ..learning.initial_model import fit_initial_model
from ..learning.learners import check_learner
from ..learning.pretrained import input_columns, input_names
from ..learning.trees.conditions import Condition
from ..learning.trees.subgroups import named_groups
from ..runtime.parallel import one_thread
from .boosting import BoostSettings, boost
from .inputs import check_scores, counted_sample, one_per_row, read_mask
from .rounds import replay
from .tilts import STRENGTHS, Tilts
from .trace import trace_table

_PARAMETERS = """

    Parameters
    ----------
    estimator : estimator, optional
        The model to start from. An unfitted one is cloned, and audited on out-of-fold or
        out-of-bag predictions. A `FrozenEstimator` is used as it is, so fit MCBoost on rows that
        it was not trained on. By default the package's own learner is fitted.
    score_column : column name or position, optional
        A column of `X` that holds ready predictions, in place of `estimator`.
    auditor : {"auto", "ridge", "tree", "odds", "groups"} or regressor, default "auto"
        What searches the residuals. "auto" fits smooth terms, then trees, then any `groups`.
        "odds" searches the exponential tilts of the features.
    strength : float, optional
        For "odds", the largest standard deviation of a tilt's log odds; 1 by default.
    groups : list of columns, or dict, optional
        Groups to watch in `trace_` and to audit. Each value of a listed column is a group. A dict
        maps a name to a yes-or-no column, or to a function of `X` that returns a mask.
    update : {"auto", "logit", "additive", "multiplicative"}, default "auto"
        The scale on which corrections are added: logit for probabilities, otherwise additive.
    buckets : int or "auto", default "auto"
        1 gives multiaccuracy. More audits that many quantile buckets of the prediction apart.
        "auto" hands the prediction to the auditor as a feature, which needs no edges.
    alpha : float, optional
        An auditor stops once the correlation of its function with the residuals is no larger.
        By default twice the correlation that noise gives. If it is given, |E[c(X) (Y - p)]| ends
        at or below it on the training rows, for each of `groups` and each tilt that "odds" finds.
    eta : float, default 1.0
        The step, as a share of the auditor's fitted correction.
    max_iter : int, default 30
        The most rounds to try.
    folds : int, optional
        Folds for the held-out checks, and for the predictions of an unfitted `estimator`. By
        default the checks use three folds on a small table and one split on a large one.
    missing : list, or dict of lists by column, optional
        Values that mean "no answer". A list is that of `y`, and those rows are left out.
    random_state : int, RandomState or None, default 0
        Seeds the held-out rows and the learners.

    Attributes
    ----------
    trace_ : DataFrame
        One row for the start and for each round tried: `auditor`, `kept`, `step`, `threshold`,
        the audit statistic and the loss on training and held-out rows, `finding` in words, and
        the mean residual in each watched group.
    n_iter_ : int
        The rounds tried, counting the look at the start. `trace_.kept` shows those that count.
    train_prediction_ : ndarray
        The training rows' predictions after the last kept round.

    Examples
    --------
    >>> import shiftwidgets as sw
    >>> urban = sw.datasets.cohort().query("site == 'urban'")
    >>> X = urban[["age", "marker", "old_score"]]
    >>> model = sw.MCBoostClassifier(score_column="old_score").fit(X, urban.hiv)
    >>> bool(model.trace_.loss_held_out.min() < model.trace_.loss_held_out[0])
    True
    """


class _MCBoost(BaseEstimator):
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
        raise NotImplementedError

    def _frozen_scores(self, X: Any) -> FloatArray:
        return self.estimator.predict(X)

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
        outcome = np.zeros(len(y))
        outcome[answered] = self._read_outcome(y[answered])
        if not answered.all():
            sample_weight = answered * (1.0 if sample_weight is None else np.asarray(sample_weight))
        self._score_name = self._find_score(frame)
        columns = [read_column(frame[name]) for name in frame if name != self._score_name]
        self._schema = schema_of(columns)
        warn_of(note for column in columns for note in column.notes)
        columns = self._with_masks(columns, X, frame)
        sample = counted_sample(columns, outcome, sample_weight, self._binary, seed)
        if self.folds is not None:
            sample = replace(sample, folds=check_count("folds", self.folds, 2, 100))
        groups = self._conditions(columns, frame)
        scores = self._given_scores(X, frame)
        with one_thread():
            if scores is None:
                initial = fit_initial_model(sample, self.estimator, seed=seed, role="estimator")
                self._initial = initial.predict
                boosted = boost(sample, initial.for_split, settings, groups, seed)
            else:
                boosted = boost(sample, lambda _: scores, settings, groups, seed)
        self._update, self._rounds = boosted.update, boosted.rounds
        self.trace_ = trace_table(boosted.records)
        self.n_iter_ = len(boosted.records)
        self.train_prediction_ = boosted.prediction
        warn_of(boosted.notes)
        return self

    def remaining_bias(
        self, X: Any, y: Any, strength: Any = STRENGTHS, sample_weight: Any = None
    ) -> pd.DataFrame:
        """How far the mean prediction can be off in a population tilted from these rows.

        Use rows that the model was not fitted on. A tilt's `strength` is the standard deviation of
        its log odds. For each, `bias` is the worst mean of prediction minus outcome that a search
        finds, `noise` what it would find in a perfect model, and `toward` the tilt in words.
        """
        prediction, y = self._last_stage(X), one_per_row(y, "y", len(X)).to_numpy()
        answered, outcome = self._answered(y), np.zeros(len(y))
        outcome[answered] = self._known_outcome(y[answered])
        weights = answered * (1.0 if sample_weight is None else np.asarray(sample_weight))
        columns = read_like(self._frame(X, reset=False), self._schema)
        columns = columns or [Column("score", prediction)]
        sample = counted_sample(columns, outcome, weights, self._binary, 0)
        with one_thread():
            return Tilts.of(columns, sample.order, outcome - prediction, sample.weights).table(
                strength
            )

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

    def _find_score(self, frame: pd.DataFrame) -> Any:
        name = self.score_column
        if isinstance(name, int) and name not in frame.columns and abs(name) <= frame.shape[1]:
            return frame.columns[name % frame.shape[1]]
        return None if name is None else find_column(frame, name, "score_column")

    def _given_scores(self, X: Any, frame: pd.DataFrame) -> FloatArray | None:
        if self._score_name is not None:
            series = frame[find_column(frame, self._score_name, "score_column")]
            scores = read_numbers(series, "score_column")
            return check_scores(scores, self._binary, f'score_column "{self._score_name}"')
        if isinstance(self.estimator, FrozenEstimator):
            if (columns := input_columns(frame, self.estimator, "estimator")) is not None:
                X = frame[columns].set_axis(input_names(self.estimator), axis=1)
            return check_scores(self._frozen_scores(X), self._binary, "estimator")
        return None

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
        if self._score_name in wanted:
            raise InputError("groups: the score column cannot define groups. Use buckets.")
        return named_groups(columns, map(names.index, wanted))

    def _stages(self, X: Any) -> Iterator[FloatArray]:
        check_is_fitted(self)
        frame = self._frame(X, reset=False)
        columns = read_like(frame, self._schema)
        warn_of(note for column in columns for note in column.notes)
        columns = self._with_masks(columns, X, frame)
        scores = self._given_scores(X, frame)
        if scores is None:
            scores = self._initial(columns, np.arange(len(frame)))
            scores = scores.clip(0, 1) if self._binary else scores
        return replay(self._rounds, columns, scores, self._update)

    def _last_stage(self, X: Any) -> FloatArray:
        return np.array(deque(self._stages(X), maxlen=1)[0])


class MCBoostClassifier(ClassifierMixin, _MCBoost):
    __doc__ = (
        "Multicalibrate the probability of a binary outcome; scores are those of `classes_[1]`."
        + _PARAMETERS
    )
    _binary = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _read_outcome(self, y: np.ndarray) -> FloatArray:
        if pd.isna(y).any():
            raise InputError(f"y is missing (NaN) in {pd.isna(y).sum():,} rows. Drop those rows.")
        y = np.array(y.tolist()) if y.dtype == object and not isinstance(y[0], str) else y
        kind = type_of_target(y, input_name="y", raise_unknown=True)
        if kind.startswith("continuous"):
            raise InputError("Unknown label type: continuous. Use MCBoostRegressor.")
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            count = "one class" if len(self.classes_) == 1 else f"{len(self.classes_)} classes"
            raise InputError(
                f"Only binary classification is supported. y has {count}: {listing(self.classes_)}."
            )
        return codes.astype(float)

    def _known_outcome(self, y: np.ndarray) -> FloatArray:
        if not np.isin(y, self.classes_).all():
            raise InputError(f"y must hold only the classes {listing(self.classes_)}.")
        return 1.0 * (y == self.classes_[1])

    def _frozen_scores(self, X: Any) -> FloatArray:
        if not hasattr(self.estimator, "predict_proba"):
            return self.estimator.predict(X)
        known = list(self.estimator.classes_)
        if set(known) != set(self.classes_):
            raise InputError(
                f"estimator has the classes {listing(known)}, and y {listing(self.classes_)}."
            )
        return self.estimator.predict_proba(X)[:, known.index(self.classes_[1])]

    def predict_proba(self, X: Any) -> FloatArray:
        """The probability of each of `classes_`."""
        event = self._last_stage(X)
        return np.column_stack([1 - event, event])

    def staged_predict_proba(self, X: Any) -> Iterator[FloatArray]:
        """The probabilities at the start and after each kept round."""
        return (np.column_stack([1 - event, event]) for event in self._stages(X))

    def predict(self, X: Any) -> np.ndarray:
        """The likelier class."""
        likelier = self._last_stage(X) > 0.5
        return self.classes_[likelier.astype(int)]

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """The likelier class at the start and after each kept round."""
        return (self.classes_[(event > 0.5).astype(int)] for event in self._stages(X))


class MCBoostRegressor(RegressorMixin, _MCBoost):
    __doc__ = "Multicalibrate the conditional mean of a numeric outcome." + _PARAMETERS
    _binary = False

    def _read_outcome(self, y: np.ndarray) -> FloatArray:
        values = read_numbers(pd.Series(y, name="y"), "y")
        if np.isnan(values).any():
            raise InputError(f"y is missing (NaN) in {np.isnan(values).sum():,} rows. Drop them.")
        if self.missing is None or isinstance(self.missing, Mapping):
            refuse_suspects("y", suspect_numbers(values))
        return values

    def predict(self, X: Any) -> FloatArray:
        """The multicalibrated mean."""
        return self._last_stage(X)

    def staged_predict(self, X: Any) -> Iterator[FloatArray]:
        """The prediction at the start and after each kept round."""
        return self._stages(X)
