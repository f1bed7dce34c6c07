"""Putting predicted values among a column's given cells, in the same dtype and the same format."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.inputs.columns import (
    CategoryColumn,
    Column,
    NumberColumn,
    category_name,
    holds_quantities,
)
from beliefbox.inputs.numerals import FLAGS, NUMBERS, SPACED_SIGN, SPACES, is_missing, without_signs
from beliefbox.inputs.preprocessing import Preprocessing, TableReading
from beliefbox.inputs.spelling import match_spellings
from beliefbox.inputs.times import time_kind

_DATE_PARTS = re.compile(
    r"(?P<day>.*?)(?:(?P<gap>T|,? +)(?P<clock>[0-9]+:[0-9:.]+(?: ?[AaPp][Mm])?)"
    r"(?P<zone> ?(?:Z|UTC|GMT|[+-][0-9:]+))?)?"
)
_YEAR_FIRST = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%Y-%m"]
_ENDINGS = [(mark, year) for mark in ("/", ".", "-", ". ") for year in ("%Y", "%y")]
_DAY_FIRST = [f"%d{mark}%m{mark}{year}" for mark, year in _ENDINGS]
_MONTH_FIRST = [f"%m{mark}%d{mark}{year}" for mark, year in _ENDINGS]
_WORDED = [
    form.replace("%b", month)
    for form in ("%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d%b%Y", "%b %d, %Y", "%b %d %Y", "%b %Y")
    for month in ("%b", "%B")
]
_CLOCKS = ["%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M%p", "%I:%M:%S %p"]
_FIRST_SERIAL_DAY = pd.Timestamp("1899-12-30")


def filled(
    table: pd.DataFrame,
    fills: Mapping[str, tuple[Array, Array]],
    fitted: Preprocessing,
    reading: TableReading,
) -> pd.DataFrame:
    """A copy with values at some positions of some columns. `reading` says how it was read.

    A column keeps its dtype, unless that cannot hold the values at all.
    """
    table, columns = table.copy(), dict(zip(fitted.names, fitted.columns, strict=True))
    for name, (rows, values) in fills.items():
        is_arrow = isinstance(table[name].dtype, pd.ArrowDtype)
        fill = _filled_arrow if is_arrow else _filled_column
        cells = fill(table[name], columns[name], rows, values, reading)
        table[name] = cells.set_axis(table.index)
    return table


def _filled_column(
    cells: "pd.Series[Any]", column: Column, rows: Array, values: Array, reading: TableReading
) -> "pd.Series[Any]":
    given = cells[~np.isin(np.arange(len(cells)), rows)]
    if isinstance(column, CategoryColumn):
        values = _as_categories(given, column, values)
    else:
        values = _as_quantities(given, column, values, reading)
    cells = _with_room_for(cells.copy(), values)
    cells.iloc[rows] = pd.Series(values).astype(cells.dtype).array
    return cells


def _filled_arrow(
    cells: "pd.Series[Any]", column: Column, rows: Array, values: Array, reading: TableReading
) -> "pd.Series[Any]":
    """By way of pandas's own dtypes, which take more kinds of values."""
    import pyarrow as pa

    stored = pa.array(cells)
    cells = stored.to_pandas(integer_object_nulls=True)
    if pa.types.is_integer(stored.type) and isinstance(column, NumberColumn):
        values = values.round()
    cells = _filled_column(cells, column, rows, values, reading)
    try:
        array = pa.array(cells)
        if not pa.types.is_null(stored.type):
            array = array.cast(stored.type, safe=False)
    except pa.ArrowException as error:
        raise BeliefboxError(
            f"column {column.name!r}: its type, {stored.type}, cannot hold the filled values "
            f"({error})"
        ) from None
    return pd.Series(pd.arrays.ArrowExtensionArray(array))


def _with_room_for(cells: "pd.Series[Any]", values: Any) -> "pd.Series[Any]":
    if isinstance(cells.dtype, pd.CategoricalDtype):
        new = [value for value in pd.unique(pd.Series(values)) if value not in cells.cat.categories]
        return cells.cat.add_categories(new) if new else cells
    kind = pd.api.types.infer_dtype(values)
    is_number = kind in ("integer", "floating", "boolean", "mixed-integer-float")
    # A column that is wholly empty comes as floats, whatever it should hold.
    if pd.api.types.is_numeric_dtype(cells) and not is_number:
        return cells.astype(object)
    return cells


def _as_categories(given: "pd.Series[Any]", column: CategoryColumn, names: Array) -> Any:
    """The categories `names` as the given cells spell them, which may be True or 3."""
    is_categorical = isinstance(given.dtype, pd.CategoricalDtype)
    present = given.cat.categories if is_categorical else given.dropna().unique()
    by_name = {category_name(value): value for value in present}
    spelt = dict(zip(match_spellings(by_name, column.categories), by_name.values(), strict=True))
    kind = pd.api.types.infer_dtype(present)

    def as_value(name: str) -> Any:
        if name in spelt:
            return spelt[name]
        if kind == "boolean" and name.lower() in FLAGS:
            return name.lower() == "true"
        number: Any = pd.to_numeric(name, errors="coerce")
        return number if kind in ("integer", "floating") and pd.notna(number) else name

    values = {name: as_value(name) for name in set(names)}
    return pd.Series([values[name] for name in names], dtype=object)


