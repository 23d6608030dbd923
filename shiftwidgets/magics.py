"""The `%shift` magic. It imports nothing heavy until a command runs."""

import argparse
import keyword
import re
import shlex
from difflib import get_close_matches
from typing import Any, NoReturn

from IPython.core.error import UsageError
from IPython.core.magic import Magics, line_magic, magics_class
from IPython.display import display

import shiftwidgets as sw

from .data.errors import InputError, listing
lazy from .charts.pictures import picture

# A word that starts with # outside quotes; shlex's own rule would also cut a name such as "item#".
_COMMENT = re.compile(r"""("[^"]*"|'[^']*')|(?<!\S)#.*""")
_MANY: dict[str, Any] = {"nargs": "+", "metavar": "NAME"}
_COLUMN: dict[str, Any] = {"metavar": "COLUMN"}
_SEED = {"--seed": {"type": int, "dest": "random_state", "metavar": "N", "help": "random seed"}}
_JOBS = {"--n-jobs": {"type": int, "metavar": "N", "help": "workers; -1 for all cores"}}
_STUDY: dict[str, dict[str, Any]] = {
    "--outcome": {**_COLUMN, "help": "the outcome"},
    "--features": {**_MANY, "help": "the feature columns"},
    "--positive": {"nargs": "+", "metavar": "LABEL", "help": "the labels that are the event"},
    "--missing": {"nargs": "*", "metavar": "VALUE", "help": "the outcome's values for no answer"},
    "--by": {**_MANY, "help": "columns that define subgroups; a*b crosses two"},
    "--spread": {"type": float, "metavar": "SD", "help": "how far sites differ; 0 if not at all"},
    "--cluster": {**_COLUMN, "help": "cluster ids"},
    "--strata": {**_COLUMN, "help": "sampling strata"},
    "--fpc": {**_COLUMN, "help": "each stratum's size in the population, or its share sampled"},
    "--replicates": {"metavar": "VARIABLE", "help": "a Replicates"},
    "--folds": {"metavar": "N", "help": "a number of folds, or a column of fold ids"},
    "--level": {"type": float, "metavar": "P", "help": "confidence level, such as 0.9"},
    "--outcome-learner": {"metavar": "VARIABLE", "help": "a scikit-learn estimator"},
    "--propensity-learner": {"metavar": "VARIABLE", "help": "a scikit-learn classifier"},
    **_SEED,
    **_JOBS,
}
_COMMANDS: dict[str, tuple[str, dict[str, dict[str, Any]]]] = {
    "demo": ("the risk explorer on built-in real data, already running", {}),
    "risk": (
        "how well a model does in a small target population",
        {
            "data": {"help": "a table with all populations"},
            "--population": {**_COLUMN, "help": "the column that names each row's population"},
            "--target": {"metavar": "LABEL", "help": "the target population, or each"},
            "--model": {**_MANY, "help": "prediction columns, or variables that hold models"},
            "--loss": {**_MANY, "help": "brier, log_loss, error, auc, mean, ... or a variable"},
            "--shift": {**_MANY, "help": "a preset such as covariate, or a variable with a Shift"},
            "--loss-column": {**_COLUMN, "help": "a precomputed loss, in place of model and loss"},
            "--weights": {**_COLUMN, "help": "row weights"},
            "--threshold": {"type": float, "nargs": "+", "metavar": "P", "help": "one or several"},
            "--time": {**_COLUMN, "help": "follow-up times, for an outcome that is censored"},
            "--horizon": {"type": float, "metavar": "T", "help": "the time by which risk counts"},
            "--censored": {"nargs": "*", "metavar": "LABEL", "help": "the labels for censoring"},
            "--label-probability": {**_COLUMN, "help": "each row's chance of being measured"},
            "--repeats": {"type": int, "metavar": "N", "help": "repeats of the cross-fitting"},
            **_STUDY,
        },
    ),
    "adapt": (
        "the mean outcome in targets that have no labels",
        {
            "source": {"nargs": "?", "help": "the labelled table; built-in data if none is named"},
            "targets": {"nargs": "*", "help": "tables, Margins or Counts, or one dict of them"},
            "--method": {**_MANY, "help": "mcboost, ipsw, doubly_robust, ..."},
            "--auditor": {"metavar": "NAME", "help": "ridge, tree, ... or a variable"},
            "--sites": {**_COLUMN, "help": "each source row's site"},
            "--source-weights": {**_COLUMN, "help": "the source's row weights"},
            "--target-weights": {**_COLUMN, "help": "the targets' row weights"},
            "--statistic": {**_MANY, "help": "mean, share, total, median, or a variable"},
            "--bounds": {"type": float, "nargs": 2, "metavar": "X", "help": "on raked weights"},
            **_STUDY,
            "--outcome": {**_MANY, "help": "the outcome, or several"},
        },
    ),
    "simulate": (
        "sampling distributions and coverage, where the truth is known",
        {
            "scenario": {"nargs": "?", "help": "covariate_A, label, adaptability, ... or a table"},
            **{flag: _STUDY[flag] for flag in ("--outcome", "--features", "--positive")},
            "--model": {**_MANY, "help": "with a table: a prediction column, or a variable"},
            "--loss": {**_MANY, "help": "with a table: brier, auc, mean, ..."},
            "--scenario": {
                "dest": "named_scenario",
                "metavar": "NAME",
                "help": "the scenario, also for a table",
            },
            "--n-target": {"type": int, "metavar": "N", "help": "target rows"},
            "--n-source": {"type": int, "metavar": "N", "help": "source rows"},
            "--noise": {"type": float, "metavar": "X", "help": "noise in the outcome"},
            "--model-quality": {"type": float, "metavar": "X", "help": "0 is useless, 1 the truth"},
            "--violation": {"type": float, "metavar": "X", "help": "how false the assumption is"},
            "--spread": {"type": float, "metavar": "SD", "help": "how far the sites differ"},
            "--replicates": {"type": int, "metavar": "N", "help": "simulated data sets"},
            **_SEED,
            **_JOBS,
        },
    ),
}
_COLUMN_FLAGS = "population outcome features by cluster strata weights loss_column source_weights"
_COLUMN_FLAGS += " sites time label_probability fpc"
_VARIABLE_FLAGS = "loss shift auditor outcome_learner propensity_learner statistic replicates"
# These keep our meaning even where a user has imported, say, scikit-learn's `log_loss`.
_OUR_WORDS = "log_loss auc mean error accuracy precision recall specificity f1 brier ridge label"
_OUR_WORDS += " rmse r2 npv ppv sensitivity net_benefit median total share"


