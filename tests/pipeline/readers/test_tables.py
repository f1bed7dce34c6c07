"""Users' tables, from `add` to the split."""

import csv
import gzip
import json
import shutil

import numpy as np
import pandas as pd
import pytest

from beliefbox.core import limits
from beliefbox_pipeline.datasets.own_table import read_table_dataset
from beliefbox_pipeline.workspace.params_file import read_params
from studies import FIXTURES, cli, contents, run, set_value

TABLE = pd.read_csv(FIXTURES / "rows.csv")
CLEAN = TABLE.to_csv(index=False)
LINES = CLEAN.splitlines(keepends=True)
INPUTS = ["temperature", "load", "mode"]


def add(folder, content, *options, file="t.csv", label="status", fails=False):
    if content is not None:
        (folder / file).write_bytes(content if isinstance(content, bytes) else content.encode())
    return cli(folder, "add", file, "--label", label, "--name", "t", *options, fails=fails)


def experiment(folder):
    return read_params(folder / "params.yaml").experiments["t"]


def assert_reads_as_the_clean_file(folder):
    rows = read_table_dataset(folder, experiment(folder).data).rows
    assert rows.table.shape == (len(TABLE), 3)
    np.testing.assert_allclose(rows.table.iloc[:, :2], TABLE[INPUTS[:2]], rtol=1e-12)
    assert rows.table.iloc[:, 2].tolist() == TABLE["mode"].fillna("").tolist()
    assert list(rows.labels) == TABLE["status"].tolist()


def full_width(number):
    return "".join(chr(ord(each) + 0xFEE0) for each in str(number))


