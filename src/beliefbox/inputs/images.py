"""Arrays of images, and the table of pixels that a network reads in their place."""

import math
from typing import Any

import numpy as np
import pandas as pd
from pydantic import PositiveFloat, PositiveInt

from beliefbox.core import limits
from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.settings import Pickled

WHITE_BYTE = 255.0
#: The name that the images' class has among the columns of their pixels.
LABEL = "label"
_CHANNELS = (1, 3, 4)
# Resampling overshoots white, but not by this factor.
_OVERSHOOT = 2
_GAP, _GAP_GREY = 1, 0.25


class ImageFormat(Pickled):
    """The shape and the scale of the training images."""

    image_shape: tuple[PositiveInt, ...]
    #: The value of a pixel that is fully on, in images that do not run from 0 to 1.
    white: PositiveFloat = WHITE_BYTE

    @classmethod
    def of(cls, images: Array) -> "ImageFormat":
        greatest = _greatest(images)
        is_bytes = images.dtype == np.uint8 or greatest < _OVERSHOOT
        return cls(image_shape=images.shape[1:], white=WHITE_BYTE if is_bytes else greatest)

    @property
    def names(self) -> list[str]:
        return ["_".join(map(str, ("pixel", *place))) for place in np.ndindex(self.image_shape)]

    def white_of(self, images: Array) -> float:
        """Images that stay under 2 run from 0 to 1, and others as those of training did."""
        greatest = _greatest(images)
        if greatest > _OVERSHOOT * self.white:
            raise BeliefboxError(
                f"the images have values up to {greatest:g}, and those of training ran to "
                f"{self.white:g}. Scale them from 0 to 1"
            )
        if greatest < _OVERSHOOT:
            return 1.0
        return min(self.white, WHITE_BYTE) if images.dtype == np.uint8 else self.white

    def scaled(self, images: Array) -> Array:
        """From 0 to 1."""
        white = np.float32(self.white_of(images))
        return np.asarray(np.minimum(images.astype(np.float32) / white, 1))

    def table(self, X: Any) -> pd.DataFrame:
        """A row for each image, from 0 to `white`. The images may be flat."""
        limits.check_limit("an image", math.prod(self.image_shape), "values", limits.MAX_COLUMNS)
        names = self.names
        images = as_pictures(X) if is_array_of_images(X) else np.asarray(X)
        if images.shape[1:] not in (self.image_shape, (len(names),)):
            raise BeliefboxError(
                f"the images have shape {images.shape}, and the model takes (images, "
                f"{', '.join(map(str, self.image_shape))}), also for one image"
            )
        values = images.reshape(len(images), len(names))
        if (white := self.white_of(values)) != self.white:
            # Rounded, so that bytes which were divided by 255 give the same table.
            values = np.minimum(values / np.float64(white), 1) * self.white
            values = values.round(3).astype(np.float32)
        return pd.DataFrame(values, columns=names)


def is_array_of_images(X: Any) -> bool:
    if isinstance(X, list | tuple):
        return len(X) > 0 and np.ndim(X[0]) > 1
    return len(getattr(X, "shape", ())) > 2


def flattened(X: Any) -> Any:
    """With an image a row, if X holds images. Otherwise X."""
    return np.reshape(X, (len(X), -1)) if is_array_of_images(X) else X


def is_picture(shape: tuple[int, ...]) -> bool:
    """Whether one image of this shape has a height, a width and at most an axis of colours."""
    return len(shape) == 2 or (len(shape) == 3 and shape[2] in _CHANNELS)


def as_pictures(X: Any) -> Array:
    """As (images, height, width), with a last axis if they have colours. PyTorch has that first."""
    if isinstance(X, list | tuple) and len(set(map(np.shape, X))) > 1:
        raise BeliefboxError("the images have several shapes. Resize them to one")
    images = np.asarray(X)
    if images.ndim == 4 and images.shape[3] not in _CHANNELS and images.shape[1] in _CHANNELS:
        images = np.moveaxis(images, 1, 3)
    if not (is_picture(images.shape[1:]) and images.size):
        raise BeliefboxError(
            f"an array of shape {images.shape} holds no images. They need (images, height, width), "
            "with a last axis of 3 for colour"
        )
    return images[..., 0] if images.shape[3:] == (1,) else images


def sheet_of(images: Array, across: int) -> Array:
    """Images from 0 to 1 as one picture of bytes, with so many in a row."""
    images = np.nan_to_num(images.reshape(*images.shape[:3], -1)).clip(0, 1)
    padding = [(0, -len(images) % across), (_GAP, _GAP), (_GAP, _GAP), (0, 0)]
    cells = np.pad(images, padding, constant_values=_GAP_GREY)
    _, height, width, channels = cells.shape
    rows = cells.reshape(-1, across, height, width, channels).swapaxes(1, 2)
    sheet = np.round(WHITE_BYTE * rows.reshape(-1, across * width, channels)).astype(np.uint8)
    return np.asarray(sheet[..., 0] if channels == 1 else sheet)


def _greatest(images: Array) -> float:
    if images.dtype.kind not in "biuf":
        raise BeliefboxError(f"the images hold {images.dtype}, and need numbers")
    greatest = float(np.fmax.reduce(images, axis=None, initial=0))
    if np.fmin.reduce(images, axis=None, initial=0) < 0 or math.isinf(greatest):
        # scikit-learn's checks look for the first words.
        raise BeliefboxError(
            "Negative values in data, and infinite ones, are no pixels. Scale images from 0 to 1"
        )
    return greatest
