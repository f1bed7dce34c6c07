"""A table's rows with their labels, whether they came from a file or from a data frame."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from beliefbox.core.data import Array
from beliefbox.inputs.preprocessing import TableReading

UNLABELLED = -1


@dataclass(frozen=True)
class Rows:
    #: Number columns have a numeric dtype, and all others are categories.
    table: pd.DataFrame
    #: The classes, as a categorical. A missing one marks an unlabelled row.
    labels: "pd.Categorical[str]"
    #: Rows with the same number stay on one side of a split.
    groups: Array | None = None
    #: If given, the latest rows are the ones held out.
    times: Array | None = None
    #: Marks test rows of a kind that training lacks, which are also scored apart.
    unseen: Array | None = None
    #: `row`, its number in its file, and `id` if the table has such a column.
    ids: pd.DataFrame | None = None
    #: For test rows under cross-validation, the fold of each, in rising order.
    folds: Array | None = None
    #: The columns that are no inputs, which may show that rows belong together.
    left_out: pd.DataFrame | None = None
    #: How many rows each stands for.
    weights: Array | None = None
    #: How a user's file was read, so that later files are read to match.
    reading: TableReading | None = None

    @property
    def codes(self) -> Array:
        """Each row's class number, or UNLABELLED."""
        return np.asarray(self.labels.codes, np.int32)

    @property
    def others(self) -> pd.DataFrame:
        return self.table[[]] if self.left_out is None else self.left_out


@dataclass(frozen=True)
class Dataset:
    rows: Rows
    #: The publisher's or the user's own test set. Without one, rows are held out.
    test: Rows | None = None
    #: What was noticed in reading it.
    notices: tuple[str, ...] = ()
