"""How unlike the training rows a row is, and which of its cells is most to blame.

A model that predicts its columns adds up the row's most surprising cells. Those show values that do
not fit each other, but not a row that is extreme in a consistent way. So every model also has a
plain density, whose anomaly score is −log density up to a constant: the principal axes of the
scaled columns, and each column's rate of missing values.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from beliefbox.core.arithmetic import log_sum_exp
from beliefbox.core.data import Array, Inputs, Parameters, chunks, spread_sample
from beliefbox.inputs.preprocessing import Preprocessing
from beliefbox.inputs.unusual import unusual_cells
from beliefbox.trained.cells import CellModel, Conditionals

_SAMPLE_CELLS = 2**24
_MOST_AXES = 32
_ROWS_AN_AXIS = 20
_LEAST_VARIANCE = 0.01  # of an input's, along any direction
USUAL = "usual."
_PREFIX = "profile."
_SURPRISES = "profile.surprises"
_QUANTILES = 1000
_CELLS_COUNTED = 4
# Beside the surprises, the density counts only where it is below that of this share of the rows.
_USUAL_SHARE = 0.99


class PrincipalAxes(NamedTuple):
    means: Array
    factors: Array
    axes: Array  # (axes, inputs)
    #: Along each axis, and last along every other direction.
    variances: Array

    @classmethod
    def fit(cls, inputs: Array) -> "PrincipalAxes":
        from sklearn.utils.extmath import randomized_svd

        inputs = inputs.astype(np.float64)
        (rows, width), means, deviations = inputs.shape, inputs.mean(axis=0), inputs.std(axis=0)
        factors = 1 / np.maximum(deviations, max(deviations.mean() / 3, 1e-9))
        centred = (inputs - means) * factors
        count = max(1, min(_MOST_AXES, width - 1, rows // _ROWS_AN_AXIS))
        _, lengths, axes = randomized_svd(centred, count, random_state=0)
        along = lengths**2 / rows
        rest = (centred.var(axis=0).sum() - along.sum()) / max(width - count, 1)
        variances = np.maximum([*along, rest], _LEAST_VARIANCE)
        return cls(*(part.astype(np.float32) for part in (means, factors, axes, variances)))

    @classmethod
    def among(cls, tensors: Parameters, prefix: str) -> "PrincipalAxes":
        return cls(*(tensors[prefix + name] for name in cls._fields))

    def named(self, prefix: str) -> Parameters:
        return {prefix + name: values for name, values in self._asdict().items()}

    @property
    def square_weights(self) -> tuple[Array, Array]:
        """`anomaly_scores` as a sum: the weights of the centred inputs' squares, and the axes'."""
        halves = 0.5 / self.variances.astype(np.float64)
        return np.full(len(self.means), halves[-1]), halves[:-1] - halves[-1]

    def anomaly_scores(self, inputs: Array) -> Array:
        """Each row's −log density, up to a constant."""
        centred, variances = (inputs - self.means) * self.factors, self.variances
        along = np.square(centred @ self.axes.T)
        across = (np.square(centred).sum(axis=1) - along.sum(axis=1)).clip(0)
        return np.asarray((along @ (1 / variances[:-1]) + across / variances[-1]) / 2)


