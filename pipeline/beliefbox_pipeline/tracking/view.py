"""The addresses of MLflow's pages, and a view of the runs that puts the best first.

MLflow's UI keeps its columns in the browser. Only a saved view, which is a tag of the experiment,
can choose them from outside.
"""

import json
from collections.abc import Sequence
from typing import Any

from beliefbox_pipeline.stored.results import Results

# The UI otherwise opens with its GenAI sidebar, whatever the experiment's kind.
_TRAINING = "workflowType=machine_learning"
_VIEW = "best-first"

EXPERIMENTS_PAGE = f"/#/experiments?{_TRAINING}"


def experiment_columns(metric: str, results: Results | None) -> list[str]:
    """An experiment that is still training has no results."""
    tested = [f"test_{metric}"] if results and results.tested else []
    return [*tested, f"best_validation_{metric}", "best_epoch"]


def suite_columns(metric: str) -> list[str]:
    return ["ratio", f"test_{metric}", "wins", "losses"]


def save_view(client: Any, experiment: Any, metrics: Sequence[str]) -> None:
    """These columns, sorted by the first."""
    columns = [f"metrics.`{name}`" for name in metrics]
    state = {
        "orderByKey": columns[0],
        "orderByAsc": True,
        "selectedColumns": columns,
        "columnOrder": columns,
        "columnWidths": {
            column: 50 + 7 * len(name) for column, name in zip(columns, metrics, strict=True)
        },
    }
    view = {
        "name": "Best first",
        "createdAt": experiment.creation_time or 0,
        "state": json.dumps(state),
    }
    tag = f"mlflow.sharedViewState.{_VIEW}"
    client.set_experiment_tag(experiment.experiment_id, tag, json.dumps(view))


def runs_page(experiment_id: str) -> str:
    return f"/#/experiments/{experiment_id}/runs?{_TRAINING}&viewStateShareKey={_VIEW}"


def model_page(name: str) -> str:
    return f"/#/models/{name}?{_TRAINING}"
