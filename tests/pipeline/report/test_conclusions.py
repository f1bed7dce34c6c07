"""The sentences and marks, on a finished study's results with figures put in by hand."""

import pytest

from beliefbox_pipeline.report import conclusions
from beliefbox_pipeline.report.claims import claims_of
from beliefbox_pipeline.report.conclusions import cautions_of
from beliefbox_pipeline.report.tables import difference_table, method_table
from beliefbox_pipeline.workspace.params_file import read_experiment


def row_of(table, title):
    return next(row for row in table.rows if row[0].removesuffix(" †") == title)


@pytest.mark.parametrize(
    ("value", "verdict"), [(-0.01, "tied"), (-0.03, "better"), (0.03, "worse")]
)
def test_a_baseline_has_one_verdict_in_the_text_and_the_table(workspace, results, value, verdict):
    found = {"value": value, "margin": 0.02, "verdict": verdict}
    results.details["against_best"]["logistic-regression"] = found
    cautions = cautions_of(results, read_experiment(workspace.params, "small"))
    lines = [*map(str, cautions), *conclusions.against_baselines(results)]
    (line,) = (each for each in lines if "Logistic regression" in each)
    assert verdict in line
    assert row_of(method_table(results, None), "Logistic regression")[2].startswith(verdict)


@pytest.mark.parametrize(
    ("selected", "rival", "words"),
    [
        ("dbn-ffn", (0.09, 0.5), "tied with the 9.00% of BL, and a tie goes to DBN-FFN"),
        ("dbn-ffn", (0.11, 0.5), None),
        ("el-dbn", (0.1, 0.6), "level with BL at 10.00%. Such a tie goes to the lower"),
        ("el-dbn", (0.11, 0.6), None),
    ],
)
def test_a_tie_on_validation_is_told_with_what_broke_it(results, selected, rival, words):
    results.details["best"]["method"] = selected
    for key, entry in results.metrics["methods"].items():
        scores = {selected: (0.1, 0.5), "bl": rival}.get(key, (0.3, 0.9))
        entry["validation_error"], entry["validation_log_loss"] = scores
    _, *ties = conclusions.why_selected(results)
    assert [words in each for each in ties] == [True] * bool(words)


def test_the_model_to_use_has_its_own_seeds_score(results):
    selected, seed = results.selected, results.best_repeat.seed
    results.metrics["methods"][selected]["seeds"][str(seed)]["test_error"] = 0.9876
    assert "Its own test error is 98.76%" in conclusions.about_the_model(results)[0]


@pytest.mark.parametrize(
    ("refit", "which"), [(False, "best on the validation rows"), (True, "first")]
)
def test_the_model_to_use_names_the_rows_that_chose_its_seed(results, refit, which):
    results.details["refit"] = refit
    assert f"the {which} of 2." in conclusions.about_the_model(results)[0]


def test_every_table_gives_the_same_margin(results):
    entry = results.metrics["methods"]["bl"]
    entry.update(test_error=0.25, test_margin=0.0123)
    expected = "25.00% ± 1.23"
    differences = difference_table(results, None)
    assert row_of(method_table(results, None), "BL")[1] == row_of(differences, "BL")[1] == expected


def test_a_method_that_never_left_its_start_is_marked_in_every_table(results):
    for key, entry in results.metrics["methods"].items():
        for scores in entry["seeds"].values():
            scores["best_epoch"] = int(key != "el-dbnopt")
    nothing = {"value": 0.0, "margin": 0.0, "detectable": 0.0}
    results.metrics["methods"]["el-dbnopt"]["against"]["dbn-ffn"] = nothing
    for table in (method_table(results, None), difference_table(results, None)):
        assert [row[0] for row in table.rows if "†" in row[0]] == ["EL-DBNOPT †"]
        assert "EL-DBNOPT in 2 of 2 seeds" in table.footnotes[0]
    assert row_of(table, "EL-DBNOPT")[2:] == ["kept its start", ""]
    assert "EL-DBNOPT † gained nothing" in claims_of(results, True)[0].rows[2][2]
