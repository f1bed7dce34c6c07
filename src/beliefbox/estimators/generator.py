"""DBNGenerator."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from beliefbox.core import limits
from beliefbox.core.data import Array, Data, Parameters, chunks
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.rbm import hidden_means, stack_of
from beliefbox.core.runtime import one_thread
from beliefbox.core.settings import PretrainSettings
from beliefbox.core.units import StackUnits
from beliefbox.estimators.arguments import own_arguments, pretraining_for_images, with_parameters
from beliefbox.estimators.base import plain_value
from beliefbox.estimators.runner import History, epoch_bar, in_threads, run_phases
from beliefbox.inputs.images import ImageFormat, flattened, is_array_of_images
from beliefbox.methods import PRETRAINED
from beliefbox.trained.generation import FittedRBM
from beliefbox.trained.image_model import (
    GIBBS_STEPS,
    GUIDANCE,
    ImageHeader,
    ImageModel,
    class_summary,
    top_units,
)
from beliefbox.trained.likelihood import ImageLikelihood, image_log_likelihood
from beliefbox.trained.model import Seed, random_generator
from beliefbox.training.phases import Setup, phases_of
from beliefbox.training.recipes import IMAGE_LAYERS, image_pretraining
from beliefbox.training.starts import upside_down

_PIECE = 200
_USUAL = image_pretraining(rows=1)


@with_parameters(dict(_USUAL) | {f"pretrain_{name}": value for name, value in _USUAL})
@dataclass(repr=False, eq=False)
class DBNGenerator(BaseEstimator):  # type: ignore[misc]
    """A deep belief network that draws images, completes them and gives their likelihood.

    X is (images, height, width), with or without colour channels, or flat. Its values run from 0
    to 1, or are bytes, or run from 0 to the greatest value in training.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    rbms_ : list
        Each RBM, lowest first. With labels, the last visible units of the top one are the classes.
    classes_ : array
        The labels, if there were any.
    history_ : dict
        Each layer's metrics by epoch, under "rbm.0" and so on.
    """

    hidden_layer_sizes: Sequence[int] = IMAGE_LAYERS
    _: KW_ONLY
    pretrain_epochs: int | None = None
    pretrain_learning_rate: float | None = None
    batch_size: int | None = None
    gibbs_steps: int | None = None
    xla: bool | None = None
    n_jobs: int | None = None
    random_state: Any = None
    verbose: bool = False

    def fit(self, X: Any, y: Any = None) -> Self:
        """With labels `y`, the top RBM models them too, and `sample` can draw a given class."""
        self.__dict__.pop("model_", None)
        options = own_arguments(self.get_params())
        values, shape = _flat(X)
        if shape and values.dtype.kind == "f" and np.isnan(values).any():
            raise BeliefboxError("X: the training images have NaN pixels. Leave those images out")
        if y is None:
            values, classes = validate_data(self, values), []
            codes = np.zeros(len(values), np.int64)
        else:
            values, labels = validate_data(self, values, y)
            check_classification_targets(labels)
            names, codes = np.unique(labels, return_inverse=True)
            classes = names.tolist()
        limits.check_limit("X", values.shape[1], "pixels an image", limits.MAX_COLUMNS)
        limits.check_limit("y", len(classes), "classes", limits.MAX_CLASSES)
        header = ImageHeader(
            image_shape=shape or values.shape[1:],
            white=ImageFormat.of(values).white,
            classes=classes,
            arguments={name: plain_value(value) for name, value in self.get_params().items()},
        )
        pixels = header.scaled(values)
        settings = pretraining_for_images(self.get_params(), len(pixels))
        layers, seed = options.hidden_layer_sizes or IMAGE_LAYERS, options.random_state or 0
        parameters, self.history_ = self._train(pixels, codes, len(classes), layers, settings, seed)
        self.model_ = ImageModel(parameters, header)
        return self

    def sample(
        self,
        n_samples: int = 1,
        label: Any = None,
        random_state: Seed = None,
        gibbs_steps: int = GIBBS_STEPS,
        guidance: float = GUIDANCE,
    ) -> Array:
        """Images from 0 to 1, in the shape that `fit` was given, of any class or of `label`.

        With a `guidance` of 1 they are the model's own. More makes each plainer of its class.
        """
        check_is_fitted(self)
        if n_samples < 1 or gibbs_steps < 1:
            raise BeliefboxError("n_samples and gibbs_steps must be at least 1")

        def draw(rows: Array, random: np.random.Generator) -> Array:
            return self.model_.sample(len(rows), label, random, gibbs_steps, guidance)

        pixels = self._in_pieces(draw, np.arange(n_samples), random_state)
        return pixels.reshape(n_samples, *self.model_.header.image_shape)

    def impute(self, X: Any, random_state: Seed = None) -> Array:
        """X, in its own shape and scale, with each NaN replaced by the pixel's expected value."""
        values = self._checked(X, ensure_all_finite="allow-nan")
        header = self.model_.header
        filled = self._in_pieces(self.model_.impute, header.scaled(values), random_state)
        filled *= header.white_of(values)
        return np.where(np.isnan(values), filled, values).reshape(np.shape(X))

    def log_likelihood(
        self,
        X: Any,
        random_state: Seed = None,
        chains: int = 100,
        steps: int = 10_000,
        passes: int = 10,
    ) -> ImageLikelihood:
        """The mean over X in nats an image, with its interval. For a stack it is a lower bound.

        `chains` and `steps` are those of annealed importance sampling. Too few steps flatter it.
        More upward `passes` of each image tighten a stack's bound.
        """
        values, random = self._checked(X), random_generator(random_state)
        if chains < 2 or steps < 1 or passes < 1:
            raise BeliefboxError("chains must be at least 2, and steps and passes at least 1")
        pixels = self.model_.header.scaled(values)
        return image_log_likelihood(self.model_, pixels, random, chains, steps, passes)

    @property
    def rbms_(self) -> list[FittedRBM]:
        check_is_fitted(self)
        return [FittedRBM(rbm) for rbm in self.model_.rbms]

    @property
    def classes_(self) -> Array:
        check_is_fitted(self)
        return np.array(self.model_.header.classes)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, which `beliefbox sample` reads too."""
        check_is_fitted(self)
        self.model_.save(Path(path))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """From a generator's file, or from that of a classifier of images."""
        model = ImageModel.load(Path(path))
        generator = cls().set_params(**model.header.arguments)
        generator.model_, generator.history_ = model, {}
        generator.n_features_in_ = math.prod(model.header.image_shape)
        return generator  # type: ignore[no-any-return]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags

    def _in_pieces(
        self, work: Callable[[Array, np.random.Generator], Array], rows: Array, seed: Seed
    ) -> Array:
        """Each piece has random numbers of its own, so the threads change no result."""
        pieces = np.array_split(rows, math.ceil(len(rows) / _PIECE))
        random = random_generator(seed)
        tasks = list(zip(pieces, [random, *random.spawn(len(pieces) - 1)], strict=True))
        with one_thread():
            return np.concatenate(in_threads(lambda task: work(*task), tasks, self.n_jobs))

    def _checked(self, X: Any, **options: Any) -> Array:
        check_is_fitted(self)
        values, shape = _flat(X)
        fitted = self.model_.header.image_shape
        if shape and len(fitted) > 1 and shape != fitted:
            raise BeliefboxError(f"X has images of shape {shape}, and the model's have {fitted}")
        return np.asarray(validate_data(self, values, reset=False, **options))

    def _train(
        self,
        inputs: Array,
        codes: Array,
        classes: int,
        layers: Sequence[int],
        settings: PretrainSettings,
        seed: int,
    ) -> tuple[Parameters, History]:
        """Each RBM is a stack of its own, since the top one sees more than the layer below it."""
        parameters, history, rbm = Parameters(), History(), None
        for layer, size in enumerate(layers):
            is_top, units = layer == len(layers) - 1, StackUnits()
            if is_top and classes:
                units = StackUnits(top_units(inputs.shape[1], classes))
                inputs = np.hstack([inputs, np.eye(classes, dtype=np.float32)[codes]])
            setup = Setup((size,), 0, units, seed + layer * 2**32, xla=self.xla)
            start = upside_down(rbm, (inputs.shape[1], size), np.random.default_rng(setup.seed))
            # Long steps would lose what that start holds.
            rate = settings.learning_rate / 2 if start else settings.learning_rate
            phases = phases_of(
                setup, PRETRAINED, settings.model_copy(update={"learning_rate": rate})
            )
            with epoch_bar(phases, self.verbose) as bar:
                trained, rows = run_phases(phases, Data.unlabelled(inputs), start, bar)
            name = f"rbm.{layer}"
            parameters |= {key.replace("rbm.0", name): value for key, value in trained.items()}
            history[name] = rows["rbm.0"]
            if not is_top:
                rbm, parts = stack_of(trained, units)[0], chunks(len(inputs), size)
                with one_thread():
                    inputs = np.concatenate([hidden_means(rbm, inputs[part]) for part in parts])
        return parameters | class_summary(inputs, codes), history


def _flat(X: Any) -> tuple[Any, tuple[int, ...] | None]:
    """X with an image a row, and the images' shape if it had one."""
    return flattened(X), np.shape(X)[1:] if is_array_of_images(X) else None
