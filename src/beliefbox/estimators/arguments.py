"""The estimators' arguments: their docstrings, and the study of one method that they make."""

import inspect
import textwrap
from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any, Literal, TypeVar

import numpy as np
from pydantic import Field, ValidationError
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_class_weight

from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.metrics import Costs, MetricName
from beliefbox.core.settings import (
    DescentSettings,
    Layers,
    MethodSettings,
    Positive,
    PretrainSettings,
    Seed,
    Settings,
    allowed_values,
    check_adam_rate,
    first_problem,
)
from beliefbox.methods import METHODS, PRETRAINED, REFERENCE, lineage
from beliefbox.study.entries import Given, expanded
from beliefbox.study.rows import Rows
from beliefbox.study.settings import SplitSettings, Study
from beliefbox.training.recipes import Recipe, Task, default_recipe, image_pretraining, sgd_recipe

Checked = TypeVar("Checked", bound=Settings)

_OF_EVERY_PHASE = ("optimiser", "batch_size", "gibbs_steps", "persistent", "mean_field")
_OF_PRETRAINING = {"pretrain_epochs": "epochs", "pretrain_learning_rate": "learning_rate"}
Documented = TypeVar("Documented", bound=type)


class OwnArguments(Settings):
    """The estimators' arguments that are no setting of a study under the same name."""

    hidden_layer_sizes: Layers | None = Field(
        None, description="The number of units in each layer."
    )
    method: str = Field(
        REFERENCE,
        description='"dbn-ffn" pretrains and then fine-tunes. "ffn-dbn" and "el-dbn" stay in a box '
        'around the pretrained weights, and "ffn-dbnopt" and "el-dbnopt" around the fine-tuned '
        'ones. "dbn-loss" and "bl" add a generative term. "ffn" and "dbn-ffn-longer" are controls. '
        "It may also be a name given to `beliefbox.methods.register`.",
    )
    method_settings: dict[str, Any] | None = Field(
        None, description="A registered method's own settings, by name."
    )
    class_weight: Literal["balanced"] | dict[Any, Positive] | None = Field(
        None, description="Weighs the classes in the loss and in the predictions."
    )
    check_inputs: bool = Field(
        True,
        description="Refuse a batch of rows in which a column is lost, or has plainly changed its "
        "units.",
    )
    n_jobs: int | None = Field(
        None,
        description="How many threads work at once, as in scikit-learn: on the networks of an "
        "ensemble, or on the rows that are transformed or drawn. It changes no result.",
    )
    random_state: Seed | None = Field(
        None, description="A number makes `fit` repeatable. It may also be a RandomState."
    )
    verbose: bool = Field(False, description="Show a progress bar on standard error during `fit`.")
    xla: bool | None = Field(None, description=Study.model_fields["xla"].description)


class _WeighedStudy(Study):
    def epoch_ranking(self, class_weights: Array | None) -> tuple[MetricName, Costs | None]:
        """Errors weigh as they do in the loss, or the best epoch would ignore the class weights."""
        if self.metric != "error" or class_weights is None:
            return super().epoch_ranking(class_weights)
        return "cost", (class_weights[:, None] * (1 - np.eye(len(class_weights)))).tolist()


def seed_of(random_state: Any) -> int:
    is_number = isinstance(random_state, int | np.integer)
    return int(random_state if is_number else check_random_state(random_state).randint(2**31))


def own_arguments(arguments: Given) -> OwnArguments:
    """With a number for `random_state`."""
    given = _among(arguments, OwnArguments.model_fields)
    if isinstance(given.get("verbose"), int):  # scikit-learn counts levels
        given["verbose"] = given["verbose"] != 0
    if (sizes := given.get("hidden_layer_sizes")) is not None:
        given["hidden_layer_sizes"] = np.atleast_1d(sizes).tolist()
    return checked(OwnArguments, given | {"random_state": seed_of(given.get("random_state"))})