class _HelpShown(Exception):
    pass


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")

    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        raise _HelpShown


def _parser() -> _Parser:
    parser = _Parser(
        prog="%shift",
        description="Open an explorer. What the flags leave out is picked in the widget.",
        epilog="Example: %shift risk patients --population site --target Durban --outcome hiv",
    )
    commands = parser.add_subparsers(dest="command", title="commands")
    for name, (summary, arguments) in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        for flag, options in arguments.items():
            command.add_argument(flag, **options)
        command.add_argument("-o", "--output", metavar="NAME", help="bind the widget to a variable")
    return parser


@magics_class
class ShiftMagics(Magics):
    """Holds `%shift`."""

    @line_magic
    def shift(self, line: str) -> None:
        """Open an explorer.

            %shift demo
            %shift risk patients --population site --target Durban --outcome hiv --model score
            %shift adapt study census --outcome died
            %shift simulate

        Every flag is optional: what is missing is picked in the widget. `-o NAME` binds the
        widget to a variable, and `%shift COMMAND --help` lists a command's flags.
        """
        try:
            words = shlex.split(_COMMENT.sub(r"\1", line))
        except ValueError as error:
            raise UsageError(f"{error} in `%shift {line}`.") from None
        try:
            parsed = vars(_parser().parse_args(["--help"] if words in ([], ["help"]) else words))
        except _HelpShown:
            return
        flags = {name: value for name, value in parsed.items() if value is not None}
        output = flags.pop("output", None)
        if output is not None and (not output.isidentifier() or keyword.iskeyword(output)):
            raise UsageError(f'-o needs the name of a variable; got "{output}".')
        picture.start()
        try:
            explorer = self._explorer(flags.pop("command"), flags)
        except InputError as error:
            raise UsageError(str(error)) from None
        if output is not None:
            self._variables[output] = explorer
        display(explorer)

    @property
    def _variables(self) -> dict[str, Any]:
        assert self.shell is not None
        return self.shell.user_ns

    def _explorer(self, command: str, flags: dict[str, Any]) -> Any:
        if command == "simulate":
            word = flags.pop("scenario", None)
            is_table = hasattr(self._variables.get(word or ""), "columns")
            data = self._variables[word] if is_table else None
            scenario = flags.pop("named_scenario", None if is_table else word)
            return sw.SimulationExplorer(scenario, data=data, **self._resolve(flags, data))
        if command == "demo":
            return sw.RiskExplorer.demo()
        if command == "risk":
            data = self._table(flags.pop("data"))
            return sw.RiskExplorer(data, **self._resolve(flags, data))
        names = flags.pop("targets", [])
        if "source" not in flags:
            return sw.AdaptExplorer.demo(**self._resolve(flags, sw.datasets.health_insurance()))
        if not names:
            raise UsageError("Name the target tables after the source: %shift adapt study census")
        source = self._table(flags.pop("source"))
        targets = {name: self._table(name) for name in names}
        first = next(iter(targets.values()))
        given = first if len(targets) == 1 and isinstance(first, dict) else targets
        return sw.AdaptExplorer(source, given, **self._resolve(flags, source))

    def _table(self, name: str) -> Any:
        if name in self._variables:
            return self._variables[name]
        tables = [
            known
            for known, value in self._variables.items()
            if type(value).__name__ in ("DataFrame", "Table") and not known.startswith("_")
        ]
        if name.lower().endswith((".csv", ".gz", ".xlsx", ".parquet")):
            hint = "Read the file into a variable first, as with pandas.read_csv."
        else:
            close = get_close_matches(name, tables) or tables
            hint = f"Tables here: {listing(close)}." if close else "Load a table first."
        raise UsageError(f'There is no variable "{name}". {hint}')

    def _resolve(self, flags: dict[str, Any], table: Any) -> dict[str, Any]:
        """Turn words into the columns, variables and numbers that they name."""
        names = getattr(table, "column_names", None) or getattr(table, "columns", [])
        columns = {str(name): name for name in names}

        def one(flag: str, word: str) -> Any:
            if flag in (*_COLUMN_FLAGS.split(), "model") and word in columns:
                return columns[word]
            if flag == "folds":
                return int(word) if word.isdecimal() else columns.get(word, word)
            variable = self._variables.get(word)
            is_object = callable(variable) or any(
                hasattr(variable, x) for x in ("predict", "fit", "blocks", "q", "fay", "__name__")
            )
            if flag in _VARIABLE_FLAGS.split() and word in _OUR_WORDS.split():
                return word
            return variable if is_object and flag in (*_VARIABLE_FLAGS.split(), "model") else word

        resolved = {}
        for flag, given in flags.items():
            if flag in ("threshold", "positive", "bounds"):
                resolved[flag] = given if given[1:] else given[0]
            elif isinstance(given, list):
                words = [
                    w for text in given for w in ([text] if text in columns else text.split(","))
                ]
                values = {word: one(flag, word) for word in words if word}
                named = flag == "model" and any(v is not columns.get(w) for w, v in values.items())
                resolved[flag] = values if named else list(values.values())
                if flag == "outcome" and len(values) == 1:
                    resolved[flag] = resolved[flag][0]
            else:
                resolved[flag] = one(flag, given) if isinstance(given, str) else given
        return resolved
