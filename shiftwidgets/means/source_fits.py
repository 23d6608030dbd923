"""What is fitted on the source alone: once, when first needed, for any number of targets."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..data.arrays import FloatArray
from ..data.notes import Note
from ..data.survey import kish_scaled
from ..learning.initial_model import InitialModel, fit_initial_model
from ..learning.sample import Sample
from ..learning.trees.subgroups import named_groups
from ..mcboost.boosting import BoostSettings, boost
from ..mcboost.tilts import Tilts
from ..mcboost.trace import RoundRecord
from ..mcboost.updates import Update
from ..runtime.cache import Cache
from ..runtime.progress import Listener
from .outcome.closing_audit import ClosingAudit, fit_closing_audit
from .outcome.model import OutcomeModel
from .outcome.terms import Terms, terms_of
from .source import Source


class Multicalibrated(NamedTuple):
    """MCBoost's model, the record of its rounds, any warning, and the residuals that it leaves."""

    model: OutcomeModel
    records: tuple[RoundRecord, ...]
    notes: list[Note]
    tilts: Tilts


class SourceFits:
    def __init__(self, source: Source, learner: Any, seed: int, n_jobs: int | None) -> None:
        self.source, self.seed = source, seed
        self.learner, self.n_jobs = learner, n_jobs
        self.cache = Cache()
        self._boosted: dict[BoostSettings, Multicalibrated] = {}

    @property
    def sample(self) -> Sample:
        return self.source.sample

    @cached_property
    def initial(self) -> InitialModel:
        return self._fit_initial(self.sample)

    def _fit_initial(self, sample: Sample) -> InitialModel:
        role = "outcome_learner"
        return fit_initial_model(
            sample, self.learner, seed=self.seed, role=role, n_jobs=self.n_jobs
        )

    @cached_property
    def in_sample(self) -> FloatArray:
        return self.initial.predict(self.sample.columns, np.arange(len(self.sample.y)))

    @cached_property
    def _terms(self) -> Terms:
        return terms_of(self.sample.default_model, self.sample, self.source.rows.grouping)

    def _audit(self, sample: Sample, prediction: FloatArray) -> tuple[ClosingAudit, FloatArray]:
        return fit_closing_audit(sample, self.sample.default_model, self._terms, prediction)

    @cached_property
    def plain(self) -> OutcomeModel:
        return self._uncorrected(self.initial)

    def reweighted(self, weights: FloatArray) -> OutcomeModel:
        """The outcome model, trained again under one target's weights."""
        return self._uncorrected(
            self._fit_initial(replace(self.sample, weights=kish_scaled(weights)))
        )

    def _uncorrected(self, initial: InitialModel) -> OutcomeModel:
        audit, _ = self._audit(initial.sample, initial.on_sample)
        update = Update("additive", self.sample.binary)
        return OutcomeModel(initial.model or initial.predict, update, (), audit, corrects=False)

    def boosted(self, settings: BoostSettings, listener: Listener) -> Multicalibrated:
        if settings not in self._boosted:
            initial, groups = (
                self.initial,
                named_groups(self.sample.columns, self.source.rows.grouping),
            )
            fit = boost(self.sample, initial.for_split, settings, groups, self.seed, listener)
            prediction = fit.prediction if fit.rounds else initial.on_sample
            audit, residuals = self._audit(self.sample, prediction)
            first = initial.model or initial.predict
            model = OutcomeModel(first, fit.update, fit.rounds, audit, corrects=True)
            tilts = Tilts.of(self.sample.columns, self.sample.order, residuals, self.sample.weights)
            self._boosted[settings] = Multicalibrated(model, fit.records, fit.notes, tilts)
        return self._boosted[settings]
