"""The tabs of a validation study: groups, models, calibration and decisions."""

from ...charts import curves
from ...charts import risk as charts
from ...charts import risk_questions as questions
from ...data import numbers
from ...data.errors import InputError
from ...data.groups import OVERALL
from ...risk.result import RiskResult
from ...risk.shift import TARGET_ONLY
from ...risk.wording import labelled
from ..core.blocks import Block, Choices, Details, Row, Tab, Text, Tile, Tiles
from .contrasts import contrast_blocks
from .tables import FIGURES, TESTED, figures_table, last_shift, varying


def groups(result: RiskResult, tab: Tab) -> list[Block]:
    table = result.table()
    headings = {"group": "Group", **varying(result), **TESTED}
    return [
        *charts.groups(result),
        figures_table(table[table["shift"] == last_shift(result)], "Subgroups", headings),
        *contrast_blocks(result, "group", [*result.groups, OVERALL], tab),
    ]


def models(result: RiskResult, tab: Tab) -> list[Block]:
    judged = labelled(result.table()).query("model != ''")["loss"].tolist()
    loss = tab.select("ranked_loss", "Rank by", list(dict.fromkeys([*result.ranked, *judged])))
    new = tab.select("new_model", "Compare", result.models)
    old = tab.select("old_model", "With", [name for name in result.models if name != new.value])
    ratio = tab.select("as_ratio", "As a", {"difference": False, "ratio": True})
    paired = labelled(result.compare(new.value, old.value, ratio=ratio.value))
    ranks = {"rank": "Rank", "model": "Model", **FIGURES, "gap": "Gap to leader"}
    ranks |= {"gap_low": "Gap, lower", "gap_high": "Gap, upper", "best": "Could be best"}
    pairs = {"shift": "Assumption", "loss": "Loss", "group": "Group", **FIGURES, "p_value": "p"}
    ranking: list[Block] = [
        Text("Neither end of this loss is better, so it ranks no models.", "muted")
    ]
    if loss.value in result.ranked:
        board = result.leaderboard(loss=loss.value)
        board["best"] = board["could_be_best"].map({True: "yes", False: "no"})
        ranking = [questions.leaderboard(board), figures_table(board, "Leaderboard", ranks)]
    return [
        Choices([loss, new, old, ratio]),
        *ranking,
        *questions.comparison(
            paired[paired["loss"] == loss.value], new.value, old.value, ratio.value
        ),
        figures_table(
            paired.replace({"shift": {TARGET_ONLY: "target only"}}), "Paired comparison", pairs
        ),
    ]


def calibration(result: RiskResult, tab: Tab) -> list[Block]:
    model = tab.select("calibrated_model", "Calibration of", result.models)
    bins = tab.select("bins", "Bins", [5, 3, 10, 20])
    slope = tab.select(
        "refit_slope", "Recalibrate", {"intercept and slope": True, "intercept": False}
    )
    of = tab.select(
        "calibrated_class", "Class", {"the likeliest": None} | {x: x for x in result.classes}
    )
    table = result.calibration(model=model.value, bins=bins.value, of=of.value)
    headings = {"predicted": "Predicted", "observed": "Observed", "ci_low": "Lower"}
    headings |= {"ci_high": "Upper", "own": "Own labels", "share": "Share of target"}
    binned, smooth = [questions.calibration(table)], []
    update: list[Block] = []
    try:
        smooth.append(
            curves.calibration_curve(result.calibration_curve(model=model.value, of=of.value))
        )
        new = result.recalibrate(model.value, slope=slope.value)
        columns = {"model": "Model", "loss": "Loss", "threshold": "Threshold", **FIGURES}
        risks = figures_table(new.table(), "Before and after recalibration", columns)
        line = [
            Tile("New intercept", numbers.number(new.intercept_)),
            Tile("New slope", numbers.number(new.slope_)),
        ]
        update = [Tiles(line), Text(new.summary()), Details("Before and after", [risks])]
    except InputError as error:
        update = [] if result.classes and smooth else [Text(str(error), "muted")]
    return [
        Choices([model, bins, of if result.classes else slope]),
        Row([*smooth, *binned]),
        figures_table(table, "Calibration", headings),
        *update,
    ]


def decisions(result: RiskResult, tab: Tab) -> list[Block]:
    table = result.decision_curve()
    headings = {"strategy": "Strategy", "threshold": "Threshold", **FIGURES}
    return [
        curves.decisions(table),
        Text(
            "A threshold is the risk at which you would act. Net benefit is the share of people "
            "rightly treated, less those wrongly treated times the threshold's odds. A model is "
            "worth using where it lies above both treating all and treating none.",
            "muted",
        ),
        Details("Every threshold", [figures_table(table, "Net benefit", headings)]),
    ]
