"""From `add` to `score`, the stated error holds on new rows, and wrong input is not answered."""

import json
import re

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from beliefbox import load_model
from beliefbox_pipeline.export.mlflow_model import configure_mlflow
from beliefbox_pipeline.workspace.params_file import read_params
from studies import FIXTURES, cli, contents, daily, run, set_value, stages_run, visits

MODEL = FIXTURES.with_name("version-2") / "model.safetensors"
ROWS = pd.read_csv(FIXTURES / "rows.csv")


def add(folder, table, *options, fails=False, **others):
    if not (folder / "params.yaml").exists():
        cli(folder, "init", ".")
    for name, rows in {"t": table, **others}.items():
        rows.to_csv(folder / f"{name}.csv", index=False)
    return cli(folder, "add", "t.csv", "--replace", *options, fails=fails)


def only_ffn(folder):
    set_value(folder, "methods", {"ffn": {"optimiser": "adam", "learning_rate": 0.01}}, "t")
    set_value(folder, "methods.ffn.epochs", 20, "t")
    set_value(folder, "baselines", False, "t")
    cli(folder, "select", "t")


@pytest.mark.parametrize(
    ("table", "later", "label", "option"),
    [
        (visits(), visits(200), "dx", ("--group", "patient_id")),
        (daily(1200)[:900], daily(1200)[900:], "state", ("--time", "date")),
    ],
)
def test_the_card_promises_no_more_than_later_rows_show(tmp_path, table, later, label, option):
    question = add(tmp_path, table, "--label", label, fails=True, later=later)
    assert f"{option[0]} {option[1]!r}" in question and "--independent" in question
    add(tmp_path, table, "--label", label, *option)
    only_ffn(tmp_path)
    run(tmp_path, "dvc", "repro")
    expected = load_model(tmp_path / "models/t.safetensors").card["expected"]
    scored = cli(tmp_path, "score", "models/t.safetensors", "later.csv")
    error = float(re.search(r"\nerror ([\d.]+)%", scored)[1]) / 100
    assert expected["error"] > 0.3 and error < expected["error"] + expected["margin"] + 0.1
    stored = contents(tmp_path, "models", "artifacts", "mlartifacts").values()
    assert not any(b"person1" in each for each in (*stored, (tmp_path / "mlflow.db").read_bytes()))


def test_independent_is_remembered_and_a_table_that_changes_is_checked_again(tmp_path):
    add(tmp_path, visits(), "--label", "dx", "--independent")
    cli(tmp_path, "stratify", "t")
    set_value(tmp_path, "data.independent", False, "t")
    assert "`group: patient_id` under experiments.t.data" in cli(
        tmp_path, "stratify", "t", fails=True
    )


def test_a_test_file_that_shares_patients_is_refused_and_a_clean_one_sets_the_groups(tmp_path):
    shuffled, options = (
        visits().sample(frac=1, random_state=0),
        ("--label", "dx", "--test", "u.csv"),
    )
    for more in ((), ("--group", "patient_id")):
        refusal = add(tmp_path, shuffled[:450], *options, *more, fails=True, u=shuffled[450:])
        assert "u.csv: overlaps t.csv" in refusal and "'patient_id'" in refusal
    add(tmp_path, visits(), *options, u=visits(200))
    assert read_params(tmp_path / "params.yaml").experiments["t"].data.group == "patient_id"


def test_addresses_are_not_stored_even_if_the_settings_list_them_as_text(tmp_path):
    add(tmp_path, visits(), "--label", "dx", "--group", "patient_id", "--text", "email")
    assert "'email' is left out" in cli(tmp_path, "stratify", "t")
    assert not any(
        b"person1" in each for each in contents(tmp_path, "data/splits/t/training").values()
    )


@pytest.mark.parametrize("form", ["{}", "${:,}"])
def test_a_price_is_no_label(tmp_path, form):
    prices = np.random.default_rng(0).integers(900, 1100, 640)
    table = visits().drop(columns="dx").assign(price=list(map(form.format, prices)))
    assert "is a quantity" in add(tmp_path, table, "--label", "price", fails=True)
    add(tmp_path, table, "--label", "price", "--text", "price", "--independent")


def test_an_edit_of_the_table_during_stratify_is_not_taken_for_done(tmp_path):
    add(tmp_path, ROWS, "--label", "status")
    path = tmp_path / "dvc.yaml"
    usual = "beliefbox stratify ${item.experiment}"
    edit = "(test -e edited || (tail -1 t.csv >> t.csv && touch edited))"
    path.write_text(path.read_text().replace(usual, f"{usual} && {edit}"))
    for _ in range(2):
        assert "stratify@t" in stages_run(run(tmp_path, "dvc", "repro", "stratify@t"))
    assert len(pd.read_parquet(tmp_path / "data/splits/t/test/rows.parquet")) == len(ROWS) + 1


