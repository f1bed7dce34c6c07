"""What every reader returns."""

from dataclasses import dataclass

import pandas as pd

from beliefbox.core.data import Array
from beliefbox.inputs.preprocessing import TableReading

UNLABELLED = -1


@dataclass(frozen=True)
class Rows:
    #: Number columns have a numeric dtype, and all others are categories.
    table: pd.DataFrame
    #: Class names, as a categorical. A missing one marks an unlabelled row.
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
    #: The columns of a user's file that are no inputs, which may show that rows belong together.
    left_out: pd.DataFrame | None = None


@dataclass(frozen=True)
class Dataset:
    rows: Rows
    #: The publisher's or the user's own test set. Without one, stratify holds rows out.
    test: Rows | None = None
    #: How a user's file was read, and what was noticed on the way.
    reading: TableReading | None = None
    notices: tuple[str, ...] = ()
