"""The experiment that `beliefbox add` writes: the default recipe for its table, in full."""

from typing import Any

from ruamel.yaml import YAML

from beliefbox.core.data import Array, is_imbalanced
from beliefbox.training.recipes import Recipe

_SMALL_TABLE_ROWS = 5_000
_FOLDS = 5

_DATA_COMMENTS = {
    "text": "read as categories; every other column must hold numbers",
    "drop": "left out",
    "id": "names the rows in wrong_rows.csv",
    "unlabelled": "labels that stand for no label",
    "columns": "a column that is not listed here is not used",
    "folds": "cross-validation, so that every row is tested",
    "validation_per_seed": "true gives each seed its own validation rows",
    "class_weights": "none or balanced",
    "ramps": "further inputs for each column of numbers, at most",
}

_TEMPLATE = """\
    # Written by `beliefbox add`. Edit it freely, then run `dvc repro`.
    about: Your own table.
    data:
{data}
    metric: {metric}  # picks the method: error, balanced_error, log_loss, or cost with `costs`
    baselines: all  # logistic regression, a random forest, boosting and an MLP, on the same rows
    calibrate: true  # the probabilities, on held-out rows
    handover: true  # train the pick on every labelled row, into models/
    seeds: {seeds}  # more seeds tell methods apart better
    layers: {recipe.layers}  # the hidden layers' sizes
    hidden_units: {recipe.hidden_units}
    variance: {recipe.variance}
    pretrain: {pretrain}
    # delta is the box's half-width. rho and mu weigh the generative terms.
    # After removing a method, run `beliefbox select` with this experiment's name.
    methods:
{methods}
      dbn-ffn-longer: {{}}  # takes ffn-dbnopt's settings
    sweep:  # what `beliefbox sweep` searches
      trials: 20
      ranges:
        learning_rate: {{low: 0.0005, high: 0.02, log: true}}
        dropout: {{low: 0.0, high: 0.6}}
        delta: {{low: 0.003, high: 1, log: true}}
        rho: {{low: 0.0001, high: 0.1, log: true}}
        mu: {{low: 0.0000001, high: 0.001, log: true}}
"""


def split_settings(labels: Array, has_test_file: bool) -> dict[str, Any]:
    small, imbalanced = len(labels) < _SMALL_TABLE_ROWS, is_imbalanced(labels)
    held_out: dict[str, Any] = {"validation_fraction": 0.1}
    if small and has_test_file:
        held_out = {"validation_fraction": 0.2, "validation_per_seed": True}
    elif small:
        held_out["folds"] = _FOLDS
    return held_out | {"class_weights": "balanced" if imbalanced else "none"}


def experiment_for(data: dict[str, Any], recipe: Recipe) -> Any:
    """A commented YAML mapping. Users' text goes in as values, never through the template."""
    lines = [
        f"      {key}: {'[]' if isinstance(value, list) else 'null'}"
        + (f"  # {_DATA_COMMENTS[key]}" if key in _DATA_COMMENTS else "")
        for key, value in data.items()
    ]
    text = _TEMPLATE.format(
        data="\n".join(lines),
        metric="balanced_error" if data["class_weights"] == "balanced" else "error",
        seeds=[0] if "folds" in data else [0, 1, 2],
        recipe=recipe,
        pretrain=_in_braces(recipe.pretrain),
        methods="\n".join(f"      {k}: {_in_braces(own)}" for k, own in recipe.methods.items()),
    )
    experiment = YAML().load(text)
    for key, value in data.items():
        if isinstance(value, list):
            experiment["data"][key].extend(value)
        else:
            experiment["data"][key] = value
    return experiment


def _in_braces(values: dict[str, Any]) -> str:
    return "{" + ", ".join(f"{key}: {str(value).lower()}" for key, value in values.items()) + "}"
