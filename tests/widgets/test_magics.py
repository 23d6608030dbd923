"""`%shift`, in a plain IPython shell."""

import subprocess
import sys

import pandas as pd
import pytest
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import shiftwidgets as sw


@pytest.fixture
def shell(cohort, monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    shell = InteractiveShell.instance()
    shell.run_line_magic("load_ext", "shiftwidgets")
    shell.user_ns.update(patients=cohort)
    yield shell
    InteractiveShell.clear_instance()


def run(shell, line):
    shell.run_line_magic("shift", f"{line} -o w")
    return shell.user_ns["w"]


def test_a_trailing_comment_is_no_argument(shell, cohort):
    shell.user_ns["patients"] = cohort.rename(columns={"age": "item#", "sex": "a # b"})
    line = "risk patients --target urban --outcome hiv --features item# 'a # b' -o w  # it's mine"
    shell.run_line_magic("shift", line)
    assert shell.user_ns["w"].result.grid().question.features == ["item#", "a # b"]


def test_simulate_takes_a_table(shell, cohort):
    explorer = run(shell, "simulate patients --outcome hiv --features age --replicates 2")
    assert explorer.result.truth == pytest.approx(cohort.hiv.mean())


def test_flags_give_the_result_of_the_function(shell, cohort):
    shell.user_ns.update(grid=sw.datasets.cohort_shift(), log_loss=log_loss)
    flags = "--model score,old_score --loss brier log_loss --shift grid --folds 3 --seed 1"
    explorer = run(
        shell, f"risk patients --population site --target peri-urban --outcome hiv {flags}"
    )
    expected = sw.estimate_risk(
        cohort,
        population="site",
        target="peri-urban",
        outcome="hiv",
        model=["score", "old_score"],
        loss=["brier", "log_loss"],
        shift=sw.datasets.cohort_shift(),
        folds=3,
        random_state=1,
    )
    pd.testing.assert_frame_equal(explorer.result.table(), expected.table())
    assert "    patients," in explorer._code(explorer._history.present)


def test_a_model_may_be_a_variable_and_names_may_be_quoted(shell, cohort):
    shell.user_ns.update(mine=LogisticRegression(), df=cohort.rename(columns={"age": "age, years"}))
    line = "risk df --target urban --outcome hiv --model mine --features 'age, years' marker"
    explorer = run(shell, line)
    assert explorer.result.models == ["mine"]
    assert explorer.shift.blocks["features"] == ("age, years", "marker")


def test_adapt_names_targets_after_their_variables(shell, cohort):
    shell.user_ns.update(
        {name: cohort[cohort.site == name] for name in ("urban", "rural", "registry")}
    )
    explorer = run(shell, "adapt urban rural registry --outcome hiv --features age --method naive")
    table = explorer.result.table()
    assert table["target"].tolist() == ["rural", "registry"]
    assert table["estimate"].tolist() == pytest.approx([shell.user_ns["urban"].hiv.mean()] * 2)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("risk patient", 'no variable "patient". Tables here: "patients"'),
        ("risk data.csv", "pandas.read_csv"),
        ("risk patients --outcome hvi", 'no column "hvi"'),
        ("risk patients --colour red", "unrecognized arguments"),
        ("risk patients --target 'open", "No closing quotation"),
        ("risky", "invalid choice"),
        ("adapt patients", "target tables"),
        ("simulate nothing", "scenario must be one of"),
        ("demo -o 1x", "name of a variable"),
    ],
)
def test_mistakes_get_one_clear_line(shell, line, said):
    with pytest.raises(UsageError, match=said):
        shell.run_line_magic("shift", line)


@pytest.mark.parametrize(("line", "said"), [("", "simulate"), ("risk --help", "--population")])
def test_help(shell, capsys, line, said):
    shell.run_line_magic("shift", line)
    assert said in capsys.readouterr().out


def test_loading_the_extension_imports_nothing_heavy():
    script = (
        "import sys, IPython;"
        "IPython.InteractiveShell().run_line_magic('load_ext', 'shiftwidgets');"
        "print({'numpy', 'pandas', 'sklearn', 'altair', 'anywidget'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_a_cell_of_edits_redraws_the_static_copy_once_with_the_last(shell, monkeypatch):
    monkeypatch.setattr("shiftwidgets.widgets.explorers.explorer._STATIC_DELAY_SECONDS", 600)
    explorer = run(shell, "risk patients --population site --target urban --outcome hiv")
    with capture_output() as captured:
        shell.run_cell("for name in ['label', 'feature_concept', 'covariate']: w.shift = name")
        shell.run_cell("pass")
    words, _ = captured.outputs
    assert words.data["text/plain"] == repr(explorer.result)
    assert explorer.shift.name == "covariate"
