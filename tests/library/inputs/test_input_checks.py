"""A batch with a lost or rescaled column is refused. Drift and extreme rows are only marked."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_wine

from beliefbox import BeliefboxError, DBNClassifier, DBNTransformer, load_model
from beliefbox.core.settings import Encoding
from beliefbox.inputs.column_fitting import fit_preprocessing
from beliefbox.inputs.spelling import why_quantity
from beliefbox.inputs.unusual import BatchCheck, unusual_rows
from studies import FIXTURES, visits

QUICK = {"epochs": 5, "pretrain_epochs": 1, "xla": False, "random_state": 0}


def columns(seed, rows=500):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "centred": random.normal(size=rows),
            "celsius": random.normal(37, 0.6, rows),
            "amount": random.lognormal(3, 1.5, rows),
            "count": random.poisson(4, rows),
            "sparse": random.exponential(size=rows) * (random.random(rows) < 0.5),
            "patchy": np.where(random.random(rows) < 0.4, np.nan, random.random(rows)),
            "word": random.choice(["a", "b"], rows),
        }
    )


FITTED, NEW = fit_preprocessing(columns(0), Encoding()), columns(1)
NUMBERS = ["centred", "celsius", "amount", "count", "sparse"]


def faults(table, fitted=FITTED):
    return list(BatchCheck(fitted).add(table).faults())


@pytest.mark.parametrize("name", NUMBERS)
@pytest.mark.parametrize("factor", [1000, 0.001, np.nan])
def test_a_column_in_other_units_or_without_values_is_named(name, factor):
    assert faults(NEW.assign(**{name: NEW[name] * factor})) == [name]


def test_other_plain_changes_are_named_too():
    assert faults(NEW.assign(celsius=NEW["celsius"] * 1.8 + 32)) == ["celsius"]
    assert faults(NEW.assign(celsius=0, word=None)) == ["celsius", "word"]
    assert faults(NEW.assign(patchy=np.nan, word="unseen")) == []


def test_drift_and_extreme_rows_pass_and_are_marked():
    drifted = NEW.assign(centred=NEW["centred"] + 8, amount=NEW["amount"] * 3)
    assert faults(drifted) == [] and unusual_rows(FITTED, drifted).mean() > 0.95
    attacked = NEW.copy()
    attacked.loc[:49, NUMBERS] *= 10**6
    marked = unusual_rows(FITTED, attacked)
    assert faults(attacked) == faults(attacked[:1]) == []
    assert marked[:50].all() and marked[50:].mean() < 0.02


@given(st.integers(0, 2**32 - 1), st.integers(10, 300), st.sampled_from([*NUMBERS, "patchy"]))
def test_no_stretch_of_like_rows_is_refused_even_if_sorted(seed, rows, key):
    table = columns(seed).sort_values(key)
    assert faults(table[:rows].sample(frac=1, random_state=0).iloc[:, ::-1]) in ([], [key])
    assert faults(columns(seed, rows)) == []


@given(st.lists(st.floats(-1e9, 1e9) | st.sampled_from([0.0, 1.0, np.nan]), min_size=10))
def test_a_model_never_refuses_its_own_training_rows(values):
    table = pd.DataFrame({"x": values})
    assert faults(table, fit_preprocessing(table, Encoding())) == []


def test_a_batch_in_pieces_is_judged_as_a_whole():
    check, blank = BatchCheck(FITTED), NEW.assign(amount=np.nan)
    for piece in [blank] * 20 + [NEW] * 5:
        check.add(piece)
    assert check.faults() == {}


def test_the_estimators_refuse_wine_in_other_units_until_told_to_go_on():
    X, y = load_wine(return_X_y=True, as_frame=True)
    classifier = DBNClassifier((8,), **QUICK).fit(X, y)
    transformer = DBNTransformer((4,), pretrain_epochs=1, xla=False).fit(X)
    for estimator, answer in ((classifier, "predict"), (transformer, "transform")):
        with pytest.raises(BeliefboxError, match=r"'alcohol' seems.* 12 more .*check_inputs=False"):
            getattr(estimator, answer)(X * 1000)
        assert len(getattr(estimator.set_params(check_inputs=False), answer)(X * 1000)) == len(X)
    assert classifier.unusual(X * 1000).all() and not classifier.unusual(X).any()


@pytest.mark.parametrize("version", ["version-1", "version-2"])
def test_stored_models_are_as_strict(version):
    model = load_model(FIXTURES.with_name(version) / "model.safetensors")
    table = pd.read_csv(FIXTURES / "rows.csv")
    for factor in (1000, 0.001, np.nan):
        changed = table.assign(temperature=table["temperature"] * factor)
        with pytest.raises(BeliefboxError, match="column 'temperature'"):
            model.predict(changed)
    assert model.unusual(table.assign(temperature=1e4)).all()


@pytest.mark.parametrize(
    ("labels", "is_quantity"),
    [
        (np.random.default_rng(0).integers(900, 5000, 3000), True),
        (np.random.default_rng(0).normal(45, 10, 500).round(), True),
        (np.repeat(np.arange(30) / 4, 20), True),
        (np.repeat(np.arange(100), 5), False),
        (np.repeat(np.arange(100, 4000, 97), 10), False),
        (np.random.default_rng(0).zipf(2, 2000).clip(max=25), False),
    ],
)
def test_a_quantity_is_told_from_numbered_classes(labels, is_quantity):
    assert bool(why_quantity(*np.unique(labels, return_counts=True))) == is_quantity


def test_the_classifier_refuses_a_price():
    prices = np.random.default_rng(0).integers(900, 1200, 500)
    with pytest.raises(BeliefboxError, match="is a quantity"):
        DBNClassifier().fit(NEW, prices)


@pytest.mark.parametrize("kind", [DBNClassifier, DBNTransformer])
def test_an_estimator_stores_no_address_and_no_id(kind, tmp_path):
    table = visits()
    y = table.pop("dx")
    table = table.assign(
        email=table["email"].astype("category"), ref="R" + table["email"].str[6:8] + "001"
    )
    with pytest.warns(UserWarning, match="is left out"):
        fitted = kind((4,), pretrain_epochs=1, xla=False, random_state=0).fit(table, y)
    fitted.save(tmp_path / "model")
    assert not [
        word for word in (b"person", b"R12001") if word in (tmp_path / "model").read_bytes()
    ]
    loaded, answer = (
        kind.load(tmp_path / "model"),
        "predict" if kind is DBNClassifier else "transform",
    )
    np.testing.assert_array_equal(getattr(loaded, answer)(table), getattr(fitted, answer)(table))
    assert ("patient_id" in fitted.model_.preprocessing.names) == (kind is DBNTransformer)
