"""Keeping `models:/<name>@best` on the workspace's model, and on no other."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from beliefbox_pipeline.tracking.edits import is_edited, written_tag
from beliefbox_pipeline.tracking.runs import Run, Runs
from beliefbox_pipeline.tracking.selection import SelectedModel, Selection

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities.model_registry import ModelVersion, RegisteredModel

_ALIAS = "best"
# The registry keeps no trace of a deleted version, so its run does.
_REGISTERED = "registered_version"


def set_alias(runs: Runs, selection: Selection) -> None:
    client, name, model = runs.client, selection.experiment, selection.model
    version = _version_of(runs, name, model) if model else None
    if not (registered := _find(client, name)):
        return
    if model and version:
        _describe(client, registered, model.card)
        if str(registered.aliases.get(_ALIAS)) != version:
            client.set_registered_model_alias(name, _ALIAS, version)
    elif _ALIAS in registered.aliases:
        client.delete_registered_model_alias(name, _ALIAS)


def has_best(client: "MlflowClient", name: str) -> bool:
    return bool((found := _find(client, name)) and _ALIAS in found.aliases)


def _find(client: "MlflowClient", name: str) -> "RegisteredModel | None":
    # It is fetched by name as well, because a search may leave out its aliases.
    found = client.search_registered_models(f"name = '{name}'")
    return client.get_registered_model(name) if found else None


def _version_of(runs: Runs, name: str, model: SelectedModel) -> str | None:
    """The model's version, which is registered if it is new. None if the user has deleted it."""
    if not (run := runs.find(name, "key", model.key)):
        raise LookupError(f"the run of {model.path} has not arrived")
    found = runs.client.search_model_versions(f"name = '{name}' and run_id = '{run.id}'")
    if run.deleted or _REGISTERED in run.tags:
        return str(found[0].version) if found else None
    version = str((found[0] if found else _register(runs, name, run, model)).version)
    runs.client.set_tag(run.id, _REGISTERED, version)
    run.tags[_REGISTERED] = version
    return version


def _register(runs: Runs, name: str, run: Run, model: SelectedModel) -> "ModelVersion":
    from beliefbox_pipeline.export.mlflow_model import save_mlflow_model

    with tempfile.TemporaryDirectory() as scratch:
        save_mlflow_model(Path(model.path), Path(scratch) / "model")
        runs.client.log_artifacts(run.id, str(Path(scratch) / "model"), "model")
    if not _find(runs.client, name):
        runs.client.create_registered_model(name)
    source = f"{run.artifact_uri}/model"
    tags = {key: run.tags[key] for key in ("method", "entry") if key in run.tags}
    return runs.client.create_model_version(name, source, run.id, tags, description=model.card)


def _describe(client: "MlflowClient", registered: "RegisteredModel", card: str) -> None:
    """The registered model shows the card of `@best`, until the user edits its description."""
    name, text = registered.name, registered.description
    if text != card:
        cards = [each.description for each in client.search_model_versions(f"name = '{name}'")]
        if is_edited(text, registered.tags, untagged=bool(text) and text not in cards):
            return
        client.update_registered_model(name, card)
    if written_tag(card) not in registered.tags.items():
        client.set_registered_model_tag(name, *written_tag(card))
