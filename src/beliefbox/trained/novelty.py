"""How unlike the training rows a row is.

Strangeness is −log density, up to a constant, under a plain model of those rows: probabilistic
PCA (Tipping and Bishop, 1999) of the scaled columns, and each column's rate of gaps. A fine-tuned
RBM's free energy will not do: gaps are filled with the median, which it finds the likeliest of all.
"""

import numpy as np
import pandas as pd

from beliefbox.core.data import Array, Parameters, chunks, spread_sample
from beliefbox.inputs.column_fitting import MOST_CATEGORIES
from beliefbox.inputs.preprocessing import CategoryColumn, Preprocessing
from beliefbox.inputs.strangers import far_numbers

_SAMPLE_CELLS = 2**24
_MOST_AXES = 32
_ROWS_AN_AXIS = 20
_LEAST_VARIANCE = 0.01  # of an input's, along any direction
_QUANTILES = 1000


def fit_profile(table: pd.DataFrame, preprocessing: Preprocessing) -> Parameters:
    """Tensors named `profile.…`, which hold no row of the table."""
    from sklearn.utils.extmath import randomized_svd

    table = table.iloc[spread_sample(len(table), max(1000, _SAMPLE_CELLS // preprocessing.width))]
    inputs = preprocessing.scaled(table).astype(np.float64)
    (rows, width), means, deviations = inputs.shape, inputs.mean(axis=0), inputs.std(axis=0)
    factors = 1 / np.maximum(deviations, max(deviations.mean() / 3, 1e-9))
    centred = (inputs - means) * factors
    count = max(1, min(_MOST_AXES, width - 1, rows // _ROWS_AN_AXIS))
    _, lengths, axes = randomized_svd(centred, count, random_state=0)
    variances = lengths**2 / rows
    rest = (centred.var(axis=0).sum() - variances.sum()) / max(width - count, 1)
    profile = {
        "profile.means": means,
        "profile.factors": factors,
        "profile.axes": axes,
        "profile.variances": np.maximum([*variances, rest], _LEAST_VARIANCE),
        "profile.gap_costs": gap_costs(table, preprocessing),
    }
    profile = {name: values.astype(np.float32) for name, values in profile.items()}
    found = np.sort(_strangeness(profile, preprocessing, table))
    return profile | {"profile.quantiles": found[spread_sample(rows, _QUANTILES)]}


def novelty(profile: Parameters, preprocessing: Preprocessing, table: pd.DataFrame) -> Array:
    """The share of the training rows that are less strange than each of these."""
    quantiles = profile["profile.quantiles"]
    return np.searchsorted(quantiles, _strangeness(profile, preprocessing, table)) / len(quantiles)


def gap_costs(table: pd.DataFrame, preprocessing: Preprocessing) -> Array:
    """For each column, the log of the odds against a gap, if it is the rarer case."""
    gaps = gaps_in(table, preprocessing).sum(axis=0)
    return np.asarray(np.log((len(table) - gaps + 0.5) / (gaps + 0.5)).clip(0), np.float32)


def gaps_in(table: pd.DataFrame, preprocessing: Preprocessing) -> Array:
    """(rows, columns). An empty text cell is a category, and so no gap."""
    numbers = [column.kind == "number" for column in preprocessing.columns]
    return np.asarray(table[preprocessing.names].isna().to_numpy() & numbers)


def _strangeness(profile: Parameters, preprocessing: Preprocessing, table: pd.DataFrame) -> Array:
    found = np.empty(len(table), np.float32)
    *variances, rest = profile["profile.variances"]
    for chunk in chunks(len(table), preprocessing.width):
        rows = table.iloc[chunk]
        centred = (preprocessing.scaled(rows) - profile["profile.means"]) * profile[
            "profile.factors"
        ]
        along = np.square(centred @ profile["profile.axes"].T)
        across = (np.square(centred).sum(axis=1) - along.sum(axis=1)).clip(0)
        found[chunk] = (along @ (1 / np.array(variances)) + across / rest) / 2
        # A filled gap lies at the centre, so it is also charged what a value would add there.
        found[chunk] += gaps_in(rows, preprocessing) @ (profile["profile.gap_costs"] + 0.5)
        # Clipping hides these from the distance, and no training row has one.
        for column in preprocessing.columns:
            cells = rows[column.name]
            if isinstance(column, CategoryColumn):
                outside = (column.ranks(cells) == 0) & (len(column.categories) < MOST_CATEGORIES)
            else:
                outside = far_numbers(column, cells, preprocessing.clip)
            found[chunk] += 1e9 * outside
    return found