def study_of(arguments: Given, rows: Rows) -> Study:
    """From the arguments of DBNClassifier or DBNRegressor."""
    options, given = own_arguments(arguments), _among(arguments, arguments)
    method_settings, by_sgd = options.method_settings or {}, given.get("optimiser") == "sgd"
    if options.method not in METHODS:
        raise BeliefboxError(f"method: {options.method!r} is not one of {', '.join(METHODS)}")
    if not by_sgd:
        _refuse_settings_of_sgd(given | method_settings)
    if given.get("metric") == "rmse":
        raise BeliefboxError("metric: rmse is for a number. Use DBNRegressor")

    shared, labelled = _among(given, MethodSettings.model_fields), int((rows.codes >= 0).sum())
    task: Task = "number" if rows.targets is not None else "classes"
    if rows.reading and rows.reading.images:
        task = "images"
    shape = (labelled, rows.table.shape[1], len(rows.table) - labelled)
    asked = (bool(options.class_weight), options.hidden_layer_sizes, _updates(shared, labelled))
    recipe = sgd_recipe() if by_sgd else default_recipe(task, *shape, *asked)

    if "networks" in given and "validation_fraction" in given:
        raise BeliefboxError(
            "networks: each holds out its own rows, so give no validation_fraction"
        )
    networks = None if "validation_fraction" in given else given.get("networks", recipe.networks)
    by_metric = given.get("metric", "error") != "error"
    # One network holds out rows only where they would choose its epoch.
    holds_out = not networks and (by_sgd or by_metric or "patience" in given)
    data: Given = {} if holds_out else {"validation_fraction": 0.0}
    if "scaling" in given or "visible_units" in given:  # the other one then follows from it
        data |= {"scaling": "auto", "visible_units": "auto"}
    if (given.get("masked_loss") or given.get("column_dropout")) and not recipe.encoding.bins:
        data["bins"] = default_recipe("columns", *shape).encoding.bins
    data |= _among(given, SplitSettings.model_fields) | _class_weights(options.class_weight, rows)
    if by_metric or not (networks and recipe.networks):
        shared["keep"] = "best" if networks or data.get("validation_fraction") != 0 else "last"

    entries = lineage(options.method, bool(given.get("from_pretrained")))
    methods: Given = {name: {} for name in entries if name != PRETRAINED}
    settings = {
        "calibrate": given.get("calibrate", not by_sgd),
        "data": data,
        "networks": networks,
        "pretrain": _in_passes(pretraining_of(given)),
        "shared": _in_passes(shared),
        "methods": methods | {options.method: _in_passes(method_settings)},
    }
    if task == "images" and not by_sgd and "pretrain_epochs" in given:
        settings["pretrain"] = pretraining_for_images(given, len(rows.table)).given
    if rows.targets is not None:
        settings["metric"] = "rmse"
    if "costs" in given:
        settings["costs"] = np.asarray(given["costs"]).tolist()
        settings["metric"] = given["metric"] if by_metric else "cost"
    return checked(_WeighedStudy, _resolved(given | settings, options, recipe), method_settings)


def unlabelled_study(arguments: Given, rows: Rows) -> Study:
    """From DBNImputer's arguments."""
    options, given = own_arguments(arguments), _among(arguments, arguments)
    _refuse_settings_of_sgd(given)
    settings = {
        "data": _among(given, SplitSettings.model_fields),
        "pretrain": _among(given, PretrainSettings.model_fields),
        "methods": {},
    }
    recipe = default_recipe("columns", *rows.table.shape)
    return checked(Study, _resolved(given | settings, options, recipe))


def _resolved(settings: Given, own: OwnArguments, recipe: Recipe) -> Given:
    """A study's plain settings, in which the recipe has filled what the caller left open."""
    rest = {"layers": own.hidden_layer_sizes or recipe.layers, "seeds": [own.random_state]}
    return _among(expanded(settings | rest, recipe), Study.model_fields)


def pretraining_of(arguments: Given) -> Given:
    given = _among(arguments, (*_OF_EVERY_PHASE, *_OF_PRETRAINING))
    return {_OF_PRETRAINING.get(name, name): value for name, value in given.items()}


