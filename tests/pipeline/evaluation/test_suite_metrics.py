"""A suite's verdicts on simulated tables, whose truth is known."""

from collections import Counter

import numpy as np
import pytest

from beliefbox.methods import BUILT_IN
from beliefbox_pipeline.evaluation.suite import verdicts_of
from beliefbox_pipeline.workspace.claims import CLAIMS, MARGIN, REPRESENTATION
from beliefbox_pipeline.workspace.params import Experiment
from studies import small_experiment

EXPERIMENT = Experiment(**small_experiment(methods={name: {} for name in BUILT_IN}))
JOINT, BOXED, FINE_BOXED, BILEVEL, _, PRETRAINING, LONGER = CLAIMS


def simulated(seed, ratios, spread, kept=None, count=24, extreme=0.0):
    """Errors from 2 to 30%, with heavy-tailed noise whose paired differences have this spread.

    On an `extreme` share of the tables, the noise is ten times as large.
    """
    random, tables = np.random.default_rng(seed), {}
    for table in range(count):
        size = spread / 2 * (10 if table < extreme * count else 1)
        noise = np.exp(random.standard_t(4, len(BUILT_IN)) * size)
        usual = np.exp(random.uniform(np.log(0.03), np.log(0.3)))
        scores = {
            k: usual * ratios.get(k, 1) * v - 0.01 for k, v in zip(BUILT_IN, noise, strict=True)
        }
        shares = {name: mean + random.normal(0, 0.1) for name, mean in (kept or {}).items()}
        unused = {"rows": 1, "diverged": [], "kept_start": {}, "never_bound": {}}
        tables[str(table)] = dict(scores=scores, likelihood_kept=shares, **unused)
    return {k: v["verdict"] for k, v in verdicts_of(EXPERIMENT, tables, MARGIN).items()}


@pytest.mark.parametrize("extreme", [0, 1 / 8])
def test_each_claim_raises_a_false_alarm_in_about_one_suite_in_twenty(extreme):
    suites = [simulated(seed, {}, 0.1, extreme=extreme) for seed in range(400)]
    for claim in (JOINT, BOXED, BILEVEL, PRETRAINING, LONGER):
        false = np.mean([each[claim] in ("supported", "contradicted") for each in suites])
        assert 0 < false < 0.05 + 2 * np.sqrt(0.05 * 0.95 / len(suites))
    assert not any(each[FINE_BOXED] == "contradicted" for each in suites)


@pytest.mark.parametrize(("extreme", "least"), [(0, 95), (1 / 8, 80)])
def test_a_tenth_more_error_is_found_at_a_spread_of_a_tenth(extreme, least):
    ratios = {"ffn": 1.1, "bl": 1.1}
    suites = [simulated(seed, ratios, 0.1, extreme=extreme) for seed in range(100)]
    assert Counter(each[PRETRAINING] for each in suites)["supported"] >= least
    assert Counter(each[BILEVEL] for each in suites)["contradicted"] >= least


def test_a_difference_at_the_margin_is_seldom_said_not_to_matter():
    ratios = {"dbn-loss": 1 + MARGIN, "bl": 1.02}
    suites = [simulated(seed, ratios, 0.02) for seed in range(100)]
    small = "no difference that matters"
    assert Counter(each[JOINT] for each in suites)[small] <= 5
    assert Counter(each[BILEVEL] for each in suites)[small] >= 90
    assert {each[FINE_BOXED] for each in suites} == {"supported"}


@pytest.mark.parametrize(
    ("ratios", "verdict"),
    [
        ({"ffn-dbn": 1.3, "el-dbn": 1.3}, "supported"),
        ({"el-dbn": 1.3}, "undecided"),
        ({"ffn-dbn": 0.7, "el-dbn": 1.3}, "contradicted"),
    ],
)
def test_a_claim_about_two_methods_needs_both(ratios, verdict):
    assert simulated(0, ratios, 0.02)[BOXED] == verdict


@pytest.mark.parametrize(
    ("boxed", "free", "verdict"),
    [(0.8, 0.2, "supported"), (0.8, 0.8, "undecided"), (0.2, 0.1, "contradicted")],
)
def test_a_good_representation_keeps_half_and_more_than_without_a_box(boxed, free, verdict):
    assert simulated(0, {}, 0.1, {"ffn-dbn": boxed, "dbn-ffn": free})[REPRESENTATION] == verdict


def test_four_tables_decide_nothing():
    assert set(simulated(0, {"ffn": 3}, 0.001, count=4).values()) == {"undecided"}
