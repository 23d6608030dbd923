"""Blocks as plain HTML, which survives with no kernel, no scripts and no trust."""

from base64 import b64encode
from collections.abc import Sequence
from html import escape

from ...charts.figure import Figure, WholeChart
from ...charts.pictures import NoPicture
from ...data.notes import Note
from .blocks import Block, Code, Details, Frames, Row, Table, Text, Tiles


def to_html(blocks: Sequence[Block]) -> str:
    return "".join(map(_html, blocks))


def image(svg: str, alt: str) -> str:
    # Untrusted notebooks strip inline SVG, and keep an image with a data URI.
    source = f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
    return f'<img src="{source}" alt="{escape(alt)}" style="max-width:100%">'


def _text(text: str) -> str:
    # MathJax would typeset whatever lies between two dollar signs in one run of text.
    return escape(text).replace("$", "<span>$</span>")


def _cells(tag: str, texts: Sequence[str], numeric: Sequence[bool]) -> str:
    cells = (
        f'<{tag} style="text-align:{"right" if right else "left"}">{_text(text)}</{tag}>'
        for text, right in zip(texts, numeric, strict=True)
    )
    return f"<tr>{''.join(cells)}</tr>"


def _html(block: Block) -> str:
    match block:
        case Text():
            return f"<p>{_text(block.text)}</p>"
        case Note():
            return f"<p><b>{'Caution' if block.serious else 'Note'}.</b> {_text(str(block))}</p>"
        case Code():
            return f"<pre>{escape(block.text)}</pre>"
        case Tiles():
            parts = (f"{_text(t.label)}: <b>{_text(t.value)}</b>" for t in block.tiles)
            return f"<p>{' &nbsp;·&nbsp; '.join(parts)}</p>"
        case Table():
            columns = block.columns()
            numeric = [column["numeric"] for column in columns]
            head = _cells("th", [column["label"] for column in columns], numeric)
            body = "".join(_cells("td", row, numeric) for row in block.rows())
            return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
        case Figure() | WholeChart():
            try:
                shown = image(block.svg(), block.alt)
            except NoPicture:
                shown = _text(block.alt)
            return f"<p><b>{_text(block.title)}</b><br>{shown}</p>"
        case Row():
            return to_html(block.blocks)
        case Details():
            summary = f"<summary>{_text(block.summary)}</summary>"
            return f"<details>{summary}{to_html(block.blocks)}</details>"
        case Frames():
            return to_html(block.frames[block.start])
    return ""
