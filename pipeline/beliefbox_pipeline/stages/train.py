"""The stages pretrain, finetune, box and joint, which differ only by the method table."""

import shutil

from beliefbox.core.errors import BeliefboxError, DivergedError
from beliefbox.core.memory import check_memory, training_bytes
from beliefbox.methods import PRETRAINED
from beliefbox_pipeline.jobs.pool import Needs, open_workers
from beliefbox_pipeline.jobs.seed_run import SeedRun, announce, plan_seed, run_seed
from beliefbox_pipeline.stored.accounts import account_path, read_account
from beliefbox_pipeline.stored.split_files import Split, read_splits
from beliefbox_pipeline.study.params import Experiment
from beliefbox_pipeline.study.params_file import read_experiment
from beliefbox_pipeline.study.plan import stage_of
from beliefbox_pipeline.study.workspace import Workspace
from beliefbox_pipeline.terminal import progress
from beliefbox_pipeline.tracking.outbox import open_outbox
from beliefbox_pipeline.tracking.store import check_server_unless_piped


def train(workspace: Workspace, stage: str, name: str, method: str) -> None:
    experiment = read_experiment(workspace.params, name)
    if stage != "pretrain":
        check_method(workspace, name, experiment, method)
        if stage_of(method) != stage:
            raise BeliefboxError(
                f"{method} is run by `beliefbox {stage_of(method)} {name} {method}`"
            )
    splits = read_splits(workspace, name, experiment)
    job_bytes = memory_needed(name, experiment, method, splits[experiment.seeds[0]])
    check_server_unless_piped()
    with workspace.only_one(f"{name}.{method}"):
        seeds = [plan_seed(workspace, name, experiment, method, *each) for each in splits.items()]
        train_seeds(workspace, name, experiment, seeds, job_bytes)


def train_seeds(
    workspace: Workspace, name: str, experiment: Experiment, seeds: list[SeedRun], job_bytes: int
) -> None:
    """Train those runs of one method that are out of date."""
    first, pending, failures = seeds[0].account, _discard_stale(seeds), []
    if pending:
        title, used = f"{first.experiment}.{first.method}", [seed.job.split for seed in pending]
        needs = Needs(title, used, [first.method], experiment.threads, len(pending), job_bytes)
        with open_workers(needs) as workers, open_outbox(workspace) as outbox, progress() as bars:
            for artifact in dict.fromkeys(each for seed in pending for each in seed.earlier):
                outbox.post_stored(artifact)
            failures = workers.each(lambda seed: run_seed(seed, workers, outbox, bars), pending)
    for folder in {seed.job.checkpoint.parent for seed in seeds}:
        shutil.rmtree(folder, ignore_errors=True)
    if failure := next(filter(None, failures), None):
        key = "pretrain" if first.method == PRETRAINED else f"methods.{first.method}"
        raise DivergedError(f"{failure} under experiments.{name}.{key} in {workspace.params}")


def check_method(workspace: Workspace, name: str, experiment: Experiment, method: str) -> None:
    if method not in experiment.methods:
        raise BeliefboxError(
            f"{workspace.params}: experiments.{name}.methods has no {method!r}. "
            f"It has: {', '.join(experiment.methods)}"
        )


def memory_needed(name: str, experiment: Experiment, method: str, split: Split) -> int:
    """The bytes that one job takes. A job that cannot fit is refused."""
    data, batch_size = split.data(), experiment.settings_of(method).batch_size
    rows = len(data.inputs) + len(data.validation_inputs)
    needed = training_bytes(rows, split.preprocessing.width, experiment.layers, batch_size)
    remedy = f"lower layers, batch_size or data.fraction under experiments.{name}"
    check_memory(f"{method} with layers {experiment.layers}", needed, remedy)
    return needed


def _discard_stale(seeds: list[SeedRun]) -> list[SeedRun]:
    """Keep the models that these settings, inputs and code made. Returns the other seeds."""
    pending, kept = [], set()
    for seed in seeds:
        stored = read_account(seed.artifact)
        if stored and stored.key == seed.job.key:
            kept |= {seed.artifact, account_path(seed.artifact)}
            announce(seed.job, stored, "already trained")
        else:
            pending.append(seed)
    for path in {path for seed in seeds for path in seed.artifact.parent.glob("seed-*")} - kept:
        path.unlink()
    return pending
