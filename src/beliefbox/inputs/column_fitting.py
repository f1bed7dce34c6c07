"""Fitting a table's preprocessing, and a numeric target's bins, to the training rows."""

from collections.abc import Iterator
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from beliefbox.core import limits
from beliefbox.core.data import Array, chunks, spread_sample
from beliefbox.core.decision import Target
from beliefbox.core.settings import WIDE_COLUMNS, Encoding
from beliefbox.inputs.bins import cut_points, fit_bins, fit_ramps
from beliefbox.inputs.columns import (
    Column,
    NumberColumn,
    SeenNumbers,
    as_numbers,
    compress,
    expand,
    fit_categories,
    holds_quantities,
)
from beliefbox.inputs.preprocessing import Order, Preprocessing, Units
from beliefbox.inputs.times import cycles_of, time_kind

# Beyond six deviations a value says no more, and it can make a Gaussian RBM diverge.
_CLIPS = {"standard": (-6.0, 6.0), "centred": (-1.0, 1.0), "none": None}
_ALIKE = ("none", "global", "ink")
_SKEWED = 3.0
_SAMPLE_CELLS = 2**23
# Fewer rows could keep an order by chance.
_FEWEST_ORDERED_ROWS = 10

# A target is worth a log scale sooner than an input is, as even bins would leave few for its bulk.
_SKEWED_TARGET = 1.0
# The log scale reaches down to this quantile, so that small targets too are told apart.
_KNEE_LEVEL = 0.01
# Bins beyond each end, so that spreading a value there does not move its mean inwards.
_SPARE_BINS = 4
# More outliers than this are part of the distribution, and can be learnt.
_OUTLYING_SHARE, _MOST_OUTLYING_VALUES = 0.01, 10
# Fewer rows, or values, cannot show what is an outlier.
_FEWEST_ROWS, _FEWEST_VALUES = 20, 5
# The gap before an outlier, in lengths of the range of the others: as they are, and on their scale.
_LEAST_GAP, _LEAST_GAP_ON_SCALE = 3.0, 0.5
_ROWS_SHOWN = 5


class _Summary(NamedTuple):
    fill: float
    knee: float | None
    low: float
    high: float
    mean: float
    deviation: float
    #: Whether the raw values can be read as probabilities, or as two states.
    fits_binary: bool
    seen: SeenNumbers


def fit_preprocessing(
    table: pd.DataFrame,
    encoding: Encoding,
    rows: Array | slice = slice(None),
    labels: Array | None = None,
    groups: Array | None = None,
) -> Preprocessing:
    """Fit to `rows` of `table`. A column's dtype says what it holds.

    `labels` are the classes or the float targets of the first of those rows, for the cut points.
    `groups` has a number for each of those rows, if several may belong to one person.
    """
    may_compress = encoding.log_skewed and encoding.scaling not in _ALIKE
    dtypes = dict(zip(table.columns, table.dtypes, strict=True))
    dates = {name for name, dtype in dtypes.items() if time_kind(dtype) == "date"}
    numeric = [name for name, cells in table.items() if holds_quantities(cells)]
    summaries: dict[Any, _Summary] = {}
    for some in chunks(len(numeric), len(table) or 1):  # together, as a wide table has thousands
        names = numeric[some]
        numbers = np.array([as_numbers(cells) for _, cells in table[names].iloc[rows].items()])
        compressible = np.array([may_compress and name not in dates for name in names])
        summaries.update(zip(names, _summarise(numbers, compressible), strict=True))
    # A number of days since 1970 shares no scale with other columns, and cannot stay as it is.
    apart = dates if encoding.scaling in _ALIKE else set()
    alike = [summary for name, summary in summaries.items() if name not in apart]
    units, scaling = _resolve(encoding, alike)
    low = min((summary.low for summary in alike), default=0.0)
    high = max((summary.high for summary in alike), default=1.0)
    is_light = sum(summary.mean for summary in alike) > len(alike) * (low + high) / 2

    def fit(name: str) -> Column:
        if name not in summaries:
            return fit_categories(table[name].iloc[rows], groups, encoding.categories != "ordinal")
        summary = summaries[name]
        offset, spread = {
            "minmax": (summary.low, summary.high - summary.low),
            "standard": (summary.mean, summary.deviation if summary.high > summary.low else 0.0),
            "centred": (summary.mean, summary.high - summary.low),
            "global": (low, high - low),
            "ink": (high, low - high) if is_light else (low, high - low),
            "none": (0.0, 1.0),
        }["minmax" if name in apart else scaling]
        # A constant column taught the model nothing, so it stays 0 whatever comes later.
        factor = 1 / spread if abs(spread) > np.finfo(float).tiny else 0.0
        return NumberColumn(
            name=name,
            fill=summary.fill,
            knee=summary.knee,
            offset=offset,
            factor=factor,
            seen=summary.seen,
            is_flag=pd.api.types.is_bool_dtype(dtypes[name]),
            time=time_kind(dtypes[name]),
            cycles=cycles_of(as_numbers(table[name].iloc[rows])) if name in dates else (),
        )

    columns, flagged = list(map(fit, table.columns)), []
    # An RBM of images has an input for each pixel, and no more.
    if len(columns) > WIDE_COLUMNS and not encoding.bins and scaling != "ink":
        flagged = [
            number
            for number, column in enumerate(columns)
            if isinstance(column, NumberColumn) and 0 < column.missing_share < 1
        ]
    plain = Preprocessing(
        columns=columns,
        flagged=tuple(flagged),
        orders=tuple(_orders(columns, table, rows)) if encoding.bins else (),
        visible_units=units,
        clip=_CLIPS.get(scaling, (0.0, 1.0)),
        softmax=encoding.categories == "softmax",
    )
    limits.check_limit("the encoded table", plain.width, "columns", limits.MAX_COLUMNS)
    fitted = _with_bins(plain, table, encoding, np.arange(len(table))[rows], labels)
    limits.check_limit("the encoded table", fitted.width, "columns", limits.MAX_COLUMNS)
    return fitted


