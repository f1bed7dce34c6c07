"""Warnings and advice, on a finished study's results with figures put in by hand."""

import json
import re

import pytest

from beliefbox_pipeline.report.claims import about_the_margin
from beliefbox_pipeline.report.conclusions import cautions_of, next_steps
from beliefbox_pipeline.workspace.params import Experiment
from beliefbox_pipeline.workspace.params_file import read_yaml
from studies import cli

CURVE = "epoch,training_error,validation_log_loss\n0,,2.3\n1,0.2,0.5\n2,{},{}\n"


@pytest.fixture
def settings(workspace, results):
    """Those of a study in which every method is healthy, and everything is tied."""
    for key, entry in results.metrics["methods"].items():
        entry.update(test_error=0.2, validation_error=0.2, best_epoch=2)
        for scores in entry["seeds"].values():
            scores.update(best_epoch=2, most_at_wall=0.1)
        (results.folder / f"curves/{key}.csv").write_text(CURVE.format(0.15, 0.4))
    for each in results.details["against_best"].values():
        each.update(value=0, margin=0.1)
    results.details["probabilities"]["bands"] = []
    results.details["layer_faults"], results.details["best"]["method"] = [], "dbn-ffn"
    return read_yaml(workspace.params)["experiments"]["small"]


def advice(results, settings):
    return " ".join(next_steps(results, Experiment.model_validate(settings)))


def warnings(results, settings):
    return list(map(str, cautions_of(results, Experiment.model_validate(settings))))


TABLE = {"source": "table", "file": "a.csv", "label": "y"}


@pytest.mark.parametrize(
    ("data", "is_advised"),
    [
        (TABLE, True),
        (TABLE | {"test_file": "b.csv"}, False),
        (TABLE | {"folds": 3}, False),
        ({"source": "isolet"}, False),
    ],
)
def test_folds_are_advised_only_where_they_are_accepted(results, settings, data, is_advised):
    assert ("`folds: 5`" in advice(results, settings | {"data": data})) == is_advised
    if is_advised:
        Experiment.model_validate(settings | {"data": data | {"folds": 5}})


def test_folds_are_not_advised_for_too_few_groups(results, settings):
    for each in results.details["against_best"].values():
        each["freedom"] = 1
    assert "folds" not in advice(results, settings | {"data": TABLE | {"group": "site"}})


@pytest.mark.parametrize("data", [{}, {"refit": True}, {"usual_class": {"name": "0"}}])
def test_calibration_is_advised_only_where_it_is_accepted(results, settings, data):
    band = {"cases": 500, "stated": 0.059, "observed": 0.01, "low": 0.003, "high": 0.03}
    band |= {"from": 0.01, "to": 0.1}
    results.details["probabilities"]["bands"] = [band]
    settings["data"] |= data
    (caution,) = warnings(results, settings)
    assert "cannot be taken at face value" in caution
    assert ("`calibrate: true`" if not data else "rank rows") in caution


def test_more_seeds_keep_those_that_are_trained(results, settings):
    changes = {"data": {"source": "isolet"}, "seeds": [7]}
    assert "`seeds: [7, 0, 1]`" in advice(results, settings | changes)


def test_an_overfitted_model_gets_dropout_once_and_no_longer_training(results, settings):
    assert "dropout" not in advice(results, settings)
    (results.folder / "curves/dbn-ffn.csv").write_text(CURVE.format(0.003, 0.7))
    found = advice(results, settings)
    assert "Set `dropout: 0.6` for `dbn-ffn`" in found and not re.search("longer|epochs", found)
    settings["methods"]["dbn-ffn"]["dropout"] = 0.6
    assert "dropout" not in advice(results, settings)


@pytest.mark.parametrize(
    ("box", "epoch", "named"),
    [
        ({"delta": 9}, 2, ["delta"]),
        ({"relative_delta": 9}, 2, ["relative_delta"]),
        ({"delta": float("inf")}, 2, []),
        ({"delta": 9}, 0, []),
    ],
)
def test_a_loose_box_is_tightened_by_its_own_setting(results, settings, box, epoch, named):
    settings["methods"]["el-dbnopt"] = box
    for scores in results.metrics["methods"]["el-dbnopt"]["seeds"].values():
        scores.update(most_at_wall=0, best_epoch=epoch)
    assert re.findall("Lower `(.*?)` for EL-DBNOPT", advice(results, settings)) == named


