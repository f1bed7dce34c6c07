"""The δ path and the label curve: an experiment's methods trained again, one setting varied."""

import math
from dataclasses import dataclass
from typing import Any

from beliefbox_pipeline.workspace.params import Experiment

DELTA_PATH, LABEL_CURVE = "delta-path", "label-curve"
HANDOVER = "handover"
ALL_LABELS = "all"


@dataclass(frozen=True)
class Point:
    """One value of the varied setting."""

    series: str
    label: str
    #: The experiment with that value.
    experiment: Experiment
    #: What is trained again, in order. Any other start is the experiment's own.
    methods: list[str]
    #: The point whose starts it takes instead.
    base: "Point | None" = None
    #: The fold that a final model's network holds out.
    fold: int | None = None

    def home(self, name: str, method: str) -> str:
        """The folder, below artifacts/, that holds this point's models of `method`."""
        if method in self.methods:
            # `evaluate` depends on all of artifacts/<name>, and `handover` comes after it.
            joint = "." if self.series == HANDOVER else "/"
            return f"{name}{joint}{self.series}/{self.label}"
        return self.base.home(name, method) if self.base else name


def series_of(experiment: Experiment) -> dict[str, list[Point]]:
    """The points of each series that is switched on."""
    series = {}
    if path := experiment.delta_path:
        deltas = sorted({0.0, *path.deltas, experiment.methods[path.method].delta, math.inf})
        series[DELTA_PATH] = [
            _point(DELTA_PATH, delta_label(delta), experiment, [path.method], delta=delta)
            for delta in deltas
        ]
    if curve := experiment.label_curve:
        wanted, points = curve.methods or experiment.methods, []
        methods = [entry for entry in experiment.jobs if entry in wanted]
        for size in (*sorted(set(curve.labels)), None):
            changes = {"label_budget": size, "updates_per_epoch": curve.updates_per_epoch}
            label = str(size or ALL_LABELS)
            points.append(_point(LABEL_CURVE, label, experiment, methods, **changes))
        series[LABEL_CURVE] = points
    return series


def delta_label(delta: float) -> str:
    return repr(float(delta)).removesuffix(".0")


def _point(
    series: str, label: str, experiment: Experiment, methods: list[str], **changes: Any
) -> Point:
    changed = {entry: experiment.methods[entry].model_copy(update=changes) for entry in methods}
    varied = experiment.model_copy(update={"methods": experiment.methods | changed})
    return Point(series, label, varied, methods)
