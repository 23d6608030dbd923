"""The layers, and the style that every public name keeps."""

import ast
import inspect
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pandas as pd
import pytest

import shiftwidgets as sw

from .means.tables import STUDY, people
from .risk.tables import clinic, fit

ROOT = Path(sw.__file__).parent
# Each imports only from those before it. The two in one entry do not import each other.
LAYERS = [
    *("data", "runtime", "result", "inference", "learning", "crossfit mcboost", "risk means"),
    *("simulation datasets", "charts", "widgets.core", "widgets.tabs", "widgets.pages"),
    *("widgets.explorers", "magics"),
]
RANKS = {name: rank for rank, names in enumerate(LAYERS) for name in names.split()}
TREES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): ast.parse(path.read_text("utf-8"))
    for path in ROOT.rglob("*.py")
    if path.parent != ROOT or not path.name.startswith("__")
}


def imports_of(module):
    """A result loads its views lazily; that is the one way up."""
    package = f"shiftwidgets.{module}".rpartition(".")[0]
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.ImportFrom) and node.level:
            if module == "result" and node.is_lazy:
                continue
            source = resolve_name("." * node.level + (node.module or ""), package)
            names = [source, *(f"{source}.{alias.name}" for alias in node.names)]
            yield from {name.removeprefix("shiftwidgets.") for name in names} & TREES.keys()


def layer_of(module):
    return next(name for name in RANKS if f"{module}.".startswith(f"{name}."))


def test_each_layer_imports_only_from_those_below_it():
    for module in TREES.keys() - {"widgets.__init__"}:
        own = layer_of(module)
        for layer in set(map(layer_of, imports_of(module))) - {own}:
            assert RANKS[layer] < RANKS[own], f"{module} imports {layer}"


def test_there_is_no_import_cycle_and_no_import_by_string():
    order = TopologicalSorter({module: set(imports_of(module)) for module in TREES}).static_order()
    assert set(order) == set(TREES)
    assert not [name for name, tree in TREES.items() if "import_module" in ast.unparse(tree)]


def test_no_two_classes_share_a_name():
    nodes = (node for tree in TREES.values() for node in ast.walk(tree))
    names = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_views_read_no_private_state_of_a_result():
    for module, tree in TREES.items():
        for node in ast.walk(tree) if module.startswith(("charts", "widgets")) else ():
            if isinstance(node, ast.Attribute) and node.attr.startswith("_"):
                assert not ast.unparse(node.value).endswith("result"), module


def test_every_public_function_has_an_example():
    named = {name: getattr(sw, name) for name in sw.__all__ if name != "datasets"}
    named |= {name: getattr(sw.datasets, name) for name in sw.datasets.__all__}
    made_by_users = [n for n in named if not n.endswith(("Result", "Error", "Warning"))]
    assert [name for name in made_by_users if ">>>" not in inspect.getdoc(named[name])] == []


def test_loading_the_extension_imports_nothing_heavy():
    script = "import sys, shiftwidgets.magics; print({'pandas', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_the_demo_loads_nothing_slow_that_it_does_not_use():
    script = """
import sys, shiftwidgets as sw
sw.RiskExplorer.demo().result.chart().to_dict()
print({"sklearn", "scipy.stats", "rfc3987_syntax", "shiftwidgets.means"} & set(sys.modules))
from jsonschema import FormatChecker
print([FormatChecker().conforms(text, "iri") for text in ("urn:é", "no iri")])
"""
    printed = subprocess.check_output([sys.executable, "-X", "utf8", "-c", script], text=True)
    assert printed.splitlines() == ["set()", "[True, False]"]


RESULTS = {
    "risk": lambda: fit(clinic()),
    "mean": lambda: sw.estimate_mean(people(300), people(100, 3, 1), **STUDY),
    "audit": lambda: sw.audit(clinic(), outcome="sick", score="old", features=["age"]),
    "simulation": lambda: sw.simulate(replicates=3),
}


@pytest.mark.parametrize("kind", RESULTS)
def test_every_result_has_the_same_five_parts(kind, tmp_path):
    result = RESULTS[kind]()
    assert isinstance(result.table(), pd.DataFrame)
    assert isinstance(result.notes, list)
    assert result.summary() in repr(result)
    assert result.chart().to_dict()["description"]
    assert result.summary()[:20] in result.save_html(tmp_path / "page.html").read_text("utf-8")
