"""Charts, reports and notebook display for results, loaded only when they are asked for."""

from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar


class Presentable:
    """Gives a result `chart`, `save_html` and a notebook display.

    `_subject` names the two modules that draw it: `charts/<subject>.py` holds `CHARTS`, and
    `widgets/<subject>_tabs.py` holds `headline`, `tabs` and `about`.
    """

    _subject: ClassVar[str]

    def chart(self, kind: str | None = None, **options: Any) -> Any:
        """Draw the result as an Altair chart, which shows in a notebook with no network.

        Parameters
        ----------
        kind : str, optional
            Which chart to draw; the main one by default. An unknown kind lists the choices.
        **options
            Passed to the analysis behind the chart.

        Returns
        -------
        altair chart
            `chart.save("figure.svg")` and `chart.save("figure.png")` export it.
        """
        return import_module("shiftwidgets.widgets.viewer").chart_of(self, kind, options)

    def save_html(
        self, path: str | PathLike[str], *, title: str | None = None, max_designs: int = 128
    ) -> Path:
        """Write one interactive page that needs neither Python nor a network.

        Parameters
        ----------
        path : path
            The file to write.
        title : str, optional
            The heading of the page.
        max_designs : int
            The most grids to fit beforehand, so that the page's grid can be clicked.
        """
        report = import_module("shiftwidgets.widgets.report")
        return report.save_report(path, self, title=title, max_designs=max_designs)

    def _repr_html_(self) -> str:
        return import_module("shiftwidgets.widgets.viewer").html_of(self)
