"""The tags and descriptions that link one run to others."""

from beliefbox_pipeline.stored.training_records import TrainingRecord
from beliefbox_pipeline.study.series import HANDOVER
from beliefbox_pipeline.tracking.edits import is_edited, written_tag
from beliefbox_pipeline.tracking.record import Record
from beliefbox_pipeline.tracking.runs import Run, Runs

#: On the final model's run: the key of the run that trained it.
TRAINING_KEY = "training_key"
_DESCRIPTION = "mlflow.note.content"


def start_tags(runs: Runs, record: TrainingRecord) -> dict[str, str]:
    """The tags that link a new run to the run that trained its starting weights, θ*."""
    if not (sha256 := record.start_sha256):
        return {}
    # A trial lives in "<name>.sweeps", and the run that made its θ* may be in "<name>".
    for name in dict.fromkeys([record.experiment, record.experiment.partition(".")[0]]):
        if (source := runs.find(name, "artifact_sha256", sha256)) and not source.deleted:
            note = f"Starts from θ* of {_link(source)}."
            return {"start_sha256": sha256, "start_run_id": source.id, _DESCRIPTION: note}
    return {"start_sha256": sha256}


def link_tags(runs: Runs, run: Run, record: Record) -> dict[str, str]:
    """A description with the record's links, unless the user has written one."""
    if not record.links:
        return {}
    name, tags, lines = record.training_record.experiment, {}, []
    groups = [(heading, name, keys) for heading, keys in record.links.items()]
    if key := (run.tags | record.tags).get(TRAINING_KEY):
        tags[TRAINING_KEY] = key
        groups.append(("Its training on all rows", f"{name}.{HANDOVER}", [key]))
    for heading, experiment, keys in groups:
        found = (runs.find(experiment, "key", key) for key in keys)
        if links := [_link(each) for each in found if each and not each.deleted]:
            # MLflow cuts a tag at 8,000 characters.
            lines.append(f"- {heading}: {', '.join(links[:30])}{', …' * (len(links) > 30)}")
    text = run.tags.get(_DESCRIPTION)
    if not is_edited(text, run.tags, untagged=bool(text)):
        text = "\n".join(lines)
        tags |= dict([(_DESCRIPTION, text), written_tag(text)])
    return tags


def _link(run: Run) -> str:
    return f"[{run.name}](#/experiments/{run.experiment_id}/runs/{run.id})"
