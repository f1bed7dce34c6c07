"""The typed contents of params.yaml. An experiment is a study, with what the stages add to it."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, TypeAdapter, ValidationError, model_validator

from beliefbox.core.metrics import Costs
from beliefbox.core.settings import (
    Epochs,
    Finite,
    LabelBudget,
    Layers,
    MethodSettings,
    Positive,
    PretrainSettings,
    Seed,
    SettingError,
    Settings,
    Updates,
    first_problem,
)
from beliefbox.methods import METHODS, settings_read_by
from beliefbox.study.entries import is_stack
from beliefbox.study.settings import Name, Study
from beliefbox_pipeline.workspace.data_settings import SOURCES, DataSettings
from beliefbox_pipeline.workspace.suites import Suite

PaperColumn = Literal["mnist-shallow", "mnist-deep", "kdd-20", "kdd-30", "kdd-40", "isolet"]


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
    trials: int = Field(20, ge=1, le=10_000, description="The number of trials.")
    round: int = Field(
        4,
        ge=1,
        le=1_000,
        description="How many trials are chosen together, and so may run at once.",
    )
    seed: Seed = Field(0, description="Seeds the search.")
    epochs: Epochs | None = Field(
        None, description="Shortens the trials to this many epochs. `--apply` does not write it."
    )
    ranges: dict[str, Range] = Field(
        {}, description="Ranges by setting, for every method that reads the setting."
    )
    method_ranges: dict[str, dict[str, Range]] = Field({}, description="Further ranges by entry.")

    def check(self, methods: dict[str, str]) -> None:
        """Refuse a range of no real setting. `methods` has each entry's method."""
        for key, values in self.ranges.items():
            readers = [method for method in METHODS if _reads(method, key)]
            if not readers:
                raise SettingError(f"sweep.ranges.{key}", "there is no such setting")
            for method in [used for used in methods.values() if used in readers] or readers[:1]:
                _check_range(f"sweep.ranges.{key}", method, key, values)
        for entry, ranges in self.method_ranges.items():
            where, method = f"sweep.method_ranges.{entry}", methods.get(entry, entry)
            if method not in METHODS:
                raise SettingError(where, f"is not one of {', '.join({**METHODS, **methods})}")
            for key, values in ranges.items():
                if not _reads(method, key):
                    raise SettingError(f"{where}.{key}", f"{method} has no such setting")
                _check_range(f"{where}.{key}", method, key, values)


def typed_value(method: str, key: str, value: Any) -> Any:
    """As the setting would hold it. Raises `ValidationError` if it would not."""
    if key == "layers":
        return TypeAdapter(Layers).validate_python(value, strict=True)
    if key.startswith("pretrain."):
        name = key.removeprefix("pretrain.")
        return getattr(PretrainSettings.model_validate({name: value}, strict=True), name)
    settings = MethodSettings.model_validate({key: value}, strict=True)
    return getattr(METHODS[method].completed(settings), key)


def _reads(method: str, key: str) -> bool:
    return key == "layers" or key.startswith("pretrain.") or key in settings_read_by(method)


def _check_range(where: str, method: str, key: str, values: Range) -> None:
    if key == "from_pretrained":
        raise SettingError(where, "a sweep cannot change where a method starts")
    try:
        for value in values.choices or (values.low, values.high):
            typed_value(method, key, value)
    except ValidationError as error:
        raise SettingError(where, first_problem(error)[1]) from None


class DeltaPath(Settings):
    method: str = Field("ffn-dbn", description="A boxed entry of the experiment.")
    deltas: list[Positive] = Field(
        [0.003, 0.01, 0.03, 0.1, 0.3, 1.0],
        max_length=100,
        description="The values of δ to train with. 0, ∞ and the entry's own are always added.",
    )
    chains: int = Field(
        100,
        ge=2,
        le=10_000,
        description="The chains in each of five runs of annealed importance sampling.",
    )
    steps: int = Field(10_000, ge=1, le=10_000_000, description="The steps of each chain.")


class LabelCurve(Settings):
    labels: list[LabelBudget] = Field(
        [100, 1_000, 10_000],
        max_length=100,
        description="The numbers of labels to train with. All the labels are always added.",
    )
    updates_per_epoch: Updates = Field(
        100, description="Each entry trains for its own `epochs` of this many steps."
    )
    methods: list[str] = Field(
        [], description="The entries to train, with those that they start from. By default, all."
    )


