"""`beliefbox sweep`. It reads training and validation rows alone."""

import shutil
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from beliefbox.core.data import Parameters
from beliefbox.core.errors import BeliefboxError, DivergedError
from beliefbox.core.files import digest, file_digest
from beliefbox.core.metrics import METRICS, rank
from beliefbox.study.entries import Entry
from beliefbox.training.health import majority_warnings
from beliefbox.training.phases import Row
from beliefbox_pipeline.arguments import ExperimentName
from beliefbox_pipeline.commands.search import Journal, Outcome, Trial, next_round
from beliefbox_pipeline.commands.select import in_one_line
from beliefbox_pipeline.jobs import workers
from beliefbox_pipeline.jobs.job import Job, jobs_of
from beliefbox_pipeline.jobs.runner import JobRunner, Position
from beliefbox_pipeline.jobs.trainer import Routine, Trainer
from beliefbox_pipeline.stored.split_files import is_current
from beliefbox_pipeline.stored.training_records import TrainingRecord
from beliefbox_pipeline.terminal import Bar, say, show_table, warn
from beliefbox_pipeline.tracking.log import check_store
from beliefbox_pipeline.workspace.fingerprints import training_code
from beliefbox_pipeline.workspace.params import Experiment
from beliefbox_pipeline.workspace.params_file import (
    check_method,
    checked_edit,
    read_experiment,
    read_params,
    read_yaml,
    write_params,
    yaml_text,
)
from beliefbox_pipeline.workspace.paths import Workspace

_TRIALS_SHOWN = 10


@dataclass(frozen=True)
class _Search:
    """What every trial of a sweep shares."""

    #: The method on the first seed and fold, as params.yaml has it.
    job: Job
    #: The stored models that the trials build on. There are none if each trial trains its own.
    stored: list[Path]
    start: Parameters
    start_sha256: str | None

    @property
    def title(self) -> str:
        return f"sweep.{self.job.name}.{self.job.entry.name}"

    def jobs(self, values: dict[str, Any]) -> list[Job]:
        """What a trial with these values trains in turn, shortened if the sweep says so."""
        experiment, method = self.job.experiment, self.job.entry.name
        settings = experiment.model_dump(exclude_unset=True)
        if experiment.sweep.epochs is not None:
            values = {"epochs": experiment.sweep.epochs, **values}
        _assign(settings, experiment.lineage(method), values)
        tried = Experiment.model_validate(settings)
        entries = map(tried.entry, tried.lineage(method)[len(self.stored) :])
        return [replace(self.job, experiment=tried, entry=entry) for entry in entries]

    def key(self, values: dict[str, Any]) -> str:
        codes = [(job.entry.recipe, training_code(job.entry.method)) for job in self.jobs(values)]
        inputs = [self.job.repeat.seed, self.job.split.sha256, self.start_sha256]
        return digest([self.title, inputs, codes])


def sweep(
    workspace: Workspace,
    name: ExperimentName,
    method: Annotated[
        str, typer.Argument(help="A method's id, such as ffn-dbnopt, or an entry's name.")
    ],
    trials: Annotated[
        int | None, typer.Option(min=1, help="How many in all, if not as params.yaml says.")
    ] = None,
    apply: Annotated[
        bool, typer.Option("--apply", help="Write the winner into params.yaml.")
    ] = False,
) -> None:
    """Search a method's settings on the validation metric."""
    experiment = read_experiment(workspace.params, name)
    check_method(workspace.params, name, experiment, method)
    settings, ranges = experiment.sweep, experiment.ranges_for(method)
    if experiment.data.refit:
        raise BeliefboxError(
            f"{workspace.params}: experiments.{name}.data.refit trains on the validation rows, "
            "so they cannot judge a trial. Unset it to sweep"
        )
    if not ranges:
        raise BeliefboxError(
            f"{workspace.params}: experiments.{name}.sweep.ranges has nothing that {method} reads. "
            "Add, say, `learning_rate: {low: 0.05, high: 1, log: true}`"
        )
    search = _search(jobs_of(workspace, name, experiment, [method])[0], set(ranges))
    shapes = ranges["layers"].choices if "layers" in ranges else None
    job_bytes = max(
        search.jobs({"layers": layers})[-1].memory for layers in shapes or [search.job.entry.layers]
    )
    check_store(workspace)

    # Keyed by one fixed point of the ranges, so that `--apply` does not invalidate its own search.
    corner = {key: span.choices[0] if span.choices else span.low for key, span in ranges.items()}
    spaces = {key: repr(span) for key, span in ranges.items()}
    key = digest([search.key(corner), spaces, settings.seed, settings.round])
    path, trials = workspace.sweep_journal(name, method), trials or settings.trials
    with workspace.only_one(search.title):
        journal = Journal.read(path, key)
        if pending := set(range(trials)) - set(journal.outcomes):
            with Trainer(workspace, experiment.threads) as trainer:
                _run_rounds(search, journal, path, pending, trainer, job_bytes)
        shutil.rmtree(workspace.checkpoints(search.title), ignore_errors=True)

    winner = _summarise(name, experiment.metric, journal.outcomes)
    if apply:
        with workspace.editing_params():
            _apply(workspace, name, method, winner)
    else:
        say(f"Write it into params.yaml with `beliefbox sweep {name} {method} --apply`")
        if _tests_tuning_rows(experiment):
            say("If you write it in by hand, also set `tuned: true` under `data`.")


