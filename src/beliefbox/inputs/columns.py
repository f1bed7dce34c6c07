"""One column of numbers or of categories: what training saw of it, and its inputs."""

import re
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.settings import Finite, Pickled, Positive
from beliefbox.inputs.bins import Bins
from beliefbox.inputs.identifiers import ADDRESS
from beliefbox.inputs.spelling import (
    MISSING_MARKS,
    is_missing_category,
    loose_spelling,
    match_spellings,
    plain_spelling,
    tidy,
)
from beliefbox.inputs.times import (
    Cycle,
    TimeKind,
    from_times,
    time_kind,
    to_times,
    waves_of,
)

# Sums and squares of anything larger would overflow.
_LARGEST = 1e150
#: A category is stored by name if this many rows have it, or this many groups of rows.
FEWEST_TO_NAME = 3
MOST_CATEGORIES = 256
#: Stands for a value that may not be named, in rows that are stored.
RARE = "(rare)"


class SeenNumbers(Pickled):
    """A column's raw values in training, by which later ones are judged."""

    low: Finite
    high: Finite
    whole: bool
    #: The share of the rows without a value, and the median size of the values that are not 0.
    #: Format version 2 lacks both.
    missing: Annotated[Finite, Field(ge=0, le=1)] | None = None
    usual_size: Positive | None = None


class NumberColumn(Pickled):
    """input = (x − offset)·factor, after filling missing values and any change to a log scale."""

    kind: Literal["number"] = "number"
    name: str
    fill: Finite
    #: Where the log scale sets in, if the column has one.
    knee: Positive | None = None
    offset: Finite = 0.0
    factor: Finite = 1.0
    seen: SeenNumbers | None = None
    bins: Bins | None = None
    #: Whether its 0 and 1 were False and True.
    is_flag: bool = False
    #: What its numbers stand for, if they were dates or durations.
    time: TimeKind | None = None
    #: A date's first input is its trend. Its position in each of these follows.
    cycles: tuple[Cycle, ...] = ()

    @property
    def width(self) -> int:
        return 1 + len(waves_of(self.cycles))

    @property
    def usual(self) -> SeenNumbers | None:
        """What later values should be like. A constant is ignored, and dates move on."""
        return self.seen if self.factor and self.time != "date" else None

    @property
    def bounds(self) -> tuple[float, float]:
        """A date's trend stops at the ends of training, since nothing is known of it beyond."""
        is_bounded = self.time == "date"
        return (self.seen.low, self.seen.high) if is_bounded and self.seen else (-np.inf, np.inf)

    @property
    def missing_share(self) -> float:
        return (self.seen and self.seen.missing) or 0.0

    def restored(self, values: Any) -> Array:
        """Predicted values, as dates or durations if they stand for those."""
        if self.time == "date":
            return np.asarray(pd.DatetimeIndex(to_times(values, "date")).round("s").to_numpy())
        return to_times(values, self.time)

    def as_text(self, value: Any) -> str:
        """A predicted value, as a file would hold it."""
        if self.time:
            times = pd.Series(self.restored([value]) if isinstance(value, float) else [value])
            return str(times.iloc[0]).removesuffix(" 00:00:00")
        if self.is_flag:
            return str(bool(value))
        is_rounded = self.bins and self.bins.decimals is not None
        return f"{value:.15g}" if is_rounded else f"{value:.8g}"

    def missing(self, values: "pd.Series[Any]") -> Array:
        """A column that was empty in training is ignored, whatever it holds now."""
        return np.asarray(np.isnan(as_numbers(values)) | (self.missing_share == 1))

    def unknown(self, values: "pd.Series[Any]") -> Array:
        return self.missing(values)

    def encode(self, values: "pd.Series[Any]") -> Array:
        """The first input."""
        filled = self.filled(values).clip(*self.bounds)
        with np.errstate(over="ignore"):  # a huge value is clipped afterwards
            return ((compress(filled, self.knee) - self.offset) * self.factor)[:, None]

    def filled(self, values: "pd.Series[Any]") -> Array:
        numbers = as_numbers(values)
        return np.where(np.isnan(numbers), self.fill, numbers)


class CategoryColumn(Pickled):
    """An input for each category, or one that holds its rank in (0, 1].

    Any other value falls in the pool, which ranks last. Without a pool it gives 0.
    """

    kind: Literal["category"] = "category"
    name: str
    #: An empty cell is the category "".
    categories: list[str] = Field(min_length=1)
    one_hot: bool = True
    #: The share of the training rows whose values are pooled, and not stored by name.
    pooled_share: Annotated[Finite, Field(ge=0, le=1)] = 0.0

    @property
    def level_count(self) -> int:
        """The categories and the pool."""
        return len(self.categories) + bool(self.pooled_share)

    @property
    def width(self) -> int:
        return self.level_count if self.one_hot else 1

    def ranks(self, values: "pd.Series[Any]") -> Array:
        """Each value's place among the categories, from 1. An unseen one has 0."""
        codes, texts = as_categories(values)
        places = {None: 0} | {name: rank for rank, name in enumerate(self.categories, start=1)}
        ranks = [places[name] for name in match_spellings(texts, self.categories)]
        ranked: Array = np.array(ranks, dtype=np.int64)[codes]
        return ranked

    def levels(self, values: "pd.Series[Any]") -> Array:
        """As `ranks`, but an unseen value takes the pool's place if there is one."""
        ranks = self.ranks(values)
        if self.pooled_share:
            ranks[(ranks == 0) & ~self.missing(values)] = self.level_count
        return ranks

    def restored(self, values: Array) -> Array:
        return values

    def as_text(self, value: str) -> str:
        return value

    def missing(self, values: "pd.Series[Any]") -> Array:
        codes, texts = as_categories(values)
        return np.array(list(map(is_missing_category, texts)), bool)[codes]

    def unknown(self, values: "pd.Series[Any]") -> Array:
        """The missing values, and the unseen ones that no pool takes."""
        missing = self.missing(values)
        return missing if self.pooled_share else np.asarray(missing | (self.ranks(values) == 0))

    def encode(self, values: "pd.Series[Any]") -> Array:
        ranked, count = self.levels(values)[:, None], self.level_count
        encoded: Array = ranked == np.arange(1, count + 1) if self.one_hot else ranked / count
        return encoded


