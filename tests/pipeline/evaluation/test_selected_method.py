"""Noise does not decide which method is selected."""

import numpy as np
import pandas as pd

from beliefbox.methods import METHODS
from beliefbox_pipeline.evaluation.scoring import Scores, selected_method
from beliefbox_pipeline.workspace.params import Experiment
from studies import small_experiment


def selections(errors, rows, studies=100):
    experiment = Experiment(**small_experiment(methods={name: {} for name in METHODS}))
    random = np.random.default_rng(0)

    experiment = experiment.model_copy(update={"seeds": [0, 1, 2]})
    lines = pd.MultiIndex.from_product([list(METHODS), range(3), range(rows)])
    rates = np.array([errors.get(method, 0.15) for method in lines.get_level_values(0)])
    rest = {"label": 0, "group": lines.get_level_values(2), "fold": 0}

    def scores():
        validation = pd.DataFrame(
            {"loss": (random.random(len(lines)) < rates) * 1.0, **rest}, lines
        )
        by_seed = validation["loss"].groupby(level=[0, 1]).mean().to_frame("validation_error")
        return Scores(by_seed, None, validation, None, {})

    return [selected_method(scores(), experiment) for _ in range(studies)]


def test_among_equals_the_selected_method_is_dbn_ffn():
    assert selections({}, rows=60).count("dbn-ffn") >= 95


def test_a_method_that_is_clearly_better_is_selected():
    assert selections({"bl": 0.07}, rows=1000).count("bl") >= 90
