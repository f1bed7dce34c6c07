"""How unlike the training rows a row is.

Strangeness is −log density, up to a constant, under a plain model of those rows: the principal
axes of the scaled columns, and each column's rate of gaps. A fine-tuned RBM's free energy will not
do: gaps are filled with the median, which it finds the likeliest of all.
"""

import numpy as np
import pandas as pd

from beliefbox.core.data import Array, Parameters, chunks, spread_sample
from beliefbox.inputs.preprocessing import CategoryColumn, Preprocessing, as_numbers
from beliefbox.inputs.unusual import far_numbers, keeps_every_category
from beliefbox.trained.principal_axes import PrincipalAxes, enough_rows

_PREFIX = "profile."
_QUANTILES = 1000


def fit_profile(table: pd.DataFrame, preprocessing: Preprocessing) -> Parameters:
    """Tensors named `profile.…`, which hold no row of the table."""
    table = table.iloc[spread_sample(len(table), enough_rows(preprocessing.width))]
    profile = PrincipalAxes.fit(preprocessing.scaled(table)).named(_PREFIX)
    profile["profile.gap_costs"] = gap_costs(table, preprocessing)
    found = np.sort(_strangeness(profile, preprocessing, table))
    return profile | {"profile.quantiles": found[spread_sample(len(table), _QUANTILES)]}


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
    density = PrincipalAxes.among(profile, _PREFIX)
    for chunk in chunks(len(table), preprocessing.width):
        rows = table.iloc[chunk]
        found[chunk] = density.strangeness(preprocessing.scaled(rows))
        # A filled gap lies at the centre, so it is also charged what a value would add there.
        found[chunk] += gaps_in(rows, preprocessing) @ (profile["profile.gap_costs"] + 0.5)
        # Clipping hides these from the distance, and no training row has one.
        for column in preprocessing.columns:
            cells = rows[column.name]
            if isinstance(column, CategoryColumn):
                outside = (column.ranks(cells) == 0) & keeps_every_category(column)
            else:
                outside = far_numbers(column, as_numbers(cells), margin=1)
            found[chunk] += 1e9 * outside
    return found
