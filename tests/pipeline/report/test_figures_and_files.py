"""The majority class, whole CSV files, and the confusion plot."""

import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from beliefbox.core.data import Data
from beliefbox.core.decision import undoing_weights
from beliefbox.core.units import StackUnits
from beliefbox.training.baselines import baseline_decision, baseline_predictions
from beliefbox.training.phases import Setup
from beliefbox_pipeline.evaluation.result_files import _baselines_of
from beliefbox_pipeline.report import figures
from beliefbox_pipeline.report.tables import insight_tables, method_table
from beliefbox_pipeline.workspace.params_file import read_experiment


def test_the_majority_class_is_a_baseline_that_leaves_plots_and_suites_alone(workspace, results):
    counts = results.details["counts"]
    expected = 1 - counts["test"][np.argmax(counts["training"])] / sum(counts["test"])
    assert results.metrics["baselines"]["majority-class"]["test_error"] == pytest.approx(expected)
    assert method_table(results, None).rows[-1][0] == "Majority class"
    for value, is_drawn in ((0.8, False), (0.03, True)):
        for each in results.details["against_best"].values():
            each.update(value=0.01, margin=0.02)
        results.details["against_best"]["majority-class"].update(value=value, verdict="worse")
        assert (b"Majority class" in figures.against_the_selected(results)) == is_drawn
    experiment = read_experiment(workspace.params, "small")
    assert "majority-class" not in _baselines_of(experiment, workspace.of_suite("many"))


def test_class_weights_do_not_change_the_majority_class():
    inputs, labels, weights = np.zeros((4, 1)), np.array([0, 1, 1, 1]), np.array([2, 2 / 3])
    data = Data(inputs, labels, inputs, labels, weights[labels])
    setup = Setup((), 2, StackUnits(), 0, decision=undoing_weights(weights))
    logs, _ = baseline_predictions("majority-class", data, setup, 1, inputs)
    rule = baseline_decision("majority-class", setup, data, logs, calibrates=True)
    assert np.exp(rule.calibrated(logs))[0] == pytest.approx([0.25, 0.75])
    assert rule.decide(np.exp(rule.calibrated(logs))).tolist() == [1] * 4


@pytest.mark.parametrize("interval", [{}, {"low": 0.01, "high": 0.03}])
def test_a_csv_file_has_every_line_and_the_page_ten(results, interval):
    details = results.folder / "details"
    columns = pd.DataFrame({"column": [f"c{k}" for k in range(25)], "rise": 0.02} | interval)
    columns.to_csv(details / "importance.csv", index=False)
    tables = {table.name: table for table in insight_tables(results)}
    for name, table in tables.items():
        lines = len(pd.read_csv(details / f"{name.replace('-', '_')}.csv"))
        assert len(pd.read_csv(io.StringIO(table.as_csv()))) == lines > len(table.rows) == 10
    assert tables["importance"].rows[0][1] == "+2.00" + " ± 1.00" * bool(interval)


def texts(svg):
    return [each.text for each in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_a_confusion_plot_has_each_count():
    names = ["fine", "failed"]
    shown = texts(figures.confusions(pd.DataFrame([[912, 17], [0, 44]], names, names)))
    assert [text for text in shown if text.isdigit()] == ["912", "17", "0", "44"]


def test_the_confusions_of_a_thousand_classes_show_the_commonest_mistake_in_a_small_file():
    counts = np.random.default_rng(0).integers(3, size=(1000, 1000))
    counts[900, 17] = 500
    names = [f"class {k}" for k in range(1000)]
    svg = figures.confusions(pd.DataFrame(counts, names, names))
    assert len(svg) < 200_000 and {"class 900", "class 17", "500"} <= set(texts(svg))
