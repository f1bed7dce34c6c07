"""A workbook is read as a spreadsheet shows it."""

from datetime import datetime, time, timedelta

import numpy as np
import pandas as pd
import pytest
import xlwt
from openpyxl import Workbook, load_workbook
from openpyxl.chart import BarChart

from beliefbox import BeliefboxError, DBNClassifier, load_model, save_model
from beliefbox_pipeline.datasets.own_table import read_table_dataset
from beliefbox_pipeline.readers.files import ReadOptions
from beliefbox_pipeline.readers.reading import open_table
from beliefbox_pipeline.workspace.params_file import read_params
from studies import FIXTURES, cli

ROWS = pd.read_csv(FIXTURES / "rows.csv")
HEADER = ["site", "low", "high", "status"]
BODY = [["north", 1, 2, "ok"], ["north", 3, 3, "ok"], ["north", 3, 3, "worn"], ["east", 5, 6, "ok"]]
TEXT = [list(map(str, row)) for row in BODY]


def workbook(rows, merged=""):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    for each in merged.split():
        book.active.merge_cells(each)  # which empties all but its first cell
    return book


def save_as_xls(book, path):
    old = xlwt.Workbook()
    for sheet in book.worksheets:
        page = old.add_sheet(sheet.title, cell_overwrite_ok=True)
        page.visibility = ["visible", "hidden", "veryHidden"].index(sheet.sheet_state)
        for each in sheet.merged_cells.ranges:
            page.merge(
                each.min_row - 1, each.max_row - 1, each.min_col - 1, min(each.max_col - 1, 255)
            )
        for cell in (cell for row in sheet.iter_rows() for cell in row if cell.value is not None):
            style = xlwt.easyxf(num_format_str=cell.number_format)
            value = cell.value / timedelta(1) if isinstance(cell.value, timedelta) else cell.value
            page.write(cell.row - 1, cell.column - 1, value, style)
    old.save(path)


@pytest.fixture(params=["t.xlsx", "t.xls"])
def path(request, tmp_path):
    return tmp_path / request.param


def read(path, book, header=True, sheet=None):
    (save_as_xls if path.suffix == ".xls" else Workbook.save)(book, path)
    return open_table(path, lambda *_: header, ReadOptions(sheet)).read_all()


def test_cells_keep_their_types(path):
    row = [datetime(2024, 1, 31), datetime(2024, 1, 31, 14, 30), True, 7, 0.1, "007"]
    row += [time(14, 30), timedelta(hours=26)]
    expected = ["2024-01-31 00:00:00", "2024-01-31 14:30:00", "True", "7", "0.1", "007"]
    expected += ["14:30:00", "1 day, 2:00:00"]
    assert read(path, workbook([list("abcdefgh"), row])).iloc[0].tolist() == expected


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_by_name(path, state):
    book = workbook([HEADER, *BODY], "A2:A4")
    old = book.create_sheet("Old", 0)
    for row in (HEADER, BODY[-1]):
        old.append(row)
    old.sheet_state, book.active = state, 1
    assert read(path, book).to_numpy().tolist() == TEXT
    assert read(path, book, sheet="Old").to_numpy().tolist() == TEXT[-1:]


def test_a_chart_is_no_sheet(path):
    book = workbook([HEADER, *BODY])
    book.create_chartsheet("Chart").add_chart(BarChart())
    with pytest.raises(BeliefboxError, match=r"there is no sheet 'Chart'\. There are: 'Sheet'"):
        read(path, book, sheet="Chart")


MERGED = {
    "down, across and both": ([HEADER, *BODY], "A2:A4 B3:C4 D2:D3"),
    "a title": ([["Pumps"], HEADER, *BODY], "A1:D1 A3:A5"),
    "a tall title and a wide one": ([["Pumps"], [], ["May"], [], HEADER, *BODY], "A1:D2 A3:XFD3"),
    "titles of groups": ([["Place", "Readings"], HEADER, *BODY], "B1:D1"),
    "numbers of columns": ([[None, 1, 2, 3], HEADER, *BODY], ""),
    "a title for each group": ([["Place", "Readings", None, "Outcome"], HEADER, *BODY], "B1:C1"),
    "a tall header": ([HEADER, [], *BODY], "A1:A2 B1:B2 C1:C2 D1:D2"),
    "a header of two levels": (
        [["site", "Readings", None, "status"], HEADER, *BODY],
        "A1:A2 B1:C1 D1:D2",
    ),
    "a wide last column": ([HEADER, *BODY], "D1:E1 D2:E3 D4:E4 D5:E5"),
    "totals": ([HEADER, *BODY, ["Total", None, 14]], "A6:B6"),
}


