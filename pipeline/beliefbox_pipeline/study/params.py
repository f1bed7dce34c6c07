"""The typed contents of params.yaml."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, TypeAdapter, ValidationError, model_validator

from beliefbox.core.metrics import Costs, MetricName
from beliefbox.core.settings import (
    DescentSettings,
    Epochs,
    Finite,
    HiddenUnits,
    LabelBudget,
    Layers,
    MethodSettings,
    Positive,
    PretrainSettings,
    Seed,
    Settings,
    Updates,
    Variance,
    first_problem,
)
from beliefbox.methods import METHODS, PRETRAINED, lineage, settings_read_by
from beliefbox_pipeline.study.data_settings import DataSettings, SettingError
from beliefbox_pipeline.study.draws import Draw
from beliefbox_pipeline.study.entries import Entry
from beliefbox_pipeline.study.sources import SOURCES

_MAX_NAME_LENGTH = 64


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


class Range(Settings):
    """An interval to search, or a list of choices."""

    low: int | Finite | None = None
    high: int | Finite | None = None
    log: bool = False
    choices: Annotated[list[Any], Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _is_one_or_the_other(self) -> "Range":
        if self.choices is not None and self.low is None and self.high is None:
            return self
        if self.choices is not None or self.low is None or self.high is None:
            raise ValueError("give either low and high, or choices")
        if self.low > self.high or (self.log and self.low <= 0):
            raise ValueError("low must not be above high, and must be above 0 on a log scale")
        return self


class SweepSettings(Settings):
    trials: int = Field(20, ge=1, le=10_000)
    round: int = Field(4, ge=1, le=1_000)
    seed: Seed = 0
    epochs: Epochs | None = None
    #: For every method that reads the setting.
    ranges: dict[str, Range] = Field(default_factory=dict)
    #: For one method, on top of `ranges`.
    method_ranges: dict[str, dict[str, Range]] = Field(default_factory=dict)

    def ranges_for(self, method: str, pretrained: bool) -> dict[str, Range]:
        unread = set(MethodSettings.model_fields) - settings_read_by(method)
        if not pretrained:
            unread |= {key for key in self.ranges if key.startswith("pretrain.")}
        shared = {key: value for key, value in self.ranges.items() if key not in unread}
        return shared | self.method_ranges.get(method, {})

    @model_validator(mode="after")
    def _searches_real_settings(self) -> "SweepSettings":
        for key, values in self.ranges.items():
            _check_range(f"ranges.{key}", key, values)
        for method, ranges in self.method_ranges.items():
            _check_method("method_ranges", method, set(ranges) & set(MethodSettings.model_fields))
            for key, values in ranges.items():
                _check_range(f"method_ranges.{method}.{key}", key, values)
        return self


class DeltaPath(Settings):
    method: str = "ffn-dbn"
    #: 0, the method's own and ∞ are always added.
    deltas: list[Positive] = Field([0.003, 0.01, 0.03, 0.1, 0.3, 1.0], max_length=100)
    #: For annealed importance sampling.
    chains: int = Field(100, ge=2, le=10_000)
    steps: int = Field(10_000, ge=1, le=10_000_000)


class LabelCurve(Settings):
    #: "All" is always added.
    labels: list[LabelBudget] = Field([100, 1_000, 10_000], max_length=100)
    updates_per_epoch: Updates = 100
    #: All of the experiment's, if none are listed.
    methods: list[str] = Field(default_factory=list)


class Experiment(Settings):
    data: DataSettings
    layers: Layers
    pretrain: PretrainSettings
    methods: dict[str, MethodSettings] = Field(min_length=1)
    seeds: list[Seed] = Field([0], min_length=1, max_length=1_000)
    metric: MetricName = "error"
    costs: list[list[Finite]] | None = None
    score_test: bool = True
    baselines: bool | Literal["all"] = False
    hidden_units: HiddenUnits = "sigmoid"
    variance: Variance = "fixed"
    calibrate: bool = False
    handover: bool = False
    threads: int = Field(1, ge=1, le=1_024)
    xla: bool | None = None
    checkpoint_every: int = Field(25, ge=1)
    sweep: SweepSettings = Field(default_factory=SweepSettings)
    delta_path: DeltaPath | None = None
    label_curve: LabelCurve | None = None
    #: How much worse, in the metric, still counts as "no worse".
    tolerance: Positive | None = None
    show_times: bool = False
    #: The column of the paper's results to show beside these.
    paper: Literal["mnist-shallow", "mnist-deep", "kdd-20", "kdd-30", "kdd-40", "isolet", None] = (
        None
    )
    about: str = ""

    @property
    def cost_matrix(self) -> Costs | None:
        source = SOURCES.get(self.data.source)
        return self.costs or (source.costs if source else None)

    @property
    def deciding_costs(self) -> Costs | None:
        """Those that choose the answers. A public data set's own only score them, unless asked."""
        return self.cost_matrix if self.costs or self.metric == "cost" else None

    @property
    def draws(self) -> list[Draw]:
        folds: list[int | None] = [*range(1, self.data.folds + 1)] if self.data.folds else [None]
        return [Draw(seed, fold) for seed in self.seeds for fold in folds]

    @property
    def jobs(self) -> list[str]:
        """What is to be trained, in the method table's order, with pretraining if it is used."""
        needs_pretraining = any(self.start_of(method) == PRETRAINED for method in self.methods)
        return [PRETRAINED] * needs_pretraining + [each for each in METHODS if each in self.methods]

    def lineage(self, method: str) -> list[str]:
        return lineage(method, method in self.methods and self.methods[method].from_pretrained)

    def start_of(self, method: str) -> str | None:
        return [None, *self.lineage(method)][-2]

    def entry(self, name: str) -> Entry:
        settings = self.settings_of(name)
        recipe: dict[str, Any] = {"layers": self.layers, "threads": self.threads, "xla": self.xla}
        recipe |= {"hidden_units": self.hidden_units, "variance": self.variance}
        if name == PRETRAINED:
            recipe |= settings.as_json()
        else:
            recipe |= settings.as_json(include=settings_read_by(name))
            recipe |= {"metric": self.metric, "costs": self.cost_matrix}
            recipe |= {"decides_by_costs": bool(self.deciding_costs), "calibrate": self.calibrate}
        return Entry(name, name, settings, self.start_of(name), recipe)

    def ranges_for(self, method: str) -> dict[str, Range]:
        return self.sweep.ranges_for(method, PRETRAINED in self.lineage(method))

    def settings_of(self, method: str) -> DescentSettings:
        if method == PRETRAINED:
            return self.pretrain
        own, mirrored = self.methods[method], self.methods.get(METHODS[method].mirrors or "")
        shared = settings_read_by(method) - own.model_fields_set
        return own.model_copy(update=mirrored.model_dump(include=shared)) if mirrored else own

    @model_validator(mode="after")
    def _is_consistent(self) -> "Experiment":
        for method, settings in self.methods.items():
            _check_method("methods", method, settings.model_fields_set)
            if (start := METHODS[method].start) not in (None, PRETRAINED, *self.methods):
                raise SettingError(f"methods.{method}", f"starts from {start}, so list that too")
        if len(set(self.seeds)) < len(self.seeds):
            raise SettingError("seeds", "a seed is listed twice")
        if self.metric == "cost" and not self.cost_matrix:
            raise SettingError("costs", "`metric: cost` needs a matrix here")
        if self.costs and any(len(row) != len(self.costs) for row in self.costs):
            raise SettingError("costs", "needs a row and a column for each class")
        return self

    @model_validator(mode="after")
    def _varies_its_own_methods(self) -> "Experiment":
        boxed = [method for method in self.methods if METHODS[method].boxed]
        if self.delta_path and self.delta_path.method not in boxed:
            raise SettingError("delta_path.method", "must be one of the boxed methods listed here")
        plain = (self.hidden_units, self.variance) == ("sigmoid", "fixed")
        if self.delta_path and not (plain and self.data.categories != "softmax"):
            raise SettingError(
                "delta_path",
                "measures a likelihood, which needs sigmoid hidden units, a fixed variance and no "
                "softmax categories",
            )
        if self.data.refit and self.calibrate:
            raise SettingError("calibrate", "needs held-out validation rows: unset data.refit")
        if self.label_curve and self.data.refit:
            raise SettingError("label_curve", "needs held-out validation rows: unset data.refit")
        listed = self.label_curve.methods if self.label_curve else []
        for method in listed:
            if method not in self.methods:
                raise SettingError("label_curve.methods", f"{method!r} is not under `methods`")
            if (start := self.start_of(method)) not in (None, PRETRAINED, *listed):
                raise SettingError("label_curve.methods", f"{method} needs {start}, so list that")
        return self


