"""Recipes: named sets of defaults. A recipe never changes, and a better one gets a new name.

The numbers of `table-1` were chosen on the tuning suite, with benchmarks/suites.py.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from beliefbox.core.settings import HiddenUnits, MethodSettings, PretrainSettings, Variance
from beliefbox.inputs.encoding import Encoding
from beliefbox.methods import METHODS

RecipeName = Literal["table-1", "sgd-1"]
#: What `beliefbox add` and the classifier take.
DEFAULT_RECIPE: RecipeName = "table-1"

_BATCH, _EPOCHS = 64, 20
_FEWEST_UPDATES = 1000
_RAMP_INPUTS = 400
_MANY_ROWS = 2500
# More columns than this are mostly pixels or spectra, which share a scale and need no bins.
_WIDE_COLUMNS = 200


@dataclass(frozen=True)
class Recipe:
    """Of each group of settings, only those that were set count."""

    layers: list[int]
    pretrain: PretrainSettings
    #: For every method.
    shared: MethodSettings
    #: Where a method differs from `shared`.
    methods: dict[str, MethodSettings] = field(default_factory=dict)
    hidden_units: HiddenUnits = "sigmoid"
    variance: Variance = "fixed"
    encoding: Encoding = field(default_factory=Encoding)
    #: The lowest and highest value of each setting that a sweep searches, on a log scale if not 0.
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)

    @property
    def values(self) -> dict[str, Any]:
        """Under the names that a study gives them, the methods' aside."""
        ranges = {k: {"low": a, "high": b, "log": a > 0} for k, (a, b) in self.ranges.items()}
        return {
            **{name: getattr(self, name) for name in ("layers", "hidden_units", "variance")},
            "data": self.encoding.given,
            "pretrain": self.pretrain.given,
            "sweep": {"ranges": ranges},
        }

    def settings_of(self, method: str) -> dict[str, Any]:
        """A registered method that has its own default for a common setting keeps it."""
        own = self.methods.get(METHODS[method].mirrors or method, MethodSettings()).given
        defaults = {k: v for k, v in METHODS[method].defaults() if k in self.shared.given}
        return self.shared.given | defaults | own


def table_recipe(
    rows: int = 1, columns: int = 1, layers: list[int] | None = None, updates: int | None = None
) -> Recipe:
    """For `rows` labelled rows. A phase's length is set in updates, on which learning depends."""
    wide = columns > _WIDE_COLUMNS
    layers = layers or ([512, 256] if wide else [128, 128])
    # Adam moves every weight by about its rate, so a wide layer's units move further.
    damping = min(1.0, 128 / max(layers)) ** 0.5
    # A caller who allows only a few updates needs longer ones.
    haste = min(max(_FEWEST_UPDATES / max(updates or _FEWEST_UPDATES, 1), 1) ** 0.5, 8)
    updates = min(max(30 * rows // _BATCH, _FEWEST_UPDATES), 30_000)
    boxed = MethodSettings(delta=0.1)
    further = MethodSettings(
        epochs=_EPOCHS // 2, learning_rate=_rounded(0.002 * damping), delta=0.02
    )
    return Recipe(
        layers,
        PretrainSettings(
            optimiser="adam",
            batch_size=_BATCH,
            epochs=6,
            updates_per_epoch=max(50, updates // 60),
            learning_rate=_rounded(0.001 * damping),
            gaussian_rate_factor=1.0,
            mean_field=True,
        ),
        MethodSettings(
            optimiser="adam",
            batch_size=_BATCH,
            epochs=_EPOCHS,
            updates_per_epoch=updates // _EPOCHS,
            learning_rate=_rounded(0.005 * damping * haste),
            schedule="linear",
            dropout=0.3,
            label_smoothing=0.1,
            keep="last",
        ),
        {"ffn-dbn": boxed, "el-dbn": boxed, "ffn-dbnopt": further, "el-dbnopt": further}
        | {"dbn-loss": MethodSettings(rho=0.01, mean_field=True), "bl": MethodSettings(mu=1e-5)},
        hidden_units="rectified",
        variance="learned",
        encoding=Encoding(
            # Hundreds of inputs of one sign would push most rectified units below zero for good.
            scaling="centred" if wide else "standard",
            visible_units="gaussian",
            categories="softmax",
            ramps=0
            if wide
            else min(4 if rows < _MANY_ROWS else 8, max(2, _RAMP_INPUTS // columns)),
        ),
        ranges={"learning_rate": (0.0005, 0.02), "dropout": (0.0, 0.6), "delta": (0.003, 1.0)}
        | {"rho": (1e-4, 0.1), "mu": (1e-7, 1e-3)},
    )


def sgd_recipe(*_: Any) -> Recipe:
    """The paper's plain SGD on sigmoid units, for a table of any shape."""
    reconstructing = {"dbn-loss": MethodSettings(mean_field=True)}
    return Recipe(
        [256], PretrainSettings(mean_field=True), MethodSettings(schedule="linear"), reconstructing
    )


#: Each takes a table's rows and columns, and the layers and updates that a caller asks for.
RECIPES: dict[str, Callable[..., Recipe]] = {"table-1": table_recipe, "sgd-1": sgd_recipe}


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")
