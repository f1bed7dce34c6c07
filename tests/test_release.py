"""What was stored with each release still opens, whole."""

import pickle
import sys
import tarfile

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from beliefbox_pipeline.workspace.params_file import read_params
from studies import FIXTURES, cli, contents, query, run, stages_run, tracked

FIRST, SECOND, THIRD = VERSIONS = [FIXTURES.with_name(f"version-{n}") for n in (1, 2, 3)]
TABLE = pd.read_csv(FIXTURES / "rows.csv").dropna(subset="status")
X, Y = TABLE[["temperature", "load", "mode"]], TABLE["status"]


def unpacked(path, folder):
    with tarfile.open(path) as archive:
        archive.extractall(folder, filter="data")
        return folder / archive.getnames()[0]


@pytest.mark.parametrize(
    ("version", "name", "optimiser"),
    [
        (FIRST, "classifier", "sgd"),
        (FIRST, "transformer", None),
        (SECOND, "classifier", None),
        (SECOND, "classifier-with-rate", "sgd"),
        (SECOND, "transformer", None),
        (THIRD, "classifier", None),
        (THIRD, "transformer", None),
    ],
)
def test_a_stored_estimator_answers_and_fits_again_as_it_did(version, name, optimiser, tmp_path):
    expected = np.load(version / "pickles.npz")[name]
    estimator = pickle.loads((version / f"{name}.pickle").read_bytes())
    estimator.save(tmp_path / "model")
    files = [tmp_path / "model", *version.glob(f"{name}.safetensors")]
    answer = "transform" if name == "transformer" else "predict_proba"
    for each in (estimator, *map(type(estimator).load, files)):
        assert getattr(each, "optimiser", None) == optimiser
        np.testing.assert_allclose(getattr(each, answer)(X), expected, atol=1e-6)
        if answer != "transform" and not optimiser:
            continue  # a new fit takes the default recipe, which has improved since
        again = clone(each).fit(X, Y)
        np.testing.assert_allclose(getattr(again, answer)(X), expected, atol=1e-3)
        for key, weights in each.model_.parameters.items():
            np.testing.assert_allclose(again.model_.parameters[key], weights, atol=1e-3)


def stored(name):
    estimator = pickle.loads((THIRD / f"{name}.pickle").read_bytes())
    return estimator, type(estimator).load(THIRD / f"{name}.safetensors")


def test_a_stored_regressor_gives_its_means_and_intervals():
    for regressor in stored("regressor"):
        answers = np.column_stack(regressor.predict(X[["temperature", "mode"]], interval=0.9))
        np.testing.assert_allclose(answers, np.load(THIRD / "pickles.npz")["regressor"], rtol=1e-5)


def test_a_classifier_that_was_pickled_after_use_does_all_that_it_did():
    used = pickle.loads((THIRD / "classifier-after-use.pickle").read_bytes())
    fresh, _ = stored("classifier")
    np.testing.assert_array_equal(used.predict_proba(X), fresh.predict_proba(X))
    as_text = X.astype("str")
    pd.testing.assert_frame_equal(used.model_.impute(as_text), fresh.model_.impute(as_text))


def test_a_stored_imputer_fills_as_it_did():
    row = np.arange(len(X))
    holes = X.assign(load=X["load"].mask(row % 3 == 0), mode=X["mode"].mask(row % 4 == 1))
    for imputer in stored("imputer"):
        filled = imputer.transform(holes).reset_index(drop=True)
        pd.testing.assert_frame_equal(filled, pd.read_csv(THIRD / "imputed.csv"), atol=0.011)


def test_a_stored_transformer_of_numbers_gives_its_features_and_draws_rows():
    numbers = X[["temperature", "load"]]
    for transformer in stored("transformer-of-numbers"):
        expected = np.load(THIRD / "pickles.npz")["transformer-of-numbers"]
        np.testing.assert_allclose(transformer.transform(numbers), expected, atol=1e-6)
        drawn = transformer.sample(50, random_state=0)
        assert (drawn >= numbers.min().to_numpy()).all() and len(np.unique(drawn)) > 10


@pytest.mark.parametrize("version", [SECOND, THIRD])
def test_the_params_of_a_release_open(version):
    assert read_params(version / "params.yaml").selected == ["faults"]


# The model brings its own copy of the library, unless the installed one is imported first.
@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("first", ["", "import beliefbox"])
def test_an_exported_mlflow_model_still_predicts(version, first, tmp_path):
    program = f"""{first}
import sys, mlflow, pandas as pd
rows = pd.read_csv(sys.argv[2])[["temperature", "load", "mode"]]
mlflow.pyfunc.load_model(sys.argv[1]).predict(rows).to_csv("found.csv", index=False)
"""
    served = unpacked(version / "served.tar.xz", tmp_path)
    run(tmp_path, sys.executable, "-c", program, served, FIXTURES / "rows.csv")
    found, expected = map(pd.read_csv, (tmp_path / "found.csv", version / "predictions.csv"))
    pd.testing.assert_frame_equal(found, expected, atol=1e-6)


@pytest.mark.parametrize("version", [SECOND, THIRD])
def test_a_workspaces_model_predicts_and_judges_novelty_as_it_did(version, tmp_path):
    model = unpacked(version / "workspace.tar.xz", tmp_path) / "models/faults.safetensors"
    cli(tmp_path, "predict", model, FIXTURES / "rows.csv", "--novelty", "-o", "found.csv")
    found, expected = map(
        pd.read_csv, (tmp_path / "found.csv", version / "workspace-predictions.csv")
    )
    pd.testing.assert_frame_equal(found[expected.columns], expected, atol=1e-6)
    assert "2-fold cross-validation over 90 rows" in cli(tmp_path, "score", model)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_finished_workspace_opens_and_runs_on_with_its_runs(version, tmp_path):
    study = unpacked(version / "workspace.tar.xz", tmp_path)
    run(study, "git", "init", "--quiet")
    runs, values = tracked(study / "mlflow.db")
    assert "FFN-DBNOPT" in run(study, "beliefbox", "report")
    assert "Run `beliefbox select faults`" in run(study, "dvc", "repro", fails=True)

    with (study / "dvc.yaml").open("a") as stages:
        stages.write("  mine:\n    cmd: echo mine\n    deps: [params.yaml]\n")
    models = contents(study, "artifacts", "models")
    run(study, "beliefbox", "select", "faults")
    run(study, "dvc", "checkout", "--force", "--allow-missing")
    assert contents(study, "artifacts", "models") == models
    assert {"report", "mine"} <= set(stages_run(run(study, "dvc", "repro")))
    later_runs, later_values = tracked(study / "mlflow.db")
    assert set(runs) <= set(later_runs) and set(values) <= set(later_values)
    assert query(study / "mlflow.db", "SELECT name FROM registered_models") == [("faults",)]
    assert "error" not in run(study, "dvc", "status")
    assert stages_run(run(study, "dvc", "repro")) == ["prepare"]
