"""A trained model's prediction of any one cell from the rest of its row, in NumPy.

It fills a table's missing cells, and draws new rows, which start with every cell missing.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from beliefbox.core.data import Array, Parameters, chunks
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.masking import ColumnLayout, column_log_probabilities, true_outputs
from beliefbox.core.rbm import hidden_input, input_weights, stack_of, upward
from beliefbox.core.units import StackUnits
from beliefbox.inputs.columns import CategoryColumn, Column, as_numbers, category_name
from beliefbox.inputs.preprocessing import Order, Preprocessing, TableReading
from beliefbox.inputs.schema import Schema
from beliefbox.inputs.spelling import first_names, is_missing_category, match_spellings

_BY_OUTPUT = ("columns.weights", "columns.bias")
_LEAST_PROBABILITY = 1e-12
_HALVINGS = 16
_ORDERS = 8
# The input that it reads, its low and high ends, and its position.
_Output = tuple[int, float, float, float]


@dataclass(frozen=True)
class CellModel:
    """The mean of some networks' column heads. Columns go by their numbers."""

    networks: Sequence[Parameters]
    units: StackUnits
    preprocessing: Preprocessing

    @cached_property
    def first(self) -> "CellModel":
        """The first network alone."""
        return replace(self, networks=self.networks[:1])

    @cached_property
    def layout(self) -> ColumnLayout:
        return layout_of(self.preprocessing)

    @cached_property
    def places(self) -> list[list[int]]:
        """Each column's inputs. The last is its indicator."""
        return self.preprocessing.inputs_by_column()

    @cached_property
    def outputs(self) -> list[slice]:
        ends = np.cumsum(np.bincount(self.layout.output_columns)).tolist()
        return list(map(slice, [0, *ends], ends))

    @cached_property
    def marginals(self) -> list[Array]:
        """Each column's probabilities when nothing else is known."""
        nothing = Conditionals(self, self.layout.is_indicator[None])
        return [nothing.probabilities(column)[0] for column in range(len(self.places))]

    def chunks(self, rows: int) -> list[slice]:
        units = len(self.networks) * len(self.networks[0]["rbm.0.hidden_bias"])
        return chunks(rows, max(self.preprocessing.width, units))

    def values(self, number: int, probabilities: Array, quantiles: Array | None = None) -> Array:
        """The median or the likeliest named category, or else the values at these quantiles."""
        column, rows = self.preprocessing.columns[number], np.arange(len(probabilities))
        if isinstance(column, CategoryColumn):
            names = np.array(predicted_categories(column), object)
            named = probabilities[:, : len(names)]  # the pool comes last
            if quantiles is None:
                return np.asarray(names[named.argmax(axis=1)])
            below = named.cumsum(axis=1)[:, :-1] < (quantiles * named.sum(axis=1))[:, None]
            return np.asarray(names[below.sum(axis=1)])
        wanted = np.full(len(rows), 0.5) if quantiles is None else quantiles
        above = probabilities.cumsum(axis=1) - wanted[:, None]
        chosen = (above[:, :-1] < 0).sum(axis=1)
        assert column.bins and column.seen
        shares = (1 - above[rows, chosen] / probabilities[rows, chosen]).clip(0, 1)
        return np.asarray(
            column.bins.values(chosen, shares).clip(column.seen.low, column.seen.high)
        )

    def values_between(
        self, column: int, probabilities: Array, quantiles: Array | None, low: Array, high: Array
    ) -> Array:
        """As `values`, of each row's distribution cut off at its `low` and `high`."""

        def level_of(bounds: Array, is_below: np.ufunc) -> Array:
            level = np.full(len(bounds), 0.5)
            for step in 0.5 ** np.arange(2, _HALVINGS):
                values = self.values(column, probabilities, level)
                level += np.where(is_below(values, bounds), step, -step)
            return level

        first, last = level_of(low, np.less), level_of(high, np.less_equal)
        levels = first + (0.5 if quantiles is None else quantiles) * (last - first)
        return np.asarray(self.values(column, probabilities, levels).clip(low, high))

    def surprises(self, inputs: Array) -> Array:
        """(rows, columns): by how many nats the rest of its row makes a cell less likely.

        It is log p(cell) − log p(cell | the rest), and 0 for an unknown cell.
        """
        nats, rows = np.zeros((len(inputs), len(self.places))), np.arange(len(inputs))
        conditionals, truth = Conditionals(self, inputs), true_outputs(self.layout, inputs)
        for column, outputs in enumerate(self.outputs):
            true = truth[:, outputs].argmax(axis=1)
            ratios = self.marginals[column][true] / conditionals.probabilities(column)[rows, true]
            nats[:, column] = np.log(ratios)
        return np.asarray(nats * (1 - inputs[:, self.layout.indicators]))


