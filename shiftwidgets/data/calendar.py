"""The hour, weekday and month of a time."""

from collections.abc import Callable
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from .arrays import FloatArray

UTC = "UTC"
_OFFSET_DAYS = 30_000
# Rounding error must not put a full hour into the one before it.
_MOMENT = 1e-7


def zone_of(times: pd.Series) -> str:
    """The name of the place whose clocks the column follows."""
    zone = getattr(times.dtype, "tz", None)
    return getattr(zone, "key", None) or getattr(zone, "zone", None) or UTC


@cache
def _offsets(zone: str) -> FloatArray:
    """How far the zone's clocks are ahead, on each day from 1970."""
    noons = pd.date_range("1970-01-01 12:00", periods=_OFFSET_DAYS)
    local = noons.tz_localize(UTC).tz_convert(ZoneInfo(zone)).tz_localize(None)
    return ((local - noons) / pd.Timedelta(days=1)).to_numpy()


def _month(days: FloatArray) -> FloatArray:
    dates = np.floor(np.nan_to_num(days)).astype(np.int64).astype("datetime64[D]")
    return dates.astype("datetime64[M]").astype(np.int64) % 12 + 0 * days


def _cycle(count: FloatArray, length: int) -> FloatArray:
    return np.floor(count) - length * np.floor(count / length)


# The first day of 1970 was a Thursday.
PARTS: dict[str, Callable[[FloatArray], FloatArray]] = {
    "hour": lambda days: _cycle(24 * days, 24),
    "weekday": lambda days: _cycle(days + 3, 7),
    "month": _month,
    "hour of the week": lambda days: _cycle(24 * (days + 3), 168),
    "day": np.floor,
    "week": lambda days: np.floor((days + 3) / 7),
}


def calendar_part(days: FloatArray, part: str, zone: str) -> FloatArray:
    if zone != UTC:
        days = days + _offsets(zone)[np.nan_to_num(days).clip(0, _OFFSET_DAYS - 1).astype(int)]
    return PARTS[part](days + _MOMENT)
