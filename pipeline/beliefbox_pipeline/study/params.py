"""The typed contents of params.yaml."""

from itertools import filterfalse
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, ValidationError, model_validator

from beliefbox.core.metrics import Costs, MetricName
from beliefbox.core.settings import (
    DescentSettings,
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
from beliefbox_pipeline.study.claims import REFERENCE
from beliefbox_pipeline.study.code import digest
from beliefbox_pipeline.study.data_settings import DataSettings, SettingError
from beliefbox_pipeline.study.draws import Draw
from beliefbox_pipeline.study.entries import Entry, EntrySettings, is_stack
from beliefbox_pipeline.study.sources import SOURCES
from beliefbox_pipeline.study.suites import Suite
from beliefbox_pipeline.study.sweep_settings import Range, SweepSettings

_MAX_NAME_LENGTH = 64
# The baselines, and the other folders among an experiment's artifacts.
_TAKEN = {"logistic-regression", "random-forest", "boosting", "mlp", "majority-class"}
_TAKEN |= {"delta-path", "label-curve", "handover"}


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
    methods: dict[Name, EntrySettings] = Field(min_length=1)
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
        """What is to be trained: the stacks that are used, then the entries by the method table."""
        order = list(METHODS)
        entries = sorted(self.methods, key=lambda name: order.index(self.method_of(name)))
        starts = sorted({self.start_of(name) or "" for name in entries})
        return [*filter(is_stack, starts), *entries]

    @property
    def reference(self) -> str:
        """The entry that the others are set against, and that is the pick unless one beats it."""
        return REFERENCE if REFERENCE in self.methods else next(filterfalse(is_stack, self.jobs))

    def method_of(self, name: str) -> str:
        return PRETRAINED if is_stack(name) else self.methods[name].method or name

    def lineage(self, name: str) -> list[str]:
        return [*self.lineage(start), name] if (start := self.start_of(name)) else [name]

    def start_of(self, name: str) -> str | None:
        if is_stack(name):
            return None
        own = self.methods[name]
        method = [None, *lineage(self.method_of(name), self.method_settings(name).from_pretrained)][
            -2
        ]
        if method in (None, PRETRAINED):
            return method and self._stack_name(*self._network(name))
        alike = [
            other
            for other, its_method in self._methods.items()
            if its_method == method and own.start in (None, other)
            if self._network(other) == self._network(name)
        ]
        if method in alike or len(alike) == 1:
            return method if method in alike else alike[0]
        cause = f"starts from {method}, so list that too"
        if alike:
            cause = f"could start from {' or '.join(alike)}. Choose with `start`"
        elif method in self._methods.values():
            cause += ", with the same `layers` and `pretrain`"
        raise SettingError(f"methods.{name}", cause)

    def entry(self, name: str) -> Entry:
        settings, method, (layers, _) = (
            self.settings_of(name),
            self.method_of(name),
            self._network(name),
        )
        recipe: dict[str, Any] = {"layers": layers, "threads": self.threads, "xla": self.xla}
        recipe |= self.as_json(include={"hidden_units", "variance"})
        if method == PRETRAINED:
            recipe |= settings.as_json()
        else:
            recipe |= settings.as_json(include=settings_read_by(method))
            recipe |= {"metric": self.metric, "costs": self.cost_matrix}
            recipe |= {"decides_by_costs": bool(self.deciding_costs), "calibrate": self.calibrate}
        return Entry(name, method, settings, layers, self.start_of(name), recipe)

    def ranges_for(self, name: str) -> dict[str, Range]:
        return self.sweep.ranges_for(name, self.method_of(name), is_stack(self.lineage(name)[0]))

    def settings_of(self, name: str) -> DescentSettings:
        return self._network(name)[1] if is_stack(name) else self.method_settings(name)

    def method_settings(self, name: str) -> MethodSettings:
        method, own = self.method_of(name), self.methods[name].of_the_method
        if mirrored := self.methods.get(METHODS[method].mirrors or ""):
            shared = settings_read_by(method) - own.model_fields_set
            own = own.model_copy(update=mirrored.model_dump(include=shared))
        return METHODS[method].completed(own)

    @property
    def _methods(self) -> dict[str, str]:
        return {name: self.method_of(name) for name in self.methods}

    def _network(self, name: str) -> tuple[list[int], PretrainSettings]:
        """An entry's layers, and how they are pretrained if they are."""
        if is_stack(name):
            networks = map(self._network, self.methods)
            usual = (self.layers, self.pretrain)
            return next((each for each in networks if self._stack_name(*each) == name), usual)
        own = self.methods[name]
        layers, pretrain = self._network(own.start) if own.start else (self.layers, self.pretrain)
        changes = own.pretrain.model_dump(exclude_unset=True) if own.pretrain else {}
        return own.layers or layers, PretrainSettings(**dict(pretrain) | changes)

    def _stack_name(self, layers: list[int], pretrain: PretrainSettings) -> str:
        """By what it is, so that entries share it, and it outlives any one of them."""
        parts = [] if layers == self.layers else list(map(str, layers))
        parts += [] if dict(pretrain) == dict(self.pretrain) else [digest(pretrain.as_json())[:8]]
        return "-".join([PRETRAINED, *parts])

    @model_validator(mode="after")
    def _has_real_entries(self) -> "Experiment":
        for name, own in self.methods.items():
            _check_entry(name, own)
        for name, own in self.methods.items():
            starts_from = METHODS[self.method_of(name)].start
            if own.start and self._methods.get(own.start, "") != starts_from:
                cause = f"must name an entry of {starts_from}"
                raise SettingError(
                    f"methods.{name}.start", cause if starts_from in METHODS else "has no use here"
                )
        for name, own in self.methods.items():
            try:
                is_pretrained = is_stack(self.lineage(name)[0])
            except ValidationError as error:
                key, cause = first_problem(error)
                raise SettingError(f"methods.{name}.{key}".rstrip("."), cause) from None
            if own.pretrain and not is_pretrained:
                raise SettingError(f"methods.{name}.pretrain", f"{name} is not pretrained")
        self.sweep.check(self._methods)
        return self

    @model_validator(mode="after")
    def _is_consistent(self) -> "Experiment":
        if len(set(self.seeds)) < len(self.seeds):
            raise SettingError("seeds", "a seed is listed twice")
        if self.metric == "cost" and not self.cost_matrix:
            raise SettingError("costs", "`metric: cost` needs a matrix here")
        if self.costs and any(len(row) != len(self.costs) for row in self.costs):
            raise SettingError("costs", "needs a row and a column for each class")
        return self

    @model_validator(mode="after")
    def _varies_its_own_methods(self) -> "Experiment":
        boxed = [method for method in self.methods if METHODS[self.method_of(method)].boxed]
        if self.delta_path and self.delta_path.method not in boxed:
            raise SettingError("delta_path.method", "must be one of the boxed methods listed here")
        if self.delta_path and self.methods[self.delta_path.method].relative_delta:
            raise SettingError("delta_path.method", "must have a `delta`, and no `relative_delta`")
        if self.delta_path and (
            self.hidden_units != "sigmoid" or self.data.categories == "softmax"
        ):
            raise SettingError(
                "delta_path",
                "measures a likelihood, which needs sigmoid hidden units and no softmax categories",
            )
        if self.data.refit and self.calibrate:
            raise SettingError("calibrate", "needs held-out validation rows: unset data.refit")
        if self.data.usual_class and self.calibrate:
            raise SettingError("calibrate", "would undo data.usual_class, so set it to false")
        budgets = self.label_curve or any(each.label_budget for each in self.methods.values())
        if self.data.usual_class and budgets:
            raise SettingError(
                "data.usual_class", "reads every label, so it allows no label budget"
            )
        if self.label_curve and self.data.refit:
            raise SettingError("label_curve", "needs held-out validation rows: unset data.refit")
        listed = self.label_curve.methods if self.label_curve else []
        for method in listed:
            if method not in self.methods:
                raise SettingError("label_curve.methods", f"{method!r} is not under `methods`")
            if (start := self.start_of(method)) in self.methods and start not in listed:
                raise SettingError("label_curve.methods", f"{method} needs {start}, so list that")
        return self


class Params(Settings):
    selected: list[Name] = Field(min_length=1)
    plugins: list[str] = Field(default_factory=list)
    experiments: dict[Name, Experiment] = Field(default_factory=dict)
    suites: dict[Name, Suite] = Field(default_factory=dict)

    @property
    def selected_experiments(self) -> dict[str, Experiment]:
        return {name: self.experiments[name] for name in self.selected if name in self.experiments}

    @property
    def selected_suites(self) -> dict[str, Suite]:
        return {name: self.suites[name] for name in self.selected if name in self.suites}

    @property
    def selected_tables(self) -> dict[str, str]:
        """The user's files that the selection reads, each with the key that names it."""
        tables: dict[str, str] = {}
        for name, experiment in self.selected_experiments.items():
            tables |= dict.fromkeys(experiment.data.files, f"experiments.{name}.data")
        for name, suite in self.selected_suites.items():
            for data in suite.data_by_table.values():
                tables |= dict.fromkeys(suite.own_files(data), f"suites.{name}.tables")
        return tables

    @model_validator(mode="after")
    def _selects_real_experiments(self) -> "Params":
        for name in self.suites.keys() & self.experiments.keys():
            raise SettingError(f"suites.{name}", "an experiment has this name too")
        for name in self.selected:
            if name not in self.experiments and name not in self.suites:
                raise SettingError("selected", self.no_such_experiment(name))
        for name, suite in self.selected_suites.items():
            try:
                # Tables whose settings differ only in their file need one check between them.
                kinds = {repr(each | {"file": ""}): each for each in suite.data_by_table.values()}
                for data in kinds.values():
                    Experiment.model_validate(suite.experiment_for(data, 1, 1), strict=True)
            except ValidationError as error:
                key, cause = problem_of(error)
                raise SettingError(f"suites.{name}.{key}", cause) from None
            except SettingError as error:
                raise SettingError(f"suites.{name}.{error.key}", str(error)) from None
        return self

    def no_such_experiment(self, name: str) -> str:
        if name in self.suites:
            return f"{name} is a suite, and this needs an experiment"
        names = ", ".join([*self.experiments, *self.suites])
        return f"there is no experiment {name!r}. There are: {names}"


def problem_of(error: ValidationError) -> tuple[str, str]:
    """The dotted key and the cause, followed down to the setting that a model's own check named."""
    key, cause = first_problem(error)
    found = error.errors()[0].get("ctx", {}).get("error")
    return f"{key}.{found.key}".lstrip(".") if isinstance(found, SettingError) else key, cause


def _check_entry(name: str, own: EntrySettings) -> None:
    where, method = f"methods.{name}", own.method or name
    if method not in METHODS:
        hint = "" if own.method else ". An entry with a name of its own needs `method`"
        where += ".method" * bool(own.method)
        raise SettingError(where, f"is not one of {', '.join(METHODS)}{hint}")
    if is_stack(name) or name in _TAKEN or (name in METHODS and name != method):
        raise SettingError(where, "this name is taken")
    given = own.of_the_method.model_fields_set
    if unread := sorted(given - settings_read_by(method)):
        raise SettingError(f"{where}.{unread[0]}", f"{method} has no such setting")
    if own.relative_delta and "delta" in given:
        raise SettingError(f"{where}.relative_delta", "give this or `delta`, and not both")
