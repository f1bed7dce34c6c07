"""The settings of one training phase."""

import json
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from beliefbox.core import limits

Schedule = Literal["constant", "linear", "cosine", "inverse", "rising"]
HiddenUnits = Literal["sigmoid", "rectified"]
Variance = Literal["fixed", "learned"]
Epochs = Annotated[int, Field(ge=0, le=limits.MAX_EPOCHS)]
Seed = Annotated[int, Field(ge=0, le=limits.MAX_SEED)]
LabelBudget = Annotated[int, Field(ge=2, le=limits.MAX_ROWS)]
Updates = Annotated[int, Field(ge=1, le=limits.MAX_UPDATES_PER_EPOCH)]
Finite = Annotated[float, Field(allow_inf_nan=False)]
Positive = Annotated[Finite, Field(gt=0)]
NonNegative = Annotated[Finite, Field(ge=0)]
Share = Annotated[Finite, Field(ge=0, lt=1)]
Layers = Annotated[
    list[Annotated[int, Field(ge=1, le=limits.MAX_UNITS)]],
    Field(min_length=1, max_length=limits.MAX_LAYERS),
]


class Settings(BaseModel):
    """Immutable values, among which an unknown key is an error."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, ser_json_inf_nan="strings", defer_build=True
    )

    def as_json(self, **options: Any) -> dict[str, Any]:
        """Plain values that strict JSON can hold: an infinite δ becomes "Infinity"."""
        values: dict[str, Any] = json.loads(self.model_dump_json(**options))
        return values


class Pickled(Settings):
    """An older pickle lacks the newer fields, which then take their defaults."""

    def __setstate__(self, state: dict[Any, Any]) -> None:
        fields = type(self).model_fields
        defaults = {name: each.default for name, each in fields.items() if not each.is_required()}
        super().__setstate__({**state, "__dict__": defaults | state["__dict__"]})


class DescentSettings(Settings):
    """What every phase of minibatch descent has."""

    optimiser: Literal["sgd", "adam"] = "sgd"
    epochs: Epochs = 30
    updates_per_epoch: Updates | None = None
    learning_rate: Positive = 0.05
    schedule: Schedule = "constant"
    batch_size: int = Field(50, ge=1, le=limits.MAX_BATCH_SIZE)
    momentum: Share = 0.0
    weight_decay: NonNegative = 0.0
    gibbs_steps: int = Field(1, ge=1, le=limits.MAX_GIBBS_STEPS)
    persistent: bool = False
    mean_field: bool = False

    @model_validator(mode="after")
    def _suits_the_optimiser(self) -> "DescentSettings":
        if self.optimiser == "adam" and self.momentum:
            raise ValueError("momentum is for optimiser sgd, and Adam has its own")
        return self


class PretrainSettings(DescentSettings):
    gaussian_rate_factor: Positive = 0.1


class MethodSettings(DescentSettings):
    """A method's settings. Those of a registered method's own are extras, which its row checks."""

    model_config = ConfigDict(extra="allow")

    epochs: Epochs = 60
    learning_rate: Positive = 0.5
    dropout: Share = 0.0
    input_dropout: Share = 0.0
    max_norm: Positive | None = None
    from_pretrained: bool = False
    label_budget: LabelBudget | None = None
    label_smoothing: Share = 0.0
    self_training: NonNegative = 0.0
    keep: Literal["best", "last"] = "best"
    patience: Annotated[int, Field(ge=1)] | None = None
    delta: float = Field(0.01, ge=0)
    #: In place of `delta`: δ as a share of how far the weights travel without a box.
    relative_delta: Positive | None = None
    rho: NonNegative = 0.01
    rho_schedule: Schedule = "inverse"
    mu: NonNegative = 0.0001
    mu_schedule: Schedule = "inverse"


def first_problem(error: ValidationError) -> tuple[str, str]:
    """The dotted key and the cause of a validation error's first problem."""
    problem = error.errors()[0]
    key = ".".join(str(part) for part in problem["loc"] if part != "[key]")
    if problem["type"] == "extra_forbidden":
        return key, "there is no such setting"
    if problem["type"] == "missing":
        return key, "this setting is required"
    if problem["type"] == "value_error":
        return key, str(problem["ctx"]["error"])
    found = problem["input"]
    shown = f"a {type(found).__name__}" if isinstance(found, dict | list) else repr(found)[:60]
    cause = "should hold `key: value` settings" if problem["type"] == "model_type" else None
    return key, f"{cause or problem['msg'].removeprefix('Input ')} (found {shown})"
