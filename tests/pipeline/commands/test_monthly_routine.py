"""`predict --explain`, `score --against` and the drift summary, with models of a known rule."""

import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from beliefbox import Model, load_model, save_model
from beliefbox.core.decision import Decision
from beliefbox.core.settings import Encoding
from beliefbox.inputs.column_fitting import fit_preprocessing
from beliefbox.inputs.preprocessing import TableReading
from beliefbox.trained.drift import drift_profile
from beliefbox_pipeline.cli import app
from beliefbox_pipeline.readers import layout
from studies import FIXTURES, cli

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame({"heat": RANDOM.normal(size=400).round(6), "id": range(400)})
TABLE["guess"] = (TABLE["heat"] + RANDOM.normal(0, 0.7, 400)).round(6)
TABLE["state"] = np.where(TABLE["heat"] > 0, "hot", "cold")
WRONG = (TABLE["heat"] > 0) != (TABLE["guess"] > 0)


def sign_of(column, classes=("cold", "hot"), **fields):
    """A model that predicts its second class for a positive number, and otherwise its first."""
    fitted = fit_preprocessing(TABLE[[column]], Encoding(scaling="none"))
    fitted = fitted.model_copy(update={"reading": TableReading(label="state")})
    parameters = {
        "rbm.0.weights": np.full((1, 1), 4.0),
        "rbm.0.visible_bias": np.zeros(1),
        "rbm.0.hidden_bias": np.zeros(1),
        "head.weights": np.array([[0, 8.0, 0][: len(classes)]]),
        "head.bias": np.array([0, -4.0, -9][: len(classes)]),
    }
    profile = drift_profile(TABLE, fitted)
    return Model(parameters, fitted, list(classes), "ffn", 0, evidence=profile, **fields)


@pytest.fixture
def score(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "_CHUNK_CELLS", 500)

    def score(new, old, table=TABLE, *options, fails=False):
        save_model(new, tmp_path / "new")
        save_model(old, tmp_path / "old")
        table.to_csv(tmp_path / "in.csv", index=False)
        return cli(tmp_path, "score", "new", "in.csv", "--against", "old", *options, fails=fails)

    return score


def difference(output, name="error"):
    found = re.search(rf"(?m)^{name} \S+ against \S+: (\S+) ± (\S+)", output).groups()
    return [float(each.replace("−", "-")) for each in found]


def test_the_verdict_and_mcnemars_interval_for_models_of_other_columns(score):
    good, poor = sign_of("heat"), sign_of("guess")
    output = score(good, poor)
    expected = [-100 * WRONG.mean(), 100 * 1.966 * WRONG.sum() ** 0.5 / 400]
    assert difference(output) == pytest.approx(expected, abs=0.01)
    assert "Verdict: new is better than old by error. Replace old." in output
    assert "drift" not in output and "warning" not in output
    assert "Verdict: new is worse than old by error. Keep old." in score(poor, good)
    assert "Verdict: the two are tied by error.\n" in score(good, good)
    few = TABLE.assign(state=TABLE["state"][:8])
    assert re.search("(?s)same 8 rows.*tied by error. These rows could", score(good, poor, few))


def test_rows_of_a_group_and_copies_count_as_one(score):
    good, poor, copies = sign_of("heat"), sign_of("guess"), pd.concat([TABLE] * 4)
    alone = difference(score(good, poor))
    assert difference(score(good, poor, copies)) == pytest.approx(alone, abs=0.1)
    visits = copies.assign(heat=copies["heat"] * np.linspace(1, 1.1, len(copies)))
    assert difference(score(good, poor, visits))[1] == pytest.approx(alone[1] / 2, abs=0.1)
    assert difference(score(good, poor, visits, "--group", "id")) == alone

    recipe = {"ffn": {"optimiser": "sgd", "learning_rate": 1, "epochs": 1}}
    data = {"source": "in.csv", "rows_by_class": [1, 1], "unlabelled_rows": 0, "group": "id"}
    expected = {"metric": "balanced_error", "value": 0, "margin": 0, "baselines": {}}
    card = {"experiment": "e", "entry": "ffn", "title": "FFN", "data": data, "recipe": recipe}
    good = replace(good, card=card | {"expected": expected | {"estimated_by": ""}})
    output = score(good, poor, visits)
    assert "in 400 groups by 'id'" in output and "the comparison flatters it" in output
    balanced = -100 * WRONG.groupby(TABLE["state"]).mean().mean()
    assert difference(output, "balanced error")[0] == pytest.approx(balanced, abs=0.01)
    assert "name their column with --group" in score(good, poor, visits.drop(columns="id"))


