"""One seed of one method: its key, its tracked training and its artifact."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from rich.progress import Progress

from beliefbox.core.data import Parameters
from beliefbox.core.errors import DivergedError
from beliefbox.core.files import write_whole
from beliefbox.methods import PRETRAINED
from beliefbox.trained.model import Model
from beliefbox.trained.model_file import model_bytes
from beliefbox.training.health import layer_warnings, majority_warnings
from beliefbox.training.phases import Phase, Pretraining, phases_of
from beliefbox_pipeline.jobs.pool import Workers
from beliefbox_pipeline.jobs.runner import Job, positions
from beliefbox_pipeline.stored.accounts import Account, write_artifact
from beliefbox_pipeline.stored.artifacts import read_artifact
from beliefbox_pipeline.stored.checkpoints import Position
from beliefbox_pipeline.stored.split_files import Split
from beliefbox_pipeline.study.fingerprints import (
    digest,
    file_digest,
    training_code,
    training_settings,
)
from beliefbox_pipeline.study.params import Experiment
from beliefbox_pipeline.study.series import Point
from beliefbox_pipeline.study.workspace import Workspace
from beliefbox_pipeline.terminal import say, warn
from beliefbox_pipeline.tracking.outbox import Outbox
from beliefbox_pipeline.tracking.record import Record


@dataclass(frozen=True)
class SeedRun:
    job: Job
    account: Account
    artifact: Path
    #: The models that it builds on.
    earlier: list[Path]
    timing: Path


def plan_seed(
    workspace: Workspace,
    name: str,
    experiment: Experiment,
    method: str,
    seed: int,
    split: Split,
    point: Point | None = None,
) -> SeedRun:
    """With a `point`, the run is one of a series, and has that point's settings."""
    experiment = point.experiment if point else experiment
    homes = {each: point.home(name, each) if point else name for each in experiment.lineage(method)}
    *earlier, artifact = (workspace.artifact(home, each, seed) for each, home in homes.items())
    start: Parameters = {}
    start_sha256 = None
    if parent := experiment.start_of(method):
        start = read_artifact(workspace, homes[parent], experiment, parent, seed, split).parameters
        start_sha256 = file_digest(earlier[-1])
    home = homes[method]
    settings = training_settings(experiment, method)
    key = digest([home, method, seed, settings, split.sha256, start_sha256, training_code(method)])
    job = Job(
        f"{home} {method} seed {seed}",
        key,
        split,
        phases_of(split.setup(experiment, seed), method, experiment.settings_of(method)),
        start,
        workspace.checkpoints(f"{home.replace('/', '.')}.{method}") / f"seed-{seed}.checkpoint",
        experiment.checkpoint_every,
    )
    account = Account(
        key=key,
        experiment=f"{name}.{point.series}" if point else name,
        method=method,
        seed=seed,
        settings=settings,
        input_sha256=split.sha256,
        start_sha256=start_sha256,
    )
    return SeedRun(job, account, artifact, earlier, workspace.timing(key))


def run_seed(
    seed: SeedRun, workers: Workers, outbox: Outbox, bars: Progress
) -> DivergedError | None:
    """Train one seed. If it diverges, the other seeds still finish."""
    job, account = seed.job, seed.account
    outbox.post(Record(account=account, status="RUNNING"))
    try:
        for position in positions(job, workers, bars):
            account = post_progress(seed, position, outbox)
    except DivergedError as error:
        outbox.post(Record(account=account, status="FAILED", tags={"failure": str(error)}))
        say(f"{job.title}: stopped, because it diverged")
        return error

    parameters = job.phases[-1].outcome(position.state)
    model = _packed(seed, parameters)
    results = {
        "artifact_sha256": hashlib.sha256(model).hexdigest(),
        "best_epoch": None if account.method == PRETRAINED else position.state.best_epoch,
        "warnings": _warnings(job, parameters, position),
    }
    account = account.model_copy(update=results)
    # The record first: once the artifact is there, no later run comes back to this seed.
    seconds = f"{position.seconds:.1f}"
    outbox.post(Record(account=account, status="FINISHED", tags={"training_seconds": seconds}))
    write_whole(seed.timing, seconds)
    write_artifact(seed.artifact, model, account)
    job.checkpoint.unlink(missing_ok=True)
    announce(job, account, "trained")
    return None


def post_progress(seed: SeedRun, position: Position, outbox: Outbox) -> Account:
    history = dict(zip(map(_prefix, seed.job.phases), position.history, strict=False))
    account = seed.account.model_copy(update={"history": history})
    files = {name: _packed(seed, each) for name, each in _checkpoints(seed.job, position).items()}
    outbox.post(Record(account=account, status="RUNNING"), files)
    return account


def _packed(seed: SeedRun, parameters: Parameters) -> bytes:
    split, account = seed.job.split, seed.account
    about = (account.method, account.seed, account.settings)
    return model_bytes(Model(parameters, split.preprocessing, list(split.classes), *about))


def _prefix(phase: Phase) -> str:
    return f"rbm.{phase.layer}/" if isinstance(phase, Pretraining) else ""


def _checkpoints(job: Job, position: Position) -> dict[str, Parameters]:
    """What MLflow is to keep of this position, by file name."""
    phase, state = job.phases[position.phase], position.state
    kept = {}
    if state.epoch and state.epoch % job.pause_every == 0:
        kept[f"epoch-{state.epoch:04d}"] = state.parameters
    if phase.finished(state):
        kept |= {"best": state.best, "last": state.parameters}
    return {f"checkpoints/{_prefix(phase)}{name}.safetensors": each for name, each in kept.items()}


def _warnings(job: Job, parameters: Parameters, position: Position) -> list[str]:
    phase, data = job.phases[-1], job.split.data()
    model = Model(parameters, job.split.preprocessing, [], phase.name, phase.setup.seed)
    warnings = layer_warnings(model, data)
    if model.has_head:
        best = position.history[-1][position.state.best_epoch]
        warnings += majority_warnings(best, data, phase.setup.metric)
    return warnings


def announce(job: Job, account: Account, verb: str) -> None:
    if account.best_epoch is None:
        say(f"{job.title}: {verb}")
    else:
        error = account.history[""][account.best_epoch]["validation_error"]
        say(f"{job.title}: {verb}, validation error {error:.2%} at epoch {account.best_epoch}")
    for warning in account.warnings:
        warn(f"{job.title}: {warning}")
