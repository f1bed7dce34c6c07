"""`beliefbox select`."""

from typing import Any

from ruamel.yaml.comments import CommentedSeq

from beliefbox.core.files import write_whole
from beliefbox_pipeline.study.collisions import check_collisions
from beliefbox_pipeline.study.deselected import keep_deselected
from beliefbox_pipeline.study.dvc_file import upgrade_dvc_file
from beliefbox_pipeline.study.dvc_ignore import write_dvc_ignore
from beliefbox_pipeline.study.params_file import checked_edit, read_params, read_yaml, write_params
from beliefbox_pipeline.study.plan import write_plan
from beliefbox_pipeline.study.template import template
from beliefbox_pipeline.study.workspace import Workspace
from beliefbox_pipeline.terminal import say, show_table


def select(workspace: Workspace, names: list[str]) -> None:
    document = read_yaml(workspace.params, keep_comments=True)
    if not isinstance(document, dict):
        read_params(workspace.params)  # refuses it
    # In a clone this is the user's own file, which need not have suites.
    built_in = read_yaml(template() / "params.yaml").get("suites")
    built_in = built_in if isinstance(built_in, dict) else {}
    for name in filter(built_in.__contains__, names):
        _bring_in(workspace, document, name, built_in[name])
    save_selection(workspace, document, names)
    say(f"Selected {', '.join(document['selected'])}. Run `dvc repro`.")


def _bring_in(workspace: Workspace, document: Any, name: str, suite: dict[str, Any]) -> None:
    """A workspace may lack a built-in suite, and gets its plug-ins only once it needs them."""
    own = [document.get(key) or {} for key in ("experiments", "suites")]
    if not all(isinstance(each, dict) for each in own) or name in own[0]:
        return
    if name not in own[1]:
        if "suites" not in document:  # not last, where users append their experiments
            document.insert(1, "suites", None)
        document["suites"] = own[1]
        own[1][name] = suite
        say(f"Wrote the suite {name} into {workspace.params}.")
    for file in suite.get("plugins", []):
        if not (workspace.root / file).exists():
            write_whole(workspace.root / file, (template() / file).read_bytes())


def save_selection(workspace: Workspace, document: Any, names: list[str]) -> None:
    document["selected"] = in_one_line(list(dict.fromkeys(names)))
    check_collisions(workspace, params := checked_edit(workspace.params, document))
    write_params(workspace.params, document)
    write_plan(workspace, params)
    if upgrade_dvc_file(workspace):
        say("Brought dvc.yaml up to date.")
    keep_deselected(workspace, params)
    write_dvc_ignore(workspace, params)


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
    rows += [
        (
            "*" if name in params.selected else "",
            name,
            f"{len(each.data_by_table)} tables",
            len(getattr(each, "seeds", [0])),
            each.about,
        )
        for name, each in params.suites.items()
    ]
    show_table(("", "Experiment", "Data", "Seeds", "What it is, and what it costs"), rows)
    say("* is selected. Choose with `beliefbox select NAME…`")
