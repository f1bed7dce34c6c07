"""A PNG sheet of the images that a generator draws."""

import math
from pathlib import Path

import numpy as np
from PIL import Image

from beliefbox.core.errors import BeliefboxError, in_file
from beliefbox.core.limits import check_limit
from beliefbox.inputs.images import is_picture, sheet_of
from beliefbox.trained.image_model import ImageModel
from beliefbox_pipeline.commands.output import check_output, open_output
from beliefbox_pipeline.terminal import say

_MOST_IMAGES = 10_000


def draw_sheet(
    model: ImageModel,
    path: Path,
    count: int,
    given: dict[str, str],
    output: Path,
    random: np.random.Generator,
) -> None:
    shape = model.header.image_shape
    check_limit("--rows", count, "images on a sheet", _MOST_IMAGES)
    check_output(output, path)
    if output.suffix.lower() != ".png":
        raise BeliefboxError(f"{path}: draws images, so give an --output that ends in .png")
    if set(given) - {"label"}:
        raise BeliefboxError(f"{path}: draws images, so --given takes only label=CLASS")
    if not is_picture(shape):
        raise BeliefboxError(
            f"{path}: its images have shape {shape}, which is no picture. Fit the generator on an "
            "array of (images, height, width), with a last axis of 3 for colour"
        )
    with in_file(path):
        images = model.sample(count, given.get("label"), random).reshape(count, *shape)
    with open_output(output) as stream:
        Image.fromarray(sheet_of(images, math.ceil(math.sqrt(count)))).save(stream, "PNG")
    say(f"Wrote {count:,} images to {output}")