Column = Annotated[NumberColumn | CategoryColumn, Field(discriminator="kind")]


def compress(values: Array, knee: float | None) -> Array:
    """sign(x)·log(1 + |x|/knee): linear near 0, logarithmic past the knee."""
    return values if knee is None else np.sign(values) * np.log1p(np.abs(values) / knee)


def expand(values: Array, knee: float | None) -> Array:
    return values if knee is None else np.sign(values) * np.expm1(np.abs(values)) * knee


def holds_quantities(values: "pd.Series[Any]") -> bool:
    """Whether its dtype is one of numbers, flags, dates or durations."""
    return bool(pd.api.types.is_numeric_dtype(values) or time_kind(values.dtype))


def as_numbers(values: "pd.Series[Any]") -> Array:
    """float64, with NaN for an empty cell, and for text such as `?` that marks one."""
    if time_kind(values.dtype):
        return from_times(values)
    if not pd.api.types.is_numeric_dtype(values):
        values = values.astype(object).mask(
            values.astype("str").str.strip().str.lower().isin(MISSING_MARKS)
        )
    try:
        numbers: Array = values.array.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise BeliefboxError(f"column {values.name!r} should hold numbers: {error}") from None
    if (huge := np.abs(numbers) > _LARGEST).any():
        raise BeliefboxError(
            f"column {values.name!r} holds {numbers[huge][0]:g}, which is too large to scale. "
            "If it marks a missing value, empty those cells"
        )
    return numbers


def as_categories(values: "pd.Series[Any]") -> tuple[Array, list[str]]:
    """A code for each row, and the text that each code stands for."""
    codes, distinct = values.array.factorize(use_na_sentinel=False)
    return codes, list(map(category_name, distinct.tolist()))


def category_name(value: Any) -> str:
    if isinstance(value, str):
        return value
    if pd.isna(value):
        return ""
    # One missing value in a column of whole numbers makes them all floats.
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def fit_categories(cells: "pd.Series[Any]", groups: Array | None, one_hot: bool) -> CategoryColumn:
    """The commonest categories that may be stored by name, and a pool for the other values.

    A value that only one or two people have, such as a remark, would give them away in a model
    file, in MLflow, and in the rows that the model draws or fills. Nor can a network learn from it.
    """
    counts = _nameable_counts(cells, groups).nlargest(MOST_CATEGORIES)
    # A file's NA and a data frame's NaN then take the same place.
    names = sorted(counts.index, key=lambda name: (name.lower() not in MISSING_MARKS, name))
    column = CategoryColumn(name=str(cells.name), categories=names or [""], one_hot=one_hot)
    others = int((column.ranks(cells) == 0).sum())
    if others < FEWEST_TO_NAME:  # so small a pool could not be learnt, and its rows are unknown
        return column
    return column.model_copy(update={"pooled_share": others / len(cells)})


def without_rare_values(
    table: pd.DataFrame, training: pd.DataFrame, groups: Array | None
) -> pd.DataFrame:
    """`table` with RARE for each value that no model of the `training` rows can know by name."""
    hidden = {}
    for name, cells in table.items():
        if holds_quantities(cells):
            continue
        known = set(map(loose_spelling, _nameable_counts(training[name], groups).index))
        codes, texts = as_categories(cells)
        is_rare = [not is_missing_category(t) and loose_spelling(t) not in known for t in texts]
        if any(is_rare):
            hidden[str(name)] = np.where(is_rare, RARE, np.array(texts, object))[codes]
    return table.assign(**hidden) if hidden else table


def _nameable_counts(cells: "pd.Series[Any]", groups: Array | None) -> "pd.Series[int]":
    """The rows of each category that may be named. `groups` has a number for each cell."""
    codes, texts = as_categories(cells)
    first: dict[str, str] = {}
    spelt = pd.Series([first.setdefault(plain_spelling(text), tidy(text)) for text in texts])
    numbers, names = spelt.factorize(sort=True)
    codes = numbers[codes]
    rows = np.bincount(codes)
    owners = rows if groups is None else pd.Series(groups).groupby(codes).nunique().to_numpy()
    # A mark of a missing value is nobody's secret.
    may_name = [
        not loose_spelling(name) or (count >= FEWEST_TO_NAME and not re.search(ADDRESS, name))
        for name, count in zip(names, owners, strict=True)
    ]
    return pd.Series(rows, names)[np.array(may_name, bool)]
