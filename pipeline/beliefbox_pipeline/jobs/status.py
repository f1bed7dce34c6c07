"""A job's place in the queue, and how far it has got."""

from dataclasses import dataclass, field
from pathlib import Path

from beliefbox.core.errors import BeliefboxError
from beliefbox.training.effort import seconds_an_epoch
from beliefbox_pipeline.jobs.job import Job
from beliefbox_pipeline.jobs.runner import JobRunner
from beliefbox_pipeline.stored.checkpoints import Position
from beliefbox_pipeline.stored.training_records import TrainingRecord, read_record, write_artifact

# DVC needs a moment between stages, which is best spent while other jobs still train.
_AWAITED_SECONDS = 2.0


@dataclass(eq=False)
class JobStatus:
    job: Job
    #: The job that makes its start, if that is in the queue too.
    parent: "JobStatus | None" = None
    children: list["JobStatus"] = field(default_factory=list)
    #: Known once its start is there.
    key: str | None = None
    start: Path | None = None
    running: bool = False
    #: Where its model lies, once it has one.
    model: Path | None = None
    error: Exception | None = None
    #: Whether a stage is waiting for it.
    awaited: bool = False
    #: Whether this run trains it, and has not found it trained.
    counts: bool = True
    share_done: float = 0.0
    note: str = ""
    #: A guess at the whole job's seconds.
    effort: float = field(init=False)

    def __post_init__(self) -> None:
        data = self.job.split.data
        self.effort = sum(
            seconds_an_epoch(phase, len(phase.rows(data)[0]), data.inputs.shape[1])
            * phase.settings.epochs
            for phase in self.job.phases
        )

    @property
    def ended(self) -> bool:
        return bool(self.model or self.error)

    @property
    def effort_left(self) -> float:
        return 0.0 if self.ended else self.effort * (1 - self.share_done)

    def urgency(self) -> float:
        """The longest chain of work that starts with it, so that the cores finish together."""
        later = max((child.urgency() for child in self.children), default=0.0)
        return self.effort_left + later + _AWAITED_SECONDS * self.awaited

    def resolve(self) -> None:
        """Work out its key if its start is ready, and see whether it is already trained."""
        if self.key or self.ended or (self.parent and not self.parent.ended):
            return
        try:
            if self.parent and self.parent.error:
                raise self.parent.error
            self.start = self.parent.model if self.parent else self.job.start
            self.key = self.job.training_record(self.start).key
        except Exception as error:  # for its own stage to find, if that ever runs
            self.error = error
        else:
            self.look_for_model()
        self.counts = not self.ended

    def look_for_model(self) -> None:
        for path in (self.job.artifact, self.job.workspace.finished(self.job.artifact)):
            if (record := read_record(path)) and record.key == self.key:
                self.model = path
                return

    def store(self) -> TrainingRecord | None:
        """Put its model among its stage's outputs, unless it failed."""
        if self.error:
            return None
        if not (self.model and (record := read_record(self.model))):
            raise BeliefboxError(f"{self.model} was removed. Run the same command again")
        if self.model != self.job.artifact:
            write_artifact(self.job.artifact, self.model.read_bytes(), record)
        return record

    def watch(self, runner: JobRunner, position: Position) -> None:
        self.share_done = runner.epochs_done(position) / max(runner.epochs, 1)
        self.note = runner.describe(position)
