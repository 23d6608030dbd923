"""What `estimate_risk` returns: its estimates, and the questions that follow from them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..data.errors import InputError
from ..data.groups import find_pair
from ..data.notes import Topic, warn_of
from ..runtime.parallel import one_thread
from ..runtime.progress import Listener, ignore, listening
from .estimates import RiskEstimates
from .followup import comparison, curves, diagnostics, fragility, planning
from .followup.backtest import backtest
from .followup.between_targets import between_targets
from .followup.labelling import Labelling
from .followup.recalibration import Recalibrated, class_labels, fit_line
from .followup.sets import PredictionSets, prediction_sets
from .shift import TARGET_ONLY


class RiskResult(RiskEstimates):
    """Estimates of the target's risk under each grid, and the analyses that follow from them.

    Where a method takes `shift`, `model` or `loss`, the default is the last grid and the first
    model and loss.

    Attributes
    ----------
    shifts : dict
        Each grid's name and `Shift`.
    assumptions : dict
        Each grid's name and what it assumes, in words.
    outcome, models, losses, groups
        The names of what was estimated. `outcome` is None for a precomputed loss.
    labels, ranked : list
        The losses with their thresholds or terms, as in "recall at 0.2", which `loss` also takes;
        and those of them that can rank models.
    sizes, labelled_sizes : dict
        The rows of each population, and those of them with a loss.
    unlabelled : int
        The target rows that could still be labelled.
    left_out : dict
        The number of rows that were not used, by reason.
    """

    def folds(self) -> pd.DataFrame:
        """Each fold's estimate, and the running one, for the first model and loss."""
        rows = [
            (name, repeat + 1, fold + 1, value, running)
            for name, analysis in self.analyses.items()
            for repeat, fold, value, running in analysis.folds
            if not analysis.fit.layout.is_mixture
        ]
        frame = pd.DataFrame(rows, columns=["shift", "repeat", "fold", "estimate", "running"])
        return frame.astype({"estimate": float, "running": float})

    def influence(self, shift: Any = None, model: Any = None, loss: str | None = None) -> pd.Series:
        """Each row's part in the error, by its position in the table."""
        analysis, metric = self._pick(shift, model, loss)
        values = analysis.engine.expand(analysis.quantities[metric, None]).influence
        return pd.Series(values, index=self._study.sample.frame.index, name="influence")

    def weights(self, shift: Any = None) -> pd.Series:
        """The weights that make the rows with a loss resemble the target, by position."""
        values = self.analyses[self._shift(shift)].fit.pilot()
        return pd.Series(values, index=self._study.sample.frame.index, name="weight")

    def overlap(self) -> pd.DataFrame:
        """For each shared block after the first: the sources' effective size and reach."""
        return diagnostics.overlap_table(self.analyses)

    def deviations(
        self, shift: Any = None, model: Any = None, loss: str | None = None
    ) -> pd.DataFrame:
        """How far each source lies from the pooled fit, in each block that several share.

        `odd` marks a source that stands out from both its noise and the other sources.
        """
        table = diagnostics.deviation_table(*self._pick(shift, model, loss))
        return table[table["rows"] >= self._fewest_rows]

    def backtest(
        self,
        shift: Any = None,
        model: Any = None,
        loss: str | None = None,
        *,
        sources: Sequence[Any] | None = None,
        progress: bool | Listener | None = None,
    ) -> pd.DataFrame:
        """Let each labelled source play the target, with its labels hidden.

        `observed` is the source's own figure, and `agrees` says whether the interval holds it,
        allowing for that figure's noise. Each source takes one fit; `sources` picks some of them.
        """
        grid, metric = (
            self.grid(shift),
            self._study.question.metrics.index(self._metrics(model, loss)[0]),
        )
        labels = self._study.sample.labels
        asked = grid.populations[1:] if sources is None else sources
        names = [labels.names[labels.find(name, "sources")] for name in asked]
        labelled = [name for name in names if self.labelled_sizes[name]]
        with listening(progress) as listener:
            return backtest(self._study, grid, metric, labelled, listener)

    def weight_bins(self, shift: Any = None) -> pd.DataFrame:
        """Histograms of the weight w, for the target and for the sources of each block."""
        return diagnostics.weight_bins(self.analyses[self._shift(shift)])

    def calibration(
        self, shift: Any = None, model: Any = None, bins: int = 5, *, of: Any = None
    ) -> pd.DataFrame:
        """The target's mean outcome, with its interval, in bins of a model's prediction.

        `observed` borrows from the sources; `own` is from the target's labels alone. With
        several classes it is that `of` one, or by default of whichever the model finds likeliest.
        """
        analysis = self.analyses[self._shift(shift)]
        judged = curves.calibrated(analysis, self._model(model), of)
        return diagnostics.calibration(analysis, judged, bins, self._fewest_rows)

    def compare(self, new: Any, old: Any, *, ratio: bool = False) -> pd.DataFrame:
        """Model `new` minus, or divided by, model `old`, paired on the same rows."""
        pairs = [
            (first, second)
            for first in self._metrics(new)
            for second in self._metrics(old)
            if first.label == second.label
        ]
        comparison.refuse_signed_ratios(self.analyses[self._shift(None)], self._metrics(new), ratio)
        rows = [
            self._row(
                name,
                first,
                group,
                **comparison.compare(analysis, (first, group), (second, group), ratio),
            )
            for name, analysis in self.analyses.items()
            for first, second in pairs
            for group in self._groups.values()
        ]
        return pd.DataFrame(rows).drop(columns="model")

    def contrast(
        self, *, group: Any = None, target: Any = None, ratio: bool = False
    ) -> pd.DataFrame:
        """The first of two groups minus, or divided by, the second, with the columns of `compare`.

        Noise that the two share is counted once. "all" is the whole target.
        """
        if target is not None:
            raise InputError("This result has one target. Pass estimate_risk a list of targets.")
        pair = [self._groups[name] for name in find_pair(list(self._groups), group, "group")]
        comparison.refuse_signed_ratios(self.analyses[self._shift(None)], self._metrics(), ratio)
        rows = [
            self._row(
                name,
                metric,
                None,
                **comparison.compare(analysis, (metric, pair[0]), (metric, pair[1]), ratio),
            )
            for name, analysis in self.analyses.items()
            for metric in self._metrics()
        ]
        return pd.DataFrame(rows).drop(columns="group")

    def against(self, other: RiskResult, ratio: bool = False) -> pd.DataFrame:
        """This target minus, or divided by, another of the same table and question."""
        comparison.refuse_signed_ratios(self.analyses[self._shift(None)], self._metrics(), ratio)
        return pd.DataFrame(
            self._row(name, metric, group, **figures)
            for name, analysis in self.analyses.items()
            if name in other.analyses
            for (metric, group), figures in between_targets(analysis, other.analyses[name], ratio)
            if group is None or (group.name in self.groups and group.name in other.groups)
        )

    def calibration_curve(
        self, shift: Any = None, model: Any = None, points: int = 25, *, of: Any = None
    ) -> pd.DataFrame:
        """The target's mean outcome as a smooth curve in the prediction, with a pointwise band."""
        analysis = self.analyses[self._shift(shift)]
        return curves.calibration_curve(
            analysis, curves.calibrated(analysis, self._model(model), of), points
        )

    def decision_curve(self, thresholds: Any = None, *, shift: Any = None) -> pd.DataFrame:
        """The net benefit of each model, of treating all and of treating none, by threshold."""
        return curves.decision_curve(self.analyses[self._shift(shift)], thresholds)

    def recalibrate(
        self, model: Any = None, *, slope: bool = True, shift: Any = None
    ) -> Recalibrated:
        """Fit a model's intercept, and its `slope` too, to the target under a grid.

        Returns
        -------
        Recalibrated
            With `predict_proba`, and a `table` of its risk out of fold.
        """
        analysis = self.analyses[self._shift(shift)]
        judged = curves.judged_for(analysis, "recalibration", self._model(model))[0]
        old, scorer = judged.prediction.name, judged.prediction.scorer
        assert scorer is not None
        intercept, factor, predictions = fit_line(analysis, judged, slope, self.seed)
        new, grid = f"{old}, recalibrated", self.grid(shift).shift
        both = RiskResult(self._study.with_rival(old, new, predictions), grid)
        risks, change = (
            table[table["shift"] == grid.name] for table in (both.table(), both.compare(new, old))
        )
        risks = risks[risks["model"].isin([old, new])].loc[:, :"ci_high"].reset_index(drop=True)
        return Recalibrated(
            old,
            intercept,
            factor,
            change.reset_index(drop=True),
            risks,
            scorer,
            class_labels(judged),
        )

    def leaderboard(self, shift: Any = None, loss: str | None = None) -> pd.DataFrame:
        """The models from best to worst, with intervals that all hold at once.

        `gap` is the difference from the leader; its interval allows for the leader having been
        picked from the same data. `could_be_best` is false where some model is surely better.
        """
        judged = [metric for metric in self._metrics(None, loss) if metric.model]
        if not judged:
            raise InputError("A leaderboard needs models: pass model= with a list or dict.")
        first = next((metric for metric in judged if metric.label in self.ranked), judged[0])
        metrics = [metric for metric in judged if metric.label == first.label]
        return comparison.leaderboard(self.analyses[self._shift(shift)], metrics)

    def cell_tests(
        self,
        shift: Any = None,
        model: Any = None,
        loss: str | None = None,
        *,
        progress: Listener = ignore,
    ) -> pd.DataFrame:
        """Test each source's sharing of each block on its own, and show the precision it buys.

        Do not pick a grid from these tests: an interval holds only for a grid that was chosen
        before looking at them.
        """
        if TARGET_ONLY not in self.shifts:
            raise InputError("The target has no labels, so single cells cannot be tested.")
        grid, metric = self.grid(shift), self._metrics(model, loss)[0]
        return fragility.cell_tests(self._study, self._grids[TARGET_ONLY], grid, metric, progress)

    def sensitivity(
        self,
        violation: float | Sequence[float] = 0.0,
        *,
        reference: float | None = None,
        shift: Any = None,
        model: Any = None,
        loss: str | None = None,
    ) -> pd.DataFrame:
        """The estimated bias, and the interval if the grid is off by up to each `violation`.

        `violation` is on the scale of the loss. `tipping_point` is the violation at which the
        interval reaches `reference`, the value on which a conclusion turns.
        """
        analysis, metric = self._pick(shift, model, loss)
        return fragility.sensitivity(analysis, metric, np.atleast_1d(violation), reference)

    def gain_split(
        self, shift: Any = None, model: Any = None, loss: str | None = None
    ) -> pd.DataFrame:
        """The loss's variance by block, and how much of each part the sources remove."""
        return planning.gain_split(*self._pick(shift, model, loss))

    def equivalent_rows(
        self, shift: Any = None, model: Any = None, loss: str | None = None
    ) -> float:
        """How many labelled target rows would give this precision alone."""
        return planning.equivalent_rows(*self._pick(shift, model, loss))

    def plan(
        self,
        added: Sequence[int] | Mapping[str, Sequence[int]] | None = None,
        *,
        shift: Any = None,
        model: Any = None,
        loss: str | None = None,
    ) -> pd.DataFrame:
        """The expected width of the interval after collecting `added` more rows.

        The options are "target labels", "unlabelled target rows" and "source rows".
        """
        return planning.plan(*self._pick(shift, model, loss), added)

    def class_shares(self, shift: Any = None) -> pd.DataFrame:
        """Each `class`'s share of the target, with its interval, and its share in the `source`."""
        return diagnostics.class_shares(self.analyses[self._shift(shift)])

    def rows_to_label(
        self, n: int, *, shift: Any = None, model: Any = None, loss: str | None = None
    ) -> pd.DataFrame:
        """Draw `n` unlabelled target rows, favouring those whose labels most narrow the interval.

        Returns
        -------
        DataFrame
            On the table's index. `chosen` marks the rows to label. `probability` is each target
            row's chance of a label, this round or before, and 0 in a source: pass it as
            `label_probability` to the next estimate.
        """
        study, labelling = self._study, Labelling(*self._pick(shift, model, loss))
        places, given = study.sample.survey.rows, study.question.label_probability
        probability, chosen = np.zeros(len(study.index)), np.zeros(len(study.index), dtype=bool)
        probability[places] = 0 if given is None else np.nan_to_num(given)
        with one_thread():
            probability[places[labelling.rows]], chosen[places[labelling.rows]] = labelling.draw(
                n, self.seed
            )
        return pd.DataFrame({"probability": probability, "chosen": chosen}, study.index)

    def label_plan(
        self, added: Any = None, *, shift: Any = None, model: Any = None, loss: str | None = None
    ) -> pd.DataFrame:
        """What `added` more labels would give, from `rows_to_label` and at random.

        The widths are target-only's, and `saving` is in its variance. `detectable` is the smallest
        bias of the grid that the test would then find four times in five.
        """
        with one_thread():
            return Labelling(*self._pick(shift, model, loss)).plan(added)

    def prediction_sets(
        self,
        coverage: float = 0.9,
        confidence: float = 0.95,
        *,
        shift: Any = None,
        model: Any = None,
    ) -> PredictionSets:
        """Intervals, or sets of classes, that hold `coverage` of the target's outcomes.

        That is so with this `confidence`, if the grid is true.
        """
        name, predictions = self._model(model), self._study.question.predictions
        if not (named := [each for each in predictions if name in (None, each.name)]):
            raise InputError("Prediction sets need a model: pass model=.")
        with one_thread():
            found = prediction_sets(
                self.analyses[self._shift(shift)], named[0], coverage, confidence
            )
        warn_of(note for note in found.notes if note.kind == Topic.UNDEFINED)
        return found
