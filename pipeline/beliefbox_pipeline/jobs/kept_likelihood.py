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
from beliefbox_pipeline.jobs.job import Job
from beliefbox_pipeline.stored.likelihoods import Likelihood, likelihood_path, read_likelihood
from beliefbox_pipeline.study.code import digest, file_digest
from beliefbox_pipeline.study.fingerprints import code
from beliefbox_pipeline.study.params import DeltaPath
from beliefbox_pipeline.terminal import say

_SAMPLE_ROWS = 10_000
_ANNEALING_STEPS_A_REFIT_STEP = 3


def measure_likelihoods(jobs: list[Job], settings: DeltaPath) -> None:
    stored = {path for job in jobs for path in job.artifact.parent.glob("likelihood-*")}
    for path in stored - {likelihood_path(job.artifact) for job in jobs}:
        path.unlink()
    # One thread a product, so that the number of cores changes no byte.
    with threadpool_limits(1), ThreadPoolExecutor(os.cpu_count()) as threads:
        list(threads.map(partial(_measure, settings), jobs))


def _measure(settings: DeltaPath, job: Job) -> None:
    effort = (settings.chains, settings.steps)
    key = digest([file_digest(job.artifact), job.split.sha256, effort, code("likelihood")])
    if (stored := read_likelihood(job.artifact)) and stored.key == key:
        return
    rbm, data = load_model(job.artifact).rbms[0], job.split.data()
    random = np.random.default_rng(job.draw.seed)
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
    write_whole(likelihood_path(job.artifact), found.model_dump_json())
    say(f"{job.title}: log-likelihood {found.value:.2f} ± {error:.2f}")
