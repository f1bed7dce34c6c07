"""The likelihood of each first RBM on the δ path, stored beside its model."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from beliefbox.core.arithmetic import Draws
from beliefbox.core.data import spread_sample
from beliefbox.core.files import write_whole
from beliefbox.core.rbm import free_energy
from beliefbox.core.units import BINARY
from beliefbox.trained import annealing, enumeration
from beliefbox.trained.model_file import load_model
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
    rbm, data = load_model(seed.artifact).rbms[0], seed.job.split.data()
    random = np.random.default_rng(seed.account.seed)
    rows, held_out = (
        each[spread_sample(len(each), _SAMPLE_ROWS)]
        for each in (data.inputs, data.validation_inputs)
    )
    if rbm.visible_units == BINARY:  # a binary model gives no probability to grey values
        rows, held_out = map(Draws(random).bernoulli, (rows, held_out))
    base = annealing.independent_bias(rbm, rows)
    if enumeration.is_small(rbm):
        rbm = enumeration.refit_visible_bias(rbm, rows)
        log_z, error = enumeration.log_partition(rbm), 0.0
    else:
        refit_steps = 1 + settings.steps // _ANNEALING_STEPS_A_REFIT_STEP
        rbm = annealing.refit_visible_bias(rbm, rows, random, settings.chains, refit_steps)
        log_z, error = annealing.log_partition(rbm, base, random, *effort)
    found = Likelihood(
        key=key,
        value=float(-free_energy(rbm, held_out).mean() - log_z),
        error=error,
        independent=annealing.independent_log_likelihood(rbm, base, held_out),
    )
    write_whole(likelihood_path(seed.artifact), found.model_dump_json())
    say(f"{seed.job.title}: log-likelihood {found.value:.2f} ± {error:.2f}")
