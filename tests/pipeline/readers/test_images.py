"""Images as people really save them come out as a person sees them, or are refused by name."""

import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from beliefbox import BeliefboxError
from beliefbox_pipeline.datasets.own_images import read_image_dataset
from beliefbox_pipeline.readers.images import ImageFiles
from beliefbox_pipeline.workspace.data_settings import DataSettings
from studies import cli

#: It is wider than it is high, and has no symmetry.
SEEN = np.kron([[0, 255, 85], [170, 255, 255]], np.ones((8, 8))).astype(np.uint8)
IMAGES = np.random.default_rng(0).integers(256, size=(40, 4, 6), dtype=np.uint8)
LABELS = np.arange(40) % 2 * 10 + 2


def turned(orientation):
    """As a camera stores it, with the tag that turns it back."""
    stored = {3: np.rot90(SEEN, 2), 6: np.rot90(SEEN), 8: np.rot90(SEEN, -1), 2: SEEN[:, ::-1]}
    exif = Image.Exif()
    exif[0x0112] = orientation
    return Image.fromarray(stored[orientation]), {"exif": exif, "quality": 100}


def with_palette(**options):
    image = Image.fromarray(SEEN // 85).convert("P")
    last = 0 if options else 255  # what is transparent is black underneath
    image.putpalette([value for value in (0, 85, 170, last) for _ in "RGB"])
    return image, options


def as_alpha(mode):
    black = np.zeros((*SEEN.shape, len(mode) - 1), np.uint8)
    return Image.fromarray(np.dstack([black, 255 - SEEN])), {}


SAVED = {
    **{f"turned-{n}.{kind}": turned(n) for n in (2, 3, 6, 8) for kind in ("jpg", "png")},
    "palette.png": with_palette(),
    "clear-palette.png": with_palette(transparency=3),
    "grey-alpha.png": as_alpha("LA"),
    "colour-alpha.png": as_alpha("RGBA"),
    "16-bits.png": (Image.fromarray(SEEN.astype(np.uint16) * 257), {}),
    "CMYK.JPEG": (Image.fromarray(SEEN).convert("CMYK"), {"quality": 100}),
    "progressive.jpg": (Image.fromarray(SEEN).convert("RGB"), {"progressive": True}),
}


@pytest.mark.parametrize("name", SAVED)
def test_an_image_is_read_as_it_is_seen(tmp_path, name):
    image, options = SAVED[name]
    image.save(tmp_path / name, **options)
    files = ImageFiles.at(tmp_path)
    assert files.sizes().tolist() == [list(SEEN.shape)]
    assert files.pixels(SEEN.shape)[0] == pytest.approx(SEEN / 255, abs=0.02)
    assert files.pixels((*SEEN.shape, 3))[0, ..., 1] == pytest.approx(SEEN / 255, abs=0.02)


def folder_of(path, images=IMAGES, labels=LABELS):
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        (path / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path / str(label) / f"{number:02}.png")
    return path


def read(root, file, **more):
    return read_image_dataset(root, DataSettings(source="images", file=file, **more))


@pytest.mark.parametrize(
    ("images", "labels"),
    [
        (IMAGES, LABELS),
        (IMAGES / 255, LABELS.astype(float)),
        (IMAGES[..., None].astype(">f4") / 255, LABELS[:, None]),
        (IMAGES[:, None], LABELS.astype(str)),
        (np.asfortranarray(IMAGES.reshape(40, -1)), LABELS),
        (np.stack([IMAGES] * 3, axis=1), np.eye(13)[LABELS]),
    ],
)
def test_arrays_in_any_usual_form_give_the_rows_of_a_folder(tmp_path, images, labels):
    folder_of(tmp_path / "folder")
    for name in (".DS_Store", "2/._00.png", "2/Thumbs.db", "__MACOSX/2/x", "LICENSE.txt"):
        (tmp_path / "folder" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "folder" / name).write_text("no image")
    np.save(tmp_path / "x.npy", images)
    np.save(tmp_path / "y.npy", labels)
    np.savez(tmp_path / "all.npz", x_train=images, y_train=labels, x_test=images, y_test=labels)
    expected = read(tmp_path, "folder").rows
    order = expected.ids["id"].str[-6:].argsort()
    both = read(tmp_path, "all.npz", test_file="all.npz", size="6x4")
    pair = read(tmp_path, "x.npy", labels_file="y.npy", size="6x4")
    for rows in (both.rows, both.test, pair.rows):
        assert np.array_equal(rows.table, expected.table.iloc[order])
        assert np.array_equal(rows.table, IMAGES.reshape(40, -1))
        assert list(rows.labels) == list(map(str, LABELS))
        assert list(rows.labels.categories) == ["2", "12"]


def test_mixed_sizes_are_resized_and_one_colour_image_makes_all_colour(tmp_path):
    sizes = [(40, 80), (50, 100), (300, 600)]
    folder_of(tmp_path / "folder", [np.full(size, 51, np.uint8) for size in sizes], "aab")
    rows = read(tmp_path, "folder").rows
    assert rows.reading.images.image_shape == (23, 45) and (rows.table == 51).all(axis=None)
    Image.new("RGB", (9, 9), (255, 0, 51)).save(tmp_path / "folder/b/red.png")
    rows = read(tmp_path, "folder", size="3x2").rows
    assert rows.reading.images.image_shape == (2, 3, 3)
    assert rows.table.iloc[-1].tolist() == [255, 0, 51] * 6


def test_dim_images_of_16_bits_keep_their_levels_and_an_empty_class_is_named(tmp_path):
    folder_of(tmp_path / "folder", IMAGES.astype(np.uint16))
    (tmp_path / "folder/none").mkdir()
    dataset = read(tmp_path, "folder")
    assert len(np.unique(dataset.rows.table)) == len(np.unique(IMAGES))
    assert "none: holds no images" in dataset.notices[0]


def claiming(width, height):
    """A PNG whose header claims this size, and which has no pixels to decode."""

    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", b"")


def saved(kind):
    stream = io.BytesIO()
    Image.fromarray(np.tile(IMAGES.reshape(40, -1), (2, 3))).save(stream, kind)
    return stream.getvalue()


@pytest.fixture
def workspace(tmp_path):
    cli(tmp_path, "init", ".")
    folder_of(tmp_path / "folder")
    np.save(tmp_path / "x.npy", IMAGES)
    np.save(tmp_path / "y.npy", LABELS)
    return tmp_path


def test_add_unpacks_each_array_once(workspace, monkeypatch):
    parts = {"x_train": IMAGES, "y_train": LABELS, "x_test": IMAGES[::-1] // 2, "y_test": LABELS}
    np.savez(workspace / "all.npz", **parts)
    read, unpack = [], np.lib.npyio.NpzFile.__getitem__

    def counted(archive, name):
        read.append(name)
        return unpack(archive, name)

    monkeypatch.setattr(np.lib.npyio.NpzFile, "__getitem__", counted)
    cli(workspace, "add", "all.npz")
    assert read == list(parts)


def refusal(workspace, words):
    before = (workspace / "params.yaml").read_bytes()
    message = " ".join(cli(workspace, "add", *words.split(), fails=True).split())
    assert (workspace / "params.yaml").read_bytes() == before
    return message


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is no PNG or JPEG image"),
        (b"<html>Not found</html>", "is no PNG or JPEG image"),
        (saved("PNG")[:-400], "is cut short"),
        (saved("JPEG")[:-400], "is cut short"),
        (claiming(12_000, 12_000), "past the limit of 120,000,000"),
        (claiming(60_000, 60_000), "past the limit of 120,000,000"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_refused_by_name(workspace, content, cause):
    (workspace / "folder/12/bad.png").write_bytes(content)
    message = refusal(workspace, "folder")
    assert "folder/12/bad.png" in message and cause in message


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("folder/2", "has no subfolders"),
        ("parts", "'test' is a part of the data, and no class"),
        ("folder --size 300", "past the limit of 65,536"),
        ("folder --size wide", "as in 32 or 32x24"),
        ("folder --label kind", "take only --labels"),
        ("folder --test x.npy", "x.npy: has no labels"),
        (".", "holds the workspace"),
        ("x.npy", "Name their .npy file with --labels"),
        ("x.npy --labels x.npy", "needs a label for each of 40"),
        ("flat.npy --labels y.npy", "as in --size 28x28"),
        ("centred.npy --labels y.npy", "Scale images from 0 to 1"),
        ("x.npy --labels objects.npy", "objects.npy: not an .npy file of numbers or text"),
        ("short.npy --labels y.npy", "short.npy: not an .npy file"),
    ],
)
def test_add_names_what_is_wrong(workspace, words, cause):
    folder_of(workspace / "parts/train")
    folder_of(workspace / "parts/test")
    np.save(workspace / "flat.npy", IMAGES.reshape(40, -1))
    np.save(workspace / "centred.npy", IMAGES - 128.0)
    np.save(workspace / "objects.npy", LABELS.astype(object))
    (workspace / "short.npy").write_bytes((workspace / "x.npy").read_bytes()[:-9])
    assert cause in refusal(workspace, words)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.sampled_from(["PNG", "JPEG"]), st.integers(0, 700), st.integers(0, 255))
def test_a_changed_byte_gives_pixels_or_our_message(tmp_path_factory, kind, place, value):
    content, path = bytearray(saved(kind)), tmp_path_factory.getbasetemp() / "changed"
    content[place] = value
    path.write_bytes(content)
    try:
        pixels = ImageFiles.at(path).pixels((4, 4))
    except BeliefboxError as error:
        assert str(path) in str(error)
    else:
        assert 0 <= pixels.min() <= pixels.max() <= 1