@pytest.mark.parametrize(
    ("refit", "has_ranges", "ending"),
    [
        (False, True, "`."),
        (False, False, "`, after giving `sweep.ranges` in params.yaml."),
        (True, True, "`, after unsetting `data.refit` in params.yaml."),
        (True, False, "`, after unsetting `data.refit` and giving `sweep.ranges` in params.yaml."),
    ],
)
def test_the_advice_to_sweep_says_what_would_refuse_it(
    results, settings, refit, has_ranges, ending
):
    settings["data"]["refit"] = refit
    settings["sweep"] = {"ranges": {"dropout": {"low": 0, "high": 0.5}} if has_ranges else {}}
    assert advice(results, settings).endswith("beliefbox sweep small dbn-ffn --apply" + ending)


def test_a_sweep_that_was_applied_is_not_advised_again(results, settings):
    assert "beliefbox sweep" in advice(results, settings)
    settings["data"]["tuned"] = True
    assert "beliefbox sweep" not in advice(results, settings)


def test_a_class_with_few_test_rows_is_named_if_the_metric_weighs_it_like_any_other(
    results, settings
):
    results.details["counts"]["test"][3] = 1
    assert warnings(results, settings) == []
    (caution,) = warnings(results, settings | {"metric": "balanced_error"})
    assert "'3' has 1. Add rows" in caution


@pytest.mark.parametrize(
    ("coverage", "highest", "calibrate", "remedy"),
    [
        (0.7, 0.75, False, "`calibrate: true`"),
        (0.7, 0.75, True, "--interval"),
        (0.8, 0.93, True, None),
        (0.89, 0.895, True, None),
    ],
)
def test_intervals_that_clearly_hold_too_few_targets_get_a_caution(
    results, settings, coverage, highest, calibrate, remedy
):
    results.details["misses"] = {"coverage": coverage, "highest_coverage": highest}
    data = {"source": "table", "file": "a.csv", "target": "y"}
    cautions = warnings(
        results, settings | {"data": data, "metric": "rmse", "calibrate": calibrate, "paper": None}
    )
    assert [remedy in caution and "only 70.00%" in caution for caution in cautions] == [
        True
    ] * bool(remedy)


@pytest.mark.parametrize(("training_error", "remedy"), [(0.9, "more epochs"), (0, "dropout")])
def test_a_kind_of_warning_has_one_line_and_the_remedy_for_its_cause(
    results, settings, training_error, remedy
):
    for key in ("bl", "ffn"):
        results.metrics["methods"][key]["test_error"] = 0.95
        (results.folder / f"curves/{key}.csv").write_text(CURVE.format(training_error, 3))
    fault = {"layer": 2, "state": "dead", "remedy": "Do this"}
    results.details["layer_faults"] = [
        fault | {"entry": e} for e in ("pretrained", "pretrained", "bl")
    ]
    layers, scores = warnings(results, settings)
    assert layers == "Hidden layer 2 is dead in Pretrained and BL (1 of 2 runs). Do this."
    assert scores.startswith("BL (95.00%) and FFN (95.00%) are no better") and remedy in scores


def test_a_baseline_that_won_stands_next_to_the_models_path(workspace, results):
    compared = results.details["against_best"]
    for each in compared.values():
        each["value"] = 0
    compared["random-forest"].update(margin=0.01, value=-0.05)
    (results.folder / "details/details.json").write_text(json.dumps(results.details))
    *_, path, last = cli(workspace.root, "report").splitlines()
    assert path.startswith("Best DBN:") and path.endswith(".safetensors")
    assert last.startswith("Random forest is clearly better than this model")
    assert 'compare(X, y, ["random-forest"], metric="error").best_' in last
    page = workspace.report.read_text()
    assert re.search(r"safetensors</code></p>\s*<p[^>]*><strong>Random forest is clearly", page)
    assert "The model to use" not in page


def test_there_is_one_margin_unless_a_tolerance_is_set(results):
    metrics = results.metrics
    assert metrics["tolerance"] == pytest.approx(0.05 * metrics["methods"]["dbn-ffn"]["test_error"])
    assert "tolerance" not in about_the_margin(results)
    metrics["tolerance"] = 0.0001
    assert "less than 0.01, the `tolerance`" in about_the_margin(results)
