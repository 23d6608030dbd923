"""What a result of `estimate_mean` shows, in the explorer, a report or a cell."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from ...charts import mcboost as trace_charts
from ...charts import means as charts
from ...data import numbers
from ...data.groups import OVERALL
from ...mcboost.trace import RoundRecord
from ...means.result import MeanResult
from ..core.blocks import Block, Choices, Details, Frames, Row, Tab, Table, Tabs, Text
from ..core.presenter import Presenter, plain_headline
from .contrasts import contrast_blocks
from .tables import FIGURES, KEYS, figures_table
from .weights import assumption, folded_notes, sizes, weight_blocks

_EVERY = sentinel("_EVERY")


def tabs(result: MeanResult) -> Tabs:
    found: Tabs = {"Estimates": partial(_estimates, result)}
    if len(result.targets) > 1 or _groups(result)[1:]:
        found["Contrasts"] = partial(_contrasts, result)
    if result.records:
        found["MCBoost"] = partial(_rounds, result)
    if result.has_observed:
        found["Errors"] = partial(_errors, result)
    if any(each.balance is not None for each in result.weighings.values()):
        found["Balance"] = partial(weight_blocks, result)
    return found


def about(result: MeanResult) -> dict[str, str]:
    rows = max(each.source.rows for each in result.answers)
    return sizes(result, rows) | {"Seed": str(result.seed)}


def _groups(result: MeanResult) -> list[str]:
    names = dict.fromkeys(each.group for *_, each in result.estimates())
    return sorted(names, key=lambda name: name == OVERALL)


def _one_answer(result: MeanResult, tab: Tab) -> tuple[list[Block], MeanResult]:
    """A picker where there are several outcomes, classes or statistics; and the one picked."""
    if len(result.answers) == 1:
        return [], result
    picker = tab.select("answer", "Of", {a.subject: at for at, a in enumerate(result.answers)})
    return [Choices([picker])], replace(result, answers=[result.answers[picker.value]])


def _estimates(result: MeanResult, tab: Tab) -> list[Block]:
    pickers, target, remarks = [], None, [note for note in result.notes if not note.serious]
    outcomes = list(dict.fromkeys(each.source.outcome for each in result.answers))
    if outcomes[1:]:
        options = {"All outcomes": _EVERY} | {str(name): name for name in outcomes}
        pickers.append(tab.select("estimates_outcome", "Show", options))
        result = result if pickers[-1].value is _EVERY else result.of(pickers[-1].value)
    table = result.table()
    if len(result.targets) > 1 and (table.group != OVERALL).any():
        options = {"All targets": _EVERY} | {f"{name}, by group": name for name in result.targets}
        pickers.append(tab.select("estimates_target", "Chart", options))
        target = None if pickers[-1].value is _EVERY else pickers[-1].value
    blocks: list[Block] = [Choices(pickers)] if pickers else []
    blocks += charts.estimates(result, target, target is not None or len(result.targets) == 1)
    if (undrawn := len(charts.by_scale(result)) - charts.MOST_SCALES) > 0:
        blocks.append(Text(f"{undrawn:,} more figures are in the table alone.", "muted"))
    if target is not None:
        table = table[[name == target for name in table.target]]
    headings = {"target": "Target", **KEYS, "group": "Group", "method": "Method", **FIGURES}
    headings |= {
        "effective_n": "Effective n",
        "spread": "Spread",
        "observed": "Observed",
        "note": "Caution",
    }
    if (table.group == OVERALL).all():
        del headings["group"]
    blocks.append(figures_table(table.astype({"target": str}), "Estimates", headings))
    blocks.append(Text(f"Assumption. {assumption(result)}", "muted"))
    return blocks + folded_notes(remarks)


def _contrasts(result: MeanResult, tab: Tab) -> list[Block]:
    picker, result = _one_answer(result, tab)
    return [
        *picker,
        *contrast_blocks(result, "target", list(result.targets), tab),
        *contrast_blocks(result, "group", _groups(result), tab),
        Text("Both sides rest on the same source, and that noise is counted once.", "muted"),
    ]


def trace_blocks(records: Sequence[RoundRecord]) -> list[Block]:
    """The trace so far, with the latest finding in words."""
    return [
        Text(_verdict(records[-1])),
        Row([trace_charts.statistic(records), trace_charts.residual_paths(records)]),
    ]


def _verdict(record: RoundRecord) -> str:
    if not record.round:
        return f"Round 0: {record.finding}."
    text = f"Round {record.round} ({record.auditor}): {record.finding}."
    failed = record.step and not record.kept
    return f"{text} It did not help on held-out rows, and was not kept." if failed else text


def _rounds(result: MeanResult, tab: Tab) -> list[Block]:
    picker, result = _one_answer(result, tab)
    records = result.records
    kept = [record for record in records if record.kept]
    checked = [record for record in kept if numbers.is_number(record.loss_held_out)] or kept
    show = numbers.alike([0], [records[0].loss_held_out / 100])
    sentence = (
        f"MCBoost kept {len(kept) - 1} of {len(records) - 1} rounds; the held-out loss went from "
        f"{numbers.interval(records[0].loss_held_out, checked[-1].loss_held_out, show)}."
    )
    if len(kept) == 1:
        sentence = "No round improved on the starting model, so it was kept as it is."
    frames: list[list[Block]] = []
    for record in records:
        frames.append([Text(_verdict(record)), Row(trace_charts.before_and_after(records, record))])
    rounds = pd.DataFrame(
        {
            "Round": record.round,
            "Auditor": record.auditor,
            "Kept": "yes" if record.kept else "no",
            "Step": record.step,
            "Training loss": record.loss_train,
            "Held-out loss": record.loss_held_out,
            "Finding": record.finding,
        }
        for record in records
    )
    losses = dict.fromkeys(("Training loss", "Held-out loss"), show)
    return [
        *picker,
        Text(sentence),
        trace_blocks(records)[1],
        Frames("Round", [str(record.round) for record in records], frames, kept[-1].round),
        Details("Every round", [Table(rounds, "MCBoost's rounds", losses)]),
        *_remaining_bias(result),
    ]


def _remaining_bias(result: MeanResult) -> list[Block]:
    headings = {
        "strength": "Strength",
        "bias": "Worst bias",
        "noise": "From noise alone",
        "toward": "Toward",
    }
    caption = "The bias that the model still allows, over shifts of each strength"
    hint = (
        "A shift of strength 1 moves the source by about one standard deviation. A bias no larger "
        "than that from noise is no sign of a fault."
    )
    table = result.remaining_bias().astype({"strength": str})
    return [Text(caption, "heading"), figures_table(table, caption, headings), Text(hint, "muted")]


def _errors(result: MeanResult, _: Tab) -> list[Block]:
    errors, table = result.errors(), result.table()
    is_one_scale = len(charts.by_scale(result)) == 1
    show = numbers.alike(table.ci_low, table.ci_high) if is_one_scale else numbers.number

    def cell(error: float, observed: float) -> str:
        share = f" ({abs(error / observed):.1%})" if observed and numbers.is_number(error) else ""
        return f"{'+' * (error > 0)}{show(error)}{share}"

    shown = {"Target": errors.target.map(str), **{KEYS[key]: errors[key] for key in result.keys}}
    shown |= {"Group": errors.group, "Observed": errors.observed}
    shown |= {
        name: list(map(cell, errors[name], errors.observed, strict=True)) for name in result.methods
    }
    caption = "Estimate minus observed mean, and in brackets as a share of the observed mean"
    caution = "The observed mean is itself a sample's, so even a perfect method shows some error."
    return [
        *charts.errors(result),
        Table(pd.DataFrame(shown), caption, {"Observed": show}, figures=result.methods),
        Text(f"{caption}. {caution}", "muted"),
    ]


PRESENTER = Presenter(
    charts.CHARTS, plain_headline, tabs, about, lambda result: {"Assumption": assumption(result)}
)
