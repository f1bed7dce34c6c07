"""Dates and durations: as numbers, as positions in the day, the week and the year, and as text."""

import re
from typing import Any, Literal

import numpy as np
import pandas as pd

from beliefbox.core.data import Array, spread_sample
from beliefbox.inputs.numerals import is_missing
from beliefbox.inputs.spelling import MISSING_MARKS

#: A date is a number of days since 1970 began, and a duration is a number of seconds.
TimeKind = Literal["date", "duration"]
Cycle = Literal["day", "week", "year"]

_EPOCH, _DAY, _SECOND = np.datetime64(0, "us"), np.timedelta64(1, "D"), np.timedelta64(1, "s")
# Each cycle's days and harmonics. Three harmonics tell every day of the week from every other.
_CYCLES = {"day": (1.0, 2), "week": (7.0, 3), "year": (365.2425, 2)}
# Over less of a cycle than this, a position in it would only repeat the trend.
_LEAST_SHARE_OF_A_CYCLE = 0.85

_CLOCK = r"[0-9]+:[0-5][0-9](?::[0-5][0-9](?:\.[0-9]+)?)?(?: ?[AaPp][Mm])?"
_ZONE = r"(:[0-9][0-9](?:\.[0-9]+)?) ?(Z|UTC|GMT|[+-][0-9][0-9](?::?[0-9][0-9])?)$"
_MARK = r"(?:[-/]|\. ?)"
_PARTED = rf"^([0-9]{{1,2}}){_MARK}([0-9]{{1,2}}){_MARK}"
_YEAR_LAST = _PARTED + r"([0-9]{4}|[0-9]{2})\b\.?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]{0,6}\.?"
_DAY_NUMBER = r"[0-9]{1,2}(?:st|nd|rd|th|\.)?"
_DAYS = (
    r"[12][0-9]{3}-[01][0-9]",
    rf"[0-9]{{4}}{_MARK}[0-9]{{1,2}}{_MARK}[0-9]{{1,2}}\.?",
    rf"[0-9]{{1,2}}{_MARK}[0-9]{{1,2}}{_MARK}[0-9]{{4}}\.?",
    r"[0-9]{1,2}/[0-9]{1,2}/[0-9]{2}|[0-9]{2}[-.][0-9]{2}[-.][0-9]{2}",  # not the version 1.2.10
    rf"(?:{_DAY_NUMBER}[-/ ]?{_MONTH}|{_MONTH}[- ]{_DAY_NUMBER}),?[-/ ]?[0-9]{{2}}(?:[0-9]{{2}})?",
    rf"{_MONTH}[- ][0-9]{{4}}",
)
_WEEKDAY = r"(?:(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DATE = rf"{_WEEKDAY}(?:{'|'.join(_DAYS)})(?:(?:T|,? +){_CLOCK})?"
_DURATION = (
    rf"-?(?:[0-9]+ days?,? \+?)?{_CLOCK}|-?[0-9]+ days?"
    r"|P[0-9]+D|P(?:[0-9]+D)?T(?:[0-9.]+[HMS]){1,3}"
)
# A spreadsheet counts days from the end of 1899. These are the years 1927 to 2119.
_SERIAL, _SERIAL_OF_1970 = r"[1-7][0-9]{4}(?:[.,][0-9]+)?", 25569
_DIGITS_ALONE = r"^((?:19|20)[0-9]{2})([01][0-9])([0-3][0-9])(?:\.0)?$"
_NAME_OF_A_DATE = re.compile(
    r"(?i:(^|[\W_]|birth)(date|datum|fecha|dob|timestamp)s?$|^date[\W_]|^(day|at)$|[a-z]ed_at$)"
    r"|[a-z]Date$"
)
_AMOUNT_AT_A_DATE = re.compile(
    r"(?:.[\W_](?i:to|at|on|by|of|per|since|from|until)[\W_]|[a-z]To)[Dd]ate"
)
_LIKE_A_TIME = re.compile(r"[0-9][-/: A-DF-Za-df-z]|[0-9]\..*\.|[A-Za-z.][- ][0-9]")
_CELLS_TO_JUDGE = 200
# The other cells are then strays, which are errors.
_LEAST_SHARE = 0.8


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


def has_date_name(name: object) -> bool:
    return bool(_NAME_OF_A_DATE.search(str(name)) and not _AMOUNT_AT_A_DATE.search(str(name)))


