"""Fitting a table's preprocessing to its training rows."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from beliefbox.core import limits
from beliefbox.core.data import Array, spread_sample
from beliefbox.inputs.encoding import Encoding
from beliefbox.inputs.preprocessing import (
    CategoryColumn,
    Column,
    NumberColumn,
    Preprocessing,
    SeenNumbers,
    Units,
    as_categories,
    as_numbers,
    compress,
)
from beliefbox.inputs.ramps import fit_ramps
from beliefbox.inputs.spelling import MISSING_MARKS, plain_spelling, tidy

# Beyond six deviations a value says no more, and it can make a Gaussian RBM diverge.
_CLIPS = {"standard": (-6.0, 6.0), "centred": (-1.0, 1.0), "none": None}
_SKEWED = 3.0
_RAMP_SAMPLE_CELLS = 2**23
# Rarer categories than the commonest this many count as unseen.
MOST_CATEGORIES = 256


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
    table: pd.DataFrame, encoding: Encoding, rows: Array | slice = slice(None)
) -> Preprocessing:
    """Fit to `rows` of `table`. Columns of a numeric or boolean dtype are numbers."""
    may_compress = encoding.log_skewed and encoding.scaling not in ("none", "global")
    summaries = {
        name: _summarise(as_numbers(table[name].iloc[rows]), may_compress)
        for name in table.columns
        if pd.api.types.is_numeric_dtype(table[name])
    }
    units, scaling = _resolve(encoding, list(summaries.values()))
    low = min((each.low for each in summaries.values()), default=0.0)
    high = max((each.high for each in summaries.values()), default=1.0)

    def fit(name: str) -> Column:
        if name not in summaries:
            return _fit_categories(table[name].iloc[rows], encoding.categories != "ordinal")
        found = summaries[name]
        offset, spread = {
            "minmax": (found.low, found.high - found.low),
            "standard": (found.mean, found.deviation if found.high > found.low else 0.0),
            "centred": (found.mean, found.high - found.low),
            "global": (low, high - low),
            "none": (0.0, 1.0),
        }[scaling]
        # A constant column taught the model nothing, so it stays 0 whatever comes later.
        factor = 1 / spread if spread > np.finfo(float).tiny else 0.0
        return NumberColumn(
            name=name,
            fill=found.fill,
            knee=found.knee,
            offset=offset,
            factor=factor,
            seen=found.seen,
        )

    clip = _CLIPS.get(scaling, (0.0, 1.0))
    parts = {"columns": list(map(fit, table.columns)), "visible_units": units, "clip": clip}
    fitted = Preprocessing.model_validate(parts | {"softmax": encoding.categories == "softmax"})
    if encoding.ramps and summaries:
        limits.check_limit("the encoded table", fitted.width, "columns", limits.MAX_COLUMNS)
        positions = np.arange(len(table))[rows]
        most = max(1000, _RAMP_SAMPLE_CELLS // fitted.width)
        sample = fitted.scaled(table.iloc[positions[spread_sample(len(positions), most)]])
        sources = [at for at, name in zip(fitted.places, table, strict=False) if name in summaries]
        ramps = fit_ramps(sample, sources, encoding.ramps, centred=units == "gaussian")
        fitted = Preprocessing.model_validate(parts | {"softmax": fitted.softmax, "ramps": ramps})
    limits.check_limit("the encoded table", fitted.width, "columns", limits.MAX_COLUMNS)
    return fitted


def _resolve(encoding: Encoding, summaries: list[_Summary]) -> tuple[Units, str]:
    units, scaling = encoding.visible_units, encoding.scaling
    if units == "auto":
        binary = {
            "auto": all(each.fits_binary for each in summaries),
            "none": all(each.low >= 0 and each.high <= 1 for each in summaries),
            "standard": False,
            "centred": False,
        }.get(scaling, True)
        units = "binary" if binary else "gaussian"
    if scaling == "auto":
        scaling = "minmax" if units == "binary" else "standard"
    return units, scaling


def _summarise(numbers: Array, may_compress: bool) -> _Summary:
    missing = np.isnan(numbers)
    fill = 0.0 if missing.all() else float(np.median(numbers[~missing]))
    values = np.where(missing, fill, numbers)
    low, high = values.min(), values.max()
    fits_binary = bool((low >= 0 and high <= 1) or ((values == low) | (values == high)).all())
    sizes = np.abs(numbers[~missing & (numbers != 0)])
    seen = SeenNumbers(
        low=low,
        high=high,
        whole=bool((numbers[~missing] % 1 == 0).all()),
        missing=float(missing.mean()),
        usual_size=float(np.median(sizes)) if len(sizes) else None,
    )
    knee = _knee(values) if may_compress and not fits_binary else None
    values = compress(values, knee)
    statistics = map(float, (values.min(), values.max(), values.mean(), _deviation(values)))
    low, high, mean, deviation = statistics
    return _Summary(fill, knee, low, high, mean, deviation, fits_binary, seen)


def _knee(values: Array) -> float | None:
    """Where a logarithm should set in, if a long tail would squash the other values together."""
    skewness = _skewness(values)
    if skewness < _SKEWED:
        return None
    knee = float(np.quantile(np.abs(values[values != 0]), 0.05))
    with np.errstate(over="ignore", invalid="ignore"):
        return knee if _skewness(compress(values, knee)) < 0.9 * skewness else None


def _deviation(values: Array) -> float:
    largest = np.abs(values).max() or 1.0  # squares of huge values would overflow
    return float((values / largest).std() * largest)


def _skewness(values: Array) -> float:
    standard = (values - values.mean()) / (_deviation(values) or 1.0)
    return abs(float(np.mean(standard * standard * standard)))


def _fit_categories(values: "pd.Series[Any]", one_hot: bool) -> CategoryColumn:
    codes, found = as_categories(values)
    first: dict[str, str] = {}
    names = [first.setdefault(plain_spelling(text), tidy(text)) for text in found]
    counts = pd.Series(np.bincount(codes), index=names).groupby(level=0).sum()
    kept = counts.nlargest(MOST_CATEGORIES).index
    # A file's NA and a data frame's NaN then take the same place.
    ordered = sorted(kept, key=lambda name: (name.lower() not in MISSING_MARKS, name))
    return CategoryColumn(name=str(values.name), categories=ordered, one_hot=one_hot)
