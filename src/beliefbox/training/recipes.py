"""The default recipe for a table, from its shape. `beliefbox add` and the classifier both take it.

Its numbers were chosen on the tuning suite, with benchmarks/suites.py.
"""

from dataclasses import dataclass
from typing import Any

from beliefbox.methods import METHODS, settings_read_by

_BATCH = 64
_FEWEST_UPDATES = 1000
_RAMP_INPUTS = 400
_MANY_ROWS = 2500
# More columns than this are mostly pixels or spectra, which share a scale and need no ramps.
_WIDE_COLUMNS = 200


@dataclass(frozen=True)
class Recipe:
    """Values under the names that params.yaml gives them."""

    layers: list[int]
    hidden_units: str
    variance: str
    encoding: dict[str, Any]
    pretrain: dict[str, Any]
    methods: dict[str, dict[str, Any]]
    #: What a method without settings of its own gets.
    shared: dict[str, Any]

    def settings_of(self, method: str) -> dict[str, Any]:
        own = self.methods.get(METHODS[method].mirrors or method)
        return own or self.shared | _own_defaults(method, self.shared)


def table_recipe(
    rows: int, columns: int, layers: list[int] | None = None, updates: int | None = None
) -> Recipe:
    """For `rows` labelled rows. A phase's length is set in updates, on which learning depends."""
    wide = columns > _WIDE_COLUMNS
    layers = layers or ([512, 256] if wide else [128, 128])
    # Adam moves every weight by about its rate, so a wide layer's units move further.
    damping = min(1.0, 128 / max(layers)) ** 0.5
    # A caller who allows only a few updates needs longer ones.
    haste = min(max(_FEWEST_UPDATES / max(updates or _FEWEST_UPDATES, 1), 1) ** 0.5, 8)
    updates = min(max(30 * rows // _BATCH, _FEWEST_UPDATES), 30_000)
    epochs = 20
    descent = {"optimiser": "adam", "batch_size": _BATCH}
    shared = descent | {
        "epochs": epochs,
        "updates_per_epoch": updates // epochs,
        "learning_rate": _rounded(0.005 * damping * haste),
        "schedule": "linear",
        "dropout": 0.3,
        "label_smoothing": 0.1,
        "keep": "last",
    }
    further = {"epochs": epochs // 2, "learning_rate": _rounded(0.002 * damping), "delta": 0.02}
    own: dict[str, dict[str, Any]] = {
        "ffn-dbn": {"delta": 0.1},
        "el-dbn": {"delta": 0.1},
        "ffn-dbnopt": further,
        "el-dbnopt": further,
        "dbn-loss": {"rho": 0.01, "mean_field": True},
        "bl": {"mu": 1e-5},
    }
    methods = {
        name: shared | own.get(name, {}) | _own_defaults(name, shared)
        for name, each in METHODS.items()
        if not each.mirrors
    }
    assert all(set(values) <= settings_read_by(name) for name, values in methods.items())
    pretrain = descent | {
        "epochs": 6,
        "updates_per_epoch": max(50, updates // 60),
        "learning_rate": _rounded(0.001 * damping),
        "gaussian_rate_factor": 1.0,
        "mean_field": True,
    }
    most_ramps = 4 if rows < _MANY_ROWS else 8
    encoding = {
        # Hundreds of inputs of one sign would push most rectified units below zero for good.
        "scaling": "centred" if wide else "standard",
        "visible_units": "gaussian",
        "categories": "softmax",
        "ramps": 0 if wide else min(most_ramps, max(2, _RAMP_INPUTS // columns)),
    }
    return Recipe(layers, "rectified", "learned", encoding, pretrain, methods, shared)


def _own_defaults(method: str, among: dict[str, Any]) -> dict[str, Any]:
    """A method that has its own default for a common setting keeps it."""
    return {name: value for name, value in METHODS[method].defaults() if name in among}


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")
