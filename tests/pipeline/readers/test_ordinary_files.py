"""Public tables' formats and habits, and what `add` makes of them."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from sklearn.datasets import dump_svmlight_file

from beliefbox_pipeline.datasets.own_table import read_table_dataset
from beliefbox_pipeline.workspace.params_file import read_params, yaml_text
from studies import cli, small_experiment

NUMBERS = np.random.default_rng(0).normal(5, 1, (40, 2)).round(2)
TABLE = pd.DataFrame(NUMBERS, columns=["a", "b"]).assign(state=["ok", "worn"] * 20)
CSV, BODY = TABLE.to_csv(index=False), TABLE.to_csv(index=False, header=False)
ARFF = "@relation t\n@attribute a real\n@attribute b real\n@attribute state {ok,worn}\n@data\n"
KEEL = ARFF.replace("real", "real [0.0, 9.0]").replace(
    "@data", "@inputs a, b\n@outputs state\n@data"
)


@pytest.fixture
def folder(folder):
    """Without the public experiments, which are slow to rewrite."""
    params = {"selected": ["small"], "experiments": {"small": small_experiment()}}
    (folder / "params.yaml").write_text(yaml_text(params))
    return folder


def add(folder, content, *options, file="t.csv", label="-1", fails=False):
    if isinstance(content, pd.DataFrame):
        content = content.to_csv(index=False)
    if content is not None:
        (folder / file).write_text(content, encoding="utf-8")
    return cli(folder, "add", file, "--label", label, "--name", "t", *options, fails=fails)


def dataset(folder):
    return read_table_dataset(folder, read_params(folder / "params.yaml").experiments["t"].data)


def assert_reads_as_the_table(folder, classes=("ok", "worn")):
    rows = dataset(folder).rows
    np.testing.assert_allclose(rows.table, NUMBERS)
    assert list(rows.labels) == list(classes) * 20


TEXTS = {
    "spaces.data": BODY.replace(",", "   "),
    "aligned.txt": TABLE.to_string(index=False),
    "quotes.csv": BODY.replace("ok", "'ok'").replace("worn", "'worn'"),
    "weka.arff": "% Pumps\n" + ARFF + BODY,
    "keel.dat": KEEL + BODY.replace(",", ", "),
    "totals.csv": CSV + "{:.2f},{:.2f},Total\n".format(*NUMBERS.sum(axis=0)),
    "sums.csv": CSV + "{:.2f},{:.2f},\n".format(*NUMBERS.sum(axis=0)),
}


@pytest.mark.parametrize("file", TEXTS)
def test_a_text_format_reads_as_the_table(folder, file):
    output = add(folder, TEXTS[file], file=file)
    assert_reads_as_the_table(folder)
    assert ("row 42: holds totals" in output) == (file in ("totals.csv", "sums.csv"))


@pytest.mark.parametrize("file", ["t.libsvm", "t.mat", "t.zip"])
def test_a_packed_format_reads_as_the_table(folder, file):
    labels = np.array([0, 1] * 20)
    dump_svmlight_file(NUMBERS, labels, str(folder / "t.libsvm"), zero_based=False)
    savemat(folder / "t.mat", {"X": NUMBERS, "y": labels})
    with zipfile.ZipFile(folder / "t.zip", "w") as archive:
        archive.writestr("data/t.csv", TABLE.assign(state=labels).to_csv(index=False))
        archive.writestr("__MACOSX/data/._t.csv", "")
    add(folder, None, file=file)
    assert_reads_as_the_table(folder, "01")


@pytest.mark.parametrize("file", ["t.libsvm", "t.mat", "t.zip", "t.arff"])
def test_a_file_that_is_not_of_its_format_is_named(folder, file):
    assert f"error: {file}: " in add(folder, CSV, file=file, fails=True)


def test_an_encoding_is_named_and_stored_with_the_split(folder):
    (folder / "t.csv").write_bytes(CSV.replace("worn", "worn – inner").encode("cp1252"))
    assert "--encoding cp1252" in add(folder, None, fails=True)
    assert "no text encoding 'morse'" in add(folder, None, "--encoding", "morse", fails=True)
    add(folder, None, "--encoding", "cp1252")
    assert_reads_as_the_table(folder, ("ok", "worn – inner"))
    cli(folder, "stratify", "t")
    described = [json.loads(each.read_text()) for each in folder.glob("data/splits/t/**/*.json")]
    reading = next(each["preprocessing"]["reading"] for each in described if "classes" in each)
    given = {key: value for key, value in reading.items() if value is not None}
    assert given == {"label": "state", "encoding": "cp1252", "decimal": ".", "percent_points": True}


def test_infinity_is_a_gap_and_a_repeated_name_is_numbered(folder):
    output = add(
        folder, "len,len,len,state\n1,Infinity,-inf,ok\n" + "1," + BODY.replace("\n", "\n1,")[:-2]
    )
    assert "'len.1': 1 cells hold infinity" in output and "read as 'len.2'" in output
    table = dataset(folder).rows.table
    np.testing.assert_allclose(table[["len.1", "len.2"]], [[np.nan] * 2, *NUMBERS])


def test_an_infinite_target_is_counted_once(folder):
    TABLE.assign(b=[np.inf, *NUMBERS[1:, 1]]).to_csv(folder / "t.csv", index=False)
    assert "'b': 1 cells hold infinity" in cli(folder, "add", "t.csv", "--target", "b")


def test_numbers_mixed_with_words_are_an_identifier_or_categories(folder):
    statuses = [f"{'' if row % 4 else 'QX '}{row * 7919 % 9973}" for row in range(40)]
    mixed = TABLE.assign(ticket=statuses, doors=["2", "3", "4", "more"] * 10)
    mixed["sleep"] = ["<5", "6", "7", "8", "9"] * 8
    assert "Left out 'ticket'" in add(folder, mixed, label="state")
    for name in ("doors", "sleep"):
        assert dataset(folder).rows.table[name].tolist() == mixed[name].tolist()


@pytest.mark.parametrize("closed", [True, False])
def test_a_quote_that_swallows_rows_is_refused(folder, closed):
    lines = CSV.splitlines()
    lines[5] = '1,2,"big, one'
    lines[25] += '"' * closed
    assert "row 6: a quote opens" in add(folder, "\n".join(lines), fails=True)


def test_labels_are_one_class_across_unicode_forms_and_letter_case(folder):
    output = add(folder, TABLE.assign(state=["us\u00e9", "use\u0301", "ok", "OK"] * 10))
    assert list(dataset(folder).rows.labels.categories) == ["OK", "us\u00e9"]
    assert "'ok' as 'OK'" in " ".join(output.split())


@pytest.mark.parametrize("twin", ["\uff4f\uff4b", "ok\x00", "o\u200bk"])
def test_a_label_with_full_width_or_invisible_characters_is_named(folder, twin):
    assert "are taken for two classes" in add(folder, TABLE.assign(state=["ok", twin] * 20))


@pytest.mark.parametrize("form", ["%d.%m.%Y", "%Y.%m.%d", "%d. %m. %Y", "10.0.%m.%d"])
def test_dots_part_dates_addresses_and_thousands(folder, form):
    days = pd.date_range("2024-01-05", periods=40).strftime(form)
    millions = [f"{row % 9 + 1}.250.000" for row in range(40)]
    table = TABLE[["state"]].assign(day=days, turns=millions, load=range(0, 80, 2)[::-1])
    is_address = "%Y" not in form
    assert ("Left out 'day'" in add(folder, table, label="state")) == is_address
    assert is_address or dataset(folder).rows.table["day"][1] == pd.Timestamp("2024-01-06")
    assert dataset(folder).rows.table["turns"].iloc[1] == 2_250_000


def test_r_s_missing_label_is_an_unlabelled_row(folder):
    assert "(10 unlabelled)" in add(folder, TABLE.assign(state=["+", "-", "None", "NA"] * 10))
    assert list(dataset(folder).rows.labels.categories) == ["+", "-", "None"]


def test_a_test_file_is_read_to_match(folder):
    training, options = (
        TABLE.assign(flag=["FALSE", "TRUE"] * 19 + ["", "TRUE"]),
        ("--test", "new.csv", "--replace", "--independent"),
    )
    later = TABLE.assign(flag=[False, True] * 20, state=["ok.", "Worn."] * 20)
    later.to_csv(folder / "new.csv", index=False)
    assert "never saw" not in add(folder, training, *options, label="state")
    assert list(dataset(folder).test.labels) == ["ok", "worn"] * 20
    later.assign(flag="yes").to_csv(folder / "new.csv", index=False)
    for output in (add(folder, training, *options, label="state"), cli(folder, "stratify", "t")):
        assert "new.csv, column 'flag': 40 rows hold a category that training never" in output
    later.assign(state="x").to_csv(folder / "new.csv", index=False)
    assert "has no known class" in add(folder, training, *options, label="state", fails=True)


def test_a_column_that_is_added_later_is_named_and_not_used(folder):
    add(folder, TABLE)
    TABLE.assign(leak=[0, 1] * 20).to_csv(folder / "t.csv", index=False)
    assert "column 'leak' is new" in cli(folder, "stratify", "t")
    assert_reads_as_the_table(folder)


def test_a_workbook_with_notes_first_and_decimal_commas_in_text(folder):
    with pd.ExcelWriter(folder / "t.xlsx") as book:
        pd.DataFrame({"Notes": ["Measured in May"]}).to_excel(
            book, sheet_name="Read me", index=False
        )
        typed = TABLE.assign(a=TABLE["a"].astype(str).str.replace(".", ","))
        typed.to_excel(book, sheet_name="Pumps", index=False)
    output = add(folder, None, file="t.xlsx", label="verdict", fails=True)
    assert "--sheet. There are: 'Read me', 'Pumps'" in output
    for options in ([], ["--sheet", "Pumps", "--replace"]):
        add(folder, None, *options, file="t.xlsx")
        assert_reads_as_the_table(folder)


def test_too_many_columns_are_refused_before_the_header_is_judged(folder):
    output = add(folder, ("1," * 70_000 + "ok\n") * 3, fails=True)
    assert "70,001 columns is past the limit" in output
