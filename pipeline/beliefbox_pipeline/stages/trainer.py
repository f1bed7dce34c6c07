"""The training stages' work: in the training server under DVC, or else in the stage's process."""

import os
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from beliefbox.core.errors import BeliefboxError, DivergedError
from beliefbox.methods import PRETRAINED
from beliefbox.study.entries import is_stack
from beliefbox.trained.model_file import load_model, save_model
from beliefbox_pipeline.jobs.handover import Handover
from beliefbox_pipeline.jobs.job import Job
from beliefbox_pipeline.jobs.scheduler import Scheduler
from beliefbox_pipeline.jobs.view import outcome_of
from beliefbox_pipeline.jobs.workers import memory_needed
from beliefbox_pipeline.report.card import card_lines
from beliefbox_pipeline.stored.likelihoods import likelihood_path
from beliefbox_pipeline.stored.results import read_results
from beliefbox_pipeline.stored.split_files import read_splits
from beliefbox_pipeline.stored.training_records import read_record, record_path
from beliefbox_pipeline.study.own_files import remove_own
from beliefbox_pipeline.study.params import Experiment
from beliefbox_pipeline.study.params_file import check_method, read_experiment, read_params
from beliefbox_pipeline.study.series import DELTA_PATH, HANDOVER, series_of
from beliefbox_pipeline.study.targets import Wanted, wanted_by
from beliefbox_pipeline.study.workspace import Workspace
from beliefbox_pipeline.terminal import say, warn
from beliefbox_pipeline.tracking.publish import publish, publish_handover, publish_suite
from beliefbox_pipeline.tracking.store import check_server_unless_piped


