"""Blocks as plain HTML, which survives with no kernel, no scripts and no trust.

JupyterLab's export prints any tag that it does not know as text, so only its few are used. An
image is not among them, and a notebook gets the charts as an output of their own.
"""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from typing import Any

from ...charts.figure import Figure, WholeChart, stacked_spec
from ...charts.pictures import NoPicture, picture
from ...data.notes import Note
from .blocks import Block, Code, Details, Frames, Row, Table, Text, Tiles

_SCALE = 1.5


def to_html(blocks: Sequence[Block]) -> str:
    return "".join(map(_html, _flat(blocks)))


def outputs(blocks: Sequence[Block], text: str) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """The data and metadata of two notebook outputs: the words and tables, then the charts."""
    flat = list(_flat(blocks))
    charts = [block for block in flat if isinstance(block, Figure | WholeChart)]
    said = " ".join(chart.alt for chart in charts)
    # Exports drop a picture's own description.
    described = f'<span role="img" aria-label="{escape(said)}">&nbsp;</span>' if said else ""
    html = to_html([x for x in flat if x not in charts]) + described
    words = {"text/html": html, "text/plain": text}
    try:
        png = _png(charts) if charts else b""
    except NoPicture:
        png = b""
    if not png:
        return [(words, {}), ({"text/plain": said}, {})]
    about = {"width": int.from_bytes(png[16:20]) / _SCALE}
    drawn = {"image/png": b64encode(png).decode(), "text/plain": said}
    return [(words, {}), (drawn, {"image/png": about})]


def _png(charts: Sequence[Figure | WholeChart]) -> bytes:
    if isinstance(first := charts[0], WholeChart):
        return picture("png", first.spec()[1], scale=_SCALE)
    return picture("png", stacked_spec([x for x in charts if isinstance(x, Figure)]), scale=_SCALE)


def _flat(blocks: Sequence[Block]) -> Iterator[Block]:
    for block in blocks:
        match block:
            case Row():
                yield from _flat(block.blocks)
            case Details():
                yield Text(f"{block.summary}:", "muted")
                yield from _flat(block.blocks)
            case Frames():
                yield from _flat(block.frames[block.start])
            case _:
                yield block


def _paragraph(html: str, tone: str = "") -> str:
    small = ";font-size:85%" if tone == "muted" else ""
    return f'<div style="margin:0.6em 0{small}">{html}</div>'


def image(svg: str, alt: str) -> str:
    # Untrusted notebooks strip inline SVG, and keep an image with a data URI.
    source = f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
    return f'<img src="{source}" alt="{escape(alt)}" style="max-width:100%">'


def _text(text: str) -> str:
    # MathJax would typeset whatever lies between two dollar signs in one run of text.
    return escape(text).replace("$", "<span>$</span>")


def _cells(texts: Iterable[str], numeric: Sequence[bool]) -> str:
    cells = (
        f'<td style="text-align:{"right" if right else "left"}">{text}</td>'
        for text, right in zip(texts, numeric, strict=True)
    )
    return f"<tr>{''.join(cells)}</tr>"


def _html(block: Block) -> str:
    match block:
        case Text():
            return _paragraph(_text(block.text), block.tone)
        case Note():
            return _paragraph(
                f"<b>{'Caution' if block.serious else 'Note'}.</b> {_text(str(block))}"
            )
        case Code():
            return f"<pre>{escape(block.text)}</pre>"
        case Tiles():
            parts = (f"{_text(t.label)}: <b>{_text(t.value)}</b>" for t in block.tiles)
            return _paragraph(" &nbsp;·&nbsp; ".join(parts))
        case Table():
            columns = block.columns()
            numeric = [column["numeric"] for column in columns]
            head = _cells((f"<b>{_text(column['label'])}</b>" for column in columns), numeric)
            body = "".join(_cells(map(_text, row), numeric) for row in block.rows())
            return f"<table>{head}{body}</table>"
        case Figure() | WholeChart():
            try:
                shown = image(block.svg(), block.alt)
            except NoPicture:
                shown = _text(block.alt)
            return _paragraph(f"<div><b>{_text(block.title)}</b></div>{shown}")
    return ""
