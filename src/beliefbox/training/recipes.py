"""Recipes: named sets of defaults. A recipe never changes, and a better one gets a new name.

Their numbers were chosen on the tuning suites. docs/recipe.md describes them.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

from beliefbox.core.settings import (
    WIDE_COLUMNS,
    Encoding,
    HiddenUnits,
    MethodSettings,
    PretrainSettings,
    Settings,
    Variance,
)
from beliefbox.methods import METHODS

RecipeName = Literal[
    "table-3",
    "regression-2",
    "unlabelled-1",
    "images-1",
    "table-2",
    "regression-1",
    "table-1",
    "sgd-1",
]
#: What a table is to predict, or the classes of images.
Task = Literal["classes", "number", "columns", "images"]
_DEFAULTS = {
    "classes": "table-3",
    "number": "regression-2",
    "columns": "unlabelled-1",
    "images": "images-1",
}

IMAGE_LAYERS = (500, 1500)
_BATCH, _EPOCHS = 64, 20
_FEWEST_UPDATES = 1000
_RAMP_INPUTS = 400
_MANY_ROWS = 2500
_FEW_LABELS = 500
_OF_A_TARGET = {"label_smoothing": 0.0, "label_spread": 3.0, "keep": "best", "dropout": 0.1}
Changed = TypeVar("Changed", bound=Settings)
# From so many rows, a batch is twice as large. From four times as many, it is doubled again.
_ROWS_FOR_LARGER_BATCHES = 5000


@dataclass(frozen=True)
class Recipe:
    """Of each group of settings, only those that were set count."""

    name: RecipeName
    layers: list[int]
    pretrain: PretrainSettings
    #: For every method.
    shared: MethodSettings
    #: Where a method differs from `shared`.
    methods: dict[str, MethodSettings] = field(default_factory=dict)
    hidden_units: HiddenUnits = "sigmoid"
    variance: Variance = "fixed"
    encoding: Encoding = field(default_factory=Encoding)
    networks: int | None = None
    #: The lowest and highest value of each setting that a sweep searches, on a log scale if not 0.
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)

    @property
    def values(self) -> dict[str, Any]:
        """Under the names that a study gives them, the methods' aside."""
        ranges = {k: {"low": a, "high": b, "log": a > 0} for k, (a, b) in self.ranges.items()}
        return {
            **{
                name: getattr(self, name)
                for name in ("layers", "hidden_units", "variance", "networks")
            },
            "data": self.encoding.given,
            "pretrain": self.pretrain.given,
            "sweep": {"ranges": ranges},
        }

    def settings_of(self, method: str) -> dict[str, Any]:
        """A registered method that has its own default for a common setting keeps it."""
        differing = self.methods.get(METHODS[method].mirrors or method, MethodSettings()).given
        defaults = {k: v for k, v in METHODS[method].defaults() if k in self.shared.given}
        return self.shared.given | defaults | differing


def contrastive_recipe(
    rows: int = 1, columns: int = 1, layers: list[int] | None = None, updates: int | None = None
) -> Recipe:
    """For `rows` labelled rows. A phase's length is set in updates, on which learning depends."""
    wide = columns > WIDE_COLUMNS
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
        "table-1",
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


def masked_recipe(
    rows: int = 1, columns: int = 1, layers: list[int] | None = None, updates: int | None = None
) -> Recipe:
    """Masked pretraining, and an ensemble that keeps the masked loss as it learns the labels."""
    base = contrastive_recipe(rows, columns, layers, updates)
    if columns > WIDE_COLUMNS:  # predicting every pixel would take many times as long
        return base
    common = {
        "optimiser": "adam",
        "batch_size": _BATCH,
        "updates_per_epoch": base.shared.updates_per_epoch,
        "scale_rate_factor": 5.0,
        "averaging": 0.98,
        "mask_rate": 0.5,
    }
    pretrain = {"objective": "masked", "epochs": 16, "learning_rate": 0.003, "patience": 3}
    shared = {
        "epochs": 30,
        "learning_rate": _rounded(0.6 * base.shared.learning_rate),
        "weight_decay": 1e-4,
        "dropout": 0.15,
        "label_smoothing": 0.02,
        "column_dropout": 0.4,
        "masked_loss": 1.0,
        "keep": "calibrated",
        "patience": 7,
    }
    if updates is not None:  # the mean must forget the start within the caller's few steps
        shared |= {"averaging": round(1 - 1 / min(max(updates / 10, 1), 50), 3), "patience": None}
    encoding = {"ramp_height": 0.4, "cut_points": 23, "bins": 16}
    return replace(
        base,
        name="table-2",
        pretrain=PretrainSettings.model_validate(common | pretrain),
        shared=MethodSettings.model_validate(common | shared),
        encoding=Encoding.model_validate(base.encoding.given | encoding),
        networks=5,
    )


