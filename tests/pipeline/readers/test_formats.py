"""Each format gives the cells that were written, or names the row that it cannot read."""

import gzip

import numpy as np
import pytest
from scipy.io import savemat

from beliefbox import BeliefboxError
from beliefbox_pipeline.datasets.own_table import guess_lists
from beliefbox_pipeline.readers.reading import open_table
from beliefbox_pipeline.workspace.data_settings import DataSettings

HEAD = "@relation t\n@attribute heat numeric\n@attribute shelf {low,'top shelf'}\n@data\n"


def opened(tmp_path, name, text=None, header=True, **options):
    if text is not None:
        (tmp_path / name).write_text(text, encoding="utf-8")
    return open_table(tmp_path / name, lambda *_: header, **options)


def cells(file):
    return file.read_all().to_numpy().tolist()


@pytest.mark.parametrize(
    "body",
    [
        "0,low\n% a note\n\n?,'top shelf'\n2.5,?",
        '0, low\n?, "top shelf"\n2.5, ?',
        "0\tlow\n?\ttop shelf\n2.5\t?",
        "{}\n{0 ?,1 'top shelf'}\n{0 2.5, 1 ?}",
    ],
)
def test_arff_rows(tmp_path, body):
    expected = [["0", "low"], ["", "top shelf"], ["2.5", ""]]
    assert cells(opened(tmp_path, "t.arff", HEAD + body)) == expected


def test_arff_attributes(tmp_path):
    head = """@RELATION two words
        @ATTRIBUTE\t'x'\tREAL % a note
        @attribute "lot name" string
        @attribute day date 'dd/MM/yyyy HH:mm'
        @attribute glaze{110,9200}
        @attribute 'y' { 'ok', 'grün' }
        @data
    """
    file = opened(tmp_path, "t.arff", head + "1.250,'it\\'s, 5%','01/02/2024 14:30',9200,grün")
    table = file.read_all()
    assert list(table) == ["x", "lot name", "day", "glaze", "y"]
    assert table.iloc[0].tolist() == ["1.250", "it's, 5%", "2024-02-01 14:30:00", "9200", "grün"]
    assert file.reader.numbers(table, ["x"])["x"] == 1.25
    settings = DataSettings(source="table", file="t.arff", label="y", drop=["day", "lot name"])
    assert guess_lists(file, table, settings)[0]["text"] == ["glaze"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.arff", HEAD + "1,low\n2,'50% up'\n", "row 6: .*50% up not found in nominal"),
        ("t.arff", HEAD + "1,low\n2\n", "row 6: .*instance format"),
        ("t.arff", HEAD + "1,'a\\q'\n", "row 5: .*escape"),
        ("t.arff", HEAD.replace("numeric", "relational"), "row 2: .*type"),
        ("t.jsonl", '{"a": 1}\n\n{"a": 2\n', "row 3: cannot be read"),
        ("t.json", '{"a": {"0": 1, "1": 2}}', "its whole table in one object"),
        ("t.json", '[{"a": 1}, 2]', "row 2: is not a JSON object"),
        ("t.json", '[\n{"a": 1},\n{"a" 2}]', "row 3: cannot be read"),
        ("t.jsonl", "\n", "is empty"),
        ("t.xls", "a,b\n1,2\n", "damaged, or not an .xls file"),
    ],
)
def test_a_fault_is_named(tmp_path, name, text, message):
    with pytest.raises(BeliefboxError, match=message):
        opened(tmp_path, name, text).read_all()


@pytest.mark.parametrize("around", ["{}", "```csv\n{}```\n"])
def test_a_code_fence_inside_a_quoted_cell_is_kept(tmp_path, around):
    note = "It fails on\n```sh\nmake\n```\nand nowhere else"
    file = opened(tmp_path, "t.csv", around.format(f'a,note\n1,"{note}"\n2,fine\n3,fine\n'))
    assert file.read_all()["note"].tolist() == [note, "fine", "fine"]


