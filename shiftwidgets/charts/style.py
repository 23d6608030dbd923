"""The look that all charts share. `js/src/styles/chart.css` maps these colours to the theme."""

from typing import Any

INK = "#1f2933"
MUTED = "#56616d"
LINE = "#e3e6ea"
PAPER = "#ffffff"

# Okabe and Ito's hues, which people with the common kinds of colour blindness tell apart.
BLUE = "#0072b2"
ORANGE = "#e69f00"
GREEN = "#009e73"
PINK = "#cc79a7"
SKY = "#56b4e9"
VERMILION = "#d55e00"
GREY = "#8a93a0"
# Past the first six, Paul Tol's colours; with that many series, vary the shape or dash too.
PALETTE = [BLUE, ORANGE, GREEN, PINK, SKY, VERMILION, GREY, "#999933", "#aa4499", "#44aa99"]
PALETTE += ["#8877dd", "#bb8866"]

WIDTH = 560

_LABELS = {"labelColor": MUTED, "labelFontSize": 11, "titleColor": MUTED, "titleFontSize": 11}
CONFIG: dict[str, Any] = {
    "font": "Inter, system-ui, Helvetica, Arial, sans-serif",
    "background": PAPER,
    "view": {"stroke": None, "continuousWidth": WIDTH, "continuousHeight": 220},
    "mark": {"color": BLUE},
    "rule": {"color": MUTED},
    "text": {"color": INK, "fontSize": 11},
    "point": {"filled": True, "size": 70, "opacity": 1},
    "range": {"category": PALETTE},
    "title": {"color": INK, "fontSize": 13, "fontWeight": 600, "anchor": "start"},
    "axis": {
        **_LABELS,
        "titleFontWeight": 400,
        "titlePadding": 8,
        "titleLimit": 520,
        "labelPadding": 6,
        "labelLimit": 220,
        "gridColor": LINE,
        "domain": False,
        "ticks": False,
    },
    "axisQuantitative": {"tickCount": 6},
    "axisDiscrete": {"labelColor": INK, "labelFontSize": 12},
    "legend": {**_LABELS, "labelColor": INK, "orient": "top", "titleFontWeight": 400},
    "header": {**_LABELS, "labelColor": INK, "labelFontSize": 12, "labelLimit": 220},
}
