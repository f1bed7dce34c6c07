"""A DBN as a generative model of images (Hinton, Osindero and Teh, 2006), and its file.

`pixels` is (images, pixels), from 0 to 1. With labels, the top RBM's visible layer is the hidden
layer below it and then one softmax group for the class.
"""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from beliefbox.core.arithmetic import Draws, log_sum_exp
from beliefbox.core.data import Array, Data, Parameters, chunks
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import write_whole
from beliefbox.core.rbm import (
    RBM,
    downward,
    free_energy,
    hidden_means,
    run_chain,
    sample_hidden,
    stack_of,
    upward,
    visible_input,
    visible_means,
)
from beliefbox.core.units import BINARY, Mixed, StackUnits, Units
from beliefbox.inputs.images import ImageFormat
from beliefbox.trained.model import Model
from beliefbox.trained.model_file import (
    GENERATOR,
    IMAGE_SHAPE,
    checked_header,
    pack,
    rbm_shapes,
    save_model,
    unpack,
    unpacked_model,
)
from beliefbox.trained.predictor import ClassName

GIBBS_STEPS, GUIDANCE = 500, 2.0
#: Among the tensors: each class's mean of the top RBM's visible units, and its share of the images.
#: Images without labels are one class.
CLASS_MEANS, CLASS_SHARES = "classes.means", "classes.shares"
_FILLING_STEPS, _REDRAWS = 200, 4
_ROWS, _CHAINS, _STEPS, _RATE = 5000, 200, 400, 0.15


class ImageHeader(ImageFormat):
    classes: list[ClassName]
    #: The estimator's arguments.
    arguments: dict[str, Any] = Field(default_factory=dict)


def top_units(below: int, classes: int) -> Units:
    """The visible units of the top RBM, over a layer of so many units."""
    return Mixed(BINARY, ((below, classes),), below + classes) if classes else BINARY


def class_summary(inputs: Array, codes: Array) -> Parameters:
    """From the top RBM's inputs."""
    counts = np.bincount(codes)
    means = np.array([inputs[codes == code].mean(axis=0) for code in range(len(counts))])
    return {CLASS_MEANS: means, CLASS_SHARES: (counts / len(codes)).astype(np.float32)}


