"""Dates, durations and signed numbers mean what they say, in any form that a frame holds them."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from beliefbox import BeliefboxError, DBNClassifier, DBNImputer, DBNTransformer, compare
from beliefbox.core.settings import Encoding
from beliefbox.estimators.frames import left_out_columns, typed_inputs
from beliefbox.inputs.column_fitting import fit_preprocessing
from beliefbox.inputs.schema import Schema

MOMENTS = pd.Series(pd.date_range("2024-01-05 09:30", periods=30, freq="49h"))
DAYS = MOMENTS.dt.normalize()
SPANS = pd.Series(pd.to_timedelta([150, 1590, 5], "min"))
QUICK = {"networks": 1, "xla": False, "random_state": 0}


def read(cells):
    return typed_inputs(pd.DataFrame({"x": cells}))[0]["x"]


def shifts(start, rows=400):
    """The rule is about weekends, and `heat` is noise."""
    random = np.random.default_rng(start)
    days = pd.Timestamp(start, 1, 1) + pd.to_timedelta(random.integers(365, size=rows), "D")
    table = pd.DataFrame({"day": days, "heat": random.normal(size=rows)})
    return table, np.where(days.day_of_week >= 5, "rest", "work")


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%-m/%-d/%y", "%d.%m.%Y", "%d-%m-%y", "%d-%b-%y"),
        *("%b %-d, %Y", "%A, %d %B %Y", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S.%f+05:30"),
        *("%-m/%-d/%Y %-I:%M %p", "%d.%m.%Y %-H:%M", "%d/%m/%Y, %H:%M"),
    ],
)
def test_written_dates(form):
    expected = MOMENTS if "%M" in form else DAYS
    assert read([*MOMENTS.dt.strftime(form), "NA"]).tolist() == [*expected, pd.NaT]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (DAYS.dt.date, DAYS),
        (MOMENTS.dt.tz_localize("Asia/Tokyo"), MOMENTS),
        (SPANS.astype(str), SPANS),
        (SPANS.map(pd.Timedelta.isoformat), SPANS),
        (["2:30", "26:30", "0:05"], SPANS),
        (["2:30:00", "1 day, 2:30:00", "12:05 AM"], SPANS),
        (["$6,829", "-$5", "($1,200)", "$-7", "8-"], [6829, -5, -1200, -7, -8]),
        (["1.234,5 €", "-3 €"], [1234.5, -3]),
        (["12%", "0.5 %", "3"], [12, 0.5, 3]),
        ([Decimal("1.250"), Decimal("2E+2")], [1.25, 200]),
        (["1.2.10", "1.2.11", "1.3.10"], ["1.2.10", "1.2.11", "1.3.10"]),
        (["2018-19", "2019-20", "2011-12"], ["2018-19", "2019-20", "2011-12"]),
    ],
)
def test_other_forms(cells, expected):
    assert read(cells).tolist() == list(expected)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/01/2024", "01/02/2024"], "row 1, column 'x': '01/02/2024' may have its day or its"),
        (["13/01/2024"] * 9 + ["01/13/2024"], "row 9, .* nor one with its day first"),
        (["2024-01-31"] * 9 + ["2024-02-31"], "row 9, column 'x': '2024-02-31' is not a date"),
        (["1:02:10", "59:30"], "'59:30' may start with hours or with minutes"),
        (["$5", "$6", "€7"], "row 2, column 'x': '€7' has another sign"),
        (["1,250 €", "2,500 €"], "may be a decimal mark or part thousands"),
    ],
)
def test_what_could_be_misread_is_named(cells, message):
    with pytest.raises(BeliefboxError, match=message):
        read(cells)


def test_later_dates_take_the_order_and_the_zone_of_training():
    zoned = MOMENTS.dt.tz_localize("Asia/Tokyo")
    schema = Schema.of_table(
        *typed_inputs(pd.DataFrame({"a": DAYS.dt.strftime("%d/%m/%Y"), "b": zoned}))
    )
    later = schema.read_frame(pd.DataFrame({"a": ["01/02/2025"], "b": ["2025-01-03T20:00Z"]}))
    assert later.iloc[0].tolist() == [pd.Timestamp("2025-02-01"), pd.Timestamp("2025-01-04 05:00")]
    with pytest.raises(BeliefboxError, match="row 0, column 'a': '450' is not a date"):
        schema.read_frame(later.assign(a=450))


@pytest.mark.parametrize(
    ("step", "count", "cycles"),
    [
        ("h", 48, ("day",)),
        ("D", 30, ("week",)),
        ("7D", 60, ("year",)),
        ("MS", 24, ("year",)),
        ("YS", 9, ()),
        ("25h", 400, ("day", "week", "year")),
    ],
)
def test_a_date_has_the_cycles_that_training_covers(step, count, cycles):
    table = pd.DataFrame({"x": pd.date_range("2024-01-01", periods=count, freq=step)})
    fitted = fit_preprocessing(table, Encoding(scaling="global"))
    inputs = fitted.transform(table)
    assert fitted.columns[0].cycles == cycles and (inputs.min(), inputs.max()) == (0, 1)


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_rule_about_weekends_holds_years_later():
    fitted = DBNClassifier((32,), pretrain_epochs=2, epochs=8, **QUICK).fit(*shifts(2024))
    for year in (2025, 2040):
        table, labels = shifts(year)
        table = table.assign(day=table["day"].dt.strftime("%d/%m/%Y")).rename(columns=str.upper)
        assert fitted.score(table, labels) > 0.98
        assert fitted.unusual(table).mean() < 0.02
        assert 0.4 < fitted.novelty(table).mean() < 0.6


def test_compare_learns_weekends_and_does_not_take_them_for_dependent_rows():
    table, labels = shifts(2024, 1000)
    found = compare(table.astype({"day": str}), labels, ["logistic-regression"], cv=2)
    assert found.table["error"].iloc[0] == 0


def test_filled_and_drawn_cells_have_their_columns_types():
    table = pd.DataFrame(
        {
            "day": DAYS,
            "date": DAYS.dt.date,
            "zoned": MOMENTS.dt.tz_localize("Europe/Paris"),
            "soak": SPANS.repeat(10).to_numpy(),
            "price": [Decimal(row) / 4 for row in range(30)],
            "remark": None,
            "line": 3,
        }
    )
    imputer = DBNImputer((8,), epochs=1, updates_per_epoch=2, **QUICK).fit(table)
    gaps = table.mask(np.eye(30, 7, dtype=bool)).assign(remark="cracked", line="three")
    found = imputer.transform(gaps.rename(columns=str.upper)).rename(columns=str.lower)
    assert found.dtypes.equals(gaps.dtypes) and found.notna().all(axis=None)
    assert found.mask(gaps.isna()).equals(gaps)
    assert found.iloc[:, :5].map(type).equals(table.iloc[:, :5].map(type))

    drawn = imputer.model_.sample(50, 0, {"soak": "2:30:00"})
    assert drawn["day"].isin(pd.date_range(DAYS.min(), DAYS.max())).all()
    assert (drawn["soak"] == SPANS[0]).all()
    expected = imputer.model_.surprising_cells(drawn[["day"]].reindex(columns=table.columns))
    assert expected["expected"][expected["column"] == "day"].between(DAYS.min(), DAYS.max()).all()


def test_the_transformer_reads_dates_too():
    table = pd.DataFrame({"day": DAYS, "price": np.arange(30.0)})
    text = pd.DataFrame({"day": DAYS.astype(str), "price": table["price"].map("${:.2f}".format)})
    fitted = DBNTransformer((4,), xla=False, random_state=0).partial_fit(text).partial_fit(text)
    np.testing.assert_array_equal(fitted.transform(text), fitted.transform(table))
    with pytest.raises(BeliefboxError, match="'day' is a date"):
        fitted.sample()


def test_nothing_but_free_text_is_named():
    notes = pd.DataFrame({"note": [f"the glaze ran on pot {row}" for row in range(30)]})
    with pytest.raises(BeliefboxError, match=r"X: has nothing but free text .* column 'note'"):
        DBNClassifier().fit(notes, np.arange(30) % 2)


def test_padded_dates_are_no_identifiers():
    table = pd.DataFrame({"sold": DAYS.dt.strftime(" %Y-%m-%d "), "heat": 0.5})
    assert left_out_columns(table) == {}
    assert read(table["sold"]).tolist() == DAYS.tolist()
