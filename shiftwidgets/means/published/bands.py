"""Labels such as "18-34" and "65+", as ranges of a number."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ...data.arrays import FloatArray, IntArray
from ...data.text import label_key

_N = r"(-?\d+(?:\.\d+)?)"
_UNIT = r"(?: ?(?:years?|yrs?|y)\.?(?: old)?)?"
_NOISE = re.compile(r"[$€£]|(?<=\d),(?=\d{3}(?!\d))|^aged? ")
# Each form, with whether its lower and its upper end belong to it; None for no end.
_FORMS = (
    (rf"{_N} ?(?:[-–—]|to) ?{_N}", True, True),
    (rf"{_N}{_UNIT} ?(?:\+|plus|(?:and|or) (?:over|older|more|above|up))", True, None),
    (rf"(?:>=|≥) ?{_N}", True, None),
    (rf"(?:>|over|above|more than) ?{_N}", False, None),
    (rf"{_N}{_UNIT} (?:and|or) (?:under|younger|less|fewer|below)", None, True),
    (rf"(?:<=|≤|up to) ?{_N}", None, True),
    (rf"(?:<|under|below|less than) ?{_N}", None, False),
    *((rf"\{a}{_N}, ?{_N}\{b}", a == "[", b == "]") for a in "[(" for b in "])"),
    (_N, True, True),
)


def _band(label: Any) -> tuple[float, float] | None:
    """Its lowest and highest value."""
    if isinstance(label, pd.Interval):
        return _closed(label.left, label.right, label.closed_left, label.closed_right)
    for form, has_low, has_high in _FORMS:
        if found := re.fullmatch(form + _UNIT, _NOISE.sub("", label_key(label))):
            low = -math.inf if has_low is None else float(found[1])
            high = math.inf if has_high is None else float(found.groups()[-1])
            return _closed(low, high, bool(has_low), bool(has_high))
    return None


def _closed(low: float, high: float, has_low: bool, has_high: bool) -> tuple[float, float]:
    return (
        low if has_low else math.nextafter(low, math.inf),
        high if has_high else math.nextafter(high, -math.inf),
    )


def band_of_each(values: FloatArray, labels: Sequence[Any]) -> IntArray | None:
    """Each value's position among the labels, or -1; None unless they are bands that lie apart.

    An end that two bands share belongs to the higher, and "18-34" beside "35-64" holds 34.5.
    """
    bands = [band for label in labels if (band := _band(label)) is not None]
    if len(bands) < len(labels):
        return None
    order = np.array(sorted(range(len(bands)), key=bands.__getitem__))
    lows, highs = np.array(bands)[order].T
    if any(high > low for (_, high), (low, _) in pairwise(sorted(bands))):
        return None
    highs[:-1] += lows[1:] - highs[:-1] == 1
    at = np.searchsorted(lows, values, side="right") - 1
    return np.where((at >= 0) & (values <= highs[at]), order[at], -1)
