"""Rows of units and of totals are left out, and no row of data ever is."""

import pandas as pd
import pytest

from beliefbox import BeliefboxError
from beliefbox_pipeline.datasets.own_table import read_table_dataset
from beliefbox_pipeline.readers.files import ReadOptions
from beliefbox_pipeline.readers.reading import open_table
from beliefbox_pipeline.workspace.params_file import read_params
from studies import FIXTURES, cli

HEADER, BODY = "op,a,b\n", "max,1,10.5\nmin,2,20.25\nmax,4,-3\n"
TABLE = pd.read_csv(FIXTURES / "rows.csv")
LINES = TABLE.to_csv(index=False).splitlines(keepends=True)


def read(tmp_path, text, **options):
    (tmp_path / "t.csv").write_text(text)
    file = open_table(tmp_path / "t.csv", lambda *_: True, ReadOptions(**options))
    return file.read_all(), " ".join(file.notices())


@pytest.mark.parametrize(
    "last", ["Total,7,27.75", "Total,,27.75", ",7,27.75", "All sites,7,27.75", "Sum:,$7,27.76"]
)
def test_a_row_of_sums_is_left_out_whatever_it_is_called(tmp_path, last):
    table, notices = read(tmp_path, HEADER + BODY + last)
    assert len(table) == 3 and "row 5: holds totals" in notices
    assert len(read(tmp_path, HEADER + BODY + last, skip_footer=0)[0]) == 4


def test_sums_are_of_the_whole_file_and_heed_its_decimal_mark(tmp_path):
    text = HEADER.replace(",", ";") + "max;1,5;1.000\n" * 1000
    assert len(read(tmp_path, text + ";1.500;1.000.000")[0]) == 1000
    assert len(read(tmp_path, text + ";300;200.000")[0]) == 1001


@pytest.mark.parametrize(
    ("last", "is_named"), [("sum,5,6", True), ("Total,,", True), ("min,7,", False)]
)
def test_a_row_without_the_sums_is_data(tmp_path, last, is_named):
    table, notices = read(tmp_path, HEADER + BODY + last)
    assert table.iloc[-1].tolist() == last.split(",")
    assert ("--skip-footer 1" in notices) == is_named


def test_a_word_that_other_rows_have_is_a_category(tmp_path):
    table, notices = read(tmp_path, HEADER + BODY.replace("min", "sum") + "sum,7,1")
    assert len(table) == 4 and not notices


def test_a_total_beside_a_mean_is_refused_by_number(tmp_path):
    with pytest.raises(BeliefboxError, match=r"row 5: says 'Total'.*--skip-footer 1"):
        read(tmp_path, HEADER + BODY + "Total,7,9.25")
    assert len(read(tmp_path, HEADER + BODY + "Total,7,9.25\n\n", skip_footer=1)[0]) == 3


@pytest.mark.parametrize("first", [",kg,°C", "-,mm,-", ",[m/s],", ",kWh,%"])
def test_units_are_left_out(tmp_path, first):
    table, notices = read(tmp_path, f"{HEADER}{first}\n{BODY}")
    assert len(table) == 3 and "row 2: is taken for units" in notices


@pytest.mark.parametrize("first", ["-,,", ",-,-", ",err,", ",N/A,", ",(3),", "m,,", "max,kg,kg"])
def test_a_first_row_that_could_be_data_is_kept(tmp_path, first):
    table, notices = read(tmp_path, f"{HEADER}{first}\n{BODY}")
    assert table.iloc[0].tolist() == first.split(",") and not notices


def test_rows_are_skipped_by_number_and_the_others_keep_theirs(tmp_path):
    text = "a;b;c;d\n" * 300 + HEADER + "x,y\n" + BODY + '\nFrom "the log"\n\nMay, 2024\n'
    table, notices = read(tmp_path, text, skip_rows="1-300, 302", skip_footer=2)
    assert list(table) == ["op", "a", "b"] and table.index.tolist() == [303, 304, 305]
    assert "301 rows from row 1 to row 302 and its last 2 rows" in notices


@pytest.mark.parametrize("text", ["0", "3-1", "two", "1-999999999", "1,,2"])
def test_a_list_of_rows_that_is_none_is_refused(tmp_path, text):
    with pytest.raises(BeliefboxError, match="should list rows by their numbers"):
        read(tmp_path, HEADER + BODY, skip_rows=text)


@pytest.mark.parametrize("file", ["t.csv", "t.xlsx"])
def test_every_command_names_the_remedy_and_takes_it(folder, file):
    first, last = ["no", "how hot", "how full", "", ""], ["Checked", "twice", "", "", ""]
    doubtful = pd.DataFrame([first, *TABLE.to_numpy(), last], columns=TABLE.columns)
    (doubtful.to_csv if file == "t.csv" else doubtful.to_excel)(folder / file, index=False)
    model, skip = FIXTURES / "model.safetensors", ("--skip-rows", 2, "--skip-footer", 1)
    for command in (
        ("add", file, "--label", "status"),
        ("score", model, file, "--label", "status"),
        ("predict", model, file, "--output", "out.csv"),
    ):
        refusal = cli(folder, *command, fails=True)
        assert f"{file}, row 2, column" in refusal and "--skip-rows" in refusal
        assert "without row 2 and its last row" in cli(folder, *command, *skip)
    found, expected = map(pd.read_csv, (folder / "out.csv", FIXTURES / "predictions.csv"))
    pd.testing.assert_frame_equal(found[expected.columns], expected, atol=1e-6)
    settings = read_params(folder / "params.yaml").experiments["t"].data
    assert len(read_table_dataset(folder, settings).rows.table) == len(TABLE)


def test_predict_gives_a_row_for_each_row_of_data(tmp_path):
    (tmp_path / "t.csv").write_text("".join([LINES[0], ",-,,,\n", *LINES[1:], ",5,6,sum,\n"]))
    cli(tmp_path, "predict", FIXTURES / "model.safetensors", "t.csv", "--output", "out.csv")
    assert len(pd.read_csv(tmp_path / "out.csv")) == len(TABLE) + 2
