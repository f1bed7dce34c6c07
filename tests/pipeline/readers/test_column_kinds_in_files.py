"""Dates, durations, signed numbers and constant columns, from `add` to the exports."""

import io
from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from beliefbox import DBNClassifier, load_model, save_model
from beliefbox.core.settings import Encoding
from beliefbox.inputs.column_fitting import fit_preprocessing
from beliefbox.trained.serving import _Served
from beliefbox_pipeline.datasets.own_table import read_table_dataset
from beliefbox_pipeline.stored.split_files import read_test_rows
from beliefbox_pipeline.workspace.params_file import read_params
from beliefbox_pipeline.workspace.paths import Workspace
from studies import FIXTURES, cli

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "shelf": RANDOM.choice(["low", "top"], 60),
        "fired": pd.date_range("2024-01-01", periods=60, freq="151h"),
        "soak": pd.to_timedelta(RANDOM.integers(60, 300, 60), "min"),
        "shrink": RANDOM.integers(50, 200, 60) / 10,
        "remark": np.nan,
        "line": 3.0,
    }
)
LABELS = np.where(TABLE["shrink"] > 12, "keep", "scrap")
LATER = TABLE.assign(fired=TABLE["fired"] + pd.Timedelta(days=200))


def written(table):
    shrink = table["shrink"].map("{}%".format, na_action="ignore")
    return table.assign(fired=table["fired"].dt.strftime("%d/%m/%Y %H:%M"), shrink=shrink)


def added(folder, table, *options, file="t.csv", fails=False):
    table = table.assign(Result=LABELS[: len(table)])
    write = {"csv": table.to_csv, "parquet": table.to_parquet}[file.partition(".")[2]]
    write(folder / file, index=False)
    output = cli(folder, "add", file, "--label", "result", "--replace", *options, fails=fails)
    return output if fails else dataset(folder)


def dataset(folder):
    return read_table_dataset(folder, read_params(folder / "params.yaml").experiments["t"].data)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    own = DBNClassifier((8,), pretrain_epochs=1, epochs=1, networks=1, xla=False, random_state=0)
    own.fit(written(TABLE), LABELS).save(path := tmp_path_factory.mktemp("kinds") / "model")
    return path


@pytest.mark.parametrize(("file", "form"), [("t.csv", written), ("t.parquet", pd.DataFrame)])
def test_a_file_gives_the_frame_s_values(folder, file, form):
    found = added(folder, form(TABLE), "--time", "fired", file=file).rows.table
    pd.testing.assert_frame_equal(found, TABLE, check_dtype=False)
    cli(folder, "stratify", "t")
    tested = read_test_rows(Workspace(folder), "t").table
    assert tested.dtypes.equals(found.dtypes) and tested["fired"].max() == TABLE["fired"].max()


def test_dates_can_still_be_text_or_be_left_out(folder):
    assert added(folder, TABLE, "--text", "fired").rows.table["fired"][0] == "2024-01-01 00:00:00"
    assert "fired" not in added(folder, TABLE, "--time", "fired", "--drop", "fired").rows.table


def test_an_unclear_order_of_day_and_month_is_asked_for(folder):
    table = TABLE.assign(fired=["01/02/2024", "01/03/2024"] * 30)
    output = " ".join(added(folder, table, fails=True).split())
    assert (
        "t.csv, row 2, column 'fired': '01/02/2024' may have" in output and "--day-first" in output
    )
    for option, day in (("--day-first", "2024-02-01"), ("--month-first", "2024-01-02")):
        assert added(folder, table, option).rows.table["fired"][0] == pd.Timestamp(day)


def test_a_test_file_and_an_edited_file_are_read_to_match(folder):
    test = LATER.assign(result=LABELS, remark="cracked").drop(columns="line")
    test.rename(columns=str.upper).to_csv(folder / "new.csv", index=False)
    found = added(folder, TABLE, "--test", "new.csv", "--independent")
    pd.testing.assert_frame_equal(found.test.table, LATER, check_dtype=False)
    TABLE.assign(result=LABELS).rename(columns=str.upper).to_csv(folder / "t.csv", index=False)
    assert dataset(folder).rows.table.equals(found.rows.table)


