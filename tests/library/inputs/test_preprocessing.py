import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from beliefbox.core.errors import BeliefboxError
from beliefbox.core.settings import Encoding
from beliefbox.inputs.column_fitting import fit_preprocessing

RANDOM = np.random.default_rng(0)
NUMBERS = pd.DataFrame(RANDOM.normal(50, 9, (80, 3)), columns=list("abc"))


def fit(table, **encoding):
    return fit_preprocessing(table, Encoding(**encoding))


@pytest.mark.parametrize(
    ("scaling", "peer"), [("minmax", MinMaxScaler), ("standard", StandardScaler)]
)
def test_scaling_agrees_with_scikit_learn(scaling, peer):
    found = fit(NUMBERS, scaling=scaling).transform(NUMBERS[["c", "a", "b"]])
    np.testing.assert_allclose(found, peer().fit_transform(NUMBERS), atol=1e-6)


def test_centred_scaling_is_min_max_about_the_mean_and_needs_gaussian_units():
    fitted, within = fit(NUMBERS, scaling="centred"), MinMaxScaler().fit_transform(NUMBERS)
    np.testing.assert_allclose(fitted.transform(NUMBERS), within - within.mean(axis=0), atol=1e-6)
    assert fitted.visible_units == "gaussian" and (fitted.transform(NUMBERS + 1e6) == 1).all()
    with pytest.raises(ValueError, match="centred scaling leaves"):
        Encoding(scaling="centred", visible_units="binary")


def test_only_the_given_rows_are_fitted_and_others_are_clipped():
    table = pd.DataFrame({"x": [2.0, 4.0, 6.0, 1000.0, -5.0, np.nan]})
    fitted = fit_preprocessing(table, Encoding(scaling="minmax"), np.arange(3))
    assert fitted.transform(table).ravel().tolist() == [0, 0.5, 1, 1, 0, 0.5]


def test_categories_gaps_and_unseen_values():
    table, later = pd.DataFrame({"t": ["b", "a", None] * 3}), pd.DataFrame({"t": ["a", "", "new"]})
    assert fit(table).transform(later).tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 0]]
    ordinal = fit(table, categories="ordinal").transform(later)
    np.testing.assert_allclose(ordinal.ravel(), [2 / 3, 1 / 3, 0])


def test_a_long_tail_is_spread_out_and_comes_back():
    table = pd.DataFrame({"bytes": RANDOM.lognormal(5, 3, 2000), "same": 7.0})
    fitted = fit(table, scaling="minmax")
    inputs = fitted.transform(table)
    assert np.median(inputs[:, 0]) > 0.2
    assert not inputs[:, 1].any()
    np.testing.assert_allclose(fitted.inverse_transform(inputs.astype(float)), table, rtol=1e-4)


def test_units_suit_the_columns():
    assert fit(NUMBERS).visible_units == "gaussian"
    assert fit(pd.DataFrame({"p": [0.1, 0.5, 1], "flag": [3, 9, 3]})).visible_units == "binary"


def test_unscaled_values_are_refused_by_binary_units_with_both_remedies():
    with pytest.raises(
        BeliefboxError, match=r"'a' holds .*scaling: minmax.*visible_units: gaussian"
    ):
        fit(NUMBERS, scaling="none", visible_units="binary").transform(NUMBERS)


@given(
    arrays(float, (12, 2), elements=st.floats(-1e100, 1e100) | st.just(np.nan)),
    st.sampled_from(["auto", "minmax", "standard", "global"]),
)
def test_any_numbers_become_inputs_that_suit_the_units(values, scaling):
    table = pd.DataFrame(values, columns=["a", "b"])
    fitted = fit(table[:8], scaling=scaling)
    low, high = (0, 1) if fitted.visible_units == "binary" else (-6, 6)
    inputs = fitted.transform(table)
    assert ((low <= inputs) & (inputs <= high)).all()


@given(st.lists(st.integers(-50, 50), min_size=3, max_size=60), st.integers(2, 8))
def test_ramps_interpolate_between_quantiles_and_are_centred(values, bins):
    table = pd.DataFrame({"text": "a", "x": values})
    fitted = fit_preprocessing(
        table, Encoding(scaling="none", visible_units="gaussian", ramps=bins)
    )
    found, ramps = fitted.transform(table)[:, 2:], fitted.ramps.each if fitted.ramps else []
    assert len(ramps) <= bins
    if 2 < len(set(values)) <= bins + 1:
        assert [each.start for each in ramps] == sorted(set(values))[:-1]
    for column, ramp in zip(found.T, ramps, strict=True):
        exact = np.interp(values, [ramp.start, ramp.start + ramp.length], [0, 1])
        np.testing.assert_allclose(column, exact - exact.mean(), atol=1e-6)
    if ramps:  # together they lose nothing of the column
        restored = found @ [each.length for each in ramps]
        np.testing.assert_allclose(restored, values - np.mean(values), atol=1e-4)
