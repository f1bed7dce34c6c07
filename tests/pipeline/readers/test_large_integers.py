"""Integers that a float cannot hold keep every digit, in every format that can store them."""

import io
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.io import savemat

from beliefbox_pipeline.datasets.own_table import read_table_dataset
from beliefbox_pipeline.readers import typed
from beliefbox_pipeline.workspace.data_settings import DataSettings
from studies import FIXTURES, cli

ROWS = 12
LOADS = [row + 0.5 for row in range(ROWS)]


def parquet(kind, number=int):
    def write(path, big, plain):
        cells = {k: pa.array([n and number(n) for n in v], kind) for k, v in big.items()}
        pq.write_table(pa.table(plain | cells), path)

    return write


def arff(path, big, plain):
    header = "".join(f"@attribute {name} numeric\n" for name in ("temperature", "load", *big))
    table = pd.DataFrame(plain | big, dtype=object).assign(mode="'run, fast'")
    body = table[["mode", "temperature", "load", *big]].fillna("?").astype(str)
    lines = "\n% a note\n\n".join(",".join(row) for row in body.to_numpy())
    path.write_text(f"@relation t\n@attribute mode {{'run, fast',idle}}\n{header}@data\n{lines}\n")


def xlsx(path, big, plain):
    # openpyxl rounds the numbers that it writes, so the first digits go in afterwards.
    short = {k: [n and 777_000 + n % 1000 for n in v] for k, v in big.items()}
    pd.DataFrame(plain | short, dtype=object).to_excel(rounded := io.BytesIO(), index=False)
    first = f"<v>{big['id'][0] // 1000}".encode()
    with zipfile.ZipFile(rounded) as source, zipfile.ZipFile(path, "w") as book:
        for name in source.namelist():
            book.writestr(name, source.read(name).replace(b"<v>777", first))


def arrays(save):
    return lambda path, big, plain: save(
        path, plain | {name: np.array(cells, np.uint64) for name, cells in big.items()}
    )


# Each has its first id, and says whether it can hold a null.
FORMATS = {
    "int64.parquet": (parquet(pa.int64()), 2**62, True),
    "negative.parquet": (parquet(pa.int64()), -(2**62), True),
    "uint64.parquet": (parquet(pa.uint64()), 2**64 - 100, True),
    "decimal.parquet": (parquet(pa.decimal128(38, 0), Decimal), 10**30, True),
    "dictionary.parquet": (parquet(pa.dictionary(pa.int8(), pa.int64())), 2**62, True),
    "t.arff": (arff, 2**53, True),
    "t.xlsx": (xlsx, 2**62, True),
    "t.npz": (arrays(lambda path, each: np.savez(path, **each)), 2**64 - 100, False),
    "t.mat": (arrays(savemat), 2**64 - 100, False),
}


@pytest.mark.parametrize("file", FORMATS)
def test_a_large_integer_keeps_its_digits_in_every_role(tmp_path, monkeypatch, file):
    monkeypatch.setattr(typed, "_BATCH_CELLS", 28)  # so that only the last batch has a null
    write, first, nullable = FORMATS[file]
    periods = {"id": ROWS, "status": 2, "site": 3, "unit": 4}
    big = {name: [first + row % period for row in range(ROWS)] for name, period in periods.items()}
    for name in ("id", "status", "site") if nullable else ():
        big[name][-1] = None
    plain = {"temperature": LOADS, "load": LOADS, "mode": np.array(["run"] * ROWS)}
    write(tmp_path / file, big, plain)
    expected = {name: [str(each or "") for each in cells] for name, cells in big.items()}

    model = FIXTURES.parent / "version-2/model.safetensors"
    cli(
        tmp_path, "predict", model, file, "--keep", "id", "--output", "out.csv", "--no-check-inputs"
    )
    kept = pd.read_csv(tmp_path / "out.csv", dtype=str, keep_default_na=False)
    assert kept["id"].tolist() == expected["id"]

    roles = {"label": "status", "id": "id", "group": "unit", "text": ["mode", "site"]}
    rows = read_table_dataset(tmp_path, DataSettings(source="table", file=file, **roles)).rows
    assert rows.ids["id"].tolist() == expected["id"]
    assert rows.table["site"].tolist() == expected["site"]
    assert ["" if pd.isna(each) else each for each in rows.labels] == expected["status"]
    assert len(set(rows.groups)) == 4


def test_integers_with_a_null_are_still_numbers(tmp_path):
    table = {"count": [1000, None, -3, 4], "status": list("abab")}
    pq.write_table(pa.table(table), tmp_path / "t.parquet")
    settings = DataSettings(source="table", file="t.parquet", label="status")
    rows = read_table_dataset(tmp_path, settings, guess=True).rows
    np.testing.assert_array_equal(rows.table["count"], [1000, np.nan, -3, 4])
