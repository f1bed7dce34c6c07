"""The method table. A method is a starting point, an objective and an optional box."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError, create_model
from pydantic.fields import FieldInfo

from beliefbox.core.errors import BeliefboxError
from beliefbox.core.settings import Finite, MethodSettings, Schedule, Settings, first_problem

PRETRAINED = "pretrained"
#: The method that the others are set against.
REFERENCE = "dbn-ffn"
#: From a `Step` to a `Loss`, or the name of a module of `beliefbox.objectives` that has one.
Objective = Callable[[Any], Any] | str

_WARM = "from_pretrained"
# Fields of MethodSettings that a method has only if it asks for them.
_OF_SOME = {"rho", "rho_schedule", "mu", "mu_schedule", "gibbs_steps", "persistent", "mean_field"}
_OF_A_BOX = ("delta", "relative_delta")
# What params.yaml and the model file keep beside a method's settings.
_RESERVED = {"method", "start", "layers", "pretrain", "threads", "xla", "metric", "costs"}
_RESERVED |= {"hidden_units", "variance", "calibrate", "arguments", "epoch", *_OF_A_BOX}


@dataclass(frozen=True)
class Method:
    """A row of the table. `register` describes its parts."""

    title: str
    start: str | None
    objective: Objective
    boxed: bool = False
    strength: str | None = None
    #: The settings that it has beyond those of every method.
    reads: tuple[str, ...] = ()
    mirrors: str | None = None
    control: bool = False
    generative: bool = False
    about: str = ""
    #: Its own defaults, with their types and ranges.
    defaults: type[Settings] = field(default=Settings, repr=False)

    @property
    def own_settings(self) -> set[str]:
        return {*self.reads, *(_OF_A_BOX if self.boxed else ())}

    def completed(self, given: MethodSettings) -> MethodSettings:
        """With its defaults filled in. Raises `ValidationError` for a setting that it lacks."""
        known = set(self.defaults.model_fields) | set(given.model_extra or ())
        values = {name: getattr(given, name) for name in given.model_fields_set}
        of_its_own = {name: value for name, value in values.items() if name in known}
        filled = self.defaults.model_validate(of_its_own, strict=True)
        return MethodSettings.model_validate(values | dict(filled), strict=True)


METHODS: dict[str, Method] = {}
BUILT_IN: tuple[str, ...] = ()


def register(
    name: str,
    loss: Objective,
    *,
    title: str | None = None,
    start: str | None = PRETRAINED,
    boxed: bool = False,
    settings: Mapping[str, Any] | None = None,
    strength: str | None = None,
    generative: bool = False,
    mirrors: str | None = None,
    control: bool = False,
    about: str = "",
) -> None:
    """Add a method, for params.yaml, `DBNClassifier` and `compare` to use under `name`.

    loss: takes a `beliefbox.objectives.Step`, and returns a `Loss`.
    start: "pretrained", another method's name, or None for random weights.
    boxed: whether the DBN stays within δ of its start.
    settings: defaults by name, which the loss finds in `step.settings`. Each is a float, an int, a
        bool or a str, or a `pydantic.Field` with such a default and a range. A float `x` changes by
        epoch if there is an `x_schedule`. A common setting, such as `epochs`, gets a new default.
    strength: the setting that the loss also finds in `step.strength`.
    generative: whether `step.generative_inputs` draws on the unlabelled rows too.
    mirrors: a method whose settings stand in for those that this one is not given.
    title, about, control: how the report shows it.
    """
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z0-9][\w-]{0,63}", name, re.ASCII)):
        raise BeliefboxError(f"{name!r} cannot name a method: use letters, digits, - and _")
    if name in BUILT_IN or name.startswith(PRETRAINED):
        raise BeliefboxError(f"the name {name!r} is taken")
    if not (callable(loss) or isinstance(loss, str)):
        raise BeliefboxError(f"{name}: its loss must be a function")
    earlier = [other for other in METHODS if name not in lineage(other)]
    if start not in (None, PRETRAINED, *earlier):
        raise BeliefboxError(f"{name}: start must be None, {', '.join([PRETRAINED, *earlier])}")
    given = dict(settings or {})
    if strength:
        if not isinstance(getattr(declared := given.get(strength), "default", declared), float):
            raise BeliefboxError(f"{name}: strength must name a float among its settings")
        given.setdefault(f"{strength}_schedule", "constant")
    reads = tuple(sorted(given.keys() - _common_settings()))
    about_it = (mirrors, control, generative, about, _defaults(name, given))
    method = Method(title or name, start, loss, boxed, strength, reads, *about_it)
    try:
        method.completed(MethodSettings())
    except ValidationError as error:
        raise BeliefboxError(f"{name}: {': '.join(first_problem(error))}") from None
    METHODS[name] = method


def settings_read_by(method: str) -> set[str]:
    return _common_settings() | METHODS[method].own_settings


def lineage(method: str, from_pretrained: bool = False) -> list[str]:
    """Everything that must be trained to get `method`, in order, ending with itself."""
    if method == PRETRAINED:
        return [method]
    start = (
        PRETRAINED if from_pretrained and _WARM in METHODS[method].reads else METHODS[method].start
    )
    return [*lineage(start), method] if start else [method]


def _common_settings() -> set[str]:
    special = {*_OF_SOME, *_OF_A_BOX, _WARM}.union(*(row.reads for row in METHODS.values()))
    return set(MethodSettings.model_fields) - special


def _defaults(method: str, given: dict[str, Any]) -> type[Settings]:
    fields: dict[str, Any] = {}
    for name, spec in given.items():
        default = spec.default if isinstance(spec, FieldInfo) else spec
        is_taken = name in _RESERVED or hasattr(MethodSettings, name)
        if is_taken or not re.fullmatch(r"[a-z]\w*", name, re.ASCII):
            raise BeliefboxError(f"{method}: a setting cannot be named {name!r}")
        if type(default) not in (float, int, bool, str):
            raise BeliefboxError(f"{method}: {name} needs a float, int, bool or str as its default")
        kind = Finite if isinstance(default, float) else type(default)
        fields[name] = (Schedule if name.endswith("_schedule") else kind, spec)
    return create_model("Defaults", __base__=Settings, **fields)


def _declared(*names: str) -> dict[str, Any]:
    return {name: MethodSettings.model_fields[name].default for name in names}


def safe_mu(inputs: int, units: int, gaussian: bool) -> float:
    """A μ at which bi-level training stays finite, given the first RBM's size.

    Gaussian samples are unbounded, so there the penalty's curvature grows with the layer. The rule
    keeps a factor of ten or more below where tables of 13 to 617 columns diverged.
    """
    return 10.0 ** math.floor(math.log10(min(0.001 / (inputs * units), 1e-5))) if gaussian else 1e-4


register(
    "dbn-ffn",
    "cross_entropy",
    title="DBN-FFN",
    about="The usual way: pretrain a DBN without labels, then fine-tune it with labels.",
)
register(
    "ffn-dbn",
    "cross_entropy",
    title="FFN-DBN",
    boxed=True,
    about="Fine-tuning that keeps every weight in a box around its pretrained value.",
)
register(
    "el-dbn",
    "expected",
    title="EL-DBN",
    boxed=True,
    about="FFN-DBN with the expected loss, which samples the top hidden layer.",
)
register(
    "ffn-dbnopt",
    "cross_entropy",
    title="FFN-DBNOPT",
    start="dbn-ffn",
    boxed=True,
    about="More training of DBN-FFN, in a box around its fine-tuned weights.",
)
register(
    "el-dbnopt",
    "expected",
    title="EL-DBNOPT",
    start="dbn-ffn",
    boxed=True,
    about="FFN-DBNOPT with the expected loss.",
)
register(
    "dbn-loss",
    "joint",
    title="DBN+loss",
    start=None,
    settings=_declared("rho", "rho_schedule", "gibbs_steps", "persistent", "mean_field", _WARM),
    strength="rho",
    generative=True,
    about="Learns the labels and the inputs at once: the loss plus ρ times the first RBM's.",
)
register(
    "bl",
    "bilevel",
    title="BL",
    start=None,
    settings=_declared("mu", "mu_schedule", "gibbs_steps", _WARM),
    strength="mu",
    generative=True,
    about="Bi-level: the loss, plus a penalty on each RBM that has not settled on its inputs.",
)
register(
    "ffn",
    "cross_entropy",
    title="FFN",
    start=None,
    control=True,
    about="The same network from random weights. It shows whether pretraining helps.",
)
register(
    "dbn-ffn-longer",
    "cross_entropy",
    title="DBN-FFN, longer",
    start="dbn-ffn",
    mirrors="ffn-dbnopt",
    control=True,
    about="FFN-DBNOPT's extra training without its box. It shows whether the box matters.",
)
BUILT_IN = tuple(METHODS)
