"""MCBoost as scikit-learn estimators."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import type_of_target

from ..data.arrays import FloatArray
from ..data.columns import read_numbers
from ..data.errors import InputError, listing
from ..data.labels import MAX_GROUPS
from ..data.missing import refuse_suspects, suspect_numbers
from .base import MCBoost
from .updates import PROBABILITY_FLOOR

_PARAMETERS = """

    Parameters
    ----------
    estimator : estimator, optional
        The model to start from. An unfitted one is cloned, and audited on out-of-fold or
        out-of-bag predictions. A `FrozenEstimator` is used as it is, so fit MCBoost on rows that
        it was not trained on. By default the package's own learner is fitted.
    score_column : column name or position, optional
        A column of `X` that holds ready predictions, in place of `estimator`. For several classes,
        a dict of such columns by class, or a list in the order of `classes_`.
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
        the mean residual in each watched group. With several classes, each `class` has its rows.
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


class MCBoostClassifier(ClassifierMixin, MCBoost):
    __doc__ = (
        """Multicalibrate class probabilities.

    With two classes, scores are those of `classes_[1]`. With more, each is calibrated against the
    rest, and a row's probabilities are divided by their sum."""
        + _PARAMETERS
    )
    _binary = True

    @property
    def _tracked(self) -> np.ndarray:
        return self.classes_[1:] if len(self.classes_) == 2 else self.classes_

    def _read_outcome(self, y: np.ndarray) -> FloatArray:
        if pd.isna(y).any():
            raise InputError(f"y is missing (NaN) in {pd.isna(y).sum():,} rows. Drop those rows.")
        y = np.array(y.tolist()) if y.dtype == object and not isinstance(y[0], str) else y
        kind = type_of_target(y, input_name="y", raise_unknown=True)
        if kind.startswith("continuous"):
            raise InputError("Unknown label type: continuous. Use MCBoostRegressor.")
        self.classes_ = np.unique(y)
        if not 2 <= len(self.classes_) <= MAX_GROUPS:
            count = "one class" if len(self.classes_) == 1 else f"{len(self.classes_):,} classes"
            raise InputError(
                f"y has {count}: {listing(self.classes_)}. From 2 to {MAX_GROUPS} are supported."
            )
        return 1.0 * (y == self._tracked[:, None])

    def _known_outcome(self, y: np.ndarray) -> FloatArray:
        if not np.isin(y, self.classes_).all():
            raise InputError(f"y must hold only the classes {listing(self.classes_)}.")
        return 1.0 * (y == self._tracked[:, None])

    def _score_columns(self) -> list[Any]:
        given = self.score_column
        if isinstance(given, Mapping):
            names = [given[label] for label in self._tracked if label in given]
        else:
            names = list(given) if isinstance(given, list) else super()._score_columns()
            names = names[1:] if len(names) == len(self.classes_) == 2 else names
        if given is not None and len(names) != len(self._tracked):
            raise InputError(
                f"score_column must give a column for each of the classes {listing(self._tracked)}."
            )
        return names

    def _frozen_scores(self, X: Any) -> Sequence[Any]:
        if not hasattr(self.estimator, "predict_proba"):
            if len(self.classes_) > 2:
                raise InputError("For several classes, the estimator must have predict_proba.")
            return [self.estimator.predict(X)]
        known = list(self.estimator.classes_)
        if set(known) != set(self.classes_):
            raise InputError(
                f"estimator has the classes {listing(known)}, and y {listing(self.classes_)}."
            )
        return list(
            np.asarray(self.estimator.predict_proba(X)).T[list(map(known.index, self._tracked))]
        )

    def _joined(self, tracks: Sequence[FloatArray]) -> FloatArray:
        if len(tracks) == 1:
            return np.array(tracks[0])
        scores = np.maximum(np.column_stack(tracks), PROBABILITY_FLOOR**2)
        return scores / scores.sum(axis=1, keepdims=True)

    def _by_class(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        if len(tables) == 1:
            return tables[0]
        stacked = pd.concat(tables, keys=self.classes_, names=["class"])
        return stacked.reset_index(level=0).reset_index(drop=True)

    def predict_proba(self, X: Any) -> FloatArray:
        """The probability of each of `classes_`."""
        return _of_each_class(self._last_stage(X))

    def staged_predict_proba(self, X: Any) -> Iterator[FloatArray]:
        """The probabilities at the start and after each kept round."""
        return map(_of_each_class, self._stages(X))

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """The likeliest class at the start and after each kept round."""
        return (self.classes_[each.argmax(axis=1)] for each in self.staged_predict_proba(X))


def _of_each_class(prediction: FloatArray) -> FloatArray:
    return prediction if prediction.ndim > 1 else np.column_stack([1 - prediction, prediction])


class MCBoostRegressor(RegressorMixin, MCBoost):
    __doc__ = "Multicalibrate the conditional mean of a numeric outcome." + _PARAMETERS
    _binary = False

    def _read_outcome(self, y: np.ndarray) -> FloatArray:
        values = read_numbers(pd.Series(y, name="y"), "y")
        if np.isnan(values).any():
            raise InputError(f"y is missing (NaN) in {np.isnan(values).sum():,} rows. Drop them.")
        if self.missing is None or isinstance(self.missing, Mapping):
            refuse_suspects("y", suspect_numbers(values))
        return values[None]

    def predict(self, X: Any) -> FloatArray:
        """The multicalibrated mean."""
        return self._last_stage(X)

    def staged_predict(self, X: Any) -> Iterator[FloatArray]:
        """The prediction at the start and after each kept round."""
        return self._stages(X)
