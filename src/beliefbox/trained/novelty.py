"""How unlike the training rows a row is.

The anomaly score is −log density, up to a constant, under a plain model of those rows: the
principal axes of the scaled columns, and each column's rate of missing values. A fine-tuned RBM's
free energy will not do, since it finds a missing value, which becomes the median, likeliest of all.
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
    profile["profile.gap_costs"] = missing_value_costs(table, preprocessing)
    found = np.sort(_anomaly_scores(profile, preprocessing, table))
    return profile | {"profile.quantiles": found[spread_sample(len(table), _QUANTILES)]}


def novelty(profile: Parameters, preprocessing: Preprocessing, table: pd.DataFrame) -> Array:
    """The share of the training rows that are less unusual than each of these."""
    quantiles = profile["profile.quantiles"]
    return np.searchsorted(quantiles, _anomaly_scores(profile, preprocessing, table)) / len(
        quantiles
    )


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
    found = np.empty(len(table), np.float32)
    density = PrincipalAxes.among(profile, _PREFIX)
    for chunk in chunks(len(table), preprocessing.width):
        rows = table.iloc[chunk]
        found[chunk] = density.anomaly_scores(preprocessing.scaled(rows))
        # A filled value lies at the centre, so it is also charged what a real one would add.
        found[chunk] += missing_values_in(rows, preprocessing) @ (
            profile["profile.gap_costs"] + 0.5
        )
        # Clipping hides these from the distance, and no training row has one.
        for column in preprocessing.columns:
            cells = rows[column.name]
            if isinstance(column, CategoryColumn):
                outside = (column.ranks(cells) == 0) & keeps_every_category(column)
            else:
                outside = far_numbers(column, as_numbers(cells), margin=1)
            found[chunk] += 1e9 * outside
    return found
