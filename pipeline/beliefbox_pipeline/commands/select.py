"""`beliefbox select`."""

from typing import Annotated, Any

import typer
from ruamel.yaml.comments import CommentedSeq

from beliefbox.core.files import write_whole
from beliefbox_pipeline.terminal import say, show_table
from beliefbox_pipeline.workspace.dvc_lock import keep_outputs, repair_locks
from beliefbox_pipeline.workspace.own_files import refuse_foreign_files, write_dvc_ignore
from beliefbox_pipeline.workspace.params import Params
from beliefbox_pipeline.workspace.params_file import (
    built_in,
    built_in_document,
    checked_edit,
    read_params,
    read_yaml,
    write_params,
    yaml_text,
)
from beliefbox_pipeline.workspace.paths import Workspace, template
from beliefbox_pipeline.workspace.plan import make_placeholders, write_plan


def select(
    workspace: Workspace,
    names: Annotated[list[str] | None, typer.Argument(help="Without any, list them all.")] = None,
) -> None:
    """Choose the experiments and suites that `dvc repro` runs."""
    if not names:
        list_experiments(workspace)
        return
    with workspace.editing_params():
        document = read_yaml(workspace.params, keep_comments=True)
        if not isinstance(document, dict):
            read_params(workspace.params)  # refuses it
        for name in names:
            _bring_in(workspace, document, name)
        save_selection(workspace, document, names)
    say(f"Selected {', '.join(document['selected'])}. Run `dvc repro`.")


def _bring_in(workspace: Workspace, document: Any, name: str) -> None:
    """Copy a built-in experiment or suite that the workspace lacks, and a suite's plug-ins."""
    listed = {kind: document.get(kind) or {} for kind in ("experiments", "suites")}
    is_valid = all(isinstance(section, dict) for section in listed.values())
    if not is_valid or name in listed["experiments"]:
        return
    kind = "suites" if name in built_in().suites or name in listed["suites"] else "experiments"
    if name not in listed[kind] and name in getattr(built_in(), kind):
        if kind not in document:  # not last, where users append their experiments
            document.insert(1, kind, None)
        document[kind] = listed[kind]
        entry = built_in_document()[kind][name]
        listed[kind][name] = dict(entry) if entry.merge else entry  # what it merges stays behind
        say(f"Wrote {name} into {workspace.params}.")
    for file in built_in().suites[name].plugins if name in built_in().suites else ():
        if not (workspace.root / file).exists():
            write_whole(workspace.root / file, (template() / file).read_bytes())


def save_selection(workspace: Workspace, document: Any, names: list[str], ours: str = "") -> None:
    """Call this within `editing_params`, in which `document` was read.

    The comments in the text `ours` are not the user's, and go with their settings.
    """
    document["selected"] = in_one_line(list(dict.fromkeys(names)))
    edited = yaml_text(document)
    params = checked_edit(workspace.params, edited)
    repair_locks(workspace)
    refuse_foreign_files(workspace, params)
    write_params(workspace.params, edited, ours)
    write_stages(workspace, params)


def write_stages(workspace: Workspace, params: Params) -> None:
    """Write all that DVC needs to run the selection."""
    write_plan(workspace, params)
    keep_outputs(workspace, params)
    write_dvc_ignore(workspace, params)
    make_placeholders(workspace, params)


def in_one_line(values: list[Any]) -> CommentedSeq:
    sequence = CommentedSeq(values)
    sequence.fa.set_flow_style()
    return sequence


def list_experiments(workspace: Workspace) -> None:
    repair_locks(workspace)
    params = read_params(workspace.params)
    rows = {
        name: (experiment.data.file or experiment.data.source, experiment.seeds, experiment.about)
        for name, experiment in (built_in().experiments | params.experiments).items()
        if name not in params.suites
    }
    rows |= {
        name: (f"{len(suite.data_by_table)} tables", getattr(suite, "seeds", [0]), suite.about)
        for name, suite in (built_in().suites | params.suites).items()
        if name not in params.experiments
    }
    lines = [
        ("*" if name in params.selected else "", name, data, len(seeds), about)
        for name, (data, seeds, about) in rows.items()
    ]
    show_table(("", "Experiment", "Data", "Seeds", "What it is, and what it costs"), lines)
    say("* is selected. Choose with `beliefbox select NAME…`")
