"""Telling a label of classes from a quantity, such as a price."""

import numpy as np

from beliefbox.core.data import Array

_MOST_LEVELS = 20
_RARE_ROWS, _RARE_SHARE = 3, 0.1


def why_quantity(values: Array, counts: Array) -> str | None:
    """From a label's distinct numbers, and the rows of each. None if they may be classes."""
    if len(values) <= _MOST_LEVELS:
        return None
    low, high = values.min(), values.max()
    # Classes are numbered from 0 or 1 with few numbers left out, or else each has some rows.
    is_numbering = 0 <= low <= 1 and high < 2 * len(values)
    is_thin = np.mean(counts < _RARE_ROWS) >= _RARE_SHARE
    if not ((values % 1).any() or (is_thin and not is_numbering)):
        return None
    return (
        f"holds {len(values):,} different numbers from {low:g} to {high:g}, so it is a quantity "
        "and not a set of classes"
    )