class Conditionals:
    """Some rows, with what each first layer receives from them, so a column changes cheaply."""

    def __init__(self, cells: CellModel, inputs: Array) -> None:
        # In float32, some processors round a row by its place among the others.
        self._cells, self._inputs = cells, inputs.astype(np.float64)
        self._stacks = [list(stack_of(net, cells.units).values()) for net in cells.networks]
        self._weights = [input_weights(first) for first, *_ in self._stacks]
        self._totals = [hidden_input(first, self._inputs) for first, *_ in self._stacks]

    def probabilities(self, column: int, rows: Array | slice = slice(None)) -> Array:
        """Of the column's bins or categories, given the rest of each row."""
        cells, places = self._cells, self._cells.places[column]
        change, outputs = self._change(column, rows, np.eye(len(places))[-1]), cells.outputs[column]
        positions = cells.layout.positions[outputs]
        layout = cells.layout._replace(
            output_columns=np.zeros(len(positions), np.int32), positions=positions
        )
        logs = []
        for network, (first, *above), weights, total in zip(
            cells.networks, self._stacks, self._weights, self._totals, strict=True
        ):
            hidden = first.hidden_units.mean(total[rows] + change @ weights[places])
            head = {name: network[name][..., outputs] for name in _BY_OUTPUT}
            head["columns.slopes"] = network["columns.slopes"][:, [column]]
            logs.append(column_log_probabilities(head, layout, upward(above, hidden)[-1]))
        return np.asarray(np.exp(logs).mean(axis=0).clip(_LEAST_PROBABILITY))

    def show(self, column: int, rows: Array, values: Array) -> None:
        """Give these rows' cells their values."""
        alone, places = self._cells.preprocessing.of_column(column), self._cells.places[column]
        change = self._change(column, rows, alone.transform(pd.DataFrame({alone.names[0]: values})))
        self._inputs[rows[:, None], places] += change
        for weights, total in zip(self._weights, self._totals, strict=True):
            total[rows] += change @ weights[places]

    def _change(self, column: int, rows: Array | slice, inputs: Array) -> Array:
        return np.asarray(inputs - self._inputs[:, self._cells.places[column]][rows])


def predicted_categories(column: CategoryColumn) -> list[str]:
    """A column that never had a value keeps its one mark, so that it has an output."""
    known = [name for name in column.categories if not is_missing_category(name)]
    return known or column.categories[:1]


def layout_of(preprocessing: Preprocessing) -> ColumnLayout:
    count, width = len(preprocessing.columns), preprocessing.width
    by_column = list(map(_outputs, preprocessing.columns, preprocessing.places))
    sources, lows, highs, positions = zip(*chain(*by_column), strict=True)
    return ColumnLayout(
        np.array(preprocessing.input_columns, np.int32),
        (np.arange(width) >= width - count).astype(np.float32),
        np.arange(width - count, width, dtype=np.int32),
        np.repeat(np.arange(count, dtype=np.int32), list(map(len, by_column))),
        np.array(sources, np.int32),
        *(np.array(values, np.float32) for values in (lows, highs, positions)),
    )


def _outputs(column: Column, place: int) -> list[_Output]:
    if isinstance(column, CategoryColumn):
        predicted, step = set(predicted_categories(column)), 1 / column.level_count
        ranks = [at for at, name in enumerate(column.categories) if name in predicted]
        if column.pooled_share:
            ranks.append(len(column.categories))
        if column.one_hot:
            return [(place + at, 0.5, np.inf, 0.0) for at in ranks]
        return [(place, (at + 0.5) * step, (at + 1.5) * step, 0.0) for at in ranks]
    ends = [-np.inf, *(column.bins.edges if column.bins else ()), np.inf]
    positions = np.linspace(-1, 1, len(ends) - 1).tolist()
    return [(place, ends[at], ends[at + 1], position) for at, position in enumerate(positions)]


