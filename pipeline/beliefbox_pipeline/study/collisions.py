"""Refusing, before anything runs, whatever would cost a user a file."""

import json
from contextlib import suppress
from pathlib import Path

from safetensors import SafetensorError, safe_open

from beliefbox.core.errors import BeliefboxError
from beliefbox_pipeline.study.dvc_file import is_dvc_file_current
from beliefbox_pipeline.study.dvc_ignore import is_dvc_ignore_current, output_folders, users_files
from beliefbox_pipeline.study.own_files import files_under, own_files
from beliefbox_pipeline.study.params import Params
from beliefbox_pipeline.study.params_file import read_lock
from beliefbox_pipeline.study.report_files import own_report_files, refuse_to_overwrite
from beliefbox_pipeline.study.workspace import Workspace


def check_collisions(workspace: Workspace, params: Params) -> None:
    """Refuse a user's file that has the name of an output, and an input that lies among outputs."""
    page = workspace.report
    taken = [page] * (page.exists() and page not in own_report_files(workspace))
    for name in params.selected:
        taken += _outputs_of_others(workspace, params, name)
    refuse_to_overwrite(taken)
    folders = [(workspace.root / each).resolve() for each in output_folders(workspace, params)]
    for file in params.selected_tables:
        if any(map((workspace.root / file).resolve().is_relative_to, folders)):
            raise BeliefboxError(
                f"{file}: lies in a folder that a stage writes, so it cannot be an input. Move it"
            )


def check_dvc_files(workspace: Workspace, params: Params) -> None:
    """Under an earlier release's dvc.yaml or .dvcignore, DVC would delete users' files."""
    if is_dvc_file_current(workspace) and is_dvc_ignore_current(workspace, params):
        return
    in_report = sorted(set(files_under(workspace.report.parent)) - own_report_files(workspace))
    if found := [*users_files(workspace, params), *in_report]:
        raise BeliefboxError(
            f"{found[0]}: Beliefbox did not write this file, and DVC could delete it. Run "
            f"`beliefbox select {' '.join(params.selected)}`, which tells DVC to leave it alone"
        )


def _outputs_of_others(workspace: Workspace, params: Params, name: str) -> list[Path]:
    experiment, model = params.experiments.get(name), workspace.final_model(name)
    found = []
    if experiment and experiment.handover and model.exists() and _experiment_of(model) != name:
        found.append(model)
    if not _has_run(workspace, name):
        found += own_files(workspace, workspace.results(name))
        found += own_files(workspace, workspace.artifacts(name, ""))
        curves = (workspace.curve(name, e) for e in (experiment.scored if experiment else ()))
        found += filter(Path.exists, curves)
    return found


def _has_run(workspace: Workspace, name: str) -> bool:
    """Once it has, the names of its outputs are Beliefbox's."""
    suite = workspace.of_suite(name)
    return bool(
        workspace.stamp(name).exists()
        or own_files(workspace, workspace.splits(name))
        or own_files(suite, suite.root)
        or {f"stratify@{name}", f"suite@{name}"} & set(read_lock(workspace.root / "dvc.lock"))
    )


def _experiment_of(model: Path) -> str | None:
    """By its card. Loading the model would import pandas at the start of every run."""
    with (
        suppress(SafetensorError, OSError, LookupError, TypeError, ValueError),
        safe_open(model, framework="numpy") as stored,
    ):
        return str(json.loads(stored.metadata()["beliefbox"])["card"]["experiment"])
    return None
