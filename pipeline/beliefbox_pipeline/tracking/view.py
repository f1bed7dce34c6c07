"""The addresses of MLflow's pages, and a view of the runs that puts the best first.

MLflow's UI keeps its columns in the browser. Only a saved view, which is a tag of the experiment,
can choose them from outside.
"""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from beliefbox_pipeline.stored.result_types import score_name, validation_side
from beliefbox_pipeline.stored.results import Results
from beliefbox_pipeline.tracking.edits import is_edited, written_tag
from beliefbox_pipeline.tracking.metrics import curve_name
from beliefbox_pipeline.tracking.verdicts import VERDICT

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment

# The UI otherwise opens with its GenAI sidebar, whatever the experiment's kind.
_TRAINING = "workflowType=machine_learning"
_VIEW = "best-first"
_VIEW_TAG = f"mlflow.sharedViewState.{_VIEW}"

EXPERIMENTS_PAGE = f"/#/experiments?{_TRAINING}"


def experiment_columns(metric: str, refit: bool, results: Results | None) -> list[str]:
    """An experiment that is still training has no results."""
    monitored = score_name(validation_side(refit), metric)
    if not results:
        return [curve_name(monitored), "best_epoch"]
    tested = [f"test_{metric}"] if results.tested else []
    return [*tested, f"best_{monitored}", "best_epoch"]


def suite_columns(metric: str) -> list[str]:
    return ["ratio", f"test_{metric}", "wins", "losses"]


def save_view(client: "MlflowClient", experiment: "Experiment", metrics: Sequence[str]) -> None:
    """Show these metrics, sorted by the first, unless the user has changed or deleted the view."""
    if is_edited(experiment.tags.get(_VIEW_TAG), experiment.tags, untagged=False):
        return
    widths = {f"metrics.`{name}`": 50 + 7 * len(name) for name in metrics}
    widths = {f"tags.`{VERDICT}`": 130} | widths
    columns = list(widths)
    state = {
        "orderByKey": columns[1],
        "orderByAsc": True,
        "selectedColumns": columns,
        "columnOrder": columns,
        "columnWidths": widths,
    }
    view = {
        "name": "Best first",
        "createdAt": experiment.creation_time or 0,
        "state": json.dumps(state),
    }
    text = json.dumps(view)
    for tag in ((_VIEW_TAG, text), written_tag(text)):
        client.set_experiment_tag(experiment.experiment_id, *tag)


def runs_page(experiment: "Experiment") -> str:
    view = f"&viewStateShareKey={_VIEW}" if experiment.tags.get(_VIEW_TAG) else ""
    return f"/#/experiments/{experiment.experiment_id}/runs?{_TRAINING}{view}"


def model_page(name: str) -> str:
    return f"/#/models/{name}?{_TRAINING}"
