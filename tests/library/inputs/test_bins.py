import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from beliefbox.core.masking import true_outputs
from beliefbox.core.settings import Encoding
from beliefbox.inputs.column_fitting import fit_preprocessing
from beliefbox.trained.cells import layout_of

ENCODING = Encoding(scaling="standard", bins=16, ramps=4, cut_points=5)
NUMBERS = st.one_of(st.floats(-1e6, 1e6), st.integers(0, 3).map(float), st.just(np.nan))
WORDS = st.sampled_from(["a", "b", "None", "NA", "", None])


def bins_of(values):
    return fit_preprocessing(pd.DataFrame({"x": values}), ENCODING).columns[0].bins


@given(st.lists(st.tuples(NUMBERS, WORDS), min_size=1, max_size=60))
def test_every_cell_has_one_true_output_and_one_column_is_encoded_as_within_the_table(rows):
    rows = [*rows, *[(0.0, "a"), (0.0, "b")] * 3]
    rows += [(0.0, f"rare {number}") for number in range(len(rows) % 2 * 3)]
    table = pd.DataFrame(rows, columns=["x", "word"]).astype({"word": object})
    fitted = fit_preprocessing(table, ENCODING, labels=np.arange(len(table)) % 2)
    inputs, layout = fitted.transform(table), layout_of(fitted)
    missing = np.column_stack([table["x"].isna(), table["word"].fillna("").isin(["", "NA"])])
    np.testing.assert_array_equal(inputs[:, layout.indicators], missing)
    for column, places in enumerate(fitted.inputs_by_column()):
        truths = true_outputs(layout, inputs)[:, layout.output_columns == column].sum(axis=1)
        assert (truths[~missing[:, column]] == 1).all()
        assert not inputs[missing[:, column]][:, places[:-1]].any()
        np.testing.assert_array_equal(fitted.of_column(column).transform(table), inputs[:, places])


def test_a_common_value_comes_back_exactly_and_no_single_rows_value_is_stored():
    amounts = np.random.default_rng(0).lognormal(5, 1, 300)
    bins = bins_of(np.append(amounts, [0.0] * 500))
    assert 14 <= len(bins.levels) <= 18 and bins.levels[0] == (0, 0, 0, 0)
    assert not np.isin(bins.levels, amounts).any()


def test_values_follow_the_columns_distribution_and_its_rounding():
    values = np.random.default_rng(0).normal(20, 3, 4000).round(1)
    bins, random = bins_of(values), np.random.default_rng(1)
    drawn = bins.values(random.integers(len(bins.levels), size=20_000), random.random(20_000))
    np.testing.assert_array_equal(drawn, drawn.round(1))
    levels = [0.02, 0.25, 0.5, 0.75, 0.98]
    np.testing.assert_allclose(np.quantile(drawn, levels), np.quantile(values, levels), atol=0.35)


def test_a_cut_point_puts_a_step_between_the_two_values_that_part_the_classes():
    table = pd.DataFrame({"x": np.arange(200.0)})
    fitted = fit_preprocessing(table, ENCODING, labels=(table["x"] > 36).to_numpy(np.int32))
    assert np.diff(fitted.transform(table)[36:38], axis=0).max() > 0.999
