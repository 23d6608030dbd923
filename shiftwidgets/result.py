"""What every result offers. Its charts and pages load only when they are asked for."""

from abc import ABC, abstractmethod
from os import PathLike
from pathlib import Path
from typing import Any, Self

import cloudpickle
import pandas as pd

from .data import numbers
from .data.notes import Note
lazy from .charts.pictures import picture
lazy from .widgets.pages.report import save_report
lazy from .widgets.pages.viewer import chart_of, display_result, html_of

_MOST_ROWS, _MOST_NOTES = 60, 20


class Result(ABC):
    """`notes` lists what to know before trusting the numbers."""

    notes: list[Note]

    @abstractmethod
    def table(self) -> pd.DataFrame:
        """The figures."""

    @abstractmethod
    def summary(self) -> str:
        """What the result means, in plain words."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Plain pickle cannot store a user's lambda, or the functions that combine means.
        return _restore, (type(self), cloudpickle.dumps(vars(self)))

    def for_publication(self) -> Self:
        """This result without the figures that rest on fewer than five rows; pages show this."""
        return self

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
        return chart_of(self, kind, options)

    def save_html(
        self, path: str | PathLike[str], *, title: str | None = None, max_designs: int = 128
    ) -> Path:
        """Write one interactive page that needs neither Python nor a network.

        The arguments are those of `save_report`.
        """
        return save_report(path, self, title=title, max_designs=max_designs)

    def _repr_html_(self) -> str:
        return html_of(self)

    def _ipython_display_(self) -> None:
        picture.start()
        display_result(self)

    def _printed(self) -> tuple[str, pd.DataFrame]:
        """The words and the figures of the plain-text form."""
        return self.summary(), self.table()

    def __repr__(self) -> str:
        words, table = self._printed()
        filled = table.loc[:, (table.notna() & (table != "")).any()]
        figures = filled.to_string(
            index=False, float_format=numbers.number, na_rep="", max_rows=_MOST_ROWS
        )
        notes = [f"{'Warning' if n.serious else 'Note'}: {n}" for n in self.notes[:_MOST_NOTES]]
        return "\n".join([words, "", figures, "", *notes]).strip()


def _restore(kind: type[Result], state: bytes) -> Result:
    result = object.__new__(kind)
    vars(result).update(cloudpickle.loads(state))
    return result