def pretraining_for_images(arguments: Given, rows: int) -> PretrainSettings:
    """From DBNGenerator's arguments."""
    given = _in_passes(pretraining_of(arguments))
    asked = checked(PretrainSettings, image_pretraining(rows).given | given)
    updates = _steps(asked, rows)
    settings = checked(PretrainSettings, image_pretraining(rows, updates).given | given)
    check_adam_rate("pretrain_learning_rate", settings.learning_rate, "Lower it")
    return settings


def checked(kind: type[Checked], values: Given, method_settings: Iterable[str] = ()) -> Checked:
    """Settings from arguments. A problem is named by the argument that has it."""
    try:
        return kind.model_validate(values, strict=True)
    except ValidationError as error:
        key, cause = first_problem(error)
    match key.split("."):
        case ["methods", _, name, *_] if name in method_settings:
            key = f"method_settings: {name}"
        case ["pretrain", name] if f"pretrain_{name}" in _OF_PRETRAINING:
            key = f"pretrain_{name}"
        case [name] if kind is PretrainSettings and f"pretrain_{name}" in _OF_PRETRAINING:
            key = f"pretrain_{name}"
        case ["methods", _, *rest] | ["pretrain" | "shared" | "data", *rest]:
            key = ".".join(rest)
    raise BeliefboxError(f"{key}: {cause}" if key else cause)


def _refuse_settings_of_sgd(given: Given) -> None:
    remedy = 'For the paper\'s recipe, pass optimiser="sgd"'
    if given.get("momentum"):
        raise BeliefboxError(f"momentum: is for SGD, and Adam has its own. {remedy}")
    for name in ("learning_rate", "pretrain_learning_rate"):
        if isinstance(rate := given.get(name), Real):
            check_adam_rate(name, float(rate), remedy)


def _class_weights(wanted: str | dict[Any, float] | None, rows: Rows) -> Given:
    if not isinstance(wanted, dict):
        return {"class_weights": wanted or "none"}
    classes = np.asarray(rows.labels.categories)
    weights = compute_class_weight(wanted, classes=classes, y=classes)
    return {"class_factors": dict(zip(map(str, classes.tolist()), weights.tolist(), strict=True))}


def _updates(given: Given, rows: int) -> int | None:
    """How many the caller's own `epochs` allow."""
    settings = checked(MethodSettings, _among(given, ("epochs", "updates_per_epoch", "batch_size")))
    return _steps(settings, rows) if "epochs" in given else None


def _steps(settings: DescentSettings, rows: int) -> int:
    return settings.epochs * (settings.updates_per_epoch or -(-rows // settings.batch_size))


def _among(values: Given, names: Iterable[str]) -> Given:
    """Those that are not None, with NumPy's numbers as Python's."""
    given = {name: values[name] for name in names if values.get(name) is not None}
    return {k: v.item() if isinstance(v, np.generic) else v for k, v in given.items()}


def _in_passes(given: Given) -> Given:
    """An epoch that the caller counts is one pass over the rows."""
    return ({"updates_per_epoch": None} if "epochs" in given else {}) | given


def with_parameters(defaults: dict[str, Any]) -> Callable[[Documented], Documented]:
    """Fills in `{parameters}`. `defaults` has what an argument's None stands for."""
    declared = {}
    for model in (Study, SplitSettings, MethodSettings, PretrainSettings, OwnArguments):
        prefix = "pretrain_" if model is PretrainSettings else ""
        for name, kind in allowed_values(model).items():
            declared[prefix + name] = kind, model.model_fields[name]

    def document(estimator: Documented) -> Documented:
        lines = []
        for name, parameter in inspect.signature(estimator).parameters.items():
            kind, field = declared[name]
            usual = defaults.get(name, None if field.is_required() else field.default)
            default = usual if parameter.default is None else parameter.default
            lines.append(f"{name} : {kind}, default={default!r}")
            lines += [f"    {line}" for line in textwrap.wrap(field.description or "", 88)]
        text = inspect.cleandoc(estimator.__doc__ or "")
        estimator.__doc__ = text.replace("{parameters}", "\n".join(lines))
        return estimator

    return document
