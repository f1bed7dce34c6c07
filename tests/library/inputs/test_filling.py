"""A filled cell looks like the others of its column, and reads back as the value it was given."""

from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from beliefbox.core.settings import Encoding
from beliefbox.estimators.frames import typed_inputs
from beliefbox.inputs.column_fitting import fit_preprocessing
from beliefbox.inputs.columns import as_numbers
from beliefbox.inputs.filling import filled
from beliefbox.inputs.reader import CellReader
from beliefbox.inputs.schema import Schema


def with_last_filled(cells):
    """The column, after its last cell was emptied and then filled with the value that it had."""
    table = pd.DataFrame({"x": cells.copy()})
    typed, reading = typed_inputs(table)
    fitted = fit_preprocessing(typed, Encoding()).model_copy(update={"reading": reading})
    is_category = fitted.columns[0].kind == "category"
    values = np.array([str(cells.iloc[-1])]) if is_category else as_numbers(typed["x"])[-1:]
    table.iloc[-1] = None
    Schema.of(fitted).read_frame(table, reader=(reader := CellReader(usual=reading)))
    reading = reader.reading()
    return filled(table, {"x": (np.array([len(table) - 1]), values)}, fitted, reading)["x"]


@pytest.mark.parametrize(
    "cells",
    [
        ["$6,829", "$12", "$1,234,567"],
        ["$6.25", "($3.10)", "-$2.50"],
        ["1.250,50 €", "3,25 €", "2.000,00 €"],
        ["1 250,5", "3,25", "12 000,125"],
        ["12%", "7.5%", "3.25%"],
        ["1.0", "3.0", "2.0"],
        ["0.5", "0.25", "0.00001"],
        ["31/01/2024", "02/03/2024", "04/03/2024"],
        ["01/31/24 02:30 PM", "02/03/24 09:00 AM", "04/03/24 11:15 PM"],
        ["31.01.2024 14:30", "02.03.2024 00:00", "04.03.2024 00:00"],
        ["31 Jan 2024", "02 Mar 2024", "04 Mar 2024"],
        ["January 31, 2024", "March 02, 2024", "April 04, 2024"],
        ["2024-01-31T14:30:00Z", "2024-02-01T00:00:00Z", "2024-03-04T05:06:07Z"],
        ["2024-01-31 14:30:00+01:00", "2024-07-01 00:00:00+02:00", "2024-03-04 05:06:07+01:00"],
        ["2024-01", "2024-05", "2024-03"],
        ["2:30", "11:05", "4:15"],
        ["02:30:00", "11:05:10", "04:15:07"],
        ["02:30 PM", "11:05 AM", "04:15 PM"],
        ["3 days", "10 days", "7 days"],
    ],
    ids=lambda cells: cells[-1],
)
@pytest.mark.parametrize("dtype", ["str", object, pd.ArrowDtype(pa.string())], ids=str)
def test_text_keeps_its_format(cells, dtype):
    cells = pd.Series(cells, dtype=dtype, name="x")
    pd.testing.assert_series_equal(with_last_filled(cells), cells)


MOMENTS = pd.Series(pd.to_datetime(["2024-01-31 14:30", "2024-07-01 00:00", "2024-03-04 05:06"]))


@pytest.mark.parametrize(
    "cells",
    [
        pd.Series([1, 5, 3], dtype="Int8"),
        pd.Series([1, 5, 3], dtype=object),
        pd.Series([1.5, 5, 3.25], dtype="float32"),
        pd.Series([True, False, True], dtype="boolean"),
        pd.Series(["a", "b", "c"], dtype="category"),
        MOMENTS.dt.tz_localize("Europe/Paris"),
        *(
            pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values, kind)))
            for values, kind in [
                ([2**62 + 1, 5, 3], pa.int64()),
                ([1.5, 5, 3.25], pa.float32()),
                ([True, False, True], pa.bool_()),
                ([Decimal("1.50"), Decimal("2.25"), Decimal("2.00")], pa.decimal128(5, 2)),
                ([date(2024, 1, 31), date(2024, 7, 1), date(2024, 3, 4)], pa.date32()),
                (MOMENTS, pa.timestamp("ms", "UTC")),
                (MOMENTS - MOMENTS[0], pa.duration("s")),
                (["a", "b", "c"], pa.dictionary(pa.int8(), pa.string())),
            ]
        ),
    ],
    ids=lambda cells: str(cells.dtype),
)
def test_a_column_keeps_its_dtype(cells):
    found = with_last_filled(cells)
    assert found.dtype == cells.dtype and found.tolist() == cells.tolist()
    assert list(map(type, found)) == list(map(type, cells))
