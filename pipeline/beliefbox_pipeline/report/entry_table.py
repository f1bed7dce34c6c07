"""What an experiment's named entries are."""

from typing import Any

from beliefbox_pipeline.report.roster import Roster
from beliefbox_pipeline.report.tabular import Record, Row, Table
from beliefbox_pipeline.study.entries import is_stack
from beliefbox_pipeline.study.params import Experiment


def has_named_entries(experiment: Experiment) -> bool:
    return any(own.method or own.layers or own.pretrain for own in experiment.methods.values())


def entry_table(experiment: Experiment, roster: Roster) -> Table:
    """Each entry's method and layers, and the settings in which it differs from the reference."""
    usual, rows = _settings(experiment, experiment.reference), []
    for name in (each for each in experiment.jobs if not is_stack(each)):
        entry, own = experiment.entry(name), _settings(experiment, name)
        if own.get("relative_delta"):
            del own["delta"]
        changes = ", ".join(f"{k} {v}" for k, v in own.items() if v != usual.get(k))
        layers = "-".join(map(str, entry.layers))
        cells = {"Entry": roster.title(name), "Method": entry.method, "Hidden layers": layers}
        record: Record = {"entry": name, "method": entry.method, "layers": layers}
        record["settings"] = cells["Unlike the reference"] = changes
        rows.append(Row(cells, record, roster.colour(name)))
    return Table.of_rows(rows, ("Method", "Unlike the reference"))


def _settings(experiment: Experiment, name: str) -> dict[str, Any]:
    first = experiment.lineage(name)[0]
    pretraining = experiment.settings_of(first) if is_stack(first) else experiment.pretrain
    own = {key: each for key, each in experiment.entry(name).recipe.items() if key != "layers"}
    return own | {f"pretrain.{key}": each for key, each in pretraining.as_json().items()}
