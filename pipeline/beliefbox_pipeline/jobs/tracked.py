"""Training one job, and telling MLflow how it goes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from beliefbox.core.data import Parameters
from beliefbox.core.errors import DivergedError
from beliefbox.core.files import write_whole
from beliefbox_pipeline.jobs.job import Job, metric_prefix
from beliefbox_pipeline.jobs.runner import Advance, JobRunner
from beliefbox_pipeline.stored.checkpoints import Position
from beliefbox_pipeline.stored.training_records import TrainingRecord, write_artifact
from beliefbox_pipeline.tracking.outbox import Outbox
from beliefbox_pipeline.tracking.record import Record


def train_tracked(
    job: Job,
    start: Path | None,
    advance: Advance,
    outbox: Outbox | None,
    say: Callable[[str], None],
    watch: Callable[[JobRunner, Position], None],
) -> TrainingRecord:
    """The model goes among the finished ones, from where its stage takes it."""
    record = job.training_record(start)
    runner = job.runner(record, start)

    def post(status: Any, **tags: str) -> None:
        if outbox:
            outbox.post(Record(training_record=record, status=status, tags=tags))

    post("RUNNING")
    try:
        for position in runner.positions(advance, say):
            if outbox:
                record = post_progress(job, record, position, outbox)
            watch(runner, position)
    except DivergedError as error:
        post("FAILED", failure=str(error))
        job.checkpoint.unlink(missing_ok=True)
        raise

    model, record = job.result(record, position)
    # The record first: once the model is there, no later run comes back to this job.
    seconds = f"{position.seconds:.1f}"
    post("FINISHED", training_seconds=seconds, device=position.device)
    write_whole(job.workspace.timing(record.key), seconds)
    write_artifact(job.workspace.finished(job.artifact), model, record)
    job.checkpoint.unlink(missing_ok=True)
    return record


def post_progress(
    job: Job, record: TrainingRecord, position: Position, outbox: Outbox
) -> TrainingRecord:
    record = job.with_history(record, position)
    files = {name: job.packed(each) for name, each in _checkpoints(job, position).items()}
    outbox.post(Record(training_record=record, status="RUNNING"), files, position.seconds)
    return record


def _checkpoints(job: Job, position: Position) -> dict[str, Parameters]:
    """What MLflow is to keep of this position, by file name."""
    phase, state = job.phases[position.phase], position.state
    kept = {}
    if state.epoch and state.epoch % job.experiment.checkpoint_every == 0:
        kept[f"epoch-{state.epoch:04d}"] = state.parameters
    if phase.finished(state):
        kept |= {"best": state.best, "last": state.parameters}
    folder = f"checkpoints/{metric_prefix(phase)}"
    return {f"{folder}{name}.safetensors": each for name, each in kept.items()}
