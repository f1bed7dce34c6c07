"""Updating MLflow when files have changed outside a stage, as after a rollback or `dvc pull`."""

from beliefbox_pipeline.study.params import Params
from beliefbox_pipeline.study.workspace import Workspace
from beliefbox_pipeline.tracking.outbox import deliver_leftovers, open_outbox
from beliefbox_pipeline.tracking.selection import is_temporary, note_outdated, published, state_of


def has_metrics(workspace: Workspace, name: str) -> bool:
    return (workspace.results(name) / "metrics.json").is_file()


def catch_up(workspace: Workspace, params: Params, force: bool = False) -> None:
    """If MLflow is already up to date, this imports neither MLflow nor pandas."""
    deliver_leftovers(workspace)
    home = workspace.tracking_home
    if is_temporary(workspace):
        note_outdated(home)
        return
    sent = published(home)
    finished = [
        name
        for name in (*params.experiments, *params.suites)
        if has_metrics(workspace, name) or workspace.final_model(name).exists()
    ]
    names = dict.fromkeys([*finished, *sent])
    if not (stale := [name for name in names if force or sent.get(name) != state_of(home, name)]):
        return
    from beliefbox_pipeline.report.card import card_lines
    from beliefbox_pipeline.tracking.publish import publish_stored, publish_stored_suite

    with open_outbox(workspace) as outbox:
        for name in stale:
            if name in params.suites or workspace.of_suite(name).root.exists():
                publish_stored_suite(workspace, name, outbox)
            else:
                publish_stored(workspace, name, outbox, card_lines)
