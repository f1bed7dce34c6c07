"""Values that are unlike those a model was fitted on.

A single one only marks its row. A batch is refused if a whole column is lost, or has plainly
changed its units. A few extreme rows, or a column that has drifted, pass: fraud looks like that.
"""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from beliefbox.core.data import Array, spread_sample
from beliefbox.core.errors import BeliefboxError
from beliefbox.inputs.columns import (
    MOST_CATEGORIES,
    CategoryColumn,
    Column,
    NumberColumn,
    SeenNumbers,
    as_categories,
    as_numbers,
)
from beliefbox.inputs.preprocessing import Preprocessing
from beliefbox.inputs.spelling import first_names, loose_spelling

_FAR_SMALLER = 50
# In lengths of the training range. A long tail reaches further by chance.
_MARGIN, _MARGIN_OF_A_LONG_TAIL = 0.25, 1.0
_RARELY = 0.02
# So small a share of far values is the tail of any measurement.
_NOTABLE_SHARE = 0.05
# But one value that lies this many ranges away is worth a word.
_ABSURD_RANGES = 10
FEWEST_ROWS = 10
_SAMPLE_ROWS = 2000
# A column that lacked more of its training values than this may well lack all of a batch's.
_OFTEN_MISSING = 0.1
# Where zeros are most of a column, a few large values among them say nothing of its units.
_LEAST_NONZERO_SHARE = 0.25


class UsualNumbers(NamedTuple):
    """The limits past which a number marks its row. The ONNX export applies the same ones."""

    low: float = -np.inf
    high: float = np.inf
    #: A positive number under this is far smaller than any in training.
    too_small_below: float = 0.0
    #: A fraction up to this, as in 1.250, is a whole number whose mark parts thousands.
    fraction_below: float = 0.0

    @classmethod
    def of(cls, column: NumberColumn, margin: float | None = None) -> "UsualNumbers":
        """The training range is widened on each side by `margin` times its length."""
        if not (seen := column.usual):
            return cls()
        margin = margin or (_MARGIN_OF_A_LONG_TAIL if column.knee else _MARGIN)
        reach = margin * (seen.high - seen.low)
        fraction_below = seen.high / 500 if seen.whole and seen.high >= 1000 else 0.0
        return cls(seen.low - reach, seen.high + reach, seen.low / _FAR_SMALLER, fraction_below)


def is_rarely_missing(column: NumberColumn) -> bool:
    return bool(column.factor) and column.missing_share < _RARELY


def keeps_every_category(column: CategoryColumn) -> bool:
    """Whether nearly every training row has a named one, so that another value is unusual."""
    return len(column.categories) < MOST_CATEGORIES and column.pooled_share < _RARELY


def unusual_cells(
    column: Column, cells: "pd.Series[Any]", but_missing: bool, margin: float | None = None
) -> Array:
    """Unseen categories, or numbers past the limits. `but_missing` lets an empty category pass."""
    if isinstance(column, CategoryColumn):
        unseen = (column.ranks(cells) == 0) & keeps_every_category(column)
        return np.asarray(unseen & ~column.missing(cells) if but_missing else unseen)
    values, usual = as_numbers(cells), UsualNumbers.of(column, margin)
    tiny = (values > 0) & (values < usual.too_small_below)
    misread = (values % 1 > 0) & (np.abs(values) <= usual.fraction_below)
    return np.asarray((values < usual.low) | (values > usual.high) | tiny | misread)


def usual_brightness(pixels: pd.DataFrame, white: float) -> tuple[float, float]:
    means = pixels.mean(axis=1)
    reach = _MARGIN * max(means.max() - means.min(), white / 10)
    return float(means.min() - reach), float(means.max() + reach)


def has_other_brightness(preprocessing: Preprocessing, table: pd.DataFrame) -> Array:
    """Marks an image that is a negative or on another scale, of which no one pixel tells."""
    if not (usual := preprocessing.brightness):
        return np.zeros(len(table), bool)
    means = table[preprocessing.names].to_numpy(np.float64, na_value=np.nan).mean(axis=1)
    return np.asarray((means < usual[0]) | (means > usual[1]))


def unusual_rows(preprocessing: Preprocessing, table: pd.DataFrame) -> Array:
    """Rows with an unseen category, a number out of range, or a value missing where few were."""
    marked = has_other_brightness(preprocessing, table)
    for column in preprocessing.columns:
        marked |= unusual_cells(column, table[column.name], but_missing=False)
        if isinstance(column, NumberColumn) and is_rarely_missing(column):
            marked |= np.isnan(as_numbers(table[column.name]))
    return marked