def test_nothing_but_free_text_is_named(folder):
    notes = pd.DataFrame({"note": [f"the glaze ran on pot {row}" for row in range(60)]})
    assert "t.csv: has nothing but free text" in added(folder, notes, fails=True)


def test_a_later_file_and_a_served_request_get_the_frame_s_predictions(model, tmp_path):
    later = written(LATER).assign(remark=["cracked", "1,250", "7"] * 20).drop(columns="line")
    later.rename(columns=lambda name: f" {name.upper()}").to_csv(tmp_path / "in.csv", index=False)
    output = cli(tmp_path, "predict", model, "in.csv", "--output", "out.csv", "--novelty")
    request = pd.read_csv(tmp_path / "in.csv").to_dict("records")
    served = _Served(load_model(model), True).predict(request)
    for found in (pd.read_csv(tmp_path / "out.csv"), served):
        np.testing.assert_allclose(found.iloc[:, 1:3], load_model(model).predict_proba(LATER), 1e-6)
        assert not found["unusual"].any() and "warning" not in output


def test_impute_and_sample_write_what_can_be_read_again(model, tmp_path):
    gaps = written(TABLE.mask(np.eye(60, 6, dtype=bool))).assign(line="=1+1")
    gaps.rename(columns=str.upper).to_csv(tmp_path / "in.csv", index=False)
    cli(tmp_path, "impute", model, "in.csv", "--output", "out.csv")
    found = pd.read_csv(tmp_path / "out.csv")
    assert found["FIRED"].str.fullmatch(r"\d\d/\d\d/202\d \d\d:\d\d").all()
    assert found["SHRINK"].str.endswith("%").all() and (found["LINE"] == "'=1+1").all()
    drawn = pd.read_csv(io.StringIO(cli(tmp_path, "sample", model, "--rows", 9, "--output", "-")))
    for table in map(load_model(model).schema.read_frame, (found, drawn)):
        for name in ("fired", "soak", "shrink"):
            assert table[name].between(TABLE[name].min(), TABLE[name].max()).all()


@pytest.mark.parametrize("encoding", [Encoding(scaling="minmax"), Encoding(ramps=3, bins=4)])
def test_onnx_takes_dates_as_days_and_durations_as_seconds(tmp_path, encoding):
    fitted, stored = fit_preprocessing(TABLE, encoding), load_model(FIXTURES / "model.safetensors")
    weights = np.random.default_rng(0).normal(size=(fitted.width, stored.layers[0]))
    first = {"rbm.0.weights": weights, "rbm.0.visible_bias": np.zeros(fitted.width)}
    model = replace(stored, preprocessing=fitted, parameters=stored.parameters | first)
    save_model(model, tmp_path / "model")
    cli(tmp_path, "export", "model", "--format", "onnx", "--output", "m.onnx")
    later = LATER.mask(np.eye(60, 6, dtype=bool)).assign(remark=5.0)
    days = (later["fired"] - pd.Timestamp("1970-01-01")) / pd.Timedelta(days=1)
    numbers = later.assign(fired=days, soak=later["soak"].dt.total_seconds()).iloc[:, 1:]
    inputs = {"numbers": numbers.to_numpy(), "categories": later[["shelf"]].fillna("").to_numpy()}
    found, _, unusual = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, inputs)
    np.testing.assert_allclose(found, model.predict_proba(later), atol=1e-5)
    assert unusual.tolist() == model.unusual(later).tolist() == [True] * 4 + [False] * 56


@pytest.mark.parametrize("cells", [["45322", "45351.25"], ["20240131", "20240229"]])
@pytest.mark.parametrize("name", ["start_date", "day", "at", "created_at"])
def test_digits_alone_are_dates_only_under_the_name_of_one(folder, cells, name):
    table = pd.DataFrame({name: cells * 30, "sales_to_date": cells * 30, "x": TABLE["shrink"]})
    found = added(folder, table.assign(**{"1007_s_at": cells * 30})).rows.table
    assert found["1007_s_at"].dtype == float  # a gene's probe
    days = found[name][:2].dt.strftime("%Y-%m-%d").tolist()
    assert days == ["2024-01-31", "2024-02-29"]
    assert found["sales_to_date"][:2].tolist() == list(map(float, cells))
