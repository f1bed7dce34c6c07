"""What a table's columns hold, and reading a file's cells or a data frame to match."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.inputs.columns import CategoryColumn, as_numbers, holds_quantities
from beliefbox.inputs.identifiers import FREE_TEXT, why_identifier
from beliefbox.inputs.images import is_array_of_images
from beliefbox.inputs.numerals import holds_flags, holds_measurements, is_missing, plain_numbers
from beliefbox.inputs.preprocessing import Cells, Preprocessing, TableReading, check_columns
from beliefbox.inputs.reader import CellReader, as_text
from beliefbox.inputs.spelling import first_names, match_names
from beliefbox.inputs.times import TimeKind, has_date_name, time_kind, to_times, written_kind


@dataclass(frozen=True)
class Schema:
    names: list[str]
    #: The columns of numbers, dates and durations. The others are categories.
    kinds: dict[str, TimeKind | None]
    #: The columns that had one number in training, or none (NaN). They may hold anything later.
    constants: dict[str, float] = field(default_factory=dict)
    #: The columns that had the same cell in every training row. A later table may lack them.
    optional: dict[str, Any] = field(default_factory=dict)
    reading: TableReading = field(default_factory=TableReading)
    #: The identifiers that `infer` found, each with its reason. They are not among `names`.
    left_out: dict[str, str] = field(default_factory=dict)

    @classmethod
    def infer(
        cls, cells: Cells, categories: Collection[str] = (), identifiers: bool = True
    ) -> "Schema":
        """Of a table whose columns have a numeric dtype or hold text, with "" for a missing value.

        `categories` are known to be such. Without `identifiers`, no column is taken for one.
        """
        schema, columns = cls([], {}), {str(name): column for name, column in cells.items()}
        plain, categories = plain_numbers(columns), set(categories)
        for name, column in columns.items():
            is_number = name in plain or holds_measurements(column)
            time = written_kind(column) if not is_number or has_date_name(name) else None
            if identifiers and not time and (reason := why_identifier(name, column, is_number)):
                schema.left_out[name] = reason
                continue
            schema.names.append(name)
            if name not in categories and (time or is_number or _holds_only_flags(column)):
                schema.kinds[name] = time
        return schema

    @classmethod
    def listed(
        cls, cells: pd.DataFrame, categories: Collection[str], dates: Collection[str]
    ) -> "Schema":
        """Every other column is numbers or durations, so no edit changes a kind in silence."""
        schema, dates = cls(list(cells.columns), {}), set(dates)
        for name in cells.columns.difference(list(categories), sort=False):
            if name in dates:
                schema.kinds[name] = "date"
            else:
                schema.kinds[name] = "duration" if written_kind(cells[name]) == "duration" else None
        return schema

    @classmethod
    def of(cls, fitted: Preprocessing) -> "Schema":
        schema = cls(fitted.names, {}, reading=fitted.reading or TableReading())
        for column in fitted.columns:
            if isinstance(column, CategoryColumn):
                if column.level_count == 1:
                    schema.optional[column.name] = column.categories[0]
                continue
            schema.kinds[column.name] = column.time
            if not column.factor or (column.seen and column.seen.low == column.seen.high):
                schema._note_constant(column.name, column.fill, column.missing_share)
        return schema

    @classmethod
    def of_table(cls, table: pd.DataFrame, reading: TableReading | None) -> "Schema":
        """Of training rows that have been read."""
        schema = cls(list(table.columns), {}, reading=reading or TableReading())
        for name in schema.names:
            cells = table[name]
            if not holds_quantities(cells):
                if cells.nunique(dropna=False) == 1:
                    schema.optional[name] = cells.iloc[0]
                continue
            schema.kinds[name], values = time_kind(cells.dtype), as_numbers(cells)
            low, high = np.fmin.reduce(values), np.fmax.reduce(values)
            if not low < high:
                schema._note_constant(name, high, np.isnan(values).mean())
        return schema

    @property
    def needed(self) -> list[str]:
        return [name for name in self.names if name not in self.optional]

    @property
    def categories(self) -> list[str]:
        return [name for name in self.names if name not in self.kinds]

    @property
    def dates(self) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind == "date"]

    def with_its_names(self, table: Any) -> pd.DataFrame:
        """A caller's table, with the names that differ only in case or padding spelt as these are.

        A model of images, or one that knows its columns by position, also takes an array.
        """
        if self.reading.images and (isinstance(table, np.ndarray) or is_array_of_images(table)):
            return self.reading.images.table(table)
        by_position = all(re.fullmatch("column_[0-9]+", name) for name in self.names)
        if by_position and isinstance(table, np.ndarray) and table.ndim == 2:
            table = pd.DataFrame(table)
        if not isinstance(table, pd.DataFrame):
            raise BeliefboxError(
                f"the model takes a pandas data frame with the columns {first_names(self.names)}, "
                f"and was given {type(table).__module__.partition('.')[0]}.{type(table).__name__}"
            )
        check_unique_names(table)
        names = match_names(table.columns, self.names)
        if by_position and names == list(range(len(self.names))):
            names = self.names
        return table if names == list(table.columns) else table.set_axis(names, axis=1)

    def read(self, cells: pd.DataFrame, reader: CellReader, advice: str = "") -> pd.DataFrame:
        """The values of its columns, from a file's cells."""
        values = self._quantities(cells, reader, advice) | self._absent(cells)
        for name in self.categories:
            if name in cells:
                values[name] = as_text(cells[name]).array
        return pd.DataFrame({name: values[name] for name in self.names}, cells.index)

    def read_frame(
        self,
        table: pd.DataFrame | Array,
        source: object = None,
        reader: CellReader | None = None,
        advice: str = "",
    ) -> pd.DataFrame:
        """A caller's frame, in which the columns that are no categories have their dtypes."""
        table = self.with_its_names(table)
        check_columns(self.needed, table.columns)
        values = self._absent(table)
        untyped = {
            name: as_cells(table[name])
            for name, dtype in zip(table.columns, table.dtypes, strict=True)
            if name in self.kinds and not _is_of(dtype, self.kinds[name])
        }
        if untyped:
            reader = reader or CellReader(source, self.reading)
            values |= self._quantities(pd.DataFrame(untyped), reader, advice)
        return with_columns(table, values) if values else table

    def _quantities(self, cells: pd.DataFrame, reader: CellReader, advice: str) -> dict[str, Any]:
        """The numbers, dates and durations among `cells`."""
        names: dict[TimeKind | None, list[str]] = {None: [], "date": [], "duration": []}
        for name, kind in self.kinds.items():
            if name in cells:
                names[None if name in self.constants else kind].append(name)
        values = reader.numbers(cells, names[None], advice, self.constants)
        for name, numbers in values.items():
            is_binary = ((numbers == 0) | (numbers == 1)).all() and not self.kinds[name]
            if is_binary and holds_flags(cells[name]):
                values[name] = numbers.astype(bool)
        values |= reader.times(cells, names["date"], "date", advice)
        values |= reader.times(cells, names["duration"], "duration", advice)
        return {name: to_times(numbers, self.kinds[name]) for name, numbers in values.items()}

    def _absent(self, table: pd.DataFrame) -> dict[str, Any]:
        """The optional columns that the table lacks, as they were in training."""
        values = {}
        for name, value in self.optional.items():
            if name not in table:
                column = np.full(len(table), value, None if name in self.kinds else object)
                values[name] = to_times(column, self.kinds.get(name))
        return values

    def _note_constant(self, name: str, value: float, missing_share: float) -> None:
        self.constants[name] = np.nan if missing_share == 1 else value
        if missing_share in (0, 1):  # otherwise, whether it is missing says something
            self.optional[name] = self.constants[name]


