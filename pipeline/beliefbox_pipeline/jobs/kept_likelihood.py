"""The likelihood of each first RBM on the δ path, stored beside its model."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from beliefbox.core.data import spread_sample
from beliefbox.core.files import write_whole
from beliefbox.trained import annealing, enumeration
from beliefbox.trained.model_file import load_model
from beliefbox.trained.stored_rbm import bernoulli, layers_of
from beliefbox_pipeline.jobs.seed_run import SeedRun
from beliefbox_pipeline.stored.likelihoods import Likelihood, likelihood_path, read_likelihood
from beliefbox_pipeline.study.fingerprints import code, digest, file_digest
from beliefbox_pipeline.study.params import DeltaPath
from beliefbox_pipeline.terminal import say

_SAMPLE_ROWS = 10_000
_ANNEALING_STEPS_A_REFIT_STEP = 3


def measure_likelihoods(seeds: list[SeedRun], settings: DeltaPath) -> None:
    stored = {path for seed in seeds for path in seed.artifact.parent.glob("likelihood-*")}
    for path in stored - {likelihood_path(seed.artifact) for seed in seeds}:
        path.unlink()
    # One thread a product, so that the number of cores changes no byte.
    with threadpool_limits(1), ThreadPoolExecutor(os.cpu_count()) as threads:
        list(threads.map(partial(_measure, settings), seeds))


def _measure(settings: DeltaPath, seed: SeedRun) -> None:
    effort = (settings.chains, settings.steps)
    key = digest([file_digest(seed.artifact), seed.job.split.sha256, effort, code("likelihood")])
    if (stored := read_likelihood(seed.artifact)) and stored.key == key:
        return
    layer, data = layers_of(load_model(seed.artifact))[0], seed.job.split.data()
    random = np.random.default_rng(seed.account.seed)
    rows, held_out = (
        each[spread_sample(len(each), _SAMPLE_ROWS)]
        for each in (data.inputs, data.validation_inputs)
    )
    if not layer.gaussian:  # a binary model gives no probability to grey values
        rows, held_out = bernoulli(rows, random), bernoulli(held_out, random)
    base = annealing.independent_bias(rows, layer.gaussian)
    if enumeration.is_small(layer):
        layer = enumeration.refit_visible_bias(layer, rows)
        log_z, error = enumeration.log_partition(layer), 0.0
    else:
        refit_steps = 1 + settings.steps // _ANNEALING_STEPS_A_REFIT_STEP
        layer = annealing.refit_visible_bias(layer, rows, random, settings.chains, refit_steps)
        log_z, error = annealing.log_partition(layer, base, random, *effort)
    found = Likelihood(
        key=key,
        value=float(-layer.free_energy(held_out).mean() - log_z),
        error=error,
        independent=annealing.independent_log_likelihood(layer, base, held_out),
    )
    write_whole(likelihood_path(seed.artifact), found.model_dump_json())
    say(f"{seed.job.title}: log-likelihood {found.value:.2f} ± {error:.2f}")
