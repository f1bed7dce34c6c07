"""Scores of a classifier or a regressor: what each is, how it is computed and how it is written."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from beliefbox.core.data import Array, balanced_weights
from beliefbox.core.decision import Decision

#: The scores that can choose epochs and select a method.
MetricName = Literal["error", "balanced_error", "log_loss", "cost", "roc_auc", "rmse"]
Verdict = Literal["better", "tied", "worse"]
#: Rows are true classes and columns predicted ones.
Costs = list[list[float]]
#: The log-probability of a class that a classifier rules out, or lacks.
LOG_FLOOR = float(np.log(1e-15))


@dataclass(frozen=True)
class Metric:
    """A kind of score."""

    title: str
    #: The unit of a difference between two scores.
    unit: str
    lowest: float = 0.0
    highest: float = math.inf
    #: 1 if lower is better, and −1 if higher is.
    sign: int = 1
    #: Whether every class weighs the same, however many rows it has.
    is_stratified: bool = False

    @property
    def scale(self) -> int:
        """What a value is multiplied by when it is shown."""
        return 100 if self.unit == _POINTS else 1

    @property
    def in_target_units(self) -> bool:
        return self.unit == _TARGET_UNITS

    @property
    def of_differences(self) -> "Metric":
        """The same, with the range that a difference between two scores has."""
        return replace(self, lowest=self.lowest - self.highest, highest=self.highest - self.lowest)

    @property
    def about_differences(self) -> str:
        """What follows "Differences are" in a caption."""
        return f"in {self.unit}, and {'negative' if self.sign > 0 else 'positive'} is better"

    @property
    def better_side(self) -> str:
        """Of a plot of differences."""
        return "Left is better" if self.sign > 0 else "Right is better"

    def as_loss(self, value: float) -> float:
        """A value of which less is better. It also turns such a value back."""
        return value if self.sign > 0 else self.highest - value

    def verdict(self, difference: float, margin: float) -> Verdict:
        if abs(difference) <= margin:
            return "tied"
        return "worse" if self.sign * difference > 0 else "better"

    def widest_margin(self, value: float) -> float:
        return max(value - self.lowest, self.highest - value)

    def ends(self, value: float, margin: float) -> tuple[float, float]:
        """Those of an interval, which never leaves the range."""
        return max(value - margin, self.lowest), min(value + margin, self.highest)

    def number(self, value: float, sign: str = "") -> str:
        """Without a unit. In the target's units it has four digits, or all before the point."""
        if self.in_target_units:
            form = ",.0f" if abs(value) >= 1000 else ".4g"
            if 1e-9 <= abs(value) < 1e-4:  # which that would write with an exponent
                form = f".{3 - math.floor(math.log10(abs(value)))}f"
        else:
            form = ".2f" if self.scale == 100 else ".4f"
        return format(self.scale * value, f"{sign}z{form}").replace("-", "−")

    def text(self, value: float, margin: float | None = None) -> str:
        """A score, with its interval if it has one: `3.10% ± 0.80`, or `0.50% (0.00 to 1.90)`."""
        score = self.number(value) + ("%" if self.scale == 100 else "")
        return score if margin is None else f"{score} {self._interval(value, margin)}"

    def difference_text(self, value: float, margin: float) -> str:
        return f"{self.number(value, '+')} {self.of_differences._interval(value, margin, '+')}"

    def _interval(self, value: float, margin: float, sign: str = "") -> str:
        low, high = self.ends(value, margin)
        if (low, high) == (value - margin, value + margin):
            return f"± {self.number(margin)}"
        return f"({self.number(low, sign)} to {self.number(high, sign)})"


