"""The δ path, the label curve, and the options that change what a stage trains on."""

import json
import shutil

import numpy as np
import pytest

from beliefbox import load_model
from studies import (
    cli,
    contents,
    litter,
    make_workspace,
    query,
    run,
    set_value,
    small_experiment,
    stages_run,
    stratified,
)

FAST = {"epochs": 6, "learning_rate": 1.0, "batch_size": 20}
EXPERIMENT = small_experiment(
    layers=[32],
    pretrain={"epochs": 30, "learning_rate": 0.1, "batch_size": 20},
    methods={
        "dbn-ffn": FAST,
        "ffn-dbn": {**FAST, "delta": 0.05},
        "bl": {**FAST, "epochs": 0, "from_pretrained": True},
    },
    delta_path={"deltas": [0.3], "chains": 50, "steps": 600},
    label_curve={"labels": [30], "updates_per_epoch": 40, "methods": ["dbn-ffn"]},
    show_times=True,
)


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    folder = make_workspace(tmp_path_factory.mktemp("varied") / "study", EXPERIMENT)
    run(folder, "dvc", "repro")
    return folder


def weights(folder, home):
    model = load_model(folder / "artifacts" / "small" / home / "seed-0.safetensors")
    return model.parameters["rbm.0.weights"]


def test_both_series_run_from_the_stored_start_and_reach_the_report(varied):
    start = weights(varied, "pretrained")
    for home, same in {
        "delta-path/0/ffn-dbn": start,
        "delta-path/0.05/ffn-dbn": weights(varied, "ffn-dbn"),
        "delta-path/inf/ffn-dbn": weights(varied, "dbn-ffn"),
        "bl": start,
    }.items():
        assert (weights(varied, home) == same).all(), home
    metrics = json.loads((varied / "results/small/metrics.json").read_text())
    points, curve = metrics["delta_path"]["points"], metrics["label_curve"]
    assert list(points) == ["0", "0.05", "0.3", "inf"]
    kept = [each["likelihood_kept"] for each in points.values()]
    assert kept[0] == 1 and kept[1] > 0.8 > kept[3]
    assert (points["0"]["share_at_wall"], points["inf"]["share_at_wall"]) == (1, 0)
    assert curve["30"]["dbn-ffn"]["test_error"] > 2 * curve["all"]["dbn-ffn"]["test_error"]
    written = {path.name for path in (varied / "report/small").iterdir()}
    assert {"delta-path.svg", "label-curve.csv", "claims.tex", "times.csv"} <= written
    assert "–" not in (varied / "report/small/times.csv").read_text()
    runs = "SELECT COUNT(*) FROM runs JOIN experiments e USING (experiment_id) WHERE e.name = "
    assert query(varied / "mlflow.db", runs + "'small.delta-path'") == [(4,)]
    logged = query(varied / "mlflow.db", "SELECT value FROM metrics WHERE key = 'test_log_loss'")
    assert {(each["test_log_loss"],) for each in (points["0.3"], curve["30"]["dbn-ffn"])} <= {
        *logged
    }
    assert litter(varied) == []


@pytest.mark.slow
def test_another_delta_trains_only_its_own_point(varied, tmp_path):
    folder = shutil.copytree(varied, tmp_path / "study")
    before = contents(folder, "artifacts")
    set_value(folder, "delta_path.deltas", [0.2])
    output = run(folder, "dvc", "repro")
    assert stages_run(output) == ["prepare", "series@small.delta-path", "evaluate@small", "report"]
    assert output.count("already trained") == 3 and output.count("log-likelihood") == 1
    after = contents(folder, "artifacts")
    assert {name.split("/")[3] for name, _ in before.items() ^ after.items()} == {"0.2", "0.3"}


@pytest.mark.slow
def test_a_small_rbms_likelihood_is_summed_and_needs_no_chains(tmp_path):
    path = {"deltas": [0.05], "chains": 2, "steps": 10}
    methods = {"ffn-dbn": {**FAST, "delta": 0.05}}
    experiment = small_experiment(pretrain=EXPERIMENT["pretrain"], methods=methods, delta_path=path)
    folder = make_workspace(tmp_path / "study", experiment)
    run(folder, "dvc", "repro")
    points = json.loads((folder / "results/small/metrics.json").read_text())["delta_path"]["points"]
    assert {each["log_likelihood_error"] for each in points.values()} == {0}
    assert points["0"]["log_likelihood"] > points["0"]["independent_log_likelihood"] + 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"delta_path": {"method": "bl"}}, "delta_path.method: must be one of the boxed"),
        ({"label_curve": {"methods": ["ffn"]}}, "label_curve.methods: 'ffn' is not under"),
        ({"data.refit": True}, "label_curve: needs held-out validation rows"),
        ({"delta_path": None}, "has no delta_path"),
    ],
)
def test_a_series_that_cannot_run_is_refused_by_its_key(tmp_path, changes, message):
    folder = make_workspace(tmp_path / "study", EXPERIMENT)
    for key, value in changes.items():
        set_value(folder, key, value)
    assert message in cli(folder, "delta-path", "small", fails=True)