class UnusualCounts:
    """Unseen categories and numbers out of range, by column, over any number of frames."""

    def __init__(self, preprocessing: Preprocessing) -> None:
        self._preprocessing, self._rows = preprocessing, 0
        self._counts, self._examples = Counter[str](), dict[str, Any]()
        self._absurd: set[str] = set()

    def count(self, table: pd.DataFrame, numbers: bool = True) -> "UnusualCounts":
        self._rows += len(table)
        for column in self._preprocessing.columns:
            cells = table[column.name]
            if column.kind == "number" and not numbers:
                continue
            unusual = unusual_cells(column, cells, but_missing=self._preprocessing.indicators)
            if not unusual.any():
                continue
            self._counts[column.name] += int(unusual.sum())
            if isinstance(column, CategoryColumn):
                self._examples.setdefault(column.name, cells.iloc[unusual.argmax()])
                continue
            values, widest = as_numbers(cells), UsualNumbers.of(column, _ABSURD_RANGES)
            self._examples.setdefault(column.name, values[unusual][0])
            absurd = (values < widest.low) | (values > widest.high)
            if absurd.any():
                self._absurd.add(column.name)
                self._examples[column.name] = values[absurd][0]
        return self

    def notices(self, above_share: float = 0.0) -> list[str]:
        """A line for each column in which more than this share of the rows is unusual."""
        notices = []
        for column in self._preprocessing.columns:
            count, example = self._counts[column.name], self._examples.get(column.name)
            start, share = f"column {column.name!r}: {count:,} rows hold", count / (self._rows or 1)
            if share <= above_share:
                continue
            if isinstance(column, CategoryColumn):
                known = ", ".join(repr(name[:40]) for name in column.categories[:5])
                notices.append(
                    f"{start} a category that training never saw, or hardly ever, such as "
                    + repr(str(example)[:40])
                    + (f". That is most of them. Training saw {known}" if share > 0.5 else "")
                )
            elif column.seen and (share > _NOTABLE_SHARE or column.name in self._absurd):
                notices.append(
                    f"{start} a number unlike those of the training range ({column.seen.low:g} to "
                    f"{column.seen.high:g}), such as {example:g}. Check the units and the "
                    "decimal mark"
                )
        return notices


class BatchCheck:
    """It keeps an evenly spread sample, so a batch may come in any number of frames."""

    def __init__(self, preprocessing: Preprocessing, may_be_empty: bool = False) -> None:
        """A column `may_be_empty` in rows that are to be filled."""
        self._may_be_empty = may_be_empty
        self._preprocessing, self._rows, self._step = preprocessing, 0, 1
        self._sample = pd.DataFrame()

    def add(self, table: pd.DataFrame) -> "BatchCheck":
        rows = table.iloc[-self._rows % self._step :: self._step][self._preprocessing.names]
        self._sample = pd.concat([self._sample, rows]) if self._rows else rows
        self._rows += len(table)
        while len(self._sample) > 2 * _SAMPLE_ROWS:
            self._sample, self._step = self._sample.iloc[::2], 2 * self._step
        return self

    def faults(self) -> dict[str, str]:
        """By column."""
        if self._rows < FEWEST_ROWS:
            return {}
        sample = self._sample.iloc[spread_sample(len(self._sample), _SAMPLE_ROWS)]
        faults = {
            column.name: _fault(column, sample[column.name])
            for column in self._preprocessing.columns
            if not (self._may_be_empty and column.missing(sample[column.name]).all())
        }
        return {name: fault for name, fault in faults.items() if fault}

    def refuse_faults(self, way_on: str) -> None:
        if self._rows < FEWEST_ROWS:
            return
        if has_other_brightness(self._preprocessing, self._sample).mean() > 0.9:
            raise BeliefboxError(
                "nearly every image is darker or lighter than those of training, as a negative or "
                f"another scale is. Correct the images or, to use them as they are, {way_on}"
            )
        if not (faults := self.faults()):
            return
        first, *others = faults
        more = ""
        if others:
            more = f" {len(others):,} more columns fail this check: {first_names(others)}."
        raise BeliefboxError(
            f"column {first!r} {faults[first]}.{more} Correct the rows or, to use them as they "
            f"are, {way_on}"
        )


def _fault(column: Column, cells: "pd.Series[Any]") -> str | None:
    if isinstance(column, CategoryColumn):
        is_empty = not any(map(loose_spelling, as_categories(cells)[1]))
        is_lost = is_empty and column.level_count > 1 and not column.ranks(cells).any()
        return "is empty in every row, and never was in training" if is_lost else None
    if not column.factor:  # a constant column is ignored
        return None
    values = as_numbers(cells)
    values, seen = values[~np.isnan(values)], column.usual
    if not len(values) and column.missing_share < _OFTEN_MISSING:
        return "is empty in every row, and seldom or never was in training"
    if seen and len(values) >= FEWEST_ROWS and _has_other_units(column, seen, values):
        return (
            f"seems to have other units than in training: its median is {np.median(values):g}, "
            f"and training ran from {seen.low:g} to {seen.high:g}"
        )
    return None


def _has_other_units(column: NumberColumn, seen: SeenNumbers, values: Array) -> bool:
    """A change of units moves nearly every value, and scales their spread as drift does not."""
    low, high = np.quantile(values, [0.1, 0.9])
    length, largest = seen.high - seen.low, max(abs(seen.low), abs(seen.high))
    if length and (low > seen.high + 5 * length or high < seen.low - 5 * length):
        return True  # as from Celsius to kelvin
    if seen.low > 0 and high < seen.low / 4:
        return True
    sizes = np.abs(values[values != 0])
    if len(sizes) < max(FEWEST_ROWS, _LEAST_NONZERO_SHARE * len(values)):
        return False
    # Models of format versions 1 and 2 hold only the median, which serves if it is far from zero.
    usual = seen.usual_size or (abs(column.fill) if seen.low * seen.high >= 0 else 0.0)
    middle, upper = np.quantile(sizes, [0.5, 0.9])
    if middle > max(8 * (usual or largest / 4), 1.25 * largest):
        return bool(high - low > length > 0)
    varies = len(np.unique(sizes)) >= FEWEST_ROWS / 2
    small_counts = seen.whole and not (sizes % 1).any()
    return bool(
        usual and varies and (middle > 500 * usual or (upper < usual / 30 and not small_counts))
    )