def enough_rows(width: int) -> int:
    """How many rows of this width a fit needs to read."""
    return max(1000, _SAMPLE_CELLS // width)


class UsualClass(NamedTuple):
    """A class that is kept for the rows that its own density finds usual."""

    density: PrincipalAxes
    limit: Array  # (1,)
    #: 1 for the usual class, and 0 for each other.
    charged: Array

    @classmethod
    def fit(cls, inputs: Array, label: int, classes: int, share: float) -> "UsualClass":
        """`share` of the `inputs`, which are the class's training rows, lie within the limit."""
        density = PrincipalAxes.fit(inputs)
        limit = np.quantile(density.anomaly_scores(inputs), [share]).astype(np.float32)
        return cls(density, limit, (np.arange(classes) == label).astype(np.float32))

    @classmethod
    def among(cls, tensors: Parameters | None) -> "UsualClass | None":
        if not tensors or f"{USUAL}limit" not in tensors:
            return None
        density = PrincipalAxes.among(tensors, USUAL)
        return cls(density, tensors[f"{USUAL}limit"], tensors[f"{USUAL}charged"])

    @property
    def tensors(self) -> Parameters:
        rule = {f"{USUAL}limit": self.limit, f"{USUAL}charged": self.charged}
        return self.density.named(USUAL) | rule

    def applied(self, log_probabilities: Array, inputs: Inputs) -> Array:
        scores = log_probabilities.copy()
        for chunk in chunks(*inputs.shape):
            excess = (self.density.anomaly_scores(np.asarray(inputs[chunk])) - self.limit).clip(0)
            scores[chunk] -= excess[:, None] * self.charged
        return np.asarray(scores - log_sum_exp(scores))


def fit_profile(table: pd.DataFrame, preprocessing: Preprocessing) -> Parameters:
    """Tensors named `profile.…`, which hold no row of the table."""
    table = table.iloc[spread_sample(len(table), enough_rows(preprocessing.width))]
    profile = PrincipalAxes.fit(_without_trends(preprocessing, table)).named(_PREFIX)
    profile["profile.gap_costs"] = missing_value_costs(table, preprocessing)
    scores = np.sort(_anomaly_scores(profile, preprocessing, table))
    return profile | {"profile.quantiles": scores[spread_sample(len(table), _QUANTILES)]}


def surprise_profile(cells: CellModel, held_out: Inputs) -> Parameters:
    """From inputs that the first network never trained on, as it fits its own rows too well."""
    sample = np.asarray(held_out[spread_sample(len(held_out), _QUANTILES)])
    return {_SURPRISES: np.sort(_row_surprises(cells, sample)).astype(np.float32)}


def novelty(
    profile: Parameters, preprocessing: Preprocessing, table: pd.DataFrame, cells: CellModel | None
) -> Array:
    """The share of the training rows that are less unusual than each of these."""
    scores, quantiles = _anomaly_scores(profile, preprocessing, table), profile["profile.quantiles"]
    by_density = np.searchsorted(quantiles, scores) / len(quantiles)
    if not cells or _SURPRISES not in profile:
        return np.asarray(by_density)
    scores, surprises = (scores - np.quantile(quantiles, _USUAL_SHARE)).clip(0), profile[_SURPRISES]
    for chunk in cells.chunks(len(table)):
        scores[chunk] += _row_surprises(cells, preprocessing.transform(table.iloc[chunk]))
    # Where no column says anything of another, no cell is a surprise, and the density decides.
    below, tied = np.searchsorted(surprises, scores), np.mean(surprises == 0) * (scores == 0)
    return np.asarray(below / len(surprises) + tied * by_density)


def _row_surprises(cells: CellModel, inputs: Array) -> Array:
    """By the first network alone, since no row was held out from them all to rank a mean among."""
    surprises = _surprises(cells.first, inputs)
    return np.asarray(np.sort(surprises)[:, -_CELLS_COUNTED:].sum(axis=1))


def _surprises(cells: CellModel, inputs: Array) -> Array:
    """A date is never to blame, since later rows must have later ones."""
    return np.where(_are_dates(cells.preprocessing), 0, cells.surprises(inputs))


def surprising_cells(cells: CellModel, table: pd.DataFrame) -> pd.DataFrame:
    """Each row's most surprising `column`, its `surprise`, and the value that was `expected`."""
    fitted = cells.preprocessing
    worst, most = np.zeros(len(table), np.int64), np.zeros(len(table))
    expected = np.empty(len(table), object)
    for chunk in cells.chunks(len(table)):
        rows = table.iloc[chunk]
        inputs = fitted.transform(rows)
        surprises = np.where(_outside(fitted, rows), np.inf, _surprises(cells, inputs))
        surprises[fitted.missing(rows)] = -np.inf
        worst[chunk], most[chunk] = surprises.argmax(axis=1), surprises.max(axis=1)
        conditionals = Conditionals(cells, inputs)
        for column in np.unique(worst[chunk]):
            blamed = np.flatnonzero(worst[chunk] == column)
            values = cells.values(column, conditionals.probabilities(column, blamed))
            restored = fitted.columns[column].restored(values)
            expected[chunk][blamed] = pd.Series(restored).astype(object)
    names = np.array(fitted.names, object)[worst]
    named = pd.DataFrame({"column": names, "expected": expected, "surprise": most}, table.index)
    return named.mask(named["surprise"] == -np.inf)


def _without_trends(preprocessing: Preprocessing, rows: pd.DataFrame) -> Array:
    """The scaled columns. A row is not novel for being later than the training rows."""
    inputs = preprocessing.scaled(rows)
    inputs[:, np.compress(_are_dates(preprocessing), preprocessing.places)] = 0
    return inputs


def _are_dates(preprocessing: Preprocessing) -> list[bool]:
    return [column.kind == "number" and column.time == "date" for column in preprocessing.columns]


def _outside(preprocessing: Preprocessing, rows: pd.DataFrame) -> Array:
    """(rows, columns): unseen categories, and numbers far out of range, which clipping hides."""
    by_column = [
        unusual_cells(column, rows[column.name], but_missing=preprocessing.indicators, margin=1)
        for column in preprocessing.columns
    ]
    return np.transpose(by_column)


def missing_value_costs(table: pd.DataFrame, preprocessing: Preprocessing) -> Array:
    """For each column, the log of the odds against a missing value, if it is the rarer case."""
    missing = missing_values_in(table, preprocessing).sum(axis=0)
    return np.asarray(np.log((len(table) - missing + 0.5) / (missing + 0.5)).clip(0), np.float32)


def missing_values_in(table: pd.DataFrame, preprocessing: Preprocessing) -> Array:
    """(rows, columns). An empty text cell is a category, and so is not missing."""
    numbers = [column.kind == "number" for column in preprocessing.columns]
    return np.asarray(table[preprocessing.names].isna().to_numpy() & numbers)


def _anomaly_scores(
    profile: Parameters, preprocessing: Preprocessing, table: pd.DataFrame
) -> Array:
    scores = np.empty(len(table), np.float32)
    density = PrincipalAxes.among(profile, _PREFIX)
    # A filled value lies at the centre, so it is also charged what a real one would add.
    gap_costs = profile["profile.gap_costs"] + 0.5
    for chunk in chunks(len(table), preprocessing.width):
        rows = table.iloc[chunk]
        scores[chunk] = density.anomaly_scores(_without_trends(preprocessing, rows))
        scores[chunk] += missing_values_in(rows, preprocessing) @ gap_costs
        scores[chunk] += 1e9 * _outside(preprocessing, rows).sum(axis=1)
    return scores
