"""From DBNClassifier's arguments, some of them left to the recipe, to settings."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal

from pydantic import ValidationError

from beliefbox.core.errors import BeliefboxError
from beliefbox.core.settings import (
    Finite,
    HiddenUnits,
    MethodSettings,
    Positive,
    PretrainSettings,
    Settings,
    Share,
    Variance,
    first_problem,
)
from beliefbox.estimators.base import checked
from beliefbox.inputs.encoding import Encoding
from beliefbox.methods import METHODS, PRETRAINED, lineage
from beliefbox.training.recipes import Recipe, table_recipe

# The paper's recipe.
_PLAIN_SGD = Recipe(
    layers=[256],
    hidden_units="sigmoid",
    variance="fixed",
    encoding={},
    pretrain={"mean_field": True},
    methods={},
    shared={"schedule": "linear", "mean_field": True},
)
# Adam moves each weight by about its rate, so such a rate was meant for SGD.
_RATE_OF_SGD = 0.1
_OF_EVERY_PHASE = ("optimiser", "batch_size", "gibbs_steps", "persistent", "mean_field")


class Choices(Settings):
    optimiser: Literal["sgd", "adam"]
    validation_fraction: Share
    metric: Literal["error", "balanced_error", "log_loss"]
    class_weight: Literal["balanced"] | dict[Any, Positive] | None = None
    costs: list[list[Finite]] | None = None
    calibrate: bool
    hidden_units: HiddenUnits
    variance: Variance


@dataclass(frozen=True)
class Resolved:
    layers: list[int]
    choices: Choices
    encoding: Encoding
    #: For the method and all that it builds on, in order.
    phases: dict[str, PretrainSettings | MethodSettings]

    def with_mu(self, mu: float) -> "Resolved":
        *_, last = self.phases
        own = self.phases[last].model_copy(update={"mu": mu})
        return replace(self, phases=self.phases | {last: own})


def resolve(
    arguments: dict[str, Any], layers: list[int] | None, shape: tuple[int, int]
) -> Resolved:
    """An argument that is None takes the recipe's value for a table of this shape."""
    given = {name: value for name, value in arguments.items() if value is not None}
    optimiser = given.get("optimiser", "adam")
    plain = optimiser == "sgd"
    if optimiser == "adam":
        _refuse_settings_of_sgd(given | given.get("method_settings", {}))
    recipe = _PLAIN_SGD if plain else table_recipe(*shape, layers, _updates(arguments, shape[0]))
    chooses_an_epoch = "patience" in given or given.get("metric") != "error"
    usual = {
        "optimiser": optimiser,
        "validation_fraction": 0.1 if plain or chooses_an_epoch else 0.0,
        "calibrate": not plain,
        "hidden_units": recipe.hidden_units,
        "variance": recipe.variance,
    }
    choices = checked(Choices, **usual | _among(given, Choices.model_fields))

    encoding = _among(given, Encoding.model_fields)
    if "scaling" in encoding or "visible_units" in encoding:  # the other one then follows from it
        encoding = {"scaling": "auto", "visible_units": "auto"} | encoding

    phases: dict[str, PretrainSettings | MethodSettings] = {}
    pretrain = _among(given, _OF_EVERY_PHASE) | {
        name: given[key]
        for name in ("epochs", "learning_rate")
        if (key := f"pretrain_{name}") in given
    }
    values = _over(recipe.pretrain, pretrain)
    pretraining = checked(PretrainSettings, ("epochs", "learning_rate"), **values)
    own = _among(given, MethodSettings.model_fields)
    own["keep"] = "best" if choices.validation_fraction or plain else "last"
    for name in lineage(given["method"], bool(given.get("from_pretrained"))):
        if name == PRETRAINED:
            phases[name] = pretraining
        else:
            further = given.get("method_settings", {}) if name == given["method"] else {}
            phases[name] = _completed(name, _over(recipe.settings_of(name), own | further))
    encoded = checked(Encoding, **recipe.encoding | encoding)
    return Resolved(layers or recipe.layers, choices, encoded, phases)


def _refuse_settings_of_sgd(given: dict[str, Any]) -> None:
    remedy = 'For the paper\'s recipe, pass optimiser="sgd"'
    if given.get("momentum"):
        raise BeliefboxError(f"momentum: is for SGD, and Adam has its own. {remedy}")
    for name in ("learning_rate", "pretrain_learning_rate"):
        if isinstance(rate := given.get(name), Real) and float(rate) >= _RATE_OF_SGD:
            raise BeliefboxError(
                f"{name}: {rate:g} is far too high for Adam, which needs less than "
                f"{_RATE_OF_SGD:g}. {remedy}"
            )


def _completed(method: str, values: dict[str, Any]) -> MethodSettings:
    try:
        return METHODS[method].completed(checked(MethodSettings, **values))
    except ValidationError as error:
        raise BeliefboxError(f"method_settings: {': '.join(first_problem(error))}") from None


def _updates(arguments: dict[str, Any], rows: int) -> int | None:
    """How many the caller's own `epochs` allow."""
    lengths = _among(arguments, ("epochs", "updates_per_epoch", "batch_size"))
    own = checked(MethodSettings, **{k: v for k, v in lengths.items() if v is not None})
    each = own.updates_per_epoch or -(-rows // own.batch_size)
    return None if arguments["epochs"] is None else own.epochs * each


def _among(values: dict[str, Any], names: Any) -> dict[str, Any]:
    return {name: values[name] for name in names if name in values}


def _over(usual: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """An epoch that the caller counts is one pass over the rows."""
    return usual | ({"updates_per_epoch": None} if "epochs" in given else {}) | given
