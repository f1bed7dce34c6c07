"""Dates and durations as numbers, and a date's position in the day, the week and the year."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from beliefbox.core.data import Array

#: A date is a number of days since 1970 began, and a duration is a number of seconds.
TimeKind = Literal["date", "duration"]
Cycle = Literal["day", "week", "year"]

_EPOCH, _DAY, _SECOND = np.datetime64(0, "us"), np.timedelta64(1, "D"), np.timedelta64(1, "s")
# Each cycle's days and harmonics. Three harmonics tell every day of the week from every other.
_CYCLES = {"day": (1.0, 2), "week": (7.0, 3), "year": (365.2425, 2)}
# Over less of a cycle than this, a position in it would only repeat the trend.
_LEAST_SHARE_OF_A_CYCLE = 0.85


def time_kind(dtype: Any) -> TimeKind | None:
    return "date" if dtype.kind == "M" else "duration" if dtype.kind == "m" else None


def from_times(values: "pd.Series[Any]") -> Array:
    """The numbers of a column whose dtype is one of dates or durations."""
    if values.dtype.kind == "m":
        return np.asarray(values.to_numpy("timedelta64[us]") / _SECOND)
    return np.asarray((values.to_numpy("datetime64[us]") - _EPOCH) / _DAY)


def to_times(numbers: Any, kind: TimeKind | None) -> Array:
    """The way back. A number of days is exact only to the millisecond."""
    if kind is None:
        return np.asarray(numbers)
    numbers = np.asarray(numbers, np.float64)
    if kind == "duration":
        return np.asarray((numbers * 1e6).round().astype("timedelta64[us]"))
    return np.asarray(_EPOCH + (numbers * 864e5).round().astype("timedelta64[ms]"))


def cycles_of(days: Array) -> tuple[Cycle, ...]:
    """Those that these dates cover, and in which they take more than one position."""
    days = np.unique(days[~np.isnan(days)])
    if len(days) < 2:
        return ()
    step = np.median(np.diff(days))
    varies: dict[Cycle, Any] = {
        "day": np.ptp(days % 1) > 1 / 12,  # summer time moves midnight by an hour
        "week": np.ptp(np.floor(days) % 7) > 0 and step < 28,
        "year": step < 365,
    }
    covered = np.ptp(days) / _LEAST_SHARE_OF_A_CYCLE
    return tuple(name for name in varies if varies[name] and covered >= _CYCLES[name][0])


def waves_of(cycles: tuple[Cycle, ...]) -> list[tuple[bool, float, float]]:
    """A sine and a cosine for each harmonic: whether it counts whole days, its period and shift."""
    return [
        (name != "day", _CYCLES[name][0] / harmonic, shift)
        for name in cycles
        for harmonic in range(1, _CYCLES[name][1] + 1)
        for shift in (0.0, 0.25)
    ]


def positions(days: Array, cycles: tuple[Cycle, ...]) -> Array:
    """(rows, waves), from −1 to 1."""
    by_day, periods, shifts = map(np.array, zip(*waves_of(cycles), strict=True))
    turns = np.where(by_day, np.floor(days)[:, None], days[:, None]) / periods + shifts
    return np.asarray(np.sin(2 * np.pi * (turns % 1)))
