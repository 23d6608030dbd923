"""One self-contained page from explorers, results, charts and the user's own text."""

import gzip
import json
import platform
import re
from base64 import b64encode
from collections.abc import Iterable, Mapping
from hashlib import sha256
from html import escape
from importlib.metadata import version
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import altair as alt

from ... import __version__
from ...charts.figure import WholeChart
from ...charts.pictures import picture
from ...data.errors import InputError, check_count
from ...result import Result
from ...risk.result import RiskResult
from ...runtime.progress import Progress, listening
from ..core import static_copy
from ..core.blocks import Text, encode
from ..core.presenter import Item, SavedView, sections_of
from ..core.view import bundle
from ..tabs.presenters import presenter_of
from ..tabs.saved_grids import item_of
from . import prose

# Under 2 MB, with a margin for the last item's static copy.
_MOST_BYTES = 1_850_000


def save_report(
    path: str | PathLike[str], *parts: Any, title: str | None = None, max_designs: int = 128
) -> Path:
    """Write explorers, results, charts and your own text on one interactive page.

    The page needs neither Python nor a network, and holds no data rows.

    Parameters
    ----------
    path : path
        The file to write.
    *parts : str, explorer, result or Altair chart
        In order of appearance. Strings are Markdown; HTML in them stays text, and their images
        must be files, which the page takes in.
    title : str, optional
        The heading of the page.
    max_designs : int
        The most grids to fit beforehand for each risk estimate, so that its grid can be clicked.

    Returns
    -------
    Path
        The file written.

    Examples
    --------
    >>> import shiftwidgets as sw
    >>> data, arguments = sw.datasets.demo()
    >>> result = sw.estimate_risk(data, **arguments)
    >>> from tempfile import mkdtemp
    >>> sw.save_report(f"{mkdtemp()}/report.html", "## Our model", result).name
    'report.html'
    """
    if not isinstance(path, str | PathLike) or not parts:
        raise InputError("save_report takes the path first, then at least one result or text.")
    path = Path(path).expanduser()
    if path.suffix.lower() not in (".html", ".htm") and re.search(r"^#|\s", path.name):
        raise InputError(
            f'save_report takes the path first, such as "report.html"; got {path.name[:40]!r}.'
        )
    if not path.parent.is_dir():
        raise InputError(f'Cannot write "{path}": the folder "{path.parent}" does not exist.')
    most = check_count("max_designs", max_designs, 1, 4096)
    picture.start()
    items = {at: _item_of(part) for at, part in enumerate(parts) if not isinstance(part, str)}
    sections = [
        f'<div class="prose">{prose.to_html(p)}</div>' if isinstance(p, str) else "" for p in parts
    ]
    room = _MOST_BYTES - len(_document("", sections, []).encode())
    states = {}
    # Those with a grid come last, and share the room that is left for further designs.
    for rank, at in enumerate(sorted(items, key=lambda at: items[at].has_grid)):
        with listening(None) as listener:
            designs = islice(items[at].designs(listener), most)
            sections[at], states[at] = _section(items[at], designs, room // (len(items) - rank))
            if (others := len(states[at]["designs"]) - 1) > 0:
                # The bar would show the designs that were cut as a failure.
                listener(Progress("designs", others, others))
        room -= len(sections[at].encode()) + len(_packed(states[at]))
    data = [states[at] for at in items]
    path.write_text(_document(title or "Estimates under dataset shift", sections, data), "utf-8")
    return path


def _item_of(part: Any) -> Item:
    if hasattr(part, "report_item"):
        return part.report_item()
    if isinstance(part, alt.TopLevelMixin):
        return Item(lambda _: [SavedView([], {"Chart": [WholeChart(part)]})])
    if not isinstance(part, Result):
        raise InputError(
            f"A report holds text, explorers, results and Altair charts; got {type(part).__name__}."
        )
    part = part.for_publication()
    return item_of(part) if isinstance(part, RiskResult) else presenter_of(part).item(part)


def _packed(value: Any) -> str:
    text = json.dumps(value, allow_nan=False, separators=(",", ":"))
    return b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()


def _section(item: Item, offered: Iterable[SavedView], budget: int) -> tuple[str, dict[str, Any]]:
    """The static HTML of an item, and the state that replaces it where scripts run."""
    specs: dict[str, Any] = {}
    designs: list[SavedView] = []
    states: list[dict[str, Any]] = []
    is_cut = False
    for design in offered:
        tabs = {name: encode(blocks, specs) for name, blocks in design.tabs.items()}
        state: dict[str, Any] = {
            "grid": design.grid,
            "headline": encode(design.headline, specs),
            "tabs": tabs,
            "sections": sections_of(list(tabs)),
        }
        budget -= len(_packed(state))
        if is_cut := bool(designs) and budget < 0:
            break
        designs.append(design)
        states.append(state)
    place: dict[Any, int | str] = dict(item.refusals)
    place |= {design.key: index for index, design in enumerate(designs) if design.key is not None}
    for design, state in zip(designs, states, strict=True):
        state["next"] = [[place.get(key) for key in row] for row in design.leads_to]
    first = designs[0]
    blocks = [Text(first.grid["sentence"])] if first.grid else []
    html = static_copy.to_html([*blocks, *first.headline, *next(islice(first.tabs.values(), 1))])
    is_cut |= any(key is not None and key not in place for row in first.leads_to for key in row)
    cut = {"Other designs": f"{len(designs) - 1:,} are on this page; the rest need Python."}
    about = {**item.about, **(cut if is_cut else {})}
    controls = [control.json() for control in item.controls]
    # A picker's other choices are column names and labels that the report has no use for.
    controls = [{**control, "options": []} for control in controls]
    return (
        f"<div data-sw-item>{html}</div>{_definitions(about)}",
        {"controls": controls, "designs": states, "specs": specs},
    )


def _definitions(terms: Mapping[str, str]) -> str:
    rows = "".join(f"<dt>{escape(k)}</dt><dd>{escape(str(v))}</dd>" for k, v in terms.items())
    return f'<dl class="about">{rows}</dl>' if rows else ""


def _document(title: str, sections: list[str], data: list[Any]) -> str:
    packages = [f"{name} {version(name)}" for name in ("numpy", "scipy", "pandas", "scikit-learn")]
    versions = [f"shiftwidgets {__version__}", f"Python {platform.python_version()}", *packages]
    notices = bundle("LICENSES.txt").replace("--", "==")
    script = bundle("runtime.js")
    digest = b64encode(sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; "
        "img-src data: blob:"
    )
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>{escape(title)}</title>
<style>{bundle("report.css")}</style>
</head>
<body>
<main>
<h1>{escape(title)}</h1>
{"".join(sections)}
{_definitions({"Versions": ", ".join(versions)})}
</main>
<script id="shiftwidgets-report-data" type="text/plain">{_packed(data)}</script>
<script type="module">{script}</script>
<!-- The script above holds these works, under these licences.

{notices}-->
</body>
</html>
"""
