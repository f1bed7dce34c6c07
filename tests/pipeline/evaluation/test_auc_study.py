"""A skewed table that is selected and compared by AUC, from `add` to `score`."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.metrics import average_precision_score, roc_auc_score

from beliefbox import load_model
from beliefbox.study.entries import Repeat
from beliefbox_pipeline.stored.results import read_results
from beliefbox_pipeline.workspace.paths import Workspace
from studies import cli, commit_all, run, set_value

MODEL = "models/faults.safetensors"


def faults(folder):
    rows, labels = make_classification(1500, 6, weights=[0.9], class_sep=0.8, random_state=1)
    table = pd.DataFrame(rows, columns=list("abcdef")).assign(state=np.where(labels, "bad", "good"))
    cli(folder, "init", ".")
    table[:1000].to_csv(folder / "faults.csv", index=False)
    table[1000:].to_csv(folder / "new.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = faults(tmp_path_factory.mktemp("auc"))
    cli(folder, "add", "faults.csv", "--label", "state", "--methods", "ffn", "--metric", "roc_auc")
    small = {"layers": [16], "networks": 1, "data.folds": 2, "xla": False, "baselines": True}
    for key, value in (small | {"shared.epochs": 4}).items():
        set_value(folder, key, value, "faults")
    commit_all(folder)
    (folder / "repro.log").write_text(run(folder, "dvc", "repro"))
    return folder


def test_a_higher_auc_is_better_from_the_progress_lines_to_the_report(study):
    log, metrics = (study / "repro.log").read_text(), study / "results/faults/metrics.json"
    assert "trained, validation AUC 0." in log and "positive is better" in log
    assert "no better than" not in log
    majority = json.loads(metrics.read_text())["baselines"]["majority-class"]
    assert (
        majority["against"]["ffn"]["value"] < 0 and majority["against"]["ffn"]["verdict"] == "worse"
    )
    table = pd.read_csv(study / "report/faults/methods.csv", index_col="method")
    assert (
        table.loc["ffn", "test_roc_auc"] > 0.75 and table.loc["ffn", "test_average_precision"] > 0.3
    )


def test_each_fold_has_its_own_scores_and_confusions(study):
    results = read_results(Workspace(study), "faults")
    folds = pd.read_parquet(study / "data/splits/faults/test/labels.parquet")["fold"]
    for fold, rows in results.predictions.groupby(folds):
        wrong, repeat = rows["label"] != rows["ffn/seed-0"], Repeat(0, fold)
        assert results.scores_of("ffn", repeat)["test_error"] == pytest.approx(wrong.mean())
        expected = pd.crosstab(rows["label"], rows["ffn/seed-0"], dropna=False)
        assert (
            results.confusion_of("ffn", repeat).to_numpy().tolist() == expected.to_numpy().tolist()
        )
    assert not (study / "report/faults/filters.svg").exists()


def test_a_forest_gets_the_class_weights_and_the_calibration_of_the_dbn(study):
    predictions = pd.read_parquet(study / "results/faults/details/predictions.parquet")
    # Cut at a half, a forest names the rare class less often than it occurs.
    assert (predictions["random-forest/seed-0"] == "bad").mean() > 1.3 * (
        predictions["label"] == "bad"
    ).mean()


def test_score_gives_scikit_learns_auc_and_compares_by_it(study):
    rows, model = pd.read_csv(study / "new.csv"), load_model(study / MODEL)
    truth, stated = rows["state"] == "bad", model.predict_proba(rows)[:, model.classes.index("bad")]
    other = "artifacts/faults/ffn/seed-0-fold-1.safetensors"
    output = cli(study, "score", MODEL, "new.csv", "--against", other)
    auc, precision = roc_auc_score(truth, stated), average_precision_score(truth, stated)
    assert f"AUC {auc:.4f}, average precision {precision:.4f} for class 'bad'" in output
    assert f"AUC {auc:.4f} against" in output and "by AUC" in output


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--label", "state", "--metric", "accuracy"), "should be error, balanced_error"),
        (("--target", "a", "--metric", "roc_auc"), "should be rmse"),
        (("--metric", "error"), "needs a --label"),
    ],
)
def test_a_metric_that_does_not_fit_is_refused(tmp_path, words, message):
    assert message in cli(faults(tmp_path), "add", "faults.csv", *words, fails=True)
