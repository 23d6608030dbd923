"""What a result of `estimate_mean` shows, in the explorer, a report or a cell."""

from collections.abc import Sequence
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
from .tables import FIGURES, figures_table

ASSUMPTION = (
    "Given the features, the outcome is distributed in each target as in the source, "
    "and the source has rows like the target's."
)
_EVERY_TARGET = object()
_MOST_NOTES = 50
_MOST_TARGET_FRAMES = 40


def tabs(result: MeanResult) -> Tabs:
    found: Tabs = {"Estimates": partial(_estimates, result)}
    first = next(iter(result.targets.values()))
    if len(result.targets) > 1 or (result.table().group != OVERALL).any():
        found["Contrasts"] = partial(_contrasts, result)
    if result.records:
        found["MCBoost"] = partial(_rounds, result)
    if any(target.observed for target in result.targets.values()):
        found["Errors"] = partial(_errors, result)
    if first.balance is not None:
        found["Balance"] = partial(_balance, result)
    return found


def about(result: MeanResult) -> dict[str, str]:
    sizes = [f"{name} {target.rows:,}" for name, target in result.targets.items()]
    return {
        "Features": ", ".join(str(field.name) for field in result.source.fields),
        "Sample sizes": "; ".join([f"source {result.source.rows:,}", *sizes]),
        "Seed": str(result.seed),
    }


def _estimates(result: MeanResult, tab: Tab) -> list[Block]:
    table = result.table()
    blocks: list[Block] = []
    target = None
    if len(result.targets) > 1 and (table.group != OVERALL).any():
        options = {"All targets": _EVERY_TARGET} | {
            f"{name}, by group": name for name in result.targets
        }
        shown = tab.select("estimates_target", "Chart", options)
        target = None if shown.value is _EVERY_TARGET else shown.value
        blocks.append(Choices([shown]))
    blocks.append(
        charts.estimates(result, target, groups=target is not None or len(result.targets) == 1)
    )
    if target is not None:
        table = table[[name == target for name in table.target]]
    remarks = [note for note in result.notes if not note.serious]
    headings = {"target": "Target", "group": "Group", "method": "Method", **FIGURES}
    headings |= {
        "effective_n": "Effective n",
        "spread": "Spread",
        "observed": "Observed",
        "note": "Caution",
    }
    if (table.group == OVERALL).all():
        del headings["group"]
    blocks.append(figures_table(table.astype({"target": str}), "Estimates", headings))
    blocks.append(Text(f"Assumption. {ASSUMPTION}", "muted"))
    if remarks:
        blocks.append(Details(f"Notes ({len(remarks)})", remarks[:_MOST_NOTES]))
    return blocks


def _contrasts(result: MeanResult, tab: Tab) -> list[Block]:
    groups = sorted(result.table().group.unique(), key=lambda name: name == OVERALL)
    return [
        *contrast_blocks(result, "target", list(result.targets), tab),
        *contrast_blocks(result, "group", groups, tab),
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


def _rounds(result: MeanResult, _: Tab) -> list[Block]:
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
    show = numbers.alike(table.ci_low, table.ci_high)

    def cell(error: float, observed: float) -> str:
        share = f" ({abs(error / observed):.1%})" if observed and numbers.is_number(error) else ""
        return f"{'+' * (error > 0)}{show(error)}{share}"

    shown = {"Target": errors.target.map(str), "Group": errors.group, "Observed": errors.observed}
    shown |= {name: list(map(cell, errors[name], errors.observed)) for name in result.methods}
    caption = "Estimate minus observed mean, and in brackets as a share of the observed mean"
    caution = "The observed mean is itself a sample's, so even a perfect method shows some error."
    return [
        charts.errors(result),
        Table(pd.DataFrame(shown), caption, {"Observed": show}, figures=result.methods),
        Text(f"{caption}. {caution}", "muted"),
    ]


def _balance(result: MeanResult, _: Tab) -> list[Block]:
    names = list(result.targets)[:_MOST_TARGET_FRAMES]
    has_scores = result.targets[names[0]].overlap is not None
    drawn = [charts.balance, charts.overlap] if has_scores else [charts.balance]
    rows = [Row([chart(result, name) for chart in drawn]) for name in names]
    shown = (
        Frames("Target", list(map(str, names)), [[row] for row in rows]) if rows[1:] else rows[0]
    )
    hint = "Marks inside the shaded band are usually called balanced."
    if not has_scores:
        hint += ' Add the method "ipsw" to see the balance after weighting, and the overlap.'
    if len(names) < len(result.targets):
        hint += f" Only the first {len(names)} targets are shown; pick others under Targets."
    return [shown, Text(hint, "muted")]


PRESENTER = Presenter(
    charts.CHARTS, plain_headline, tabs, about, lambda _: {"Assumption": ASSUMPTION}
)