_POINTS, _TARGET_UNITS = "percentage points", "the target's units"
METRICS = {
    "error": Metric("error", _POINTS, highest=1),
    "balanced_error": Metric("balanced error", _POINTS, highest=1, is_stratified=True),
    "log_loss": Metric("log loss", "nats"),
    "cost": Metric("cost", "cost a row", lowest=-math.inf),
    "roc_auc": Metric("AUC", "units of AUC", highest=1, sign=-1, is_stratified=True),
    "average_precision": Metric("average precision", "units of precision", highest=1, sign=-1),
    "rmse": Metric("RMSE", _TARGET_UNITS),
    "mae": Metric("MAE", _TARGET_UNITS),
    "coverage": Metric("coverage", _POINTS, highest=1, sign=-1),
    "error_seen": Metric("error on seen types", _POINTS, highest=1),
    "error_unseen": Metric("error on unseen types", _POINTS, highest=1),
    "relative_error": Metric("relative error", _POINTS),
}


def metric_of(name: str, costs: Costs | None = None) -> Metric:
    """By its name, which may begin with the rows that were scored, as `test_error` does."""
    side, _, rest = name.partition("_")
    if side in ("test", "validation", "training"):
        metric = metric_of(rest, costs)
        return replace(metric, title=f"{side} {metric.title}")
    if name == "cost" and costs:
        return replace(METRICS[name], lowest=float(np.min(costs)), highest=float(np.max(costs)))
    return METRICS[name]


def validation_score(row: dict[str, float], metric: str) -> str:
    """An epoch's score by the study's own metric, for a line of progress."""
    name = f"validation_{metric}"
    return f"{metric_of(name).title} {metric_of(name).text(row[name])}"


def confusion_matrix(labels: Array, predictions: Array, classes: int) -> Array:
    """Counts with a row for each true class and a column for each predicted one."""
    pairs = labels.astype(np.int64) * classes + predictions
    return np.bincount(pairs, minlength=classes**2).reshape(classes, classes)


def confusion_scores(confusion: Array, costs: Costs | None = None) -> dict[str, float]:
    """Error, balanced error over the classes that are present, and the mean cost if it has any."""
    counts = confusion.sum(axis=1)
    missed = counts - confusion.diagonal()
    present = counts > 0
    scores = {
        "error": float(missed.sum() / counts.sum()),
        "balanced_error": float(np.mean(missed[present] / counts[present])),
    }
    if costs is not None:
        scores["cost"] = float((confusion * np.asarray(costs)).sum() / counts.sum())
    return scores


def scores(
    log_probabilities: Array,
    labels: Array,
    costs: Costs | None = None,
    decision: Decision | None = None,
    metric: MetricName = "error",
) -> dict[str, float]:
    """The scores under a decision rule. AUC needs a sort, so it is computed only as the metric."""
    if decision:
        log_probabilities = decision.calibrated(log_probabilities)
        predictions = decision.decide(np.exp(log_probabilities))
    else:
        predictions = log_probabilities.argmax(axis=1)
    values = scores_of(predictions, log_probabilities, labels, costs)
    if metric == "roc_auc":
        values[metric] = float(auc_by_row(log_probabilities, labels).mean())
    return values


def scores_of(
    predictions: Array, log_probabilities: Array, labels: Array, costs: Costs | None = None
) -> dict[str, float]:
    confusion = confusion_matrix(labels, predictions, log_probabilities.shape[1])
    log_loss = row_losses(predictions, log_probabilities, labels, "log_loss", None).mean()
    return {**confusion_scores(confusion, costs), "log_loss": float(log_loss)}


def ranking_scores(log_probabilities: Array, labels: Array) -> dict[str, float]:
    """AUC and, if the rows have two classes, the average precision of the rarer."""
    values = {"roc_auc": float(auc_by_row(log_probabilities, labels).mean())}
    counts = np.bincount(labels, minlength=log_probabilities.shape[1])
    if len(counts) == 2 and counts.all():
        rarer = rarer_class(counts)
        confidence = class_confidence(log_probabilities, rarer)
        values["average_precision"] = average_precision(confidence, labels == rarer)
    return values