SAVED_AS = {
    "clean": CLEAN,
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "semicolons and decimal commas": TABLE.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "thousands": TABLE.to_csv(index=False, float_format="{:,.3f}".format),
    "dollars": TABLE.to_csv(index=False, float_format="${:,.3f}".format),
    "percentages": TABLE.to_csv(index=False, float_format="{} %".format),
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "quoted": TABLE.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "padded": CLEAN.replace(",", " ,  "),
    "empty rows": "\n" + "".join(LINES[:5]) + "\n,,,,\n" + "".join(LINES[5:]) + "\n\n",
    "title": "Faults in March\n\n" + CLEAN,
    "title with separators": "Faults, line 3, March\nExported,,,,\n,,,,\n" + CLEAN,
    "separator hint": "sep=;\n" + TABLE.to_csv(index=False, sep=";"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "R's row names": CLEAN.removeprefix("id,"),
    "a note of two lines": TABLE.assign(id=[f"a, b, c, d, e, f\n{n}, g" for n in range(90)]).to_csv(
        index=False
    ),
    "ids with a point": TABLE.astype({"id": float}).to_csv(index=False),
    "a row of units": "".join([LINES[0], ",°C,kg/m2,,\n", *LINES[1:]]),
    "a code fence": f"```csv\n{CLEAN}```\n",
    "full-width digits": TABLE.assign(load=TABLE["load"].map(full_width, "ignore")).to_csv(
        index=False
    ),
    "pandas index": TABLE.to_csv(),
    "spelt-out gaps": TABLE.assign(mode=TABLE["mode"].fillna("")).to_csv(index=False, na_rep="NA"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(folder, form):
    add(folder, SAVED_AS[form])
    assert_reads_as_the_clean_file(folder)


@pytest.mark.parametrize("file", ["t.csv.gz", "t.parquet", "t.xlsx", "t.npz", "t.json"])
def test_other_formats_read_as_the_clean_file(folder, file):
    (folder / "t.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    TABLE.to_parquet(folder / "t.parquet")
    TABLE.to_json(folder / "t.json", orient="records", indent=1)
    TABLE.to_excel(folder / "t.xlsx", index=False, startrow=2)
    text = {name: TABLE[name].fillna("").to_numpy(str) for name in ("mode", "status")}
    np.savez(folder / "t.npz", X=TABLE[INPUTS[:2]].to_numpy(), **text)
    add(folder, None, file=file)
    assert_reads_as_the_clean_file(folder)


@pytest.mark.parametrize(("content", "label"), [(CLEAN, "5"), ("".join(LINES[1:]), "-1")])
def test_a_label_by_position_with_or_without_a_header(folder, content, label):
    add(folder, content, label=label)
    assert_reads_as_the_clean_file(folder)


def with_cell(row, column, text):
    table = TABLE.astype(object)
    table.loc[row - 2, column] = text
    return table.to_csv(index=False)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (with_cell(40, "load", "broken"), "t.csv, row 40, column 'load': 'broken' is not a number"),
        (with_cell(2, "load", "broken"), "t.csv, row 2, column 'load': 'broken' is not a number"),
        ("".join([LINES[0], ",error,error,,\n", *LINES[1:]]), "'error' is not a number"),
        ("".join([LINES[0], "7,kg,kg,,\n", *LINES[1:]]), "'kg' is not a number"),
        (with_cell(9, "load", "3,5"), "row 9, column 'load': '3,5' is not a number with '.' as"),
        (with_cell(7, "load", "1e999"), "row 7, column 'load': is infinite"),
        (with_cell(9, "load", "<5"), "row 9, column 'load': '<5' is not a number"),
        ("x;status\n" + "1,250;a\n2,500;b\n" * 9, "may be a decimal mark or part thousands"),
        (CLEAN + "1,2\n", f"row {len(LINES) + 1}: has 2 cells, and the table has 5 columns"),
        ("".join([*LINES[:3], "1,2,3,4,5,6\n", *LINES[3:]]), "row 4: has 6 cells"),
        ("".join([*LINES[:3], '1,2,3,x,"open\n', *LINES[3:]]), "row 4: a quote opens here"),
        ("".join([*LINES[:3], '1,2,3,"5,a\n2,2,3,6",b\n', *LINES[3:]]), "row 4: a quote opens"),
        (CLEAN + CLEAN, "repeats the header"),
        (CLEAN.replace("status", "states"), "no column 'status'. Did you mean 'states'?"),
        (CLEAN.encode("utf-16"), "is not UTF-8 text. Name its encoding, as in --encoding"),
        (LINES[0], "has no rows"),
        ("\n\n", "is empty"),
        (TABLE.assign(status="a").to_csv(), "at least two classes"),
        (TABLE.assign(status=TABLE["load"]).to_csv(), "it is a quantity"),
        (TABLE.assign(status="x" + TABLE["load"].astype(str)).to_csv(), "does not hold classes"),
    ],
    ids=lambda value: value[:30] if len(value) < 80 else "file",
)
def test_a_file_that_cannot_be_read_is_named_and_changes_nothing(folder, content, message):
    before = (folder / "params.yaml").read_bytes()
    assert message in add(folder, content, fails=True)
    assert (folder / "params.yaml").read_bytes() == before


@pytest.mark.parametrize("file", ["t.csv.gz", "t.parquet", "t.xlsx", "t.npz"])
def test_a_damaged_file_is_named(folder, file):
    assert f"error: {file}: " in add(folder, b"PK\x03\x04 not what it says", file=file, fails=True)


@pytest.mark.parametrize(
    ("limit", "things"), [("ROWS", "rows"), ("COLUMNS", "columns"), ("CLASSES", "classes")]
)
def test_a_table_past_a_limit_is_refused(folder, monkeypatch, limit, things):
    monkeypatch.setattr(limits, f"MAX_{limit}", 2)
    assert f"{things} is past the limit of 2" in add(folder, CLEAN, fails=True)


def test_add_says_what_it_understood_and_a_later_stray_word_is_still_named(folder):
    output = add(folder, CLEAN)
    for words in (
        "Left out 'id'",
        "with missing values (1): 'temperature'",
        "(1): 'mode'",
        "worn",
    ):
        assert words in output
    assert read_params(folder / "params.yaml").selected == ["t"]
    assert "--replace" in add(folder, CLEAN, fails=True)
    (folder / "t.csv").write_text(with_cell(12, "temperature", "hot"))
    assert "row 12, column 'temperature'" in cli(folder, "stratify", "t", fails=True)


def test_users_text_stays_text(folder):
    names = {"mode": "a: [b] #${c}", "status": "$(touch x)'\""}
    table = TABLE.replace({"worn": "<script>[/b]$x^$", "fine": "\x1b[31m"}).rename(columns=names)
    output = add(folder, table.to_csv(index=False), file="it's $HOME.csv", label=names["status"])
    assert "\x1b" not in output and "<script>[/b]" in output
    assert (experiment(folder).data.label, experiment(folder).data.text) == (
        names["status"],
        [names["mode"]],
    )
    set_value(folder, "methods", {"ffn": {"epochs": 3}}, "t")
    cli(folder, "select", "t")
    assert "could not write to MLflow" not in run(folder, "dvc", "repro")
    page = (folder / "report" / "index.html").read_text()
    assert "<script>" not in page and "&lt;script&gt;" in page and not (folder / "x").exists()
    with (folder / "it's $HOME.csv").open("a") as stream:
        stream.write("\n")
    assert "stratify@t" in run(folder, "dvc", "status")


def test_imbalance_gets_weights_and_a_class_too_small_to_split_is_named(folder):
    table = TABLE.assign(status=["rare"] * 2 + ["few"] * 10 + ["usual"] * (len(TABLE) - 12))
    assert "class 'rare' has no validation rows" in add(folder, table.to_csv(index=False))
    assert experiment(folder).metric == "balanced_error"
    cli(folder, "stratify", "t")
    split = folder / "data/splits/t/training/shared-fold-1"
    totals = np.bincount(np.load(split / "labels.npy"), np.load(split / "row_weights.npy"))
    np.testing.assert_allclose(totals, totals[0], rtol=1e-5)


def sides(folder, fold):
    """The `row` column's values on each side: labelled, unlabelled, validation and test."""
    set_value(folder, "data.scaling", "none", "t")
    set_value(folder, "data.folds", fold and 5, "t")
    cli(folder, "stratify", "t")
    split = folder / "data/splits/t/training" / (f"shared-fold-{fold}" if fold else "shared")
    seen, count = np.load(split / "inputs.npy")[:, 0], len(np.load(split / "labels.npy"))
    test = pd.read_parquet(folder / "data/splits/t/test/rows.parquet")["row"]
    if fold:
        test = test[pd.read_parquet(folder / "data/splits/t/test/labels.parquet")["fold"] == fold]
    found = (seen[:count], seen[count:], np.load(split / "validation_inputs.npy")[:, 0], test)
    return [np.asarray(each).astype(int) for each in found]


EITHER_SPLIT = pytest.mark.parametrize("fold", [None, 2])


@pytest.fixture
def logbook():
    rows = np.random.default_rng(0).permutation(600)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rows // 5, "D")
    status = np.where(rows % 3 == 0, "", np.where(rows % 2, "a", "b"))
    return pd.DataFrame({"row": rows + 0.5, "machine": rows // 30, "day": days, "status": status})


@EITHER_SPLIT
def test_a_group_stays_on_one_side_unlabelled_rows_included(folder, logbook, fold):
    add(folder, logbook.to_csv(index=False), "--group", "machine", "--drop", "day")
    labelled, unlabelled, validation, test = (set(each // 30) for each in sides(folder, fold))
    assert unlabelled == labelled and validation and test
    assert len(labelled) + len(validation) + len(test) == len(labelled | validation | test) == 20


def test_with_too_few_groups_for_folds_each_seed_has_its_own_validation_rows(folder, logbook):
    table = logbook.assign(machine=logbook["machine"] % 4).drop(columns="day")
    add(folder, table.to_csv(index=False), "--group", "machine")
    assert experiment(folder).data.folds is None
    cli(folder, "stratify", "t")
    found = folder.glob("data/splits/t/training/seed-*/validation_groups.npy")
    assert len({path.read_bytes() for path in found}) > 1


@EITHER_SPLIT
def test_the_latest_period_is_held_out_unlabelled_rows_included(folder, logbook, fold):
    add(folder, logbook.to_csv(index=False), "--time", "day", "--drop", "machine")
    labelled, unlabelled, validation, test = (each // 5 for each in sides(folder, fold))
    assert max(labelled.max(), unlabelled.max()) < validation.min() <= validation.max() < test.min()
    logbook["day"] = logbook["day"].dt.strftime("%d/%m/%Y")
    add(folder, logbook.to_csv(index=False), "--time", "day", "--drop", "machine", "--replace")
    assert set(sides(folder, fold)[-1] // 5) == set(test)


@EITHER_SPLIT
def test_identical_rows_stay_on_one_side(folder, logbook, fold):
    add(folder, pd.concat([logbook[["row", "status"]]] * 3).to_csv(index=False))
    labelled, _, validation, test = map(set, sides(folder, fold))
    assert len(labelled) + len(validation) + len(test) == len(labelled | validation | test) == 400


def test_changing_the_test_rows_changes_no_trained_artifact(folder):
    (folder / "test.csv").write_text("".join(LINES[:30]))
    add(folder, "".join(LINES[:1] + LINES[30:]), "--test", "test.csv")
    set_value(folder, "methods", {"ffn": {"epochs": 3}}, "t")
    trained = []
    for test in (
        TABLE[:29],
        TABLE[:9].assign(load=1e9, mode="new", status=["unheard of"] * 8 + ["fine"]),
    ):
        test.to_csv(folder / "test.csv", index=False)
        for name in ("artifacts", ".beliefbox/finished"):
            shutil.rmtree(folder / name, ignore_errors=True)
        cli(folder, "stratify", "t")
        run(folder, "beliefbox", "finetune", "t", "ffn")
        trained.append(contents(folder, "artifacts", "data/splits/t/training"))
    assert trained[0] == trained[1]
    run(folder, "beliefbox", "evaluate", "t")
    metrics = json.loads((folder / "results/t/metrics.json").read_text())
    assert metrics["test_rows"] == 9 and metrics["methods"]["ffn"]["test_error"] > 0.88


@pytest.mark.parametrize(
    ("table", "options", "warning"),
    [
        (TABLE.replace({"worn": "None"}), (), "'None' is taken for a class"),
        (TABLE.assign(load=[f"{n % 20}.5 kg" for n in range(90)]), (), "'load' mixes numbers"),
        (TABLE.replace({"idle": "RUN"}), (), "taken for two categories of 'mode'"),
        (TABLE, ("--test", "t.csv", "--independent"), "90 rows of t.csv are also in t.csv"),
        (
            TABLE,
            ("--test", "t.csv", "--group", "id", "--independent"),
            "90 rows of t.csv share a 'id' with",
        ),
        (
            TABLE,
            ("--test", "t.csv", "--time", "id", "--independent"),
            "90 rows of t.csv are no later than",
        ),
    ],
)
def test_a_doubtful_table_gets_a_warning(folder, table, options, warning):
    assert warning in add(folder, table.to_csv(index=False), *options)


def test_a_few_patterns_are_separate_observations_and_copied_measurements_are_not(folder):
    add(folder, TABLE[["mode", "status"]].to_csv(index=False))
    assert "18 test rows" in cli(folder, "stratify", "t")
    add(folder, pd.concat([TABLE.drop(columns="id")] * 6).to_csv(index=False), "--replace")
    assert experiment(folder).data.identical_rows == "together"


def test_numbers_that_could_be_misread_are_refused_or_read_right(folder):
    semicolons = "x;status\n" + "".join(f"{n}.250;{n % 2}\n" for n in range(1, 40))
    assert "may be a decimal mark" in add(folder, semicolons, fails=True)
    months = TABLE.assign(id=[f"{n % 12 + 1}.{2020 + n // 12}" for n in range(90)])
    assert "'1.2020' is not a date" in add(
        folder, months.to_csv(index=False), "--time", "id", fails=True
    )
    assert "too large" in add(folder, TABLE.assign(load=-1.797e308).to_csv(), fails=True)
    TABLE.to_excel(folder / "t.xlsx", index=False)
    add(folder, None, "--decimal", ",", file="t.xlsx")
    assert_reads_as_the_clean_file(folder)


def test_whole_number_labels_keep_their_names_beside_unlabelled_rows(folder):
    add(folder, TABLE.assign(status=[0, 1, None] * 30).to_csv(index=False))
    assert list(read_table_dataset(folder, experiment(folder).data).rows.labels.categories) == [
        "0",
        "1",
    ]


def test_an_npz_of_bytes_and_big_endian_numbers(folder):
    labels = np.array(["défaut".encode(), b"ok"] * 20)
    np.savez(folder / "t.npz", X=np.linspace(0, 1, 80).reshape(40, 2).astype(">f8"), status=labels)
    assert "défaut" in add(folder, None, file="t.npz")