def _as_quantities(
    given: "pd.Series[Any]", column: NumberColumn, numbers: Array, reading: TableReading
) -> Any:
    """The numbers, in the type of the given cells."""
    values: Any = pd.Series(column.restored(numbers))
    if zone := getattr(given.dtype, "tz", None):
        if reading.utc_offset is None:
            return values.dt.tz_localize(zone, np.zeros(len(values), bool), "shift_forward")
        values -= timedelta(minutes=reading.utc_offset)
        return values.dt.tz_localize("UTC").dt.tz_convert(zone)
    if holds_quantities(given) and bool(column.time) == bool(time_kind(given.dtype)):
        return values.round() if given.dtype.kind in "iub" else values
    is_text = isinstance(given.dtype, pd.StringDtype)
    kind = "string" if is_text else pd.api.types.infer_dtype(given.astype(object))
    if kind == "string":
        text = given.dropna().astype("str").str.strip()
        return _written_like(text[~is_missing(text)], column, numbers, reading)
    if kind == "decimal":
        return [Decimal(column.as_text(number)) for number in numbers]
    if kind in ("integer", "boolean") and not column.time:
        return values.round().astype(int if kind == "integer" else bool)
    return values.dt.date if kind == "date" else values


def _written_like(
    given: "pd.Series[str]", column: NumberColumn, numbers: Array, reading: TableReading
) -> list[str]:
    """The numbers as text in the format of the given cells or, if that is unknown, in ours."""
    if not column.time:
        return _numbers_like(given, column, numbers, reading.decimal or ".")
    texts = None
    if len(given):
        values = pd.Series(column.restored(numbers))
        is_date = column.time == "date"
        texts = _dates_like(given, values, reading) if is_date else _durations_like(given, values)
    return texts or list(map(column.as_text, numbers))


def _numbers_like(
    given: "pd.Series[str]", column: NumberColumn, numbers: Array, decimal: str
) -> list[str]:
    flags = given[given.str.lower().isin(FLAGS)]
    if len(flags) or (column.is_flag and given.empty):
        case = str.title
        if len(flags) and not flags.iloc[0].istitle():
            case = str.upper if flags.iloc[0].isupper() else str.lower
        return [case(str(bool(round(number)))) for number in numbers]

    bare = without_signs(given)
    given, bare = (cells[bare.str.fullmatch(NUMBERS[decimal])] for cells in (given, bare))
    before = _first_match(given, rf"^[(+\-−]?({SPACED_SIGN})")
    after = _first_match(given, rf"({SPACED_SIGN})\)?$")
    thousands = _first_match(bare, f"[0-9]([{SPACES}{',' if decimal == '.' else '.'}])[0-9]")
    places = bare.str.replace(f"^[^{decimal}]*[{decimal}]?", "", regex=True).str.len().unique()
    least_places = places[0] if len(places) == 1 else 0

    def written(number: float) -> str:
        size = Decimal(int(number) if column.is_flag else column.as_text(abs(number)))
        whole, _, fraction = f"{size:,f}".partition(".")
        fraction = fraction.ljust(least_places, "0")
        digits = whole.replace(",", thousands) + (decimal + fraction if fraction else "")
        return ("-" if number < 0 else "") + before + digits + after

    return list(map(written, numbers))


def _first_match(cells: "pd.Series[str]", pattern: str) -> str:
    """The text of the pattern's group in the first cell that has it, or ""."""
    matches = (re.search(pattern, cell) for cell in cells.unique())
    return next((match[1] for match in matches if match), "")


def _dates_like(
    given: "pd.Series[str]", dates: "pd.Series[Any]", reading: TableReading
) -> list[str] | None:
    example = max(given, key=len)  # it has a time of day if any cell has
    if re.fullmatch("[0-9]{5}([.,][0-9]+)?", example):
        days = (dates - _FIRST_SERIAL_DAY) / pd.Timedelta(days=1)
        return [f"{day:.11g}".replace(".", "," if "," in example else ".") for day in days]
    parts = _DATE_PARTS.fullmatch(example)
    ordered = _DAY_FIRST if reading.day_first else _MONTH_FIRST
    if reading.day_first is None:
        ordered = []  # no date has shown the order, and ours must not be the first to
    form = parts and _format_of(parts["day"], [*_YEAR_FIRST, *ordered, *_WORDED])
    if not (parts and form):
        return None
    if parts["clock"]:
        form += parts["gap"] + (_format_of(parts["clock"], _CLOCKS) or "%H:%M:%S")
    if parts["zone"]:
        offset = pd.Timestamp(f"2000-01-01 00:00{parts['zone']}").utcoffset() or timedelta()
        dates = dates + (offset - timedelta(minutes=reading.utc_offset or 0))
        form += parts["zone"]
    return list(dates.dt.strftime(form))


def _format_of(text: str, forms: list[str]) -> str | None:
    for form in forms:
        with suppress(ValueError):
            datetime.strptime(text, form)
            return form
    return None


def _durations_like(given: "pd.Series[str]", spans: "pd.Series[Any]") -> list[str] | None:
    seconds = spans.dt.total_seconds()
    if (seconds < 0).any():
        return None
    if given.str.fullmatch("[0-9]+ days?").all():
        return [f"{round(total / 86400)} days" for total in seconds]
    if given.str.startswith("P").all():
        return [span.isoformat() for span in spans]
    if given.str.contains("[AaPp][Mm]$").all():
        form = _format_of(max(given, key=len), _CLOCKS)
        return list((_FIRST_SERIAL_DAY + spans).dt.strftime(form)) if form else None
    if not given.str.fullmatch("[0-9]+:[0-9]+(?::[0-9]+)?").all():
        return None
    width, has_seconds = given.str.find(":").min(), given.str.count(":").max() > 1
    step, texts = 1 if has_seconds else 60, []
    for total in (seconds / step).round().astype(int) * step:
        text = f"{total // 3600:0{width}}:{total // 60 % 60:02}"
        texts.append(f"{text}:{total % 60:02}" if has_seconds else text)
    return texts
