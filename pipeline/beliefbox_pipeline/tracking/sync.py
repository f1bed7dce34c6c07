"""Making the store match the workspace's files.

This one function is the cure for a dead server, a killed run, a rollback, a deleted database and a
fresh clone. It changes only the tags that say how a run stands, and the alias `best`.
"""

import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from beliefbox.core.files import digest, file_digest, write_whole
from beliefbox_pipeline.export.mlflow_model import save_mlflow_model
from beliefbox_pipeline.tracking import store
from beliefbox_pipeline.tracking.live import send_waiting
from beliefbox_pipeline.tracking.log import WRITTEN_TAG, Log, is_edited
from beliefbox_pipeline.tracking.run import PLACE, SELECTED_MODEL, SUPERSEDED, VERDICT, Run
from beliefbox_pipeline.tracking.store import WORKSPACE_TAG
from beliefbox_pipeline.workspace.params_file import read_params
from beliefbox_pipeline.workspace.paths import Workspace
from beliefbox_pipeline.workspace.plan import read_workspace_id
from beliefbox_pipeline.workspace.series import DELTA_PATH, HANDOVER, LABEL_CURVE

if TYPE_CHECKING:
    from mlflow.entities.model_registry import RegisteredModel

ALIAS = "best"
# MLflow takes descriptions of up to 5,000 characters.
_LONGEST_LIST_OF_INPUTS = 2500


def sync(workspace: Workspace, force: bool = False) -> None:
    """A failure is only a warning. If nothing has changed, MLflow is not imported."""
    params, synced = read_params(workspace.params), store.synced_states(workspace.tracking_home)
    finished = [
        name
        for name in (*params.experiments, *params.suites)
        if workspace.has_results(name) or workspace.final_model(name).exists()
    ]
    states = {name: _state(workspace, name, params.mlflow_prefix) for name in (*finished, *synced)}
    log = Log(workspace)
    with log.writing():
        send_waiting(log)
        for name, state in states.items():
            if force or synced.get(name) != state:
                _sync_study(log, name, state, was_synced=name in synced)


def _state(workspace: Workspace, name: str, prefix: str) -> str:
    """A digest of the files that an experiment's runs are made from."""
    digests = []
    # A training record holds its model's checksum.
    records = sorted(workspace.artifacts(name, "").rglob("*.json"))
    for path in (*records, workspace.results(name) / "metrics.json", workspace.final_model(name)):
        with suppress(FileNotFoundError):
            digests.append(file_digest(path))
    return digest([read_workspace_id(workspace), prefix, digests])


def _sync_study(log: Log, name: str, state: str, was_synced: bool) -> None:
    from beliefbox_pipeline.tracking.stored_runs import stored_runs

    workspace, earlier_failures = log.workspace, len(log.failures)
    runs = stored_runs(workspace, name)
    selected = next((run for run in runs if run.standing.get(VERDICT) == SELECTED_MODEL), None)
    for run in runs:
        if workspace.is_temporary:
            run.standing = {}
        with log.carrying_on():
            log.read_all(run.record.experiment)
            log.write(run)
    if workspace.is_temporary:
        state = ""  # the workspace itself then judges the runs that this copy has added
    elif selected or was_synced or workspace.of_suite(name).root.exists():
        with log.carrying_on():
            _set_standings(log, name, runs)
            _set_alias(log, name, selected)
    else:  # a clone that has not pulled its models must not take `best` off a shared server
        return
    if len(log.failures) == earlier_failures and (state or was_synced):
        write_whole(store.synced_folder(workspace.tracking_home) / f"{name}.txt", state)


def _set_standings(log: Log, name: str, runs: list[Run]) -> None:
    from mlflow.entities import RunTag

    standings = {run.record.key: run.standing for run in runs}
    series = [DELTA_PATH, LABEL_CURVE]
    # Up to version 0.2, a final model's networks were not stored, so their runs cannot be judged.
    has_networks = any(run.record.experiment == f"{name}.{HANDOVER}" for run in runs)
    if has_networks or not log.workspace.final_model(name).exists():
        series.append(HANDOVER)
    for experiment in (name, *(f"{name}.{kind}" for kind in series)):
        for logged in log.read_all(experiment):
            # Users log runs of their own, and in a shared store an old run may be anyone's.
            is_ours = WORKSPACE_TAG in logged.tags or not store.chosen_uri()
            if not (is_ours and "key" in logged.tags and logged.status == "FINISHED"):
                continue
            standing = standings.get(logged.tags["key"], {VERDICT: SUPERSEDED})
            changed = [RunTag(*tag) for tag in standing.items() - logged.tags.items()]
            if changed:
                log.client.log_batch(logged.info.run_id, tags=changed)
            for tag in {VERDICT, PLACE} & logged.tags.keys() - standing.keys():
                log.client.delete_tag(logged.info.run_id, tag)


def _set_alias(log: Log, name: str, selected: Run | None) -> None:
    """Keep `models:/<name>@best` on the workspace's model, and on no other."""
    client, registered = log.client, log.prefix + name
    model = registered_model(log, name)
    if not (selected and selected.model):
        if model and ALIAS in model.aliases:
            client.delete_registered_model_alias(registered, ALIAS)
        return
    model = model or client.create_registered_model(registered)
    run, card = log.write(selected).info, _card(selected.model)
    versions = client.search_model_versions(f"name = '{registered}'")
    version = next((version for version in versions if version.run_id == run.run_id), None)
    if not version:
        with log.uploading(run.run_id) as folder:
            save_mlflow_model(selected.model, folder / "model")
        tags = {"method": selected.record.method, "entry": selected.entry}
        source = f"{run.artifact_uri}/model"
        version = client.create_model_version(
            registered, source, run.run_id, tags, description=card
        )
    if str(model.aliases.get(ALIAS)) != str(version.version):
        client.set_registered_model_alias(registered, ALIAS, version.version)
    # The registered model shows the card of `best`, until the user edits its description.
    if model.description != card and not is_edited(model.description, model.tags):
        client.update_registered_model(registered, card)
        client.set_registered_model_tag(registered, WRITTEN_TAG, digest(card))


def registered_model(log: Log, name: str) -> "RegisteredModel | None":
    # It is fetched by name as well, because a search may leave out its aliases.
    exists = log.client.search_registered_models(f"name = '{log.prefix}{name}'")
    return log.client.get_registered_model(log.prefix + name) if exists else None


def _card(path: Path) -> str:
    """The model's card and its input columns, in Markdown."""
    from beliefbox.trained.model_file import load_model
    from beliefbox_pipeline.report.card import card_lines

    model = load_model(path)
    columns = model.preprocessing.columns
    inputs = ", ".join(f"{column.name} ({column.kind})" for column in columns)
    lines = [_as_markdown(line) for line in card_lines(model)]
    listed = _as_markdown(f"Inputs: {inputs}")
    if len(listed) > _LONGEST_LIST_OF_INPUTS:
        listed = (
            f"{listed[:_LONGEST_LIST_OF_INPUTS].rpartition(', ')[0]}, … ({len(columns):,} in all)"
        )
    return "\n".join([*lines, listed])


def _as_markdown(line: str) -> str:
    """From "Heading: text". Users' names of files and columns must not be read as Markdown."""
    plain = re.sub(r"[\\`*_\[\]<&\r\n]", lambda mark: f"&#{ord(mark[0])};", line)
    return "- " + re.sub(r"^(\w+:) +", r"**\1** ", plain)
