"""Turning a table into a network's inputs, by rules fitted on the training rows.

Stored pickles look for SeenNumbers, NumberColumn and CategoryColumn here, so those stay imported.
"""

from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from pydantic import Field

from beliefbox.core.data import Array, CodedRows, Inputs, chunks
from beliefbox.core.decision import Target
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.settings import Finite, NonNegative, Pickled
from beliefbox.core.units import VISIBLE_UNITS, Mixed
from beliefbox.core.units import Units as UnitKind
from beliefbox.inputs.bins import Ramps
from beliefbox.inputs.columns import CategoryColumn, Column, NumberColumn, SeenNumbers, expand
from beliefbox.inputs.images import ImageFormat
from beliefbox.inputs.times import positions

# With fewer inputs than these, a plain product is quicker than gathering the weights.
_FEW_CATEGORIES, _FEWEST_CODED_INPUTS = 16, 1024

Units = Literal["binary", "gaussian"]
Cells: TypeAlias = "pd.DataFrame | dict[str, pd.Series[Any]]"


class TableReading(Pickled):
    """How the training table was read, so that later files are read to match."""

    label: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    #: None if no number had a mark.
    decimal: Literal[".", ","] | None = None
    #: None if no date showed it.
    day_first: bool | None = None
    #: The time zone of the dates, in minutes ahead of UTC. None if no date stated one.
    utc_offset: int | None = None
    #: Whether a workbook's cell that shows 12% is 12. Before format version 4 it was 0.12.
    percent_points: bool = False
    #: If the columns are the pixels of images.
    images: ImageFormat | None = None


class Order(Pickled):
    """Two columns of dates or durations, of which no training row has the `later` one first."""

    earlier: int
    later: int
    #: The least and the greatest distance between them in training, in the columns' units.
    least: NonNegative
    most: NonNegative


