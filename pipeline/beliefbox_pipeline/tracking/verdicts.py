"""The `verdict` tag, which says whether a run is selected, how it compares, or is superseded."""

from beliefbox_pipeline.study.series import DELTA_PATH, HANDOVER, LABEL_CURVE
from beliefbox_pipeline.tracking.links import TRAINING_KEY
from beliefbox_pipeline.tracking.runs import Runs
from beliefbox_pipeline.tracking.selection import Selection

VERDICT = "verdict"
SELECTED_MODEL, SELECTED_METHOD, SUPERSEDED = "selected model", "selected method", "superseded"


def set_verdicts(runs: Runs, selection: Selection) -> None:
    name = selection.experiment
    training = _final_training(runs, selection)
    verdicts = selection.verdicts | dict.fromkeys(training)
    # A final model that was trained elsewhere does not say which training runs it replaces.
    series = [DELTA_PATH, LABEL_CURVE, *([HANDOVER] if training or not selection.model else [])]
    for experiment in (name, *(f"{name}.{each}" for each in series)):
        for run in list(runs.search(experiment, "attributes.status = 'FINISHED'")):
            if run.deleted or "key" not in run.tags:  # users may log runs of their own here
                continue
            verdict = verdicts.get(run.tags["key"], SUPERSEDED)
            if verdict and verdict != run.tags.get(VERDICT):
                runs.client.set_tag(run.id, VERDICT, verdict)
            elif not verdict and VERDICT in run.tags:
                runs.client.delete_tag(run.id, VERDICT)


def _final_training(runs: Runs, selection: Selection) -> list[str]:
    """The keys of the runs that trained the final model. The workspace keeps no record of them."""
    name, keys = selection.experiment, []
    final = runs.find(name, "key", selection.model.key) if selection.model else None
    tag, value = "key", final.tags.get(TRAINING_KEY) if final else None
    while value and (run := runs.find(f"{name}.{HANDOVER}", tag, value)):
        keys.append(run.tags["key"])
        tag, value = "artifact_sha256", run.tags.get("start_sha256")
    return keys
