"""DBNRegressor, and `compare` with a numeric target."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.utils.estimator_checks import check_estimator

from beliefbox import BeliefboxError, DBNClassifier, DBNRegressor, compare
from beliefbox.methods import METHODS
from studies import FIXTURES, houses

SMALL = {"hidden_layer_sizes": (32,), "pretrain_epochs": 1, "xla": False, "random_state": 0}
SMALL |= {"epochs": 10, "updates_per_epoch": 40, "learning_rate": 0.02, "networks": 1}
X, NEW = houses(1000, 0), houses(2000, 1)
Y, TRUTH = X.pop("price"), NEW.pop("price")


@pytest.fixture(scope="module")
def fitted():
    return DBNRegressor(**SMALL | {"networks": 2}).fit(X, Y, X_unlabeled=NEW[:50])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::beliefbox.TrainingWarning")
@pytest.mark.slow
def test_it_passes_every_check_of_scikit_learn():
    # As with scikit-learn's forests, weighing a row and repeating it draw other random numbers.
    kinds = ("dense", "sparse")
    inexact = {f"check_sample_weight_equivalence_on_{k}_data": "a random fit" for k in kinds}
    estimator = DBNRegressor(**SMALL | {"epochs": 4})
    results = check_estimator(estimator, expected_failed_checks=inexact, on_skip=None)
    assert sum(each["status"] == "passed" for each in results) > 45


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns_a_number(method):
    assert DBNRegressor(**SMALL, method=method).fit(X, Y).score(NEW, TRUTH) > 0.6


def test_a_skewed_target_is_learnt_with_intervals_that_hold_and_grow_with_it(fitted):
    assert fitted.score(NEW, TRUTH) > 0.88  # the true rule scores 0.95
    for coverage in (0.5, 0.9):
        means, (low, high) = (found := fitted.predict(NEW, interval=coverage))[0], found[1].T
        assert TRUTH.between(low, high).mean() == pytest.approx(coverage, abs=0.06)
    cheap, dear = means < np.quantile(means, 0.2), means > np.quantile(means, 0.8)
    assert (high - low)[dear].mean() > 3 * (high - low)[cheap].mean() and low.min() > 0
    with pytest.raises(BeliefboxError, match="should be a share"):
        fitted.predict(NEW, interval=90)


def test_effects_are_in_the_targets_units(fitted):
    row = pd.DataFrame({"area": [190.0], "town": ["Oak"], "noise": [0.0]})
    found = fitted.model_.explain(row).iloc[0]
    assert {found["reason_1"], found["reason_2"]} == {"area", "town"}
    hidden = fitted.model_.predict(row.assign(**{found["reason_1"]: np.nan}), check_inputs=False)
    assert found["effect_1"] == pytest.approx((fitted.predict(row) - hidden)[0], rel=1e-4)


def test_a_model_file_opens_only_as_its_own_kind(fitted, tmp_path):
    fitted.save(path := tmp_path / "model.safetensors")
    loaded = DBNRegressor.load(path)
    assert loaded.get_params() == fitted.get_params()
    np.testing.assert_array_equal(loaded.predict(NEW, 0.8)[1], fitted.predict(NEW, 0.8)[1])
    with pytest.raises(BeliefboxError, match="Load it with DBNRegressor"):
        DBNClassifier.load(path)
    with pytest.raises(BeliefboxError, match="does not predict a number"):
        DBNRegressor.load(FIXTURES / "model.safetensors")


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (X["town"], "row 0, column 'y': .* is not a number.* use DBNClassifier"),
        (Y.mask(Y.index == 7), "in row 7. Pass such rows as X_unlabeled"),
        (pd.to_timedelta(Y, "s"), "Give them as numbers"),
    ],
)
def test_a_target_that_is_no_number_is_refused(y, message):
    with pytest.raises(BeliefboxError, match=message):
        DBNRegressor(**SMALL).fit(X, y)


def test_compare_gives_the_rmse_of_cross_validation():
    numbers, y, folds = X[["area", "noise"]], Y * 1e-9, KFold(4)
    found = compare(numbers, y, {"mean": DummyRegressor(), "line": LinearRegression()}, cv=folds)
    expected = cross_val_predict(LinearRegression(), numbers, y, cv=folds)
    np.testing.assert_allclose(found.predictions["line"], expected)
    line = found.table.loc["line"]
    assert line["rmse"] == pytest.approx(root_mean_squared_error(y, expected))
    assert line["mae"] == pytest.approx(np.abs(y - expected).mean())
    assert (found.metric, found.pick, line["verdict"]) == ("rmse", "line", "better")
    assert f"{line['rmse']:.7f} ± 0.0000" in repr(found)
    assert found.plot(Figure().subplots()).get_xlabel().startswith("RMSE minus mean's")


def test_compare_takes_a_quantity_for_regression_and_names_its_baselines():
    found = compare(X[:300], Y[:300], ["linear-regression", "boosting"], cv=2)
    assert found.metric == "rmse" and found.best_.score(NEW, TRUTH) > 0.75
    assert compare(X[:300], Y[:300], ["boosting"], cv=2).metric == "rmse"
    with pytest.raises(BeliefboxError, match="'mlp' is neither a regressor"):
        compare(X, Y, ["mlp"])
    with pytest.raises(BeliefboxError, match="is a quantity"):
        compare(X, Y // 5000 * 5000, {"usual": DummyClassifier()})


@pytest.mark.slow
def test_compare_makes_regressors_of_methods():
    found = compare(X[:300], Y[:300], ["ffn", "linear-regression"], cv=2)
    assert isinstance(found.best_, DBNRegressor) and found.best_.score(NEW, TRUTH) > 0.85