def _search(job: Job, searched: set[str]) -> _Search:
    if not is_current(job.split, job.experiment.data):
        raise BeliefboxError(
            f"{job.split.folder} is out of date. Run `dvc repro stratify@{job.name}`"
        )
    if not job.start or any(key == "layers" or key.startswith("pretrain.") for key in searched):
        return _Search(job, [], {}, None)
    stored = job.lineage[:-1]
    for entry, path in zip(job.experiment.lineage(job.entry.name), stored, strict=False):
        if job.experiment.entry(entry).differs_from(job.stored_model(entry).settings):
            raise BeliefboxError(f"{path} was trained with other settings. Run `dvc repro` first")
    return _Search(job, stored, job.read_start(), file_digest(job.start))


def _run_rounds(
    search: _Search, journal: Journal, path: Path, pending: set[int], trainer: Trainer, memory: int
) -> None:
    experiment, entry = search.job.experiment, search.jobs({})[-1].entry
    settings, ranges = experiment.sweep, experiment.ranges_for(entry.name)

    def routine_of(trial: Trial) -> Routine:
        journal.outcomes[trial.number] = yield from _run_trial(search, trial, trainer)
        journal.write(path)

    for first in sorted({number - number % settings.round for number in pending}):
        trials = next_round(first, journal, settings, ranges, entry.method, entry.settings.epochs)
        starts = {trial: () for trial in trials if trial.number in pending}
        trainer.run(starts, routine_of, memory)


