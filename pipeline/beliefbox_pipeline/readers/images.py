"""A user's images, as a person sees them: a folder of PNG and JPEG files, or NumPy's arrays."""

import math
import os
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from beliefbox.core import limits
from beliefbox.core.data import Array, chunks
from beliefbox.core.errors import BeliefboxError, in_file
from beliefbox.inputs.images import LABEL, WHITE_BYTE, ImageFormat, as_pictures
from beliefbox.inputs.reader import as_text
from beliefbox_pipeline.readers.files import visible_files
from beliefbox_pipeline.readers.typed import Typed, array_names, read_array

if TYPE_CHECKING:  # Pillow is imported where it is used, so that a table does not wait for it
    from PIL import Image

#: The column that names a folder's images.
FILE = "file"
_ARRAY_SUFFIXES = (".npy", ".npz")
_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg")
_WHITE_OF_16_BITS = 65535
# EXIF's tag for the orientation, and the values of it that exchange height and width.
_ORIENTATION, _ON_ITS_SIDE = 0x0112, range(5, 9)


@dataclass(frozen=True)
class ImageFiles:
    folder: Path
    #: From the folder.
    files: list[Path]
    white = WHITE_BYTE
    may_have_colour = True

    @classmethod
    def at(cls, path: Path) -> "ImageFiles":
        """Of a folder, or one file. Beside subfolders, a file such as a licence is passed over."""
        if not path.is_dir():
            return cls(path.parent, [Path(path.name)])
        files = visible_files(path)
        if any(file.parent.name for file in files):
            files = [f for f in files if f.parent.name or f.suffix.lower() in _PICTURE_SUFFIXES]
        if not files:
            raise BeliefboxError(f"{path}: holds no images")
        return cls(path, files)

    @property
    def notes(self) -> pd.DataFrame:
        """Each image's file, and its class, which is the name of its subfolder."""
        names = [os.fsencode(file.as_posix()).decode(errors="replace") for file in self.files]
        labels = [name.partition("/")[0] if "/" in name else "" for name in names]
        return pd.DataFrame({FILE: names} | ({LABEL: labels} if any(labels) else {}), dtype="str")

    def sizes(self) -> Array:
        """Each one's height and width."""
        sizes = []
        for file in self.files:
            with _opened(self.folder / file) as image:
                is_turned = image.getexif().get(_ORIENTATION) in _ON_ITS_SIDE
                sizes.append(image.size if is_turned else image.size[::-1])
        return np.array(sizes)

    def pixels(self, shape: tuple[int, ...], rows: slice = slice(None)) -> Array:
        """From 0 to 1, in this shape."""
        from PIL import ImageOps

        files = self.files[rows]
        pixels = np.empty((len(files), *shape), np.float32)
        for place, file in enumerate(files):
            with _opened(self.folder / file) as image:
                image.draft(None, (4 * max(shape[:2]),) * 2)  # JPEG can decode at a small size
                pixels[place] = _fitted(ImageOps.exif_transpose(image), shape)
        return pixels


@dataclass(frozen=True)
class ImageArrays:
    path: Path
    #: From 0 to 1.
    images: Array
    #: What stands for 1 in images like these.
    white: float
    #: Each image's class, if the file has those.
    notes: pd.DataFrame

    @classmethod
    def at(
        cls,
        path: Path,
        usual: ImageFormat | None = None,
        flat_size: tuple[int, int] | None = None,
        labels_file: Path | None = None,
    ) -> "ImageArrays":
        """Of the file's one array, or of Keras's. With a `usual` format, test images go first."""
        names = {name.lower(): name for name in array_names(path)}
        parts = ("test", "train") if usual else ("train",)
        part = next((part for part in parts if f"x_{part}" in names), None)
        if part is None and len(names) != 1:
            raise BeliefboxError(f"{path}: has no array x_{parts[0]}. It has: {', '.join(names)}")
        images = read_array(path, names[f"x_{part}"]) if part else _only_array(path)
        with in_file(path):
            images = _unflattened(images, usual.image_shape[:2] if usual else flat_size)
            scale = usual or ImageFormat.of(images)
            images = scale.scaled(images)
        notes = pd.DataFrame(index=range(len(images)))
        if labels_file or f"y_{part}" in names:
            labels = (
                _only_array(labels_file) if labels_file else read_array(path, names[f"y_{part}"])
            )
            with in_file(labels_file or f"{path}, array y_{part}"):
                notes[LABEL] = _as_labels(labels, len(images))
        return cls(path, images, scale.white, notes)

    @property
    def may_have_colour(self) -> bool:
        return self.images.ndim == 4

    def sizes(self) -> Array:
        return np.array([self.images.shape[1:3]])

    def pixels(self, shape: tuple[int, ...], rows: slice = slice(None)) -> Array:
        images = self.images[rows]
        if images.shape[1:] == shape:
            return images
        if np.isnan(images).any():
            raise BeliefboxError(f"{self.path}: has NaN pixels, so it needs the shape {shape}")
        return np.array([_fitted(image, shape) for image in images], np.float32)