class Preprocessing(Pickled):
    columns: list[Column] = Field(min_length=1)
    visible_units: Units
    #: Inputs are clipped to this range. None when scaling is off.
    clip: tuple[Finite, Finite] | None
    #: None unless the rows came from a user's file, or from text in a data frame.
    reading: TableReading | None = None
    #: Further inputs, which follow the columns' own.
    ramps: Ramps | None = None
    #: Whether a one-hot column is one softmax unit to an RBM.
    softmax: bool = False
    #: Whether the last inputs say which columns are unknown. Such a column's other inputs are 0.
    indicators: bool = False
    #: Without `indicators`, the columns that have such an input. Their medians fill them too.
    flagged: tuple[int, ...] = ()
    #: What filled and drawn rows must keep.
    orders: tuple[Order, ...] = ()
    #: For regression, the bins that stand in for classes.
    target: Target | None = None
    #: For images, the least and the greatest mean of its pixels that is usual.
    brightness: tuple[Finite, Finite] | None = None

    @cached_property
    def places(self) -> list[int]:
        """Each column's first input, and then the first quantile bin's."""
        return [0, *accumulate(column.width for column in self.columns)]

    @cached_property
    def width(self) -> int:
        ramps = len(self.ramps.each) if self.ramps else 0
        return self.places[-1] + ramps + len(self.indicated)

    @property
    def indicated(self) -> Sequence[int]:
        """The columns that the last inputs stand for."""
        return range(len(self.columns)) if self.indicators else self.flagged

    @property
    def units(self) -> UnitKind:
        plain = VISIBLE_UNITS[self.visible_units]
        groups = tuple(
            (place, column.width)
            for place, column in zip(self.places, self.columns, strict=False)
            if self.softmax and column.kind == "category" and column.one_hot
        )
        return Mixed(plain, groups, self.width) if groups else plain

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def images(self) -> ImageFormat | None:
        return self.reading.images if self.reading else None

    def check_usable(self) -> None:
        """Refuse a table in which no input differs from one training row to the next."""
        for number, column in enumerate(self.columns):
            if isinstance(column, CategoryColumn):
                varies = len(column.categories) > 1 or 0 < column.pooled_share < 1
            else:
                sees_missing = number in self.indicated and 0 < column.missing_share < 1
                varies = sees_missing or bool(column.seen and column.seen.low < column.seen.high)
            if varies:
                return
        raise BeliefboxError(
            f"no column is left to learn from. Each, such as {self.names[0]!r}, is empty or "
            "constant, or has text that too few rows share"
        )

    def transform(self, table: pd.DataFrame) -> Array:
        """(rows, inputs), float32. Columns are matched by name, and others are ignored."""
        check_columns(self.names, table.columns)
        inputs = np.zeros((len(table), self.width), np.float32)
        first_ramp, first_indicator = self.places[-1], self.width - len(self.indicated)
        indicated = [self.columns[number] for number in self.indicated]
        # In larger pieces than elsewhere, since each costs some calls of pandas for every column.
        for chunk in chunks(len(table), self.width // 4 + 1):
            rows = table.iloc[chunk]
            cells = {name: rows[name] for name in self.names}
            inputs[chunk, :first_ramp] = block = self.scaled(cells)
            if self.ramps:
                inputs[chunk, first_ramp:first_indicator] = self.ramps.encode(block)
            if indicated:
                unknown = np.transpose([column.unknown(cells[column.name]) for column in indicated])
                if self.indicators:
                    inputs[chunk][unknown[:, self.input_columns]] = 0
                inputs[chunk, first_indicator:] = unknown
        return inputs

    def compact(self, table: pd.DataFrame) -> Array:
        """What training keeps of these rows, and `expanded` reads: the inputs, or their codes."""
        if not self._coded:
            return self.transform(table)
        parts = []
        for chunk in chunks(len(table), self.width // 4) or [slice(0)]:
            inputs = self.transform(table.iloc[chunk])
            ones = [inputs[:, places].max(axis=1) for places in self._coded]
            codes = [places.start + inputs[:, places].argmax(axis=1) for places in self._coded]
            parts.append(np.c_[inputs[:, self._plain], np.transpose([*ones, *codes])])
        return np.concatenate(parts, dtype=np.float32)

    def expanded(self, compact: Array) -> Inputs:
        # Splits from before format version 4 have every input.
        if not self._coded or compact.shape[1] == self.width:
            return compact
        values, codes = np.split(compact, [-len(self._coded)], axis=1)
        return CodedRows(values, codes.astype(np.int32), self._plain, self.width)

    @cached_property
    def _coded(self) -> list[slice]:
        """The inputs of each column that training keeps as a code."""
        large = [
            slice(place, place + column.width)
            for place, column in zip(self.places, self.columns, strict=False)
            if column.kind == "category" and column.width > _FEW_CATEGORIES
        ]
        return large if sum(s.stop - s.start for s in large) >= _FEWEST_CODED_INPUTS else []

    @property
    def _plain(self) -> Array:
        return np.delete(np.arange(self.width, dtype=np.int32), np.r_[*self._coded])

    def missing(self, table: pd.DataFrame) -> Array:
        """(rows, columns), of booleans."""
        return np.array([column.missing(table[column.name]) for column in self.columns]).T

    def of_column(self, number: int) -> "Preprocessing":
        """What gives one column's inputs, in the order of `inputs_by_column`."""
        ramps = self.ramps.of_source(self.places[number]) if self.ramps else None
        fields = {name: getattr(self, name) for name in type(self).model_fields}
        return Preprocessing(**fields | {"columns": [self.columns[number]], "ramps": ramps})

    @cached_property
    def input_columns(self) -> list[int]:
        """For each input, the number of its column."""
        owners = np.repeat(np.arange(len(self.columns)), np.diff(self.places))
        of_ramps = owners[self.ramps.arrays[0]].tolist() if self.ramps else []
        return [*owners.tolist(), *of_ramps, *self.indicated]

    def inputs_by_column(self) -> list[list[int]]:
        """The places of each column's inputs, its quantile bins and its indicator included."""
        by_column: list[list[int]] = [[] for _ in self.columns]
        for place, number in enumerate(self.input_columns):
            by_column[number].append(place)
        return by_column

    def scaled(self, rows: Cells) -> Array:
        """The columns' own inputs, without the quantile bins."""
        # Column by column, so each column's numbers lie together until the caller copies them.
        block = np.concatenate([self._encode(column, rows).T for column in self.columns]).T
        return np.asarray(block, np.float32)

    def inverse_transform(self, inputs: Array) -> Array:
        """Inputs back in the columns' own units and training range, for a table of numbers."""
        restored = []
        inputs = inputs.clip(*self.clip) if self.clip else inputs
        for column, values in zip(self.columns, inputs.T, strict=False):
            if not isinstance(column, NumberColumn) or column.time == "date":
                kind = "text" if column.kind == "category" else "a date"
                raise BeliefboxError(f"column {column.name!r} is {kind}, which cannot be restored")
            value = column.offset + values * (1 / column.factor if column.factor else 0)
            value, seen = expand(value, column.knee), column.seen
            restored.append(value.clip(seen.low, seen.high) if seen else value)
        return np.column_stack(restored)

    def with_training_ranges(self, missing: Array | None) -> "Preprocessing":
        """With the range that later values should have, which an earlier format lacks."""
        columns: list[Column] = list(self.columns)
        for place, column in enumerate(columns):
            if not isinstance(column, NumberColumn) or not column.factor:
                continue
            seen = column.seen
            if seen is None and self.clip:
                # Standardised inputs are clipped at six deviations, and mostly lie within three.
                ends = np.clip(self.clip, -3, 3) / column.factor + column.offset
                low, high = expand(ends, column.knee).tolist()
                seen = SeenNumbers(low=low, high=high, whole=False)
            if seen and seen.missing is None and missing is not None:
                seen = seen.model_copy(update={"missing": float(missing[place])})
            if seen and self.images:  # a pixel that was always dark may still be bright
                seen = seen.model_copy(update={"low": 0.0, "high": self.images.white})
            columns[place] = column.model_copy(update={"seen": seen})
        return self.model_copy(update={"columns": columns})

    @property
    def wave_scale(self) -> tuple[float, float]:
        """The middle and the amplitude of a date's positions. Binary units need them in [0, 1]."""
        return (0.5, 0.5) if self.visible_units == "binary" else (0.0, 1.0)

    def _encode(self, column: Column, rows: Cells) -> Array:
        encoded = column.encode(rows[column.name])
        if isinstance(column, CategoryColumn):
            return encoded
        if self.clip:
            encoded = encoded.clip(*self.clip)
        elif self.visible_units == "binary" and (outside := (encoded < 0) | (encoded > 1)).any():
            raise BeliefboxError(
                f"column {column.name!r} holds {encoded[outside][0]:g}, and binary visible units "
                "need values in [0, 1]. Either scale them (scaling: minmax) or use Gaussian "
                "units (visible_units: gaussian)"
            )
        if not column.cycles:
            return encoded
        middle, amplitude = self.wave_scale
        waves = positions(column.filled(rows[column.name]), column.cycles)
        return np.hstack([encoded, middle + amplitude * waves])


def check_columns(needed: list[str], present: Collection[str]) -> None:
    if missing := [name for name in needed if name not in present]:
        more = f" and {len(missing) - 5} more" if len(missing) > 5 else ""
        listed = ", ".join(map(repr, missing[:5]))
        raise BeliefboxError(f"no column named {listed}{more}, which the model needs")