@dataclass(frozen=True)
class ImageModel:
    parameters: Parameters
    header: ImageHeader
    #: The classifier whose file it came from. A stack that learnt its classes late needs a judge.
    classifier: Model | None = None

    @property
    def rbms(self) -> list[RBM]:
        *lower, top = stack_of(self.parameters, StackUnits()).values()
        classes = len(self.header.classes)
        return [*lower, replace(top, visible_units=top_units(len(top.weights) - classes, classes))]

    @property
    def widest(self) -> int:
        return int(max(max(rbm.weights.shape) for rbm in self.rbms))

    def top_given(self, codes: Array, guidance: float) -> RBM:
        """The top RBM with each row's class held still, which shifts that row's hidden biases.

        `guidance` multiplies what sets a class's shift apart from the mean of all classes'.
        """
        top = self.rbms[-1]
        if not self.header.classes:
            return top
        below = len(top.weights) - len(self.header.classes)
        usual = top.weights[below:].mean(axis=0)
        shifts = usual + guidance * (top.weights[below + codes] - usual)
        return RBM(top.weights[:below], top.visible_bias[:below], top.hidden_bias + shifts)

    def code_of(self, label: object) -> int:
        """A class's number, by the class or by its text."""
        classes = self.header.classes
        for code, name in enumerate(classes):
            if label in (name, str(name)):
                return code
        known = f"is not one of {classes}" if classes else "needs a model that was given labels"
        raise BeliefboxError(f"label: {label!r} {known}")

    def sample(
        self,
        count: int,
        label: object,
        random: np.random.Generator,
        steps: int = GIBBS_STEPS,
        guidance: float = GUIDANCE,
    ) -> Array:
        """Pixels, each image by a chain of its own. With no `label`, the classes are drawn too."""
        if label is None:
            shares = self.parameters[CLASS_SHARES].astype(np.float64)
            codes = random.choice(len(shares), count, p=shares / shares.sum())
        else:
            codes = np.full(count, self.code_of(label))
        return self.draw(codes, random, steps, guidance)

    def draw(
        self,
        codes: Array,
        random: np.random.Generator,
        steps: int = GIBBS_STEPS,
        guidance: float = GUIDANCE,
    ) -> Array:
        """An image of each of these classes. One that the classifier mistakes is drawn again."""
        pixels = self._chain_ends(codes, random, steps, guidance)
        doubtful = np.arange(len(codes))
        for _ in range(_REDRAWS):
            if self.classifier is None or not len(doubtful):
                break
            probabilities = self.classifier.predict_proba(pixels[doubtful], check_inputs=False)
            doubtful = doubtful[probabilities.argmax(axis=1) != codes[doubtful]]
            pixels[doubtful] = self._chain_ends(codes[doubtful], random, steps, guidance)
        return pixels

    def _chain_ends(
        self, codes: Array, random: np.random.Generator, steps: int, guidance: float
    ) -> Array:
        draws = Draws(random)
        pixels = np.empty((len(codes), math.prod(self.header.image_shape)), np.float32)
        for chunk in chunks(len(codes), self.widest):
            top = self.top_given(codes[chunk], guidance)
            # From noise, a chain can stick far from the data.
            start = self.parameters[CLASS_MEANS][codes[chunk], : len(top.weights)]
            hidden = run_chain(top, sample_hidden(top, start, draws), steps, draws)
            pixels[chunk] = downward([*self.rbms[:-1], top], hidden)
        return pixels

    def impute(self, pixels: Array, random: np.random.Generator) -> Array:
        """Each NaN becomes the pixel's mean under the first RBM, given the known pixels."""
        rbm, draws, filled = self.rbms[0], Draws(random), pixels.copy()
        incomplete = np.flatnonzero(np.isnan(pixels).any(axis=1))
        labels = len(rbm.weights) - pixels.shape[1]  # an RBM that is also the top one has them
        for chunk in chunks(len(incomplete), self.widest):
            rows = incomplete[chunk]
            known = np.pad(pixels[rows], [(0, 0), (0, labels)], constant_values=np.nan)
            is_missing, total = np.isnan(known), np.zeros_like(known)
            means = visible_means(rbm, hidden_means(rbm, np.nan_to_num(known)))
            hidden = sample_hidden(rbm, np.where(is_missing, means, known), draws)
            for step in range(-_FILLING_STEPS, _FILLING_STEPS):  # the first half forgets the start
                pull = visible_input(rbm, hidden)
                visible = np.where(is_missing, rbm.visible_units.sample(pull, draws), known)
                hidden = sample_hidden(rbm, visible, draws)
                if step >= 0:
                    total += rbm.visible_units.mean(pull)
            filled[rows] = np.where(is_missing, total / _FILLING_STEPS, known)[:, : pixels.shape[1]]
        return filled

    def save(self, path: Path) -> None:
        if self.classifier:  # its file holds this generator too
            save_model(self.classifier, path)
        else:
            write_whole(path, pack(self.parameters, self.header.as_json()))

    @classmethod
    def load(cls, path: Path) -> "ImageModel":
        return cls.unpacked(*unpack(path), path)

    @classmethod
    def unpacked(cls, parameters: Parameters, fields: dict[str, Any], path: Path) -> "ImageModel":
        """From what `unpack` gave for a generator's file, or for a classifier's that holds one."""
        model = None
        if IMAGE_SHAPE not in fields and (held := _held_generator(parameters)):
            model = unpacked_model(parameters, fields, path)
            images = dict(model.preprocessing.images or {})
            parameters, fields = held, images | {"classes": model.classes}
        header = checked_header(ImageHeader, fields, f"{path}: not a generator of images")
        shapes = {name: values.shape for name, values in parameters.items()}
        if shapes != _expected_shapes(parameters, header):
            raise BeliefboxError(f"{path}: its tensors do not fit its images or one another")
        return cls(parameters, header, model)


def can_draw(parameters: Parameters, fields: dict[str, Any]) -> bool:
    """From what `unpack` gave."""
    return IMAGE_SHAPE in fields or bool(_held_generator(parameters))


def _held_generator(parameters: Parameters) -> Parameters:
    return {k.removeprefix(GENERATOR): v for k, v in parameters.items() if k.startswith(GENERATOR)}


