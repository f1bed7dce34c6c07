"""A model reads later files, and its exports take later rows, as it read its training table."""

import io
import os
from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from beliefbox import load_model, save_model
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.settings import Encoding
from beliefbox.inputs.column_fitting import fit_preprocessing
from beliefbox.inputs.preprocessing import TableReading
from beliefbox_pipeline.datasets.model_rows import ModelRows
from beliefbox_pipeline.export.mlflow_model import configure_mlflow
from beliefbox_pipeline.readers.files import ReadOptions
from studies import FIXTURES, cli

TABLE = pd.DataFrame(
    {"load": [1250, 2500, 3125, 4750], "code": ["415", "510"] * 2, "flag": ["TRUE", "FALSE"] * 2}
)


def model_of(folder, table, **reading):
    """Random weights over this table's preprocessing, saved as `model`."""
    fitted = fit_preprocessing(table, Encoding()).model_copy(
        update={"reading": TableReading(**reading)}
    )
    stored = load_model(FIXTURES / "model.safetensors")
    weights = np.random.default_rng(0).normal(size=(fitted.width, stored.layers[0]))
    first = {"rbm.0.weights": weights, "rbm.0.visible_bias": np.zeros(fitted.width)}
    model = replace(stored, preprocessing=fitted, parameters=stored.parameters | first)
    save_model(model, folder / "model")
    return load_model(folder / "model")


def predict(folder, content, output="out.csv", file="in.csv", fails=False):
    if content is not None:
        (folder / file).write_text(content)
    return cli(folder, "predict", "model", file, "--output", output, fails=fails)


def assert_predicts(written, model, table):
    np.testing.assert_allclose(
        pd.read_csv(written).iloc[:, 1:-1], model.predict_proba(table), atol=1e-6
    )


def test_respelt_categories_and_a_row_of_totals(tmp_path):
    model = model_of(tmp_path, TABLE)
    respelt = TABLE.assign(code=[415.0, 510.0] * 2, flag=[True, False] * 2)
    output = predict(tmp_path, respelt.to_csv(index=False) + "11625,Total,\n")
    assert "never saw" not in output and "row 6: holds totals" in output
    assert_predicts(tmp_path / "out.csv", model, TABLE)


def test_an_unclear_mark_is_read_as_in_training_or_named(tmp_path):
    grouped = TABLE.assign(load=TABLE["load"].map("{:,}".format).str.replace(",", "."))
    model = model_of(tmp_path, TABLE, decimal=",")
    assert "warning" not in predict(tmp_path, grouped.to_csv(index=False))
    assert_predicts(tmp_path / "out.csv", model, TABLE)
    model_of(tmp_path, TABLE)
    assert "'load': 4 rows hold a number unlike" in predict(tmp_path, grouped.to_csv(index=False))


@pytest.mark.parametrize(
    ("content", "columns"),
    [(",,2\n1,2,3\n4,5,6\n7,8,9\n", 3), (",,\n1,2,3\n4,5,6\n", 3), ('""\n1\n""\n2\n\n3\n""\n', 1)],
)
def test_every_row_of_a_file_without_a_header_gets_its_prediction(tmp_path, content, columns):
    names = [f"column_{place + 1}" for place in range(columns)]
    table = pd.read_csv(io.StringIO(content), names=names, skip_blank_lines=False)
    model = model_of(tmp_path, table)
    predict(tmp_path, content)
    assert_predicts(tmp_path / "out.csv", model, table)


def test_a_formula_with_no_saved_value_is_refused_only_where_it_is_needed(tmp_path):
    model = model_of(tmp_path, TABLE)
    TABLE.assign(load="=1+1").to_excel(tmp_path / "in.xlsx", index=False)
    output = predict(tmp_path, None, file="in.xlsx", fails=True)
    assert "row 2, column 'load': holds a formula with no saved value" in output
    TABLE.assign(other="=1+1").to_excel(tmp_path / "in.xlsx", index=False)
    predict(tmp_path, None, file="in.xlsx")
    assert_predicts(tmp_path / "out.csv", model, TABLE)