@pytest.mark.parametrize("form", MERGED)
def test_a_merged_value_belongs_to_each_of_its_cells(path, form):
    table = read(path, workbook(*MERGED[form]))
    assert list(table) == HEADER
    assert table.to_numpy().tolist() == TEXT
    assert table.index[0] == MERGED[form][0].index(BODY[0]) + 1


def test_empty_columns_left_of_a_table_are_a_margin(path):
    table = read(path, workbook([[], *([None, None, *row] for row in (HEADER, *BODY))]))
    assert list(table) == HEADER and table.to_numpy().tolist() == TEXT


def test_merged_cells_without_a_header_and_far_down(path):
    book = workbook(BODY * 80, "A1:A3 A197:A199 D200:D202 B318:C319")
    assert read(path, book, header=False).to_numpy().tolist() == TEXT * 80


def two_sheets(path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Notes": ["Measured in May"]}).to_excel(book, sheet_name="Notes", index=False)
        ROWS[:60].to_excel(book, sheet_name="May", index=False)
        ROWS[60:].to_excel(book, sheet_name="June", index=False)


def test_other_sheets_of_data_are_named_and_the_choice_is_saved(folder):
    two_sheets(folder / "t.xlsx")
    ROWS[60:].to_excel(folder / "test.xlsx", index=False)
    notice = "the sheet 'May' is read, and not 'June'."
    assert notice in cli(folder, "add", "t.xlsx", "--label", "status", "--test", "test.xlsx")
    book = load_workbook(folder / "t.xlsx")
    book.move_sheet("June", -2)
    book.save(folder / "t.xlsx")
    dataset = read_table_dataset(folder, read_params(folder / "params.yaml").experiments["t"].data)
    assert (len(dataset.rows.table), len(dataset.test.table)) == (60, 30)
    assert dataset.rows.reading.sheet == "May" and not dataset.notices

    two_sheets(folder / "t.xlsx")
    command = ("predict", FIXTURES / "model.safetensors", "t.xlsx", "--output", "out.csv")
    assert notice in cli(folder, *command)
    assert "sheet" not in cli(folder, *command, "--sheet", "June")


def test_a_percentage_is_read_as_it_is_shown(path):
    book = workbook([list("abcde"), [0.07, 1, 0.125, 12, "12%"]])
    for cell, form in zip(book.active[2], ["0%", "0%", "0.00%", '0"%"', "0%"], strict=True):
        cell.number_format = form
    assert read(path, book).iloc[0].tolist() == ["7%", "100%", "12.5%", "12", "12%"]


@pytest.mark.parametrize("is_stored", [True, False])
def test_only_a_stored_model_takes_a_percentage_for_a_fraction(tmp_path, is_stored):
    inputs, model = ROWS[["temperature", "load", "mode"]], tmp_path / "model"
    if is_stored:  # saved again, as `threshold` does
        save_model(load_model(FIXTURES.parent / "version-3/model.safetensors"), model)
    else:
        options = {"pretrain_epochs": 1, "epochs": 1, "networks": 1, "xla": False}
        DBNClassifier((8,), **options).fit(inputs, ROWS["status"]).save(model)
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        inputs.assign(load=inputs["load"] / (1 if is_stored else 100)).to_excel(book, index=False)
        for cell in book.book.active["B"]:
            cell.number_format = "0.0%"
    cli(tmp_path, "predict", model, "t.xlsx", "--output", "out.csv")
    found = pd.read_csv(tmp_path / "out.csv").filter(like="probability")
    np.testing.assert_allclose(found, load_model(model).predict_proba(inputs), atol=1e-6)
