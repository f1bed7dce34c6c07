"""Column importance and the check of probabilities, on rows whose true rule is known."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from beliefbox.core.decision import Decision
from beliefbox.study.rows import Rows
from beliefbox_pipeline.evaluation import scoring
from beliefbox_pipeline.evaluation.insight import (
    calibration_bands,
    describe_misses,
    effort,
    importance,
)
from beliefbox_pipeline.report.conclusions import about_the_probabilities, wrong_probabilities

NAMES = ["coin", "flag", "idle"]


def rule(inputs):
    """The coin, turned over by a rare flag."""
    return (inputs[:, 0] != inputs[:, 1]).astype(int)


def rises(seed, rows=400, copies=1):
    random = np.random.default_rng(seed)
    inputs = np.repeat(random.random((rows, 3)) < [0.5, 0.1, 0.5], copies, axis=0).astype(float)
    model = SimpleNamespace(
        preprocessing=SimpleNamespace(
            names=NAMES, transform=np.array, inputs_by_column=lambda: [[0], [1], [2]]
        ),
        parameters={"weights": np.zeros(3)},
        decision=Decision(),
        target=None,
        log_probabilities=lambda inputs: np.log([[0.9, 0.1], [0.1, 0.9]])[rule(inputs)],
    )
    table = Rows(pd.DataFrame(inputs), None, np.arange(len(inputs)) // copies)
    test = scoring.TestSet(table, rule(inputs), ["a", "b"])
    setup = SimpleNamespace(metric="error", costs=None, target=None)
    return importance(test, [(model, slice(0, len(inputs)))], setup).set_index("column")


@pytest.mark.parametrize(("rows", "copies"), [(400, 1), (100, 10)])
def test_importance_finds_the_rule_and_its_intervals_cover_the_truth(rows, copies):
    truth = pd.Series([0.5, 2 * 0.1 * 0.9, 0], NAMES)
    found = [rises(seed, rows, copies).loc[NAMES] for seed in range(60)]
    covered = np.mean([(each["low"] <= truth) & (truth <= each["high"]) for each in found], axis=0)
    assert covered.min() >= 0.9
    assert np.mean([each["low"]["flag"] for each in found]) > 0.05
    assert np.std([each["rise"]["coin"] for each in found]) < 0.5 / np.sqrt(rows) / 2


def test_the_cost_of_importance_is_bounded():
    assert effort(20 * 30_000, 1000) == (5000, 10)
    for work in (10**6, 10**7, 10**8):
        assert np.prod(effort(work, 10**6)) * work <= 10**11


def test_the_misses_of_a_known_noise():
    random, rows = np.random.default_rng(0), 20_000
    means = random.uniform(100, 1100, rows)
    targets = means + random.normal(0, np.where(means < 600, 1, 3))
    test = scoring.TestSet(Rows(None, None, np.arange(rows)), targets, [])
    predicted = scoring.Predictions.of_means(means, means[:, None] + [-2, 2])
    misses = describe_misses(test, predicted)["misses"]
    bands = pd.DataFrame(misses["bands"])
    assert bands["rows"].tolist() == [4000] * 5 and bands["lowest"].is_monotonic_increasing
    assert bands["typical_miss"][[0, 4]].tolist() == pytest.approx([0.6745, 3 * 0.6745], rel=0.06)
    assert misses["typical_width"] == pytest.approx(4)
    assert misses["coverage"] < misses["highest_coverage"] == pytest.approx(0.725, abs=0.02)


def sentence(seed, rows, truth=lambda stated: stated, copies=1):
    random = np.random.default_rng(seed)
    stated = random.beta(0.4, 0.8, (rows, 1))
    happened = random.random((rows, 1)) < truth(stated)
    own = (np.repeat(each, copies, axis=0) for each in (stated, happened, np.arange(rows)))
    found = {"bands": calibration_bands(*own), "reliability_class": 0}
    details = {"probabilities": found, "classes": ["ill"]}
    results = SimpleNamespace(details=details, metrics={"test_rows": rows * copies})
    return wrong_probabilities(results) or about_the_probabilities(results)[0]


@pytest.mark.parametrize(("rows", "copies"), [(40, 1), (1000, 1), (100, 20)])
def test_true_probabilities_are_seldom_doubted(rows, copies):
    assert sum("cannot" in sentence(seed, rows, copies=copies) for seed in range(100)) <= 8


def test_the_sentence_allows_for_the_number_of_rows():
    assert "40 test rows are too few to tell" in sentence(0, 40)
    assert "can be trusted, as far as 2,000 test rows can tell: those of 1% to" in sentence(0, 2000)
    assert "can be trusted" in sentence(0, 200_000, lambda stated: stated**1.03)


def test_small_probabilities_that_are_too_large_are_found():
    found = sentence(0, 2000, lambda stated: np.where(stated < 0.1, stated / 6, stated))
    assert "cannot be taken at face value: those of 1% to 10% for class 'ill'" in found
