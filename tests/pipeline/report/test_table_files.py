"""A table as CSV and as LaTeX."""

import io
import re

import pandas as pd
import pytest

from beliefbox_pipeline.report.latex import as_latex
from beliefbox_pipeline.report.tabular import Row, Table


def test_csv_has_numbers_and_keeps_users_text_from_running():
    records = [
        {"class": "=SUM(A1)", "difference": -1e-9},
        {"class": "-x", "difference": None, "rows": 3},
    ]
    text = Table(["Class"], [], records).as_csv()
    found = pd.read_csv(io.BytesIO(text.encode()))
    assert found["class"].tolist() == ["'=SUM(A1)", "'-x"]
    assert (
        found["difference"][0] == -1e-9
        and pd.isna(found["difference"][1])
        and found["rows"][1] == 3
    )


def test_latex_has_true_minus_signs_and_keeps_users_text_from_running():
    table = Table(["Class", "δ"], [["a-b", "−5% ± 1"], [r"[a]\input{x}_&", "0"]])
    assert r"a-b & $-$5\% $\pm$ 1 \\" in as_latex(table)
    assert r"{[}a]\textbackslash{}input\{x\}\_\& & 0 \\" in as_latex(table)


def test_latex_escapes_names_in_headings_and_footnotes():
    text = as_latex(Table(["Table", r"\x{a}_%"], [["a", "0"]], footnotes=["† a_b & c"]))
    assert r"\textbackslash{}x\{a\}\_\%" in text and r"\dag{} a\_b \& c" in text


def test_latex_wraps_long_words_within_the_line():
    row = Row({"Claim": "word " * 40, "Verdict": "undecided", "Evidence": "x" * 300})
    text = as_latex(Table.of_rows([row], worded=("Verdict", "Evidence")))
    shares = [float(each) for each in re.findall(r"parbox\[t\]\{([\d.]+)\\linewidth\}", text)]
    assert len(shares) == 2 and 0.6 < sum(shares) < 0.85
    assert "x" * 16 not in text


@pytest.mark.parametrize(("columns", "tabulars"), [(3, 1), (12, 3)])
def test_latex_deals_out_columns_that_do_not_fit_and_repeats_the_names(columns, tabulars):
    cells = {"Table": "iris"} | {f"m{at}": f"{at + 10}.00% ± 1.00" for at in range(columns)}
    text = as_latex(Table.of_rows([Row(cells)]))
    assert text.count(r"\toprule") == text.count("iris") == tabulars
    assert text.count(r"$\pm$") == columns