def _run_trial(
    search: _Search, trial: Trial, trainer: Trainer
) -> Generator[workers.Step, workers.Outcome, Outcome]:
    jobs, split, metric = search.jobs(trial.values), search.job.split, search.job.experiment.metric
    phases = [phase for job in jobs for phase in job.phases]
    title, record = f"trial {trial.number}", _training_record(search, trial, jobs[-1].entry)
    checkpoint = search.job.workspace.checkpoints(search.title) / f"trial-{trial.number}.checkpoint"
    # Short tasks, so that a hopeless trial is stopped soon.
    pause_every = max(1, phases[-1].settings.epochs // 10)
    runner = JobRunner(title, record.key, split, phases, search.start, checkpoint, pause_every)
    bar, rows, curve = Bar(trainer.bars, title, 1), list[Row](), list[float]()
    is_pruned = False

    def kept_row() -> Row:
        """That of the epoch which the trial would keep if it ended here."""
        return rows[-1] if phases[-1].keeps_last else min(rows, key=phases[-1].rank)

    def watch(position: Position) -> bool:
        nonlocal is_pruned
        bar.update(runner.share_done(position), runner.describe(position))
        if position.phase < len(phases) - 1:
            return False
        for row in position.history[-1][len(rows) :]:
            rows.append(row)
            curve.append(rank(kept_row(), metric)[0])
            is_pruned = trial.is_hopeless(len(curve) - 1, curve[-1])
            if is_pruned:
                break
        so_far = {"history": {"": rows}, "best_epoch": int(kept_row()["epoch"])}
        trainer.log.progress(record.model_copy(update=so_far), position.seconds)
        return is_pruned

    trainer.log.begin(record, search.stored, {"trial": str(trial.number)})
    try:
        with closing(bar):
            yield from runner.steps(watch)
    except DivergedError as error:
        trainer.log.end(record.key, "FAILED", {"failure": str(error), "outcome": "failed"})
        say(f"{title} failed: {error}")
        return Outcome(values=trial.values, state="failed")
    state: Any = "pruned" if is_pruned else "complete"
    best = kept_row()
    # A trial leaves no model that could be calibrated and scored.
    names = [key for key in best if key.startswith("validation_") and "calibrated" not in key]
    scores = {f"best_uncalibrated_{key}": best[key] for key in names}
    trainer.log.end(record.key, "FINISHED", {"outcome": state}, scores)
    ending = f"{state} at epoch {len(curve) - 1}: {_score(curve[-1], metric)}"
    say(f"{title} {ending} with {_words(trial.values)}")
    warnings = majority_warnings(best, split.data, metric)
    return Outcome(
        values=trial.values, state=state, rank=rank(best, metric), curve=curve, warnings=warnings
    )


def _training_record(search: _Search, trial: Trial, entry: Entry) -> TrainingRecord:
    of_the_stack = {k: v for k, v in trial.values.items() if k.startswith("pretrain.")}
    return TrainingRecord(
        key=digest([search.key(trial.values), trial.number]),
        experiment=f"{search.job.name}.sweeps",
        method=entry.method,
        entry=entry.name,
        seed=search.job.repeat.seed,
        settings=entry.recipe | of_the_stack,
        input_sha256=search.job.split.sha256,
        start_sha256=search.start_sha256,
    )


def _summarise(name: str, metric: str, outcomes: dict[int, Outcome]) -> dict[str, Any]:
    ranked = sorted((o.rank, n) for n, o in outcomes.items() if o.state == "complete" and o.rank)
    if not ranked:
        raise BeliefboxError(
            f"every trial diverged. Lower the rates under experiments.{name}.sweep"
        )
    shown = {metric: f"Validation {METRICS[metric].title}"}
    if metric != "rmse":
        shown.setdefault("log_loss", "Log loss")  # which breaks ties
    lines = [
        (number, *map(_score, scores, shown), _words(outcomes[number].values))
        for scores, number in ranked[:_TRIALS_SHOWN]
    ]
    show_table(("Trial", *shown.values(), "Settings"), lines)
    states = [outcome.state for outcome in outcomes.values()]
    counts = ", ".join(f"{states.count(s)} {s}" for s in ("complete", "pruned", "failed"))
    winner = outcomes[ranked[0][1]].values
    say(f"{counts}. The winner is trial {ranked[0][1]}: {_words(winner)}")
    for warning in outcomes[ranked[0][1]].warnings:
        warn(f"the winner is {warning}")
    return winner


def _apply(workspace: Workspace, name: str, method: str, values: dict[str, Any]) -> None:
    path = workspace.params
    before, document = read_params(path), read_yaml(path, keep_comments=True)
    lists = {key: in_one_line(value) for key, value in values.items() if isinstance(value, list)}
    chain = before.experiments[name].lineage(method)
    _assign(document["experiments"][name], chain, values | lists)
    expected = before.model_dump(exclude_unset=True)
    _assign(expected["experiments"][name], chain, values)
    withheld = _tests_tuning_rows(before.experiments[name])
    if withheld:
        for edition in (document, expected):
            edition["experiments"][name]["data"]["tuned"] = True
    edited = yaml_text(document)
    if checked_edit(path, edited).model_dump(exclude_unset=True) != expected:
        raise BeliefboxError(
            f"{path}: experiments.{name} shares settings through a YAML anchor, so writing the "
            "winner would change others too. Write it in by hand"
        )
    write_params(path, edited)
    if withheld:
        say("Set `data.tuned`, so that no fold is tested on the rows that chose the winner.")
    say(f"Wrote it into {path}. Run `dvc repro`.")


def _tests_tuning_rows(experiment: Experiment) -> bool:
    """One fold's validation rows are the others' test rows. By time, they precede all of those."""
    data = experiment.data
    return bool(data.folds) and not (data.tuned or data.time)


def _assign(experiment: Any, lineage: list[str], values: dict[str, Any]) -> None:
    """`layers` and `pretrain` are the experiment's, unless the lineage has its own."""
    entries = [experiment["methods"][name] for name in lineage if name in experiment["methods"]]
    for key, value in values.items():
        part, _, name = key.partition(".")
        if part not in ("layers", "pretrain"):
            entries[-1][key] = value
            continue
        for owner in [entry for entry in entries if part in entry] or [experiment]:
            (owner[part] if name else owner)[name or part] = value


def _score(value: float, metric: str) -> str:
    """From a trial's rank, in which less is always better."""
    return METRICS[metric].text(METRICS[metric].as_loss(value))


def _words(values: dict[str, Any]) -> str:
    return ", ".join(f"{key} {value}" for key, value in values.items())
