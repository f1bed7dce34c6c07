"""The settings of a training phase and of the encoding, with their ranges and meanings."""

import json
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from beliefbox.core import limits
from beliefbox.core.errors import BeliefboxError

Schedule = Literal["constant", "linear", "cosine", "inverse", "rising"]
HiddenUnits = Literal["sigmoid", "rectified"]
Variance = Literal["fixed", "learned"]
Epochs = Annotated[int, Field(ge=0, le=limits.MAX_EPOCHS)]
Seed = Annotated[int, Field(ge=0, le=limits.MAX_SEED)]
LabelBudget = Annotated[int, Field(ge=2, le=limits.MAX_ROWS)]
Updates = Annotated[int, Field(ge=1, le=limits.MAX_UPDATES_PER_EPOCH)]
Patience = Annotated[int, Field(ge=1)]
Finite = Annotated[float, Field(allow_inf_nan=False)]
Positive = Annotated[Finite, Field(gt=0)]
NonNegative = Annotated[Finite, Field(ge=0)]
Share = Annotated[Finite, Field(ge=0, lt=1)]
Layers = Annotated[
    list[Annotated[int, Field(ge=1, le=limits.MAX_UNITS)]],
    Field(min_length=1, max_length=limits.MAX_LAYERS),
]
_RATE_OF_SGD = 0.1
_KINDS = {"integer": "int", "number": "float", "boolean": "bool", "string": "str"}
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
#: More columns than this are mostly pixels or spectra, which share a scale and need no bins.
WIDE_COLUMNS = 200


