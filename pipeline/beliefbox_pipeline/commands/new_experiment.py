"""The experiment that `beliefbox add` writes: the default recipe, and what its table changes."""

from typing import Any

from ruamel.yaml import YAML

from beliefbox.core.data import Array, is_imbalanced
from beliefbox.methods import METHODS
from beliefbox.training.recipes import DEFAULT_RECIPE, RECIPES, Recipe

_SMALL_TABLE_ROWS = 5_000
_FOLDS = 5
# These are written even where the recipe has them, since users and `dvc exp run -S` change them.
_LISTED = ("epochs", "updates_per_epoch", "learning_rate", "dropout", "delta", "rho", "mu")

_DATA_COMMENTS = {
    "text": "read as categories; every other column must hold numbers",
    "drop": "left out",
    "id": "names the rows in wrong_rows.csv",
    "unlabelled": "labels that stand for no label",
    "columns": "a column that is not listed here is not used",
    "folds": "cross-validation, so that every row is tested",
    "validation_per_seed": "true gives each seed its own validation rows",
    "class_weights": "none or balanced",
    "ramps": "the most bins in the piecewise-linear encoding of a column",
}

_TEMPLATE = """\
    # Written by `beliefbox add`. Edit it freely, then run `dvc repro`.
    about: Your own table.
    recipe: {recipe}  # gives the settings that are not listed here
    data:
{data}
    metric: {metric}  # selects the method: error, balanced_error, log_loss, or cost with `costs`
    baselines: all  # logistic regression, a random forest, boosting and an MLP, on the same rows
    calibrate: true  # the probabilities, on held-out rows
    handover: true  # train the selected method on every labelled row, into models/
    seeds: {seeds}  # more seeds tell methods apart better
    layers: {layers}  # the hidden layers' sizes
    pretrain: {pretrain}
    shared: {shared}  # for every method
    # delta is the box's half-width. rho and mu weigh the generative terms.
    # After removing a method, run `beliefbox select` with this experiment's name.
    methods:
{methods}
"""


def split_settings(labels: Array, has_test_file: bool, recipe: Recipe) -> dict[str, Any]:
    small, imbalanced = len(labels) < _SMALL_TABLE_ROWS, is_imbalanced(labels)
    held_out: dict[str, Any] = {"validation_fraction": 0.1}
    if small and has_test_file:
        held_out = {"validation_fraction": 0.2, "validation_per_seed": True}
    elif small:
        held_out["folds"] = _FOLDS
    weights = {"class_weights": "balanced" if imbalanced else "none"}
    return held_out | weights | recipe.encoding.given


def experiment_for(data: dict[str, Any], recipe: Recipe) -> Any:
    """A commented YAML mapping. Users' text goes in as values, never through the template."""
    usual = RECIPES[DEFAULT_RECIPE]().encoding.given
    data = {key: value for key, value in data.items() if key not in usual or usual[key] != value}
    lines = [
        f"      {key}: {'[]' if isinstance(value, list) else 'null'}"
        + (f"  # {_DATA_COMMENTS[key]}" if key in _DATA_COMMENTS else "")
        for key, value in data.items()
    ]
    shared = recipe.shared.given
    methods = [
        f"      {name}: {{}}  # takes {method.mirrors}'s settings"
        if method.mirrors
        else f"      {name}: {_in_braces(recipe.settings_of(name), shared)}"
        for name, method in METHODS.items()
    ]
    text = _TEMPLATE.format(
        recipe=DEFAULT_RECIPE,
        data="\n".join(lines),
        metric="balanced_error" if data["class_weights"] == "balanced" else "error",
        seeds=[0] if "folds" in data else [0, 1, 2],
        layers=recipe.layers,
        pretrain=_in_braces(recipe.pretrain.given, {}),
        shared=_in_braces(shared, {}),
        methods="\n".join(methods),
    )
    experiment = YAML().load(text)
    for key, value in data.items():
        if isinstance(value, list):
            experiment["data"][key].extend(value)
        else:
            experiment["data"][key] = value
    return experiment


def _in_braces(values: dict[str, Any], shared: dict[str, Any]) -> str:
    listed = [key for key in _LISTED if key in values and values[key] != shared.get(key)]
    return "{" + ", ".join(f"{key}: {values[key]}" for key in listed) + "}"