def test_a_model_that_was_fitted_with_single_quotes_kept_still_reads_its_file(tmp_path):
    quoted = TABLE.assign(flag=["'on'", "'off'"] * 2)
    for table in (quoted, quoted.rename(columns={"flag": "'flag'"})):
        model = model_of(tmp_path, table)
        predict(tmp_path, table.to_csv(index=False))
        assert_predicts(tmp_path / "out.csv", model, table)


def test_a_header_matches_in_another_case_unless_two_names_do(tmp_path):
    model = model_of(tmp_path, TABLE)
    predict(tmp_path, TABLE.to_csv().upper())
    assert_predicts(tmp_path / "out.csv", model, TABLE)
    kept = cli(tmp_path, "predict", "model", "in.csv", "--keep", "LOAD", "--output", "-")
    assert pd.read_csv(io.StringIO(kept))["LOAD"].equals(TABLE["load"])
    twice = TABLE.rename(columns={"load": "Load"}).assign(LOAD=1)
    assert "no column named 'load'" in predict(tmp_path, twice.to_csv(), fails=True)


def test_standard_output_links_and_pipes_are_written_through(tmp_path):
    model = model_of(tmp_path, TABLE)
    written = predict(tmp_path, TABLE.to_csv(), output="-")
    assert_predicts(io.StringIO(written), model, TABLE)
    (tmp_path / "link").symlink_to("target")
    predict(tmp_path, None, output="link")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "target").read_text() == written
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        predict(tmp_path, None, output="pipe")
        assert pipe.read() == written


def test_model_rows_come_with_their_other_columns_and_their_labels(tmp_path):
    model, path = model_of(tmp_path, TABLE), tmp_path / "in.csv"
    TABLE.assign(id=["007", "8", "9", "10"], y=["fine.", "ＷＯＲＮ", "NA", "new"]).to_csv(path)
    (chunk,) = ModelRows(model, path, ReadOptions(), label="y", keep=["id"])
    assert chunk.raw["id"].tolist() == ["007", "8", "9", "10"]
    assert chunk.labels.to_dict() == {2: "fine", 3: "worn", 5: "new"}  # by row number
    with pytest.raises(BeliefboxError, match="has no known class"):
        list(ModelRows(model, path, ReadOptions(), label="id"))


def test_onnx_takes_respelt_codes_stacked_or_with_an_input_for_each_column(tmp_path):
    model = model_of(tmp_path, TABLE)
    columns = {
        "load": TABLE["load"].to_numpy(float),
        "code": np.array(["415.0", "510.0"] * 2, object),
        "flag": np.array(["True", "false"] * 2, object),
    }
    text = np.column_stack([columns["code"], columns["flag"]])
    stacked = {"numbers": columns["load"][:, None], "categories": text}
    for options, inputs in (((), stacked), (("--per-column",), columns)):
        cli(tmp_path, "export", "model", "--format", "onnx", "--output", "m.onnx", *options)
        (found,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["probabilities"], inputs)
        np.testing.assert_allclose(found, model.predict_proba(TABLE), atol=1e-5)


def test_the_mlflow_model_takes_what_pandas_reads(tmp_path):
    configure_mlflow()
    import mlflow.pyfunc
    from mlflow.pyfunc.scoring_server import parse_csv_input

    model = model_of(tmp_path, TABLE)
    cli(tmp_path, "export", "model", "--format", "mlflow", "--output", "served")
    served, text = mlflow.pyfunc.load_model(str(tmp_path / "served")), TABLE.to_csv(index=False)
    read = pd.read_csv(io.StringIO(text))
    posted = parse_csv_input(io.StringIO(text), served.metadata.get_input_schema())
    for table in (read, read.astype({"code": "category"}), posted, read.to_dict("list")):
        np.testing.assert_allclose(served.predict(table).iloc[:, 1:-1], model.predict_proba(TABLE))
