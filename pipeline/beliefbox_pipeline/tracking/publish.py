"""Posting an experiment's runs and its selection to the outbox, from its stored files."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from beliefbox.core.errors import BeliefboxError
from beliefbox.trained.model import Model
from beliefbox.trained.model_file import load_model
from beliefbox_pipeline.stored.results import Results, read_results
from beliefbox_pipeline.stored.training_records import read_record
from beliefbox_pipeline.study.workspace import Workspace
from beliefbox_pipeline.tracking import selection, stored_runs
from beliefbox_pipeline.tracking.links import TRAINING_KEY
from beliefbox_pipeline.tracking.outbox import Outbox
from beliefbox_pipeline.tracking.selection import SelectedModel, Selection
from beliefbox_pipeline.tracking.stored_runs import StoredRun
from beliefbox_pipeline.tracking.verdicts import SELECTED_METHOD, SELECTED_MODEL

#: Gives a model's card, in lines of "Heading: text".
Describe = Callable[[Model], list[str]]


def publish(workspace: Workspace, name: str, outbox: Outbox, describe: Describe) -> None:
    """After `evaluate`, give each run its scores. A run that is missing is created again."""
    results = read_results(workspace, name)
    runs = list(stored_runs.study_runs(workspace, results))
    runs += stored_runs.series_runs(workspace, results)
    # A final model that is there already came from an earlier study, and keeps its links to that.
    runs += _final(workspace, name, results, study=[])
    _post(outbox, runs)
    _post_selection(workspace, name, outbox, runs, _model(workspace, results, runs, describe))


def publish_handover(
    workspace: Workspace, name: str, outbox: Outbox, describe: Describe, training_key: str | None
) -> None:
    results = read_results(workspace, name)
    study = list(stored_runs.study_runs(workspace, results))
    final = _final(workspace, name, results, study, training_key)
    _post(outbox, [*(run for run in study if not outbox.has_posted(run.record)), *final])
    model = _model(workspace, results, final, describe)
    _post_selection(workspace, name, outbox, study + final, model)


def publish_suite(workspace: Workspace, name: str, outbox: Outbox) -> None:
    runs = list(stored_runs.suite_runs(workspace, name))
    _post(outbox, runs)
    _post_selection(workspace, name, outbox, runs, None)


def publish_stored(workspace: Workspace, name: str, outbox: Outbox, describe: Describe) -> None:
    """Post what the workspace holds of an experiment, which may be incomplete or nothing."""
    results = None
    with suppress(BeliefboxError):  # they are gone, or the stage that follows writes them again
        results = read_results(workspace, name)
    runs = list(stored_runs.study_runs(workspace, results)) if results else []
    runs += _final(workspace, name, results, runs)
    _post(outbox, runs)
    model = _model(workspace, results, runs, describe)
    # A clone that has not pulled its models must not take `@best` off a shared server.
    if model or name in selection.published(workspace.tracking_home):
        _post_selection(workspace, name, outbox, runs, model)


def publish_stored_suite(workspace: Workspace, name: str, outbox: Outbox) -> None:
    try:
        publish_suite(workspace, name, outbox)
    except BeliefboxError:
        _post_selection(workspace, name, outbox, [], None)


def _post(outbox: Outbox, runs: list[StoredRun]) -> None:
    for run in runs:
        outbox.post(run.record, run.files)


def _final(
    workspace: Workspace,
    name: str,
    results: Results | None,
    study: list[StoredRun],
    training_key: str | None = None,
) -> list[StoredRun]:
    """The final model's run, if the workspace has such a model, with links to the study's runs."""
    path = workspace.final_model(name)
    if not path.is_file() or (results and not results.details.get("handover")):
        return []
    try:
        record = stored_runs.final_record(name, path, load_model(path))
    except BeliefboxError:  # it is damaged, and `handover` writes it again
        return []
    means = [run for run in study if "mean" in run.record.tags]
    links = {
        "The selected method": [run.key for run in study if run.verdict == SELECTED_METHOD][::-1],
        "It was compared with": [run.key for run in means if run.verdict != SELECTED_METHOD],
    }
    tags = record.tags | ({TRAINING_KEY: training_key} if training_key else {})
    return [StoredRun(record.model_copy(update={"links": links if study else {}, "tags": tags}))]


def _model(
    workspace: Workspace, results: Results | None, runs: list[StoredRun], describe: Describe
) -> SelectedModel | None:
    """The final model, or in a study without one, the selected method's best seed."""
    if results and not results.details.get("handover"):
        path = str(workspace.artifact(results.name, results.best[0], results.best_repeat).resolve())
        run = next((each for each in runs if each.record.artifact == path), None)
    else:
        run = next((each for each in runs if "handover" in each.record.tags), None)
    if not (run and run.record.artifact):
        return None
    card = _markdown(describe(load_model(Path(run.record.artifact))))
    return SelectedModel(key=run.key, path=run.record.artifact, card=card)


def _post_selection(
    workspace: Workspace,
    name: str,
    outbox: Outbox,
    runs: list[StoredRun],
    model: SelectedModel | None,
) -> None:
    home = workspace.tracking_home
    if selection.is_temporary(workspace):
        selection.note_outdated(home)
        return
    stored = map(read_record, workspace.artifacts(name, "").rglob("*.safetensors"))
    verdicts: dict[str, str | None] = {record.key: None for record in stored if record}
    verdicts |= {run.key: run.verdict for run in runs}
    verdicts |= {model.key: SELECTED_MODEL} if model else {}
    state = selection.state_of(home, name)
    outbox.post_selection(Selection(experiment=name, state=state, verdicts=verdicts, model=model))


def _markdown(card: list[str]) -> str:
    # The card holds users' names of files and classes, which must not be read as Markdown.
    plain = (re.sub(r"[\\`*_\[\]<&]", lambda mark: f"&#{ord(mark[0])};", line) for line in card)
    return "\n".join(re.sub(r"^(?:(\w+:) +)?", _bullet, line) for line in plain)


def _bullet(heading: re.Match[str]) -> str:
    return f"- **{heading[1]}** " if heading[1] else "- "
