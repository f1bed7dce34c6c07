"""Filling a table's missing cells."""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from beliefbox.core.data import Array
from beliefbox.inputs.preprocessing import (
    CategoryColumn,
    Column,
    NumberColumn,
    Preprocessing,
    category_name,
    holds_quantities,
)
from beliefbox.inputs.spelling import match_spellings
from beliefbox.inputs.times import time_kind
from beliefbox.trained.cells import CellModel, Conditionals

#: By column, the positions of the missing cells and a value for each: a number or a category.
Fills = dict[str, tuple[Array, Array]]
_ORDERS = 8


def fills(cells: CellModel, table: pd.DataFrame, random: np.random.Generator | None) -> Fills:
    """Each cell's median or likeliest category, given the cells of its row that are there.

    With `random` they are drawn one column at a time, each given those that were drawn before it.
    """
    fitted, found = cells.preprocessing, defaultdict(list)
    for chunk in cells.chunks(len(table)):
        conditionals = Conditionals(cells, fitted.transform(table.iloc[chunk]))
        missing = fitted.missing(table.iloc[chunk])
        for column, rows in _turns(missing, random):
            quantiles = random.random(len(rows)) if random else None
            values = cells.values(column, conditionals.probabilities(column, rows), quantiles)
            if random:
                conditionals.show(column, rows, values)
            if _had_values(own := fitted.columns[column]):
                found[own.name].append((rows + chunk.start, values))
    return {name: _joined(parts) for name, parts in found.items()}


def _turns(missing: Array, random: np.random.Generator | None) -> Iterator[tuple[int, Array]]:
    """A column and its missing rows. Each order of columns has its own bias, so draws mix some."""
    for part in np.array_split(np.arange(len(missing)), _ORDERS if random else 1):
        columns = np.flatnonzero(missing[part].any(axis=0))
        for column in (random.permutation(columns) if random else columns).tolist():
            yield column, part[missing[part, column]]


def filled(table: pd.DataFrame, found: Fills, fitted: Preprocessing) -> pd.DataFrame:
    """A copy with those values. A column keeps its dtype, unless that cannot hold text."""
    table, columns = table.copy(), dict(zip(fitted.names, fitted.columns, strict=True))
    for name, (rows, values) in found.items():
        column, own = table[name].copy(), columns[name]
        if isinstance(own, CategoryColumn):
            column, values = _with_room_for(column, values)
        else:
            column, values = _like_the_others(column, own, values)
        column.iloc[rows] = values
        table[name] = column
    return table


def _joined(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    rows, values = map(np.concatenate, zip(*parts, strict=True))
    return rows, values


def _had_values(column: Column) -> bool:
    """A column that was empty in training stays so, as nothing is known of it."""
    if isinstance(column, CategoryColumn):
        return not column.missing(pd.Series(column.categories)).all()
    return column.missing_share < 1


def _like_the_others(
    cells: "pd.Series[Any]", column: NumberColumn, numbers: Array
) -> tuple["pd.Series[Any]", Any]:
    """The column, and the numbers in the type of its other cells."""
    values: Any = pd.Series(column.restored(numbers))
    if isinstance(cells.dtype, pd.DatetimeTZDtype):
        zone = cells.dtype.tz
        values = values.dt.tz_localize(zone, np.zeros(len(values), bool), "shift_forward")
    if holds_quantities(cells) and bool(column.time) == bool(time_kind(cells.dtype)):
        values = values.round() if cells.dtype.kind in "iub" else values
        return cells, values.astype(cells.dtype).array
    kind, cells = pd.api.types.infer_dtype(cells), cells.astype(object)
    if kind == "decimal":
        return cells, [Decimal(column.as_text(each)) for each in numbers]
    if kind == "string" and column.time:
        return cells, list(map(column.as_text, numbers))
    return cells, list(values.dt.date if kind == "date" else values)


def _with_room_for(column: "pd.Series[Any]", names: Array) -> tuple["pd.Series[Any]", Array]:
    """The column, and the categories `names` as it spells them, which may be True or 3."""
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    present = list(column.cat.categories if is_categorical else column.dropna().unique())
    kind = pd.api.types.infer_dtype(present)
    by_name, wanted = {category_name(each): each for each in present}, sorted(set(names))
    known = {}
    for name, match in zip(wanted, match_spellings(wanted, list(by_name)), strict=True):
        number: Any = pd.to_numeric(name, errors="coerce")
        if match is not None:
            known[name] = by_name[match]
        elif kind == "boolean" and name.lower() in ("true", "false"):
            known[name] = name.lower() == "true"
        else:
            known[name] = number if kind in ("integer", "floating") and number == number else name
    if is_categorical:
        column = column.cat.add_categories([each for each in known.values() if each not in present])
    elif pd.api.types.is_numeric_dtype(column) and str in map(type, known.values()):
        column = column.astype(object)
    values = pd.Series([known[name] for name in names], dtype=column.dtype)
    return column, values.to_numpy()