class Settings(BaseModel):
    """Immutable values, among which an unknown key is an error."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, ser_json_inf_nan="strings", defer_build=True
    )

    @property
    def given(self) -> dict[str, Any]:
        """The values that were set, without the defaults."""
        return self.model_dump(exclude_unset=True)

    def as_json(self, **options: Any) -> dict[str, Any]:
        """Plain values that strict JSON can hold: an infinite δ becomes "Infinity"."""
        values: dict[str, Any] = json.loads(self.model_dump_json(**options))
        return values


class SettingError(ValueError):
    """A problem with the setting `key`, which lies below the model that found it."""

    def __init__(self, key: str, cause: str) -> None:
        super().__init__(cause)
        self.key = key


class Pickled(Settings):
    """An older pickle lacks the newer fields, which then take their defaults."""

    def __setstate__(self, state: dict[Any, Any]) -> None:
        fields = type(self).model_fields.items()
        defaults = {name: field.default for name, field in fields if not field.is_required()}
        super().__setstate__({**state, "__dict__": defaults | state["__dict__"]})


class DescentSettings(Settings):
    """What every phase of minibatch descent has."""

    optimiser: Literal["sgd", "adam"] = Field(
        "sgd", description="Plain stochastic gradient descent, or Adam with decays 0.9 and 0.999."
    )
    epochs: Epochs = Field(30, description="The number of epochs for each RBM.")
    updates_per_epoch: Updates | None = Field(
        None,
        description="Makes an epoch this many steps, and not one pass over the rows. With Adam, "
        "the rows of a very small table then repeat to fill a batch.",
    )
    learning_rate: Positive = Field(0.05, description="An RBM's learning rate in the first epoch.")
    schedule: Schedule = Field("constant", description="How the learning rate changes by epoch.")
    batch_size: int = Field(
        50, ge=1, le=limits.MAX_BATCH_SIZE, description="The number of rows in a step."
    )
    momentum: Share = Field(0.0, description="Classical momentum, for SGD.")
    weight_decay: NonNegative = Field(0.0, description="An L2 penalty on weights, not on biases.")
    scale_rate_factor: Positive = Field(
        1.0, description="Multiplies the learning rate of the inputs' learned scales."
    )
    averaging: Share = Field(
        0.0,
        description="Keep a running mean of the weights, which has this much of itself left after "
        "each step. The mean is what is scored and stored.",
    )
    mask_rate: Annotated[Finite, Field(gt=0, lt=1)] = Field(
        0.25, description="The mean share of a row's columns that the masked loss hides."
    )
    gibbs_steps: int = Field(
        1, ge=1, le=limits.MAX_GIBBS_STEPS, description="The k of contrastive divergence, CD-k."
    )
    persistent: bool = Field(
        False, description="Carry the Gibbs chains on from step to step, as `bl` always does."
    )
    mean_field: bool = Field(
        False, description="Reconstruct the inputs with means, and not with samples."
    )

    @model_validator(mode="after")
    def _suits_the_optimiser(self) -> "DescentSettings":
        if self.optimiser == "adam" and self.momentum:
            raise ValueError("momentum is for optimiser sgd, and Adam has its own")
        return self


def check_adam_rate(key: str, rate: float, remedy: str) -> None:
    """Adam moves each weight by about its rate, so a large one was meant for SGD."""
    if rate >= _RATE_OF_SGD:
        raise BeliefboxError(
            f"{key}: {rate:g} is far too high for Adam, which needs less than {_RATE_OF_SGD:g}. "
            + remedy
        )


class PretrainSettings(DescentSettings):
    objective: Literal["contrastive", "centred", "masked"] = Field(
        "contrastive",
        description="`contrastive` trains the RBMs one by one, by contrastive divergence. "
        "`centred` does so on centred units and sampled binary inputs, as `DBNGenerator` does. "
        "`masked` trains all the layers at once to predict hidden columns, and keeps its best "
        "epoch.",
    )
    dropout: Share = Field(0.0, description="The share of the units that `masked` drops.")
    patience: Patience | None = Field(
        None, description="Stop `masked` after this many epochs without a better validation loss."
    )
    gaussian_rate_factor: Positive = Field(
        0.1, description="Multiplies the learning rate of a Gaussian first layer."
    )

    @property
    def predicts_columns(self) -> bool:
        """Whether it descends the masked loss, and so has a column head."""
        return self.objective == "masked"

    @property
    def hides_columns(self) -> bool:
        return self.predicts_columns


class MethodSettings(DescentSettings):
    """A method's settings. Those of a registered method's own are extras, which its row checks."""

    model_config = ConfigDict(extra="allow")

    epochs: Epochs = Field(60, description="The number of epochs on the labelled rows.")
    learning_rate: Positive = Field(0.5, description="The learning rate in the first epoch.")
    dropout: Share = Field(0.0, description="The share of the hidden units that is dropped.")
    input_dropout: Share = Field(0.0, description="The share of the inputs that is dropped.")
    column_dropout: Share = Field(
        0.0, description="Half of the labelled rows lose up to this share of their columns."
    )
    masked_loss: NonNegative = Field(
        0.0,
        description="The weight of the generative term, which hides some columns of any row and "
        "predicts them, while the labels are learnt.",
    )
    max_norm: Positive | None = Field(
        None,
        description="The greatest length of a hidden unit's incoming weights. A box overrides it.",
    )
    from_pretrained: bool = Field(
        False, description="Start from the pretrained weights, and not from random ones."
    )
    label_budget: LabelBudget | None = Field(
        None,
        description="Read only this many labels, a fifth of them for validation unless there is a "
        "`refit`. Each seed draws its own, by class.",
    )
    label_smoothing: Share = Field(
        0.0, description="The share of each label that is spread over all the classes."
    )
    label_spread: NonNegative = Field(
        0.0,
        description="In regression, the standard deviation in bins over which a target is spread.",
    )
    self_training: NonNegative = Field(
        0.0,
        description="The weight of learning the network's own predictions for unlabelled rows, "
        "under dropout.",
    )
    keep: Literal["best", "calibrated", "last"] = Field(
        "best",
        description="The epoch that is kept: the `best` by the validation metric, the best by the "
        "log loss once it is `calibrated`, or the `last`.",
    )
    patience: Patience | None = Field(
        None, description="Stop after this many epochs without a better validation score."
    )
    delta: float = Field(
        0.01,
        ge=0,
        description="δ, the half-width of a boxed method's box. Infinity removes the box.",
    )
    relative_delta: Positive | None = Field(
        None,
        description="In place of `delta`, δ as a multiple of the distance that the weights move "
        "without a box.",
    )
    rho: NonNegative = Field(
        0.01, description="ρ, the weight of the generative loss in `dbn-loss`."
    )
    rho_schedule: Schedule = Field("inverse", description="How ρ changes by epoch.")
    mu: NonNegative = Field(
        0.0001, description="μ, the weight of the penalty in `bl`. Gaussian units need a small one."
    )
    mu_schedule: Schedule = Field("inverse", description="How μ changes by epoch.")

    @property
    def predicts_columns(self) -> bool:
        return self.masked_loss > 0

    @property
    def hides_columns(self) -> bool:
        return self.predicts_columns or self.column_dropout > 0


PhaseSettings = PretrainSettings | MethodSettings


def first_problem(error: ValidationError) -> tuple[str, str]:
    """The dotted key and the cause of a validation error's first problem."""
    problem = error.errors()[0]
    key = ".".join(str(part) for part in problem["loc"] if part != "[key]")
    if problem["type"] == "extra_forbidden":
        return key, "there is no such setting"
    if problem["type"] == "missing":
        return key, "this setting is required"
    if problem["type"] == "value_error":
        raised = problem["ctx"]["error"]
        if isinstance(raised, SettingError):
            key = f"{key}.{raised.key}".lstrip(".")
        return key, str(raised)
    value = problem["input"]
    shown = f"a {type(value).__name__}" if isinstance(value, dict | list) else repr(value)[:60]
    cause = "should hold `key: value` settings" if problem["type"] == "model_type" else None
    return key, f"{cause or problem['msg'].removeprefix('Input ')} (found {shown})"


