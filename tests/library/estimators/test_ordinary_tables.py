"""Tables that people really have, each with the answer that it should get."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad

from beliefbox import BeliefboxError, DBNClassifier, DBNImputer, DBNRegressor, DBNTransformer
from beliefbox.core.data import in_proportion
from beliefbox.core.decision import Target
from beliefbox.inputs.column_fitting import without_outliers
from beliefbox.inputs.spelling import usual_spellings
from beliefbox.inputs.splitting import has_few_patterns

RANDOM = np.random.default_rng(0)
X, NEW = (pd.DataFrame(RANDOM.normal(size=(400, 2)), columns=["x", "z"]) for _ in range(2))
NOISE = RANDOM.normal(size=400)
SMALL = {"networks": 1, "epochs": 3, "xla": False, "random_state": 0}


def test_one_wild_target_is_named_and_moves_no_other_prediction():
    y = 50 + 3 * X["x"] + NOISE
    y[7] = 9999
    with pytest.warns(UserWarning, match=r"row 7 \(9999\)"):
        regressor = DBNRegressor(random_state=0).fit(X, y)
    means, ends = regressor.predict(NEW, interval=0.9)
    assert np.sqrt(np.mean((means - 50 - 3 * NEW["x"]) ** 2)) < 0.7
    assert ((ends[:, 0] < means) & (means < ends[:, 1])).all()


def test_a_wild_target_of_weight_zero_gets_no_notice(recwarn):
    y = np.r_[9999, 50 + NOISE[1:]]
    DBNRegressor((4,), pretrain_epochs=1, **SMALL).fit(X, y, sample_weight=y < 100)
    assert not [warning for warning in recwarn if "9999" in str(warning.message)]


@pytest.mark.parametrize("wild", [[-999], [1e12], [9999, 9999, -9999]])
@pytest.mark.parametrize("values", [50 + NOISE, 50 * np.exp(0.8 * NOISE)])
def test_outliers_move_to_the_nearest_other_value(values, wild):
    expected = np.clip([*values, *wild], values.min(), values.max())
    np.testing.assert_array_equal(without_outliers(np.array([*values, *wild])), expected)


@given(st.integers(0, 1000))
def test_a_long_tail_or_a_rare_event_is_no_outlier(seed):
    random = np.random.default_rng(seed)
    claims = (random.random(400) < 0.005) * random.gamma(2, 500, 400)
    for values in (np.exp(3 * random.normal(size=400)), random.poisson(0.3, 400) + 0.0, claims):
        np.testing.assert_array_equal(without_outliers(values), values)


def test_small_targets_of_a_long_tail_are_predicted_as_small():
    regressor = DBNRegressor(random_state=0).fit(X, np.exp(3 * X["x"] + 0.2 * NOISE))
    ratios = regressor.predict(NEW) / np.exp(3 * NEW["x"])
    for _, band in ratios.groupby(pd.qcut(NEW["x"], 5)):
        assert 1 / 1.4 < band.median() < 1.4


@given(st.floats(-50, 50), st.floats(-50, 50))
def test_the_deviance_on_a_log_scale_is_its_integral(mean, value):
    target = Target(edges=[-60, 0, 60], low=-60, high=60, knee=2)
    expected = quad(lambda t: (value - t) / (2 + abs(t)) ** 2, mean, value, points=[0])[0]
    found = target.deviances(np.array([mean]), np.array([value]))
    assert found[0] == pytest.approx(expected, abs=1e-6)


def test_sample_weights_give_the_weighted_mean():
    is_heavy = np.arange(400) % 2 == 0
    y, weights = np.where(is_heavy, 20, 40) + NOISE, np.where(is_heavy, 9, 1)
    means, ends = DBNRegressor(random_state=0).fit(X, y, sample_weight=weights).predict(NEW, 0.7)
    assert means.mean() == pytest.approx(22, abs=1)
    assert np.median(ends[:, 1]) < 30


@given(st.lists(st.floats(0.01, 100), min_size=1, max_size=50))
def test_rows_in_proportion_come_as_often_as_their_weights_say(weights):
    counts = np.bincount(in_proportion(np.array(weights)), minlength=len(weights))
    assert np.abs(counts - np.array(weights) / np.mean(weights)).max() <= 1


def test_a_target_too_large_to_scale_is_refused_for_that():
    with pytest.raises(BeliefboxError, match=r"'y' holds .*e\+200, which is too large"):
        DBNRegressor().fit(X, (5 + NOISE) * 1e200)


def towns(count, rows):
    town = RANDOM.integers(count, size=rows)
    names = ["".join(chr(97 + int(digit)) for digit in f"{number:03}") for number in town]
    return pd.DataFrame({"town": names, "region": np.array(list("NESWC"))[town % 5]}), town


def test_a_town_gives_its_region():
    table, _ = towns(40, 800)
    imputer = DBNImputer(networks=1, random_state=0).fit(table)
    assert (imputer.transform(table.assign(region=None)) != table).any(axis=1).mean() < 0.03
    drawn = imputer.model_.sample(1000, random_state=0)
    assert len(drawn.merge(table.drop_duplicates())) > 970


def test_rows_that_a_category_fixes_are_observations_and_a_copied_table_is_not():
    table, town = towns(300, 1500)
    assert has_few_patterns(table) and has_few_patterns(table.assign(people=1000 + 37 * town))
    assert not has_few_patterns(pd.concat([X] * 6))
    assert not has_few_patterns(pd.concat([X.assign(make=[f"m{n}" for n in range(400)])] * 6))


def test_drawn_and_filled_dates_keep_their_order():
    steps = RANDOM.integers([0, 1, 0], [1000, 15, 400], (400, 3)).cumsum(axis=1)
    table = pd.DataFrame(np.datetime64("2021-01-01") + steps, columns=["start", "end", "paid"])
    model = DBNImputer((8,), **SMALL).fit(table).model_
    later = table + pd.Timedelta(days=3000)
    later["paid"] += pd.Timedelta(days=900)  # further from the start than any in training
    holes = pd.concat([table, later]).mask(RANDOM.random((800, 3)) < 0.5)
    drawn = model.sample(500, random_state=0)
    assert (drawn["end"] - drawn["start"]).dt.days.between(1, 14).all()
    assert (drawn["end"] - drawn["start"]).nunique() > 10
    for rows in (drawn, model.impute(holes), model.impute(holes, draw=True, random_state=0)):
        assert ((rows["start"] <= rows["end"]) & (rows["end"] <= rows["paid"])).all()


@pytest.mark.parametrize(
    ("labels", "respelt"),
    [
        ("yes yes Yes no No No", {"Yes": "yes", "no": "No"}),
        ("y y Y n N N", {"Y": "y", "n": "N"}),
        ("a A b B c C d D e E", {}),
        ("AA Aa aa", {}),
        ("on ON", {}),
        ("1.1 1.10 007 7", {}),
    ],
)
def test_letter_case_parts_classes_only_where_it_plainly_does(labels, respelt):
    assert usual_spellings(pd.Series(labels.split()).value_counts().to_dict()) == respelt


def test_a_classifier_joins_spellings_unless_they_are_declared():
    y = pd.Series(np.where(X["x"] > 0, "yes", "no")).mask(NOISE > 0.5, lambda y: y.str.title())
    with pytest.warns(UserWarning, match="'Yes' as 'yes'"):
        classifier = DBNClassifier(random_state=0, networks=1).fit(X, y)
    assert classifier.classes_.tolist() == ["no", "yes"] and classifier.score(X, y) > 0.95
    assert len(DBNClassifier((4,), **SMALL).fit(X, y.astype("category")).classes_) == 4


def test_a_wide_model_sees_a_missing_value():
    wide, y = RANDOM.normal(size=(600, 201)), RANDOM.integers(2, size=600)
    wide[y == 1, 3] = np.nan
    classifier = DBNClassifier((32,), calibrate=False, random_state=0).fit(wide[:400], y[:400])
    assert classifier.score(wide[400:], y[400:]) > 0.95


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_a_fit_in_a_forked_child_is_refused_and_does_not_hang():
    program = """
