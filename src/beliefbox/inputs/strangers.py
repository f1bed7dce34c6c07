"""Counting the values that are unlike those a model was fitted on."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from beliefbox.core.data import Array
from beliefbox.inputs.preprocessing import (
    CategoryColumn,
    NumberColumn,
    Preprocessing,
    as_numbers,
)

_FAR_SMALLER = 50
# So small a share of far values is the tail of any measurement.
_NOTABLE_SHARE = 0.05
# But one value that lies this many ranges away is worth a word.
_ABSURD_RANGES = 10


class Strangers:
    """Unseen categories and far numbers, over any number of frames."""

    def __init__(self, preprocessing: Preprocessing) -> None:
        self._preprocessing, self._rows = preprocessing, 0
        self._counts, self._examples = Counter[str](), dict[str, Any]()
        self._absurd: set[str] = set()

    def count(self, table: pd.DataFrame, numbers: bool = True) -> "Strangers":
        self._rows += len(table)
        for column in self._preprocessing.columns:
            if isinstance(column, CategoryColumn):
                strange = column.ranks(table[column.name]) == 0
            elif numbers:
                strange = far_numbers(column, table[column.name], self._preprocessing.clip)
            else:
                continue
            if isinstance(column, NumberColumn) and column.seen and strange.any():
                values, seen = as_numbers(table[column.name]), column.seen
                if (absurd := _beyond(values, seen.low, seen.high, _ABSURD_RANGES)).any():
                    self._absurd.add(column.name)
                    self._examples[column.name] = values[absurd][0]
            if strange.any():
                self._counts[column.name] += int(strange.sum())
                self._examples.setdefault(column.name, table[column.name].iloc[strange.argmax()])
        return self

    def notices(self, above_share: float = 0.0) -> list[str]:
        """A line for each column in which more than this share of the rows is strange."""
        notices = []
        for column in self._preprocessing.columns:
            count, example = self._counts[column.name], self._examples.get(column.name)
            start, share = f"column {column.name!r}: {count:,} rows hold", count / (self._rows or 1)
            if share <= above_share:
                continue
            if isinstance(column, CategoryColumn):
                known = ", ".join(repr(name[:40]) for name in column.categories[:5])
                notices.append(
                    f"{start} a category that training never saw, such as {str(example)[:40]!r}"
                    + (f". That is most of them. Training saw {known}" if share > 0.5 else "")
                )
            elif share > _NOTABLE_SHARE or column.name in self._absurd:
                seen = column.seen
                usual = f" ({seen.low:g} to {seen.high:g})" if seen else ""
                notices.append(
                    f"{start} a number unlike those of the training range{usual}, such as "
                    f"{example:g}. Check the units and the decimal mark (--decimal)"
                )
        return notices


def far_numbers(
    column: NumberColumn, cells: "pd.Series[Any]", clip: tuple[float, float] | None
) -> Array:
    values = as_numbers(cells)
    if not column.factor:  # a constant column is ignored
        return np.zeros(len(values), bool)
    if (seen := column.seen) is None:
        return _beyond(column.encode(cells)[:, 0], *(clip or (-np.inf, np.inf)))
    far = _beyond(values, seen.low, seen.high) | ((values > 0) & (values < seen.low / _FAR_SMALLER))
    if seen.whole and seen.high >= 1000:  # 1.250, where the mark parts thousands
        far |= (values % 1 > 0) & (np.abs(values) * 1000 <= 2 * seen.high)
    return far


def _beyond(values: Array, low: float, high: float, ranges: int = 1) -> Array:
    """Outside the range by more than so many times its length."""
    reach = ranges * (high - low)
    outside: Array = (values < low - reach) | (values > high + reach)
    return outside
