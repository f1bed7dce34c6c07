"""Filling cells, finding wrong ones and drawing rows, on a table whose rules are known."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.estimator_checks import check_estimator

from beliefbox import BeliefboxError, DBNClassifier, DBNImputer, load_model
from studies import FIXTURES

QUICK = {"hidden_layer_sizes": (4,), "epochs": 1, "updates_per_epoch": 2, "xla": False}
SIZES = {"mouse": 1.0, "cat": 5.0, "horse": 9.0}


def animals(rows, seed):
    random = np.random.default_rng(seed)
    kind = random.choice(list(SIZES), rows)
    size = pd.Series(kind).map(SIZES) + random.normal(0, 0.5, rows)
    return pd.DataFrame(
        {
            "kind": pd.Categorical(kind),
            "size": size,
            "meals": (3 * size + random.normal(0, 1, rows)).round().astype("Int64"),
            "ridden": pd.array(kind == "horse", "boolean"),
            "home": pd.array(np.where(kind == "mouse", "hole", "house"), "str"),
            "noise": random.normal(size=rows).astype(np.float32),
        },
        index=range(rows),
    )


TRAINING, NEW = animals(600, 0), animals(400, 1).set_axis(range(1000, 1400))
HIDDEN = np.random.default_rng(2).random(NEW.shape) < 0.2


@pytest.fixture(scope="module")
def imputer():
    blank = TRAINING.mask(np.random.default_rng(3).random(TRAINING.shape) < 0.05)
    return DBNImputer((64, 64), networks=2, epochs=12, random_state=0).fit(blank)


def test_it_fills_every_cell_well_and_keeps_dtypes_the_index_and_given_cells(imputer):
    blank = NEW.mask(HIDDEN)
    before, found = blank.copy(), imputer.transform(blank)
    pd.testing.assert_frame_equal(blank, before)
    pd.testing.assert_frame_equal(found.mask(HIDDEN), blank)
    assert found.notna().all(axis=None)
    assert (found["kind"] != NEW["kind"]).sum() < 0.1 * HIDDEN[:, 0].sum()
    assert (found["size"] - NEW["size"]).abs()[HIDDEN[:, 1]].mean() < 0.6  # the median has 2.8


def test_a_lost_column_is_filled_an_unseen_category_stays_and_other_units_are_refused(imputer):
    found = imputer.transform(NEW.assign(home=np.nan, kind=["yak", *NEW["kind"][1:]]))
    assert (found["home"] == NEW["home"]).mean() > 0.98 and found["kind"].iloc[0] == "yak"
    with pytest.raises(BeliefboxError, match="'size' seems to have other units"):
        imputer.transform(NEW.assign(size=1000 * NEW["size"]))


def test_categories_that_are_not_text_come_back_as_they_were():
    table = pd.DataFrame(
        {"code": pd.Categorical([3, 7, None] * 10), "flag": [True, None, False] * 10}
    )
    table = table.assign(empty=np.nan, x=np.arange(30.0) % 7)
    found = DBNImputer(**QUICK, random_state=0).fit_transform(table)
    assert found["code"].dtype == table["code"].dtype and set(found["code"]) == {3, 7}
    assert set(map(type, found["flag"])) == {bool} and found["empty"].isna().all()


def test_drawn_fills_vary_as_much_as_the_truth_and_agree_with_each_other(imputer):
    blank = NEW.assign(size=np.nan, meals=np.nan)
    first, again, other = (imputer.model_.impute(blank, True, seed) for seed in (0, 0, 1))
    pd.testing.assert_frame_equal(first, again)
    spread = first["size"] - NEW["kind"].map(SIZES).astype(float)
    assert 0.35 < spread.std() < 0.9 and not first.equals(other)
    # Drawn apart, the two would be unrelated within a kind.
    assert np.corrcoef(spread, first["meals"] - 3 * (first["size"] - spread))[0, 1] > 0.4


def test_a_wrong_cell_is_named_with_its_expected_value_and_its_row_is_novel(imputer):
    wrong, rows = NEW.copy(), NEW.index[NEW["kind"] == "mouse"][:40]
    wrong.loc[rows, "size"] = 9.0
    found, novelty = imputer.model_.surprising_cells(wrong).loc[rows], imputer.model_.novelty(wrong)
    assert (found["column"] == "size").mean() > 0.8
    assert (found["expected"][found["column"] == "size"] < 2.5).all()
    assert roc_auc_score(wrong.index.isin(rows), novelty) > 0.97
    assert np.quantile(imputer.model_.novelty(NEW), [0.25, 0.75]) == pytest.approx(
        [0.25, 0.75], abs=0.12
    )


def test_drawn_rows_follow_the_rules_and_are_no_nearer_to_training_than_new_rows(imputer):
    drawn = imputer.model_.sample(4000, random_state=0)
    assert list(drawn) == list(NEW) and drawn.notna().all(axis=None)
    assert drawn.dtypes.map(str).tolist() == ["str", "float64", "int64", "bool", "str", "float64"]
    assert drawn["size"].between(TRAINING["size"].min(), TRAINING["size"].max()).all()
    assert ((drawn["kind"] == "horse") == drawn["ridden"]).mean() > 0.9  # chance gives 0.56
    shares, true = (each["kind"].value_counts(normalize=True) for each in (drawn, TRAINING))
    assert (shares - true).abs().max() < 0.05
    numbers = ["size", "meals", "noise"]
    index = NearestNeighbors(n_neighbors=1).fit(TRAINING[numbers])
    own, held_out = (index.kneighbors(each[numbers])[0] for each in (drawn, animals(4000, 4)))
    assert (np.quantile(own, [0.05, 0.5]) > 0.8 * np.quantile(held_out, [0.05, 0.5])).all()
    assert not drawn["size"].isin(TRAINING["size"]).mean() > 0.01


def test_a_given_value_is_kept_and_shapes_the_other_columns(imputer):
    drawn = imputer.model_.sample(200, 0, {"kind": "Horse"})
    assert set(drawn["kind"]) == {"horse"} and drawn["size"].median() == pytest.approx(9, abs=0.4)
    for given, message in (({"kind": "yak"}, "has no 'yak'"), ({"age": 1}, "no column 'age'")):
        with pytest.raises(BeliefboxError, match=message):
            imputer.model_.sample(1, given=given)


def test_a_file_and_a_pickle_hold_every_network(imputer, tmp_path):
    imputer.save(tmp_path / "model")
    for stored in (DBNImputer.load(tmp_path / "model"), pickle.loads(pickle.dumps(imputer))):
        assert len(stored.model_.networks) == 2
        pd.testing.assert_frame_equal(*(e.transform(NEW.mask(HIDDEN)) for e in (stored, imputer)))


def test_a_classifier_predicts_through_missing_values_and_fills_them():
    X, y = TRAINING.drop(columns="kind"), TRAINING["kind"]
    classifier = DBNClassifier((32, 32), networks=2, random_state=0).fit(X, y)
    blank = NEW.mask(HIDDEN).drop(columns="kind")
    assert classifier.score(blank, NEW["kind"]) > 0.97
    assert (classifier.model_.impute(blank)["size"] - NEW["size"]).abs()[HIDDEN[:, 1]].mean() < 0.8


def test_a_missing_value_that_tells_the_class_is_seen():
    X = pd.DataFrame({"a": np.random.default_rng(0).choice([0, 1, 2, np.nan], 400), "b": 0.0})
    classifier = DBNClassifier((16,), networks=1, epochs=30, xla=False, random_state=0)
    assert classifier.fit(X, X["a"].isna()).score(X, X["a"].isna()) == 1


def test_an_earlier_model_says_that_it_cannot():
    for call in (lambda m: m.sample(1), lambda m: m.impute(pd.read_csv(FIXTURES / "rows.csv"))):
        with pytest.raises(BeliefboxError, match="cannot impute or sample"):
            call(load_model(FIXTURES / "model.safetensors"))


@pytest.mark.slow
def test_it_passes_every_check_of_scikit_learn():
    check_estimator(DBNImputer(**QUICK, networks=1, random_state=0))
