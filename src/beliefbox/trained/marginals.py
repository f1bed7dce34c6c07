"""Each column's mean and standard deviation in its own units, and matching drawn rows to them.

Moments that are right for the scaled inputs are wrong again after a log scale is undone, and after
clipping to the training range, most of all in a column that is usually 0.
"""

import numpy as np
import pandas as pd

from beliefbox.core.data import Array, Parameters
from beliefbox.inputs.preprocessing import NumberColumn, as_numbers, compress, expand

#: A row for each column: its count of values, their mean less the column's median, and their
#: standard deviation. Each is stored as its arcsinh, since float32 cannot hold every number.
_NAME = "profile.marginals"
_MOST_ROUNDS = 50
_TOLERANCE = 0.01  # of a standard deviation


def updated(evidence: Parameters, columns: list[NumberColumn], table: pd.DataFrame) -> Parameters:
    """The tensor, with the table's rows added to it."""
    stored = np.sinh(evidence.get(_NAME, np.zeros((len(columns), 3))), dtype=np.float64)
    for place, column in enumerate(columns):
        values = as_numbers(table[column.name].dropna()) - column.fill
        count, mean, deviation = stored[place]
        if total := count + len(values):
            pooled = (count * mean + values.sum()) / total
            squares = count * (deviation**2 + (mean - pooled) ** 2) + ((values - pooled) ** 2).sum()
            stored[place] = total, pooled, np.sqrt(squares / total)
    return {_NAME: np.arcsinh(stored).astype(np.float32)}


def matched(evidence: Parameters, columns: list[NumberColumn], rows: Array) -> Array:
    """Many drawn rows, with each column shifted and stretched to its stored moments."""
    stored = np.sinh(evidence[_NAME], dtype=np.float64)
    return np.column_stack(
        [
            _matched(column, values, mean + column.fill, deviation)
            for column, values, (_, mean, deviation) in zip(columns, rows.T, stored, strict=True)
        ]
    )


def _matched(column: NumberColumn, values: Array, mean: float, deviation: float) -> Array:
    """A column on a log scale is moved on that scale, so that it keeps its shape."""
    if (seen := column.seen) is None:
        return values
    knee = column.knee
    moved, ends = compress(values, knee), compress(np.array([seen.low, seen.high]), knee)
    centre, upper = compress(np.array([mean, mean + deviation]), knee)
    for _ in range(_MOST_ROUNDS):
        values = expand(moved.clip(*ends), knee).clip(seen.low, seen.high)
        found_mean, found_deviation = values.mean(), values.std()
        if max(abs(found_mean - mean), abs(found_deviation - deviation)) <= _TOLERANCE * deviation:
            break
        found, above = compress(np.array([found_mean, found_mean + found_deviation]), knee)
        # Half a step, as a whole one overshoots on a log scale.
        stretch = np.sqrt((upper - centre) / (above - found)) if above > found else 1.0
        moved = centre + (moved - found) * np.clip(stretch, 0.5, 2)
    return values.round() if seen.whole else values
