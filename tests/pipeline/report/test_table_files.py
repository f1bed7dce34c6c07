"""A table as CSV and as LaTeX."""

import io
import re

import pandas as pd
import pytest

from beliefbox_pipeline.report.page import Table


def as_latex(headings, rows, **more):
    return Table("", "", pd.DataFrame(rows, columns=headings), None, **more).as_latex()


def test_csv_has_numbers_and_keeps_users_text_from_running():
    records = [
        {"class": "=SUM(A1)", "difference": -1e-9},
        {"class": "-x", "difference": None, "rows": 3},
    ]
    text = Table("", "", pd.DataFrame(), pd.DataFrame(records)).as_csv()
    found = pd.read_csv(io.BytesIO(text.encode()))
    assert found["class"].tolist() == ["'=SUM(A1)", "'-x"]
    assert (
        found["difference"][0] == -1e-9
        and pd.isna(found["difference"][1])
        and found["rows"][1] == 3
    )


def test_latex_has_true_minus_signs_and_keeps_users_text_from_running():
    text = as_latex(["Class", "δ"], [["a-b", "−5% ± 1"], [r"[a]\input{x}_&", "0"]])
    assert r"a-b & $-$5\% $\pm$ 1 \\" in text
    assert r"{[}a]\textbackslash{}input\{x\}\_\& & 0 \\" in text


def test_latex_escapes_names_in_headings_and_footnotes():
    text = as_latex(["Table", r"\x{a}_%"], [["a", "0"]], footnotes=["† a_b & c"])
    assert r"\textbackslash{}x\{a\}\_\%" in text and r"\dag{} a\_b \& c" in text


def test_latex_wraps_sentences_within_the_line():
    text = as_latex(
        ["Claim", "Verdict", "Evidence"], [["word " * 10, "tied", "x " * 90]], is_prose=True
    )
    shares = [float(each) for each in re.findall(r"p\{([\d.]+)\\linewidth\}", text)]
    assert shares[1] < shares[0] < shares[2] and sum(shares) == pytest.approx(0.9, abs=0.02)


def test_a_column_with_nothing_in_it_is_not_shown():
    table = Table("", "", pd.DataFrame({"Entry": ["a"], "Paper": [None], "δ": [""]}), None)
    assert list(table.shown) == ["Entry"]