def rarer_class(counts: Array) -> int:
    """Of two. If they are level it is the second, as scikit-learn's positive class is."""
    return int(counts[1] <= counts[0])


def class_confidence(log_probabilities: Array, label: int) -> Array:
    """What rows are ranked by. Of two classes it is the log odds, which do not round to 0 or 1."""
    if log_probabilities.shape[1] == 2:
        return np.asarray(log_probabilities[:, label] - log_probabilities[:, 1 - label])
    return log_probabilities[:, label]


def precision_recall(confidence: Array, truth: Array) -> tuple[Array, Array]:
    """Both at each threshold, from the highest. Rows of equal confidence count together."""
    order = np.argsort(-confidence)
    ends = np.flatnonzero(np.diff(confidence[order], append=-np.inf))
    hits = np.cumsum(truth[order])[ends]
    return hits / (ends + 1), hits / hits[-1]


def average_precision(confidence: Array, truth: Array) -> float:
    precision, recall = precision_recall(confidence, truth)
    return float(precision @ np.diff(recall, prepend=0))


def placements(values: Array, others: Array) -> Array:
    """For each of `values`, the share of `others` that lie below it. A tie counts half."""
    others = np.sort(others)
    below = np.searchsorted(others, values, "left") + np.searchsorted(others, values, "right")
    return np.asarray(below / (2 * len(others)))


def auc_by_row(log_probabilities: Array, labels: Array) -> Array:
    """A value for each row, whose mean is the AUC and whose spread in each class gives its error.

    These are the placement values of DeLong, DeLong and Clarke-Pearson (1988). With more than two
    classes the AUC is the mean of each class's against the rest, and with one it is a half.
    """
    present, rows = np.unique(labels), len(labels)
    if len(present) < 2:
        return np.full(rows, 0.5)
    values, weights = np.zeros(rows), balanced_weights(labels, np.float64)
    for label in present:
        confidence, inside = class_confidence(log_probabilities, label), labels == label
        positives = placements(confidence[inside], confidence[~inside])
        negatives = 1 - placements(confidence[~inside], confidence[inside])
        auc = positives.mean()
        values += auc * weights
        values[inside] += (positives - auc) * rows / len(positives)
        values[~inside] += (negatives - auc) * rows / len(negatives)
    return values / len(present)


def regression_scores(means: Array, targets: Array, ends: Array | None = None) -> dict[str, float]:
    """With `ends`, (rows, 2), also the share of the targets that their intervals hold."""
    errors = np.abs(means - targets)
    values = {"rmse": float(np.sqrt(np.square(errors).mean())), "mae": float(errors.mean())}
    if ends is not None:
        values["coverage"] = float(np.mean((ends[:, 0] <= targets) & (targets <= ends[:, 1])))
    return values


def rank(row: dict[str, float], metric: MetricName) -> tuple[float, float]:
    """What checkpoints, trials and methods are ordered by: the metric, then log loss for ties."""
    return METRICS[metric].as_loss(row[f"validation_{metric}"]), row.get("validation_log_loss", 0.0)


def row_losses(
    predictions: Array,
    log_probabilities: Array,
    labels: Array,
    metric: str,
    costs: Costs | None,
) -> Array:
    """A value for each row, whose mean is the metric. Every interval is computed from these."""
    if metric == "rmse":  # its linear part, so that intervals follow by the delta method
        squares = np.square(predictions - labels)
        root = np.sqrt(squares.mean())
        return np.asarray((root + squares / root) / 2 if root else squares)
    if metric == "mae":
        return np.asarray(np.abs(predictions - labels))
    if metric == "log_loss":
        return -log_probabilities[np.arange(len(labels)), labels].astype(np.float64)
    if metric == "roc_auc":
        return auc_by_row(log_probabilities, labels)
    if metric == "cost":
        return np.asarray(np.asarray(costs)[labels, predictions])
    weights = balanced_weights(labels, np.float64) if metric == "balanced_error" else 1.0
    return np.asarray((predictions != labels) * weights)
