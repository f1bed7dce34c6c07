"""`predict`, and the exports in their real runtimes."""

import json
import tracemalloc
from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import requests

from beliefbox import DBNRegressor, load_model, save_model
from beliefbox.core.settings import Encoding
from beliefbox.inputs.column_fitting import fit_preprocessing
from beliefbox_pipeline.readers import layout
from studies import FIXTURES, cli, free_port, listening, run, running, wait_until

MODEL = FIXTURES / "model.safetensors"
TABLE, EXPECTED = (pd.read_csv(FIXTURES / name) for name in ("rows.csv", "predictions.csv"))
AWKWARD = pd.concat([TABLE, TABLE[:3].assign(mode="never seen", load=[-5, 0, 1e12])])


def predict(folder, table, *options, model=MODEL, fails=False, **saving):
    table.to_csv(folder / "in.csv", index=False, **saving)
    output = cli(folder, "predict", model, "in.csv", "--output", "out.csv", *options, fails=fails)
    return output if fails else pd.read_csv(folder / "out.csv").drop(columns="unusual")


def test_columns_are_matched_by_name_and_every_row_keeps_its_place(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "_CHUNK_CELLS", 100)
    found = predict(tmp_path, TABLE.iloc[::-1, ::-1], sep=";", decimal=",")
    pd.testing.assert_frame_equal(found, EXPECTED[::-1].reset_index(drop=True), atol=1e-6)


def test_unseen_categories_are_counted_and_features_are_the_top_layer(tmp_path):
    found = predict(tmp_path, AWKWARD, "--features")
    features = found.filter(like="feature_")
    np.testing.assert_allclose(features, load_model(MODEL).features(AWKWARD), atol=1e-6)
    assert "'mode': 3 rows hold a category" in cli(tmp_path, "predict", MODEL, "in.csv", "-o", "x")


def test_a_failure_is_named_and_keeps_the_earlier_output(tmp_path):
    predict(tmp_path, TABLE)
    before = (tmp_path / "out.csv").read_bytes()
    assert "in.csv: no column named 'load'" in predict(
        tmp_path, TABLE.drop(columns="load"), fails=True
    )
    assert "row 2, column 'load': 'high'" in predict(
        tmp_path, TABLE.assign(load="high"), fails=True
    )
    assert "an input" in cli(tmp_path, "predict", MODEL, "out.csv", "-o", "out.csv", fails=True)
    assert (tmp_path / "out.csv").read_bytes() == before


def by_position(model, start):
    pairs = enumerate(model.preprocessing.columns, start)
    columns = [column.model_copy(update={"name": f"column_{place}"}) for place, column in pairs]
    return replace(model, preprocessing=model.preprocessing.model_copy(update={"columns": columns}))


def test_a_model_of_a_file_without_a_header_predicts_by_position(tmp_path):
    save_model(by_position(load_model(MODEL), start=2), tmp_path / "model")
    for table in (TABLE, TABLE.iloc[:, 1:4]):
        found = predict(tmp_path, table, model="model", header=False)
        pd.testing.assert_frame_equal(found, EXPECTED, atol=1e-6)


def test_the_csv_is_safe_in_a_spreadsheet(tmp_path):
    save_model(replace(load_model(MODEL), classes=["=1+1", "-1", " @x"]), tmp_path / "model")
    assert set(predict(tmp_path, TABLE, model="model")["prediction"]) == {"'=1+1", "-1", "' @x"}


def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "_CHUNK_CELLS", 10_000)
    peaks = []
    for copies in (40, 320):
        pd.concat([TABLE] * copies).to_csv(tmp_path / "in.csv", index=False)
        tracemalloc.start()
        cli(tmp_path, "predict", MODEL, "in.csv", "-o", "out.csv")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


@pytest.mark.parametrize("categories", [None, "ordinal"])
def test_onnx_agrees_with_predict(tmp_path, categories):
    model = load_model(MODEL)
    if categories:  # also with a text column first, and binary units
        encoding = Encoding(scaling="minmax", categories=categories)
        fitted = fit_preprocessing(TABLE[["mode", "load", "temperature"]], encoding)
        cut = {name: model.parameters[name][:3] for name in ("rbm.0.weights", "rbm.0.visible_bias")}
        model = replace(model, preprocessing=fitted, parameters=model.parameters | cut)
    save_model(model, tmp_path / "model")
    cli(tmp_path, "export", "model", "--format", "onnx", "--output", "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    names = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    inputs = {
        "numbers": AWKWARD[names["numbers"]].to_numpy(float),
        "categories": AWKWARD[names["categories"]].fillna("").to_numpy(object),
    }
    probabilities, prediction = session.run(["probabilities", "prediction"], inputs)
    expected = predict(tmp_path, AWKWARD, model="model")
    assert prediction.tolist() == expected.pop("prediction").tolist()
    np.testing.assert_allclose(probabilities, expected, atol=1e-5)


