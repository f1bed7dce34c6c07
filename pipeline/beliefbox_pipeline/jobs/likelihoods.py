"""The likelihood of each first RBM on the δ path, stored beside its model."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import joblib
from threadpoolctl import threadpool_limits

from beliefbox.core.files import digest, file_digest, write_whole
from beliefbox.methods import PRETRAINED
from beliefbox.trained.likelihood import log_likelihood
from beliefbox.trained.model_file import load_model
from beliefbox_pipeline.jobs.job import Job
from beliefbox_pipeline.stored.artifacts import (
    STANDARD_ERRORS,
    Likelihood,
    likelihood_path,
    read_likelihood,
)
from beliefbox_pipeline.terminal import say
from beliefbox_pipeline.workspace.fingerprints import training_code
from beliefbox_pipeline.workspace.params import DeltaPath


def measure_likelihoods(jobs: list[Job], settings: DeltaPath) -> None:
    # One thread a product, so that the number of cores changes no byte.
    with threadpool_limits(1), ThreadPoolExecutor(joblib.cpu_count()) as threads:
        list(threads.map(partial(_measure, settings), jobs))


def _measure(settings: DeltaPath, job: Job) -> None:
    effort = (settings.chains, settings.steps)
    key = digest([file_digest(job.artifact), job.split.sha256, effort, training_code(PRETRAINED)])
    if (stored := read_likelihood(job.artifact)) and stored.key == key:
        return
    rbm = load_model(job.artifact).rbms[0]
    measured = log_likelihood(rbm, job.split.data, job.repeat.seed, *effort)
    error = measured.margin / STANDARD_ERRORS
    bias = measured.visible_bias.round(4).tolist() if job.split.preprocessing.images else None
    likelihood = Likelihood(
        key=key,
        value=measured.value,
        error=error,
        independent=measured.independent,
        visible_bias=bias,
    )
    write_whole(likelihood_path(job.artifact), likelihood.model_dump_json())
    say(f"{job.title}: log-likelihood {likelihood.value:.2f} ± {measured.margin:.2f}")
