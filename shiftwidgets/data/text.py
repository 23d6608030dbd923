"""Values as people type them: spellings, missing values, numbers and dates."""

import math
import re
import string
import unicodedata
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from .arrays import FloatArray
from .errors import InputError, listing

MISSING_WORDS = frozenset({"", "n/a", "#n/a", "nan", "null", "<na>", "nat"})
# Among labels these may be real ("NA" is Namibia, "none" a level); among numbers, never.
MISSING_AMONG_NUMBERS = MISSING_WORDS | {
    *("na", "n.a.", "none", "missing", "unknown", "?", ".", "..", "-", "--", "–", "—"),
    *("#value!", "#div/0!", "#num!", "#null!", "#ref!"),
}
# Stata's missing values.
MISSING_AMONG_NUMBERS |= {f".{letter}" for letter in string.ascii_lowercase}
_YES_AND_NO = (
    (("1",), ("0",)),
    (("yes", "y"), ("no", "n")),
    (("true", "t"), ("false", "f")),
    (("positive", "pos"), ("negative", "neg")),
)
TRUTH = {word: 1.0 - at for pair in _YES_AND_NO for at, side in enumerate(pair) for word in side}
# What `read_sas` makes of a zero.
SAS_ZERO = 5.397605346934028e-79

# Not "1.000", which may be a thousand.
_WHOLE = re.compile(r"(-?\d+)\.(?!000$)0+")
_DECIMAL = re.compile(r"\d[.,]\d")
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\u200b\ufeff]")
_DECORATION = str.maketrans({"−": "-", **dict.fromkeys("$€£¥%'’")})
_SPACED = re.compile(r"(?<=\d) (?=\d{3}(?!\d))")
_NUMBER = r"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:{0}\d{{3}})+)(?:{1}\d*)?|{1}\d+)(?:e[+-]?\d+)?"
_WITH_POINT = re.compile(_NUMBER.format(",", r"\.") + "|[+-]?inf(?:inity)?")
_WITH_COMMA = re.compile(_NUMBER.format(r"\.", ","))
_YEAR_LAST = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(?:\d{4}|\d{2})(?: .*)?")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_PLAIN_DATE = re.compile(
    r"\d{4}([-/.])\d{1,2}\1\d{1,2}(?:[ t].*)?"
    rf"|\d{{1,2}}\.?[- ]{_MONTH},?[- ]\d{{2,4}}(?: .*)?|{_MONTH} \d{{1,2}},? \d{{4}}(?: .*)?"
)


def spelling(value: object) -> str:
    """A value as text, without stray spaces or invisible marks."""
    if type(value) is str and value.isascii() and value.isprintable():
        return " ".join(value.split())
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    text = str(0 if isinstance(value, float) and value == SAS_ZERO else value)
    return " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).split())


def label_key(value: object) -> str:
    """What two spellings of one label have in common: 1, 1.0 and "1"; "Urban" and "urban "."""
    key = spelling(value).casefold()
    whole = _WHOLE.fullmatch(key)
    return whole[1] if whole else key


def has_leading_zeros(keys: Sequence[str]) -> bool:
    """Whether the keys are codes such as "02134": no quantity is written so."""
    is_padded = any(len(key) > 1 and key[0] == "0" and key.isdecimal() for key in keys)
    return is_padded and not any(map(_DECIMAL.search, keys))


def parse_truths(keys: Sequence[str]) -> FloatArray:
    """Each key as 1 or 0, or NaN where it is no word for yes or no.

    Among several vocabularies, an initial or "negative" counts only if its opposite occurs too:
    beside "T" and "F", "N" is a third value.
    """
    used = [pair for pair in _YES_AND_NO if any(word in keys for side in pair for word in side)]
    if len(used) > 1:
        used = [pair for pair in used if all(set(side) & set(keys) for side in pair)]
    words = {
        "yes",
        "no",
        "true",
        "false",
        *(*side for pair in used for side in pair),
    }
    return np.array([TRUTH[key] if key in words else math.nan for key in keys])


def parse_numbers(keys: Sequence[str], column: Hashable) -> FloatArray:
    """Each key as a number, or NaN where it is none."""
    bare = [_SPACED.sub("", key.translate(_DECORATION)).strip() for key in keys]
    point = np.array(
        [float(text.replace(",", "")) if _WITH_POINT.fullmatch(text) else math.nan for text in bare]
    )
    if any("," in text for text in bare):
        point = _settle_commas(bare, point, column)
    percent = np.array(["%" in key for key in keys], dtype=bool) & ~np.isnan(point)
    plain = ~percent & ~np.isnan(point) & (point != 0)
    if percent.any() and plain.any() and not np.isnan(point).any():
        examples = [keys[int(each.argmax())] for each in (percent, plain)]
        raise InputError(
            f'Column "{column}" mixes percentages and plain numbers, such as '
            f"{listing(examples)}. Put them on one scale."
        )
    return np.where(percent, point / 100, point)


def _settle_commas(texts: Sequence[str], point: FloatArray, column: Hashable) -> FloatArray:
    """Read "1,234" as the column's other values show that it is meant."""
    comma = np.array(
        [
            float(text.replace(".", "").replace(",", "."))
            if _WITH_COMMA.fullmatch(text)
            else math.nan
            for text in texts
        ]
    )
    only_point = np.isnan(comma) & ~np.isnan(point)
    only_comma = np.isnan(point) & ~np.isnan(comma)
    ambiguous = np.abs(point - comma) > 0
    if ambiguous.any() and only_point.any() == only_comma.any():
        at = int(ambiguous.argmax())
        raise InputError(
            f'Column "{column}" holds "{texts[at]}", which may mean {point[at]:g} or '
            f"{comma[at]:g}. Read the file with decimal= or thousands=, so that it holds numbers."
        )
    return np.where(only_comma | (ambiguous & only_comma.any()), comma, point)


def parse_dates(keys: Sequence[str], column: Hashable) -> FloatArray:
    """Each key as days since 1970, or NaN where it is no date."""
    days = np.full(len(keys), np.nan)
    plain = [at for at, key in enumerate(keys) if _PLAIN_DATE.fullmatch(key)]
    year_last = {at: found for at, key in enumerate(keys) if (found := _YEAR_LAST.fullmatch(key))}
    day_first = _day_comes_first(list(year_last.values()), column)
    for places, order in ((plain, False), (list(year_last), day_first)):
        if places:
            texts = [keys[at].upper() for at in places]
            dates = pd.to_datetime(texts, format="mixed", dayfirst=order, errors="coerce", utc=True)
            days[places] = days_since_1970(pd.Series(dates))
    return days


def _day_comes_first(dates: Sequence[re.Match[str]], column: Hashable) -> bool:
    day_first = any(int(date[1]) > 12 or date[2] == "." for date in dates)
    month_first = any(int(date[3]) > 12 for date in dates)
    unclear = [date[0] for date in dates if int(date[1]) != int(date[3])]
    if unclear and day_first == month_first:
        raise InputError(
            f'Column "{column}" holds dates such as "{unclear[0]}", and does not show whether the '
            "day or the month comes first. Convert it with pandas.to_datetime and a format."
        )
    return day_first


def days_since_1970(dates: pd.Series) -> FloatArray:
    elapsed = pd.to_datetime(dates, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
    return (elapsed / pd.Timedelta(days=1)).to_numpy(dtype=float, na_value=np.nan)
