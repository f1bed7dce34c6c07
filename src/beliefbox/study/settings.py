"""A study's settings: how its rows are split, weighted and encoded, and its graph of entries."""

from itertools import filterfalse
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator

from beliefbox.core.baselines import BASELINES, MEAN
from beliefbox.core.data import Array
from beliefbox.core.files import digest
from beliefbox.core.metrics import Costs, MetricName
from beliefbox.core.settings import (
    Encoding,
    Finite,
    HiddenUnits,
    Layers,
    MethodSettings,
    PhaseSettings,
    Positive,
    PretrainSettings,
    Seed,
    SettingError,
    Settings,
    Share,
    Variance,
    first_problem,
)
from beliefbox.methods import METHODS, PRETRAINED, REFERENCE, lineage, settings_read_by
from beliefbox.study.entries import Entry, EntrySettings, Repeat, expanded, is_stack
from beliefbox.training.recipes import RecipeName

Fraction = Annotated[Finite, Field(gt=0, lt=1)]
_MAX_NAME_LENGTH = 64
# The baselines, and the other folders among an experiment's artifacts.
# An entry may be named `mean`, unless its study also has that baseline.
_TAKEN = set(BASELINES) - {MEAN}
_TAKEN |= {"delta-path", "label-curve", "handover"}


class UsualClassSettings(Settings):
    name: str = Field(description="The class, such as `normal`.")
    share: Fraction = Field(0.99, description="The share of its training rows that count as usual.")


class SplitSettings(Encoding):
    seed: Seed = Field(0, description="Seeds the split.")
    fraction: Annotated[Finite, Field(gt=0, le=1)] = Field(
        1.0,
        description="The share of each class to use, test rows aside. A class keeps at least 10 "
        "rows if it has them.",
    )
    validation_fraction: Share = Field(
        0.1, description="The share of the training rows that is held out to choose an epoch."
    )
    test_fraction: Fraction = Field(
        0.2, description="The share of the rows to test on, unless the data has its own test set."
    )
    folds: Annotated[int, Field(ge=2, le=100)] | None = Field(
        None,
        description="Cross-validate with this many folds, in place of one test split. With `time` "
        "there is one more period than folds, and each is tested after training on those before.",
    )
    tuned: bool = Field(
        False,
        description="With `folds`, leave the first fold's validation rows out of the test rows, "
        "since a sweep chose settings on them.",
    )
    validation_per_seed: bool = Field(
        False, description="Each seed draws its own validation rows. The test rows stay the same."
    )
    identical_rows: Literal["together", "apart"] = Field(
        "together",
        description="`apart` lets copies of a row fall on both sides of a split, for a table of "
        "few patterns that are separate observations.",
    )
    class_weights: Literal["none", "balanced"] = Field(
        "none", description="`balanced` gives every class the same total weight in the loss."
    )
    class_factors: dict[str, Positive] = Field(
        {}, description="Multiplies the weights of the classes that it names, as in `{r2l: 10}`."
    )
    target_bins: int = Field(
        64, ge=16, le=1_000, description="In regression, the bins that the target is cut into."
    )
    usual_class: UsualClassSettings | None = Field(
        None, description="Keep one class for rows like its own training rows."
    )
    refit: bool = Field(
        False,
        description="Train on the validation rows too, and keep the last epoch. Use it once the "
        "settings are chosen, since their scores are then training scores and sweeps are refused.",
    )


def check_name(name: str) -> str:
    """Names become folders, DVC stages and words of a command, so they must be plain."""
    plain = name.isascii() and name[:1].isalnum() and all(c.isalnum() or c in "-_" for c in name)
    if not plain or len(name) > _MAX_NAME_LENGTH:
        raise ValueError(
            f"{name[:80]!r} cannot be a name: use up to {_MAX_NAME_LENGTH} letters, digits, "
            "- and _, starting with a letter or digit"
        )
    return name


Name = Annotated[str, AfterValidator(check_name)]