def test_no_fold_is_tested_on_the_rows_that_chose_a_sweeps_winner(tmp_path):
    add(tmp_path, ROWS, "--label", "status")
    own = {"epochs": 6, "keep": "last", "optimiser": "adam", "learning_rate": 0.05, "batch_size": 5}
    own["averaging"] = 0.0  # so that some epoch is worse than an earlier one
    set_value(tmp_path, "methods", {"ffn": own}, "t")
    set_value(tmp_path, "sweep", {"trials": 4, "ranges": {"dropout": {"low": 0, "high": 0.9}}}, "t")
    set_value(tmp_path, "calibrate", False, "t")
    cli(tmp_path, "stratify", "t")
    before = contents(tmp_path, "data/splits/t/training")
    run(tmp_path, "beliefbox", "sweep", "t", "ffn", "--apply")
    cli(tmp_path, "stratify", "t")
    after, splits = contents(tmp_path, "data/splits/t/training"), tmp_path / "data/splits/t"
    assert all(after[name] == before[name] for name in before if "settings" not in name)
    tuning = np.load(splits / "training/shared-fold-1/validation_groups.npy")
    tested = pd.read_parquet(splits / "test/labels.parquet")["group"]
    assert not tested.isin(tuning).any() and len(tested) + len(tuning) == len(ROWS)
    # The winner's figure is that of its last epoch, which is the one that training keeps.
    trials = json.loads((tmp_path / "sweeps/t/ffn.json").read_text())["outcomes"].values()
    assert any(each["curve"][-1] > min(each["curve"]) for each in trials)
    assert all(each["rank"][0] == each["curve"][-1] for each in trials)


def test_rows_of_an_unknown_class_count_as_wrong(tmp_path):
    right = ROWS.assign(status=load_model(MODEL).predict(ROWS))
    pd.concat([right, right[:30].assign(status="new")]).to_csv(tmp_path / "t.csv", index=False)
    scored, classes = (
        cli(tmp_path, "score", MODEL, "t.csv", "--label", "status"),
        right["status"].nunique(),
    )
    assert f"120 labelled rows\nerror 25.00%, balanced error {1 / (classes + 1):.2%}" in scored


def test_predict_and_score_refuse_other_units_and_name_the_way_on(tmp_path):
    ROWS.assign(temperature=ROWS["temperature"] * 1000).to_csv(tmp_path / "t.csv", index=False)
    for command in (
        ("predict", MODEL, "t.csv", "-o", "-"),
        ("score", MODEL, "t.csv", "--label", "status"),
    ):
        refusal = cli(tmp_path, *command, fails=True)
        assert refusal.startswith("error: t.csv: column 'temperature' seems to have other units")
        assert "--no-check-inputs" in refusal
        cli(tmp_path, *command, "--no-check-inputs")


def test_predict_and_both_exports_mark_the_same_rows(tmp_path):
    configure_mlflow()
    import mlflow.pyfunc
    from mlflow.pyfunc.scoring_server import invocations

    table = ROWS.dropna().drop(columns=["id", "status"])[:20].reset_index(drop=True)
    table.loc[0, "temperature"], table.loc[1, "mode"] = 500, "new"
    table.loc[2, "load"], table.loc[3, "temperature"] = 1e-4, np.nan
    table.to_csv(tmp_path / "t.csv", index=False)
    cli(tmp_path, "predict", MODEL, "t.csv", "-o", "out.csv")
    expected = pd.read_csv(tmp_path / "out.csv")
    assert expected["unusual"].tolist()[:3] == [True] * 3 and not expected["unusual"][4:].any()

    cli(tmp_path, "export", MODEL, "--format", "onnx", "-o", "m.onnx", "--per-column")
    inputs = {
        name: cells.to_numpy(object if name == "mode" else float) for name, cells in table.items()
    }
    (marks,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["unusual"], inputs)
    assert marks.tolist() == expected["unusual"].tolist()

    cli(tmp_path, "export", MODEL, "--format", "mlflow", "-o", "served")
    served = mlflow.pyfunc.load_model(str(tmp_path / "served"))

    def post(**body):
        answer = invocations(json.dumps(body), "application/json", served, None)
        return pd.DataFrame(json.loads(answer.response)["predictions"])

    records = table.astype(object).fillna("?").to_dict("records")
    for key in ("inputs", "instances", "dataframe_records"):
        pd.testing.assert_frame_equal(post(**{key: records}), expected, atol=1e-6)
    rescaled = table.assign(load=table["load"] * 1e6).astype(object).fillna("?").to_dict("records")
    with pytest.raises(Exception, match="column 'load' seems to have other units"):
        post(inputs=rescaled)
    assert post(inputs=rescaled, params={"check_inputs": False})["unusual"][4:].all()