def check_unique_names(table: pd.DataFrame) -> None:
    if not table.columns.is_unique:
        name = table.columns[table.columns.duplicated()][0]
        raise BeliefboxError(f"several columns are named {name!r}. Give each a name of its own")


def as_cells(values: "pd.Series[Any]") -> "pd.Series[Any]":
    """As a file would give a column: numbers, or text with "" for a missing value."""
    values = values.reset_index(drop=True)
    if pd.api.types.is_numeric_dtype(values):
        return values
    is_text = pd.api.types.infer_dtype(values.astype(object)) == "string"
    if not (is_text or time_kind(values.dtype)):
        with suppress(BeliefboxError):  # decimals, or numbers among marks of missing values
            return pd.Series(as_numbers(values))
    return as_text(values)


def with_columns(table: pd.DataFrame, columns: dict[str, Any]) -> pd.DataFrame:
    """A copy with these columns, by position. One by one, a wide table would take minutes."""
    given = pd.DataFrame({name: getattr(cells, "array", cells) for name, cells in columns.items()})
    joined = pd.concat(
        [table.drop(columns=given.columns, errors="ignore").reset_index(drop=True), given], axis=1
    )
    return joined[list(dict.fromkeys([*table.columns, *columns]))].set_axis(table.index)


def why_nothing_is_left(left_out: dict[str, str]) -> str:
    """For a table of which no column is an input."""
    if text := [name for name, reason in left_out.items() if reason == FREE_TEXT]:
        return (
            f"has nothing but free text to learn from, in column {text[0]!r}, and Beliefbox does "
            "not read free text. Turn it into numbers first, as scikit-learn's TfidfVectorizer does"
        )
    reasons = [f". {name!r} is left out: {reason}" for name, reason in left_out.items()]
    return "no column is left to learn from" + "".join(reasons[:1])


def _holds_only_flags(cells: "pd.Series[Any]") -> bool:
    """pandas too takes True and False for numbers only if none is missing."""
    return holds_flags(cells) and not is_missing(cells).any()


def _is_of(dtype: Any, kind: TimeKind | None) -> bool:
    """A dtype with a time zone is read as its text, which states the zone."""
    if kind is None:
        return bool(pd.api.types.is_numeric_dtype(dtype))
    return isinstance(dtype, np.dtype) and time_kind(dtype) == kind