def _with_bins(
    plain: Preprocessing, table: pd.DataFrame, encoding: Encoding, rows: Array, labels: Array | None
) -> Preprocessing:
    """Add the piecewise-linear encoding, and the bins in which the columns are predicted."""
    if not (encoding.ramps or encoding.cut_points or encoding.bins):
        return plain
    chosen = spread_sample(len(rows), max(1000, _SAMPLE_CELLS // plain.width))
    sample, columns = table.iloc[rows[chosen]], list(plain.columns)
    inputs, cuts, sources = plain.scaled(sample), {}, []
    for number, (place, column) in enumerate(zip(plain.places, columns, strict=False)):
        if isinstance(column, NumberColumn):
            sources.append(place)
            if encoding.bins:
                values = as_numbers(sample[column.name])
                known = ~np.isnan(values)
                bins = fit_bins(inputs[known, place], values[known], encoding.bins)
                columns[number] = column.model_copy(update={"bins": bins})
    if encoding.cut_points and sources and labels is not None and len(labels):
        labelled = chosen < len(labels)
        cuts = cut_points(inputs[labelled], labels[chosen[labelled]], encoding.cut_points)
    ramps = fit_ramps(inputs, sources, encoding, plain.visible_units == "gaussian", cuts)
    further = {"columns": columns, "ramps": ramps, "indicators": bool(encoding.bins)}
    return Preprocessing.model_validate(plain.given | further)


def _resolve(encoding: Encoding, summaries: list[_Summary]) -> tuple[Units, str]:
    units, scaling = encoding.visible_units, encoding.scaling
    if units == "auto":
        binary = {
            "auto": all(summary.fits_binary for summary in summaries),
            "none": all(summary.low >= 0 and summary.high <= 1 for summary in summaries),
            "standard": False,
            "centred": False,
        }.get(scaling, True)
        units = "binary" if binary else "gaussian"
    if scaling == "auto":
        scaling = "minmax" if units == "binary" else "standard"
    return units, scaling


def _summarise(numbers: Array, may_compress: Array) -> Iterator[_Summary]:
    """`numbers` has a row for each column."""
    missing = np.isnan(numbers)
    fills = _medians(numbers)
    values = np.where(missing, fills[:, None], numbers)
    lows, highs = values.min(axis=1), values.max(axis=1)
    two_states = ((values == lows[:, None]) | (values == highs[:, None])).all(axis=1)
    fits_binary = ((lows >= 0) & (highs <= 1)) | two_states
    whole, shares = (missing | (numbers % 1 == 0)).all(axis=1), missing.mean(axis=1)
    sizes = _medians(np.where(numbers == 0, np.nan, np.abs(numbers)))
    knees: list[float | None] = [None] * len(values)
    may_compress = may_compress & ~fits_binary
    if may_compress.any():
        for place in np.flatnonzero(may_compress & (_skewness(values) >= _SKEWED)).tolist():
            knees[place] = log_scale_for(values[place], _SKEWED)
            values[place] = compress(values[place], knees[place])
    statistics = values.min(axis=1), values.max(axis=1), values.mean(axis=1), _deviation(values)
    for place, (low, high, mean, deviation) in enumerate(np.column_stack(statistics).tolist()):
        seen = SeenNumbers(
            low=lows[place],
            high=highs[place],
            whole=bool(whole[place]),
            missing=float(shares[place]),
            usual_size=float(sizes[place]) or None,
        )
        fill, binary = float(fills[place]), bool(fits_binary[place])
        yield _Summary(fill, knees[place], low, high, mean, deviation, binary, seen)


def _medians(numbers: Array) -> Array:
    """Of each row, or 0 if it has no number."""
    empty = np.isnan(numbers).all(axis=1, keepdims=True)
    return np.asarray(np.nanmedian(np.where(empty, 0.0, numbers), axis=1))


def log_scale_for(values: Array, skewed: float, level: float = 0.05) -> float | None:
    """Where a logarithm should set in, if it keeps a long tail from squashing the other values.

    It is the quantile `level` of their sizes.
    """
    if (skewness := _skewness(values)) < skewed:
        return None
    knee = float(np.quantile(np.abs(values[values != 0]), level))
    with np.errstate(over="ignore", invalid="ignore"):
        return knee if _skewness(compress(values, knee)) < 0.9 * skewness else None


def _deviation(values: Array) -> Array:
    largest = np.abs(values).max(axis=-1)  # squares of huge values would overflow
    return np.asarray(_over(values, largest).std(axis=-1) * largest)


def _skewness(values: Array) -> Array:
    standard = _over(values - values.mean(axis=-1, keepdims=True), _deviation(values))
    return np.asarray(np.abs(np.mean(standard * standard * standard, axis=-1)))


def _over(values: Array, sizes: Array) -> Array:
    """Each row divided by its size, unless that is 0."""
    return np.asarray(values / np.where(sizes, sizes, 1.0)[..., None])


def _orders(columns: list[Column], table: pd.DataFrame, rows: Array | slice) -> Iterator[Order]:
    for kind in ("date", "duration"):
        values = {
            number: as_numbers(table[column.name].iloc[rows])
            for number, column in enumerate(columns)
            if isinstance(column, NumberColumn) and column.time == kind
        }
        for earlier, later in permutations(values, 2):
            gaps = values[later] - values[earlier]
            gaps = gaps[~np.isnan(gaps)]
            if len(gaps) >= _FEWEST_ORDERED_ROWS and gaps.min() >= 0:
                yield Order(earlier=earlier, later=later, least=gaps.min(), most=gaps.max())


def fit_target(values: Array, bins: int) -> Target:
    knee = log_scale_for(values, _SKEWED_TARGET, _KNEE_LEVEL)
    low, high = float(values.min()), float(values.max())
    first, last = compress(np.array([low, high]), knee)
    step = (last - first or abs(first) or 1) / (bins - 2 * _SPARE_BINS)
    edges = expand(first + step * (np.arange(bins + 1) - _SPARE_BINS), knee)
    # Predictions may go a little past the training range, but do not change their sign.
    least, most = edges[0] if low < 0 else max(edges[0], 0), edges[-1] if high > 0 else 0
    if low == high:
        least, most = low, high
    return Target(edges=edges.tolist(), low=float(least), high=float(most), knee=knee)


def without_outliers(values: Array) -> Array:
    """With the few values that a wide gap parts from all others moved to the nearest of those.

    One 9999 among values near 50 would otherwise take most of the bins, and move every prediction.
    A long tail has no such gap on a log scale, and stays as it is.
    """
    ordered = np.sort(values[~np.isnan(values)])
    spare = max(1, int(_OUTLYING_SHARE * len(ordered)))
    bulk = ordered[spare:-spare]
    if len(ordered) < _FEWEST_ROWS or len(np.unique(bulk)) < _FEWEST_VALUES:
        return values
    knee = log_scale_for(bulk, _SKEWED_TARGET, _KNEE_LEVEL)

    def last_before_a_gap(tail: Array, other_end: float) -> float:
        """`tail` runs outwards from one end of the bulk."""
        is_gap = np.ones(spare, bool)
        for scale, least in ((None, _LEAST_GAP), (knee, _LEAST_GAP_ON_SCALE)):
            lengths = np.abs(compress(tail, scale) - compress(np.array(other_end), scale))
            is_gap &= np.diff(lengths) > least * lengths[:-1]
        for place in np.flatnonzero(is_gap):
            if len(np.unique(tail[place + 1 :])) <= _MOST_OUTLYING_VALUES:
                return float(tail[place])
        return float(tail[-1])

    low = last_before_a_gap(ordered[spare::-1], bulk[-1])
    high = last_before_a_gap(ordered[-spare - 1 :], bulk[0])
    return values.clip(low, high)


def outlier_notices(values: Array, row_numbers: Array) -> list[str]:
    """One that names the rows of `without_outliers`, if there are any."""
    kept = without_outliers(values)
    moved = np.flatnonzero(np.abs(values - kept) > 0)
    if not len(moved):
        return []
    listed = ", ".join(f"row {row_numbers[at]} ({values[at]:g})" for at in moved[:_ROWS_SHOWN])
    if len(moved) > _ROWS_SHOWN:
        listed += f" and {len(moved) - _ROWS_SHOWN:,} more"
    return [
        f"the target lies far from all others in {listed}. The others run from "
        f"{np.nanmin(kept):g} to {np.nanmax(kept):g}, and training takes the nearest of those in "
        "its place. Correct it if it is a mistake, or a mark of a missing value"
    ]
