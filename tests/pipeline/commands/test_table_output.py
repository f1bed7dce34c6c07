"""What the commands write is safe in a spreadsheet, and reads back as it was."""

import csv
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from beliefbox import DBNImputer, load_model, save_model
from beliefbox_pipeline.commands.output import TableOutput
from beliefbox_pipeline.readers import layout, records, typed
from beliefbox_pipeline.readers.reading import open_table
from studies import FIXTURES, cli

TEXT = st.text("'=+-@\t \"1a,;", max_size=6)
RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "desk": RANDOM.choice(["+44 20", "@desk", "'=quoted", "'tis"], 40),
        "+/-": RANDOM.integers(-9, 9, 40),
        "day": pd.date_range("2024-01-13", periods=40).date,
        "open": RANDOM.random(40) < 0.5,
    }
)
GAPS = TABLE.astype(object).mask(np.eye(40, 4, dtype=bool), None)


def read(path):
    return open_table(path, lambda *_: True).read_all()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    imputer = DBNImputer((8,), epochs=1, updates_per_epoch=2, networks=1, xla=False, random_state=0)
    imputer.fit(TABLE).save(path := tmp_path_factory.mktemp("output") / "model")
    return path


@settings(derandomize=True, max_examples=500)
@given(TEXT | st.text())
def test_the_guard_is_undone_exactly(text):
    assert records.unguarded(records.guarded(text)) == text


@settings(derandomize=True, max_examples=100, deadline=None)
@given(name=TEXT.filter(str.strip), cells=st.lists(TEXT, min_size=1, max_size=5))
@example(name="'+/-", cells=["'=1", "''@a", "'a'", " '=1", "-1", "'-1"])
def test_the_reader_gets_back_what_was_written(tmp_path_factory, name, cells):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    table = pd.DataFrame({"key": "k", "row": [0.5] * len(cells), name: cells})
    TableOutput(path).write([table[:1], table[1:]])
    found = read(path)  # which never keeps padding
    assert found.columns[2] == name.strip()
    assert found.iloc[:, 2].tolist() == [cell.strip() for cell in cells]
    for *_, cell in csv.reader(path.read_text().splitlines()):
        assert not cell.lstrip().startswith(tuple("=+-@")) or cell[1:].replace(",", "").isdigit()


def test_the_guarded_cells_are_counted_and_the_output_is_a_valid_input(model, tmp_path):
    GAPS.assign(desk=TABLE["desk"]).to_csv(tmp_path / "in.csv", index=False)
    (tmp_path / "in.csv").write_text((tmp_path / "in.csv").read_text().replace("'=", "''="))
    output = cli(tmp_path, "impute", model, "in.csv", "-o", "out.csv")
    guarded = TABLE["desk"] != "'tis"
    assert f"{guarded.sum() + 1} cells got a leading apostrophe" in output  # and the header
    assert read(tmp_path / "out.csv")["desk"].tolist() == TABLE["desk"].tolist()
    cli(tmp_path, "sample", model, "--rows", 40, "-o", "drawn.csv")
    for name in ("out.csv", "drawn.csv"):
        assert "warning" not in cli(
            tmp_path, "predict", model, name, "--keep", "desk", "-o", "p.csv"
        )
        assert read(tmp_path / "p.csv")["desk"].equals(read(tmp_path / name)["desk"])


def test_a_model_that_stored_a_guarded_name_still_finds_its_column(tmp_path):
    old = load_model(FIXTURES / "model.safetensors")
    first, *others = old.preprocessing.columns
    columns = [first.model_copy(update={"name": "'+/-"}), *others]
    fitted = old.preprocessing.model_copy(update={"columns": columns})
    save_model(replace(old, preprocessing=fitted), tmp_path / "model")
    (tmp_path / "in.csv").write_text(
        (FIXTURES / "rows.csv").read_text().replace(first.name, "'+/-")
    )
    cli(tmp_path, "predict", "model", "in.csv", "-o", "out.csv")
    found, expected = map(pd.read_csv, (tmp_path / "out.csv", FIXTURES / "predictions.csv"))
    pd.testing.assert_frame_equal(found[expected.columns], expected, atol=1e-6)


def test_parquet_keeps_every_columns_type_and_needs_no_guard(model, tmp_path, monkeypatch):
    monkeypatch.setattr(typed, "_BATCH_CELLS", 7)  # a row at a time, so a column may be all null
    kinds = [pa.dictionary(pa.int32(), pa.string()), pa.int16(), pa.date32(), pa.bool_()]
    columns = {
        name: pa.array(list(GAPS[name]), kind) for name, kind in zip(GAPS, kinds, strict=True)
    }
    ids = [None, *range(2**62, 2**62 + 39)]
    others = {"id": ids, "tags": [["a", "b"]] * 40, "fee": [Decimal("1.50")] * 40}
    pq.write_table(stored := pa.table(columns | others), tmp_path / "in.parquet")
    assert "apostrophe" not in cli(tmp_path, "impute", model, "in.parquet", "-o", "out.parquet")
    found = pq.read_table(tmp_path / "out.parquet")
    assert found.schema.types == pq.read_schema(tmp_path / "in.parquet").types
    assert found[4:].to_pylist() == stored[4:].to_pylist()
    assert [column.null_count for column in found.columns] == [0, 0, 0, 0, 1, 0, 0]

    cli(tmp_path, "predict", model, "in.parquet", "--keep", "id", "-o", "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["id"].to_pylist() == ids


def test_parquet_of_a_text_file_has_numbers_and_dates_as_such(model, tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "_CHUNK_CELLS", 20)
    GAPS.assign(code="007").to_csv(tmp_path / "in.csv", index=False)
    cli(tmp_path, "impute", model, "in.csv", "--draws", 2, "-o", "out.parquet")
    found = pd.read_parquet(tmp_path / "out.parquet")
    assert len(found) == 80 and found.notna().all(axis=None) and set(found["code"]) == {"007"}
    assert found["+/-"][4:40].tolist() == TABLE["+/-"][4:].tolist()
    assert found["day"][4:40].dt.date.tolist() == TABLE["day"][4:].tolist()
    cli(tmp_path, "sample", model, "--rows", 40, "-o", "out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet").equals(
        load_model(model).sample(40, random_state=0)
    )


def test_predictions_are_the_same_in_either_format(tmp_path):
    command = ("predict", FIXTURES / "model.safetensors", FIXTURES / "rows.csv", "--explain")
    for name in ("out.csv", "out.parquet"):
        cli(tmp_path, *command, "--keep", "mode", "-o", name)
    expected = pd.read_csv(tmp_path / "out.csv", dtype={f"value_{n}": "str" for n in (1, 2, 3)})
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), expected)


@pytest.mark.parametrize("classes", [[7, 10, -1], [0.5, 1.0, 2.0], ["007", "1", "2"]])
def test_a_predicted_class_keeps_its_type_in_parquet(tmp_path, classes):
    model = replace(load_model(FIXTURES / "model.safetensors"), classes=classes)
    save_model(model, tmp_path / "model")
    cli(tmp_path, "predict", "model", FIXTURES / "rows.csv", "-o", "out.parquet")
    expected = pd.Series(model.predict(pd.read_csv(FIXTURES / "rows.csv")), name="prediction")
    pd.testing.assert_series_equal(
        pd.read_parquet(tmp_path / "out.parquet")["prediction"], expected
    )
