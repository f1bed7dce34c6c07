"""Driving one job through its phases, a task at a time, with a checkpoint after each."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rich.progress import Progress

from beliefbox.core.data import Parameters
from beliefbox.training.phases import Phase, Pretraining
from beliefbox.training.starts import initial_state
from beliefbox_pipeline.jobs.pool import Workers
from beliefbox_pipeline.stored.checkpoints import Position, load_checkpoint, save_checkpoint
from beliefbox_pipeline.stored.split_files import Split
from beliefbox_pipeline.terminal import Bar, say

# Tasks start short, for a lively progress bar, and lengthen to spread their fixed cost.
# The longest is the most that an interruption loses, unless one epoch takes longer.
_SHORTEST_TASK_SECONDS = 1.0
_LONGEST_TASK_SECONDS = 25.0


@dataclass(frozen=True)
class Job:
    title: str
    #: A digest of the settings, inputs and code.
    key: str
    split: Split
    phases: list[Phase]
    #: θ*, as read from its artifact. Empty for a random start.
    start: Parameters
    checkpoint: Path
    #: A task ends at every multiple of this many epochs.
    pause_every: int


def positions(job: Job, workers: Workers, bars: Progress) -> Iterator[Position]:
    """Train, yielding the position after each task.

    A position is saved once the caller has dealt with it, so a resumed job misses none. The last
    is never saved: the caller stores the result and deletes the checkpoint.
    """
    position = load_checkpoint(job.checkpoint, job.key)
    if position:
        say(f"{job.title}: carrying on from {_describe(job, position)}")
    else:
        position = Position(initial_state(job.phases[0], job.split.data(), job.start), [[]])
    total = sum(phase.settings.epochs for phase in job.phases)
    bar = Bar(bars, job.title, total, _epochs_done(job, position))
    epochs, trained_seconds = 1, 0.0
    try:
        while True:
            phase, state, history = job.phases[position.phase], position.state, position.history
            if phase.finished(state):
                stored, phase = phase.outcome(state), job.phases[position.phase + 1]
                state, history = initial_state(phase, job.split.data(), stored), [*history, []]
                epochs = 1
            epochs = min(epochs, job.pause_every - state.epoch % job.pause_every)
            state, rows, seconds = workers.advance(job.split, phase, state, epochs)
            position = Position(
                state, [*history[:-1], history[-1] + rows], position.seconds + seconds
            )
            bar.update(_epochs_done(job, position), _describe(job, position))
            yield position
            if phase is job.phases[-1] and phase.finished(state):
                return
            save_checkpoint(job.checkpoint, job.key, position)
            trained_seconds += seconds
            wanted = min(max(trained_seconds / 4, _SHORTEST_TASK_SECONDS), _LONGEST_TASK_SECONDS)
            epochs = max(1, int(epochs * wanted / seconds))
    finally:
        bar.close()


def _epochs_done(job: Job, position: Position) -> int:
    return sum(each.settings.epochs for each in job.phases[: position.phase]) + position.state.epoch


def _describe(job: Job, position: Position) -> str:
    phase, row = job.phases[position.phase], position.history[-1][-1]
    epoch = f"epoch {position.state.epoch}/{phase.settings.epochs}"
    if isinstance(phase, Pretraining):
        return f"layer {phase.layer + 1}, {epoch}, reconstruction {row['reconstruction_error']:.4f}"
    return f"{epoch}, validation error {row['validation_error']:.2%}"
