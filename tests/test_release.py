"""What was stored with the first release, or written against it, still works."""

import pickle
import shutil
import sys
import tarfile

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from studies import FIXTURES, query, run, stages_run, tracked


def unpacked(name, folder):
    with tarfile.open(FIXTURES / name) as archive:
        archive.extractall(folder, filter="data")
        return folder / archive.getnames()[0]


@pytest.mark.parametrize(
    ("name", "answer"), [("classifier", "predict_proba"), ("transformer", "transform")]
)
def test_a_pickled_estimator_answers_and_fits_again_as_it_did(name, answer, tmp_path):
    table = pd.read_csv(FIXTURES / "rows.csv").dropna(subset="status")
    X, y = table[["temperature", "load", "mode"]], table["status"]
    expected = np.load(FIXTURES / "pickles.npz")[name]
    estimator = pickle.loads((FIXTURES / f"{name}.pickle").read_bytes())
    estimator.save(tmp_path / "model")
    for each in (estimator, type(estimator).load(tmp_path / "model")):
        np.testing.assert_allclose(getattr(each, answer)(X), expected, atol=1e-6)
        np.testing.assert_allclose(getattr(clone(each).fit(X, y), answer)(X), expected, atol=1e-3)


def test_a_program_that_uses_every_public_name_gets_the_same_results(tmp_path):
    shutil.copy(FIXTURES / "rows.csv", tmp_path)
    run(tmp_path, sys.executable, FIXTURES / "program.py")
    found, expected = np.load(tmp_path / "found.npz"), np.load(FIXTURES / "program.npz")
    assert found.files == expected.files
    for name in expected.files:
        np.testing.assert_allclose(found[name], expected[name], 1e-3, 1e-3, err_msg=name)


# The model brings its own copy of the library, unless the installed one is imported first.
@pytest.mark.parametrize("first", ["", "import beliefbox"])
def test_an_exported_mlflow_model_still_predicts(first, tmp_path):
    program = f"""{first}
import sys, mlflow, pandas as pd
rows = pd.read_csv(sys.argv[2])[["temperature", "load", "mode"]]
mlflow.pyfunc.load_model(sys.argv[1]).predict(rows).to_csv("found.csv", index=False)
"""
    served = unpacked("served.tar.xz", tmp_path)
    run(tmp_path, sys.executable, "-c", program, served, FIXTURES / "rows.csv")
    found, expected = map(pd.read_csv, (tmp_path / "found.csv", FIXTURES / "predictions.csv"))
    pd.testing.assert_frame_equal(found, expected, atol=1e-6)


def test_a_finished_workspace_opens_and_runs_on_with_its_runs(tmp_path):
    study = unpacked("workspace.tar.xz", tmp_path)
    run(study, "git", "init", "--quiet")
    runs, values = tracked(study / "mlflow.db")
    assert "FFN-DBNOPT" in run(study, "beliefbox", "report")
    assert stages_run(run(study, "dvc", "repro"))[-1] == "report"
    later_runs, later_values = tracked(study / "mlflow.db")
    baselines = ("logistic-regression", "random-forest", "majority-class")  # none had runs then
    added = {(f"{name} seed {seed}", "FINISHED") for name in baselines for seed in (0, 1)}
    assert set(runs) | added == set(later_runs) and set(values) <= set(later_values)
    assert query(study / "mlflow.db", "SELECT name FROM registered_models") == [("faults",)]

    run(study, "beliefbox", "select", "faults")
    assert "error" not in run(study, "dvc", "status")
    run(study, "dvc", "repro")
    assert stages_run(run(study, "dvc", "repro")) == ["prepare"]