def test_a_group_may_be_an_input_that_the_file_spells_otherwise(score):
    table = TABLE.assign(heat=TABLE["heat"].round()).rename(columns={"heat": "HEAT"})
    output = score(sign_of("heat"), sign_of("guess"), table, "--group", "HEAT")
    assert "groups by 'heat'" in output and "has no column" not in output


def test_classes_are_matched_by_name_and_both_pay_the_new_models_costs(score):
    costs = Decision(costs=[[0, 1, 1], [1, 0, 1], [5, 3, 0]])
    new = sign_of("heat", ("cold", "hot", "off"), decision=costs)
    old = sign_of("heat", ("Cold", "Hot"))
    table = TABLE.assign(state=TABLE["state"].mask(TABLE["heat"] > 1, "off"))
    table = table[table["heat"].abs() > 0.01]
    output = score(new, old, table)
    cost = 3 * (table["state"] == "off").mean()
    assert f"cost {cost:.4f} against {cost:.4f}" in output
    assert "old: lacks 'off' of new's classes" in output and "new: lacks" not in output
    assert "tied by cost. The probabilities of new are better" in output


def test_what_cannot_be_compared_is_named(score, tmp_path):
    good, poor = sign_of("heat"), sign_of("guess")
    output = score(good, poor, TABLE.drop(columns="guess"), fails=True)
    assert output.startswith("error: --against old: in.csv: no column named 'guess'")
    assert "has no column 'who'" in score(good, poor, TABLE, "--group", "who", fails=True)
    assert "has no known class" in score(good, sign_of("heat", ("a", "b")), fails=True)
    assert "needs a table" in cli(tmp_path, "score", "new", "--against", "old", fails=True)


def test_drift_ends_both_commands_and_stays_out_of_the_csv(score, tmp_path, monkeypatch):
    output = score(sign_of("heat"), sign_of("guess"), TABLE.assign(heat=TABLE["heat"].abs() + 1.5))
    last = (
        r"drift: 1 column has moved since training\n  'heat' is above 1.\d+ in 100% of the rows, "
    )
    assert re.search(last + r"against 10% in training\n$", output)
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(app, ["predict", "new", "in.csv", "-o", "-"])
    assert re.search(last, result.stderr) and len(pd.read_csv(io.StringIO(result.stdout))) == 400


def test_explain_writes_the_files_own_text_safely(tmp_path):
    path, table = FIXTURES / "model.safetensors", pd.read_csv(FIXTURES / "rows.csv")
    table.loc[:3, "mode"] = "=1+1"
    model = load_model(path)
    *numbers, mode = model.preprocessing.columns
    mode = mode.model_copy(update={"categories": [*mode.categories[:-1], "=1+1"]})
    fitted = model.preprocessing.model_copy(update={"columns": [*numbers, mode]})
    save_model(model := replace(model, preprocessing=fitted), tmp_path / "model")
    table.to_csv(tmp_path / "in.csv", index=False, sep=";", decimal=",")
    cli(tmp_path, "predict", "model", "in.csv", "--explain", "-o", "out.csv")
    found, expected = pd.read_csv(tmp_path / "out.csv"), model.explain(table)
    assert list(found.columns[4:]) == [*expected, "unusual"]
    for part in ("reason", "effect"):
        pd.testing.assert_frame_equal(
            found.filter(like=part), expected.filter(like=part), check_dtype=False, atol=1e-7
        )
    heat = str(table.loc[0, "temperature"]).replace(".", ",")
    assert {"'=1+1", heat} <= set(found.filter(like="value").loc[0])
