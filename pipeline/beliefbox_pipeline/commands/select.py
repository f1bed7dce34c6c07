"""`beliefbox select`."""

from typing import Any

from ruamel.yaml.comments import CommentedSeq

from beliefbox_pipeline.study.deselected import keep_deselected
from beliefbox_pipeline.study.dvc_file import upgrade_dvc_file
from beliefbox_pipeline.study.params_file import read_params, read_yaml, write_params
from beliefbox_pipeline.study.plan import write_plan
from beliefbox_pipeline.study.workspace import Workspace
from beliefbox_pipeline.terminal import say, show_table


def select(workspace: Workspace, names: list[str]) -> None:
    document = read_yaml(workspace.params, keep_comments=True)
    if not isinstance(document, dict):
        read_params(workspace.params)  # refuses it
    save_selection(workspace, document, names)
    say(f"Selected {', '.join(document['selected'])}. Run `dvc repro`.")


def save_selection(workspace: Workspace, document: Any, names: list[str]) -> None:
    document["selected"] = in_one_line(list(dict.fromkeys(names)))
    params = write_params(workspace.params, document)
    write_plan(workspace, params)
    if upgrade_dvc_file(workspace):
        say("Brought dvc.yaml up to date.")
    keep_deselected(workspace, params)


def in_one_line(values: list[Any]) -> CommentedSeq:
    sequence = CommentedSeq(values)
    sequence.fa.set_flow_style()
    return sequence


def list_experiments(workspace: Workspace) -> None:
    params = read_params(workspace.params)
    rows = [
        (
            "*" if name in params.selected else "",
            name,
            each.data.file or each.data.source,
            len(each.seeds),
            each.about,
        )
        for name, each in params.experiments.items()
    ]
    show_table(("", "Experiment", "Data", "Seeds", "What it is, and what it costs"), rows)
    say("* is selected. Choose with `beliefbox select NAME…`")
