"""From a network's scores to probabilities that can be trusted, and on to a class or a number."""

from typing import Annotated

import numpy as np
from pydantic import Field

from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.settings import Finite, NonNegative, Pickled, Positive, Settings

#: The share of the true values that an interval holds, unless another is asked for.
COVERAGE = 0.9
LEAST_PROBABILITY = 1e-12


class Threshold(Settings):
    """Predict the class numbered `label` exactly when its probability reaches this."""

    label: Annotated[int, Field(ge=0)]
    probability: Annotated[Finite, Field(ge=0, le=1)]


class Decision(Pickled):
    """With nothing set, the probabilities are the network's own and the likeliest class wins."""

    #: Calibration: p = softmax(sharpness·x + offsets + hinges) of the log-probabilities x.
    #: `sharpness` is the inverse temperature.
    sharpness: Positive = 1.0
    offsets: list[Finite] | None = None
    #: Each pair (knot, change) adds change·min(x − knot, 0), so the slope differs below the knot.
    hinges: list[tuple[Finite, Finite]] | None = None
    #: What it costs to miss each class.
    weights: list[NonNegative] | None = None
    #: Rows are true classes and columns predicted ones. They replace `weights`.
    costs: list[list[Finite]] | None = None
    threshold: Threshold | None = None
    #: In regression, the network's quantile levels that are truly at 0, 1%, 2% and so on.
    levels: list[Finite] | None = None

    def interval_levels(self, coverage: float) -> Array:
        """The two quantile levels between which that share of held-out targets lay."""
        if not 0 < coverage < 1:
            raise BeliefboxError(f"an interval of {coverage:g} should be a share, such as 0.9")
        known = self.levels or [0.0, 1.0]
        wanted = [(1 - coverage) / 2, (1 + coverage) / 2]
        return np.asarray(np.interp(wanted, np.linspace(0, 1, len(known)), known))

    def calibrated(self, log_probabilities: Array) -> Array:
        if self.sharpness == 1 and self.offsets is None and not self.hinges:
            return log_probabilities
        scores = self.sharpness * log_probabilities + np.asarray(self.offsets or 0.0)
        for knot, change in self.hinges or ():
            scores += change * np.minimum(log_probabilities - knot, 0)
        scores -= scores.max(axis=1, keepdims=True)
        return np.asarray(scores - np.log(np.exp(scores).sum(axis=1, keepdims=True)))

    def decide(self, probabilities: Array) -> Array:
        """Class numbers: those of least expected cost, but for a threshold's class."""
        if self.costs:
            merits = -(probabilities @ np.asarray(self.costs, np.float64))
        else:
            merits = probabilities * np.asarray(self.weights or 1.0)
        if rule := self.threshold:
            reached = probabilities[:, rule.label] >= rule.probability
            merits[:, rule.label] = np.where(reached, np.inf, -np.inf)
        return np.asarray(merits.argmax(axis=1))

    def suits(self, classes: int) -> bool:
        lists = [self.offsets, self.weights, self.costs, *(self.costs or [])]
        in_range = not self.threshold or self.threshold.label < classes
        return in_range and all(len(values) == classes for values in lists if values is not None)


def undoing_weights(class_weights: Array | None) -> Decision:
    """For a network trained with class weights: the true probabilities, and the same classes."""
    if class_weights is None:
        return Decision()
    return Decision(offsets=(-np.log(class_weights)).tolist(), weights=class_weights.tolist())


class Target(Pickled):
    """A numeric target as bins, over which a softmax head spreads it (Imani and White, 2018)."""

    #: The ends of the bins, in the target's own units. They are even on its scale.
    edges: Annotated[list[Finite], Field(min_length=3)]
    #: The least and the greatest value that is predicted.
    low: Finite
    high: Finite
    #: Where its log scale sets in, if it has one. Format version 3 does not say.
    knee: Positive | None = None

    @property
    def centres(self) -> Array:
        return np.convolve(self.edges, [0.5, 0.5], "valid")

    @property
    def decimals(self) -> int:
        """Enough to keep a millionth of the narrowest bin, in units of any size."""
        return 6 - int(np.log10(np.diff(self.edges).min()))

    def bins(self, values: Array) -> Array:
        return np.searchsorted(self.edges[1:-1], values, "right").astype(np.int32)

    def means(self, probabilities: Array) -> Array:
        return np.asarray((probabilities @ self.centres).clip(self.low, self.high))

    def deviances(self, means: Array, values: Array) -> Array:
        """How far each mean misses: the squared error or, on a log scale, a relative error.

        Either is a Bregman divergence, so the true mean has the least on average.
        """
        values = values.clip(self.low, self.high)
        if self.knee is None:
            return np.asarray(np.square(values - means))
        # Of φ(t) = |t| − log(1 + |t|), whose slope is t / (1 + |t|).
        y, m = values / self.knee, means / self.knee
        rise = np.abs(y) - np.abs(m) - np.log1p(np.abs(y)) + np.log1p(np.abs(m))
        return np.asarray(rise - m / (1 + np.abs(m)) * (y - m))

    def quantiles(self, probabilities: Array, level: Array | float) -> Array:
        """Each row's, if it is spread evenly within each bin."""
        before = probabilities.cumsum(axis=1) - probabilities
        shares = ((level - before) / (probabilities + LEAST_PROBABILITY)).clip(0, 1)
        return np.asarray((self.edges[0] + shares @ np.diff(self.edges)).clip(self.low, self.high))

    def levels(self, probabilities: Array, values: Array) -> Array:
        """The inverse of `quantiles`: each row's probability of less than its value."""
        shares = ((values[:, None] - self.edges[:-1]) / np.diff(self.edges)).clip(0, 1)
        return np.asarray((probabilities * shares).sum(axis=1))
