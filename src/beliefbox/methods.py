"""The method table. A method is a starting point, an objective and an optional box."""

import math
from dataclasses import dataclass

from beliefbox.core.settings import MethodSettings

PRETRAINED = "pretrained"


@dataclass(frozen=True)
class Method:
    title: str
    #: Whose stored weights it starts from: PRETRAINED, another method, or None for random ones.
    start: str | None
    #: A module of `beliefbox.objectives`.
    objective: str
    #: Whether the DBN stays within δ of its start.
    boxed: bool = False
    #: The setting that weighs the objective's second term. `<strength>_schedule` goes with it.
    strength: str | None = None
    #: Further settings that only this method's objective reads.
    reads: tuple[str, ...] = ()
    #: A method whose settings stand in for those that this one is not given.
    mirrors: str | None = None
    control: bool = False

    @property
    def own_settings(self) -> set[str]:
        strength = (self.strength, f"{self.strength}_schedule") if self.strength else ()
        return {*self.reads, *strength, *(("delta",) if self.boxed else ())}


_SAMPLER = ("gibbs_steps", "persistent", "mean_field")
_WARM = "from_pretrained"

METHODS = {
    "dbn-ffn": Method("DBN-FFN", PRETRAINED, "cross_entropy"),
    "ffn-dbn": Method("FFN-DBN", PRETRAINED, "cross_entropy", boxed=True),
    "el-dbn": Method("EL-DBN", PRETRAINED, "expected", boxed=True),
    "ffn-dbnopt": Method("FFN-DBNOPT", "dbn-ffn", "cross_entropy", boxed=True),
    "el-dbnopt": Method("EL-DBNOPT", "dbn-ffn", "expected", boxed=True),
    "dbn-loss": Method("DBN+loss", None, "joint", strength="rho", reads=(*_SAMPLER, _WARM)),
    "bl": Method("BL", None, "bilevel", strength="mu", reads=("gibbs_steps", _WARM)),
    "ffn": Method("FFN", None, "cross_entropy", control=True),
    "dbn-ffn-longer": Method(
        "DBN-FFN, longer", "dbn-ffn", "cross_entropy", mirrors="ffn-dbnopt", control=True
    ),
}


def settings_read_by(method: str) -> set[str]:
    special = set().union(*(each.own_settings for each in METHODS.values()))
    return (set(MethodSettings.model_fields) - special) | METHODS[method].own_settings


def lineage(method: str, from_pretrained: bool = False) -> list[str]:
    """Everything that must be trained to get `method`, in order, ending with itself."""
    if method == PRETRAINED:
        return [method]
    start = (
        PRETRAINED if from_pretrained and _WARM in METHODS[method].reads else METHODS[method].start
    )
    return [*lineage(start), method] if start else [method]


def safe_mu(inputs: int, units: int, gaussian: bool) -> float:
    """A μ at which bi-level training stays finite, given the first RBM's size.

    Gaussian samples are unbounded, so there the penalty's curvature grows with the layer. The rule
    keeps a factor of ten or more below where tables of 13 to 617 columns diverged.
    """
    return 10.0 ** math.floor(math.log10(min(0.001 / (inputs * units), 1e-5))) if gaussian else 1e-4