def written_kind(cells: "pd.Series[Any]") -> TimeKind | None:
    """Whether a column of text holds dates, or durations. Bare numbers need a date's name."""
    if pd.api.types.is_numeric_dtype(cells):
        return None
    is_named = has_date_name(cells.name)
    # A wide table has thousands of columns, most of which their first cells rule out.
    first = [cell for cell in cells.array[:10] if cell.lower() not in MISSING_MARKS]
    if len(first) > 4 and not (is_named or any(map(_LIKE_A_TIME.search, first))):
        return None
    if (filled := cells[~is_missing(cells)]).empty:
        return None
    sample = filled.iloc[spread_sample(len(filled), _CELLS_TO_JUDGE)].reset_index(drop=True)
    if sample.str.fullmatch(_DURATION).mean() > _LEAST_SHARE:
        return "duration"
    sample = sample if is_named else sample.mask(sample.str.fullmatch(r"\d+(?:[.,]\d+)?"), "")
    shares = (np.mean(~np.isnan(parse_dates(sample, day_first))) for day_first in (True, False))
    return "date" if any(share > _LEAST_SHARE for share in shares) else None


def days_where_possible(cells: "pd.Series[Any]", day_first: bool | None) -> Array:
    """For a column that is no input, so that nothing in it is an error: NaN for a stray cell.

    The order of day and month is the one that reads more cells, and otherwise `day_first`.
    """
    readings = (parse_dates(cells, order) for order in (bool(day_first), not day_first))
    return min(readings, key=lambda days: int(np.isnan(days).sum()))


def day_and_month(cells: "pd.Series[Any]") -> "tuple[pd.Series[int], pd.Series[int]]":
    """The first and the second number of each date whose year is last, in whichever order."""
    cells = cells[cells.str.match(_YEAR_LAST)]
    first, second = (cells.str.replace(f"{_PARTED}.*", part, regex=True) for part in (r"\1", r"\2"))
    return first.astype(int), second.astype(int)


def zone_offsets(cells: "pd.Series[Any]") -> Array:
    """The minutes by which each date's zone is ahead of UTC. NaN if it states none."""
    zones = cells.where(cells.str.match(f".*{_ZONE}")).str.replace(
        f"^.*?{_ZONE}", r"\2", regex=True
    )
    return zones.map({zone: _minutes(zone) for zone in zones.dropna().unique()}).to_numpy(float)


def parse_durations(cells: "pd.Series[Any]") -> Array:
    """Seconds, with NaN for a cell that is no duration."""
    text = cells.where(cells.str.fullmatch(_DURATION)).str.replace(", ", " +")
    text = text.str.replace(r"^([^:]*:[0-9]+)( ?[AaPp][Mm])?$", r"\1:00\2", regex=True)
    text = text.str.replace(r"^12(:.*[Mm])$", r"0\1", regex=True)
    clock = text.str.replace(" ?[AaPp][Mm]$", "", regex=True)
    seconds = from_times(pd.to_timedelta(clock, errors="coerce"))
    seconds += 43200 * text.str.contains("[Pp][Mm]$").to_numpy()
    plain = pd.to_numeric(cells.where(cells.str.fullmatch(r"-?[0-9]+(?:\.[0-9]+)?")))
    return np.where(np.isnan(seconds), plain, seconds)


def parse_dates(cells: "pd.Series[Any]", day_first: bool) -> Array:
    """Days, by the clock that they are written in. NaN for a cell that is no date."""
    text = cells.str.replace(_ZONE, r"\1", regex=True)
    text = text.str.replace(_DIGITS_ALONE, r"\1-\2-\3", regex=True)
    text = text.where(text.str.fullmatch(_DATE))
    for pattern, replacement in (
        (_YEAR_LAST, r"\3-\2-\1" if day_first else r"\3-\1-\2"),
        (r"^((?:69|[7-9][0-9])-[0-9])", r"19\1"),
        (r"^([0-9]{2}-[0-9])", r"20\1"),
        (r"^([0-9]{4})[./] ?([0-9]+)[./] ?([0-9]+)\.?", r"\1-\2-\3"),
        (r"(\.[0-9]{6})[0-9]+", r"\1"),
    ):
        text = text.str.replace(pattern, replacement, regex=True)
    days = from_times(pd.to_datetime(text, format="ISO8601", errors="coerce"))
    # The general parser is a hundred times slower, so it gets only what has words.
    worded = np.isnan(days) & text.str.contains("[A-Za-z]{2}|,").to_numpy()
    days[worded] = from_times(pd.to_datetime(text[worded], format="mixed", errors="coerce"))
    serial = cells.str.fullmatch(_SERIAL).to_numpy()
    days[serial] = cells[serial].str.replace(",", ".").astype(float) - _SERIAL_OF_1970
    return days


def _minutes(zone: str) -> int:
    digits = zone[1:].replace(":", "").ljust(4, "0") if zone[0] in "+-" else "0000"
    return (60 * int(digits[:2]) + int(digits[2:])) * (-1 if zone[0] == "-" else 1)
