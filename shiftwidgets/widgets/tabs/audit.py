"""What a saved page and a notebook show of an `AuditResult`."""

from ...charts.mcboost import worst_subgroups
from ...mcboost.audit import AuditResult
from ..core.blocks import Block, Table, Tabs
from ..core.presenter import Presenter, plain_headline

_ROWS_SHOWN = 20


def _subgroups(result: AuditResult) -> list[Block]:
    table = result.table().head(_ROWS_SHOWN)
    table.columns = table.columns.str.replace("_", " ").str.capitalize()
    return [worst_subgroups(result), Table(table, "The worst subgroups")]


def _tabs(result: AuditResult) -> Tabs:
    return {"Subgroups": lambda tab: _subgroups(result)}


PRESENTER = Presenter({"subgroups": worst_subgroups}, plain_headline, _tabs, lambda result: {})
