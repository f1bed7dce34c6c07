"""The experiment that `beliefbox add` writes: settings that follow from a table's size."""

from typing import Any

from ruamel.yaml import YAML

from beliefbox.core.data import Array
from beliefbox.inputs.preprocessing import Preprocessing
from beliefbox.methods import safe_mu

_IMBALANCED_RATIO = 4
_SMALL_TABLE_ROWS = 5_000
# A phase's length is chosen in updates, since that is what learning depends on.
_PRETRAINING_UPDATES = 3_000
_TRAINING_UPDATES = 5_000
_FEWEST_EPOCHS, _MOST_EPOCHS = 10, 150

_DATA_COMMENTS = {
    "unlabelled": "labels that stand for no label",
    "columns": "a column that is not listed here is not used",
    "text": "read as categories; every other column must hold numbers",
    "drop": "left out",
    "validation_per_seed": "true gives each seed its own validation rows",
    "class_weights": "none or balanced",
    "visible_units": "binary or gaussian",
}

_TEMPLATE = """\
    # Written by `beliefbox add`. Edit it freely, then run `dvc repro`.
    about: Your own table.
    data:
{data}
    metric: {metric}  # picks checkpoints and the best method: error, balanced_error or log_loss
    baselines: true  # logistic regression and a random forest, on the same split
    seeds: [0, 1, 2]  # more seeds tell methods apart better
    layers: [{units}]  # the hidden layers' sizes
    pretrain: {{{pretrain}, mean_field: true}}
    # delta is the box's half-width. rho and mu weigh the generative terms.
    # After removing a method, run `beliefbox select` with this experiment's name.
    methods:
      dbn-ffn: {{{main}}}
      ffn-dbn: {{{main}, delta: 0.1}}
      el-dbn: {{{main}, delta: 0.1}}
      ffn-dbnopt: {{{further}, delta: 0.02}}
      el-dbnopt: {{{further}, delta: 0.02}}
      dbn-loss: {{{main}, rho: 0.01}}
      bl: {{{main}, mu: {mu:g}}}
      ffn: {{{main}}}
      dbn-ffn-longer: {{}}  # takes ffn-dbnopt's settings
    sweep:  # what `beliefbox sweep` searches
      trials: 20
      ranges:
        learning_rate: {{low: 0.02, high: 2, log: true}}
        delta: {{low: 0.003, high: 1, log: true}}
        rho: {{low: 0.0001, high: 0.1, log: true}}
        mu: {{low: {mu_low:g}, high: {mu_high:g}, log: true}}
"""


def split_settings(class_counts: Array) -> dict[str, Any]:
    small = bool(class_counts.sum() < _SMALL_TABLE_ROWS)
    imbalanced = class_counts.max() >= _IMBALANCED_RATIO * class_counts.min()
    return {
        "validation_fraction": 0.2 if small else 0.1,
        "validation_per_seed": small,
        "class_weights": "balanced" if imbalanced else "none",
    }


def experiment_for(
    data: dict[str, Any], preprocessing: Preprocessing, labelled_rows: int, all_rows: int
) -> Any:
    """A commented YAML mapping. Users' text goes in as values, never through the template."""
    gaussian = preprocessing.visible_units == "gaussian"
    data = {**data, "visible_units": preprocessing.visible_units}
    lines = [
        f"      {key}: {'[]' if isinstance(value, list) else 'null'}"
        + (f"  # {_DATA_COMMENTS[key]}" if key in _DATA_COMMENTS else "")
        for key, value in data.items()
    ]
    epochs, batch = _length(labelled_rows, _TRAINING_UPDATES)
    pretrain_epochs, pretrain_batch = _length(all_rows, _PRETRAINING_UPDATES)
    units = 64 if preprocessing.width <= 32 else 256 if preprocessing.width <= 512 else 500
    mu = safe_mu(preprocessing.width, units, gaussian)
    text = _TEMPLATE.format(
        data="\n".join(lines),
        metric="balanced_error" if data["class_weights"] == "balanced" else "error",
        units=units,
        pretrain=f"epochs: {pretrain_epochs}, learning_rate: 0.05, batch_size: {pretrain_batch}",
        main=f"epochs: {epochs}, learning_rate: 0.3, schedule: linear, batch_size: {batch}",
        further=f"epochs: {epochs // 2}, learning_rate: 0.1, schedule: linear, batch_size: {batch}",
        mu=mu,
        mu_low=mu / 10,
        mu_high=mu * 100,
    )
    experiment = YAML().load(text)
    for key, value in data.items():
        if isinstance(value, list):
            experiment["data"][key].extend(value)
        else:
            experiment["data"][key] = value
    return experiment


def _length(rows: int, updates: int) -> tuple[int, int]:
    """Epochs and a batch size that give about `updates` updates, or more on a large table."""
    batch = 10 if rows < 500 else 20 if rows < 20_000 else 100 if rows < 500_000 else 500
    return min(max(round(updates * batch / rows), _FEWEST_EPOCHS), _MOST_EPOCHS), batch
