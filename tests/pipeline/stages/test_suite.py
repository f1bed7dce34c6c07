"""A suite of a user's own files, under `dvc repro`."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification

from beliefbox_pipeline.workspace.fingerprints import table_keys
from beliefbox_pipeline.workspace.params_file import read_params, read_yaml, yaml_text
from beliefbox_pipeline.workspace.plugins import use_plugins
from studies import cli, contents, make_workspace, query, run, small_experiment, stages_run

SUITE = {
    "data": {"label": "kind", "folds": 2, "validation_fraction": 0.2},
    "layers": [6],
    "xla": False,
    "pretrain": {"epochs": 2},
    "shared": {"epochs": 4, "batch_size": 10},
    "methods": {
        "dbn-ffn": {},
        "ffn-dbn": {"relative_delta": 0.5},
        "wider": {"method": "ffn-dbn", "relative_delta": 2.0},
        "ffn-dbnopt": {"epochs": 0},
        "ffn": {"weight_decay": 1e30},
    },
}


def with_suite(folder, suite):
    params = {"selected": ["mine"], "suites": {"mine": suite}}
    (folder / "params.yaml").write_text(yaml_text(params))
    return folder


def test_a_suite_trains_only_a_new_table_and_counts_what_diverged_or_kept_its_start(tmp_path):
    folder = make_workspace(tmp_path / "study", small_experiment())
    files = [f"table {number}.csv" for number in range(3)]
    for number, file in enumerate(files):
        rows, labels = make_classification(120, 5, weights=[0.75], flip_y=0, random_state=number)
        table = pd.DataFrame(rows, columns=list("abcde")).assign(kind=labels, id=range(120))
        table.assign(word=["up", "down"] * 60).to_csv(folder / file, index=False)
    cli(with_suite(folder, SUITE | {"tables": files[:2]}), "select", "mine")
    output = run(folder, "dvc", "repro")
    assert "table_0 ffn counts as guessing" in output and "'id' is left out" in output
    before = contents(folder, "suites")

    output = run(with_suite(folder, SUITE | {"tables": files}), "dvc", "repro")
    assert "table_2 dbn-ffn" in output and "table_0 dbn-ffn" not in output
    assert before.items() < contents(folder, "suites").items()
    assert stages_run(run(folder, "dvc", "repro")) == ["prepare"]

    metrics = json.loads((folder / "results/mine/metrics.json").read_text())
    errors = pd.DataFrame({name: each["scores"] for name, each in metrics["tables"].items()}).T
    assert (errors["ffn"] == 0.25).all() and metrics["methods"]["ffn"]["diverged"] == 3
    logs = np.log(errors + 0.01)
    along_the_path = (logs["ffn-dbn"] + logs["wider"]) / 2 - logs["dbn-ffn"]
    assert metrics["rows"]["ffn-dbn"]["ratio"] == pytest.approx(math.exp(along_the_path.mean()))
    unmoved = metrics["methods"]["ffn-dbnopt"]
    assert (unmoved["ratio"], unmoved["kept_start"], unmoved["ties"]) == (1, 1, 3)
    assert metrics["methods"]["ffn-dbn"]["never_bound"] == 0
    assert {each["verdict"] for each in metrics["verdicts"].values()} == {"undecided"}
    assert "table_2" in (folder / "report/index.html").read_text()
    assert len(query(folder / "mlflow.db", "SELECT DISTINCT name FROM runs")) == 5


def test_an_edit_of_a_schema_file_outdates_its_table(tmp_path):
    tables = [{"file": "a.csv", "schema_file": "a.json"}]
    with_suite(tmp_path, SUITE | {"tables": tables})
    suite, keys = read_params(tmp_path / "params.yaml").suites["mine"], []
    (tmp_path / "a.csv").touch()
    for kind in ("number", "drop"):
        (tmp_path / "a.json").write_text(json.dumps({"load": kind}))
        keys.append(table_keys(tmp_path, suite))
    assert keys[0] != keys[1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tables": "pmlb"}, "suites.mine.tables: should be pmlb-tuning, "),
        ({"tables": ["a/x.csv", "b/X.tsv"]}, "two files would be named X"),
        ({"shared": {"epoch": 3}}, "shared.epoch: no method has such a setting"),
        ({"layer": [3]}, "suites.mine.layer: there is no such setting"),
        ({"handover": True}, "suites.mine.handover: a suite has no such setting"),
    ],
)
def test_a_bad_suite_is_named(tmp_path, changes, message):
    folder = make_workspace(tmp_path / "study", small_experiment())
    with_suite(folder, SUITE | {"tables": ["a.csv"]} | changes)
    assert message in cli(folder, "select", "mine", fails=True)


def test_a_workspace_without_the_built_in_suites_gets_them_when_they_are_selected(tmp_path):
    folder = make_workspace(tmp_path / "study", small_experiment())
    cli(folder, "select", "pmlb-tuning", "pmlb-judging")
    suites = read_params(folder / "params.yaml").selected_suites
    use_plugins([])
    tuning, judging = (set(each.data_by_table) for each in suites.values())
    assert (len(tuning), len(judging), len(tuning | judging)) == (16, 24, 40)
    assert list(read_yaml(folder / "params.yaml"))[-1] == "experiments"


def test_a_suite_that_repeats_another_on_other_tables_is_written_out_whole(tmp_path):
    folder = make_workspace(tmp_path / "study", small_experiment())
    cli(folder, "select", "pmlb-judging", "mixed-judging")
    pmlb, mixed = read_yaml(folder / "params.yaml")["suites"].values()
    assert mixed == pmlb | {"about": mixed["about"], "tables": "mixed-judging"}
    assert not set("&<") & set((folder / "params.yaml").read_text())
