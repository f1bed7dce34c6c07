"""Fitting a decision rule's numbers to rows that the network did not train on."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from beliefbox.core.data import Array, Parameters, spread_sample
from beliefbox.core.decision import Decision, Threshold

# Priors, so that a few held-out rows, all of them right, do not make every answer certain.
_SHARPNESS_DEVIATION = 0.5  # of its logarithm
_OFFSET_DEVIATION = 0.25
_MOST_KEPT_CELLS = 2**19


def calibrate(
    start: Decision, log_probabilities: Array, labels: Array, weights: Array | None = None
) -> Decision:
    """Temperature scaling with an offset a class, drawn towards `start`'s by a normal prior."""
    rows, classes = log_probabilities.shape
    usual = np.asarray(start.offsets or np.zeros(classes))
    weights = np.ones(rows) if weights is None else weights / weights.mean()
    precision = np.array([_SHARPNESS_DEVIATION, *[_OFFSET_DEVIATION] * classes]) ** -2.0
    corrected, own = log_probabilities + usual, (np.arange(rows), labels)

    def loss(values: Array) -> tuple[float, Array]:
        scores = np.exp(values[0]) * corrected
        logs = log_softmax(scores + values[1:], axis=1)
        slopes = np.exp(logs)
        slopes[own] -= 1
        slopes *= weights[:, None]
        gradient = np.array([(slopes * scores).sum(), *slopes.sum(axis=0)])
        return -weights @ logs[own] + precision @ values**2 / 2, gradient + precision * values

    best = minimize(loss, np.zeros(1 + classes), jac=True, method="L-BFGS-B").x
    sharpness = float(np.exp(best[0]))
    offsets = (sharpness * usual + best[1:]).tolist()
    return start.model_copy(update={"sharpness": sharpness, "offsets": offsets})


def threshold_for(
    probabilities: Array, labels: Array, label: int, goal: str, level: float
) -> Threshold | None:
    """The highest that keeps a recall of `level`, or the lowest that keeps that precision."""
    order = np.argsort(-probabilities[:, label], kind="stable")
    chances = probabilities[order, label].astype(np.float64)
    ends = np.flatnonzero(np.diff(chances, append=-1))  # equal rows count together
    hits = np.cumsum(labels[order] == label)[ends]
    reached = hits >= level * (hits[-1] if goal == "recall" else ends + 1) - 1e-9
    if not (hits[-1] and reached.any()):
        return None
    good = np.flatnonzero(reached)
    # Of two that find the same rows of the class, the higher raises fewer false alarms.
    end = ends[good[0] if goal == "recall" else good[hits[good].argmax()]]
    # Halfway to the next row, so that rounding cannot move a row across it.
    below = chances[end + 1] if end + 1 < len(chances) else 0.0
    return Threshold(label=label, probability=float(chances[end] + below) / 2)


def held_out_evidence(log_probabilities: Array, labels: Array) -> Parameters:
    """What a model keeps, so that a threshold can be set later. Every class keeps its share."""
    rows = np.argsort(labels, kind="stable")
    rows = rows[spread_sample(len(rows), _MOST_KEPT_CELLS // log_probabilities.shape[1])]
    kept = {"probabilities": np.exp(log_probabilities[rows]), "labels": labels[rows]}
    return {f"held_out.{name}": values.astype(np.float32) for name, values in kept.items()}