def allowed_values(model: type[BaseModel]) -> dict[str, str]:
    """Each setting's type and range, as in `float ≥ 0 and < 1`."""
    schemas = model.model_json_schema()["properties"]
    return {name: _in_words(schema) for name, schema in schemas.items()}


def _in_words(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        options = [option for option in schema["anyOf"] if option.get("type") != "null"]
        return " or ".join(map(_in_words, options))
    if choices := schema.get("enum") or ("const" in schema and [schema["const"]]):
        return " or ".join(f'"{choice}"' for choice in choices if choice is not None)
    if schema.get("type") == "array":
        return f"list of {_in_words(schema['items'])}"
    bounds = [f"{sign} {schema[key]:,.0f}" for key, sign in _BOUNDS.items() if key in schema]
    return f"{_KINDS.get(schema.get('type', ''), 'dict')} {' and '.join(bounds)}".strip()


class Encoding(Settings):
    """The choices behind a table's preprocessing."""

    scaling: Literal["auto", "minmax", "standard", "centred", "global", "ink", "none"] = Field(
        "auto",
        description="How the columns of numbers are scaled. `centred` is the distance from the "
        "mean over the range, and `global` takes one range for all columns. So does `ink`, "
        "which puts 0 at the commoner end, so that black on white is as white on black.",
    )
    visible_units: Literal["auto", "binary", "gaussian"] = Field(
        "auto", description="The kind of the first RBM's input units."
    )
    categories: Literal["one-hot", "softmax", "ordinal"] = Field(
        "one-hot",
        description="How a text column is encoded. `softmax` is one-hot, and makes the RBM treat "
        "the column as one unit. `ordinal` codes it as one number.",
    )
    ramps: int = Field(
        0,
        ge=0,
        le=64,
        description="The most quantile bins in the piecewise-linear encoding of a column of "
        "numbers. Each is a further input.",
    )
    ramp_height: Positive = Field(
        1.0,
        description="How far each of those inputs rises. A low one makes a network learn smooth "
        "rules first, and steps only where the rows demand them.",
    )
    cut_points: int = Field(
        0,
        ge=0,
        le=255,
        description="The most splits of a decision tree on the labelled rows. Each puts a sharp "
        "step into its column's piecewise-linear encoding.",
    )
    bins: int = Field(
        0,
        ge=0,
        le=256,
        description="About how many bins a column of numbers has when the network predicts it. "
        "With bins, each column has an input that says if it is missing. With 0, a missing "
        f"number becomes the median, and has such an input only in over {WIDE_COLUMNS} columns.",
    )
    log_skewed: bool = Field(
        True, description="Put long-tailed columns on a log scale before scaling by column."
    )

    @model_validator(mode="after")
    def _suits_the_units(self) -> "Encoding":
        if self.scaling in ("standard", "centred") and self.visible_units == "binary":
            raise ValueError(
                f"{self.scaling} scaling leaves [0, 1], which binary visible units need. "
                "Use scaling: minmax or visible_units: gaussian"
            )
        return self