def fills(
    cells: CellModel, table: pd.DataFrame, random: np.random.Generator | None
) -> dict[str, tuple[Array, Array]]:
    """By column, the positions of the missing cells, and each one's median or likeliest category.

    With `random` they are drawn one column at a time, each given those that were drawn before it.
    """
    fitted, parts = cells.preprocessing, defaultdict(list)
    missing = fitted.missing(table)
    ordered = {number for order in fitted.orders for number in (order.earlier, order.later)}
    for chunk in cells.chunks(len(table)):
        conditionals = Conditionals(cells, fitted.transform(table.iloc[chunk]))
        times = {at: as_numbers(table[fitted.names[at]].iloc[chunk]).copy() for at in ordered}
        for column, rows in _turns(missing[chunk], random):
            quantiles = random.random(len(rows)) if random else None
            probabilities = conditionals.probabilities(column, rows)
            if column in times:
                low, high = _bounds(fitted.orders, column, times, rows)
                values = cells.values_between(column, probabilities, quantiles, low, high)
                times[column][rows] = values
            else:
                values = cells.values(column, probabilities, quantiles)
            if random:
                conditionals.show(column, rows, values)
            parts[column].append(values)
    return {
        fitted.columns[number].name: (np.flatnonzero(missing[:, number]), np.concatenate(values))
        for number, values in parts.items()
        if _had_values(fitted.columns[number])
    }


def _bounds(
    orders: Sequence[Order], column: int, times: dict[int, Array], rows: Array
) -> tuple[Array, Array]:
    """Where these rows' cells may lie: in order with their other `times`, and as far as is usual.

    If the given cells allow only one of the two, it is the order.
    """
    low, high, usual_low, usual_high = (np.full(len(rows), end) for end in [-np.inf, np.inf] * 2)
    for order in orders:
        if order.later == column:
            other = times[order.earlier][rows]
            low, ends = np.fmax(low, other), (other + order.least, other + order.most)
        elif order.earlier == column:
            other = times[order.later][rows]
            high, ends = np.fmin(high, other), (other - order.most, other - order.least)
        else:
            continue
        usual_low, usual_high = np.fmax(usual_low, ends[0]), np.fmin(usual_high, ends[1])
    fits = usual_low <= usual_high
    return np.where(fits, usual_low, low), np.where(fits, usual_high, high)


def _turns(missing: Array, random: np.random.Generator | None) -> Iterator[tuple[int, Array]]:
    """A column and its missing rows. Each order of columns has its own bias, so draws mix some."""
    for part in np.array_split(np.arange(len(missing)), _ORDERS if random else 1):
        columns = np.flatnonzero(missing[part].any(axis=0))
        for column in (random.permutation(columns) if random else columns).tolist():
            yield column, part[missing[part, column]]


def _had_values(column: Column) -> bool:
    """A column that was empty in training stays so, and so does one with no named category."""
    if isinstance(column, CategoryColumn):
        return not column.missing(pd.Series(column.categories)).all()
    return column.missing_share < 1


def drawn_rows(
    cells: CellModel, count: int, given: Mapping[str, Any], random: np.random.Generator
) -> pd.DataFrame:
    """New rows, which have the values that are `given` by column."""
    columns, reading = cells.preprocessing.columns, cells.preprocessing.reading or TableReading()
    row = {column.name: _given_value(column, given, reading) for column in columns}
    table = pd.DataFrame(row, range(count))
    drawn = {name: values for name, (_, values) in fills(cells, table, random).items()}
    return pd.DataFrame({c.name: _typed(c, drawn.get(c.name, table[c.name])) for c in columns})


def known_category(value: Any, known: list[str], column: str) -> str:
    """The one that a given value spells."""
    name = match_spellings([category_name(value)], known)[0]
    if name is None:
        raise BeliefboxError(
            f"column {column!r} has no {value!r}. It has: {first_names(known, 12)}"
        )
    return name


def _given_value(column: Column, given: Mapping[str, Any], reading: TableReading) -> Any:
    """A category or a number, or NaN if none is given."""
    if column.name not in given:
        return np.nan
    name, value = column.name, given[column.name]
    if isinstance(column, CategoryColumn):
        return known_category(value, predicted_categories(column), name)
    alone = Schema([name], {name: column.time}, reading=reading)
    with suppress(BeliefboxError):
        number = as_numbers(alone.read_frame(pd.DataFrame({name: [value]}))[name])[0]
        if not np.isnan(number):
            return number
    kinds = {"date": "dates like 2024-01-31", "duration": "durations", None: "numbers"}
    raise BeliefboxError(f"column {name!r} should hold {kinds[column.time]}, and not {value!r}")


def _typed(column: Column, values: Any) -> Any:
    """Whole numbers get an integer dtype, and flags a boolean one."""
    if isinstance(column, CategoryColumn):
        return pd.Series(values).astype("str")
    if column.time:
        return column.restored(values)
    if column.seen and column.seen.whole and ((values % 1 == 0) & (abs(values) < 2**53)).all():
        return values.astype(bool if column.is_flag else np.int64)
    return values.astype(float)
