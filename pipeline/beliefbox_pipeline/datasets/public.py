"""The readers of the public data sets, which docs/datasets.md credits and describes."""

import math
import string
import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.inputs.images import ImageFormat
from beliefbox.inputs.preprocessing import TableReading
from beliefbox.study.rows import Dataset, Rows
from beliefbox_pipeline.readers.files import naming_damage, open_bounded, read_compress

_UNSIGNED_BYTES = b"\0\0\x08"

_LETTERS = pd.Index(list(string.ascii_uppercase))
_SPEAKERS_A_HALF = 60

_KDD_NAMES = """
    duration protocol_type service flag src_bytes dst_bytes land wrong_fragment urgent hot
    num_failed_logins logged_in num_compromised root_shell su_attempted num_root
    num_file_creations num_shells num_access_files num_outbound_cmds is_host_login
    is_guest_login count srv_count serror_rate srv_serror_rate rerror_rate srv_rerror_rate
    same_srv_rate diff_srv_rate srv_diff_host_rate dst_host_count dst_host_srv_count
    dst_host_same_srv_rate dst_host_diff_srv_rate dst_host_same_src_port_rate
    dst_host_srv_diff_host_rate dst_host_serror_rate dst_host_srv_serror_rate
    dst_host_rerror_rate dst_host_srv_rerror_rate
"""
KDD_COLUMNS = _KDD_NAMES.split()
KDD_TEXT_COLUMNS = KDD_COLUMNS[1:4]
# In the order of the Cup's cost matrix. Each class's last line occurs only in the test set.
_ATTACKS = {
    "normal": "normal",
    "probe": """
        ipsweep nmap portsweep satan
        mscan saint
    """,
    "dos": """
        back land neptune pod smurf teardrop
        apache2 mailbomb processtable udpstorm
    """,
    "u2r": """
        buffer_overflow loadmodule perl rootkit
        httptunnel ps sqlattack xterm
    """,
    "r2l": """
        ftp_write guess_passwd imap multihop phf spy warezclient warezmaster
        named sendmail snmpgetattack snmpguess worm xlock xsnoop
    """,
}
_CLASS_OF = {
    f"{attack}.": number
    for number, attacks in enumerate(_ATTACKS.values())
    for attack in attacks.split()
}


def read_public(folder: Path, source: str) -> Dataset:
    """The data set of a name in `SOURCES`, from the folder that it was downloaded into."""
    if source == "digits":
        return Dataset(_digits_rows())
    if source == "mnist":
        return Dataset(_mnist_rows(folder, "train"), _mnist_rows(folder, "t10k"))
    if source == "isolet":
        training, test = folder / "isolet1+2+3+4.data.Z", folder / "isolet5.data.Z"
        return Dataset(_isolet_rows(training), _isolet_rows(test))
    name = {"kdd99": "kddcup.data.gz", "kdd99-10pct": "kddcup.data_10_percent.gz"}[source]
    rows, known = read_kdd(folder / name)
    test_rows, attacks = read_kdd(folder / "corrected.gz")
    return Dataset(rows, replace(test_rows, unseen=~attacks.isin(known.cat.categories).to_numpy()))


def _digits_rows() -> Rows:
    from sklearn.datasets import load_digits

    digits = load_digits()
    return _image_rows(digits.images, digits.target)


def _mnist_rows(folder: Path, part: str) -> Rows:
    path = folder / f"{part}-images-idx3-ubyte.gz"
    images, labels = read_idx(path, 3), read_idx(folder / f"{part}-labels-idx1-ubyte.gz", 1)
    if len(images) != len(labels):
        raise BeliefboxError(f"{path}: {len(images):,} images, but {len(labels):,} labels")
    return _image_rows(images, labels)


def _image_rows(images: Array, labels: Array) -> Rows:
    usual = ImageFormat.of(images)
    reading = TableReading(images=usual)
    return Rows(usual.table(images), pd.Categorical(labels.astype(str)), reading=reading)


def read_idx(path: Path, dimensions: int) -> Array:
    """A gzipped IDX array of bytes: a magic number, each dimension's size, then the values."""
    with open_bounded(path) as stream:
        magic, sizes, values = stream.read(4), stream.read(4 * dimensions), stream.read()
    if magic != _UNSIGNED_BYTES + bytes([dimensions]) or len(sizes) < 4 * dimensions:
        raise BeliefboxError(f"{path}: not an IDX file of bytes in {dimensions} dimensions")
    shape = struct.unpack(f">{dimensions}I", sizes)
    if not values or len(values) != math.prod(shape):
        raise BeliefboxError(f"{path}: holds {len(values):,} values, and its header says {shape}")
    return np.frombuffer(values, np.uint8).reshape(shape)


def _isolet_rows(path: Path) -> Rows:
    unpacked = read_compress(path)
    with naming_damage(path, "not an ISOLET file", ValueError):
        values = np.loadtxt(unpacked, np.float32, delimiter=",", ndmin=2)
        letters = values[:, -1].astype(int) - 1
        labels = pd.Categorical.from_codes(letters, _LETTERS)
    names = [f"feature_{number}" for number in range(1, values.shape[1])]
    return Rows(pd.DataFrame(values[:, :-1], columns=names), labels, groups=_speakers(letters))


def _speakers(letters: Array) -> Array:
    """Who spoke each row. The files do not say, but their order does.

    The training file is 180 runs through the alphabet. The first 60 are a speaker each. Of the
    rest, runs i and i + 60 are one speaker's two takes: their mean features pair up that way.
    """
    runs = np.concatenate([[0], np.cumsum(np.diff(letters) < 0)])
    return np.where(runs < 2 * _SPEAKERS_A_HALF, runs, runs - _SPEAKERS_A_HALF)


def read_kdd(path: Path) -> "tuple[Rows, pd.Series[str]]":
    """The rows, and each one's attack type."""
    names = [*KDD_COLUMNS, "label"]
    kinds = {
        name: "category" if name in (*KDD_TEXT_COLUMNS, "label") else "float32" for name in names
    }
    with open_bounded(path) as stream, naming_damage(path, "not a KDD Cup file", ValueError):
        table = pd.read_csv(stream, names=names, dtype=kinds, na_filter=False)
    types = table.pop("label")
    attacks = types.cat
    if unknown := sorted(set(attacks.categories) - set(_CLASS_OF)):
        raise BeliefboxError(f"{path}: {unknown[0]!r} is no attack type of the KDD Cup")
    codes = attacks.categories.map(_CLASS_OF).to_numpy("int8")[attacks.codes]
    return Rows(table, pd.Categorical.from_codes(codes, pd.Index(list(_ATTACKS)))), types
