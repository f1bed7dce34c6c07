"""The stages delta-path and label-curve."""

from beliefbox_pipeline.stages.train import ask_trainer
from beliefbox_pipeline.study.workspace import Workspace


def delta_path(workspace: Workspace, name: str) -> None:
    ask_trainer(workspace, "train_series", name, "delta-path")


def label_curve(workspace: Workspace, name: str) -> None:
    ask_trainer(workspace, "train_series", name, "label-curve")