class Study(Settings):
    data: SplitSettings = Field(description="Where the rows come from, and how they are split.")
    recipe: RecipeName | None = Field(
        None, description="A named set of defaults for the other settings, which never changes."
    )
    layers: Layers = Field(description="The number of units in each hidden layer.")
    pretrain: PretrainSettings = Field(description="The settings of each layer's pretraining.")
    shared: MethodSettings = Field(
        default_factory=MethodSettings, description="Settings for every entry that reads them."
    )
    methods: dict[Name, EntrySettings] = Field(
        description="The entries to train, each with the settings in which it differs. List any "
        "methods, with those that they start from. A table without a label has none.",
    )
    seeds: list[Seed] = Field(
        [0], min_length=1, max_length=1_000, description="A model is trained for each."
    )
    metric: MetricName = Field(
        "error",
        description="The score that chooses epochs, sweep winners and the method. `roc_auc` is "
        "the area under the ROC curve, of which more is better. Regression takes "
        "`rmse`, the root mean squared error.",
    )
    costs: list[list[Finite]] | None = Field(
        None,
        description="A matrix in class order, whose rows are true classes and whose columns are "
        "predicted ones. With it, the class of least expected cost is predicted.",
    )
    hidden_units: HiddenUnits = Field("sigmoid", description="The kind of the hidden units.")
    variance: Variance = Field(
        "fixed", description="`learned` gives each Gaussian input a variance, and so a scale."
    )
    calibrate: bool = Field(False, description="Calibrate the probabilities on held-out rows.")
    networks: Annotated[int, Field(ge=1, le=100)] | None = Field(
        None,
        description="The final model is the mean of this many networks. Each holds out another "
        "fifth of the rows, or less, to choose its epoch. Without it, one network trains on "
        "every row and keeps its last epoch.",
    )
    threads: int = Field(
        1,
        ge=1,
        le=1_024,
        description="The threads of one job. Raise it when there are fewer jobs than cores. It "
        "can change the rounding.",
    )
    xla: bool | None = Field(
        None,
        description="Compile with XLA. By default that is done for a phase of 1,500 steps (300 of "
        "Adam) or 10¹⁰ multiplications. It can change the rounding.",
    )

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {k: v for k, v in expanded(given).items() if k in given or k in cls.model_fields}

    @property
    def cost_matrix(self) -> Costs | None:
        """The costs that score the predictions."""
        return self.costs

    @property
    def deciding_costs(self) -> Costs | None:
        """The costs that choose the predictions."""
        return self.cost_matrix if self.costs or self.metric == "cost" else None

    def epoch_ranking(self, class_weights: Array | None) -> tuple[MetricName, Costs | None]:
        """The metric, with its costs, by which an epoch is chosen."""
        return self.metric, self.cost_matrix

    @property
    def repeats(self) -> list[Repeat]:
        folds: list[int | None] = [*range(1, self.data.folds + 1)] if self.data.folds else [None]
        return [Repeat(seed, fold) for seed in self.seeds for fold in folds]

    @property
    def jobs(self) -> list[str]:
        """What is to be trained: the stacks that are used, then the entries by the method table."""
        order = list(METHODS)
        entries = sorted(self.methods, key=lambda name: order.index(self.method_of(name)))
        starts = sorted({self.start_of(name) or "" for name in entries})
        return [*filter(is_stack, starts), *entries] or [PRETRAINED]

    @property
    def scored(self) -> list[str]:
        """The entries that get scores. Without labels, the pretrained network does."""
        return list(self.methods) or [PRETRAINED]

    @property
    def reference(self) -> str:
        """The entry that the others are set against, and that is selected unless one beats it."""
        first = next(filterfalse(is_stack, self.jobs), PRETRAINED)
        return REFERENCE if REFERENCE in self.methods else first

    def method_of(self, name: str) -> str:
        return PRETRAINED if is_stack(name) else self.methods[name].method or name

    def lineage(self, name: str) -> list[str]:
        return [*self.lineage(start), name] if (start := self.start_of(name)) else [name]

    def start_of(self, name: str) -> str | None:
        if is_stack(name):
            return None
        entry = self.methods[name]
        *earlier, _ = lineage(self.method_of(name), self.method_settings(name).from_pretrained)
        if not earlier:
            return None
        method = earlier[-1]
        if method == PRETRAINED:
            return self._stack_name(*self._network(name))
        alike = [
            other
            for other, its_method in self.entry_methods.items()
            if its_method == method and entry.start in (None, other)
            if self._network(other) == self._network(name)
        ]
        if method in alike or len(alike) == 1:
            return method if method in alike else alike[0]
        cause = f"starts from {method}, so list that too"
        if alike:
            cause = f"could start from {' or '.join(alike)}. Choose with `start`"
        elif method in self.entry_methods.values():
            cause += ", with the same `layers` and `pretrain`"
        raise SettingError(f"methods.{name}", cause)

    def entry(self, name: str) -> Entry:
        settings, method = self.settings_of(name), self.method_of(name)
        layers, _ = self._network(name)
        recipe: dict[str, Any] = {"layers": layers, "threads": self.threads, "xla": self.xla}
        recipe |= self.as_json(include={"hidden_units", "variance"})
        if method == PRETRAINED:
            recipe |= settings.as_json()
        else:
            recipe |= settings.as_json(include=settings_read_by(method))
            recipe |= {"metric": self.metric, "costs": self.cost_matrix}
            recipe |= {"decides_by_costs": bool(self.deciding_costs), "calibrate": self.calibrate}
        return Entry(name, method, settings, layers, self.start_of(name), recipe)

    def settings_of(self, name: str) -> PhaseSettings:
        return self._network(name)[1] if is_stack(name) else self.method_settings(name)

    def method_settings(self, name: str) -> MethodSettings:
        method, settings = self.method_of(name), self.methods[name].of_the_method
        if mirrored := self.methods.get(METHODS[method].mirrors or ""):
            shared = settings_read_by(method) - settings.model_fields_set
            settings = settings.model_copy(update=mirrored.model_dump(include=shared))
        return METHODS[method].completed(settings)

    @property
    def entry_methods(self) -> dict[str, str]:
        return {name: self.method_of(name) for name in self.methods}

    def _network(self, name: str) -> tuple[list[int], PretrainSettings]:
        """An entry's layers, and how they are pretrained if they are."""
        if is_stack(name):
            networks = map(self._network, self.methods)
            usual = (self.layers, self.pretrain)
            return next((shape for shape in networks if self._stack_name(*shape) == name), usual)
        entry = self.methods[name]
        layers, pretrain = (
            self._network(entry.start) if entry.start else (self.layers, self.pretrain)
        )
        changes = entry.pretrain.model_dump(exclude_unset=True) if entry.pretrain else {}
        return entry.layers or layers, PretrainSettings(**dict(pretrain) | changes)

    def _stack_name(self, layers: list[int], pretrain: PretrainSettings) -> str:
        """By what it is, so that entries share it, and it outlives any one of them."""
        parts = [] if layers == self.layers else list(map(str, layers))
        parts += [] if dict(pretrain) == dict(self.pretrain) else [digest(pretrain.as_json())[:8]]
        return "-".join([PRETRAINED, *parts])

    @model_validator(mode="after")
    def _has_real_entries(self) -> Self:
        for name, entry in self.methods.items():
            _check_entry(name, entry)
        for name, entry in self.methods.items():
            starts_from = METHODS[self.method_of(name)].start
            if entry.start and self.entry_methods.get(entry.start, "") != starts_from:
                cause = f"must name an entry of {starts_from}"
                raise SettingError(
                    f"methods.{name}.start", cause if starts_from in METHODS else "has no use here"
                )
        for name, entry in self.methods.items():
            try:
                is_pretrained = is_stack(self.lineage(name)[0])
            except ValidationError as error:
                key, cause = first_problem(error)
                raise SettingError(f"methods.{name}.{key}".rstrip("."), cause) from None
            if entry.pretrain and not is_pretrained:
                raise SettingError(f"methods.{name}.pretrain", f"{name} is not pretrained")
        return self

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len(set(self.seeds)) < len(self.seeds):
            raise SettingError("seeds", "a seed is listed twice")
        if self.metric == "cost" and not self.cost_matrix:
            raise SettingError("costs", "`metric: cost` needs a matrix here")
        if self.costs and any(len(row) != len(self.costs) for row in self.costs):
            raise SettingError("costs", "needs a row and a column for each class")
        hides = any(self.settings_of(name).hides_columns for name in self.jobs)
        if hides and not self.data.bins:
            raise SettingError("data.bins", "must be above 0 for a network that hides columns")
        if not self.methods and self.pretrain.objective != "masked":
            raise SettingError("methods", "needs an entry, unless `pretrain.objective` is masked")
        if self.data.cut_points and any(entry.label_budget for entry in self.methods.values()):
            raise SettingError("data.cut_points", "read every label, so they allow no label budget")
        if self.data.refit and self.calibrate:
            raise SettingError("calibrate", "needs held-out validation rows: unset data.refit")
        if self.data.usual_class and self.calibrate:
            raise SettingError("calibrate", "would undo data.usual_class, so set it to false")
        return self


def _check_entry(name: str, entry: EntrySettings) -> None:
    where, method = f"methods.{name}", entry.method or name
    if method not in METHODS:
        cause = f"is not one of {', '.join(METHODS)}"
        if entry.method:
            raise SettingError(f"{where}.method", cause)
        raise SettingError(where, f"{cause}. An entry with a name of its own needs `method`")
    if is_stack(name) or name in _TAKEN or (name in METHODS and name != method):
        raise SettingError(where, "this name is taken")
    given = entry.of_the_method.model_fields_set
    if unread := sorted(given - settings_read_by(method)):
        raise SettingError(f"{where}.{unread[0]}", f"{method} has no such setting")
    if entry.relative_delta and "delta" in given:
        raise SettingError(f"{where}.relative_delta", "give this or `delta`, and not both")
