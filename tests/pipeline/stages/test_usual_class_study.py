"""A study whose test rows hold a kind of fault that its training rows lack."""

import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from beliefbox import load_model
from studies import cli, make_workspace, run, set_value, small_experiment

MODEL = "models/small.safetensors"


def machines(rows, seed, cold=0):
    """Those that failed are hot, but for `cold` more."""
    random = np.random.default_rng(seed)
    shift = np.concatenate([6.0 * (np.arange(rows) % 3 == 0), np.full(cold, -9.0)])
    return pd.DataFrame(
        {
            "mode": random.choice(["idle", "run"], len(shift)),
            "heat": (shift + random.normal(size=len(shift))).round(3),
            "noise": random.normal(size=len(shift)).round(3),
            "state": np.where(shift, "failed", "fine"),
        }
    )


LATER = machines(600, 1, cold=200)


@pytest.fixture
def folder(tmp_path):
    data = {"source": "table", "file": "a.csv", "test_file": "b.csv", "label": "state"}
    data |= {"text": ["mode"], "ramps": 2, "usual_class": {"name": "fine"}}
    folder = make_workspace(tmp_path / "study", small_experiment())
    machines(900, 0).to_csv(folder / "a.csv", index=False)
    LATER.to_csv(folder / "b.csv", index=False)
    for key, value in {"data": data, "handover": True, "methods.ffn.epochs": 10}.items():
        set_value(folder, key, value)
    return folder


@pytest.mark.slow
def test_the_scores_the_model_and_its_export_all_catch_the_new_kind(folder):
    def error():
        cli(folder, "select", "small")
        run(folder, "dvc", "repro")
        metrics = json.loads((folder / "results/small/metrics.json").read_text())
        return metrics["methods"]["ffn"]["test_error"]

    assert error() < 0.03
    model = load_model(folder / MODEL)
    assert set(model.predict(LATER[600:])) == {"failed"}
    assert "'fine' is kept for rows like" in cli(folder, "score", MODEL)
    cli(folder, "export", MODEL, "--format", "onnx", "-o", "model.onnx")
    inputs = {
        "numbers": LATER[["heat", "noise"]].to_numpy(),
        "categories": LATER[["mode"]].to_numpy(object),
    }
    probabilities, *_ = onnxruntime.InferenceSession(folder / "model.onnx").run(None, inputs)
    np.testing.assert_allclose(probabilities, model.predict_proba(LATER), atol=1e-5)

    set_value(folder, "data.usual_class", None)
    assert error() == pytest.approx(200 / 800, abs=0.02)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("data.usual_class.name", "good", "'good' is not one of ['failed', 'fine']"),
        ("data.fraction", 0.1, "training rows, and needs 100"),
        ("calibrate", True, "would undo data.usual_class"),
        ("methods.ffn.label_budget", 50, "allows no label budget"),
    ],
)
def test_a_setting_that_cannot_work_with_it_is_named(folder, key, value, message):
    set_value(folder, key, value)
    assert message in cli(folder, "stratify", "small", fails=True)