@pytest.mark.parametrize("width", [2, 201])
def test_onnx_agrees_on_pooled_text_missing_cells_and_a_long_tail(tmp_path, width):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(300, width))).rename(columns="x{}".format)
    y = np.exp(3 * table["x0"])
    table["x1"] = table["x1"].mask(y > 2)
    table["remark"] = [*(f"rare {number}" for number in range(30)), *["usual", "other"] * 135]
    model = DBNRegressor((8,), networks=1, epochs=2, xla=False).fit(table, y).model_
    assert model.preprocessing.columns[-1].pooled_share and model.preprocessing.indicated
    model = replace(model, decision=model.decision.model_copy(update={"sharpness": 3.0}))
    save_model(model, tmp_path / "model")
    cli(tmp_path, "export", "model", "--format", "onnx", "--output", "model.onnx")
    table.loc[:3, "remark"] = ["new", "", "NA", "Usual"]
    inputs = {"numbers": table.iloc[:, :-1].to_numpy(), "categories": table[["remark"]].to_numpy()}
    means, ends, unusual = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, inputs)
    np.testing.assert_allclose(means, model.predict(table), rtol=1e-3)
    np.testing.assert_allclose(ends, model.predict_interval(table), rtol=1e-2, atol=1e-4)
    assert unusual.tolist() == model.unusual(table).tolist()


def test_a_served_mlflow_model_takes_raw_columns_and_agrees_with_predict(tmp_path):
    cli(tmp_path, "export", MODEL, "--format", "mlflow", "--output", "served")
    assert "temperature" in (tmp_path / "served" / "MLmodel").read_text()
    assert "tensorflow" not in (tmp_path / "served" / "requirements.txt").read_text()
    port, expected = free_port(), predict(tmp_path, AWKWARD)
    options = ("-m", "served", "--env-manager", "local", "--host", "127.0.0.1", "--port", port)
    with running(tmp_path, "mlflow", "models", "serve", *options):
        wait_until(lambda: listening(port))
        body = {"dataframe_records": json.loads(AWKWARD.to_json(orient="records"))}
        answer = requests.post(f"http://127.0.0.1:{port}/invocations", json=body, timeout=60)
    assert answer.ok, answer.text
    served = pd.DataFrame(answer.json()["predictions"]).drop(columns="unusual")
    pd.testing.assert_frame_equal(served, expected, atol=1e-5)


def test_no_row_is_dropped_or_added(tmp_path):
    model = load_model(MODEL)
    incomplete = TABLE.iloc[:6, 1:4].copy()
    incomplete.iloc[0, 1:], incomplete.iloc[3] = None, None
    expected = model.predict_proba(incomplete)
    np.testing.assert_allclose(predict(tmp_path, incomplete).iloc[:, 1:], expected, atol=1e-6)
    save_model(by_position(model, start=1), tmp_path / "model")
    for header in (False, ["0", "1", "2"]):
        found = predict(tmp_path, incomplete, model="model", header=header)
        np.testing.assert_allclose(found.iloc[:, 1:], expected, atol=1e-6)


def test_true_and_false_are_numbers_to_a_model_that_was_fitted_on_them(tmp_path):
    flags = TABLE["load"] > 50
    found, expected = (predict(tmp_path, TABLE.assign(load=each)) for each in (flags, flags * 1))
    pd.testing.assert_frame_equal(found, expected)


def test_a_terminal_without_unicode_gets_escapes(tmp_path):
    TABLE.to_csv(tmp_path / "é.csv", index=False)
    words = ("beliefbox", "score", MODEL, "é.csv", "--label", "status")
    assert "\\xe9.csv: " in run(tmp_path, *words, env={"PYTHONIOENCODING": "ascii"})
    words = ("beliefbox", "delta-path", "--help")
    assert "\\u03b4" in run(tmp_path, *words, env={"PYTHONIOENCODING": "cp1252"}, errors="replace")
