"""Whatever holds a table, an estimator gives what it gives for a pandas frame or a dense array."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from beliefbox import BeliefboxError, DBNClassifier, DBNImputer, DBNTransformer, compare

pytestmark = pytest.mark.filterwarnings("ignore::beliefbox.TrainingWarning")

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {"heat": RANDOM.integers(30, 70, 80), "shelf": RANDOM.choice(["low", "top"], 80)}
)
Y = np.where(FRAME["heat"] > 50, "keep", "scrap")
FRAME = FRAME.mask(RANDOM.random(FRAME.shape) < 0.05)
POLARS = pl.from_pandas(FRAME).cast({"heat": pl.Int32, "shelf": pl.Categorical})
OBJECTS = FRAME.astype(object).where(FRAME.notna(), None).to_numpy()
SMALL = {"hidden_layer_sizes": (8,), "xla": False, "random_state": 0}


def classifier(**more):
    quick = {"pretrain_epochs": 1, "epochs": 3, "networks": 1}
    return DBNClassifier(**SMALL | quick | more)


@pytest.fixture(scope="module")
def expected():
    return classifier().fit(FRAME, Y).predict_proba(FRAME)


@pytest.mark.parametrize("X", [POLARS, OBJECTS, OBJECTS.tolist()], ids=["polars", "array", "list"])
def test_a_mixed_table_in_any_container(X, expected):
    fitted = classifier().fit(X, pl.Series(Y))
    np.testing.assert_array_equal(fitted.predict_proba(X), expected)
    np.testing.assert_allclose(np.exp(fitted.predict_log_proba(X[3:4])), expected[3:4], 1e-5)
    assert hasattr(fitted, "feature_names_in_") == (X is POLARS)


def test_an_object_array_s_addresses_stay_out_of_the_model(tmp_path):
    X = np.column_stack([[f"p{row}@example.org" for row in range(80)], OBJECTS])
    with pytest.warns(UserWarning, match="'column_1' is left out"):
        fitted = DBNTransformer(**SMALL, pretrain_epochs=1).fit(X)
    fitted.save(path := tmp_path / "stack.safetensors")
    assert b"example.org" not in path.read_bytes()
    np.testing.assert_array_equal(DBNTransformer.load(path).transform(X), fitted.transform(X))


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_the_imputer_gives_back_the_container():
    imputer = DBNImputer(**SMALL, networks=1, epochs=1, updates_per_epoch=5).fit(POLARS)
    filled, same = imputer.transform(POLARS), imputer.transform(FRAME).to_numpy().tolist()
    assert filled.schema == POLARS.schema and not filled.null_count().to_numpy().any()
    assert list(map(list, filled.rows())) == imputer.transform(OBJECTS).tolist() == same


@pytest.mark.parametrize("encoder", [OneHotEncoder(), TfidfVectorizer()])
def test_a_sparse_matrix_is_its_dense_array(encoder):
    words = RANDOM.choice([f"word{number}" for number in range(30)], (80, 3))
    X = encoder.fit_transform(words if "One" in repr(encoder) else list(map(" ".join, words)))
    found, dense = (
        classifier().fit(each[:60], Y[:60], X_unlabeled=each[60:]).predict_proba(each)
        for each in (X, X.toarray())
    )
    np.testing.assert_array_equal(found, dense)


def test_a_huge_sparse_matrix_is_refused_before_it_is_made_dense():
    with pytest.raises(BeliefboxError, match=r"X, made dense, needs about"):
        classifier().fit(sparse.eye_array(5_000_000, 10_000), np.zeros(5_000_000))


def test_compare_takes_them_too():
    entries = ["logistic-regression"]
    usual = compare(FRAME, Y, entries, cv=2).predictions
    for X in (POLARS, OBJECTS):
        result = compare(X, Y, entries, cv=2)
        pd.testing.assert_frame_equal(result.predictions, usual)
        assert result.best_.score(X, Y) > 0.9
    own = {"own": make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression())}
    assert len(compare(POLARS, Y, own, cv=2).predictions) == 80


def test_compare_keeps_identical_sparse_rows_in_one_fold():
    X, y = sparse.vstack([sparse.eye_array(40)] * 2), np.tile(Y[:40], 2)
    entries = {"own": LogisticRegression(C=1e4), "named": "logistic-regression"}
    assert (compare(X, y, entries, cv=2).table["error"] > 0.3).all()


def test_verbose_shows_a_bar_and_changes_nothing(capsys, expected):
    classifier().fit(FRAME, Y)
    assert "Training" not in capsys.readouterr().err
    fitted = classifier(verbose=1).fit(FRAME, Y)
    assert "Training: 100%" in capsys.readouterr().err
    np.testing.assert_array_equal(fitted.predict_proba(FRAME), expected)
    DBNTransformer(**SMALL, pretrain_epochs=25, verbose=True).fit(FRAME)
    assert "25/25" in capsys.readouterr().err