class Experiment(Study):
    data: DataSettings = Field(description=Study.model_fields["data"].description)
    score_test: bool = Field(
        True,
        description="`false` leaves the test rows unopened, for tuning. A study without labels "
        "has no other scores, and always opens them.",
    )
    baselines: bool | Literal["all"] = Field(
        False,
        description="`true` also scores logistic regression, a random forest and the majority "
        "class. `all` adds boosting and a multilayer perceptron. Regression has their like.",
    )
    handover: bool = Field(
        False,
        description="Write a final model into `models/`. It is the selected method, trained on "
        "every labelled row.",
    )
    checkpoint_every: int = Field(
        25, ge=1, description="The epochs between the checkpoints that MLflow keeps."
    )
    sweep: SweepSettings = Field(
        default_factory=SweepSettings, description="What `beliefbox sweep` searches."
    )
    delta_path: DeltaPath | None = Field(
        None, description="Train a boxed entry again with several δ. `{}` switches this on."
    )
    label_curve: LabelCurve | None = Field(
        None, description="Train the entries again with fewer labels. `{}` switches this on."
    )
    tolerance: Positive | None = Field(
        None,
        description='How much worse, in the metric, still counts as "no worse" in a verdict. By '
        "default it is 5% of DBN-FFN's test figure.",
    )
    show_times: bool = Field(
        False, description="Put training times in the report, which then differs from run to run."
    )
    paper: PaperColumn | None = Field(
        None, description="The column of the paper's results to show beside these."
    )
    about: str = Field("", description="A line for the report and for `beliefbox select`.")

    @property
    def cost_matrix(self) -> Costs | None:
        """A public data set may have its own, which choose no prediction unless that is asked."""
        source = SOURCES.get(self.data.source)
        return self.costs or (source.costs if source else None)

    def ranges_for(self, name: str) -> dict[str, Range]:
        """What a sweep of this entry searches."""
        method, is_pretrained = self.method_of(name), is_stack(self.lineage(name)[0])
        shared = {
            key: values
            for key, values in self.sweep.ranges.items()
            if (is_pretrained if key.startswith("pretrain.") else _reads(method, key))
        }
        return shared | self.sweep.method_ranges.get(name, {})

    @model_validator(mode="after")
    def _varies_its_own_methods(self) -> Self:
        if self.methods and self.data.source == "table" and not self.data.predicted:
            raise SettingError("data.label", "this setting is required for a table with methods")
        if not self.methods and (self.data.source != "table" or self.data.predicted):
            raise SettingError("methods", "needs at least one entry, as the data has labels")
        if bool(self.data.target) != (self.metric == "rmse") or (self.data.target and self.costs):
            raise SettingError("metric", "`rmse` and `data.target` go together, without `costs`")
        self.sweep.check(self.entry_methods)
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
        budgets = self.label_curve or any(entry.label_budget for entry in self.methods.values())
        if self.data.usual_class and budgets:
            raise SettingError(
                "data.usual_class", "reads every label, so it allows no label budget"
            )
        if self.label_curve and self.data.cut_points:
            raise SettingError("data.cut_points", "read every label, so they allow no label curve")
        if self.label_curve and self.data.refit:
            raise SettingError("label_curve", "needs held-out validation rows: unset data.refit")
        listed = self.label_curve.methods if self.label_curve else []
        for method in listed:
            if method not in self.methods:
                raise SettingError("label_curve.methods", f"{method!r} is not under `methods`")
            start = self.start_of(method)
            if start in self.methods and start not in listed:
                raise SettingError("label_curve.methods", f"{method} needs {start}, so list that")
        return self


class Params(Settings):
    selected: list[Name] = Field(min_length=1)
    plugins: list[str] = Field(default_factory=list)
    #: Goes before the names of its experiments and registered models in MLflow.
    mlflow_prefix: Name | Literal[""] = ""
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
                kinds = {repr(data | {"file": ""}): data for data in suite.data_by_table.values()}
                for data in kinds.values():
                    Experiment.model_validate(suite.experiment_for(data), strict=True)
            except ValidationError as error:
                key, cause = first_problem(error)
                raise SettingError(f"suites.{name}.{key}", cause) from None
            except SettingError as error:
                raise SettingError(f"suites.{name}.{error.key}", str(error)) from None
        return self

    def no_such_experiment(self, name: str) -> str:
        if name in self.suites:
            return f"{name} is a suite, and this needs an experiment"
        names = ", ".join([*self.experiments, *self.suites])
        return (
            f"there is no experiment {name!r}. There are: {names}. "
            "`beliefbox select` lists the built-in ones, and brings in those that you name"
        )