def labels_recipe(
    rows: int = 1, columns: int = 1, layers: list[int] | None = None, updates: int | None = None
) -> Recipe:
    """Masked pretraining, and an ensemble that then learns the labels alone."""
    base = masked_recipe(rows, columns, layers, updates)
    if columns > WIDE_COLUMNS:
        return base
    doublings = (rows >= _ROWS_FOR_LARGER_BATCHES) + (rows >= 4 * _ROWS_FOR_LARGER_BATCHES)
    batch = _BATCH << doublings
    # An epoch is about one pass over the rows, of which a very large table needs less.
    common = {"batch_size": batch, "updates_per_epoch": min(max(rows // batch, 50), 1000)}
    pretrain = {"epochs": 24 >> doublings, "learning_rate": 0.005, "weight_decay": 1e-4}
    pretrain |= {"mask_rate": 0.4, "averaging": 0.99}
    shared: dict[str, Any] = {"epochs": 15, "masked_loss": 0.0}
    shared["learning_rate"] = _rounded(2 * base.shared.learning_rate)
    shared["patience"] = 3 if updates is None else None
    if doublings:  # many rows need less noise
        shared |= {"dropout": 0.1, "column_dropout": 0.2}
    generative = _changed(base.methods["dbn-loss"], {"masked_loss": 1.0})
    return replace(
        base,
        name="table-3",
        pretrain=_changed(base.pretrain, common | pretrain),
        shared=_changed(base.shared, common | shared),
        methods=base.methods | {"dbn-loss": generative},
    )


def target_recipe(
    rows: int = 1, columns: int = 1, layers: list[int] | None = None, updates: int | None = None
) -> Recipe:
    """`labels_recipe`, with the target spread over its bins and longer to learn them."""
    base = labels_recipe(rows, columns, layers, updates)
    shared = dict(_OF_A_TARGET)
    if base.networks:
        shared |= {"epochs": 40, "column_dropout": 0.15, "patience": 5 if updates is None else None}
    return replace(base, name="regression-2", shared=_changed(base.shared, shared))


def regression_recipe(
    rows: int = 1, columns: int = 1, layers: list[int] | None = None, updates: int | None = None
) -> Recipe:
    """`masked_recipe`, with the target spread over its bins and longer to learn them."""
    base = masked_recipe(rows, columns, layers, updates)
    shared = dict(_OF_A_TARGET)
    if base.networks:
        shared |= {"epochs": 60, "column_dropout": 0.15, "masked_loss": 0.3}
    return replace(base, name="regression-1", shared=_changed(base.shared, shared))


def unlabelled_recipe(rows: int = 1, columns: int = 1, *_: Any) -> Recipe:
    """Masked pretraining alone, for imputation, sampling and novelty."""
    base, wide = masked_recipe(rows, min(columns, WIDE_COLUMNS)), columns > WIDE_COLUMNS
    pretrain = base.pretrain.given | {"epochs": 60, "averaging": 0.99, "patience": 5}
    pretrain |= {"dropout": 0.1, "mask_rate": 0.4}
    encoding = base.encoding.given | {"ramp_height": 1.0, "cut_points": 0, "bins": 24}
    if wide:
        pretrain, encoding = pretrain | {"learning_rate": 0.001}, encoding | {"ramps": 0, "bins": 4}
    return replace(
        base,
        name="unlabelled-1",
        layers=[256, 256],
        pretrain=PretrainSettings.model_validate(pretrain),
        encoding=Encoding.model_validate(encoding),
        networks=1 if wide else 3,
        ranges={},
    )


def image_pretraining(rows: int, updates: int | None = None, epochs: int = 60) -> PretrainSettings:
    """For binary RBMs that are to be good generative models of so many images."""
    per_epoch = min(max(rows // 100, 100), 1000)
    # The last steps shift mass between the modes at random, which a mean of them evens out.
    window = min(max((updates or epochs * per_epoch) / 15, 1), 1000)
    return PretrainSettings(
        objective="centred",
        persistent=True,
        optimiser="adam",
        batch_size=100,
        epochs=epochs,
        updates_per_epoch=per_epoch,
        gibbs_steps=3,
        learning_rate=0.004,
        schedule="cosine",
        averaging=1 - 1 / window,
        # One prior on the weights, which counts for less the more images there are.
        weight_decay=_rounded(min(1.2 / rows, 0.001)),
    )


def image_recipe(
    rows: int = 1, columns: int = 1, layers: list[int] | None = None, updates: int | None = None
) -> Recipe:
    """A classifier of images, whose pretrained stack can draw them."""
    base = contrastive_recipe(rows, WIDE_COLUMNS + 1, layers or [500, 300], updates)
    shared = {"batch_size": 100, "dropout": 0.05, "input_dropout": 0.15, "label_smoothing": 0.05}
    shared["updates_per_epoch"] = max(base.shared.updates_per_epoch or 0, 150)
    shared["learning_rate"] = 2 * base.shared.learning_rate
    return replace(
        base,
        name="images-1",
        pretrain=image_pretraining(rows, epochs=30),
        shared=_changed(base.shared, shared),
        hidden_units="sigmoid",
        variance="fixed",
        encoding=Encoding(scaling="ink", visible_units="binary"),
    )


def sgd_recipe(*_: Any) -> Recipe:
    """The paper's plain SGD on sigmoid units, for a table of any shape."""
    reconstructing = {"dbn-loss": MethodSettings(mean_field=True)}
    return Recipe(
        "sgd-1",
        [256],
        PretrainSettings(mean_field=True),
        MethodSettings(schedule="linear"),
        reconstructing,
    )


#: Each takes a table's rows and columns, and the layers and updates that a caller asks for.
RECIPES: dict[str, Callable[..., Recipe]] = {
    "table-3": labels_recipe,
    "regression-2": target_recipe,
    "table-2": masked_recipe,
    "table-1": contrastive_recipe,
    "unlabelled-1": unlabelled_recipe,
    "images-1": image_recipe,
    "regression-1": regression_recipe,
    "sgd-1": sgd_recipe,
}


def default_recipe(
    task: Task,
    rows: int = 1,
    columns: int = 1,
    unlabelled: int = 0,
    weighted: bool = False,
    layers: list[int] | None = None,
    updates: int | None = None,
) -> Recipe:
    """What `beliefbox add` and the estimators take, for `rows` labelled rows."""
    recipe = RECIPES[_DEFAULTS[task]](rows, columns, layers, updates)
    if task != "classes" or columns > WIDE_COLUMNS or rows > min(unlabelled, _FEW_LABELS):
        return recipe
    # With few labels, the other rows go on teaching through the masked loss, under more noise.
    shared = {"masked_loss": 1.0, "dropout": 0.4, "column_dropout": 0.8}
    shared["learning_rate"] = _rounded(recipe.shared.learning_rate / 2)
    if recipe.shared.patience:
        shared["patience"] = 7
    if not weighted:  # it leans towards the weighted class shares, which unlabelled rows lack
        shared["self_training"] = 1.5
    return replace(recipe, shared=_changed(recipe.shared, shared))


def _changed(settings: Changed, changes: dict[str, Any]) -> Changed:
    return settings.model_validate(settings.given | changes)


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")
