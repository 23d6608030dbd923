"""What is fitted on the source alone: once, when first needed, for any number of targets."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ..data.arrays import FloatArray
from ..data.columns import kish_scaled
from ..learning.glm.basis import Basis
from ..learning.glm.ridge import inverse
from ..learning.initial_model import InitialModel, default_model, fit_initial_model
from ..learning.sample import Sample
from ..learning.support import Support, fit_support
from ..learning.trees.subgroups import named_groups
from ..mcboost.boosting import BoostSettings, boost
from ..mcboost.trace import RoundRecord
from ..mcboost.updates import Update
from ..runtime.cache import Cache
from ..runtime.progress import Listener
from .outcome.closing_audit import Terms, fit_closing_audit, terms_of
from .outcome.model import OutcomeModel
from .source import Source
from .weighting.linear_design import LinearDesign, main_effects


class SourceFits:
    def __init__(self, source: Source, learner: Any, seed: int, n_jobs: int | None) -> None:
        self.source, self.sample, self.seed = source, source.sample, seed
        self._learner, self._n_jobs = learner, n_jobs
        self.cache = Cache()
        self._boosted: dict[BoostSettings, tuple[OutcomeModel, tuple[RoundRecord, ...]]] = {}

    @cached_property
    def support(self) -> Support:
        return fit_support(self.sample)

    @cached_property
    def basis(self) -> Basis:
        return main_effects(self.sample)

    @cached_property
    def design(self) -> LinearDesign:
        return LinearDesign(self.basis, self.sample.columns)

    @cached_property
    def squares(self) -> FloatArray:
        """The mean square of each main effect."""
        weights = self.sample.weights / self.sample.weights.sum()
        return self.design.sum(weights, power=2)

    @cached_property
    def bread(self) -> FloatArray:
        """The inverse information of a line through the main effects."""
        return inverse(self.design.gram(self.sample.weights) + np.eye(self.design.width))

    @cached_property
    def start(self) -> InitialModel:
        return self._fit_start(self.sample)

    def _fit_start(self, sample: Sample) -> InitialModel:
        return fit_initial_model(
            sample, self._learner, seed=self.seed, role="outcome_learner", n_jobs=self._n_jobs
        )

    @cached_property
    def in_sample(self) -> FloatArray:
        return self.start.predict(self.sample.columns, np.arange(len(self.sample.y)))

    @cached_property
    def _terms(self) -> Terms:
        model = self.start.model or default_model(self.sample, self.sample.order)
        return terms_of(model, self.sample, self.source.by)

    @cached_property
    def plain(self) -> OutcomeModel:
        return self._uncorrected(self.start)

    def reweighted(self, weights: FloatArray) -> OutcomeModel:
        """The outcome model, trained again under one target's weights."""
        return self._uncorrected(
            self._fit_start(replace(self.sample, weights=kish_scaled(weights)))
        )

    def _uncorrected(self, start: InitialModel) -> OutcomeModel:
        audit = fit_closing_audit(start.sample, self._terms, start.on_sample)
        update = Update("additive", self.sample.binary)
        return OutcomeModel(start.model or start.predict, update, (), audit, corrects=False)

    def boosted(
        self, settings: BoostSettings, listener: Listener
    ) -> tuple[OutcomeModel, tuple[RoundRecord, ...]]:
        """The multicalibrated model, and the record of its rounds."""
        if settings not in self._boosted:
            start, groups = self.start, named_groups(self.sample.columns, self.source.by)
            fit = boost(self.sample, start.for_split, settings, groups, self.seed, listener)
            prediction = fit.prediction if fit.rounds else start.on_sample
            audit = fit_closing_audit(self.sample, self._terms, prediction)
            first = start.model or start.predict
            model = OutcomeModel(first, fit.update, fit.rounds, audit, corrects=True)
            self._boosted[settings] = model, fit.records
        return self._boosted[settings]