class Params(Settings):
    selected: list[Name] = Field(min_length=1)
    experiments: dict[Name, Experiment]

    @model_validator(mode="after")
    def _selects_real_experiments(self) -> "Params":
        for name in self.selected:
            if name not in self.experiments:
                raise SettingError("selected", self.no_such_experiment(name))
        return self

    def no_such_experiment(self, name: str) -> str:
        return f"there is no experiment {name!r}. There are: {', '.join(self.experiments)}"


def _check_method(where: str, method: str, keys: set[str]) -> None:
    if method not in METHODS:
        raise SettingError(f"{where}.{method}", f"is not one of {', '.join(METHODS)}")
    if unread := sorted(keys - settings_read_by(method)):
        raise SettingError(f"{where}.{method}.{unread[0]}", f"{method} has no such setting")


def _check_range(where: str, key: str, values: Range) -> None:
    if key == "from_pretrained":
        raise SettingError(where, "a sweep cannot change where a method starts")
    owner = PretrainSettings if key.startswith("pretrain.") else MethodSettings
    try:
        for value in values.choices or (values.low, values.high):
            if key == "layers":
                TypeAdapter(Layers).validate_python(value, strict=True)
            else:
                owner.model_validate({key.removeprefix("pretrain."): value}, strict=True)
    except ValidationError as error:
        raise SettingError(where, first_problem(error)[1]) from None