def test_a_refit_trains_on_the_validation_rows_and_cannot_be_swept(tmp_path):
    sweep = {"ranges": {"learning_rate": {"low": 0.1, "high": 1}}}
    folder = stratified(tmp_path / "study", small_experiment(sweep=sweep))
    split = folder / "data/splits/small/training/shared"
    before = [np.load(split / f"{name}.npy") for name in ("inputs", "validation_inputs")]
    set_value(folder, "data.refit", True)
    cli(folder, "stratify", "small")
    assert sorted(map(bytes, np.load(split / "inputs.npy"))) == sorted(
        map(bytes, np.vstack(before))
    )
    assert "cannot judge a trial" in cli(folder, "sweep", "small", "ffn", fails=True)


@pytest.mark.parametrize("refit", [False, True])
def test_a_stage_prints_a_validation_error_only_of_rows_that_were_held_out(tmp_path, refit):
    data = {"source": "digits", "refit": refit}
    folder = stratified(tmp_path / "study", small_experiment(data=data, seeds=[0]))
    for outcome in (": trained", ": already trained"):
        printed = cli(folder, "finetune", "small", "ffn")
        assert outcome in printed
        assert ("validation error" in printed) is not refit


def test_a_refit_passes_no_training_score_off_as_a_validation_score(tmp_path):
    experiment = small_experiment(
        data={"source": "digits", "refit": True},
        methods={"dbn-ffn": {"epochs": 2}, "ffn": {"epochs": 2}},
        score_test=False,
        handover=True,
        baselines=True,
    )
    folder = make_workspace(tmp_path / "study", experiment)
    printed = run(folder, "dvc", "repro")
    assert "with a training error of" in printed
    (calibration,) = [line for line in printed.splitlines() if "validation error" in line.lower()]
    assert calibration.startswith("small.handover/")  # the one fit that does hold rows out
    assert "validation error" not in (folder / "report/index.html").read_text().lower()
    assert "validation_" not in (folder / "results/small/metrics.json").read_text()
    card = load_model(folder / "models/small.safetensors").card
    assert "also trained on" in card["expected"]["estimated_by"]
    logged = {name for (name,) in query(folder / "mlflow.db", "select distinct key from metrics")}
    assert {"best_training_error", "curves/uncalibrated_training/error"} <= logged
    assert not [name for name in logged if "validation" in name]


def test_class_factors_weigh_the_classes_that_they_name(tmp_path):
    data = {"source": "digits", "class_factors": {"3": 5.0}}
    folder = stratified(tmp_path / "study", small_experiment(data=data))
    split = folder / "data/splits/small/training/shared"
    labels, weights = (np.load(split / f"{name}.npy") for name in ("labels", "row_weights"))
    np.testing.assert_allclose(weights / weights.min(), np.where(labels == 3, 5, 1), rtol=1e-6)
    set_value(folder, "data.class_factors", {"three": 5.0})
    assert "class_factors: 'three' is not one of" in cli(folder, "stratify", "small", fails=True)


def test_a_fold_of_a_series_has_its_own_scores_in_mlflow(tmp_path):
    curve = {"labels": [], "updates_per_epoch": 20}
    experiment = small_experiment(data={"source": "digits", "folds": 2}, label_curve=curve)
    run(make_workspace(tmp_path / "study", experiment), "dvc", "repro", "evaluate@small")
    errors = query(
        tmp_path / "study/mlflow.db",
        "SELECT value FROM metrics JOIN runs USING (run_uuid) JOIN experiments e USING "
        "(experiment_id) WHERE e.name = 'small.label-curve' AND key = 'test_error'",
    )
    metrics = json.loads((tmp_path / "study/results/small/metrics.json").read_text())
    assert len(set(errors)) == 2
    assert np.mean(errors) == pytest.approx(
        metrics["label_curve"]["all"]["ffn"]["test_error"], 0.01
    )
