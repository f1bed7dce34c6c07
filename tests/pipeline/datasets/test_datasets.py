import gzip
import json
import os
import struct
from pathlib import Path

import ncompress
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from beliefbox.core import limits
from beliefbox.core.errors import BeliefboxError
from beliefbox_pipeline.datasets.own_table import read_table_dataset
from beliefbox_pipeline.datasets.public import read_idx, read_kdd, read_public
from beliefbox_pipeline.readers.files import read_compress
from beliefbox_pipeline.workspace.data_settings import DataSettings
from beliefbox_pipeline.workspace.params_file import built_in
from studies import cli


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("files") / "file.gz"


def idx(shape, body):
    return struct.pack(f">4B{len(shape)}I", 0, 0, 8, len(shape), *shape) + body


@given(arrays(np.uint8, array_shapes(max_dims=3)))
def test_idx_arrays_come_back(path, values):
    path.write_bytes(gzip.compress(idx(values.shape, values.tobytes())))
    np.testing.assert_array_equal(read_idx(path, values.ndim), values)


@given(st.tuples(*[st.integers(0, 4) | st.integers(0, 2**32 - 1)] * 3), st.binary(max_size=30))
def test_an_idx_header_that_lies_is_refused(path, shape, body):
    path.write_bytes(gzip.compress(idx(shape, body)))
    if 0 < shape[0] * shape[1] * shape[2] == len(body):
        assert read_idx(path, 3).tobytes() == body
    else:
        with pytest.raises(BeliefboxError, match=r"file\.gz"):
            read_idx(path, 3)


@given(st.data())
def test_an_idx_file_cut_anywhere_is_refused(path, data):
    whole = gzip.compress(idx((40,), bytes(range(40))))
    path.write_bytes(whole[: data.draw(st.integers(0, len(whole) - 1))])
    with pytest.raises(BeliefboxError, match=r"file\.gz"):
        read_idx(path, 1)


@pytest.mark.parametrize(
    ("pack", "read"), [(gzip.compress, read_kdd), (ncompress.compress, read_compress)]
)
def test_a_file_that_unpacks_past_the_limit_is_refused(path, monkeypatch, pack, read):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 100_000)
    path.write_bytes(pack((b"0," * 41 + b"normal.\n") * 10_000))
    with pytest.raises(BeliefboxError, match="unpacked bytes is past the limit of 100,000"):
        read(path)


def test_kdd_attacks_map_to_the_cups_classes(path):
    attacks = ["smurf", "normal", "httptunnel", "snmpguess", "mscan"]
    lines = (f"0,tcp,http,SF,{'1,' * 37}{attack}.\n" for attack in attacks)
    path.write_bytes(gzip.compress("".join(lines).encode()))
    labels = read_kdd(path)[0].labels
    assert list(labels) == ["dos", "normal", "u2r", "r2l", "probe"]
    assert list(labels.categories) == ["normal", "probe", "dos", "u2r", "r2l"]


@pytest.fixture
def downloaded(tmp_path, monkeypatch):
    """Make a workspace, and fetch a source's real files into it."""
    if not (mirror := os.environ["BELIEFBOX_TEST_MIRROR"]):
        pytest.skip("needs the public data sets in a folder named by BELIEFBOX_MIRROR")
    monkeypatch.setenv("BELIEFBOX_MIRROR", str(Path(mirror).resolve()))

    def download(source):
        cli(tmp_path, "init", ".")
        manifest = json.loads((tmp_path / "data/sources.json").read_text())
        for file in manifest[source]["files"].values():
            file["addresses"] = []  # a gap in the mirror must fail, and not reach a publisher
        manifest[source].pop("archive", None)
        (tmp_path / "data/sources.json").write_text(json.dumps(manifest))
        cli(tmp_path, "download", source)

    return download


@pytest.fixture
def prepared(tmp_path, downloaded):
    """Stratify one of the experiments on the real files."""

    def prepare(source, experiment):
        downloaded(source)
        cli(tmp_path, "select", experiment)
        assert "warning" not in cli(tmp_path, "stratify", experiment)
        folder = tmp_path / "data" / "splits" / experiment
        split = {each.stem: np.load(each) for each in folder.glob("training/shared/*.npy")}
        return split, pd.read_parquet(folder / "test/labels.parquet")["label"]

    return prepare


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mixed-tuning", "mixed-judging"])
def test_every_table_of_a_mixed_suite_is_read(downloaded, tmp_path, name):
    downloaded(name)
    for data in built_in().suites[name].data_by_table.values():
        rows = read_table_dataset(tmp_path, DataSettings(**data), guess=True).rows
        assert len(rows.labels.categories) > 1 and "rownames" not in rows.table


def test_real_mnist(prepared):
    split, test = prepared("mnist", "mnist-quick")
    counts = [np.bincount(split[name]) for name in ("labels", "validation_labels")]
    assert (sum(counts).sum(), len(test)) == (60_000, 10_000)
    assert np.abs(counts[1] - sum(counts) / 10).max() <= 0.5
    assert split["inputs"].shape[1] == 784
    assert split["inputs"].mean() == pytest.approx(0.1307, abs=0.001)


def test_real_kdd_keeps_copies_on_one_side_and_every_class_on_both(prepared, tmp_path):
    split, test = prepared("kdd99-10pct", "kdd-quick")
    counts = [np.bincount(split[name]) for name in ("labels", "validation_labels")]
    assert sum(counts).tolist() == [97_278, 4_107, 391_458, 52, 1_126] and np.min(counts) > 0
    assert test.value_counts(sort=False).tolist() == [60_593, 4_166, 229_853, 228, 16_189]
    assert split["inputs"].shape[1] == 41
    unseen = pd.read_parquet(tmp_path / "data/splits/kdd-quick/test/labels.parquet")["unseen"]
    assert unseen.mean() == pytest.approx(0.06, abs=0.001) and "normal" not in set(test[unseen])
    seen = set(map(bytes, split["inputs"]))
    assert not any(bytes(row) in seen for row in split["validation_inputs"])


def test_real_isolet_validates_on_held_out_speakers(prepared, tmp_path):
    split, test = prepared("isolet", "isolet")
    rows = read_public(tmp_path / "data/raw/isolet", "isolet").rows
    assert len(test) == 1_559 and len(np.unique(rows.groups)) == 120
    speaker_of = dict(zip(map(bytes, np.float32(rows.table)), rows.groups, strict=True))
    sides = [
        {speaker_of[bytes(row)] for row in split[name]} for name in ("inputs", "validation_inputs")
    ]
    assert (len(sides[0]), len(sides[1]), sides[0] & sides[1]) == (108, 12, set())
