"""The experiment that `beliefbox add` writes: the default recipe, and what its table changes."""

from typing import Any

from ruamel.yaml import YAML

from beliefbox.core.data import Array, is_imbalanced
from beliefbox.core.settings import DescentSettings
from beliefbox.methods import METHODS
from beliefbox.training.recipes import RECIPES, Recipe
from beliefbox_pipeline.workspace.params_file import built_in_text

_SMALL_TABLE_ROWS = 5_000
_FOLDS = 5
# These are written even where the recipe has them, since users and `dvc exp run -S` change them.
_LISTED = ("epochs", "updates_per_epoch", "learning_rate", "dropout", "delta", "rho", "mu")

_DATA_COMMENTS = {
    "text": "read as categories; a column that no other key names must hold numbers",
    "dates": "read as dates: the trend, and the position in the day, week and year",
    "drop": "left out",
    "id": "names the rows in the report",
    "unlabelled": "labels that stand for no label",
    "columns": "a column that is not listed here is not used",
    "schema_file": "says which columns are numbers, text or dates, and which are left out",
    "size": "the width and height that every image is resized to",
    "folds": "cross-validation, so that every row is tested",
    "validation_per_seed": "true gives each seed its own validation rows",
    "class_weights": "none or balanced",
    "ramps": "the most bins in the piecewise-linear encoding of a column",
}

_TEMPLATE = """\
    # Written by `beliefbox add`. Edit it freely, then run `dvc repro`.
    about: Your own {source}.
    recipe: {recipe}  # gives the settings that are not listed here
    data:
{data}
    handover: true  # train a final model on all the rows, into models/
    networks: {networks}  # how many the final model averages
    seeds: {seeds}  # more seeds give surer scores
    layers: {layers}  # the hidden layers' sizes
    pretrain: {pretrain}
"""
_OF_METHODS = """\
    metric: {metric}  # selects the method: error, balanced_error, log_loss, roc_auc, cost or rmse
    baselines: {baselines}  # a linear model and a random forest; `all` adds boosting and more
    calibrate: true  # the probabilities or intervals, on held-out rows
    shared: {shared}  # for every method
    # delta is the box's half-width. rho and mu weigh the generative terms.
    # After removing a method, run `beliefbox select` with this experiment's name.
    methods:
{methods}
"""
_OF_NO_METHODS = "    methods: {{}}  # none, as there is no label\n"


def own_comments() -> str:
    """Text with the comments that Beliefbox itself puts into an experiment."""
    of_data = "".join(f"# {comment}\n" for comment in _DATA_COMMENTS.values())
    of_data += "# names the rows in wrong_rows.csv\n"  # in stored experiments, as is the next
    of_data += "# a linear model, a random forest, boosting and more, on the same rows\n"
    return built_in_text() + _TEMPLATE + _OF_METHODS + _OF_NO_METHODS + of_data


def split_settings(labels: Array, has_test_file: bool, metric: str | None = None) -> dict[str, Any]:
    small, imbalanced = len(labels) < _SMALL_TABLE_ROWS, is_imbalanced(labels)
    held_out: dict[str, Any] = {"validation_fraction": 0.1}
    if small and has_test_file:
        held_out = {"validation_fraction": 0.2, "validation_per_seed": True}
    elif small:
        held_out["folds"] = _FOLDS
    # Class weights trade plain error and log loss away.
    is_weighted = metric == "balanced_error" or (imbalanced and metric in (None, "roc_auc"))
    weights = {"class_weights": "balanced" if is_weighted else "none"}
    return held_out | weights


def experiment_for(
    data: dict[str, Any], recipe: Recipe, methods: list[str], metric: str | None = None
) -> Any:
    """A commented YAML mapping. Users' text goes in as values, never through the template."""
    named = RECIPES[recipe.name]()  # what the name gives by itself
    usual = dict(named.encoding)
    data = {key: value for key, value in data.items() if key not in usual or usual[key] != value}
    lines = [
        f"      {key}: {'[]' if isinstance(value, list) else 'null'}"
        + (f"  # {_DATA_COMMENTS[key]}" if key in _DATA_COMMENTS else "")
        for key, value in data.items()
    ]
    shared, is_weighted = recipe.shared.given, data.get("class_weights") == "balanced"
    entries = [
        f"      {name}: {{}}  # takes {method.mirrors}'s settings"
        if method.mirrors in methods
        else f"      {name}: {_in_braces(_listed(recipe.settings_of(name), shared))}"
        for name, method in METHODS.items()
        if name in methods
    ]
    is_of_images = data["source"] == "images"
    text = (_TEMPLATE + (_OF_METHODS if methods else _OF_NO_METHODS)).format(
        source=data["source"],
        recipe=recipe.name,
        baselines="true" if is_of_images else "all",  # boosting takes minutes on pixels
        networks=recipe.networks or "null",
        data="\n".join(lines),
        metric=metric
        or ("rmse" if "target" in data else "balanced_error" if is_weighted else "error"),
        seeds=[0] if "folds" in data or is_of_images or not methods else [0, 1, 2],
        layers=recipe.layers,
        pretrain=_in_braces(_to_write(recipe.pretrain, named.pretrain)),
        shared=_in_braces(_to_write(recipe.shared, named.shared)),
        methods="\n".join(entries),
    )
    experiment = YAML().load(text)
    for key, value in data.items():
        if isinstance(value, list):
            experiment["data"][key].extend(value)
            experiment["data"][key].fa.set_flow_style()
        else:
            experiment["data"][key] = value
    return experiment


def _listed(values: dict[str, Any], shared: dict[str, Any]) -> dict[str, Any]:
    """The settings that users often change, unless `shared` has them."""
    return {key: values[key] for key in _LISTED if key in values and values[key] != shared.get(key)}


def _to_write(wanted: DescentSettings, named: DescentSettings) -> dict[str, Any]:
    """With each setting that the recipe's name gives otherwise, also where `wanted` has none."""
    differing = {key: value for key, value in wanted if value != getattr(named, key)}
    return _listed(wanted.given, {}) | differing


def _in_braces(values: dict[str, Any]) -> str:
    pairs = (f"{key}: {'null' if value is None else value}" for key, value in values.items())
    return "{" + ", ".join(pairs) + "}"