class Trainer:
    def __init__(self, workspace: Workspace, arguments: list[str]) -> None:
        """`arguments` are DVC's, which tell what it will ask for later."""
        self._workspace, self._arguments = workspace, arguments
        self._scheduler, self._wanted = Scheduler(workspace), Wanted()
        self._queued: set[str] = set()

    def warm_up(self) -> None:
        """Connect to MLflow, and read the plan, while DVC is still at the stages before."""
        with suppress(BeliefboxError, OSError):  # the first stage meets the same, and says so
            params = read_params(self._workspace.params)
            self._wanted = wanted_by(self._arguments, self._workspace, params)
            self._scheduler.outbox.flush(wait=False)

    def train(self, stage: str, name: str, method: str) -> None:
        experiment = read_experiment(self._workspace.params, name)
        if stage == "pretrain" and method not in (PRETRAINED, *filter(is_stack, experiment.jobs)):
            stacks = ", ".join(filter(is_stack, experiment.jobs))
            raise BeliefboxError(f"{name} has no stack {method!r}. It has: {stacks or 'none'}")
        if stage != "pretrain":
            check_method(self._workspace.params, name, experiment, method)
            if (own := experiment.entry(method).stage) != stage:
                raise BeliefboxError(f"{method} is run by `beliefbox {own} {name} {method}`")
        jobs = self._jobs(name, experiment, method)
        check_server_unless_piped()
        with self._workspace.only_one(f"{name}.{method}"):
            self._finish(jobs)
            self._remove_others(self._workspace.artifacts(name, method), jobs)
        self._deliver_unless_wanted(f"evaluate@{name}")

    def train_series(self, name: str, series: str) -> None:
        workspace = self._workspace
        experiment = read_experiment(workspace.params, name)
        if not (points := series_of(experiment).get(series)):
            key = series.replace("-", "_")
            raise BeliefboxError(
                f"{workspace.params}: experiments.{name} has no {key}. "
                f"Add `{key}: {{}}` to switch it on"
            )
        jobs = self._series_jobs(name, experiment, series)
        check_server_unless_piped()
        with workspace.only_one(f"{name}.{series}"):
            for method in points[0].methods:
                self._finish([job for job in jobs if job.entry.name == method], later=jobs)
            self._remove_others(workspace.artifacts(name, series), jobs)
            if series == DELTA_PATH and experiment.delta_path:
                from beliefbox_pipeline.jobs.kept_likelihood import measure_likelihoods

                measure_likelihoods(jobs, experiment.delta_path)
        self._deliver_unless_wanted(f"evaluate@{name}")

    def hand_over(self, name: str) -> None:
        workspace = self._workspace
        experiment = read_experiment(workspace.params, name)
        if not experiment.handover:
            raise BeliefboxError(
                f"{workspace.params}: experiments.{name} needs `handover: true` for this"
            )
        results = read_results(workspace, name)
        if experiment.methods:
            check_method(workspace.params, name, experiment, results.selected)
        handover = Handover.of(workspace, experiment, results)
        check_server_unless_piped()
        with workspace.only_one(f"{name}.{HANDOVER}"):
            self._scheduler.queue(jobs := list(handover.stored.values()))
            last = [handover.stored[job] for job in handover.fit.jobs]
            statuses = self._scheduler.finish([(job, None) for job in last])
            if failure := next((status.error for status in statuses if status.error), None):
                raise DivergedError(f"{failure} under experiments.{name} in {workspace.params}")
            model = handover.model(load_model(each.model) for each in statuses if each.model)
            save_model(model, workspace.final_model(name))
            self._scheduler.deliver()
            publish_handover(workspace, name, self._scheduler.outbox, card_lines, statuses[0].key)
            for job in jobs:
                shutil.rmtree(job.checkpoint.parent, ignore_errors=True)
        say(f"Wrote {workspace.final_model(name)}")
        self._scheduler.deliver()

    def run_suite(self, name: str) -> None:
        from beliefbox_pipeline.stages.suite import run_suite

        params = read_params(self._workspace.params)
        if name not in params.selected_suites:
            raise BeliefboxError(f"{name} is no selected suite. See `beliefbox select`")
        check_server_unless_piped()
        with self._workspace.only_one(f"suite.{name}"):
            run_suite(self._workspace, name, params.suites[name], self._scheduler)
            publish_suite(self._workspace, name, self._scheduler.outbox)
        self._scheduler.deliver()

    def publish(self, name: str) -> None:
        self._scheduler.deliver()  # each run first as it was trained, and not as restored
        publish(self._workspace, name, self._scheduler.outbox, card_lines)
        self._scheduler.outbox.flush(wait=False)
        self._deliver_unless_wanted("report")

    def deliver(self) -> None:
        self._scheduler.deliver()

    def close(self) -> None:
        self._scheduler.close()

    def _deliver_unless_wanted(self, later_stage: str) -> None:
        """MLflow must be whole when DVC returns, but only the last stage need wait for that."""
        if later_stage not in self._wanted.stages:
            self._scheduler.deliver()

    def _jobs(self, name: str, experiment: Experiment, method: str) -> list[Job]:
        splits, entry = read_splits(self._workspace, name, experiment), experiment.entry(method)
        memory_needed(name, experiment, method, splits[experiment.repeats[0]])
        return [Job(self._workspace, name, experiment, entry, *each) for each in splits.items()]

    def _series_jobs(self, name: str, experiment: Experiment, series: str) -> list[Job]:
        points = series_of(experiment)[series]
        return [
            replace(job, experiment=at.experiment, entry=at.experiment.entry(method), point=at)
            for method in points[0].methods
            for job in self._jobs(name, experiment, method)
            for at in points
        ]

    def _finish(self, jobs: list[Job], later: list[Job] | None = None) -> None:
        """Store the models of jobs of one entry, training those that are out of date."""
        pending = self._out_of_date(jobs)
        if pending:
            self._look_ahead(jobs[0])
            self._scheduler.queue(later or [])
        statuses = self._scheduler.finish(pending) if pending else []
        for status in statuses:
            job = status.job
            if record := status.store():
                if not status.counts:
                    say(f"{job.title}: already trained{outcome_of(record)}")
                self._warn(job, record.warnings)
        for folder in {job.checkpoint.parent for job in jobs}:
            shutil.rmtree(folder, ignore_errors=True)
        if failure := next((status.error for status in statuses if status.error), None):
            key = f"experiments.{jobs[0].name}.{jobs[0].entry.key_in_params}"
            raise DivergedError(f"{failure} under {key} in {self._workspace.params}")

    def _out_of_date(self, jobs: list[Job]) -> list[tuple[Job, str]]:
        """The jobs whose model other settings, inputs or code made. It stays until replaced."""
        pending = []
        for job in jobs:
            job.read_start(job.start)  # refuses one that does not suit
            key, stored = job.training_record(job.start).key, read_record(job.artifact)
            if stored and stored.key == key:
                say(f"{job.title}: already trained{outcome_of(stored)}")
                self._warn(job, stored.warnings)
            else:
                pending.append((job, key))
        return pending

    def _remove_others(self, folder: Path, jobs: list[Job]) -> None:
        """The models of seeds, folds and points that the experiment no longer has."""
        models = {job.artifact for job in jobs}
        kept = {*models, *map(record_path, models), *map(likelihood_path, models)}
        remove_own(self._workspace, folder, kept)

    def _warn(self, job: Job, warnings: list[str]) -> None:
        if "report" not in self._wanted.stages:  # which gives each warning once
            for warning in warnings:
                warn(f"{job.title}: {warning}")

    def _look_ahead(self, current: Job) -> None:
        """Queue the jobs of the later stages whose splits DVC has dealt with."""
        # A cluster's workers cannot change their number of threads.
        threads = current.experiment.threads if os.environ.get("BELIEFBOX_SCHEDULER") else None
        owners = {item.get("experiment") for item in self._wanted.stages.values()} - self._queued
        if not (owners := owners - {None} if self._wanted.everything else owners & {current.name}):
            return
        for name, experiment in read_params(self._workspace.params).experiments.items():
            if name not in owners or threads not in (None, experiment.threads):
                continue
            self._queued.add(name)
            items = [
                each for each in self._wanted.stages.values() if each.get("experiment") == name
            ]
            methods = {each.get("method") for each in items}
            methods |= {PRETRAINED} if f"pretrain@{name}" in self._wanted.stages else set()
            with suppress(BeliefboxError):  # its own stage will say what is wrong
                for method in filter(methods.__contains__, experiment.jobs):
                    self._scheduler.queue(self._jobs(name, experiment, method))
                for series in series_of(experiment).keys() & {each.get("series") for each in items}:
                    self._scheduler.queue(self._series_jobs(name, experiment, series))