import multiprocessing
from beliefbox import DBNTransformer
def fit():
    DBNTransformer((2,), pretrain_epochs=1).fit([[0.0, 1.0], [1.0, 0.0]])
fit()
multiprocessing.get_context("fork").Pool(1).apply(fit)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=300)
    assert b"BeliefboxError: this process was forked" in done.stderr and b"`spawn`" in done.stderr


@pytest.mark.parametrize("method", ["dbn-ffn", "ffn"])
def test_a_classifier_keeps_the_pretrained_network_to_fill_cells(method, tmp_path):
    table = X.assign(twice=2 * X["x"])
    DBNClassifier(method=method, networks=2, random_state=0).fit(table, NOISE > 0).save(
        tmp_path / "m"
    )
    model = DBNClassifier.load(tmp_path / "m").model_
    assert "columns.bias" not in model.parameters and "head.bias" not in model.pretrained
    filled = model.impute(NEW.assign(twice=np.nan))
    assert (filled["twice"] - 2 * NEW["x"]).abs().mean() < 0.3


@pytest.mark.parametrize("kind", [DBNClassifier, DBNRegressor, DBNImputer, DBNTransformer])
def test_the_number_of_jobs_changes_no_result(kind):
    y, tall = (X["x"] > 0).astype(int), pd.concat([NEW] * 100)
    more = {"pretrain_epochs": 1} if kind is DBNTransformer else {"epochs": 2}
    answers = []
    for n_jobs in (None, 3):
        fitted = kind(n_jobs=n_jobs, xla=False, random_state=0, **more).fit(X, y)
        answer = getattr(fitted, "predict_proba", getattr(fitted, "predict", None))
        answers.append(answer(NEW) if answer else fitted.transform(tall.mask(tall > 1.5)))
    np.testing.assert_array_equal(*answers)
