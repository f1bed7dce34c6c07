"""A transformer draws rows like its table's, and stores none of them."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file
from scipy.spatial.distance import cdist
from sklearn.datasets import load_breast_cancer, load_digits, load_wine

from beliefbox import DBNTransformer, load_model, save_model

pytestmark = pytest.mark.filterwarnings("ignore::beliefbox.TrainingWarning")

RELEASED = Path(__file__).parents[2] / "fixtures/version-2"
WINE = load_wine().data
QUICK = {"pretrain_epochs": 1, "xla": False, "random_state": 0}


def skewed():
    random = np.random.default_rng(0)
    shared = random.normal(size=(600, 1))
    tails = np.exp(3 + 1.6 * shared + 1.2 * random.normal(size=(600, 2)))
    seldom = (random.random(600) < 0.1) * random.lognormal(3, 1, 600)
    return np.c_[tails, random.gamma(0.3, 10, 600), seldom, shared > 1, shared]


TABLES = {
    "wine": WINE,
    "breast cancer": load_breast_cancer().data,
    "digits": load_digits().data[:600],
    "skewed": skewed(),
}


def assert_alike(drawn, table):
    assert (drawn >= table.min(axis=0)).all() and (drawn <= table.max(axis=0)).all()
    varied = (table != np.median(table, axis=0)).mean(axis=0) > 0.02
    drawn, table = drawn[:, varied], table[:, varied]
    assert (np.abs(drawn.mean(axis=0) - table.mean(axis=0)) < 0.1 * table.std(axis=0)).all()
    np.testing.assert_allclose(drawn.std(axis=0), table.std(axis=0), rtol=0.15)
    found, true = (pd.DataFrame(each).corr("spearman").to_numpy() for each in (drawn, table))
    assert np.abs(found - true).mean() < 0.5 * np.abs(true - np.eye(len(true))).mean()


@pytest.mark.parametrize("name", TABLES)
def test_drawn_rows_are_like_the_table_and_are_no_copies(name):
    table = TABLES[name]
    fitted = DBNTransformer(random_state=0, xla=False).fit(table)
    drawn = fitted.sample(1000)
    assert_alike(drawn, table)
    scale = table.std(axis=0) + 1e-9
    apart = np.sort(cdist(table / scale, table / scale))[:, 1]
    nearest = cdist(drawn / scale, table / scale).min(axis=1)
    assert nearest.min() > 0 and np.median(nearest) > 0.8 * np.median(apart)

    restored = fitted.inverse_transform(np.outer([-1e4, 1e4], np.ones(256)))
    assert (restored >= table.min(axis=0)).all() and (restored <= table.max(axis=0)).all()


def test_rows_drawn_one_at_a_time_have_the_spread():
    fitted = DBNTransformer((8,), **QUICK).fit(WINE)
    drawn = np.vstack([fitted.sample() for _ in range(40)])
    assert 0.8 < np.median(drawn.std(axis=0) / WINE.std(axis=0)) < 1.2


def test_drawn_rows_follow_every_batch_of_a_sorted_stream():
    fitted = DBNTransformer(**QUICK)
    for batch in np.array_split(WINE, 3):  # about a class each
        fitted.partial_fit(batch)
    assert_alike(fitted.sample(1000), WINE)


def least_distance_of_recovery(path, table):
    """Read every stored vector as a row, or as the response to one, and find the nearest row."""
    model, tensors = load_model(path), load_file(path)
    inputs = model.preprocessing.transform(pd.DataFrame(table, columns=model.preprocessing.names))
    weights, bias = tensors["rbm.0.weights"], tensors["rbm.0.hidden_bias"]
    guesses = []
    for name, values in tensors.items():
        if name.startswith("profile.") and values.shape[-1] == len(bias):
            guesses.append((values - bias) @ np.linalg.pinv(weights))
        elif name.startswith("profile.") and values.shape[-1] == len(weights):
            guesses.append(values)
    return cdist(np.vstack(guesses), inputs).min()


OUTLIER = WINE.max(axis=0) * 3


@pytest.mark.parametrize(
    "table",
    [WINE, WINE[:5], WINE[:21], np.vstack([WINE, OUTLIER]), np.repeat(WINE[::6], 25, axis=0)],
    ids=["wine", "5 rows", "21 rows", "an outlier", "repeated rows"],
)
def test_no_row_can_be_recovered_from_the_file(table, tmp_path):
    fitted = DBNTransformer(**QUICK).fit(table)
    fitted.save(tmp_path / "model")
    assert least_distance_of_recovery(tmp_path / "model", table) > 0.5
    shares = fitted.model_.evidence.get("profile.mixture.weights", np.ones(0))
    assert (shares * len(np.unique(table, axis=0)) > 19.9).all()
    assert np.isfinite(fitted.sample(3)).all()


def test_a_small_batch_leaves_the_stored_statistics_alone():
    fitted = DBNTransformer(**QUICK).partial_fit(WINE[:100])
    before = fitted.model_.evidence
    np.testing.assert_equal(fitted.partial_fit(WINE[100:101]).model_.evidence, before)


def test_a_pickle_holds_none_of_the_first_rows_and_carries_on():
    fitted = DBNTransformer(**QUICK).partial_fit(WINE[:5])
    stored = pickle.dumps(fitted)
    assert not any(cell.tobytes() in stored for cell in WINE[:5, 0])
    assert len(fitted._early_rows) == 5
    later = pickle.loads(stored).partial_fit(WINE[5:])
    assert later.model_.preprocessing.columns[0].offset == pytest.approx(WINE[5:, 0].mean())


def test_an_earlier_release_samples_and_is_saved_without_its_rows(tmp_path):
    path = RELEASED / "transformer-of-numbers.safetensors"
    rows = pd.read_csv(RELEASED.parent / "version-1/rows.csv")[["temperature", "load"]]
    assert least_distance_of_recovery(path, rows) < 1e-4  # so the attempt is a real one
    fitted = DBNTransformer.load(path)
    np.testing.assert_allclose(fitted.sample(500).std(axis=0), rows.std(), rtol=0.25)
    fitted.save(tmp_path / "estimator")
    save_model(load_model(path), tmp_path / "model")
    for name in ("estimator", "model"):
        assert least_distance_of_recovery(tmp_path / name, rows) > 0.01
    assert np.isfinite(fitted.partial_fit(rows).sample(3)).all()

    stored = (RELEASED / "transformer.pickle").read_bytes()
    assert b"chain_starts" in stored and b"chain_starts" not in pickle.dumps(pickle.loads(stored))
