"""Scoring every model. This is the only stage that opens the test rows."""

import os
import shutil

from beliefbox.core.files import write_whole
from beliefbox_pipeline.evaluation.result_files import write_results
from beliefbox_pipeline.stages.train import ask_trainer
from beliefbox_pipeline.study.code import digest, file_digest
from beliefbox_pipeline.study.params_file import read_experiment
from beliefbox_pipeline.study.workspace import Workspace
from beliefbox_pipeline.tracking.store import check_server_unless_piped


def evaluate(workspace: Workspace, name: str) -> None:
    experiment = read_experiment(workspace.params, name)
    check_server_unless_piped()
    with workspace.only_one(f"evaluate.{name}"):
        write_results(workspace, name, experiment)
        files = sorted(path for path in workspace.results(name).rglob("*") if path.is_file())
        write_whole(workspace.stamp(name), digest(list(map(file_digest, files))))
        ask_trainer(workspace, "publish", name, trains=False)
    if "DVC_STAGE" in os.environ:  # then dvc.lock lists every model
        shutil.rmtree(workspace.finished(workspace.artifacts(name, "")), ignore_errors=True)
