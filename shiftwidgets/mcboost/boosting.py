"""The MCBoost loop: audit, check on held-out rows, move, and audit again.

Every round is fitted in several splits at once. A split that holds rows out shows whether the
round helps; the split that uses all rows is the model. On a large sample one split is both.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from ..data.arrays import FloatArray, IntArray
from ..data.errors import InputError, check_choice, check_count
from ..data.notes import Note, Topic
from ..learning.glm.model import Folds, Model, can_share_search
from ..learning.sample import Sample
from ..learning.trees.bins import cut_points
from ..learning.trees.conditions import Condition
from ..runtime.progress import Listener, ignore
from .auditors import Auditor, Residuals, auditors_for, guarantors_for
from .rounds import Correction, Round
from .tilts import check_strength
from .trace import Observer, RoundProgress, RoundRecord
from .updates import UPDATES, Update

MIN_ROWS_TO_AUDIT = 40
_MIN_BUCKET_ROWS = 20
_ROWS_FOR_ONE_LANE = 6_000
_SHORTER_STEPS = (1.0, 0.5, 0.25)
# The initial model is left only for a held-out gain of this many standard errors.
_EVIDENCE_FOR_FIRST_ROUND = 0.5


@dataclass(frozen=True)
class BoostSettings:
    """The options of a fit, as `MCBoostClassifier` documents them."""

    auditor: Any = "auto"
    update: str = "auto"
    buckets: int | str = "auto"
    alpha: float | None = None
    eta: float = 1.0
    max_iter: int = 30
    strength: float | None = None

    def __post_init__(self) -> None:
        check_choice("update", self.update, ("auto", *UPDATES))
        if self.buckets != "auto":
            check_count('buckets, unless "auto",', self.buckets, 1, 100)
        check_count("max_iter", self.max_iter, 0, 1000)
        if not isinstance(self.eta, Real) or not 0 < self.eta <= 2:
            raise InputError(f"eta must be a number above 0 and at most 2; got {self.eta!r}.")
        if self.alpha is not None and not (isinstance(self.alpha, Real) and self.alpha >= 0):
            raise InputError(f"alpha must be None or a number of 0 or more; got {self.alpha!r}.")
        if self.strength is not None and check_strength(self.strength) and self.auditor != "odds":
            raise InputError('strength applies only to auditor="odds". Leave it out, or pass that.')

    @classmethod
    def among(cls, keywords: Mapping[str, Any]) -> BoostSettings:
        """The settings that these keywords give; None stands for a default."""
        given = {each.name: keywords.get(each.name) for each in fields(cls)}
        return cls(**{name: value for name, value in given.items() if value is not None})

    def update_for(self, sample: Sample) -> Update:
        name = self.update
        if name == "auto":
            name = "logit" if sample.binary else "additive"
        if name == "logit" and not sample.binary:
            raise InputError('update="logit" needs a binary outcome. Use "additive".')
        if name == "multiplicative" and sample.y.min() < 0:
            raise InputError('update="multiplicative" needs an outcome that is never negative.')
        return Update(name, sample.binary)


@dataclass(frozen=True, eq=False)
class Boosted:
    """The kept rounds, the record of all rounds, the last training state, and any warning."""

    update: Update
    rounds: tuple[Round, ...]
    records: tuple[RoundRecord, ...]
    prediction: FloatArray
    notes: list[Note]


@dataclass(eq=False)
class _Split:
    train: IntArray
    held: IntArray
    prediction: FloatArray


@dataclass(frozen=True, eq=False)
class _Proposal:
    round: Round
    direction: FloatArray
    without: Sequence[Model] = ()


def _held_out_splits(sample: Sample) -> list[tuple[IntArray, IntArray]]:
    """The training and held-out rows of each split; the first split is the model."""
    order = sample.order
    everything = [(order, order[:0])]
    if len(order) < MIN_ROWS_TO_AUDIT:
        return everything
    if len(order) >= _ROWS_FOR_ONE_LANE and sample.folds is None and sample.clusters is None:
        held = sample.deal(6 if len(order) < 10 * _ROWS_FOR_ONE_LANE else 10)[order] == 0
        return [(order[~held], order[held])]
    folds = sample.deal(3)[order]
    parts = [folds == fold for fold in np.unique(folds)]
    return everything + [(order[~held], order[held]) for held in parts if not held.all()]


@dataclass(eq=False)
class _Run:
    sample: Sample
    settings: BoostSettings
    update: Update
    groups: Mapping[str, Condition]
    splits: Sequence[_Split]
    seed: int
    listener: Listener
    rounds: list[Round] = field(default_factory=list)
    records: list[RoundRecord] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.observer = Observer(self.sample, self.update, self.groups, self.splits[0].prediction)
        self.held = np.concatenate([split.held for split in self.splits])
        noise = 2 * min(self.settings.eta, 1) / np.sqrt(self.sample.weights.sum())
        self.threshold = float(noise if self.settings.alpha is None else self.settings.alpha)

    def run(self, auditors: Mapping[str, Auditor], most_rounds: int) -> None:
        states = [split.prediction for split in self.splits]
        verdict = "the starting model" if len(self.held) else "too few rows to audit"
        self._record("start", True, 0.0, (np.nan, np.nan), states, verdict)
        for name, auditor in auditors.items() if len(self.held) else ():
            # A full step along a fitted GLM leaves little that another GLM would find.
            once = name == "smooth" and self.settings.eta >= 1
            while len(self.records) <= most_rounds:
                if not self._try_round(name, auditor) or once:
                    break

    def meet_alpha(self, guarantors: Mapping[str, Auditor]) -> list[Note]:
        """Rounds on all rows, which no held-out check may stop, until none finds a fault."""
        main, order = self.splits[0], self.sample.order
        while True:
            audit = self._residuals(order, main.prediction)
            faults = ((name, auditor(audit)) for name, auditor in guarantors.items())
            name, found = next((fault for fault in faults if fault[1]), ("", None))
            if found is None:
                return []
            if len(self.records) > self.settings.max_iter:
                text = (
                    f"After {self.settings.max_iter} rounds, the {name} audit still finds more "
                    f"than alpha={self.settings.alpha:g}. Raise max_iter, or alpha."
                )
                return [Note(Topic.MODEL, text, serious=True)]
            self.rounds.append(Round((found,)))
            before = main.prediction
            direction = self.rounds[-1].direction(self.sample.columns, before, self.update)
            main.prediction = self.update.move(before, direction)
            statistics = self._statistic(order, before[order], direction[order]), np.nan
            finding = self.observer.finding(before, main.prediction)
            self._record(name, True, 1.0, statistics, [main.prediction], finding)

    def _residuals(self, rows: IntArray, prediction: FloatArray) -> Residuals:
        settings = self.settings
        return Residuals(
            self.sample,
            rows,
            prediction,
            self.update,
            settings.buckets == "auto",
            self.groups,
            settings.eta,
            self.seed,
            settings.strength or 1.0,
        )

    def _try_round(self, name: str, auditor: Auditor) -> bool:
        main = self.splits[0]
        before = [split.prediction for split in self.splits]
        proposal = self._propose(main, auditor, self._shared_folds())
        train = 0.0
        if proposal is not None:
            rows = main.train
            train = self._statistic(rows, main.prediction[rows], proposal.direction[rows])
        if proposal is None or train <= self.threshold:
            verdict = "nothing above the threshold"
            self._record(name, False, 0.0, (train, np.nan), before, verdict)
            return False
        proposals = [proposal, *self._for_other_splits(proposal, auditor)]
        steps = [0.0 if found is None else found.round.step for found in proposals]
        directions = [np.zeros(len(before[0])) if p is None else p.direction for p in proposals]
        held_out = self._statistic(self.held, self._pooled(before), self._pooled(directions))
        for share in _SHORTER_STEPS:
            after = [
                self.update.move(state, share * step * direction)
                for state, step, direction in zip(before, steps, directions, strict=True)
            ]
            if kept := self._helps(before, after):
                break
        finding = self.observer.finding(before[0], after[0])
        if kept:
            self.rounds.append(replace(proposal.round, step=share * steps[0]))
            for split, state in zip(self.splits, after, strict=True):
                split.prediction = state
        self._record(name, kept, share * steps[0], (train, held_out), after, finding)
        return kept

    def _shared_folds(self) -> Folds | None:
        """While the splits predict alike, one search for terms can serve them all."""
        sample, (main, *others) = self.sample, self.splits
        is_alike = all(np.array_equal(main.prediction, split.prediction) for split in others)
        if not (others and is_alike and self.settings.buckets in ("auto", 1)):
            return None
        rows, folds = main.train, np.zeros(len(sample.y), dtype=np.int16)
        for fold, split in enumerate(others):
            folds[split.held] = fold
        units = len(rows if sample.clusters is None else np.unique(sample.clusters[rows]))
        is_enough = can_share_search(sample.y[rows], sample.binary, units, len(sample.columns))
        return (folds[rows], len(others)) if is_enough else None

    def _for_other_splits(self, proposal: _Proposal, auditor: Auditor) -> list[_Proposal | None]:
        splits = self.splits[1:]
        if not proposal.without:
            return [self._propose(split, auditor) for split in splits]
        pairs = zip(splits, proposal.without, strict=True)
        return [self._proposal(split, [Correction(model=model)]) for split, model in pairs]

    def _proposal(self, split: _Split, corrections: list[Correction]) -> _Proposal:
        without: tuple[Model, ...] = ()
        if (model := corrections[0].model) is not None and (without := model.without):
            corrections = [replace(corrections[0], model=replace(model, without=()))]
        fitted = Round(tuple(corrections), self.settings.eta)
        direction = fitted.direction(self.sample.columns, split.prediction, self.update)
        return _Proposal(fitted, direction, without)

    def _propose(
        self, split: _Split, auditor: Auditor, folds: Folds | None = None
    ) -> _Proposal | None:
        buckets, scores = self.settings.buckets, split.prediction[split.train]
        edges: list[float | None] = [None, None]
        if isinstance(buckets, str) or buckets == 1:
            parts = [split.train]
        else:
            cuts = cut_points(split.prediction, split.train, buckets)
            edges = [None, *cuts.tolist(), None]
            bucket = np.searchsorted(cuts, scores)
            parts = [split.train[bucket == at] for at in range(len(cuts) + 1)]
        corrections = []
        for rows, (low, high) in zip(parts, pairwise(edges), strict=True):
            residuals = replace(self._residuals(rows, split.prediction), folds=folds)
            if len(rows) >= _MIN_BUCKET_ROWS and (found := auditor(residuals)):
                corrections.append(replace(found, low=low, high=high))
        return self._proposal(split, corrections) if corrections else None

    def _statistic(self, rows: IntArray, prediction: FloatArray, direction: FloatArray) -> float:
        """The correlation, about zero, of the residuals with the move that is proposed."""
        weights, residual = self.sample.weights[rows], self.sample.y[rows] - prediction
        spread = np.sqrt((weights @ residual**2) * (weights @ direction**2))
        return float(weights @ (residual * direction) / spread) if spread else 0.0

    def _pooled(self, states: Sequence[FloatArray]) -> FloatArray:
        """Each held-out row's value in the split that holds it out."""
        pairs = zip(self.splits, states, strict=True)
        return np.concatenate([state[split.held] for split, state in pairs])

    def _helps(self, before: Sequence[FloatArray], after: Sequence[FloatArray]) -> bool:
        y, weights = self.sample.y[self.held], self.sample.weights[self.held]
        old, new = (self.update.losses(y, self._pooled(states)) for states in (before, after))
        gains = weights * (old - new)
        bar = 0.0 if self.rounds else _EVIDENCE_FOR_FIRST_ROUND
        return bool(gains.sum() > bar * np.sqrt(len(gains)) * gains.std())

    def _loss(self, rows: IntArray, prediction: FloatArray) -> float:
        losses = self.update.losses(self.sample.y[rows], prediction)
        return float(np.average(losses, weights=self.sample.weights[rows])) if len(rows) else np.nan

    def _record(
        self,
        auditor: str,
        kept: bool,
        step: float,
        statistics: tuple[float, float],
        states: Sequence[FloatArray],
        finding: str,
    ) -> None:
        train = self.splits[0].train
        record = RoundRecord(
            len(self.records),
            auditor,
            kept,
            step,
            self.threshold,
            *statistics,
            self._loss(train, states[0][train]),
            self._loss(self.held, self._pooled(states))
            if len(states) == len(self.splits)
            else np.nan,
            finding,
            self.observer.residuals(states[0]),
            self.observer.calibration(states[0]),
            self.observer.small_groups,
        )
        self.records.append(record)
        total = self.settings.max_iter
        self.listener(RoundProgress("MCBoost", record.round, total, tuple(self.records)))


def boost(
    sample: Sample,
    initial: Callable[[IntArray], FloatArray],
    settings: BoostSettings,
    groups: Mapping[str, Condition],
    seed: int,
    listener: Listener = ignore,
) -> Boosted:
    """Multicalibrate. `initial(rows)` predicts every row, having learnt from `rows` at most."""
    auditors = auditors_for(settings.auditor, bool(groups))
    update = settings.update_for(sample)
    # Rounds are replayed on the initial model of all rows, so they must be learnt on that one.
    splits = [
        _Split(train, held, update.open(initial(train if at else sample.order)))
        for at, (train, held) in enumerate(_held_out_splits(sample))
    ]
    fit = _Run(sample, settings, update, groups, splits, seed, listener)
    guarantors = guarantors_for(settings.auditor, bool(groups), settings.alpha)
    # A third of the rounds are kept back, for meeting alpha.
    fit.run(auditors, settings.max_iter * 2 // 3 if guarantors else settings.max_iter)
    notes = fit.meet_alpha(guarantors)
    return Boosted(update, tuple(fit.rounds), tuple(fit.records), splits[0].prediction, notes)
