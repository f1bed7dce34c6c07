"""The estimator and a workspace run one study, and so give one model."""

import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest

from beliefbox import DBNClassifier, load_model
from beliefbox_pipeline.workspace.params_file import read_params, read_yaml
from studies import REPOSITORY, cli, commit_all, run, set_value, stages_run


def table(rows=300):
    """Categories and numbers with missing values, a flag, an id, copies and unlabelled rows."""
    random = np.random.default_rng(0)
    size, kind = random.normal(size=rows), random.choice(["A", "b", "Z"], rows)
    flag = random.random(rows) < 0.4
    score = size + (kind == "b") - flag + random.normal(0, 0.5, rows)
    found = pd.DataFrame({"size": size.round(3), "kind": kind, "flag": flag})
    found["cost"] = np.exp(2 * random.normal(size=rows)).round(2)
    found["state"] = np.where(score > 1.3, "rare", "usual")
    for name in ("size", "kind", "state"):
        found[name] = found[name].mask(random.random(rows) < 0.1)
    found = pd.concat([found, found[:20]], ignore_index=True)
    return found.assign(record_id=np.arange(len(found)) + 500)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("one-core")
    cli(folder, "init", ".")
    table().to_csv(folder / "t.csv", index=False, na_rep="NA")
    cli(folder, "add", "t.csv", "--label", "state")
    assert len((folder / "params.yaml").read_text().splitlines()) <= 80
    for key, value in {"methods": {"dbn-ffn": {}}, "baselines": False, "data.folds": 2}.items():
        set_value(folder, key, value, "t")
    cli(folder, "select", "t")
    commit_all(folder)
    run(folder, "dvc", "repro")
    return folder


def test_the_estimator_and_the_workspace_give_the_same_probabilities(study):
    rows = pd.read_csv(study / "t.csv")
    y, known = (
        rows.pop("state"),
        rows["record_id"].isin(table().dropna(subset="state")["record_id"]),
    )
    assert read_params(study / "params.yaml").experiments["t"].data.class_weights == "balanced"
    estimator = DBNClassifier(class_weight="balanced", random_state=0)
    with pytest.warns(UserWarning, match="'record_id' is left out"):
        estimator.fit(rows[known], y[known], X_unlabeled=rows[~known])
    model = load_model(study / "models/t.safetensors")
    assert model.decision.hinges and np.ptp(model.predict_proba(rows)[:, 0]) > 0.5
    np.testing.assert_allclose(model.predict_proba(rows), estimator.predict_proba(rows), atol=1e-3)


def test_dvc_gets_one_figure_of_each_method(study):
    shown = json.loads(run(study, "dvc", "metrics", "show", "--json"))[""]["data"]
    whole = json.loads((study / "results/t/metrics.json").read_text())["methods"]["dbn-ffn"]
    own = {"dbn-ffn": {"test_balanced_error": whole["test_balanced_error"]}}
    assert shown == {"results/t/summary.json": {"data": {"methods": own}}}


def test_an_edit_to_the_report_the_claims_or_tracking_trains_nothing(study, tmp_path):
    copy = shutil.copytree(study, tmp_path / "study")
    code = tmp_path / "code"
    for name in ("src", "pipeline", "data/sources.json", "dvc.yaml", "built-in.yaml"):
        (code / name).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copy if "." in name else shutil.copytree)(REPOSITORY / name, code / name)
    for name in ("report/page.py", "workspace/claims.py", "tracking/sync.py", "stages/handover.py"):
        with (code / "pipeline/beliefbox_pipeline" / name).open("a") as module:
            module.write('\nEDITED = "other words"\n')
    path = os.pathsep.join(str(code / each) for each in ("src", "pipeline"))
    output = run(copy, "dvc", "repro", env={"PYTHONPATH": path})
    assert {"evaluate@t", "handover@t", "report"} <= set(stages_run(output))
    assert ": trained" not in output and "finetune-t" not in stages_run(output)


def test_a_built_in_experiment_comes_into_the_workspace_when_it_is_selected(tmp_path):
    cli(tmp_path, "init", ".")
    assert "mnist-quick" in cli(tmp_path, "select")
    assert list(read_yaml(tmp_path / "params.yaml")["experiments"]) == ["digits"]
    cli(tmp_path, "select", "isolet", "pmlb-tuning")
    set_value(tmp_path, "seeds", [7], "isolet")
    cli(tmp_path, "select", "isolet", "pmlb-tuning")
    params = read_params(tmp_path / "params.yaml")
    assert params.experiments["isolet"].seeds == [7]
    assert len(params.suites["pmlb-tuning"].entries) == 33
    assert "12 speakers cannot choose" in (tmp_path / "params.yaml").read_text()
