"""Hiding a row's columns, and the head that predicts them. It serves NumPy and TensorFlow alike.

A hidden column looks as a missing one does: its inputs are 0, and its indicator input is 1. The
column head has an output for each category of a text column, and for each bin of a number.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from beliefbox.core.arithmetic import Values, columns
from beliefbox.core.data import Array, Parameters

#: Starts the names of the column head's tensors.
COLUMN_HEAD = "columns."


class ColumnLayout(NamedTuple):
    """Where a table's columns lie among the inputs, and among the column head's outputs."""

    #: By input: its column, and 1 if it is that column's indicator.
    input_columns: Values
    is_indicator: Values
    #: By column: the place of its indicator.
    indicators: Values
    #: By output, in rising order: its column.
    output_columns: Values
    #: An output is the true one where low < the input numbered `source` ≤ high.
    sources: Values
    lows: Values
    highs: Values
    #: A bin's place among its column's bins, from −1 to 1. A category has 0.
    positions: Values


def masked(layout: ColumnLayout, inputs: Values, mask: Values) -> Values:
    """The inputs with the columns hidden where `mask`, (rows, columns), is 1."""
    by_input = columns(mask, layout.input_columns)
    return inputs * (1 - by_input) + layout.is_indicator * by_input


def true_outputs(layout: ColumnLayout, inputs: Values) -> Values:
    """(rows, outputs), of booleans. It means nothing for a missing value."""
    values = columns(inputs, layout.sources)
    return (values > layout.lows) & (values <= layout.highs)


def mask_shares(uniform: Values, mean: Values) -> Values:
    """The share of each row to hide. Any share occurs, since sampling starts with all hidden."""
    return uniform ** (1 / mean - 1)


def column_scores(head: Mapping[str, Values], layout: ColumnLayout, hidden: Values) -> Values:
    """Logits, (rows, outputs). A column's bins share a slope, as neighbouring bins are alike."""
    slopes = columns(hidden @ head["columns.slopes"], layout.output_columns)
    return hidden @ head["columns.weights"] + head["columns.bias"] + slopes * layout.positions


def column_log_probabilities(head: Parameters, layout: ColumnLayout, hidden: Array) -> Array:
    """In NumPy, from the top hidden layer: (rows, outputs), with a softmax within each column."""
    scores, owners = column_scores(head, layout, hidden), layout.output_columns
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    places = owners - owners[0]
    scores -= np.maximum.reduceat(scores, starts, axis=1)[:, places]
    return np.asarray(scores - np.log(np.add.reduceat(np.exp(scores), starts, axis=1))[:, places])
