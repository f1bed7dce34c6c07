"""Named entries and a plug-in's method in one study, and finished studies side by side."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from beliefbox import load_model
from beliefbox.methods import METHODS
from beliefbox_pipeline.stored.split_files import read_test_rows
from beliefbox_pipeline.workspace.params_file import read_yaml, yaml_text
from beliefbox_pipeline.workspace.paths import Workspace
from beliefbox_pipeline.workspace.plugins import use_plugins
from studies import cli, make_workspace, query, run, set_value, small_experiment, stages_run

PLUGIN = """import tensorflow as tf
from beliefbox.methods import register
from beliefbox.objectives import Loss, cross_entropy

def loss(step):
    size = tf.reduce_sum(tf.square(step.network.head_weights))
    return Loss(cross_entropy.loss(step).surrogate + step.settings["pull"] * size, {"size": size})

register("mine", loss, title="Mine & <yours>", boxed=True, settings={"pull": 0.001, "epochs": 3})
"""


@pytest.fixture(autouse=True)
def no_plugins_afterwards():
    yield
    use_plugins([])


def with_plugin(folder, source=PLUGIN):
    (folder / "mine.py").write_text(source)
    with (folder / "params.yaml").open("a") as params:
        params.write("plugins: [mine.py]\n")
    return folder


@pytest.mark.slow
def test_entries_share_their_starts_and_an_edited_plugin_retrains_alone(tmp_path):
    experiment = small_experiment(pretrain={"epochs": 3, "batch_size": 10})
    folder = with_plugin(make_workspace(tmp_path / "study", experiment))
    entries = {
        "fast": {"method": "dbn-ffn", "epochs": 5, "learning_rate": 1.0},
        "slow": {"method": "dbn-ffn", "epochs": 1, "learning_rate": 0.001},
        "deep": {"method": "dbn-ffn", "epochs": 2, "layers": [9, 8]},
        "mine": {"relative_delta": 0.5},
    }
    set_value(folder, "methods", entries)
    cli(folder, "select", "small")
    output = run(folder, "dvc", "repro")
    assert output.count("pretrained seed 0: trained") == 1 and "Mine & <yours>" in output
    assert load_model(folder / "artifacts/small/deep/seed-0.safetensors").layers == (9, 8)
    metrics = json.loads((folder / "results/small/metrics.json").read_text())
    slower = metrics["methods"]["slow"]["against"]["fast"]
    assert metrics["reference"] == "fast" and slower["value"] > slower["margin"] > 0
    assert metrics["methods"]["mine"]["seeds"]["0"]["most_at_wall"] > 0.1
    described = pd.read_csv(folder / "report/small/entries.csv", index_col="entry")
    assert described.loc["slow", "settings"] == "epochs 1, learning_rate 0.001"
    assert described.loc["deep", "layers"] == "9-8"
    runs = {name.split()[0] for (name,) in query(folder / "mlflow.db", "SELECT name FROM runs")}
    assert runs == {*entries, "pretrained", "pretrained-9-8"}
    pulls = query(folder / "mlflow.db", "SELECT DISTINCT value FROM params WHERE key = 'pull'")
    assert pulls == [("0.001",)]

    (folder / "mine.py").write_text(PLUGIN.replace("tf.square", "tf.abs"))
    again = stages_run(run(folder, "dvc", "repro"))
    assert again == ["prepare", "box-small", "evaluate@small", "report"]

    set_value(folder, "sweep", {"trials": 2, "ranges": {"pull": {"low": 1, "high": 2}}})
    run(folder, "beliefbox", "sweep", "small", "mine", "--apply")
    applied = read_yaml(folder / "params.yaml")["experiments"]["small"]["methods"]["mine"]
    assert 1 < applied["pull"] < 2

    use_plugins([])
    assert "mine" not in METHODS
    assert load_model(folder / "artifacts/small/mine/seed-0.safetensors").method == "mine"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1\ndef broken(:\n", "mine.py, line 2: "),
        ("\n\nimport nowhere\n", "mine.py, line 3: ModuleNotFoundError"),
        ("x = 1\n", "mine.py: never calls"),
        (PLUGIN.replace('"mine"', '"bl"'), "mine.py, line 9: the name 'bl' is taken"),
    ],
)
def test_a_broken_plugin_is_named_with_its_line(tmp_path, source, message):
    folder = with_plugin(make_workspace(tmp_path / "study", small_experiment()), source)
    assert message in cli(folder, "prepare", fails=True)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"fast": {}}, "needs `method`"),
        ({"bl": {"method": "ffn"}}, "this name is taken"),
        ({"mine": {"pul": 1.0}}, "methods.mine.pul: mine has no such setting"),
        ({"ffn": {"pull": 1.0}}, "methods.ffn.pull: ffn has no such setting"),
        ({"mine": {"pull": "much"}}, "methods.mine.pull: should be a valid number"),
        ({"ffn": {"pretrain": {"epochs": 1}}}, "ffn is not pretrained"),
        ({"mine": {"delta": 0.1, "relative_delta": 1.0}}, "and not both"),
        (
            {"a": {"method": "dbn-ffn"}, "b": {"method": "dbn-ffn"}, "ffn-dbnopt": {}},
            "could start from a or b",
        ),
    ],
)
def test_a_bad_entry_is_named(tmp_path, entries, message):
    folder = with_plugin(make_workspace(tmp_path / "study", small_experiment()))
    set_value(folder, "methods", entries)
    assert message in cli(folder, "select", "small", fails=True)


def test_finished_experiments_are_compared_only_on_the_same_test_rows(study):
    params = read_yaml(study / "params.yaml")
    small = params["experiments"]["small"]
    moved = small | {"data": {"source": "digits", "seed": 1}}
    params["experiments"] |= {"twin": small | {"seeds": [0, 1]}, "moved": moved}
    (study / "params.yaml").write_text(yaml_text(params))
    assert "beliefbox select twin" in cli(study, "compare", "small", "twin", fails=True)

    # The twin has small's results, but that its FFN answers as small's BL does.
    for folder in ("results", "data/splits"):
        shutil.copytree(study / folder / "small", study / folder / "twin")
    path = study / "results/twin/details/predictions.parquet"
    predictions = pd.read_parquet(path)
    predictions.assign(**{f"ffn/seed-{n}": predictions[f"bl/seed-{n}"] for n in (0, 1)}).to_parquet(
        path
    )
    assert "twin/ffn" in cli(study, "compare", "small", "twin", "--output", "both.csv")
    found = pd.read_csv(study / "both.csv", index_col="entry")["difference"]
    scores = json.loads((study / "results/small/metrics.json").read_text())["methods"]
    expected = scores["bl"]["test_error"] - scores["ffn"]["test_error"]
    assert expected and found.pop("twin/ffn") == pytest.approx(expected, abs=1e-5)
    assert len(found) >= 8 and not found.any()

    settings = (study / "params.yaml").read_text()
    set_value(study, "methods.ffn.epochs", 9)
    refusal = cli(study, "compare", "small", "twin", fails=True)
    assert "older than its settings, first in methods.ffn" in refusal
    (study / "params.yaml").write_text(settings)

    cli(study, "stratify", "moved")
    shutil.copytree(study / "results/small", study / "results/moved")
    path = study / "results/moved/details/predictions.parquet"
    rows = read_test_rows(Workspace(study), "moved")
    predictions.assign(label=rows.labels).to_parquet(path)
    assert "not tested on the same rows" in cli(study, "compare", "small", "moved", fails=True)


def test_with_folds_a_dropped_column_is_compared_row_by_row(tmp_path):
    data = {"source": "table", "file": "rows.csv", "label": "kind", "folds": 4}
    whole = small_experiment(data=data, methods={"ffn": {"epochs": 15, "batch_size": 10}})
    folder = make_workspace(tmp_path / "study", whole)
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 4)), columns=list("abcd"))
    table.assign(kind=table["a"] > 0).to_csv(folder / "rows.csv", index=False)
    experiments = {"small": whole, "blind": whole | {"data": data | {"drop": ["a"]}}}
    (folder / "params.yaml").write_text(
        yaml_text({"selected": ["small"], "experiments": experiments})
    )
    for name in experiments:
        for stage in (("stratify", name), ("finetune", name, "ffn"), ("evaluate", name)):
            cli(folder, *stage)
    cli(folder, "compare", "small", "blind", "--output", "both.csv")
    found = pd.read_csv(folder / "both.csv").iloc[0]
    assert (
        found["error_against"] < 0.1 and found["difference"] > 0.3 and found["verdict"] == "worse"
    )