def _expected_shapes(parameters: Parameters, header: ImageHeader) -> dict[str, tuple[int, ...]]:
    depth = sum(name.endswith(".hidden_bias") for name in parameters)
    visible, groups = math.prod(header.image_shape), max(len(header.classes), 1)
    shapes: dict[str, tuple[int, ...]] = {CLASS_SHARES: (groups,)}
    for layer in range(max(depth, 1)):
        hidden = np.size(parameters.get(f"rbm.{layer}.hidden_bias", ()))
        if layer == depth - 1:
            visible += len(header.classes)
            shapes[CLASS_MEANS] = (groups, visible)
        shapes |= rbm_shapes(layer, visible, hidden)
        visible = hidden
    return shapes


def with_classes(stack: Model, data: Data) -> Parameters:
    """Teach the classes to a stack that was pretrained without labels, so that it can draw each.

    Returns the tensors of an `ImageModel`. The top RBM gains a unit for each class, and no more.
    """
    random, classes = np.random.default_rng(stack.seed), len(stack.classes)
    members = [np.flatnonzero(data.labels == code) for code in range(classes)]
    # Every class has as many rows. One without any takes those of all.
    members = [rows if len(rows) else np.arange(len(data.labels)) for rows in members]
    rows = np.array([random.choice(of_class, _ROWS // classes + 1) for of_class in members])
    codes = np.arange(classes).repeat(rows.shape[1])
    pixels, first = np.asarray(data.inputs[rows.ravel()]), stack.preprocessing.columns[0]
    if first.kind == "number" and first.factor < 0:  # its inputs are ink, and an image is light
        stack, pixels = replace(stack, parameters=_of_the_negative(stack.parameters)), 1 - pixels
    rbms = stack.rbms
    inputs = upward(rbms[:-1], pixels)[-1]
    top, shares = rbms[-1], np.bincount(data.labels, minlength=classes) / len(data.labels)
    weights = _class_weights(top, inputs.reshape(classes, rows.shape[1], -1), random)

    # A class's bias takes away its own log Z, which the rows estimate, and gives it its share.
    log_shares = np.log(shares.clip(1e-9))
    usual = log_shares[codes] - np.log(rows.shape[1]) + free_energy(top, inputs)
    gains = [usual - free_energy(_shifted(top, shifts), inputs) for shifts in weights]
    biases = log_shares - log_sum_exp(np.array(gains))[:, 0]

    name = f"rbm.{len(rbms) - 1}"
    tensors = stack.parameters | class_summary(np.hstack([inputs, np.eye(classes)[codes]]), codes)
    tensors[CLASS_SHARES] = shares
    tensors[f"{name}.weights"] = np.vstack([top.weights, weights])
    tensors[f"{name}.visible_bias"] = np.append(top.visible_bias, biases)
    return {key: values.astype(np.float32) for key, values in tensors.items()}


def _class_weights(top: RBM, inputs: Array, random: np.random.Generator) -> Array:
    """Each class's shift of the hidden biases, by persistent contrastive divergence.

    `inputs` is (classes, rows, visible units).
    """
    classes, draws = len(inputs), Draws(random)
    codes = np.repeat(np.arange(classes), max(_CHAINS // classes, 2))
    weights = np.zeros((classes, len(top.hidden_bias)), np.float32)

    def some_rows() -> Array:
        return np.asarray(inputs[codes, random.integers(inputs.shape[1], size=len(codes))])

    hidden = hidden_means(top, some_rows())
    for step in range(_STEPS):
        given = _shifted(top, weights[codes])
        hidden = run_chain(given, hidden, 1, draws)
        gradient = hidden_means(given, draws.bernoulli(some_rows())) - hidden
        by_class = gradient.reshape(classes, -1, weights.shape[1]).mean(axis=1)
        weights += _RATE * (1 - step / _STEPS) * by_class
    return weights


def _of_the_negative(stack: Parameters) -> Parameters:
    """The same model, of 1 − v."""
    weights = stack["rbm.0.weights"]
    return stack | {
        "rbm.0.weights": -weights,
        "rbm.0.visible_bias": -stack["rbm.0.visible_bias"],
        "rbm.0.hidden_bias": stack["rbm.0.hidden_bias"] + weights.sum(axis=0),
    }


def _shifted(top: RBM, shifts: Array) -> RBM:
    return replace(top, hidden_bias=top.hidden_bias + shifts)
