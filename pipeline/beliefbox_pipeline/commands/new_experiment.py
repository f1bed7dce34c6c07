"""The experiment that `beliefbox add` writes: its recipe, its split and its commented YAML."""

from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import Any

from ruamel.yaml import YAML

from beliefbox.core.data import is_imbalanced
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import write_whole
from beliefbox.core.settings import DescentSettings
from beliefbox.methods import METHODS
from beliefbox.study.rows import Dataset
from beliefbox.study.splits import FittedSplit, Sides, Splitter
from beliefbox.training.recipes import RECIPES, Recipe, Task, default_recipe
from beliefbox_pipeline.commands.select import save_selection
from beliefbox_pipeline.datasets.split_checks import with_origin
from beliefbox_pipeline.terminal import say
from beliefbox_pipeline.workspace.data_settings import DataSettings, take_schema
from beliefbox_pipeline.workspace.own_files import files_under
from beliefbox_pipeline.workspace.params import Params
from beliefbox_pipeline.workspace.params_file import EXAMPLE, built_in, built_in_text, read_yaml
from beliefbox_pipeline.workspace.paths import Workspace

# A wider table's columns go into a file of their own, so that params.yaml stays short.
_MOST_COLUMNS_LISTED = 50
_SMALL_TABLE_ROWS = 5_000
_FOLDS = 5
# For a small table that can have no folds.
_FOR_EACH_SEED = {"validation_fraction": 0.2, "validation_per_seed": True}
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


def choose_recipe(dataset: Dataset, data: dict[str, Any], task: Task, metric: str | None) -> Recipe:
    """The default one for these rows. `data` gets its encoding, and how to split and weigh them."""
    labels = dataset.rows.codes[dataset.rows.codes >= 0]
    if task != "columns":
        data["validation_fraction"] = 0.1
        if len(labels) < _SMALL_TABLE_ROWS:
            data |= _FOR_EACH_SEED if "test_file" in data else {"folds": _FOLDS}
        # Class weights trade plain error and log loss away.
        may_weigh = is_imbalanced(labels) and metric in (None, "roc_auc")
        if task != "number":
            data["class_weights"] = (
                "balanced" if may_weigh or metric == "balanced_error" else "none"
            )
    unlabelled, width = len(dataset.rows.table) - len(labels), dataset.rows.table.shape[1]
    is_weighted = data.get("class_weights") == "balanced"
    recipe = default_recipe(task, len(labels), width, unlabelled, is_weighted)
    data |= dict(recipe.encoding)
    return recipe


def try_split(dataset: Dataset, data: dict[str, Any]) -> tuple[Splitter, FittedSplit]:
    """That of the last fold, which shows now if the study could not run."""
    try:
        splitter, sides = _last_sides(dataset, data)
        split = FittedSplit.fit(splitter.rows, sides, splitter.settings)
        split.preprocessing.check_usable()
    except BeliefboxError as error:
        raise with_origin(error, dataset.rows, DataSettings.model_validate(data)) from None
    return splitter, replace(split, sides=sides)


def _last_sides(dataset: Dataset, data: dict[str, Any]) -> tuple[Splitter, Sides]:
    """Too few groups or moments for folds get one split, in `data`."""
    if "folds" in data:
        with suppress(BeliefboxError):
            splitter = Splitter(dataset, DataSettings.model_validate(data))
            return splitter, [splitter.sides(0, fold) for fold in range(1, _FOLDS + 1)][-1]
        del data["folds"]
        data |= _FOR_EACH_SEED
    splitter = Splitter(dataset, DataSettings.model_validate(data))
    return splitter, splitter.sides(0)


def save_experiment(
    workspace: Workspace,
    params: Params,
    name: str,
    data: dict[str, Any],
    recipe: Recipe,
    methods: list[str],
    metric: str | None,
) -> None:
    """Write it into params.yaml, and select it beside the others on a user's own data."""
    data, schema = dict(data), None
    if len(data.get("columns", ())) > _MOST_COLUMNS_LISTED:
        schema, data["schema_file"] = take_schema(data), _schema_path(workspace, params, name)
    document = read_yaml(workspace.params, keep_comments=True)
    document.setdefault("experiments", {})[name] = _experiment(data, recipe, methods, metric)
    is_untouched = params.experiments.get(EXAMPLE) == built_in().experiments[EXAMPLE]
    if is_untouched and name != EXAMPLE and not files_under(workspace.splits(EXAMPLE)):
        del document["experiments"][EXAMPLE]  # `beliefbox select` brings it back
    of_tables = [key for key, other in params.selected_experiments.items() if other.data.file]
    save_selection(workspace, document, [*of_tables, name], _own_comments())
    if schema:
        write_whole(workspace.root / data["schema_file"], schema)
        say(f"The columns' kinds are in {data['schema_file']}. Keep it with params.yaml.")


def _schema_path(workspace: Workspace, params: Params, name: str) -> str:
    """The file of the experiment that is replaced, unless another uses it too, or a new one."""
    paths = {key: experiment.data.schema_file for key, experiment in params.experiments.items()}
    replaced = paths.pop(name, None)
    if replaced and replaced not in paths.values():
        return replaced
    choices = (f"schemas/{name}{f'-{n}' if n > 1 else ''}.json" for n in count(1))
    return next(path for path in choices if not (workspace.root / path).exists())


def _own_comments() -> str:
    """Text with the comments that Beliefbox itself puts into an experiment."""
    of_data = "".join(f"# {comment}\n" for comment in _DATA_COMMENTS.values())
    of_data += "# names the rows in wrong_rows.csv\n"  # in stored experiments, as is the next
    of_data += "# a linear model, a random forest, boosting and more, on the same rows\n"
    return built_in_text() + _TEMPLATE + _OF_METHODS + _OF_NO_METHODS + of_data


def _experiment(
    data: dict[str, Any], recipe: Recipe, methods: list[str], metric: str | None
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
