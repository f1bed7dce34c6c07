"""The arrays that training reads and writes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beliefbox.core.arithmetic import Values, side_by_side, take, times_weights, weighted_sums

Array = NDArray[Any]
#: Tensors by their names in a model file, such as `rbm.0.weights` and `head.bias`.
Parameters = dict[str, Array]

_CHUNK_CELLS = 2**22
_IMBALANCED_RATIO = 4


@dataclass(frozen=True, eq=False)
class CodedRows:
    """Inputs whose large one-hot columns are kept as codes, in NumPy or in TensorFlow.

    Fifty columns of 200 categories make 10,000 inputs, of which a row has only fifty that are not
    0. Multiplying such a row by the weights is the same as gathering those fifty rows of them.
    It has the shape of the (rows, inputs) array that it stands for, and converts to that.
    """

    #: (rows, plain inputs + coded columns). A coded column has 1, or 0 if it is unknown.
    values: Values
    #: (rows, coded columns): the place among all the inputs of each column's one.
    codes: Values
    #: The places of the plain inputs.
    plain: Values
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape[0], self.width

    @property
    def size(self) -> int:
        return len(self) * self.width

    @property
    def nbytes(self) -> int:
        return int(self.values.nbytes + self.codes.nbytes)

    def __len__(self) -> int:
        return int(self.values.shape[0])

    def __getitem__(self, index: Any) -> Any:
        """Some rows or, with a second index, some of their inputs as an array."""
        if isinstance(index, tuple):
            return np.asarray(self[index[0]])[:, index[1]]
        return replace(self, values=self.values[index], codes=self.codes[index])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        inputs = np.zeros(self.shape, dtype or self.values.dtype)
        inputs[:, self.plain], ones = self.parts
        np.put_along_axis(inputs, self.codes, ones, axis=1)
        return inputs

    def __mul__(self, scales: Values) -> "CodedRows":
        """With each input multiplied by its own number."""
        plain, ones = self.parts
        values = side_by_side(plain * take(scales, self.plain), ones * take(scales, self.codes))
        return replace(self, values=values)

    @property
    def parts(self) -> tuple[Values, Values]:
        """The values of the plain inputs, and those of the coded columns."""
        return self.values[:, : self.plain.shape[0]], self.values[:, self.plain.shape[0] :]


@times_weights.register
def _times_weights(rows: CodedRows, weights: Values, most_active: Any = None) -> Values:
    plain, ones = rows.parts
    return plain @ take(weights, rows.plain) + weighted_sums(ones, weights, rows.codes)


#: (rows, inputs), float32. `np.asarray` makes an array of either.
Inputs = Array | CodedRows


@dataclass(frozen=True, eq=False)
class Data:
    """Preprocessed training and validation rows. Test rows never get this far.

    The first `len(labels)` rows of `inputs` are labelled. Any others are unlabelled, and feed
    pretraining, self-training and the generative terms alone.
    """

    inputs: Inputs
    labels: Array  # (labelled rows,), int32 class numbers
    validation_inputs: Inputs
    validation_labels: Array
    row_weights: Array | None = None  # (labelled rows,), float32 with mean 1
    #: How many rows each validation row stands for, in calibration and in choosing an epoch.
    validation_weights: Array | None = None
    #: In regression, the numbers whose bins the labels are.
    targets: Array | None = None
    validation_targets: Array | None = None

    @classmethod
    def unlabelled(cls, inputs: Array) -> "Data":
        no_labels = np.zeros(0, np.int32)
        return cls(inputs, no_labels, inputs[:0], no_labels)

    def class_weights(self, classes: int) -> Array:
        """The `row_weights` by class. One that has no rows, or no weight, gets 1."""
        weights = np.ones(classes)
        if self.row_weights is not None:
            weights[self.labels] = self.row_weights
        return weights


def chunks(rows: int, width: int) -> list[slice]:
    """Slices that cover `rows` rows, a few megabytes at a time at `width` numbers a row."""
    step = max(1, _CHUNK_CELLS // width)
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]


def spread_sample(rows: int, most: int) -> Array:
    """At most `most` row numbers, evenly spread, so that sorted data is sampled fairly."""
    return np.linspace(0, rows - 1, min(rows, most)).astype(np.int64)


def in_proportion(weights: Array) -> Array:
    """As many row numbers as there are weights, each about as often as its weight says."""
    levels = (np.arange(len(weights)) + 0.5) / len(weights)
    return np.asarray(np.searchsorted(weights.cumsum(), levels * weights.sum()))


def balanced_weights(labels: Array, dtype: type = np.float32) -> Array:
    """Row weights of mean 1 that give every class the same total."""
    counts = np.bincount(labels)
    return np.asarray(len(labels) / (np.count_nonzero(counts) * counts[labels]), dtype)


def is_imbalanced(labels: Array) -> bool:
    """Whether the largest class is so much the largest that plain error would ignore the rest."""
    counts = np.bincount(labels)
    return bool(counts.max() >= _IMBALANCED_RATIO * counts[counts > 0].min())
