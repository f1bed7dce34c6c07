"""The verdicts' rules, on made-up figures."""

import pytest

from beliefbox.methods import METHODS
from beliefbox_pipeline.report import claims
from beliefbox_pipeline.report.tables import delta_table, label_table
from beliefbox_pipeline.stored.results import Results
from beliefbox_pipeline.workspace.claims import CLAIMS, REPRESENTATION

TRAINED = {"best_epoch": 5, "most_at_wall": 0.1}


def metrics(seeds=3, **differences):
    """Each method is `differences[id]` ± 0.01 from whatever it is compared with."""
    methods = {}
    for method in METHODS:
        found = {"value": differences.get(method.replace("-", "_"), 0.0), "margin": 0.01}
        methods[method] = {
            "test_error": 0.05,
            "against": {"dbn-ffn": found, "dbn-ffn-longer": found},
            "seeds": {str(seed): dict(TRAINED) for seed in range(seeds)},
        }
    return {"metric": "error", "test_rows": 100, "tolerance": 0.005, "methods": methods}


def results_of(found):
    return Results("small", None, found, {})


def judge(found):
    return claims.judge(results_of(found))


def verdicts(found):
    findings = judge(found)
    return "".join(findings[claim].verdict[0] if claim in findings else "u" for claim in CLAIMS)


def test_claims_are_shown_only_where_there_is_something_to_show():
    assert claims.claims_of(results_of(metrics()), is_of_the_paper=False) == []
    (table,) = claims.claims_of(results_of(metrics()), is_of_the_paper=True)
    assert len(table.rows) == len(CLAIMS) - 1 and REPRESENTATION not in str(table.rows)
    found = metrics(ffn=0.02)
    found["methods"] = {name: found["methods"][name] for name in ("dbn-ffn", "ffn")}
    (table,) = claims.claims_of(results_of(found), is_of_the_paper=False)
    assert [row[:2] for row in table.rows] == [["Control: pretraining helps", "supported"]]
    del found["methods"]["ffn"]
    assert claims.claims_of(results_of(found), is_of_the_paper=True) == []


def test_a_higher_auc_supports_a_claim_to_be_better():
    found = metrics(bl=0.02) | {"metric": "roc_auc"}
    for entry in found["methods"].values():
        entry["test_roc_auc"] = 0.9
    assert judge(found)["4. BL is better"].verdict == "supported"


@pytest.mark.parametrize(
    ("differences", "expected"),
    [
        ({}, "uuuuuuu"),
        ({"dbn_loss": 0.02, "bl": 0.02, "ffn": 0.02}, "suucusu"),
        ({"dbn_loss": -0.02, "bl": -0.02, "ffn": -0.02}, "cuusucu"),
        ({"ffn_dbn": 0.02}, "uuuuuuu"),
        ({"ffn_dbn": 0.02, "el_dbn": 0.02}, "usuuuuu"),
        ({"ffn_dbn": 0.02, "el_dbn": -0.02}, "ucuuuuu"),
        ({"ffn_dbnopt": -0.006, "el_dbnopt": -0.006}, "uusuuuu"),
        ({"ffn_dbnopt": -0.02, "el_dbnopt": -0.02}, "uusuuus"),
        ({"ffn_dbnopt": 0.012}, "uuuuuuc"),
        ({"ffn_dbnopt": 0.02}, "uucuuuc"),
    ],
)
def test_each_verdict_follows_its_interval(differences, expected):
    assert verdicts(metrics(**differences)) == expected


def test_fewer_than_three_seeds_decide_nothing():
    assert verdicts(metrics(2, dbn_loss=0.5, bl=0.5, ffn=0.5)) == "uuuuuuu"


def test_an_interval_inside_the_margin_is_no_difference_that_matters():
    found = metrics()
    found["methods"]["dbn-ffn"]["test_error"] = 0.25
    assert judge(found)["4. BL is better"].verdict == "no difference that matters"


@pytest.mark.parametrize(("name", "flaw"), [("best_epoch", "start"), ("most_at_wall", "bound")])
def test_a_run_that_stayed_put_or_never_reached_the_bound_tests_nothing(name, flaw):
    found = metrics(ffn_dbn=0.02, el_dbn=0.02)
    for seed in "01":
        found["methods"]["el-dbn"]["seeds"][seed][name] = 0
    assert verdicts(found) == "uuuuuuu"
    assert f"{flaw} in 2 of 3 seeds" in list(judge(found).values())[1].evidence


def test_keeping_a_fine_tuned_start_is_a_result():
    found = metrics(ffn_dbnopt=-0.006, el_dbnopt=-0.006)
    for seed in "01":
        found["methods"]["el-dbnopt"]["seeds"][seed]["best_epoch"] = 0
    assert verdicts(found) == "uusuuuu"
    assert "kept its start in 2 of 3 seeds" in list(judge(found).values())[2].evidence


@pytest.mark.parametrize(
    ("kept", "unboxed", "expected"),
    [(0.9, 0.1, "s"), (0.9, 0.9, "u"), (0.5, 0, "u"), (0.2, 0, "c")],
)
def test_a_good_representation_is_one_that_the_box_kept(kept, unboxed, expected):
    def point(share):
        seeds = {n: {**TRAINED, "likelihood_kept": share + n / 100} for n in (-1, 0, 1)}
        return {"likelihood_kept": share, "seeds": seeds}

    points = {"0.1": point(kept), "inf": point(unboxed)}
    path = {"method": "ffn-dbn", "delta": "0.1", "points": points}
    assert verdicts(metrics() | {"delta_path": path})[4] == expected


def test_the_delta_path_shows_seeds_that_disagree_beyond_the_annealing_error():
    seeds = {"0": {"log_likelihood": -960.0}, "1": {"log_likelihood": -620.0}}
    point = {"validation_error": 0.1, "log_likelihood": -790.0, "log_likelihood_error": 0.5}
    path = {"points": {"0": point | {"seeds": seeds}}}
    found = {"test_rows": 0, "metric": "error", "methods": {}, "delta_path": path}
    (row,) = delta_table(results_of(found)).rows
    assert {"−790.00 ± 0.98", "−960.0 to −620.0"} <= set(row)


@pytest.mark.parametrize(
    ("change", "mark"),
    [({}, "worse"), ({"most_at_wall": 0}, "tests nothing"), ({"best_epoch": 0}, "tests nothing")],
)
def test_the_label_curve_judges_only_runs_that_test_their_method(change, mark):
    entry = {
        "test_error": 0.2,
        "against": {"dbn-ffn": {"value": 0.02, "margin": 0.01, "detectable": 0.015}},
        "seeds": {"0": TRAINED | change},
    }
    found = {"metric": "error", "test_rows": 100, "methods": {"ffn-dbn": entry}}
    found["label_curve"] = {"100": {"ffn-dbn": entry}}
    table = label_table(results_of(found))
    assert table.rows[0][1].endswith(f"({mark})") and table.data["verdict"].item() == mark
    assert ("†" in table.rows[0][1]) == ("best_epoch" in change)