Images = ImageFiles | ImageArrays


def holds_images(path: Path) -> bool:
    """For a model of images, which also takes a table of pixels."""
    return path.is_dir() or path.suffix.lower() in (*_PICTURE_SUFFIXES, *_ARRAY_SUFFIXES)


def later_images(path: Path, usual: ImageFormat) -> Images:
    """Those to be tested or predicted."""
    if path.is_dir() or path.suffix.lower() not in _ARRAY_SUFFIXES:
        return ImageFiles.at(path)
    return ImageArrays.at(path, usual)


def require_labels(path: Path, columns: Collection[str]) -> None:
    if LABEL not in columns:
        raise BeliefboxError(
            f"{path}: has no labels. Give a folder with a subfolder for each class, or an .npz "
            "file with x_test and y_test"
        )


def as_table(images: Images, usual: ImageFormat) -> Typed:
    """With the columns `file` and `label` where those are known, and one for each pixel."""
    notes = images.notes

    def pieces() -> Iterator[pd.DataFrame]:
        for rows in chunks(len(notes), math.prod(usual.image_shape)):
            pixels = usual.table(images.pixels(usual.image_shape, rows))
            table = pd.concat([notes[rows].reset_index(drop=True), pixels], axis=1)
            yield table.set_axis(range(rows.start + 1, rows.stop + 1))

    return [*notes.columns, *usual.names], pieces()


@contextmanager
def _opened(path: Path) -> Iterator["Image.Image"]:
    """With only its header read."""
    from PIL import Image, UnidentifiedImageError

    if not path.is_file():
        raise BeliefboxError(f"{path}: no such file")
    try:
        # Pillow warns of large images, which have a limit here, and of flaws in EXIF data.
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(path, formats=("PNG", "JPEG")) as image,
        ):
            limits.check_limit(path, image.width * image.height, "pixels", limits.MAX_PIXELS)
            yield image
    except (BeliefboxError, PermissionError):
        raise
    except Image.DecompressionBombError:
        raise BeliefboxError(f"{path}: is past the limit of {limits.MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise BeliefboxError(f"{path}: is no PNG or JPEG image. Convert it, or move it") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise BeliefboxError(f"{path}: is cut short or damaged ({error})") from None


def _fitted(image: "Image.Image | Array", shape: tuple[int, ...]) -> Array:
    """From 0 to 1, as an array must be too. What is transparent lies on white."""
    from PIL import Image

    if isinstance(image, np.ndarray):
        image = Image.fromarray(np.round(WHITE_BYTE * image).astype(np.uint8))
    size = (shape[1], shape[0])
    if image.mode.startswith("I"):  # Pillow would clip 16 bits to 8, and not scale them
        levels = np.asarray(image)
        is_clear = levels == image.info.get("transparency")
        grey = Image.fromarray(np.where(is_clear, 1, levels / _WHITE_OF_16_BITS).astype(np.float32))
        resized = np.asarray(grey.resize(size, Image.Resampling.BILINEAR))
        return np.repeat(resized, math.prod(shape[2:])).reshape(shape)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert({(): "L", (3,): "RGB", (4,): "RGBA"}[shape[2:]])
    pixels: Array = np.asarray(image.resize(size, Image.Resampling.BILINEAR)) / WHITE_BYTE
    return pixels


def _unflattened(images: Array, size: tuple[int, ...] | None) -> Array:
    if images.ndim != 2:
        return as_pictures(images)
    if size and images.shape == size:  # one image
        return images[None]
    if size and images.shape[1] in (math.prod(size), 3 * math.prod(size)):
        return as_pictures(images.reshape(len(images), *size, -1))
    remedy = "If each row is an image, give its width and height, as in --size 28x28"
    wanted = f"Its rows are no images of {size[1]}x{size[0]} pixels" if size else remedy
    raise BeliefboxError(f"has shape {images.shape}. {wanted}")


def _only_array(path: Path) -> Array:
    names = array_names(path)
    if len(names) != 1:
        raise BeliefboxError(f"{path}: should hold one array, and has: {', '.join(names)}")
    return read_array(path, names[0])


def _as_labels(labels: Array, images: int) -> "pd.Series[str]":
    """From a vector, a column or one-hot rows."""
    is_one_hot = labels.ndim == 2 and labels.shape[1] > 1 and labels.dtype.kind in "biuf"
    if is_one_hot and ((labels == 1).sum(axis=1) == 1).all() and (labels.sum(axis=1) == 1).all():
        labels = labels.argmax(axis=1)
    if labels.shape not in ((images,), (images, 1)):
        raise BeliefboxError(f"has shape {labels.shape}, and needs a label for each of {images:,}")
    if labels.dtype.kind == "f" and np.nan_to_num(labels % 1).any():
        raise BeliefboxError("holds fractions, which are no classes")
    text = as_text(pd.Series(labels.ravel()))
    return text.str.removesuffix(".0") if labels.dtype.kind == "f" else text