@pytest.mark.parametrize(
    ("name", "text"),
    [("t.arff", HEAD + "1,low\n"), ("t.jsonl", '{"a": 1}\n'), ("t.txt", "a b\n1 2\n")],
)
def test_a_code_fence_around_a_table_changes_nothing(tmp_path, name, text):
    assert cells(opened(tmp_path, name, f"```\n{text}```")) == cells(opened(tmp_path, name, text))


def test_json_lines(tmp_path):
    first = '{"id": 9007199254740993, "heat": 1.25, "kiln": {"shelf": "top"}}\n\n'
    last = '{"late": true, "heat": null, "id": 7}'
    (tmp_path / "t.jsonl.gz").write_bytes(gzip.compress((first * 300 + last).encode()))
    table = opened(tmp_path, "t.jsonl.gz").read_all()
    assert list(table) == ["id", "heat", "kiln.shelf", "late"]
    assert table.loc[1].tolist() == ["9007199254740993", "1.25", "top", ""]
    assert table.loc[601].tolist() == ["7", "", "", "True"]


@pytest.mark.parametrize("header", ["", "a\tb\tc\n", "a\t\tb\tc\n"])
@pytest.mark.parametrize("row", [0, 5, 299])
def test_doubled_tabs_part_two_cells(tmp_path, header, row):
    lines = ["1\t2\tok"] * 300
    lines[row] = "1\t\t2\t\t\tok"
    file = opened(tmp_path, "t.txt", header + "\n".join(lines), bool(header))
    assert cells(file) == [["1", "2", "ok"]] * 300


def test_two_tabs_may_hold_a_missing_value(tmp_path):
    text = "1\t2\tok\n1\t\tok\n" * 3
    assert cells(opened(tmp_path, "t.txt", text, False))[1] == ["1", "", "ok"]
    assert cells(opened(tmp_path, "t.txt", "1\t\tok\n\t2\tok\n", False))[1] == ["", "2", "ok"]
    with pytest.raises(BeliefboxError, match="row 7: has 4 cells, and the table has 3"):
        cells(opened(tmp_path, "t.txt", text + "1\t\t2\tok\n", False))


@pytest.mark.parametrize(
    "head",
    [
        ",1,2,3\nsite,low,high,status",
        "1,2,3,4\nsite,low,high,status",
        "Place,Readings,,Outcome\nsite,low,high,status",
        "Place,Readings,Readings,Outcome\nsite,low,high,status",
        "site,Readings,,status\n,low,high,",
    ],
)
def test_group_titles_above_the_header(tmp_path, head):
    file = opened(tmp_path, "t.csv", head + "\nnorth,1,2,ok" * 5)
    assert file.names == ["site", "low", "high", "status"]
    assert cells(file) == [["north", "1", "2", "ok"]] * 5


@pytest.mark.parametrize("below", [",kg,mm,", "unit,kg,mm,", "north,broken,lost,ok"])
def test_other_words_under_the_header_are_no_names(tmp_path, below):
    text = f",low,high,status\n{below}" + "\nnorth,1,2,ok" * 5
    assert opened(tmp_path, "t.csv", text).names == ["column_1", "low", "high", "status"]


def test_a_matlab_file_of_one_row(tmp_path):
    savemat(tmp_path / "t.mat", {"X": [[1.0, 2.0]], "y": "ok"})
    row = {"X_1": [1.0], "X_2": [2.0]}
    assert opened(tmp_path, "t.mat").read_all().to_dict("list") == row | {"y": ["ok"]}
    savemat(tmp_path / "t.mat", {"X": np.array([[1.0, 2.0]])})
    assert opened(tmp_path, "t.mat", needed=[*row]).read_all().to_dict("list") == row
    assert opened(tmp_path, "t.mat", needed=["X"]).read_all().to_dict("list") == {"X": [1.0, 2.0]}
