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
    validation = pd.DataFrame({"label": 0, "group": range(rows), "fold": 1})

    def scores_of(method):
        losses = (random.random((3, rows)) < errors.get(method, 0.15)) * 1.0
        seeds = {seed: {"validation_error": row.mean()} for seed, row in enumerate(losses)}
        return Scores(seeds, validation_losses=list(losses))

    return [
        selected_method({method: scores_of(method) for method in METHODS}, validation, experiment)
        for _ in range(studies)
    ]


def test_among_equals_the_selected_method_is_dbn_ffn():
    assert selections({}, rows=60).count("dbn-ffn") >= 95


def test_a_method_that_is_clearly_better_is_selected():
    assert selections({"bl": 0.07}, rows=1000).count("bl") >= 90
